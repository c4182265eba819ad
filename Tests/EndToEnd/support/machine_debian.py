"""A login machine with Debian's stock PAM files, into which `make install` can install system-wide."""

import os
import shutil
import subprocess
from pathlib import Path

from EndToEnd.support.harness import PATIENCE, ROOT
from EndToEnd.support.login_machine import Machine, become

# Whatever is written under /usr and /var goes to memory, and is gone with the namespace.
PREPARE = """
set -e
mount -n -t tmpfs tmpfs "$0"
for tree in usr var/cache var/lib var/log; do
    mkdir -p "$0/$tree/upper" "$0/$tree/work"
    mount -n -t overlay overlay -o "lowerdir=/$tree,upperdir=$0/$tree/upper,workdir=$0/$tree/work" "/$tree"
done
find /usr/share/pam-configs -type f ! -name unix -delete
rm -f /var/lib/pam/* /usr/lib/*/security/pam_mortise.so
echo ready
exec cat
"""
SERVICES = ["chfn", "chpasswd", "chsh", "login", "other", "passwd", "runuser", "runuser-l", "su", "su-l"]


class Debian(Machine):
    def __init__(self, home):
        super().__init__(home)
        self.stacks = self.folder / "etc/pam.d"
        self.stacks.mkdir(exist_ok=True)
        for name in SERVICES:
            lines = Path("/etc/pam.d", name).read_text().splitlines(keepends=True)
            (self.stacks / name).write_text("".join(line for line in lines if "pam_mortise" not in line))
        for name in ["debconf.conf", "login.defs", "shells"]:
            shutil.copy(Path("/etc", name), self.folder / "etc")
        for name in ["security", "alternatives"]:
            shutil.copytree(Path("/etc", name), self.folder / "etc" / name, symlinks=True, dirs_exist_ok=True)
        # Where the module looks when its line names no socket.
        (self.folder / "run/mortise").mkdir(exist_ok=True)
        (self.folder / "run/mortise/agent.sock").symlink_to(self.socket)
        (self.folder / "layers").mkdir()
        command = super().inside("unshare", "--net", "sh", "-c", PREPARE, self.folder / "layers")
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        self.sh("pam-auth-update", "--package", "--force", "--enable", "unix")

    def inside(self, *command, uid=0):
        return ["nsenter", f"--target={self._holder.pid}", "--mount", "--net", *become(uid), *command]

    def sh(self, *command, uid=0, input="", status=0):
        environment = {"PATH": "/usr/local/bin:/usr/sbin:/sbin:" + os.defpath, "DEBIAN_FRONTEND": "noninteractive"}
        result = subprocess.run(
            self.inside(*command, uid=uid),
            input=input,
            capture_output=True,
            text=True,
            env=environment,
            start_new_session=True,
            timeout=PATIENCE,
        )
        assert result.returncode == status, result
        return result

    def make(self, target):
        return self.sh("make", "-C", ROOT, target)

    def close(self):
        self.stop_agent()
        self._holder.communicate()
