"""The section "Named keys"."""

from dataclasses import dataclass

from .encoding import require
from .folders import FOLDER_KEYS, Location, folder_identifier, read_location

NAME_PREFIX = "\x01"
TAG_PREFIX = b"named key"


@dataclass(frozen=True)
class NamedKey:
    key: bytes
    lifetime: str
    used_by: str = ""
    location: Location | None = None


def read_named_key(name: str, record: dict[str, bytes]) -> NamedKey:
    key, lifetime, location = record.get("key", b""), record.get("lifetime", b""), record.get("location")
    require(len(key) == 32, "a named key is not 32 bytes long")
    found = NamedKey(
        key,
        lifetime.decode() if lifetime in (b"unlocked", b"session") else "fresh",
        record.get("used by", b"").decode(),
        read_location(location) if location else None,
    )
    if found.location:
        identifier = folder_identifier(key)
        require(name == FOLDER_KEYS + identifier.hex(), "a folder's key is not named after its identifier")
        require(found.location.identifier == identifier, "a folder's location is another key's")
    return found
