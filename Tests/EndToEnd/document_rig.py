"""Documents as the tests store them, and their files as docs/format.md describes them."""

import contextlib
import hashlib
import io
import os
import random
import sqlite3
import struct
import subprocess
from pathlib import Path

from agent_wire import sized
from harness import ROOT, reopen, wait_until
from nacl import bindings as sodium

CHUNK = 16384
SEALED_CHUNK = CHUNK + 16
HEADER = 56


def contents(size, seed=0):
    return random.Random(seed).randbytes(size)


def files(home):
    return set(home.path.glob("vaults/*/documents/*"))


def put(home, name, data):
    """Stores a document, and returns its file."""
    before = files(home)
    home.run("doc", "put", name, "--allow-empty", input=data)
    [file] = files(home) - before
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


def label(algorithm, purpose):
    return sized(b"mortise") + struct.pack(">I", 1) + sized(algorithm) + sized(purpose)


def derive(purpose, *inputs):
    return hashlib.blake2b(label(b"BLAKE2b-256", purpose) + b"".join(map(sized, inputs)), digest_size=32).digest()


class Fields(io.BytesIO):
    def number(self):
        return int.from_bytes(self.read(4), "big")

    def next(self):
        return self.read(self.number())


class Reader:
    """Opens a vault with its recovery key, and with none of Mortise's code."""

    def __init__(self, connection, recovery_key):
        self.connection = connection
        rescue = Fields(connection.execute("SELECT rescue FROM vault").fetchone()[0])
        self.vault_id, self.key_id = rescue.next(), rescue.next()
        _id, _kind, options, salt, stretching = (
            rescue.next(),
            rescue.next(),
            rescue.number(),
            rescue.next(),
            rescue.read(1),
        )
        assert (options, stretching) == (0, b"\0")
        _label, _state, _device_state, wrapper = (rescue.next() for _ in range(4))
        number = 0
        for symbol in recovery_key.replace("-", "").replace(" ", ""):
            number = number * 32 + "0123456789ABCDEFGHJKMNPQRSTVWXYZ".index(symbol)
        pair = sodium.crypto_box_seed_keypair(derive(b"wrapping seed", salt, number.to_bytes(35, "big")[:32]))
        box = Fields(sodium.crypto_box_seal_open(wrapper, *pair))
        _context, _count, _way, self.account_key = box.next(), box.number(), box.next(), box.next()

    def documents(self):
        """The key, context, size and file name of each, by its name."""
        found = {}
        for id, sealed in self.connection.execute("SELECT id, key FROM documents"):
            context = label(b"XChaCha20-Poly1305", b"document key")
            context += b"".join(map(sized, [self.vault_id, self.key_id, id, b""]))
            padded = sodium.crypto_aead_xchacha20poly1305_ietf_decrypt(
                sealed[24:], context, sealed[:24], self.account_key
            )
            head = Fields(Fields(padded).next())
            key, name, size = head.next(), head.next().decode(), int.from_bytes(head.read(8), "big")
            context = label(b"Cobblestone-256", b"document") + b"".join(map(sized, [self.vault_id, id, id, b""]))
            found[name] = key, context, size, id.hex()
        return found


def peer(direction, key, context, data):
    """What `cryptography.cobblestone` makes of `data`."""
    command = [ROOT / ".build/tools/bin/python", Path(__file__).with_name("cobblestone_peer.py")]
    return subprocess.check_output([*command, direction, key.hex(), context.hex()], input=data)
