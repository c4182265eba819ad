"""Measures the release programs against their peers, side by side in one run. docs/speed.md has the method."""

import ctypes
import ctypes.util
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from backups import measure_backup
from baseline import measure_against
from factors import measure_factors
from figures import HEADING, RECORDS, ROUNDS, SCALE, Job, medians, report
from fill import measure_fill
from importing import measure_import, measure_one_row
from managed import measure_managed
from tpm import measure_tpm
from vaults import (
    MEMORY_MIB,
    PASSES,
    PASSWORD,
    Vault,
    logind_for,
    plain_records,
    process_status,
    record_name,
)

# A vault holds no more.
ENROLMENTS = min(20 * SCALE, 64)
IDLE_SECONDS = 10


@functools.cache
def locate(program: str) -> str:
    return shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin") or sys.exit(f"{program} is missing.")


def run(program: str, *arguments: str | Path, stdin: bytes = b"") -> None:
    subprocess.run([locate(program), *arguments], input=stdin, check=True, capture_output=True)


def bare_kdf() -> Job:
    sodium = ctypes.CDLL(ctypes.util.find_library("sodium"))
    sodium.sodium_init()
    key, size = ctypes.create_string_buffer(32), ctypes.c_ulonglong
    cost = (size(PASSES), ctypes.c_size_t(MEMORY_MIB << 20), sodium.crypto_pwhash_alg_argon2id13())

    def derive() -> None:
        if sodium.crypto_pwhash(key, size(32), PASSWORD, size(len(PASSWORD)), bytes(16), *cost) != 0:
            sys.exit("Argon2id failed.")

    return derive


def measure_unlock(folder: Path, plain: Vault, crowded: Vault) -> None:
    volume = folder / "volume.luks"
    volume.write_bytes(bytes(20 << 20))
    cost = f"--pbkdf-memory {MEMORY_MIB << 10} --pbkdf-force-iterations {PASSES} --pbkdf-parallel 1".split()
    shared = ["--disable-locks", "--key-file", "-"]
    run("cryptsetup", "luksFormat", "--batch-mode", "--pbkdf", "argon2id", *cost, *shared, volume, stdin=PASSWORD)
    plain.create()
    crowded.create()
    crowded.enrol_keys(ENROLMENTS - 2)

    one, many, kdf, luks = medians(
        151,
        lambda: plain.with_password("unlock"),
        lambda: crowded.with_password("unlock"),
        bare_kdf(),
        lambda: run("cryptsetup", "open", "--test-passphrase", *shared, volume, stdin=PASSWORD),
    )
    ratio = f"{one / luks:.2f} ({one:.0f} ms to {luks:.0f}; the bare KDF is {kdf / luks:.2f})"
    report("Password unlock, against `cryptsetup open --test-passphrase`", ratio, "at most 0.6", one / luks <= 0.6)
    for name, whole in [("the password and recovery key alone", one), (f"{ENROLMENTS} enrolments", many)]:
        report(f"The same beyond the bare KDF, {name}", f"{whole - kdf:+.1f} ms", "at most 10 ms", whole - kdf <= 10)


def measure_get(folder: Path, vault: Vault) -> None:
    identity, sealed = folder / "identity", folder / "small.age"
    run("age-keygen", "-o", identity)
    run("age", "--encrypt", "-i", identity, "-o", sealed, stdin=bytes(24))
    names = (record_name(number * 7919 % RECORDS) for number in range(RECORDS))
    get, age = medians(501, lambda: vault.run("get", next(names)), lambda: run("age", "-d", "-i", identity, sealed))
    ratio = f"{get / age:.2f} ({get:.1f} ms to {age:.1f})"
    report(f"`get` among {RECORDS:,} records, against `age -d`", ratio, "at most 1.0", get <= age)


def measure_rotation(large: Vault, small: Vault) -> None:
    whole, tenth, proof = medians(
        ROUNDS,
        lambda: large.with_password("rotate"),
        lambda: small.with_password("rotate"),
        lambda: small.with_password("unlock"),
    )
    whole, tenth = whole - proof, tenth - proof
    work = f"Rotating {RECORDS:,} records, less the proof"
    report(work, f"{whole / 1000:.2f} s", f"about {2 * SCALE} s", whole < 2500 * SCALE)
    report("The same, against a tenth as many", f"{whole / tenth:.1f} times", "about 10", whole / tenth <= 13)


def measure_idle(vault: Vault) -> None:
    pid = vault.agent_pid()
    # Asking for its number was a connection, which the agent must finish with first.
    time.sleep(1)
    before = process_status(pid)
    time.sleep(IDLE_SECONDS)
    after = process_status(pid)
    wake_ups = sum(after[key] - before[key] for key in ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"])
    measured = f"{wake_ups} in {IDLE_SECONDS} s, with {after['Threads']} thread"
    report("Idle agent, wake-ups", measured, "none", wake_ups == 0 and after["Threads"] == 1)
    vault.report_resident("with a bus, after all that")


def main() -> None:
    with ExitStack() as stack:
        # Unlike /tmp, this is on a disk, so that syncs are paid for.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        vaults = [Vault(folder / f"home{number}") for number in range(4)]
        plain, crowded, large, small = vaults
        for vault in vaults:
            stack.callback(vault.run, "agent", "stop")
        print(f"This takes a quarter of an hour or more.\n\n{HEADING}", flush=True)
        measure_unlock(folder, plain, crowded)
        measure_factors()
        # On a desktop the agent has a bus, and libsystemd in its memory.
        stack.enter_context(logind_for(large))
        for vault, count in [(large, RECORDS), (small, RECORDS // 10)]:
            vault.create_with(plain_records(count))
        measure_get(folder, large)
        measure_rotation(large, small)
        measure_import(folder)
        measure_one_row(folder, large)
        measure_idle(large)
        measure_backup(folder, large)
    if baseline := os.environ.get("BASELINE"):
        measure_against(Path(baseline))
    measure_fill()
    measure_tpm()
    measure_managed()
    for script in ("logins.py", "whole_login.py", "documents.py", "folders.py", "secret_service.py"):
        subprocess.run([sys.executable, Path(__file__).with_name(script), "--no-heading"], check=True)


if __name__ == "__main__":
    main()
