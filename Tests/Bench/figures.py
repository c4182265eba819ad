"""Takes and prints the benchmark's figures."""

import os
import statistics
import time
from collections.abc import Callable

HEADING = "| Work | Measured | Target | |\n|---|---|---|---|"

# `make bench SCALE=10` multiplies every size.
SCALE = int(os.environ.get("SCALE", "1"))
RECORDS = 100_000 * SCALE
# For what takes seconds. Beyond the usual size it takes long enough to even out by itself.
ROUNDS = 5 if SCALE == 1 else 1

Job = Callable[[], object]


def medians(rounds: int, *jobs: Job) -> list[float]:
    """Each job's median time in milliseconds. They take turns, so that a busy moment slows all of them alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, samples in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            samples.append((time.perf_counter() - start) * 1000)
    # The first round only warms up.
    return [statistics.median(samples[1:]) for samples in times]


def report(work: str, measured: str, target: str, is_met: bool) -> None:
    print(f"| {work} | {measured} | {target} | {'met' if is_met else 'MISSED'} |", flush=True)
