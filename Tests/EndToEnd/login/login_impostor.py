"""A stand-in for the agent, which says what the real one never would and notes what it is sent."""

import contextlib
import os
import socket
import struct
import threading


def field(value):
    value = value.encode() if isinstance(value, str) else value
    return struct.pack(">I", len(value)) + value


def frame(kind, *parts):
    return field(bytes([kind]) + b"".join(parts))


def hello(version=1):
    return frame(16, struct.pack(">I", version))


def notice(text):
    return frame(17, field(text))


def prompt(text):
    return frame(18, b"\0\1", field(text))


def failure(code, message="No."):
    return frame(23, bytes([code]), field(message), field(""))


DONE = frame(22, field(""))


def grant(secret):
    return frame(22, field(field(secret)))


class Impostor:
    """Listens at `path` as `uid`. Each client is sent the parts of `script()`, and is then heard out.

    A part is bytes, or a function that takes the connection.
    """

    def __init__(self, path, script, uid=0):
        self.heard = []
        self._script = script
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        # The kernel notes who calls listen, and gives that as the peer.
        os.seteuid(uid)
        try:
            self._listener.listen()
        finally:
            os.seteuid(0)
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        os.unlink(self._listener.getsockname())
        self._listener.close()

    def _serve(self):
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            self.heard.append(b"")
            with connection:
                with contextlib.suppress(ConnectionError):
                    for part in self._script():
                        part(connection) if callable(part) else connection.sendall(part)
                with contextlib.suppress(ConnectionError):
                    while data := connection.recv(65536):
                        self.heard[-1] += data
