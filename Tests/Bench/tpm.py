"""Counts the commands that reach a TPM. On a real chip they, and not Mortise, decide how long an unlock takes."""

import functools
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from figures import HEADING, report
from vaults import PASSWORD, Vault

PIN = b"480617"


def measure_tpm() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log, socket = folder / "log", folder / "tpm"
        simulator = ["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={folder}", "--log", f"file={log},level=2"]
        simulator += ["--server", f"type=unixio,path={socket}", "--ctrl", f"type=unixio,path={socket}.ctrl"]
        chip = stack.enter_context(subprocess.Popen([*simulator, "--flags", "not-need-init,startup-clear"]))
        stack.callback(chip.terminate)
        while not (socket.exists() and socket.with_suffix(".ctrl").exists()):
            time.sleep(0.01)
        vault = Vault(folder / "home")
        vault.environment["MORTISE_TPM"] = f"swtpm:path={socket}"
        stack.callback(vault.run, "agent", "stop")
        vault.create()
        vault.run("put", "mail", stdin=bytes(24))
        vault.run("factor", "add", "pin", "--secret-file", "-", "--new-secret-file", "-", stdin=PASSWORD + b"\n" + PIN)

        def count(job: Callable[[], object]) -> int:
            before = log.read_text().count("SWTPM_IO_Read")
            job()
            return log.read_text().count("SWTPM_IO_Read") - before

        for name, way, secret, most in [("PIN", "pin", PIN, 12), ("password", "password", PASSWORD, 8)]:
            unlock = functools.partial(vault.run, "unlock", "--with", way, "--secret-file", "-", stdin=secret)
            running = count(unlock)
            vault.run("agent", "stop")
            fresh = count(unlock)
            measured = f"{running}, or {fresh} as the agent's first request"
            report(f"TPM commands for a {name} unlock", measured, f"at most {most}", 0 < max(running, fresh) <= most)
        commands = count(lambda: vault.run("get", "mail"))
        report("TPM commands for a `get`", str(commands), "none", commands == 0)

        vault.report_resident("with a TPM vault")


if __name__ == "__main__":
    print(HEADING)
    measure_tpm()
