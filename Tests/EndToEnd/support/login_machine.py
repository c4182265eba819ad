"""A machine with accounts, PAM stacks and a system agent of its own, seen only from private mount namespaces."""

import ctypes
import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from EndToEnd.support.harness import PASSWORD, PIN, RELEASE, ROOT, Home, need_root, wait_until

HOSTS_SCRIPT = Path(__file__).with_name("login_hosts.py")
ACCOUNTS = {"root": 0, "alice": 61001, "bob": 61002}
PASSCODE = "ten letters or more"
# The group of Debian's unix_chkpwd, through which a host that is not root checks its user's password.
SHADOW = os.stat("/etc/shadow").st_gid

# In a stack, MORTISE stands for the module and its socket.
# With this control, the result of authenticate is the module's own, even PAM_IGNORE.
VERDICT = "auth [default=ok] MORTISE login"
SIGN_IN = f"{VERDICT} sign_in"
UNIX = "auth required pam_unix.so nodelay"
FOLLOW = "auth optional MORTISE"
SESSION = "session optional MORTISE"
# Without `requisite`, the follow line sees wrong passwords too.
# libpam fails a stack in which every line is ignored, and no real one has only this session line.
FOLLOWING = [UNIX, FOLLOW, SESSION, "session required pam_permit.so"]

# The last mount hides the tests' own ancestors, which would make every login remote if they are run over SSH.
ENTER = (
    'mount -n --bind "$0/etc" /etc && mount -n --bind "$0/run" /run && '
    f'mount -n --bind /dev/null /proc/{os.getpid()}/status && exec "$@"'
)


def become(uid):
    """What goes before a command, for it to run as that user."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if uid else []


@dataclass
class Outcome:
    """What examples/pam_login.py printed."""

    lines: list[str]
    log: str
    is_in: bool
    seconds: float

    @property
    def result(self):
        return [line for line in self.lines if line.startswith("authenticate: ")][-1].split(": ")[1]


class User(Home):
    """The `mortise` command, as one of the machine's users runs it."""

    def __init__(self, machine, uid):
        super().__init__(machine.home.path, machine.folder)
        self.uid = uid

    def file(self, contents):
        path = super().file(contents)
        os.chown(path, self.uid, self.uid)
        return path

    def run(self, *arguments, **options):
        return super().run(*arguments, **options | {"user": self.uid, "group": self.uid, "extra_groups": []})

    @property
    def state(self):
        return self.json("status")["state"]

    @property
    def is_following_paused(self):
        return self.json("status")["followingPaused"]

    def factor(self, kind):
        return next(factor for factor in self.json("status")["factors"] if factor["kind"] == kind)

    def add(self, kind, new=None):
        self.run("factor", "add", kind, secret=PASSWORD, new=new)


class Host:
    """A PAM host that lives until it is closed, and does as it is told. login_hosts.py says what that can be."""

    def __init__(self, machine, uid):
        script = shutil.copy(HOSTS_SCRIPT, machine.folder)
        command = machine.inside("/usr/bin/python3", "-S", script, "obeys", machine.folder / "pam.d", uid=uid)
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={})

    def __getattr__(self, order):
        def give(*arguments, **options):
            print(json.dumps([order, arguments, options]), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())

        return give

    def log_in(self, service="test", user="alice", answer=PASSWORD, **options):
        """Returns the number of a new handle, whose session is open."""
        handle = self.start(service, user, answer, **options)
        for step in ["authenticate", "setcred", "open_session"]:
            assert self.step(handle, step)[-1] == f"{step}: PAM_SUCCESS"
        return handle

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Machine:
    # Enrolling is slow by design, so each sort of vault is made once and then copied.
    _vaults = {}

    def __init__(self, home):
        need_root("have users of its own")
        self.home = home
        self.folder = home.scratch
        self.socket = home.path / "agent.sock"
        self.module = self.folder / "pam_mortise.so"
        self.agent = None
        self.hosts = []
        for folder in [home.path.parent, self.folder, self.folder / "etc", self.folder / "run", self.folder / "pam.d"]:
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
        # Other users may be unable to reach the checkout.
        for program in [RELEASE / "mortise", RELEASE / "pam_mortise.so", ROOT / "examples/pam_login.py"]:
            Path(shutil.copy(program, self.folder)).chmod(0o755)
        self._write("etc/nsswitch.conf", ["passwd: files", "group: files", "shadow: files"])
        self.set_accounts(ACCOUNTS)
        self.root, self.alice, self.bob = (User(self, uid) for uid in ACCOUNTS.values())

    def set_accounts(self, accounts, password=PASSWORD):
        crypt = ctypes.CDLL("libcrypt.so.1").crypt
        crypt.restype = ctypes.c_char_p
        hashed = crypt(password.encode(), b"$6$mortise").decode()
        self._write("etc/passwd", [f"{name}:x:{uid}:{uid}::/:/bin/sh" for name, uid in accounts.items()])
        self._write("etc/group", [f"{name}:x:{uid}:" for name, uid in accounts.items()])
        self._write("etc/shadow", [f"{name}:{hashed}:19000:0:99999:7:::" for name in accounts])

    def inside(self, *command, uid=0):
        """The command line that runs `command` with this machine's /etc and /run."""
        return ["unshare", "--mount", "--propagation=private", "sh", "-c", ENTER, self.folder, *become(uid), *command]

    def start_agent(self):
        self.agent = subprocess.Popen(self.inside(RELEASE / "mortised", "--system"), env=self.home.environment)
        wait_until(lambda: self.home.agent_pid() or self.agent.poll() is not None)
        assert self.agent.poll() is None

    def host(self, uid=0):
        self.hosts.append(Host(self, uid))
        return self.hosts[-1]

    def close(self):
        for host in self.hosts:
            if host.process.returncode is None:
                host.kill()
        self.stop_agent()

    def stop_agent(self):
        if self.agent:
            self.agent.kill()
            self.agent.wait()

    def give_alice_a_vault(self, pin=False):
        """Leaves it locked, with the PIN tied if there is one, and returns the recovery key."""
        if pin in self._vaults:
            key, archive = self._vaults[pin]
            subprocess.run(["tar", "-xC", self.home.path], input=archive, check=True)
            return key
        key = self.alice.init(allowSoftwarePIN=True)
        if pin:
            self.alice.add("pin", PIN)
            self.tie()
        self.stop_agent()
        self._vaults[pin] = (
            key,
            subprocess.check_output(["tar", "-cC", self.home.path, "vaults", "device", "log", "ties"]),
        )
        self.start_agent()
        return key

    def tie(self, name="alice"):
        return self.root.json("login", "enable", name)["factors"]

    def tie_without_an_agent(self):
        """Leaves what the module reads of a user who has a vault and a tie."""
        for folder in ["ties", "vaults"]:
            (self.home.path / folder / f"{ACCOUNTS['alice']}-alice").mkdir(parents=True)

    def stack(self, lines, service="test"):
        """Writes a service's file, and returns its folder."""
        lines = [lines] if isinstance(lines, str) else lines
        module = f"{self.module} socket={self.socket}"
        self._write(f"pam.d/{service}", [line.replace("MORTISE", module) for line in lines])
        return self.folder / "pam.d"

    def log_in(self, stack, *answers, user="alice", service="test", steps="authenticate", options=(), uid=0, env=None):
        host = ["/usr/bin/python3", "-IS", self.folder / "pam_login.py", self.stack(stack, service), service, user]
        start = time.monotonic()
        result = subprocess.run(
            self.inside(*host, "--log", "--steps", steps, *options, uid=uid),
            input="".join(answer + "\n" for answer in answers),
            capture_output=True,
            encoding="utf-8",
            env={"PATH": os.defpath, "LANG": "C.UTF-8"} | (env or {}),
            timeout=60,
        )
        assert result.returncode in (0, 1) and "Traceback" not in result.stderr, (result.returncode, result.stderr)
        return Outcome(result.stdout.splitlines(), result.stderr, result.returncode == 0, time.monotonic() - start)

    def _write(self, name, lines):
        path = self.folder / name
        path.write_text("".join(line + "\n" for line in lines))
        path.chmod(0o644)
        if name == "etc/shadow":
            os.chown(path, 0, SHADOW)
            path.chmod(0o640)
