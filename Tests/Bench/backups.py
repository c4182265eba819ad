"""Times a backup of a locked vault against a plain copy of its files."""

import subprocess
import tempfile
from pathlib import Path

from figures import HEADING, RECORDS, ROUNDS, medians, report
from vaults import Vault, plain_records


def measure_backup(folder: Path, vault: Vault) -> None:
    """`vault` has RECORDS records, and is left locked."""
    # Each replaces what its last round wrote, and syncs only its own file.
    copying: list[str | Path] = ["sh", "-c", 'cp --reflink=never "$0" "$1" && sync "$1"']
    copying += [vault.home / "vaults/personal/vault.db", folder / "copy"]
    vault.run("lock")
    backup, copy = medians(
        5 * ROUNDS, lambda: vault.run("backup", str(folder / "backup")), lambda: subprocess.run(copying, check=True)
    )
    measured = f"{backup / copy:.2f} ({backup:.0f} ms to {copy:.0f})"
    work = f"A locked backup of {RECORDS:,} records, against a copy plus `sync`"
    report(work, measured, "at most 2", backup <= 2 * copy)


if __name__ == "__main__":
    print(HEADING)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        alone = Vault(Path(scratch, "home"))
        try:
            alone.create_with(plain_records(RECORDS))
            measure_backup(Path(scratch), alone)
        finally:
            alone.run("agent", "stop")
