"""CTAPHID on a Unix stream socket: messages cut into 64-byte reports, on numbered channels."""

import asyncio
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from authenticator import Authenticator
from ctap import Status
from sensor import Caller

REPORT = 64
FIRST_PAYLOAD = REPORT - 7
NEXT_PAYLOAD = REPORT - 5
LONGEST_MESSAGE = FIRST_PAYLOAD + 128 * NEXT_PAYLOAD
BROADCAST = b"\xff\xff\xff\xff"
# Protocol 2, device 1.0.0, and the capabilities "CBOR" and "no U2F messages".
ABOUT = bytes([2, 1, 0, 0, 0x04 | 0x08])
TOUCH_NEEDED = b"\x02"


class Command(IntEnum):
    """With the top bit set, as in the first report of a message."""

    PING = 0x81
    INIT = 0x86
    CBOR = 0x90
    CANCEL = 0x91
    KEEPALIVE = 0xBB
    ERROR = 0xBF


@dataclass
class Message:
    command: int
    length: int
    payload: bytes
    next_sequence: int = 0


def reports(channel: bytes, command: Command, payload: bytes) -> Iterator[bytes]:
    head = channel + bytes([command]) + len(payload).to_bytes(2, "big")
    yield (head + payload[:FIRST_PAYLOAD]).ljust(REPORT, b"\0")
    for sequence, start in enumerate(range(FIRST_PAYLOAD, len(payload), NEXT_PAYLOAD)):
        yield (channel + bytes([sequence]) + payload[start : start + NEXT_PAYLOAD]).ljust(REPORT, b"\0")


class Port:
    """Where the key is plugged in. Any number of clients may be connected."""

    def __init__(self, path: Path, key: Authenticator) -> None:
        self.key = key
        self.cancels = 0
        self.is_hung = False
        self.channels = (number.to_bytes(4, "big") for number in itertools.count(1))
        self._path = path
        self._server: asyncio.AbstractServer | None = None
        self._connections: set[Connection] = set()

    async def plug(self) -> None:
        if self._server is None:
            self._server = await asyncio.start_unix_server(self._serve, self._path, backlog=1024)

    def unplug(self) -> None:
        if self._server is None:
            return
        self._server.close()
        self._server = None
        self._path.unlink(missing_ok=True)
        for connection in self._connections:
            connection.close()
        self.is_hung = False
        self.key.pin.lose_power()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(self, writer)
        self._connections.add(connection)
        try:
            while self._server is not None:
                connection.receive(await reader.readexactly(REPORT))
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass  # The client has left, or the key is shutting down.
        finally:
            connection.close()
            self._connections.remove(connection)


class Connection:
    def __init__(self, port: Port, writer: asyncio.StreamWriter) -> None:
        self._port = port
        self._writer = writer
        self._channels: set[bytes] = set()
        self._incoming: dict[bytes, Message] = {}
        self._requests: dict[bytes, tuple[Caller, asyncio.Task[None]]] = {}

    def close(self) -> None:
        for channel in list(self._requests):
            self._abandon(channel)
        self._writer.close()

    def receive(self, report: bytes) -> None:
        channel, kind = report[:4], report[4]
        if kind & 0x80:
            message = Message(kind, int.from_bytes(report[5:7], "big"), report[7:])
        elif channel in self._incoming:
            message = self._incoming[channel]
            message.payload += report[5:]
            message.next_sequence += 1
        else:
            return
        self._incoming.pop(channel, None)
        if not kind & 0x80 and kind != message.next_sequence - 1:
            self._refuse(channel, Status.INVALID_SEQ)
        elif message.length > LONGEST_MESSAGE:
            self._refuse(channel, Status.INVALID_LENGTH)
        elif len(message.payload) < message.length:
            self._incoming[channel] = message
        else:
            self._dispatch(channel, message.command, message.payload[: message.length])

    def _dispatch(self, channel: bytes, command: int, payload: bytes) -> None:
        if channel not in self._channels and (channel, command) != (BROADCAST, Command.INIT):
            self._refuse(channel, Status.INVALID_CHANNEL)
            return
        match command:
            case Command.INIT if len(payload) == 8:
                self._abandon(channel)
                assigned = next(self._port.channels) if channel == BROADCAST else channel
                self._channels.add(assigned)
                self._send(channel, Command.INIT, payload + assigned + ABOUT)
            case Command.CANCEL:
                if channel in self._requests:
                    self._requests[channel][0].cancel()
                    self._port.cancels += 1
            case _ if channel in self._requests:
                self._refuse(channel, Status.CHANNEL_BUSY)
            case Command.PING:
                self._send(channel, Command.PING, payload)
            case Command.CBOR if payload:
                caller = Caller(lambda: self._send(channel, Command.KEEPALIVE, TOUCH_NEEDED))
                self._requests[channel] = caller, asyncio.create_task(self._answer(channel, payload, caller))
            case Command.INIT | Command.CBOR:
                self._refuse(channel, Status.INVALID_LENGTH)
            case _:
                self._refuse(channel, Status.INVALID_COMMAND)

    async def _answer(self, channel: bytes, payload: bytes, caller: Caller) -> None:
        # Waiting for a touch is the only point at which a request yields, so the only time the key is busy.
        if self._port.key.sensor.is_waiting:
            self._refuse(channel, Status.CHANNEL_BUSY)
        else:
            self._send(channel, Command.CBOR, await self._port.key.handle(payload, caller))
        del self._requests[channel]

    def _abandon(self, channel: bytes) -> None:
        if channel in self._requests:
            self._requests.pop(channel)[1].cancel()

    def _refuse(self, channel: bytes, status: Status) -> None:
        self._send(channel, Command.ERROR, bytes([status]))

    def _send(self, channel: bytes, command: Command, payload: bytes) -> None:
        if not self._writer.is_closing() and not self._port.is_hung:
            self._writer.write(b"".join(reports(channel, command, payload)))
