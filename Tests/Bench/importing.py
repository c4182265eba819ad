"""Times `mortise import` against `sqlite3` importing the same CSV in the clear."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from figures import HEADING, RECORDS, ROUNDS, report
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
