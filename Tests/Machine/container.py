"""A copy of a Debian root, with mounts and processes of its own. It shares the network, so that apt works.

A `BootedContainer` runs systemd instead, and has no network but its own loopback.
"""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import pexpect  # type: ignore[import-not-found, import-untyped, unused-ignore]
from person import PATIENCE, Person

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
"""
WAIT = """
    echo ready
    # As process 1, this shell reaps orphans. All of them end when its input does.
    sh -c 'read -r _' || true
"""
# systemd must not reach this machine's console, terminals, clock, modules or kernel settings.
BOOT = """
    rm -f /dev/console
    mount -t tmpfs -o ro tmpfs /sys/class/tty
    mount --bind -o ro /proc/sys /proc/sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mount -t tmpfs -o mode=755 tmpfs /run
    systemd-machine-id-setup >/dev/null 2>&1
    echo ready
    without=-sys_module,-sys_time,-sys_rawio,-sys_boot,-sys_tty_config,-syslog,-audit_control,-audit_read
    exec env -i container=other setpriv --bounding-set=$without /usr/lib/systemd/systemd --unit=basic.target
"""


class Container:
    _SPACES = {"mount": "mnt", "ipc": "ipc", "pid": "pid_for_children"}

    def __init__(self, model: Path, root: Path, shared: Sequence[Path] = ()) -> None:
        """`shared` are folders of this machine that show inside, read-only and at the same place."""
        self.root = root
        subprocess.run(["cp", "-a", model, root], check=True)
        for name in ("hosts", "resolv.conf"):
            shutil.copy(f"/etc/{name}", root / "etc")
        # No package may start a server on this machine's network.
        self.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n").chmod(0o755)
        self._keeper = subprocess.Popen([*self._start(), "sh", *map(str, shared)], cwd=root, stdin=PIPE, stdout=PIPE)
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
        person = self._at_terminal("su", "--login", user)
        person.take_shell()
        return person

    def greeter(self) -> Person:
        """`login` at its first prompt, by when it has loaded its PAM modules."""
        # The terminal is one of the container's own, which `login` can find by name.
        person = self._at_terminal("script", "--quiet", "--command", "exec login", "/dev/null")
        person.terminal.expect("login: ")
        return person

    def _at_terminal(self, *command: str) -> Person:
        program, *arguments = self._inside(*command)
        return Person(pexpect.spawn(program, arguments, encoding="utf-8", dimensions=(24, 500)))

    def close(self) -> None:
        self._keeper.communicate()
        shutil.rmtree(self.root)

    def _start(self) -> list[str]:
        return ["unshare", "--mount", "--pid", "--ipc", "--fork", "sh", "-ec", ENTER + WAIT]

    def _inside(self, *command: str) -> list[str]:
        options = [f"--{space}=/proc/{self._keeper.pid}/ns/{name}" for space, name in self._SPACES.items()]
        return ["nsenter", *options, "env", "-i", *map("=".join, self.environment.items()), *command]


class BootedContainer(Container):
    _SPACES = Container._SPACES | {"net": "net", "uts": "uts", "cgroup": "cgroup"}

    def __init__(self, model: Path, root: Path, shared: Sequence[Path] = ()) -> None:
        # Its control groups are all below a new one, inside that of this process.
        mounts = subprocess.check_output(["findmnt", "--noheadings", "--types=cgroup2", "--output=TARGET"], text=True)
        own = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
        self._group = Path(tempfile.mkdtemp(prefix="mortise-", dir=mounts.split()[0] + own))
        self._group.chmod(0o755)
        super().__init__(model, root, shared)
        self.wait_until("systemctl is-active --quiet basic.target 2>/dev/null")

    def wait_until(self, condition: str) -> None:
        self.run(f"timeout {PATIENCE} sh -c {shlex.quote(f'until {condition}; do sleep 0.1; done')}")

    def close(self) -> None:
        # The end of its process 1 is the end of all the others.
        keeper = self._keeper.pid
        for systemd in Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split():
            os.kill(int(systemd), signal.SIGKILL)
        super().close()
        for group, _, _ in os.walk(self._group, topdown=False):
            os.rmdir(group)

    def _start(self) -> list[str]:
        unshare = ["unshare", *(f"--{space}" for space in self._SPACES), "--kill-child"]
        join = ["sh", "-ec", 'echo 0 >"$0/cgroup.procs"; exec "$@"', str(self._group)]
        return [*join, *unshare, "sh", "-ec", ENTER + BOOT]
