"""Times a fill among many logins, and what they add to a rotation and to the idle agent."""

import shutil
import struct
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from figures import HEADING, medians, report
from vaults import ROOT, Vault, counted, process_status

LOGINS = 100_000


def put(vault: Vault, name: str, field: str, value: str) -> None:
    arguments = b"".join(counted(word.encode()) for word in ["name", name, "field", field])
    request = b"\x01" + struct.pack(">I", 1) + counted(b"put") + struct.pack(">I", 2) + arguments
    with vault.connect() as agent:
        agent.sendall(counted(request) + counted(b"\x02" + counted(value.encode())) + counted(b"\x02" + counted(b"")))
        replies = agent.makefile("rb").read()
    if not replies.endswith(counted(b"\x16" + counted(b""))):
        sys.exit(f"put {name}: {replies!r}")


def create_with_logins(vault: Vault) -> None:
    """Every site is under one public suffix of two labels, where a cruder index would lump them together."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        staged = Vault(Path(folder) / "home")
        try:
            staged.create()
            for number in range(LOGINS):
                put(staged, f"site-{number}", "password", f"{number:024}")
                put(staged, f"site-{number}", "url", f"https://www.site-{number}.co.uk/login")
        finally:
            staged.run("agent", "stop")
        shutil.copytree(staged.home, vault.home)
    vault.with_password("unlock")


def measure_fill() -> None:
    with ExitStack() as stack:
        vault = Vault(Path(stack.enter_context(tempfile.TemporaryDirectory(dir=ROOT / ".build"))) / "home")
        stack.callback(vault.run, "agent", "stop")
        create_with_logins(vault)
        name = f"site-{LOGINS // 2}"
        get, hit, miss = medians(
            301,
            lambda: vault.run("get", name),
            lambda: vault.run("fill", "--json", f"https://login.{name}.co.uk/"),
            lambda: vault.run("fill", "--json", "https://login.elsewhere.co.uk/"),
        )
        for work, taken in [
            (f"`fill` among {LOGINS:,} logins, against a `get`", hit),
            ("The same with no match", miss),
        ]:
            report(work, f"{taken / get:.2f} ({taken:.1f} ms to {get:.1f})", "at most 2", taken <= 2 * get)

        rotation, proof = medians(3, lambda: vault.with_password("rotate"), lambda: vault.with_password("unlock"))
        print(f"| Rotating {LOGINS:,} logins, less the proof | {(rotation - proof) / 1000:.2f} s | | |")

        vault.run("put", name, "totp", stdin=b"JBSWY3DPEHPK3PXP")
        vault.run("get", name, "--code")
        time.sleep(1)
        resident = process_status(vault.agent_pid())["VmRSS"] / 1024
        report("Idle agent after fills and a one-time code", f"{resident:.1f} MiB", "under 15 MiB", resident < 15)


if __name__ == "__main__":
    print(HEADING)
    measure_fill()
