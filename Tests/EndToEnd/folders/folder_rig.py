"""ext4 on a loop device, users who own directories on it, and trees with all that a copy could lose."""

import contextlib
import fcntl
import os
import shutil
import socket
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from EndToEnd.support.harness import PASSWORD, RELEASE, need
from EndToEnd.support.login_machine import ACCOUNTS, Machine, User
from EndToEnd.support.private_mounts import private_mounts

ALICE = ACCOUNTS["alice"]
SEAL = "user.mortise.key"
LETTER = b"Dear tax office, nothing to declare."
EXT4_IOC_SHUTDOWN = 0x8004587D
# Version 2: the owner, one more user, the group, the mask and the others.
ACL = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHi", *entry) for entry in [(1, 6, -1), (2, 4, 61002), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
)


class Disk:
    def __init__(self, image, megabytes=64, features="encrypt"):
        need(os.path.exists("/dev/loop-control"), "It takes loop devices to mount disks of its own.")
        self.image, self.path = Path(f"{image}.img"), Path(image)
        with self.image.open("wb") as file:
            file.truncate(megabytes << 20)
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-b", "4096", "-O", features, self.image], check=True)
        self.mount()
        self.path.chmod(0o777)

    def mount(self, at=None):
        self.path = Path(at or self.path)
        self.path.mkdir(exist_ok=True)
        subprocess.run(["mount", "-n", "-o", "loop", self.image, self.path], check=True)

    def unmount(self):
        # The agent has the mount point open for a moment whenever it looks at its folders.
        for _ in range(200):
            if subprocess.run(["umount", "-n", self.path], capture_output=True).returncode == 0:
                return
        raise AssertionError(f"{self.path} stays busy")

    def shut_down(self, keeping_journal):
        """As a power cut does, loses all that was not synced. With `keeping_journal`, only contents are lost."""
        handle = os.open(self.path, os.O_RDONLY)
        fcntl.ioctl(handle, EXT4_IOC_SHUTDOWN, struct.pack("I", 1 if keeping_journal else 2))
        os.close(handle)

    def directory(self, name, owner=0):
        path = self.path / name
        path.mkdir(parents=True)
        os.chown(path, owner, owner)
        return path

    def holds(self, text):
        """Whether the device itself has these bytes."""
        self.unmount()
        found = text in self.image.read_bytes()
        self.mount()
        return found


@pytest.fixture
def new_disk(home):
    disks = []

    def make(**options):
        disks.append(Disk(home.scratch / f"disk{len(disks)}", **options))
        return disks[-1]

    with private_mounts():
        for folder in [home.path.parent, home.scratch]:
            folder.chmod(0o755)
        yield make
        home.kill_agent()
        for disk in disks:
            subprocess.run(["umount", "-n", "--lazy", disk.path], capture_output=True)


@pytest.fixture
def disk(new_disk):
    return new_disk()


class PersonalUser(User):
    """Alice, with a personal agent of her own."""

    def __init__(self, home):
        self.__dict__ |= home.__dict__
        self.uid, self.programs = ALICE, home.scratch
        for program in ["mortise", "mortised"]:
            Path(shutil.copy(RELEASE / program, self.programs)).chmod(0o755)
        self.path.mkdir()
        os.chown(self.path, ALICE, ALICE)


@pytest.fixture(params=["personal agent", "system agent"])
def alice(request, home, disk):
    """An ordinary user with an unlocked vault, under either agent."""
    with contextlib.ExitStack() as stack:
        if request.param == "system agent":
            machine = stack.enter_context(contextlib.closing(Machine(home)))
            machine.start_agent()
        user = machine.alice if request.param == "system agent" else PersonalUser(home)
        user.recovery_key = user.init()
        yield user


def prove(user, *arguments, **options):
    """Runs a command with the recovery key for its proof, which takes no stretching."""
    return user.run(*arguments, "--with", "recovery", secret=user.recovery_key, **options)


def make_folder(user, disk, name="Private"):
    folder = disk.directory(name, getattr(user, "uid", 0))
    prove(user, "folder", "create", folder)
    (folder / "letter").write_bytes(LETTER)
    return folder


def states(user):
    return {Path(folder["path"]).name: folder["state"] for folder in user.json("folder", "ls")["folders"]}


def is_readable(folder):
    """Whether the kernel shows the folder's letter. If not, it must show nothing but ciphertext."""
    names = os.listdir(folder)
    if "letter" in names:
        assert (folder / "letter").read_bytes() == LETTER
        return True
    assert names and all(len(name) >= 32 for name in names), names
    return False


def is_encrypted(path):
    return "E" in subprocess.check_output(["lsattr", "-d", path], text=True).split()[0]


def plant_tree(top, owner):
    (top / "letter").write_bytes(LETTER)
    (top / "deep/er").mkdir(parents=True)
    (top / "deep/er/large").write_bytes(os.urandom(300_000))
    (top / "deep/empty").touch()
    with open(os.fsencode(top) + b"/not \xff text\n", "wb") as file:
        file.write(b"odd")
    with (top / "sparse").open("wb") as file:
        file.seek(1 << 30)
        file.write(b"island")
        file.truncate(2 << 30)
    os.link(top / "deep/er/large", top / "twin")
    os.symlink("deep/er", top / "shortcut")
    os.symlink("/nowhere", top / "dangling")
    os.mkfifo(top / "pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(top / "socket"))
    for path in [top, *top.rglob("*")]:
        os.chown(path, owner, owner, follow_symlinks=False)
    for path in [top, top / "letter", top / "deep"]:
        os.setxattr(path, "user.note", b"kept \0 too")
    os.setxattr(top / "deep/empty", "system.posix_acl_access", ACL)
    os.setxattr(top / "deep", "system.posix_acl_default", ACL)
    for name, mode in [("letter", 0o400), ("twin", 0o6755), ("deep/er", 0o2555), (".", 0o1750)]:
        (top / name).chmod(mode)
    for number, path in enumerate([*top.rglob("*"), top]):
        os.utime(path, ns=(4_000_000_000_123_456_789, 1_500_000_000_987_654_321 + number), follow_symlinks=False)


def describe_tree(top):
    """All that a move must keep."""
    paths = [top, *sorted(top.rglob("*"))]
    inodes = [path.lstat().st_ino for path in paths]

    def describe(path):
        status = path.lstat()
        names = sorted(set(os.listxattr(path, follow_symlinks=False)) - {SEAL})
        facts = [status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns, inodes.index(status.st_ino)]
        facts.append({name: os.getxattr(path, name, follow_symlinks=False) for name in names})
        if stat.S_ISLNK(status.st_mode):
            return [*facts, os.readlink(path)]
        if not stat.S_ISREG(status.st_mode):
            return facts
        with path.open("rb") as file:
            start = file.read(1 << 20)
            file.seek(1 << 30)
            return [*facts, status.st_atime_ns, status.st_size, status.st_blocks < 2048, start, file.read(6)]

    return {str(path.relative_to(top)): describe(path) for path in paths}


def leftovers(disk):
    return [path.name for path in disk.path.glob(".mortise-*")]


def give_homes(machine, disk):
    """Puts the machine's homes on the disk, and returns Alice's, which has a letter in it."""
    homes = {name: disk.directory(f"home/{name}", uid) for name, uid in ACCOUNTS.items()}
    lines = [f"{name}:x:{uid}:{uid}::{homes[name]}:/bin/sh\n" for name, uid in ACCOUNTS.items()]
    (machine.folder / "etc/passwd").write_text("".join(lines))
    (homes["alice"] / "letter").write_bytes(LETTER)
    os.chown(homes["alice"] / "letter", ALICE, ALICE)
    return homes["alice"]


def encrypt_home(machine):
    return machine.root.run("folder", "create", "--home", "alice", secret=PASSWORD)
