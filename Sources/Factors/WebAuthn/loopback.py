"""A small HTTP server on loopback, which takes one request a connection and never waits on a client."""

import contextlib
import errno
import os
import re
import select
import socket
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from plugin import Failure

# Room for the cookies of other programs on localhost, which a browser sends to every port.
MAX_REQUEST = 64 * 1024
MAX_CONNECTIONS = 64
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Connection": "close",
}


@dataclass
class Exchange:
    """A whole request, and the connection that awaits its reply."""

    connection: socket.socket
    method: str
    path: str
    headers: dict[str, str]
    body: bytes

    def reply(self, status: HTTPStatus, body: bytes = b"", media: str = "text/plain") -> None:
        reply(self.connection, status, body, media)

    def keep_open(self) -> None:
        """Begins a reply that ends only when the connection closes."""
        with contextlib.suppress(OSError):
            self.connection.sendall(preamble(HTTPStatus.OK, {"Content-Type": "application/octet-stream"}))


class Server:
    def __init__(self) -> None:
        self._listeners = listen()
        self._arriving: dict[socket.socket, bytearray] = {}
        self.host = f"localhost:{self._listeners[0].getsockname()[1]}"

    def close(self) -> None:
        for held in [*self._listeners, *self._arriving]:
            held.close()

    def exchanges(self, seconds: float) -> Iterator[Exchange]:
        """Yields requests until the time is up. Fails as soon as the host closes standard input."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            host = sys.stdin.fileno()
            ready, _, _ = select.select([host, *self._listeners, *self._arriving], [], [], left)
            if host in ready and not os.read(host, 4096):
                raise Failure("cancelled", "The host went away.")
            for connection in list(self._arriving):
                if connection in ready and (exchange := self._read(connection)):
                    yield exchange
            for listener in self._listeners:
                if listener in ready:
                    self._accept(listener)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            connection, _ = listener.accept()
            connection.setblocking(False)
            self._arriving[connection] = bytearray()
        # The oldest connection is dropped, so that idle ones cannot keep the browser out.
        if len(self._arriving) > MAX_CONNECTIONS:
            self._drop(next(iter(self._arriving)))

    def _read(self, connection: socket.socket) -> Exchange | None:
        try:
            received = connection.recv(MAX_REQUEST)
        except OSError:
            received = b""
        if not received:
            self._drop(connection)
            return None
        self._arriving[connection] += received
        try:
            if exchange := parse(connection, bytes(self._arriving[connection])):
                del self._arriving[connection]
            return exchange
        except ValueError:
            reply(connection, HTTPStatus.BAD_REQUEST)
            self._drop(connection)
            return None

    def _drop(self, connection: socket.socket) -> None:
        del self._arriving[connection]
        connection.close()


def listen() -> list[socket.socket]:
    """Listens on one port at both addresses of `localhost`, since a browser would trust whoever held the other."""
    for _ in range(32):
        listeners = [bound(socket.AF_INET, "127.0.0.1", 0)]
        try:
            return [*listeners, bound(socket.AF_INET6, "::1", listeners[0].getsockname()[1])]
        except OSError as error:
            if error.errno in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
                return listeners
            listeners[0].close()
    raise Failure("error", "No port is free on both 127.0.0.1 and ::1. Try again, or unlock another way.")


def bound(family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    listener = socket.create_server((address, port), family=family)
    listener.setblocking(False)
    return listener


def parse(connection: socket.socket, data: bytes) -> Exchange | None:
    """Returns None while more is to come, and raises ValueError for what is malformed or too long."""
    if len(data) > MAX_REQUEST:
        raise ValueError
    head, ended, body = data.partition(b"\r\n\r\n")
    if not ended:
        return None
    first, *lines = head.decode("latin-1").split("\r\n")
    if not (start := re.fullmatch(r"([A-Z]+) (/[!-~]*) HTTP/1\.[01]", first)):
        raise ValueError
    headers: dict[str, str] = {}
    for line in lines:
        name, value = line.split(":", 1)
        if name.lower() in headers:
            raise ValueError
        headers[name.lower()] = value.strip()
    length = int(headers.get("content-length", "0"))
    if not 0 <= length <= MAX_REQUEST or "transfer-encoding" in headers:
        raise ValueError
    return Exchange(connection, start[1], start[2], headers, body[:length]) if len(body) >= length else None


def reply(connection: socket.socket, status: HTTPStatus, body: bytes = b"", media: str = "text/plain") -> None:
    headers = {"Content-Type": f"{media}; charset=utf-8", "Content-Length": str(len(body))}
    # Every reply fits in the socket's buffer, so a client that does not read holds nothing up.
    with connection, contextlib.suppress(OSError):
        connection.sendall(preamble(status, headers) + body)


def preamble(status: HTTPStatus, headers: dict[str, str]) -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in (HEADERS | headers).items())
    return f"HTTP/1.1 {status.value} {status.phrase}\r\n{fields}\r\n".encode()
