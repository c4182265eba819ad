"""Runs the release programs as a user would, each test in a MORTISE_HOME of its own."""

import contextlib
import itertools
import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
RELEASE = ROOT / ".build/release"
PASSWORD = "correct horse battery"
PIN = "480617"
# The cheapest stretching that any policy may ask for.
CHEAP = {"kdf": {"memoryMiB": 64, "passes": 3}}
# Seconds after which whatever is awaited is taken never to come.
PATIENCE = 60
EXIT_CODES = {
    "failed": 1,
    "badInput": 2,
    "wrongSecret": 3,
    "wait": 4,
    "reconnect": 5,
    "unenrolled": 6,
    "unavailable": 7,
    "damaged": 8,
    "inputNeeded": 9,
    "refused": 10,
    "notFound": 11,
    "cancelled": 130,
}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def need(is_present, reason):
    """Skips the test on a machine that lacks something, except in CI, where a skip would go unseen."""
    if not is_present:
        (pytest.fail if "CI" in os.environ else pytest.skip)(reason)


def need_root(purpose):
    need(os.geteuid() == 0, f"It takes root to {purpose}.")


def finish(process):
    """Waits for a command that `Home.start` began."""
    stdout, stderr = process.communicate(timeout=PATIENCE)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def error_in(result, code):
    """Checks that a `--json` command failed as `code`, with one whole error document, and returns the error."""
    assert result.returncode == EXIT_CODES[code], result
    error = json.loads(result.stdout)["error"]
    assert error["code"] == code
    assert error["message"].strip() and error["hint"].strip()
    return error


def reopen(home):
    home.run("unlock", "--with", "recovery", secret=home.recovery_key)


class Home:
    """One MORTISE_HOME, and the `mortise` command aimed at it."""

    # Several users may share one scratch folder.
    _numbers = itertools.count()

    def __init__(self, path, programs=RELEASE):
        self.path = Path(path)
        self.programs = Path(programs)
        self.scratch = self.path.with_name(self.path.name + "-files")
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.key_sockets = [self.scratch / "key1", self.scratch / "key2"]
        self.environment = {
            "PATH": os.defpath,
            "MORTISE_HOME": str(self.path),
            "MORTISE_TPM": "none",
            # No test's agent may reach this machine's own bus.
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.scratch}/dbus/socket",
            "MORTISE_FIDO2_DEVICES": ",".join(f"unix:{path}" for path in self.key_sockets),
        }

    def file(self, contents):
        path = self.scratch / f"file{next(self._numbers)}"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return str(path)

    def command(self, *arguments, secret=None, new=None):
        """The command line. `secret` and `new` are the lines of the two secret files: a string or a list."""
        words = [self.programs / "mortise", *arguments]
        for option, lines in [("--secret-file", secret), ("--new-secret-file", new)]:
            if lines is not None:
                lines = [lines] if isinstance(lines, str) else lines
                words += [option, self.file("".join(line + "\n" for line in lines))]
        return words

    def run(self, *arguments, secret=None, new=None, input=b"", status=0, **options):
        """Runs `mortise` with no terminal, and checks its exit status unless `status` is None."""
        result = subprocess.run(
            self.command(*arguments, secret=secret, new=new),
            input=input,
            capture_output=True,
            env=self.environment,
            start_new_session=True,
            timeout=120,
            **options,
        )
        assert status in (None, result.returncode), (arguments, result.returncode, result.stderr.decode())
        return result

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def init(self, new=PASSWORD, user=None, **policy):
        """Makes a vault, and returns its recovery key."""
        policy_file = self.file(json.dumps(CHEAP | policy))
        return self.run("init", "--policy", policy_file, new=new, user=user).stdout.decode().strip()

    def start(self, *arguments, secret=None, new=None, **options):
        """Begins `mortise` with no terminal, for `finish` to wait for."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = self.command(*arguments, secret=secret, new=new)
        return subprocess.Popen(command, env=self.environment, start_new_session=True, **streams | options)

    def fails(self, code, *arguments, **options):
        """Runs a command with `--json`, checks that it fails as `code`, and returns the error."""
        return error_in(self.run("--json", *arguments, status=None, **options), code)

    def policy(self, **policy):
        """The path of a policy file."""
        return self.file(json.dumps(CHEAP | policy))

    def state(self):
        return self.json("status")["state"]

    def factor(self, name):
        """The status of the one factor of this kind or label."""
        [factor] = [factor for factor in self.json("status")["factors"] if name in (factor["kind"], factor["label"])]
        return factor

    def kinds(self):
        return sorted(factor["kind"] for factor in self.json("status")["factors"])

    def get(self, *names):
        return self.run("get", *names).stdout

    def files(self, folder=""):
        """The contents of every file under a folder of the home."""
        return {path: path.read_bytes() for path in (self.path / folder).rglob("*") if path.is_file()}

    @property
    def database(self):
        return self.path / "vaults/personal/vault.db"

    def copy(self, folder, to):
        """Copies a folder of this home over that of another, with both agents stopped."""
        for home in (self, to):
            home.run("agent", "stop")
        shutil.rmtree(to.path / folder, ignore_errors=True)
        shutil.copytree(self.path / folder, to.path / folder)

    def agent_pid(self):
        """The process that listens on this home's socket, or None."""
        with socket.socket(socket.AF_UNIX) as client:
            try:
                client.connect(str(self.path / "agent.sock"))
            except OSError:
                return None
            return struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]

    @contextlib.contextmanager
    def stretching(self):
        """Ends once what was begun inside has the agent stretching a secret, as nothing else takes so much memory."""
        pages = Path(f"/proc/{self.agent_pid()}/statm")

        def resident_mebibytes():
            return int(pages.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20

        idle = resident_mebibytes()
        yield
        wait_until(lambda: resident_mebibytes() > idle + 32)

    def kill_agent(self, how=signal.SIGKILL):
        """Ends the agent, by default with no chance to tidy up, and waits until it is gone."""
        if pid := self.agent_pid():
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as process:
                signal.pidfd_send_signal(process.fileno(), how)
                assert select.select([process], [], [], 30)[0]


class SoftKey:
    """A software security key, plugged in at `path` until it is closed."""

    def __init__(self, path, *options):
        self.path = path
        command = [sys.executable, ROOT / "Tests/SoftKey/softkey.py", "serve", path, *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"

    def control(self, command):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(f"{self.path}.control")
            client.sendall(command.encode() + b"\n")
            return client.makefile().readline().strip()

    def stats(self):
        return json.loads(self.control("stats"))

    def close(self):
        self.process.terminate()
        self.process.communicate()
