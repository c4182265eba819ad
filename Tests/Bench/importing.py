"""Times `mortise import` against `sqlite3` importing the same CSV in the clear."""

import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from figures import HEADING, RECORDS, ROUNDS, medians, report
from vaults import PROGRAMS, Vault


def write_logins(path: Path, count: int, title: str) -> Path:
    """Writes what Chrome would. `title` may hold {} for the row's number."""
    rows = (
        f"{title.format(number)},https://www.site{number}.example/login,user{number}@example.org,{number:020},"
        f"A note on login {number}\n"
        for number in range(count)
    )
    path.write_text("name,url,username,password,note\n" + "".join(rows))
    return path


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def with_mortise(file: Path, count: int, programs: Path = PROGRAMS) -> float:
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        vault = Vault(Path(folder) / "home", programs)
        try:
            vault.create()
            taken = seconds(lambda: vault.run("import", str(file)))
            assert vault.run("ls").count(b"\n") == count
            return taken
        finally:
            vault.run("agent", "stop")


def with_sqlite(file: Path) -> float:
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        command = ["sqlite3", f"{folder}/clear.db", f".import --csv {file} logins"]
        return seconds(lambda: subprocess.run(command, check=True))


def measure_one_row(folder: Path, vault: Vault) -> None:
    """Into a vault that has many records."""
    numbers = itertools.count()
    row, put = medians(
        51,
        lambda: vault.run("import", str(write_logins(folder / "one.csv", 1, f"row {next(numbers)}"))),
        lambda: vault.run("put", f"put {next(numbers)}", stdin=bytes(24)),
    )
    measured = f"{row / put:.2f} ({row:.1f} ms to {put:.1f})"
    report(f"Import of one row among {RECORDS:,} records, against a `put`", measured, "at most 2", row <= 2 * put)


def measure_import(folder: Path) -> None:
    whole = write_logins(folder / "whole.csv", RECORDS, "site{}.example")
    quarter = write_logins(folder / "quarter.csv", RECORDS // 4, "site{}.example")
    clashing = write_logins(folder / "clashing.csv", RECORDS, "one title")
    rounds = [
        (
            with_sqlite(whole),
            with_mortise(whole, RECORDS),
            with_mortise(quarter, RECORDS // 4),
            with_mortise(clashing, RECORDS),
        )
        for _ in range(ROUNDS)
    ]
    clear, ours, fewer, same = (statistics.median(times) for times in zip(*rounds, strict=True))
    for work, taken in [("records", ours), ("records with one title", same)]:
        measured = f"{taken:.2f} s against {clear:.2f} s: {taken / clear:.1f} times"
        report(f"Import of {RECORDS:,} {work}, against `sqlite3`", measured, "at most 10", taken <= 10 * clear)
    growth = ours / fewer
    report("Import of four times the records", f"{growth:.1f} times as long", "linear: at most 5", growth <= 5)


if __name__ == "__main__":
    print(HEADING)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        measure_import(Path(scratch))
