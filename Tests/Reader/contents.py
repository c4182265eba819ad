"""The sections "Records", "Logins" and "Documents"."""

import ipaddress
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from .encoding import Fields, i64, require, unpadded
from .primitives import CHUNK, TAG, Scope, cobblestone_256, derive
from .wrapping import Keyring

ROWS_PER_RECORD = 1024


@dataclass(frozen=True)
class Login:
    name: str
    username: bytes | None
    password: bytes | None
    url: bytes


@dataclass
class Contents:
    records: dict[str, dict[str, bytes]] = field(default_factory=dict)
    documents: dict[str, bytes] = field(default_factory=dict)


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


class Tables:
    """The tables that the account key opens."""

    def __init__(self, database: sqlite3.Connection, scope: Scope, account_key: bytes, keyring: Keyring) -> None:
        self.database = database
        self.scope = scope
        self.account_key = account_key
        self.keyring = keyring

    def head(self, sort: str, object: bytes, sealed: bytes) -> Fields:
        return Fields(unpadded(self.scope.unseal(sealed, self.account_key, f"{sort} key", object)))

    def check_name(self, name: str, sort: str, object: bytes, sealed: bytes, tag: bytes) -> None:
        index_key = self.keyring.index_key
        listed = unpadded(self.scope.unseal(sealed, derive("name key", index_key), f"{sort} name", object))
        require(listed == name.encode(), f"a {sort} is listed under another name")
        purpose = "name tag" if sort == "record" else "document tag"
        require(tag == derive(purpose, index_key, listed), f"a {sort}'s tag is wrong")

    def records(self) -> dict[int, tuple[str, dict[str, bytes]]]:
        values = dict(self.database.execute("SELECT id, value FROM fields"))
        records = {}
        for row, tag, sealed_name, sealed_head in self.database.execute("SELECT id, tag, name, key FROM records"):
            with self.head("record", i64(row), sealed_head) as head:
                key, key_id, name, field_names = head.blob(32), head.blob(16), head.text(), head.many(head.text)
            self.check_name(name, "record", i64(row), sealed_name, tag)
            scope, record = self.scope.with_key_id(key_id), {}
            for index, field_name in enumerate(field_names):
                sealed = values.pop(ROWS_PER_RECORD * row + index, b"")
                record[field_name] = unpadded(scope.unseal(sealed, key, "field", i64(row), field_name.encode()))
            records[row] = (name, record)
        require(not values, "a field belongs to no record")
        return records

    def logins(self, records: dict[int, tuple[str, dict[str, bytes]]]) -> list[Login]:
        key, logins = self.keyring.provider_key, []
        for row, tag, sealed in self.database.execute("SELECT id, tag, entry FROM logins ORDER BY id"):
            with Fields(unpadded(self.scope.unseal(sealed, key, "login", i64(row), i64(tag)))) as entry:
                login = Login(entry.text(), entry.optional(entry.blob), entry.optional(entry.blob), entry.blob())
            tags = [derive("site tag", key, site.encode())[:8] for site in possible_sites(login.url)]
            require(i64(tag) in tags, "a login's tag is not its site's")
            name, record = records.get(row // ROWS_PER_RECORD, ("", {}))
            copy = Login(name, record.get("username"), record.get("password"), login.url)
            require(login == copy and login.url in record.values(), "a login is no copy of its record")
            logins.append(login)
        return logins

    def documents(self, folder: Path) -> dict[str, bytes]:
        if not self.database.execute("SELECT 1 FROM sqlite_master WHERE name = 'documents'").fetchone():
            return {}
        documents = {}
        for id, tag, sealed_name, sealed_head in self.database.execute("SELECT id, tag, name, key FROM documents"):
            with self.head("document", id, sealed_head) as head:
                key, name, size = head.blob(32), head.text(), head.i64()
            self.check_name(name, "document", id, sealed_name, tag)
            draft = folder / f"{id.hex()}.draft"
            message = (draft if draft.exists() else folder / id.hex()).read_bytes()
            require(len(message) == 56 + size + TAG * (size // CHUNK + 1), "a document's file has the wrong length")
            context = self.scope.with_key_id(id).context("Cobblestone-256", "document", id)
            documents[name] = cobblestone_256(message, key, context)
        return documents
