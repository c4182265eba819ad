"""A PostgreSQL cluster of the tests' own, reached only through a socket in its folder."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from EndToEnd.authority.authority_rig import UNPACKED
from EndToEnd.support.harness import PATIENCE, wait_until


class Cluster:
    _numbers = itertools.count()

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="mortise-"))
        self.process = None
        # It refuses to run as root, and another user may be unable to reach the checkout.
        self._options = {"cwd": self.folder, "env": {"PATH": os.defpath, "TZ": "UTC"}, "umask": 0o077}
        for part in ["usr/lib/postgresql", "usr/share/postgresql"]:
            unused = shutil.ignore_patterns("bitcode", "man")
            shutil.copytree(UNPACKED / part, self.folder / part, ignore=unused, ignore_dangling_symlinks=True)
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            subprocess.run(["chown", "-R", "-h", "nobody:", self.folder], check=True)
        self._programs = max(self.folder.glob("usr/lib/postgresql/*/bin"))
        setup = "-D data --username mortise --auth trust --encoding UTF8 --no-locale --no-sync".split()
        subprocess.run([self._programs / "initdb", *setup], check=True, stdout=subprocess.DEVNULL, **self._options)

    def start(self):
        log = self.folder / "log"
        with log.open("wb") as output:
            command = [self._programs / "postgres", "-D", "data", "-k", self.folder, "-h", "", "-c", "jit=off"]
            # The tests kill processes, never the machine, so nothing has to reach the disk.
            command += ["-c", "fsync=off"]
            self.process = subprocess.Popen(command, stdout=output, stderr=output, **self._options)
        wait_until(lambda: "ready to accept connections" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(PATIENCE)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://mortise@/{database}?host={self.folder}"

    def _client(self, program, *arguments):
        command = [self._programs / program, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=PATIENCE, **self._options).stdout

    def new_database(self):
        """Returns the URL of an empty one."""
        name = f"fleet{next(self._numbers)}"
        self._client("psql", "-X", self.url("postgres"), "-c", f"CREATE DATABASE {name}")
        return self.url(name)

    def drop(self, url):
        self._client("psql", "-X", self.url("postgres"), "-c", f"DROP DATABASE {urlsplit(url).path[1:]} (FORCE)")

    def query(self, url, statements):
        return self._client("psql", "-XAtq", url, "-c", statements).decode().strip()

    def dump(self, url):
        return self._client("pg_dump", url)


@pytest.fixture(name="authority")
def postgres_authority(new_authority, cluster):
    """In a file that imports this, `authority` keeps its data in the cluster."""
    authority = new_authority()
    authority.database = cluster.new_database()
    authority.init("--database", authority.database).populate().serve()
    yield authority
    authority.stop()
    # Files that have not reached the disk yet are much quicker to delete.
    cluster.drop(authority.database)
