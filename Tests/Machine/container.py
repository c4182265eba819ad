"""A copy of a Debian root, with mounts and processes of its own. It shares the network, so that apt works."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import pexpect  # type: ignore[import-not-found, import-untyped, unused-ignore]
from person import Person

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# pivot_root, since the kernel gives no user namespace to a process in a chroot.
ENTER = """
    mount --bind . . && cd "$PWD"
    mount -t proc proc proc
    mount -t sysfs -o ro sysfs sys
    mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
    mount -t tmpfs tmpfs dev/shm
    for folder; do mkdir -p ".$folder" && mount --bind -o ro "$folder" ".$folder"; done
    pivot_root . mnt && umount --lazy /mnt
    echo ready
    # As process 1, this shell reaps orphans. All of them end when its input does.
    sh -c 'read -r _' || true
"""


class Container:
    def __init__(self, model: Path, root: Path, shared: Sequence[Path] = ()) -> None:
        """`shared` are folders of this machine that show inside, read-only and at the same place."""
        self.root = root
        subprocess.run(["cp", "-a", model, root], check=True)
        for name in ("hosts", "resolv.conf"):
            shutil.copy(f"/etc/{name}", root / "etc")
        # No package may start a server on this machine's network.
        self.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n").chmod(0o755)
        command = ["unshare", "--mount", "--pid", "--ipc", "--fork", "sh", "-ec", ENTER, "sh", *map(str, shared)]
        self._keeper = subprocess.Popen(command, cwd=root, stdin=PIPE, stdout=PIPE)
        assert self._keeper.stdout and self._keeper.stdout.readline() == b"ready\n"
        self.environment = {"PATH": PATH, "HOME": "/root", "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}

    def path(self, inside: str) -> Path:
        return self.root / inside.lstrip("/")

    def write(self, inside: str, text: str) -> Path:
        self.path(inside).write_text(text)
        self.path(inside).chmod(0o644)
        return self.path(inside)

    def run(self, script: str, status: int = 0) -> str:
        """Runs shell text as root, and returns all that it printed."""
        print(f"# {script}")
        command = self._inside("sh", "-ec", script)
        with subprocess.Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, text=True, umask=0o022) as process:
            assert process.stdout
            lines = []
            for line in process.stdout:
                print(line, end="", flush=True)
                lines.append(line)
        assert process.returncode == status, script
        return "".join(lines)

    def run_as(self, user: str, script: str) -> str:
        identity = f"--reuid {user} --regid $(id -g {user}) --init-groups"
        return self.run(f"setpriv --reset-env {identity} sh -ec {shlex.quote(script)}")

    def sit_down(self, user: str) -> Person:
        """A login shell."""
        program, *arguments = self._inside("su", "--login", user)
        person = Person(pexpect.spawn(program, arguments, encoding="utf-8", dimensions=(24, 500)))
        person.take_shell()
        return person

    def close(self) -> None:
        self._keeper.communicate()
        shutil.rmtree(self.root)

    def _inside(self, *command: str) -> list[str]:
        spaces = f"/proc/{self._keeper.pid}/ns"
        options = [f"--mount={spaces}/mnt", f"--ipc={spaces}/ipc", f"--pid={spaces}/pid_for_children"]
        return ["nsenter", *options, "env", "-i", *map("=".join, self.environment.items()), *command]
