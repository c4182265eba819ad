"""The section "Encoding"."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

FORMATS = (1, 2)


class Malformed(Exception):
    """The bytes are not what the page says."""


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise Malformed(fault)


def u32(number: int) -> bytes:
    return number.to_bytes(4, "big")


def i64(number: int) -> bytes:
    return number.to_bytes(8, "big", signed=True)


def counted(*values: bytes) -> bytes:
    """Each value as the type that the page calls bytes."""
    return b"".join(u32(len(value)) + value for value in values)


class Fields:
    """Takes fields off the front of some bytes. As a context, it requires that nothing is left over."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    def __enter__(self) -> "Fields":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        require(error is not None or self.at_end, "bytes are left over")

    @property
    def at_end(self) -> bool:
        return self.offset == len(self.data)

    def raw(self, count: int) -> bytes:
        require(self.offset + count <= len(self.data), "a field is cut short")
        self.offset += count
        return self.data[self.offset - count : self.offset]

    def rest(self) -> bytes:
        return self.raw(len(self.data) - self.offset)

    def u8(self) -> int:
        return self.raw(1)[0]

    def u32(self) -> int:
        return int.from_bytes(self.raw(4), "big")

    def i64(self) -> int:
        return int.from_bytes(self.raw(8), "big", signed=True)

    def flag(self) -> bool:
        value = self.u8()
        require(value <= 1, "a flag is neither 0 nor 1")
        return value == 1

    def blob(self, length: int | None = None) -> bytes:
        value = self.raw(self.u32())
        require(length in (None, len(value)), f"a field is not {length} bytes long")
        return value

    def text(self) -> str:
        return self.blob().decode()

    def many(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.u32())]

    def optional(self, item: Callable[[], T]) -> T | None:
        return item() if self.flag() else None


def unpadded(plaintext: bytes) -> bytes:
    fields = Fields(plaintext)
    value = fields.blob()
    require(fields.rest() == bytes(-(4 + len(value)) % 32), "the padding is not the fewest zeros")
    return value
