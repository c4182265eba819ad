"""A disk that fails when it is told to, and knows what a power cut would leave of it.

An image is what some folders hold: it maps each path to the file's contents, or to None for a folder.
"""

import contextlib
import errno
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

SHORT = -1
SECTOR = 512
# What counts as the disk, in an agent's home.
FOLDERS = ("vaults", "device")


def compile_library(folder):
    library, source = Path(folder, "faulty_disk.so"), Path(__file__).with_suffix(".c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", library, source], check=True)
    return library


def kill(pid):
    """Returns once the process is gone. Until then its socket would still take connections."""
    with open(os.pidfd_open(pid)) as process:
        os.kill(pid, signal.SIGKILL)
        select.select([process], [], [])


def photograph(folders):
    paths = [path for folder in folders if folder.exists() for path in [folder, *folder.rglob("*")]]
    return {str(path): None if path.is_dir() else path.read_bytes() for path in paths}


def lay_out(image, folders):
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    first_names = {}
    for path, contents in sorted(image.items()):
        if contents is None:
            os.mkdir(path, 0o700)
        elif len(contents) > 1 and (first := first_names.setdefault(id(contents), path)) != path:
            # Two names with the very same object for their contents are those of one file.
            os.link(first, path)
        else:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(contents)


@dataclass(frozen=True)
class Fault:
    """What befalls one call and, if it lasts, those after it. With no `error`, the agent is killed."""

    name: str
    error: int | None = None
    lasts: bool = False

    def can_strike(self, call):
        if self.error == SHORT:
            return call == "write"
        return self.error != errno.ENOSPC or call not in ("open", "truncate", "unlink", "rmdir")

    def answer(self, call, is_first):
        if not (is_first or self.lasts) or not self.can_strike(call):
            return 0
        # A disk seldom fills up just between two writes.
        return SHORT if is_first and self.lasts and (call, self.error) == ("write", errno.ENOSPC) else self.error


KILL = Fault("a kill")
PASSING = [Fault("one I/O error", errno.EIO), Fault("no room once", errno.ENOSPC), Fault("a short write", SHORT)]
FULL_DISK = Fault("a full disk", errno.ENOSPC, lasts=True)
LASTING = [
    FULL_DISK,
    Fault("a read-only disk", errno.EROFS, lasts=True),
    Fault("a dead disk", errno.EIO, lasts=True),
]


class Node:
    """A file or a folder, with each of its versions since it was last synced. A folder's map names to inodes."""

    def __init__(self, path):
        # While it is held open, its inode's number is not given to another.
        self.descriptor, self.is_folder = os.open(path, os.O_RDONLY), os.path.isdir(path)
        self.versions = [{} if self.is_folder else b""]

    def note(self, version):
        is_new = version != self.versions[-1]
        if is_new:
            self.versions.append(version)
        return is_new

    def sync(self):
        del self.versions[:-1]

    def at_random(self, chance):
        """Names change in order, as a file's length does. Its sectors reach the disk in any order."""
        versions = self.versions[: chance.randint(1, len(self.versions))]
        if self.is_folder:
            return versions[-1]
        cuts = [place for place in range(1, len(versions)) if len(versions[place]) < len(versions[place - 1])]
        length = len(versions[-1])
        versions = [version.ljust(length, b"\0") for version in versions[max(cuts, default=0) :]]
        return b"".join(chance.choice(versions)[start : start + SECTOR] for start in range(0, length, SECTOR))[:length]


class Disk:
    """Answers the agents that have `environment`, for its `folders`: at first, the FOLDERS of these homes."""

    def __init__(self, library, address, homes):
        self.environment = {"LD_PRELOAD": str(library), "FAULTY_DISK": str(address)}
        self.homes = [str(home) for home in homes]
        self.folders = [Path(home, name) for home in homes for name in FOLDERS]
        # Syncs of paths that end so report success, and do nothing.
        self.swallowed = ()
        self._nodes, self._meddle, self._failure = {}, None, None
        self._turn = threading.RLock()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(address))
        self._listener.listen()
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.forget()

    def forget(self):
        """Stops following the files."""
        with self._turn:
            for node in self._nodes.values():
                os.close(node.descriptor)
            self._nodes = {}

    def follow(self):
        """Takes the files as they are to be synced, and follows them from here."""
        with self._turn:
            self.forget()
            self._scan()
            for node in self._nodes.values():
                node.sync()

    @contextlib.contextmanager
    def meddling(self, meddle):
        """Has `meddle(call, path)` give the answer to each call. None kills the agent."""
        with self._turn:
            self._meddle = meddle
        try:
            yield
        finally:
            with self._turn:
                self._meddle = None
        if self._failure:
            raise self._failure

    def has_changed_unasked(self):
        with self._turn:
            return self._scan()

    def as_it_is(self):
        return self._image(lambda node: node.versions[-1])

    def as_synced(self):
        return self._image(lambda node: node.versions[0])

    def after_power_cuts(self, chance):
        """Some of what a power cut could leave now, by what it loses of all that was not synced."""
        return {
            "nothing": self.as_it_is(),
            "all": self.as_synced(),
            "contents": self._image(lambda node: node.versions[-1 if node.is_folder else 0]),
            "names": self._image(lambda node: node.versions[0 if node.is_folder else -1]),
            "some": self._image(lambda node: node.at_random(chance)),
        } | {
            f"the names in folder {inode} alone": self._with_names_lost(node)
            for inode, node in list(self._nodes.items())
            if node.is_folder and len(node.versions) > 1
        }

    def _with_names_lost(self, folder):
        """This splits a rename between two folders, which chance would seldom do."""
        return self._image(lambda node: node.versions[0 if node is folder else -1])

    def _image(self, choose):
        def add(folder, node):
            for name, inode in choose(node).items():
                path, child = f"{folder}/{name}", self._nodes[inode]
                image[path] = None if child.is_folder else choose(child)
                if child.is_folder:
                    add(path, child)

        image = {}
        with self._turn:
            for home in self.homes:
                add(home, self._nodes[os.stat(home).st_ino])
        return image

    def _scan(self):
        """Notes what has changed, and returns whether anything has."""

        def visit(path, inode):
            node = self._nodes.get(inode) or self._nodes.setdefault(inode, Node(path))
            if not node.is_folder:
                return node.note(os.pread(node.descriptor, os.fstat(node.descriptor).st_size, 0))
            names = {each.name: each.inode() for each in os.scandir(path) if self._holds(each.path)}
            return any([node.note(names), *(visit(f"{path}/{name}", names[name]) for name in names)])

        return any([visit(home, os.stat(home).st_ino) for home in self.homes])

    def _holds(self, path):
        return path in self.homes or path.startswith(tuple(map(str, self.folders)))

    def _serve(self):
        while True:
            try:
                line, _ = self._listener.accept()
            except OSError:
                return
            with line, self._turn:
                try:
                    self._answer(line)
                except ConnectionError:
                    pass
                except Exception as failure:
                    self._failure = failure

    def _answer(self, line):
        if not (question := line.recv(8192).decode()):
            return
        call, inode, path = question.split(" ", 2)
        is_followed = self._nodes and self._holds(path)
        answer = self._meddle(call, path) if is_followed and self._meddle else 0
        if answer is None:
            kill(struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
        else:
            line.send(struct.pack("i", answer))
        line.recv(1)
        if is_followed and call != "sync":
            self._scan()
        elif is_followed and answer == 0 and not path.endswith(self.swallowed):
            self._nodes[int(inode)].sync()
