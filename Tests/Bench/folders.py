"""Measures named keys and encrypted folders, on an ext4 of its own. It takes root: folders.py [--no-heading]"""

import ctypes
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from figures import HEADING, ROUNDS, SCALE, medians, report
from vaults import MEMORY_MIB, PASSES, PASSWORD, PROGRAMS, Vault

# Like a home: many small files, and a few that hold most of the bytes.
SMALL_FILES, LARGE_MIB = 10_000 * SCALE, 512 * SCALE


def run(*command: str | Path, stdin: bytes = b"") -> None:
    subprocess.run(command, input=stdin, check=True, capture_output=True)


def timed(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return (time.perf_counter() - start) * 1000


def after_each(rounds: int, *pairs: tuple[Callable[[], object], Callable[[], object]]) -> list[float]:
    """Like `medians`, where each job first needs a preparation that is not timed."""
    times: list[list[float]] = [[] for _ in pairs]
    for _ in range(rounds):
        for (prepare, job), samples in zip(pairs, times, strict=True):
            prepare()
            samples.append(timed(job))
    return [statistics.median(samples) for samples in times]


def measure_library(vault: Vault) -> None:
    vault.run("put", "mail", stdin=bytes(24))
    vault.run("key", "create", "app")
    os.environ["MORTISE_HOME"] = str(vault.home)
    library, key = ctypes.CDLL(str(PROGRAMS / "libmortise.so.0")), ctypes.create_string_buffer(32)

    def get_key() -> None:
        if library.mortise_key(b"app", 0, None, key) != 0:
            sys.exit("mortise_key failed.")

    def get_field() -> None:
        vault.run("get", "mail")

    def in_a_row(job: Callable[[], object]) -> Callable[[], object]:
        return lambda: [job() for _ in range(50)]

    call, get = (total / 50 for total in medians(51, in_a_row(get_key), in_a_row(get_field)))
    lone_call, lone_get = medians(1001, get_key, get_field)
    ratio = f"{call / get:.2f} ({call:.2f} ms to {get:.1f}); {lone_call / lone_get:.2f} for a lone call"
    report("`mortise_key` on an unlocked vault, against a `get`", ratio, "at most 0.1", call <= get / 10)


def measure_unlock(disk: Path, bare: Vault, one: Vault, ten: Vault, recovery_keys: dict[Vault, bytes]) -> None:
    for vault, count in [(one, 1), (ten, 10)]:
        for number in range(count):
            (folder := disk / f"{count}-{number}").mkdir()
            vault.with_password("folder", "create", str(folder))

    def unlock_unstretched(vault: Vault) -> tuple[Callable[[], object], Callable[[], object]]:
        words = ["unlock", "--with", "recovery", "--secret-file", "-"]
        return lambda: vault.run("lock"), lambda: vault.run(*words, stdin=recovery_keys[vault])

    many, none = after_each(101, unlock_unstretched(ten), unlock_unstretched(bare))
    measured = f"{many - none:+.1f} ms ({many:.1f} ms to {none:.1f})"
    report("An unlock with ten folders, beyond one with none", measured, "at most 10 ms", many - none <= 10)

    costs = {"time": str(PASSES), "memory": str(MEMORY_MIB << 10), "parallelism": "1"}
    options = {"padding": "32", "contents": "AES_256_XTS", "filenames": "AES_256_CTS", "policy_version": "2"}
    Path("/etc/fscrypt.conf").write_text(
        json.dumps({"source": "custom_passphrase", "hash_costs": costs, "options": options})
    )
    (peer := disk / "fscrypt").mkdir()
    run("fscrypt", "setup", "--quiet", disk)
    run("fscrypt", "encrypt", "--quiet", "--name=bench", peer, stdin=PASSWORD + b"\n")
    own, other = after_each(
        31,
        (lambda: one.run("lock"), lambda: one.with_password("unlock")),
        (
            lambda: run("fscrypt", "lock", peer),
            lambda: run("fscrypt", "unlock", "--quiet", peer, stdin=PASSWORD + b"\n"),
        ),
    )
    ratio = f"{own / other:.2f} ({own:.0f} ms to {other:.0f})"
    report("Opening a folder by password, against `fscrypt unlock`", ratio, "at most 1.0", own <= other)


def measure_move(disk: Path, vault: Vault) -> None:
    model, tree, copy = disk / "model", disk / "tree", disk / "copy"
    for number in range(SMALL_FILES):
        (folder := model / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (folder / f"file-{number}.txt").write_bytes(os.urandom(200 + number * 7919 % 16_000))
    for number in range(LARGE_MIB // 64):
        (model / f"film-{number}").write_bytes(os.urandom(64 << 20))

    def start_afresh() -> None:
        for folder in (tree, copy):
            shutil.rmtree(folder, ignore_errors=True)
        run("cp", "-a", model, tree)
        run("sync", "--file-system", disk)

    def copy_and_sync() -> None:
        run("cp", "-a", tree, copy)
        run("sync", "--file-system", disk)

    move, plain = after_each(
        ROUNDS,
        (start_afresh, lambda: vault.with_password("folder", "create", str(tree), "--move")),
        (start_afresh, copy_and_sync),
    )
    work = f"`folder create --move` of {SMALL_FILES:,} small files and {LARGE_MIB} MiB, against `cp -a` plus `sync`"
    report(work, f"{move / plain:.2f} ({move / 1000:.2f} s to {plain / 1000:.2f})", "at most 1.2", move <= 1.2 * plain)


def measure(folder: Path) -> None:
    image, disk = folder / "disk.img", folder / "disk"
    for name in ("disk", "etc", "work"):
        (folder / name).mkdir()
    # fscrypt takes its Argon2id cost from /etc.
    run(
        "mount",
        "-n",
        "-t",
        "overlay",
        "-o",
        f"lowerdir=/etc,upperdir={folder}/etc,workdir={folder}/work",
        "etc",
        "/etc",
    )
    run("truncate", "--size", f"{3 * SCALE}G", image)
    run("/sbin/mkfs.ext4", "-q", "-O", "encrypt", "-E", "lazy_itable_init=0,lazy_journal_init=0", image)
    run("mount", "-n", "-o", "loop", image, disk)
    bare, one, ten = vaults = [Vault(folder / f"home{number}") for number in range(3)]
    try:
        recovery_keys = {vault: vault.create() for vault in vaults}
        measure_library(bare)
        measure_unlock(disk, bare, one, ten, recovery_keys)
        measure_move(disk, bare)
    finally:
        for vault in vaults:
            vault.run("agent", "stop")


def main() -> None:
    if sys.argv[1:2] == ["--inside"]:
        return measure(Path(sys.argv[2]))
    if os.geteuid() != 0:
        return print("| Named keys and folders | It takes root to mount a disk | | skipped |")
    if "--no-heading" not in sys.argv:
        print(HEADING, flush=True)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        subprocess.run(["unshare", "--mount", sys.executable, __file__, "--inside", folder], check=True)


if __name__ == "__main__":
    main()
