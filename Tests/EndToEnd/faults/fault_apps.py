"""Apps' secrets, asked of the agent as the desktop service asks. A sweep would have to restart that with each agent."""

import contextlib
import struct
import subprocess

from EndToEnd.support.agent_wire import DONE, FAILURE, connect, request, sized
from EndToEnd.support.harness import EXIT_CODES

ANSWER, PULL = 2, 20
LOGIN_COLLECTION = 1
ATTRIBUTES = struct.pack(">I", 1) + sized(b"service") + sized(b"chat")


def call(home, operation, arguments=(), upload=b""):
    """Makes one request, and gives its end as a command's: the result, or the exit status and the message."""
    parts = iter([upload, b""])
    with contextlib.suppress(ConnectionError), connect(home) as client, client.makefile("rb") as stream:
        client.sendall(request(operation, version=2, arguments=arguments))
        while length := stream.read(4):
            frame = stream.read(int.from_bytes(length))
            if frame[0] == PULL:
                client.sendall(sized(bytes([ANSWER]) + sized(next(parts))))
            elif frame[0] == DONE:
                return subprocess.CompletedProcess(operation, 0, frame[5:], b"")
            elif frame[0] == FAILURE:
                message_end = 6 + int.from_bytes(frame[2:6])
                said = frame[6:message_end] + b"\n" + frame[message_end + 4 :]
                return subprocess.CompletedProcess(operation, frame[1], b"", said)
    return subprocess.CompletedProcess(operation, EXIT_CODES["unavailable"], b"", b"The agent hung up.")


def store(home, secret):
    """Stores the one item, or replaces it. Its label is its secret, since the history shows only labels."""
    item = struct.pack(">4q", 0, LOGIN_COLLECTION, 0, 0) + sized(secret) + sized(b"text/plain") + ATTRIBUTES
    result = call(home, b"put-app", [(b"replace", b"")], upload=item + sized(secret))
    # A sweep reads what was printed as text, and this is the item with its random ID.
    result.stdout = b""
    return result


def search(home, *arguments):
    """The IDs of the items, as decimal text."""
    found = call(home, b"search-apps", arguments)
    assert found.returncode == 0, found
    return [b"%d" % item for item, _ in struct.iter_unpack(">qq", found.stdout[5:])]


def secrets_of_apps(home):
    """What a listing finds, and what the index of attributes does, which the agent keeps in memory."""

    def read(item):
        result = call(home, b"get-app", [(b"item", item), (b"reveal", b"")])
        # It follows the list's count, the IDs and the times.
        return result.stdout[4 + 32 :] or result.stderr

    return [[read(item) for item in search(home, *arguments)] for arguments in [(), [(b"attributes", ATTRIBUTES)]]]
