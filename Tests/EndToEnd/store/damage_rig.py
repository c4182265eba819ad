"""Storage that lets a vault down: a page that is lost, and a disk that is full or read-only."""

import contextlib
import errno
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from EndToEnd.support.harness import Home

PAGE = 4096


def zero_a_page(home, tree, sort, place=0.5):
    with contextlib.closing(sqlite3.connect(home.database)) as database:
        pages = database.execute("SELECT pageno FROM dbstat WHERE name = ? AND pagetype = ?", (tree, sort)).fetchall()
    with home.database.open("r+b") as file:
        file.seek((pages[int(len(pages) * place)][0] - 1) * PAGE)
        file.write(bytes(PAGE))
    return home.database.read_bytes()


class SmallDisk(Home):
    """A home on a tmpfs that only one mount namespace has. `path` leads there from outside."""

    def __init__(self, path):
        super().__init__(path)
        self.path.mkdir()
        self.inside = self.path
        script = 'mount -t tmpfs -o size=1m,mode=700 tmpfs "$0" && echo mounted && exec cat'
        command = ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, self.path]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"mounted\n"
        self.path = Path(f"/proc/{self.holder.pid}/root{self.path}")

    def command(self, *arguments, **secrets):
        enter = [shutil.which("nsenter"), "--mount", "--target", str(self.holder.pid)]
        return enter + super().command(*arguments, **secrets)

    def mount(self, *words):
        subprocess.run(["nsenter", "--mount", "--target", str(self.holder.pid), "mount", "-n", *words], check=True)

    def fill(self):
        """Takes whatever space is free, as another program would."""
        with open(self.path / "filler", "ab", buffering=0) as filler, pytest.raises(OSError) as failure:
            for _ in range(1000):
                filler.write(bytes(4096))
        assert failure.value.errno == errno.ENOSPC
