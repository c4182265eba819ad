"""Documents as the tests store them, and their files as docs/format.md describes them."""

import contextlib
import os
import random
import sqlite3
import subprocess
from pathlib import Path

from EndToEnd.support.harness import ROOT, reopen, wait_until
from Reader import copy_of_database, recovery_key
from Reader.encoding import Fields, unpadded
from Reader.versions import SLOT
from Reader.wrapping import open_way, read_rescue

CHUNK = 16384
SEALED_CHUNK = CHUNK + 16
HEADER = 56


def contents(size, seed=0):
    return random.Random(seed).randbytes(size)


def files(home):
    return set(home.path.glob("vaults/*/documents/*"))


def slots(home):
    """The start of each file that has a slot's name, which tells its versions apart."""
    starts = {}
    for file in files(home):
        if len(file.name) == 2 * SLOT:
            with file.open("rb") as opened:
                starts[file] = opened.read(HEADER)
    return starts.items()


def put(home, name, data):
    """Stores a document, and returns its file."""
    before = slots(home)
    home.run("doc", "put", name, "--allow-empty", input=data)
    [(file, _)] = slots(home) - before
    return file


def get(home, name, *options):
    return home.run("doc", "get", name, *map(str, options)).stdout


def listed(home, **options):
    return {entry["name"]: entry["size"] for entry in home.json("doc", "ls", **options)["documents"]}


def rotate(home):
    return home.run("rotate", "--with", "recovery", secret=home.recovery_key).stderr.decode()


@contextlib.contextmanager
def database(home):
    """The database with the agent stopped. The vault is unlocked again afterwards."""
    home.run("agent", "stop")
    with contextlib.closing(sqlite3.connect(home.database, isolation_level=None)) as connection:
        yield connection
    reopen(home)


def upload(home, name, data):
    """A `doc put` that has been given `data`, and waits for more."""
    before = files(home)
    process = home.start("doc", "put", name, stdin=subprocess.PIPE)
    process.stdin.write(data)
    process.stdin.flush()
    wait_until(lambda: any(file.stat().st_size >= len(data) for file in files(home) - before))
    return process


class Viewer:
    """A `doc open` whose program says where its file is, and then waits for a line. `file` is that file, held open."""

    def __init__(self, home, name, *options, **how):
        command = ["doc", "open", name, *options, "--", "sh", "-c", 'echo $$ "$0"; read line; wc -c < "$0"', "{}"]
        self.process = home.start(*command, stdin=subprocess.PIPE, **how)
        pid, path = self.process.stdout.readline().decode().split()
        self.path = Path(path.replace("/self/", f"/{pid}/"))
        self.file = self.path.open("rb", buffering=0)

    def contents(self):
        return os.pread(self.file.fileno(), 1 << 24, 0)


def keys(home):
    """Each document's key, context, size and file name, by its name, found with none of Mortise's code."""
    with copy_of_database(home.database.parent) as connection:
        rescue = read_rescue(connection.execute("SELECT rescue FROM vault").fetchone()[0])
        rows = connection.execute("SELECT id, key FROM documents").fetchall()
    account_key, _ = open_way(rescue.scope, [rescue.recovery], {"recovery": recovery_key(home.recovery_key)})
    found = {}
    for id, sealed in rows:
        head, slot = Fields(unpadded(rescue.scope.unseal(sealed, account_key, "document key", id))), id[:SLOT]
        key, name, size = head.blob(32), head.text(), head.i64()
        found[name] = key, rescue.scope.with_key_id(slot).context("Cobblestone-256", "document", slot), size, slot.hex()
    return found


def peer(direction, key, context, data):
    """What `cryptography.cobblestone` makes of `data`."""
    command = [ROOT / ".build/tools/bin/python", Path(__file__).with_name("cobblestone_peer.py")]
    return subprocess.check_output([*command, direction, key.hex(), context.hex()], input=data)
