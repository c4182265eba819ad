"""Many bad clients at an agent's sockets: `misbehaving_clients.py MANNER UID SOCKET REQUEST [SOCKET REQUEST]...`.

Each request is in hexadecimal. It prints a line once the crowd is there, and goes on until its input is closed.
"""

import contextlib
import os
import resource
import select
import socket
import sys
import threading

# More than one user may have at any socket.
SIZE = 340


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.connect(path)
    return client


def flood(path, request, is_under_way):
    """Asks again and again, and never stays for an answer."""
    for number in range(sys.maxsize):
        with contextlib.suppress(OSError), connect(path) as client:
            client.send(request)
        if number == SIZE:
            is_under_way.release()


def main(manner, uid, *places):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.setuid(int(uid))
    requests = {path: bytes.fromhex(request) for path, request in zip(places[::2], places[1::2], strict=True)}
    unsent = {}
    if manner == "flooding":
        is_under_way = threading.Semaphore(0)
        for path in [*requests] * 4:
            threading.Thread(target=flood, args=(path, requests[path], is_under_way), daemon=True).start()
        for _ in [*requests] * 4:
            is_under_way.acquire()
    else:
        for path in [*requests] * SIZE:
            client = connect(path)
            assert client.recv(1), "no greeting"
            unsent[client] = b"" if manner == "idle" else requests[path]
    step = 1 if manner == "a byte at a time" else 1 << 16
    print("there", flush=True)
    while not select.select([sys.stdin], [], [], 0.1)[0]:
        for client, rest in unsent.items():
            with contextlib.suppress(OSError):
                unsent[client] = rest[client.send(rest[:step]) :]


if __name__ == "__main__":
    main(*sys.argv[1:])
