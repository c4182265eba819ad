"""Measures unlocks through plugins: one alone, four of eight, and a Tang server."""

import base64
import functools
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from figures import HEADING, SCALE, Job, medians, report
from vaults import COMPILED_PLUGIN, PASSWORD, PROGRAMS, Vault

PLUGINS = 20 * SCALE


def run(*command: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(command, input=stdin, check=True, capture_output=True).stdout


def own_work(folder: Path) -> Job:
    """The compiled plugin's `derive`, run directly."""
    enrolled = run(COMPILED_PLUGIN, "enroll", stdin=b"option folder " + base64.b64encode(bytes(folder)) + b"\ngo\n")
    request = next(line for line in enrolled.splitlines() if line.startswith(b"state ")) + b"\ngo\n"
    return lambda: run(COMPILED_PLUGIN, "derive", stdin=request)


def enrol_stick(vault: Vault, kind: str) -> None:
    vault.with_password("factor", "add", kind, "--option", f"folder={vault.home}")


def measure_one(bare: Vault, stocked: Vault) -> None:
    for vault in (bare, stocked):
        vault.run("put", "mail", stdin=bytes(24))
    stocked.install_plugins(*(f"stick{number}" for number in range(PLUGINS)))
    enrol_stick(stocked, "stick0")
    whole, own = medians(301, lambda: stocked.run("unlock", "--with", "stick0"), own_work(bare.home))
    measured = f"{whole - own:+.1f} ms ({whole:.1f} ms to {own:.1f})"
    report("Unlock through a compiled plugin, beyond its own work", measured, "at most 10 ms", whole - own <= 10)

    jobs: list[tuple[str, int, Callable[[Vault], object]]] = [
        ("`get`", 501, lambda vault: vault.run("get", "mail")),
        ("`status`", 501, lambda vault: vault.run("status")),
        ("A password unlock", 51, lambda vault: vault.with_password("unlock")),
    ]
    for name, rounds, job in jobs:
        many, none = medians(rounds, functools.partial(job, stocked), functools.partial(job, bare))
        work = f"{name} with {PLUGINS} plugins installed, against none"
        report(work, f"{many / none:.2f}", "about 1", many / none < 1.05)


def measure_threshold(vault: Vault, kinds: list[str], name: str) -> None:
    vault.install_plugins(*set(kinds))
    for kind in kinds:
        enrol_stick(vault, kind)
    policy = vault.home / "threshold.json"
    policy.write_text(json.dumps({"unlockWith": ["password", {"any": 4, "of": kinds}]}))
    vault.run("policy", "set", str(policy), "--secret-file", "-", stdin=PASSWORD)
    derive = own_work(vault.home)
    whole, own = medians(
        301, lambda: vault.run("unlock", "--with", "+".join(kinds[-4:])), lambda: [derive() for _ in range(4)]
    )
    measured = f"{whole - own:+.1f} ms ({whole:.1f} ms to {own:.1f})"
    report(f"Any 4 of 8 {name}, beyond the four's own work", measured, "at most 10 ms", whole - own <= 10)


@contextmanager
def tang_server(keys: Path) -> Iterator[str]:
    """Gives its address. As under systemd, each connection starts a tangd."""
    keys.mkdir()
    run("/usr/libexec/tangd-keygen", keys)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    listen = f"TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,nodelay"
    with subprocess.Popen(["socat", listen, f"EXEC:/usr/libexec/tangd {keys}"], stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def measure_tang(vault: Vault) -> None:
    vault.install_plugins("tang", program=PROGRAMS / "mortise-factor-tang")
    with tang_server(vault.home / "tang") as url:
        files = ["--secret-file", "-", "--new-secret-file", "-"]
        vault.run("factor", "add", "tang", "--option", f"url={url}", *files, stdin=PASSWORD + b"\nyes")
        sealed = run("clevis", "encrypt", "tang", json.dumps({"url": url}), "-y", stdin=bytes(32))
        unlock, clevis = medians(
            101, lambda: vault.run("unlock", "--with", "tang"), lambda: run("clevis", "decrypt", stdin=sealed)
        )
    ratio = f"{unlock / clevis:.2f} ({unlock:.0f} ms to {clevis:.0f})"
    report("Tang unlock, against `clevis decrypt`", ratio, "at most 0.25", unlock <= clevis / 4)


def measure_factors() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        vaults = [Vault(folder / f"home{number}") for number in range(5)]
        for vault in vaults:
            stack.callback(vault.run, "agent", "stop")
            vault.create()
        bare, stocked, mixed, alike, networked = vaults
        measure_one(bare, stocked)
        measure_threshold(mixed, [f"stick{number}" for number in range(8)], "kinds")
        measure_threshold(alike, ["stick"] * 8, "enrolments of one kind")
        measure_tang(networked)


if __name__ == "__main__":
    print(HEADING)
    measure_factors()
