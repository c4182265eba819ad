"""One version of a record or a document, from the ciphertext that a database and a backup both hold."""

from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from .apps import Apps
from .encoding import Fields, i64, require, unpadded
from .named_keys import NAME_PREFIX, NamedKey, read_named_key
from .primitives import CHUNK, TAG, Scope, cobblestone_256

T = TypeVar("T")

SLOT = 16
SALT = 24
REPLACED, REMOVED, DISPLACED, LEFT_FOR_COPIES = range(4)


class End(NamedTuple):
    """When and how a version stopped being the current one."""

    time: int
    ending: int

    @property
    def is_removal(self) -> bool:
        return self.ending != REPLACED


def read_end(time: int, ending: int) -> End:
    require(ending in (REPLACED, REMOVED, DISPLACED), "a former version has an unknown ending")
    return End(time, ending)


@dataclass
class Former(Generic[T]):
    value: T
    end: End


@dataclass
class Contents:
    """Two are equal if their current versions are. The former versions of a name are listed newest first."""

    records: dict[str, dict[str, bytes]] = field(default_factory=dict)
    documents: dict[str, bytes] = field(default_factory=dict)
    keys: dict[str, NamedKey] = field(default_factory=dict)
    apps: Apps = field(default_factory=Apps)
    former_records: dict[str, list[Former[dict[str, bytes]]]] = field(default_factory=dict, compare=False)
    former_documents: dict[str, list[Former[bytes]]] = field(default_factory=dict, compare=False)
    former_keys: dict[str, list[Former[NamedKey]]] = field(default_factory=dict, compare=False)

    def add_record(self, name: str, record: dict[str, bytes], end: End | None) -> None:
        if name.startswith(NAME_PREFIX):
            add(self.keys, self.former_keys, name[1:], read_named_key(name[1:], record), end)
        else:
            add(self.records, self.former_records, name, record, end)

    def add_document(self, name: str, document: bytes, end: End | None) -> None:
        add(self.documents, self.former_documents, name, document, end)


def add(current: dict[str, T], former: dict[str, list[Former[T]]], name: str, value: T, end: End | None) -> None:
    if end:
        former.setdefault(name, []).insert(0, Former(value, end))
    else:
        require(name not in current, "a name has two current versions")
        current[name] = value


def open_record(
    scope: Scope, account_key: bytes, row: int, sealed_head: bytes, values: list[bytes]
) -> tuple[str, dict[str, bytes]]:
    with Fields(unpadded(scope.unseal(sealed_head, account_key, "record key", i64(row)))) as head:
        key, key_id, name, field_names = head.blob(32), head.blob(16), head.text(), head.many(head.text)
    require(len(values) == len(field_names) or values == [b""], "a record has another number of values than fields")
    return name, {
        field_name: unpadded(scope.with_key_id(key_id).unseal(sealed, key, "field", i64(row), field_name.encode()))
        for field_name, sealed in zip(field_names, values, strict=False)
    }


def open_document(scope: Scope, account_key: bytes, id: bytes, sealed_head: bytes, file: bytes) -> tuple[str, bytes]:
    require(len(id) in (SLOT, SLOT + SALT), "a document's ID has the wrong length")
    with Fields(unpadded(scope.unseal(sealed_head, account_key, "document key", id))) as head:
        key, name, size = head.blob(32), head.text(), head.i64()
        require(head.at_end or len(head.blob()) in (0, 16), "a document's origin is no key ID")
    slot, salt = id[:SLOT], id[SLOT:]
    require(file.startswith(salt), "a document's file is another version's")
    require(len(file) == 56 + size + TAG * (size // CHUNK + 1), "a document's file has the wrong length")
    return name, cobblestone_256(file, key, scope.with_key_id(slot).context("Cobblestone-256", "document", slot))
