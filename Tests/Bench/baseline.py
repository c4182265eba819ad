"""Times everyday work against the programs of another build, such as the last release's, in the folder BASELINE."""

import functools
import itertools
import os
import statistics
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from figures import HEADING, RECORDS, ROUNDS, medians, report
from importing import with_mortise, write_logins
from vaults import PROGRAMS, Vault, plain_records, record_name

LIMIT = 1.15


def compare(work: str, ours: float, theirs: float) -> None:
    measured = f"{ours / theirs:.2f} ({ours:.1f} ms to {theirs:.1f})"
    report(f"{work}, against the baseline", measured, f"at most {LIMIT}", ours <= LIMIT * theirs)


def measure_against(baseline: Path) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        vaults = [Vault(folder / "ours"), Vault(folder / "theirs", baseline)]
        for vault in vaults:
            stack.callback(vault.run, "agent", "stop")
            vault.create_with(plain_records(RECORDS))
        numbers = itertools.count()

        def some_name() -> str:
            return record_name(next(numbers) * 7919 % RECORDS)

        jobs: list[tuple[str, int, Callable[[Vault], object]]] = [
            ("`get`", 501, lambda vault: vault.run("get", some_name())),
            (f"Rotating {RECORDS:,} records", ROUNDS, lambda vault: vault.with_password("rotate")),
            ("`put` of a new record", 501, lambda vault: vault.run("put", f"new/{next(numbers)}", stdin=bytes(24))),
            ("`put` in place of a value", 501, lambda vault: vault.run("put", some_name(), stdin=os.urandom(24))),
        ]
        for work, rounds, job in jobs:
            compare(work, *medians(rounds, *(functools.partial(job, vault) for vault in vaults)))

        file = write_logins(folder / "logins.csv", RECORDS, "site{}.example")
        imports = [[with_mortise(file, RECORDS, programs) for programs in (PROGRAMS, baseline)] for _ in range(ROUNDS)]
        ours, theirs = (1000 * statistics.median(times) for times in zip(*imports, strict=True))
        compare(f"Import of {RECORDS:,} logins", ours, theirs)


if __name__ == "__main__":
    print(HEADING)
    measure_against(Path(os.environ["BASELINE"]))
