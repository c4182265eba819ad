"""Requests to an agent as the bytes that cross its socket."""

import socket
import struct

from EndToEnd.support.harness import PATIENCE

HELLO, DONE, FAILURE = 16, 22, 23


def sized(data):
    return struct.pack(">I", len(data)) + data


def request(operation, version=1, arguments=()):
    pairs = b"".join(sized(name) + sized(value) for name, value in arguments)
    return sized(struct.pack(">BI", 1, version) + sized(operation) + struct.pack(">I", len(arguments)) + pairs)


def connect(home, name="agent.sock"):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    client.connect(str(home.path / name))
    return client


def outcome(home, data):
    """Sends bytes to the agent, and returns the frame with which it ends the connection."""
    with connect(home) as client, client.makefile("rb") as stream:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        frames = [stream.read(struct.unpack(">I", stream.read(4))[0]) for _ in range(2)]
    assert frames[0] == struct.pack(">BI", HELLO, 1)
    return frames[1]
