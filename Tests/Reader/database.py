"""The sections "The database's file", "Lineage" and "Notes"."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .encoding import FORMATS, Fields, Malformed, i64, require, unpadded
from .primitives import Scope, checksum, derive

APPLICATION_ID = 0x4D525453
PAGE = 4096


class State(NamedTuple):
    branch: bytes
    changes: int


def read_state(fields: Fields) -> State:
    return State(fields.blob(16), fields.i64())


def pages_and_log(folder: Path) -> tuple[bytes, bytes]:
    file = (folder / "vault.db").read_bytes()
    page_count, format, application_id = (int.from_bytes(file[at : at + 4], "big") for at in (28, 60, 68))
    require(application_id == APPLICATION_ID, "this is no vault")
    require(format in FORMATS, "this is another format")
    if format > 1:
        return file[: page_count * PAGE], file[page_count * PAGE :]
    log = folder / "vault.db-wal"
    return file, log.read_bytes() if log.exists() else b""


@contextmanager
def copy_of_database(folder: Path) -> Iterator[sqlite3.Connection]:
    """The database as the two files that SQLite expects, in a folder of their own."""
    require(not (folder / "tombstone").exists(), "the vault is being erased")
    with tempfile.TemporaryDirectory() as scratch:
        for name, part in zip(("vault.db", "vault.db-wal"), pages_and_log(folder), strict=True):
            Path(scratch, name).write_bytes(part)
        with closing(sqlite3.connect(Path(scratch, "vault.db"))) as database:
            database.execute("PRAGMA synchronous = OFF")
            yield database


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def read_lineage(database: sqlite3.Connection) -> list[State]:
    """The newest state comes first."""
    if format_of(database) == 1:
        return []
    return [State(*row) for row in database.execute("SELECT branch, changes FROM lineage ORDER BY number DESC")]


@dataclass
class Notes:
    scope: Scope
    log_keys: list[bytes] = field(default_factory=list)
    # Its time in seconds, and its state.
    last_backup: tuple[int, State] | None = None
    # The inode number and birth time of the file that Mortise wrote.
    file: tuple[int, int] | None = None

    def logged_name(self, digits: str) -> str:
        scope = self.scope.with_key_id(b"")
        for key in self.log_keys:
            with suppress(Malformed):
                return unpadded(scope.unseal(bytes.fromhex(digits), key, "logged name")).decode()
        raise Malformed("no log key opens a name")


def read_notes(
    database: sqlite3.Connection, scope: Scope, rescue: bytes, account_key: bytes, header_key: bytes
) -> Notes:
    notes = Notes(scope)
    if format_of(database) == 1:
        return notes
    for subject, value in database.execute("SELECT subject, value FROM notes"):
        if subject == "rescue checksum":
            require(value == i64(checksum(0, rescue)), "the rescue's checksum is wrong")
        elif subject == "backup root":
            root = scope.unseal(value, header_key, "stored backup root")
            require(root == derive("backup root", account_key), "the backup root is not the account key's")
        elif subject == "log keys":
            with Fields(scope.unseal(value, account_key, "log keys")) as fields:
                notes.log_keys = fields.many(lambda: fields.blob(32))
            require(1 <= len(notes.log_keys) <= 64, "the log has too many keys, or none")
        elif subject == "last backup":
            with Fields(value) as fields:
                notes.last_backup = fields.i64(), read_state(fields)
        elif subject == "file":
            with Fields(value) as fields:
                notes.file = fields.i64(), fields.i64()
    return notes
