"""Measures documents against age and a plain copy. It needs 11 GiB of disk, or at ten times the size 51."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from figures import HEADING, ROUNDS, SCALE, Job, medians, report
from vaults import ROOT, Vault, process_status

MORTISE = str(ROOT / ".build/release/mortise")
GIB = 1 << 30
SIZE = SCALE * GIB


def job(vault: Vault, *command: str | Path, output: str | Path = os.devnull) -> Job:
    def run() -> None:
        with open(output, "wb") as file:
            subprocess.run(command, stdout=file, env=vault.environment | {"PATH": os.defpath}, check=True)

    return run


def erase(vault: Vault, name: str) -> None:
    vault.run("doc", "rm", name)
    vault.with_password("doc", "purge", name)


def compare(work: str, ours: float, theirs: float, limit: float) -> None:
    measured = f"{ours / theirs:.2f} times ({ours:.1f} ms, {theirs:.1f} ms)"
    report(work, measured, f"at most {limit}", ours <= limit * theirs)


def measure_times(folder: Path, vault: Vault) -> None:
    plain, sealed, copy, identity = (folder / name for name in ["plain", "sealed", "copy", "identity"])
    with plain.open("wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(SIZE >> 20))
    subprocess.run(["age-keygen", "-o", identity], check=True, capture_output=True)
    os.sync()
    # Each replaces what its last round wrote, and syncs only its own file.
    put, age, cp = medians(
        ROUNDS,
        job(vault, MORTISE, "doc", "put", "large", plain),
        job(vault, "sh", "-c", 'age -e -i "$0" -o "$2" "$1" && sync "$2"', identity, plain, sealed),
        job(vault, "sh", "-c", 'cp --reflink=never "$0" "$1" && sync "$1"', plain, copy),
    )
    compare(f"`doc put` of {SCALE} GiB, against `age` plus `sync`", put, age, 1.0)
    compare(f"`doc put` of {SCALE} GiB, against a copy plus `sync`", put, cp, 1.15)

    readers: list[list[str | Path]] = [[MORTISE, "doc", "get", "large"], ["age", "-d", "-i", identity, sealed]]
    get, age = medians(ROUNDS, *(job(vault, *reader) for reader in readers))
    compare(f"`doc get` of {SCALE} GiB, against `age -d`", get, age, 0.5)
    get, age = medians(ROUNDS, *(job(vault, "sh", "-c", '"$@" | wc -c', "sh", *reader) for reader in readers))
    compare("The same into a pipe", get, age, 0.5)
    job(vault, *readers[0], output=copy)()
    subprocess.run(["cmp", plain, copy], check=True)
    for path in (plain, sealed, copy):
        path.unlink()

    vault.run("put", "mail", stdin=b"hunter2")
    middle = ["--offset", str(SIZE // 2 + 1000), "--length", "4096"]
    part, record = medians(300, job(vault, *readers[0], *middle), job(vault, MORTISE, "get", "mail"))
    compare(f"4 KiB from the middle of {SCALE} GiB, against a `get`", part, record, 2)
    erase(vault, "large")


def measure_memory(folder: Path, vault: Vault, gibibytes: int) -> None:
    zeros, figure = folder / "zeros", folder / "figure"
    with zeros.open("wb") as file:
        file.truncate(gibibytes * GIB)
    for operation, operands in [("put", [zeros]), ("get", [])]:
        # A new agent, opened with no stretching, so that its peak is this transfer's.
        vault.run("agent", "stop")
        vault.run("unlock", "--with", "recovery", "--secret-file", "-", stdin=(folder / "recovery").read_bytes())
        job(vault, "/usr/bin/time", "-f%M", "-o", figure, MORTISE, "doc", operation, "zeros", *operands)()
        client, agent = int(figure.read_text()) / 1024, process_status(vault.agent_pid())["VmHWM"] / 1024
        measured = f"{client + agent:.1f} MiB (command {client:.1f}, agent {agent:.1f})"
        report(f"Memory for `doc {operation}` of {gibibytes} GiB", measured, "at most 32 MiB", client + agent <= 32)
    erase(vault, "zeros")


def main() -> None:
    # Unlike /tmp, this is on a disk, so that syncs are paid for.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        vault = Vault(folder / "home")
        if "--no-heading" not in sys.argv:
            print(HEADING, flush=True)
        try:
            (folder / "recovery").write_bytes(vault.create())
            measure_times(folder, vault)
            for gibibytes in sorted({SCALE, 10}):
                measure_memory(folder, vault, gibibytes)
        finally:
            vault.run("agent", "stop")


if __name__ == "__main__":
    main()
