"""Times a fill among many logins, and what they add to a rotation and to the idle agent."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from figures import HEADING, RECORDS, ROUNDS, SCALE, medians, report
from vaults import Vault


def measure_fill() -> None:
    with ExitStack() as stack:
        vault = Vault(Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))) / "home")
        stack.callback(vault.run, "agent", "stop")
        # Every site is under one public suffix of two labels, where a cruder index would lump them together.
        vault.create_with(
            (f"site-{number}", {"password": f"{number:024}", "url": f"https://www.site-{number}.co.uk/login"})
            for number in range(RECORDS)
        )
        name = f"site-{RECORDS // 2}"
        get, hit, miss = medians(
            301,
            lambda: vault.run("get", name),
            lambda: vault.run("fill", "--json", f"https://login.{name}.co.uk/"),
            lambda: vault.run("fill", "--json", "https://login.elsewhere.co.uk/"),
        )
        for work, taken in [
            (f"`fill` among {RECORDS:,} logins, against a `get`", hit),
            ("The same with no match", miss),
        ]:
            report(work, f"{taken / get:.2f} ({taken:.1f} ms to {get:.1f})", "at most 2", taken <= 2 * get)

        whole, proof = medians(ROUNDS, lambda: vault.with_password("rotate"), lambda: vault.with_password("unlock"))
        taken = (whole - proof) / 1000
        report(
            f"Rotating {RECORDS:,} logins, less the proof",
            f"{taken:.2f} s",
            f"about {2 * SCALE} s",
            taken < 2.5 * SCALE,
        )

        vault.run("put", name, "totp", stdin=b"JBSWY3DPEHPK3PXP")
        vault.run("get", name, "--code")
        vault.report_resident("after fills and a one-time code")


if __name__ == "__main__":
    print(HEADING)
    measure_fill()
