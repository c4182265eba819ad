"""Debian's own sshd, login, su, sudo and passwd on a `Machine`, with its own network, processes and logs."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pexpect

from EndToEnd.support.harness import PASSWORD, PATIENCE, ROOT, wait_until
from EndToEnd.support.login_machine import ACCOUNTS, Machine, become

PROMPT = "shell> "
# Where `make test` leaves the packages that must not be installed on this machine.
UNPACKED = ROOT / ".build/unpacked"
# Debian's common files, with Mortise's lines where docs/login.md puts them. The services' own files are Debian's.
COMMON = {
    "auth": [
        "auth sufficient MORTISE login",
        "auth [success=1 default=ignore] pam_unix.so nullok nodelay",
        "auth requisite pam_deny.so",
        "auth required pam_permit.so",
        "auth optional MORTISE",
    ],
    "account": [
        "account [success=1 new_authtok_reqd=done default=ignore] pam_unix.so",
        "account requisite pam_deny.so",
        "account required pam_permit.so",
    ],
    "password": [
        "password [success=1 default=ignore] pam_unix.so obscure yescrypt nodelay",
        "password requisite pam_deny.so",
        "password required pam_permit.so",
        "password optional MORTISE",
    ],
    "session": [
        "session [default=1] pam_permit.so",
        "session requisite pam_deny.so",
        "session required pam_permit.so",
        "session required pam_unix.so",
        "session optional MORTISE",
    ],
}
SERVICES = ["login", "su", "su-l", "sshd", "sudo", "sudo-i", "passwd", "chpasswd", "other"]
SSHD = [
    "ListenAddress 127.0.0.1",
    "HostKey /etc/host_key",
    "AuthorizedKeysFile /etc/user_key.pub",
    "StrictModes no",
    "UsePAM yes",
    "KbdInteractiveAuthentication yes",
    "MaxAuthTries 100",
    "KexAlgorithms curve25519-sha256",
]
BOOT = (
    "mount -n -t tmpfs tmpfs /var/log && mount -n -t tmpfs tmpfs /var/lib/sudo && "
    'mount -n --bind "$0/home" /home && ip link set lo up && echo up && cat'
)


class Terminal(pexpect.spawn):
    """A terminal at which a program, and perhaps later a shell, runs."""

    def __init__(self, command):
        environment = {"PATH": "/usr/sbin:/usr/bin", "TERM": "dumb"}
        super().__init__(command[0], command[1:], env=environment, encoding="utf-8", timeout=PATIENCE, cwd="/")
        self.delaybeforesend = None

    def answer(self, prompt, text):
        self.expect(prompt)
        # Programs turn echo off before they prompt or just after, and drop what was typed until then.
        self.waitnoecho()
        self.sendline(text)
        return self

    def shell(self):
        """Waits for the shell, and returns what was shown before it."""
        self.expect_exact(PROMPT)
        return self.before

    def run(self, command):
        self.sendline(command)
        return self.shell().split("\n", 1)[1].strip()

    def finish(self):
        """Waits for the end, and returns the exit status and what was shown."""
        self.expect(pexpect.EOF)
        self.wait()
        return self.exitstatus, self.before

    def log_out(self):
        self.sendline("exit")
        self.finish()


class Debian(Machine):
    def __init__(self, home):
        super().__init__(home)
        etc = self.folder / "etc"
        for name in ["security", "alternatives"]:
            shutil.copytree(f"/etc/{name}", etc / name, symlinks=True)
        for name in ["login.defs", "ld.so.cache", "shells"]:
            shutil.copy(f"/etc/{name}", etc)
        for name in ["etc/pam.d", "run/sshd", "home"]:
            (self.folder / name).mkdir(mode=0o755)
        for name in SERVICES:
            # The pause after a failure and the message of the day only take time.
            lines = Path(UNPACKED if name == "sshd" else "/", "etc/pam.d", name).read_text().splitlines()
            self._write(f"etc/pam.d/{name}", [line for line in lines if not re.search("faildelay|pam_motd", line)])
        self.sshd = shutil.copy(UNPACKED / "usr/sbin/sshd", self.folder)
        self.keyring_module = shutil.copy(next(UNPACKED.rglob("pam_gnome_keyring.so")), self.folder)
        self.configure()
        self._write("etc/hosts", [f"127.0.0.1 localhost {os.uname().nodename}"])
        self._write("etc/nsswitch.conf", [f"{name}: files" for name in ["passwd", "group", "shadow", "hosts"]])
        self._write("etc/profile", [f"PS1='{PROMPT}'", f"PATH={self.folder}:/usr/bin"])
        self._write("etc/sudoers", ["Defaults timestamp_timeout=0,passwd_tries=1", "alice ALL=(ALL) ALL"])
        # Since OpenSSH 9.8 the listener starts other programs, and shuts out an address from which logins fail.
        parts = [Path(shutil.copy(part, self.folder)) for part in UNPACKED.glob("usr/lib/openssh/sshd-*")]
        paths = [f"Sshd{part.name.removeprefix('sshd-').title()}Path {part}" for part in parts]
        self._write("etc/sshd_config", [*SSHD, *paths, *(["PerSourcePenalties no"] if parts else [])])
        self._write("etc/machine-id", [os.urandom(16).hex()])
        # The module and `mortise` find the agent where they would on any machine.
        (self.folder / "run/mortise").symlink_to(home.path)
        for name in ["alice", "bob"]:
            for folder in [f"home/{name}", f"run/user/{ACCOUNTS[name]}"]:
                (self.folder / folder).mkdir(0o700, parents=True)
                os.chown(self.folder / folder, ACCOUNTS[name], ACCOUNTS[name])

        self._terminals = []
        self._sshd = None
        namespaces = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", BOOT, self.folder]
        self._holder = subprocess.Popen(self.inside(*namespaces), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"up\n"

    def set_accounts(self, accounts, password=PASSWORD):
        super().set_accounts(accounts, password)
        users = [f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh" for name, uid in accounts.items()]
        self._write("etc/passwd", [*users, "sshd:x:61900:61900::/run/sshd:/usr/sbin/nologin"])

    def configure(self, options="", **files):
        """Writes the common files, with `options` on each of Mortise's lines."""
        files = COMMON | files
        for name, lines in (files | {"session-noninteractive": files["session"]}).items():
            self._write(
                f"etc/pam.d/common-{name}", [line.replace("MORTISE", f"{self.module} {options}") for line in lines]
            )

    def close(self):
        # Its end is the end of every process in the namespace.
        self._holder.communicate()
        for terminal in self._terminals:
            terminal.close(force=True)
        if self._sshd:
            self._sshd.wait()
        super().close()

    def enter(self, *command, user="root", first=()):
        """The command line that runs `command` in the namespaces, as a user who has no session."""
        spaces = {"--mount": "mnt", "--net": "net", "--pid": "pid_for_children"}
        enter = ["nsenter", *(f"{option}=/proc/{self._holder.pid}/ns/{name}" for option, name in spaces.items())]
        return [*enter, *first, *become(ACCOUNTS[user]), *map(str, command)]

    def terminal(self, command, user="root"):
        # The terminal must belong to a session that the namespace can see.
        self._terminals.append(Terminal(self.enter(*shlex.split(command), user=user, first=["setsid", "--ctty"])))
        return self._terminals[-1]

    def run(self, *command, user="root", input="", env=None):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "input": input}
        environment = {"PATH": "/usr/sbin:/usr/bin"} | (env or {})
        command = self.enter(*command, user=user)
        return subprocess.run(command, env=environment, timeout=PATIENCE, start_new_session=True, **streams)

    def ssh(self, method, user="alice", options=""):
        if not self._sshd:
            for name in ["host_key", "user_key"]:
                assert self.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", f"/etc/{name}").returncode == 0
            self._sshd = subprocess.Popen(self.enter(self.sshd, "-D", "-f", "/etc/sshd_config"))
            wait_until((self.folder / "run/sshd.pid").exists)
        trust = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"
        choice = f"-i /etc/user_key -o PreferredAuthentications={method}"
        return self.terminal(f"ssh -F none {trust} {choice} {options} {user}@127.0.0.1")

    def program_at(self, terminal):
        """The process ID, as seen from outside, of what `terminal` was started with."""
        return int(Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children").read_text())

    def passwd(self, old, new, user="alice"):
        return self.run("passwd", user=user, input=f"{old}\n{new}\n{new}\n")

    def reset(self, password, user="alice"):
        return self.run("passwd", user, input=f"{password}\n{password}\n")

    def su(self, password, command="true"):
        """Bob gives Alice's password to `su`."""
        return self.run("su", "-", "alice", "-c", command, user="bob", input=password + "\n")


@contextlib.contextmanager
def debian_with_a_vault(home, pin=False):
    """Alice's vault is locked."""
    with contextlib.closing(Debian(home)) as debian:
        debian.start_agent()
        debian.recovery_key = debian.give_alice_a_vault(pin)
        yield debian
