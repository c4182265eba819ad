"""The sections "Records", "Logins", "Documents" and "History", and the rows of "Apps' secrets"."""

import ipaddress
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from .apps import MANAGED_KEY, item_id
from .database import format_of
from .encoding import Fields, Malformed, i64, require, unpadded
from .named_keys import NAME_PREFIX, TAG_PREFIX
from .primitives import Scope, checksum, derive
from .versions import LEFT_FOR_COPIES, SLOT, Contents, open_document, open_record, read_end
from .wrapping import Keyring

ROWS_PER_RECORD = 1024
# The checksums of a version for which none is known, and of one that was found damaged.
UNCHECKED = (None, 0)


@dataclass(frozen=True)
class Login:
    name: str
    username: bytes | None
    password: bytes | None
    url: bytes


class Row(NamedTuple):
    """The columns that a version has whether it is current or former, and of a record or a document."""

    tag: bytes
    name: bytes
    key: bytes
    retired: bytes | None
    checksum: int | None = None


def read_file(folder: Path, id: bytes) -> bytes:
    own, slot = folder / id.hex(), folder / id[:SLOT].hex()
    for path in [own, slot, own.with_suffix(".draft")]:
        if path.exists() and (file := path.read_bytes()).startswith(id[SLOT:]):
            return file
    raise Malformed("a document has no file")


def possible_sites(url: bytes) -> list[str]:
    """The host and each domain above it. Which is the site depends on the Public Suffix List of the day."""
    address = url.decode().strip()
    host = (urlsplit(address if "://" in address else f"//{address}").hostname or "").removesuffix(".")
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        labels = host.encode("idna").decode().split(".")
        return [".".join(labels[start:]) for start in range(max(1, len(labels) - 1))]
    return [f"[{number}]" if number.version == 6 else str(number)]


def possible_labels(url: bytes, record: dict[str, bytes]) -> Iterator[str]:
    """Those under the match rules that the record has, and then the sites. A pattern is no address, so it is first."""
    rules = {value.decode().strip() for name, value in record.items() if re.fullmatch(r"login\.uris\.\d+\.match", name)}
    if "4" in rules:
        yield "4 "
    sites = possible_sites(url)
    yield from (f"{rule} {sites[0]}" for rule in rules & {"1", "2", "3"})
    yield from sites


class Tables:
    """The tables that the account key opens."""

    def __init__(self, database: sqlite3.Connection, scope: Scope, account_key: bytes, keyring: Keyring) -> None:
        self.database = database
        self.scope = scope
        self.account_key = account_key
        self.keyring = keyring
        self.columns = "tag, name, key, retired" + ("" if format_of(database) == 1 else ", checksum")
        # Each record's values, until a version takes them.
        self.values: dict[int, list[bytes]] = defaultdict(list)
        for id, value in database.execute("SELECT id, value FROM fields ORDER BY id"):
            values = self.values[id // ROWS_PER_RECORD]
            require(id % ROWS_PER_RECORD == len(values), "a record's fields have a gap")
            values.append(value)

    def has(self, table: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone())

    def check_name(self, name: str, sort: str, object: bytes, row: Row) -> None:
        index_key = self.keyring.index_key
        listed = unpadded(self.scope.unseal(row.name, derive("name key", index_key), f"{sort} name", object))
        require(listed == name.encode(), f"a {sort} is listed under another name")
        purpose = "name tag" if sort == "record" else "document tag"
        prefix = TAG_PREFIX if name.startswith(NAME_PREFIX) else b""
        require(row.tag == prefix + derive(purpose, index_key, listed), f"a {sort}'s tag is wrong")

    def sealed_under(self, retired: bytes | None, object: bytes) -> tuple[Scope, bytes]:
        """The identifiers and account key of a row: former ones, if a rotation could not open it."""
        if retired is None:
            return self.scope, self.account_key
        with Fields(self.scope.unseal(retired, self.account_key, "retired key", object)) as fields:
            return self.scope.with_key_id(fields.blob(16)), fields.blob(32)

    def record(self, id: int, row: Row) -> tuple[str, dict[str, bytes]]:
        values = self.values.pop(id, [])
        name, record = open_record(*self.sealed_under(row.retired, i64(id)), id, row.key, values)
        self.check_name(name, "record", i64(id), row)
        require(row.checksum in (*UNCHECKED, checksum(id, row.key, *values)), "a record's checksum is wrong")
        return name, record

    def document(self, id: bytes, row: Row, folder: Path) -> tuple[str, bytes]:
        file = read_file(folder, id)
        name, document = open_document(*self.sealed_under(row.retired, id), id, row.key, file)
        self.check_name(name, "document", id, row)
        expected = checksum(0, file) ^ checksum(0, id, row.key)
        require(row.checksum in (*UNCHECKED, expected), "a document's checksum is wrong")
        return name, document

    def add_apps(self, contents: Contents) -> None:
        query = "SELECT id, parent, item, retired, checksum FROM app_items"
        for id, parent, item, retired, stored_checksum in self.database.execute(query):
            own_id = item_id(id, parent)
            if self.keyring.allegiance:
                require(MANAGED_KEY in contents.keys, "apps' secrets have no key")
                root = contents.keys[MANAGED_KEY].key
            else:
                _, root = self.sealed_under(retired, i64(own_id))
            contents.apps.add(root, id, parent, item)
            require(stored_checksum in (0, checksum(own_id, item)), "the checksum of an app's item is wrong")
        contents.apps.check_collections()

    def read(self, folder: Path) -> tuple[Contents, list[Login]]:
        contents, records = Contents(), {}
        for id, *row in self.database.execute(f"SELECT id, {self.columns} FROM records"):
            records[id] = self.record(id, Row(*row))
            contents.add_record(*records[id], None)
        if self.has("documents"):
            for id, *row in self.database.execute(f"SELECT id, {self.columns} FROM documents"):
                contents.add_document(*self.document(id, Row(*row), folder), None)
        if self.has("history"):
            query = f"SELECT record, document, time, ending, {self.columns} FROM history"
            query += f" WHERE ending != {LEFT_FOR_COPIES} ORDER BY number"
            for record, document, time, ending, *row in self.database.execute(query):
                require((record is None) != (document is None), "a former version is of both sorts, or neither")
                end = read_end(time, ending)
                if document is None:
                    contents.add_record(*self.record(record, Row(*row)), end)
                else:
                    contents.add_document(*self.document(document, Row(*row), folder), end)
        if self.has("app_items"):
            self.add_apps(contents)
        require(not self.values, "a field belongs to no record")
        return contents, self.logins(records)

    def logins(self, records: dict[int, tuple[str, dict[str, bytes]]]) -> list[Login]:
        key, logins = self.keyring.provider_key, []
        for row, tag, sealed in self.database.execute("SELECT id, tag, entry FROM logins ORDER BY id"):
            with Fields(unpadded(self.scope.unseal(sealed, key, "login", i64(row), i64(tag)))) as entry:
                login = Login(entry.text(), entry.optional(entry.blob), entry.optional(entry.blob), entry.blob())
            name, record = records.get(row // ROWS_PER_RECORD, ("", {}))
            tags = (derive("site tag", key, label.encode())[:8] for label in possible_labels(login.url, record))
            require(i64(tag) in tags, "a login's tag is not its label's")
            copy = Login(name, record.get("username"), record.get("password"), login.url)
            require(login == copy and login.url in record.values(), "a login is no copy of its record")
            logins.append(login)
        return logins
