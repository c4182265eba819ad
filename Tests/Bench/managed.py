"""Measures the authority under a fleet's check-ins, a first sync, and an unlock whatever the authority is doing."""

import base64
import ctypes
import ctypes.util
import hashlib
import hmac
import json
import os
import re
import signal
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from figures import HEADING, RECORDS, ROUNDS, SCALE, medians, report
from importing import seconds, with_mortise, write_logins
from vaults import MEMORY_MIB, PASSES, PASSWORD, ROOT, Vault

DEVICES = 100_000 * SCALE
GROUPS, MEMBERS = 1000, 10_000 * SCALE
# An account holds no more.
SYNCED = min(RECORDS, 250_000)
CONNECTIONS, LOAD_SECONDS = 32, 10
VERSION = (1).to_bytes(4)
# Sends the petitions of a file in turn. They are all of one size.
SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  local file = io.open(arguments[1], "rb")
  for body in function() return file:read(tonumber(arguments[2])) end do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/octet-stream"}, body)
  end
end
function request()
  sent = sent % #requests + 1
  return requests[sent]
end
"""
SUMMARY = """
function done(all, latency)
  local errors = all.errors.connect + all.errors.read + all.errors.write + all.errors.status + all.errors.timeout
  print(all.requests / all.duration * 1e6, latency:percentile(99) / 1000, errors)
end
"""


class Authority:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.command = [str(ROOT / ".build/release/mortise-authority"), "--data", str(folder)]
        self.key = self.run("init").strip()
        policy = folder.with_suffix(".json")
        policy.write_text(json.dumps({"kdf": {"memoryMiB": MEMORY_MIB, "passes": PASSES}}))
        self.run("policy", "set", str(policy))
        self.run("user", "add", "alice", "--new-secret-file", "-", stdin=PASSWORD)

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return subprocess.run([*self.command, *arguments], input=stdin, check=True, capture_output=True).stdout.decode()

    @contextmanager
    def serving(self) -> Iterator[tuple[str, subprocess.Popen[str]]]:
        command = [*self.command, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                yield next(line for line in server.stderr if "Listening on" in line).split()[-1], server
            finally:
                server.kill()

    def credentials(self) -> bytes:
        """A code is good once, so each call takes a new seed."""
        seed = self.run("user", "totp", "alice").split("secret=")[1].split("&")[0].strip()
        digest = hmac.digest(base64.b32decode(seed), (int(time.time()) // 30).to_bytes(8), "sha1")
        return PASSWORD + b"\n%06d\n" % ((int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF) % 10**6)

    @contextmanager
    def device(self, url: str, home: Path) -> Iterator[Vault]:
        vault = Vault(home)
        try:
            address = ["--authority", url, "--authority-key", self.key, "--account", "alice"]
            vault.run("init", *address, "--secret-file", "-", stdin=self.credentials())
            yield vault
        finally:
            vault.run("agent", "stop")


def counted(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def signed_check_ins(authority_key: bytes, count: int) -> dict[bytes, bytes]:
    """Makes devices, and returns a check-in of each under its public key."""
    sodium = ctypes.CDLL(ctypes.util.find_library("sodium"))
    sodium.sodium_init()
    public, private, signature = (ctypes.create_string_buffer(size) for size in (32, 64, 64))
    label = counted(b"mortise") + VERSION + counted(b"BLAKE2b-256") + counted(b"petition")
    petitions = {}
    for _ in range(count):
        sodium.crypto_sign_keypair(public, private)
        message = VERSION + b"".join(map(counted, [b"check-in", authority_key, public.raw, os.urandom(32), b""]))
        digest = hashlib.blake2b(label + counted(message), digest_size=32).digest()
        sodium.crypto_sign_detached(signature, None, digest, ctypes.c_ulonglong(32), private)
        petitions[public.raw] = message + signature.raw
    return petitions


def load(folder: Path, script: str, url: str, *arguments: str) -> tuple[float, float]:
    """The answers in a second, and the milliseconds within which 99 in 100 came."""
    (folder / "load.lua").write_text(script + SUMMARY)
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{LOAD_SECONDS}s", "-s", f"{folder}/load.lua", url, "--"]
    output = subprocess.check_output([*command, *arguments], text=True)
    rate, slowest, errors = map(float, output.splitlines()[-1].split())
    assert errors == 0, output
    return rate, slowest


def add_members(store: sqlite3.Connection, count: int) -> None:
    """Adds accounts, and deals them out among the groups."""
    groups = [number for [number] in store.execute("SELECT number FROM accounts WHERE kind = 1")]
    for index in range(count):
        added = store.execute("INSERT INTO accounts (name, code_key, subject) VALUES (?, x'', x'')", [f"user{index}"])
        store.execute(
            "INSERT INTO members (account, group_number, by_claim) VALUES (?, ?, 0)",
            [added.lastrowid, groups[index % len(groups)]],
        )


def enrol_fleet(folder: Path, groups: int) -> tuple[Authority, str, str]:
    """Returns an authority, and the arguments for the load's script. With no groups, the devices are all alice's."""
    authority = Authority(folder)
    petitions = signed_check_ins(bytes.fromhex(authority.key), DEVICES)
    path = folder.with_suffix(".petitions")
    path.write_bytes(b"".join(petitions.values()))
    # Signing them all in would take hours of password hashing.
    with closing(sqlite3.connect(folder / "authority.db")) as store, store:
        store.executemany(
            "INSERT INTO accounts (name, code_key, subject, kind, policy) VALUES (char(2) || ?, x'', x'', 1, ?)",
            [(f"group{number}", json.dumps({"idleLock": f"{number + 1}m"})) for number in range(groups)],
        )
        add_members(store, DEVICES if groups else 0)
        store.executemany(
            "INSERT INTO devices (id, public_key, account, sealed_data_key, host, enrolled, signed_in)"
            " SELECT ?, ?, number, randomblob(72), 'laptop', 0, 0 FROM accounts WHERE name = ?",
            [(key[:8].hex(), key, f"user{index}" if groups else "alice") for index, key in enumerate(petitions)],
        )
        store.execute("INSERT INTO check_ins (device, time) SELECT number, 0 FROM devices")
    return authority, str(path), str(len(next(iter(petitions.values()))))


def measure_check_ins(folder: Path) -> None:
    fleets = [enrol_fleet(folder / "plain", 0), enrol_fleet(folder / "grouped", GROUPS)]
    with ExitStack() as stack:
        urls = [stack.enter_context(authority.serving())[0] for authority, *_ in fleets]
        bare, _ = load(folder, "", f"{urls[0]}/healthz")
        rounds = [
            [load(folder, SCRIPT, f"{url}/v1/check-in", *fleet[1:]) for url, fleet in zip(urls, fleets, strict=True)]
            for _ in range(ROUNDS)
        ]
        time.sleep(2)
    (plain, _), (rate, slowest) = (statistics.median_low(results) for results in zip(*rounds, strict=True))
    noted = len(re.findall(r'"lastChecked": ?"2', fleets[1][0].run("device", "list", "--json")))
    assert noted >= 0.95 * min(DEVICES, rate * LOAD_SECONDS), "The check-ins were not recorded."
    work, measured = f"Check-ins with {DEVICES:,} devices in {GROUPS:,} groups", f"{rate:,.0f} a second"
    report(work, f"{measured}, {rate / bare:.2f} of `/healthz`'s {bare:,.0f}", "at least 2,000", rate >= 2000)
    report("The same, 99 in 100 within", f"{slowest:.1f} ms", "at most 50 ms", slowest <= 50)
    measured = f"{rate / plain:.2f} ({rate:,.0f} to {plain:,.0f})"
    report("The same, against as many in one account and no group", measured, "at least 0.9", rate >= 0.9 * plain)


def measure_sharing(folder: Path) -> None:
    def sharing_with(members: int) -> Callable[[], str]:
        authority = Authority(folder / f"sharing{members}")
        authority.run("group", "add", "all")
        with closing(sqlite3.connect(authority.folder / "authority.db")) as store, store:
            add_members(store, members)
        return lambda: authority.run("record", "put", "--group", "all", "db", stdin=os.urandom(16))

    one, many = medians(101, sharing_with(1), sharing_with(MEMBERS))
    measured = f"{many / one:.2f} ({many:.1f} ms to {one:.1f})"
    report(f"Sharing a record with {MEMBERS:,} members, against with one", measured, "about 1", many < 1.1 * one)


def measure_first_sync(folder: Path) -> None:
    logins = write_logins(folder / "logins.csv", SYNCED, "site{}.example")

    def first_sync(number: int) -> float:
        # The account is filled after the sign-in, so that the sync can be timed without it.
        authority = Authority(folder / f"full{number}")
        with authority.serving() as (url, _), authority.device(url, folder / f"cache{number}") as vault:
            authority.run("record", "import", "alice", str(logins))
            taken = seconds(lambda: vault.run("sync"))
            assert vault.run("ls").count(b"\n") == SYNCED
            return taken

    rounds = [(first_sync(number), with_mortise(logins, SYNCED)) for number in range(ROUNDS)]
    sync, imported = (statistics.median(times) for times in zip(*rounds, strict=True))
    measured = f"{sync:.2f} s against {imported:.2f} s: {sync / imported:.2f} times"
    report(f"First sync of {SYNCED:,} records, against `import`", measured, "at most 2", sync <= 2 * imported)


def measure_unlocks(folder: Path) -> None:
    authority, done = Authority(folder / "authority"), threading.Event()
    with ExitStack() as stack:
        servers = [stack.enter_context(authority.serving()) for _ in range(3)]
        vaults = [stack.enter_context(authority.device(url, folder / f"home{n}")) for n, (url, _) in enumerate(servers)]
        servers[1][1].kill()
        servers[2][1].send_signal(signal.SIGSTOP)

        def keep_one_hanging() -> None:
            command = [str(ROOT / ".build/release/mortise"), "check-in"]
            while not done.is_set():
                subprocess.run(command, env=vaults[2].environment, capture_output=True)

        asker = threading.Thread(target=keep_one_hanging)
        asker.start()
        stack.callback(asker.join)
        stack.callback(servers[2][1].kill)
        stack.callback(done.set)
        up, *others = medians(51, *(partial(vault.with_password, "unlock") for vault in vaults))
    for state, taken in zip(["down", "hanging"], others, strict=True):
        measured = f"{taken / up:.2f} ({taken:.0f} ms to {up:.0f})"
        report(f"An unlock with the authority {state}, against one with it up", measured, "about 1", taken < 1.05 * up)


def measure_managed() -> None:
    for measure in [measure_check_ins, measure_sharing, measure_first_sync, measure_unlocks]:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            measure(Path(folder))


if __name__ == "__main__":
    print(HEADING)
    measure_managed()
