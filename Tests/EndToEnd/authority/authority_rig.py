"""Runs `mortise-authority` on loopback as an administrator would, with the parts that it can be given."""

import base64
import copy
import hmac
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from EndToEnd.authority.authority_device import Device
from EndToEnd.support.harness import CHEAP, EXIT_CODES, PASSWORD, PATIENCE, RELEASE, ROOT, wait_until

PROGRAM = RELEASE / "mortise-authority"
UNPACKED = ROOT / ".build/unpacked"
STEP = 30
HOUR, DAY = 3600, 86400
BULKY = {f"record{number:02}": f"{number:02}" * 50_000 for number in range(25)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Calendar:
    """The wall clock of the programs that are given its environment. Their other clocks are left alone."""

    def __init__(self, path):
        self._file = Path(path)
        self.set(0)
        self.environment = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(path),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }

    def set(self, offset):
        """Puts it this many seconds ahead of the true time."""
        self.offset = offset
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{offset:+d}\n")
        draft.replace(self._file)

    def turn(self, seconds):
        self.set(self.offset + seconds)

    @staticmethod
    def tidy(pid):
        """Removes what libfaketime leaves of a process that was killed. It would stop the next of that number."""
        for name in [f"faketime_shm_{pid}", f"sem.faketime_sem_{pid}"]:
            Path("/dev/shm", name).unlink(missing_ok=True)


@dataclass
class Account:
    name: str
    password: str
    uri: str
    last_step: int = 0

    @property
    def seed(self):
        text = parse_qs(urlsplit(self.uri).query)["secret"][0]
        return base64.b32decode(text + "=" * (-len(text) % 8))

    def code_at(self, step):
        digest = hmac.digest(self.seed, step.to_bytes(8), "sha1")
        return f"{(int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF) % 10**6:06}"


class Server:
    def __init__(self, authority, *options, port=0):
        self.log = Path(authority.file(b""))
        with self.log.open("wb") as log:
            command = authority.command("serve", "--listen", f"127.0.0.1:{port}", *options)
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=authority.environment
            )
        announced = re.compile(r"Listening on (https?://127\.0\.0\.1:(\d+))\s")
        wait_until(lambda: announced.search(self.log.read_text()) or self.process.poll() is not None)
        found = announced.search(self.log.read_text())
        assert found, self.log.read_text()
        self.url, self.port = found[1], int(found[2])

    def kill(self):
        if self.process.returncode is None:
            self.process.kill()
            self.process.wait()
            Calendar.tidy(self.process.pid)


class Authority:
    """One data folder, and the servers that are run on it. `url` is that of the newest."""

    _numbers = itertools.count()

    def __init__(self, folder):
        self.scratch = Path(folder)
        self.scratch.mkdir()
        self.data = self.scratch / "data"
        self.environment = {"PATH": os.defpath}
        self.servers, self.accounts, self.calendar = [], {}, None
        self._policy_keys = []

    def file(self, contents):
        path = self.scratch / f"file{next(self._numbers)}"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return str(path)

    def command(self, *arguments):
        return [PROGRAM, "--data", self.data, *arguments]

    def run(self, *arguments, input=b"", status=0):
        command, options = self.command(*arguments), {"env": self.environment, "timeout": PATIENCE}
        result = subprocess.run(command, input=input, capture_output=True, start_new_session=True, **options)
        assert status in (None, result.returncode), (arguments, result.returncode, result.stderr.decode())
        return result

    def text(self, *arguments):
        return self.run(*arguments).stdout.decode()

    def fails(self, code, *arguments, **options):
        """Checks the exit status, and returns the complaint."""
        result = self.run(*arguments, status=EXIT_CODES[code], **options)
        assert result.stderr.strip() and not result.stdout
        return result.stderr.decode()

    def init(self, *options):
        self.key = self.text(*options, "init").strip()
        return self

    def populate(self):
        self.set_policy()
        for name in ["alice", "bob"]:
            self.add_user(name)
        return self

    def become_copy_of(self, other):
        """`other` must not be serving."""
        shutil.rmtree(self.data, ignore_errors=True)
        shutil.copytree(other.data, self.data)
        self.key, self.accounts = other.key, copy.deepcopy(other.accounts)
        return self

    def serve(self, *options, **place):
        self.servers.append(Server(self, *options, **place))
        self.url = self.servers[-1].url
        return self.servers[-1]

    def stop(self):
        for server in self.servers:
            server.kill()

    def restart(self, *options):
        """Kills the server, and starts another at its address."""
        self.stop()
        self.serve(*options, port=self.servers[-1].port)

    def restore(self, backup):
        """Goes back to a file that `backup` wrote, and serves again."""
        self.stop()
        [database] = self.data.glob("*.db")
        for path in self.data.glob("*.db*"):
            path.unlink()
        shutil.copy(backup, database)
        self.restart()

    def fake_time(self):
        """Gives the servers and commands that start from now on a calendar."""
        self.calendar = Calendar(self.scratch / "calendar")
        self.environment |= self.calendar.environment
        return self.calendar

    def now(self):
        return time.time() + (self.calendar.offset if self.calendar else 0)

    def add_user(self, name, password=PASSWORD):
        uri = self.text("user", "add", name, "--new-secret-file", self.file(password + "\n")).strip()
        self.accounts[name] = Account(name, password, uri)
        return self.accounts[name]

    def set_password(self, name, password):
        self.run("user", "passwd", name, "--new-secret-file", self.file(password + "\n"))
        self.accounts[name].password = password

    def credentials(self, name):
        """The password and an unused code. Once those of this step and the next are gone, it takes a new seed."""
        account, step = self.accounts[name], int(self.now()) // STEP
        if account.last_step > step:
            account.uri, account.last_step = self.text("user", "totp", name).strip(), 0
        account.last_step = max(step, account.last_step + 1)
        return [account.password, account.code_at(account.last_step)]

    def enrol(self, name="alice", **options):
        device = Device(self, **options)
        device.sign_in(name, *self.credentials(name)).must_be("granted")
        return device

    def set_policy(self, **policy):
        """The keys that the last call gave, and this one does not, go back to their defaults."""
        defaults = dict.fromkeys(self._policy_keys)
        self.run("policy", "set", self.file(json.dumps(defaults | CHEAP | policy)))
        self._policy_keys = list(policy)

    def put(self, account, name, value, field="password"):
        self.run("record", "put", account, name, field, *self._allowing(value), input=value)

    def put_document(self, account, name, contents):
        self.run("doc", "put", account, name, *self._allowing(contents), input=contents)

    @staticmethod
    def _allowing(contents):
        return [] if contents else ["--allow-empty"]

    def put_many(self, account, records):
        """`records` maps names to passwords."""
        lines = (json.dumps({"name": name, "fields": {"password": value}}) + "\n" for name, value in records.items())
        self.run("record", "import", account, self.file("".join(lines)))

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def devices(self, *filters):
        return {device["id"]: device for device in self.json("device", "list", *filters)["devices"]}

    def add_group(self, name, *members, **policy):
        self.run("group", "add", name)
        for member in members:
            self.run("group", "join", name, member)
        if policy:
            self.set_group_policy(name, **policy)

    def set_group_policy(self, name, **policy):
        """Returns what the command says."""
        return self.run("policy", "set", self.file(json.dumps(policy)), "--group", name).stderr.decode()

    def share(self, group, name, value, field="password"):
        self.run("record", "put", "--group", group, name, field, input=value)

    def rotate_key(self):
        self.key = self.text("key", "rotate").strip()
        return self.key

    def files(self):
        return {path: path.read_bytes() for path in self.data.rglob("*") if path.is_file()}


class Certificates:
    """A certificate authority of the test's own, and a server's certificate from it."""

    def __init__(self, folder, name="IP:127.0.0.1"):
        folder.mkdir()
        self.ca, self.certificate, self.key = (str(folder / file) for file in ["ca.pem", "server.pem", "server.key"])
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2".split()
        signed = ["-CA", self.ca, "-CAkey", "ca.key", "-addext", f"subjectAltName={name}"]
        for options in [
            ["-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", self.ca, "-addext", "keyUsage=keyCertSign"],
            ["-subj", "/CN=server", "-keyout", self.key, "-out", self.certificate, *signed]
            + ["-addext", "basicConstraints=CA:FALSE"],
        ]:
            subprocess.run(request + options, cwd=folder, check=True, capture_output=True)
        self.options = ["--tls-cert", self.certificate, "--tls-key", self.key]


def misses_until_refused(device, accounts):
    for count, account in enumerate(accounts):
        if device.sign_in(account, "not the password", "000000").verdict != "wrongSecret":
            return count
    pytest.fail("There is no limit.")
