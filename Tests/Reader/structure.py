"""The section "Structures"."""

from collections.abc import Callable
from typing import TypeVar

from .encoding import Fields, require

T = TypeVar("T")

VERSION = 2


def is_format_1(data: bytes) -> bool:
    return data[:1] == b"\0"


class Structure:
    """Named fields, to be taken one by one. As a context, it requires that no critical one is left."""

    def __init__(self, fields: Fields, version: int = VERSION) -> None:
        require(fields.u8() == version, "a structure has another version")
        entries = fields.many(lambda: (fields.text(), fields.flag(), fields.blob()))
        names = [name.encode() for name, _, _ in entries]
        require(names == sorted(set(names)), "a structure's fields are repeated, or out of order")
        self.values = {name: value for name, _, value in entries}
        self.critical = {name for name, is_critical, _ in entries if is_critical}

    @staticmethod
    def of(data: bytes, version: int = VERSION) -> "Structure":
        with Fields(data) as fields:
            return Structure(fields, version)

    def __enter__(self) -> "Structure":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        require(error is not None or self.critical.isdisjoint(self.values), "a critical field is unknown")

    def raw(self, name: str) -> bytes:
        require(name in self.values, f"the field `{name}` is missing")
        return self.values.pop(name)

    def take(self, name: str, read: Callable[[Fields], T]) -> T:
        with Fields(self.raw(name)) as fields:
            return read(fields)

    def optional(self, name: str, read: Callable[[Fields], T]) -> T | None:
        return self.take(name, read) if name in self.values else None

    def many(self, name: str) -> list["Structure"]:
        return self.take(name, lambda fields: fields.many(lambda: Structure(fields)))
