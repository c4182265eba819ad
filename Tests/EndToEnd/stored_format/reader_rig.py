"""Points the independent reader at what a test's agent has written."""

import contextlib
import sqlite3

from Reader import read_backup, read_vault, recovery_key, rescue_vault


def read(home, **secrets):
    secrets = secrets or {"recovery": recovery_key(home.recovery_key)}
    return read_vault(home.database.parent, home.path / "device/personal", secrets)


def read_every_copy(home):
    """The contents by way of the header, of the rescue, and of a new backup."""
    key = recovery_key(home.recovery_key)
    found = read(home), rescue_vault(home.database.parent, key), read_backup(home.run("backup", "-").stdout, key)
    return [each.contents for each in found]


def former(versions):
    return [(version.value, version.end.is_removal) for version in versions]


@contextlib.contextmanager
def tables(home):
    """The database, with the agent stopped. A lock empties the log, so that SQLite can change the file."""
    home.run("lock")
    home.run("agent", "stop")
    with contextlib.closing(sqlite3.connect(home.database, isolation_level=None)) as database:
        yield database
