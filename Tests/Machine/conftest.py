import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from debian_root import SOURCE


@pytest.fixture(scope="module")
def scratch():
    """A folder with a short path, as a socket's must be."""
    with tempfile.TemporaryDirectory(prefix="mortise-") as folder:
        yield Path(folder)


class SoftKey:
    """A software security key, which runs outside the machine under test."""

    def __init__(self, path):
        self.path = path
        self._program = [sys.executable, SOURCE / "Tests/SoftKey/softkey.py"]
        self.process = subprocess.Popen([*self._program, "serve", path], stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"

    def control(self, *command):
        return subprocess.check_output([*self._program, "control", self.path, *command])

    def stats(self):
        return json.loads(self.control("stats"))


@pytest.fixture(scope="module")
def key(scratch):
    (scratch / "key").mkdir()
    key = SoftKey(scratch / "key/socket")
    yield key
    key.process.terminate()
    key.process.communicate()
