"""Measures what the PAM module adds to a login, with accounts and a system agent in namespaces of their own."""

import ctypes
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from figures import HEADING, SCALE, Job, medians, report
from vaults import MEMORY_MIB, PASSES, PASSWORD, ROOT, Vault, process_status

sys.path.append(str(ROOT / "examples"))
import pam_login  # noqa: E402

CROWD = 200 * SCALE
KDF_MEMORY_MIB = 512
FIRST_UID = 61000
USERS = ["stranger", "tapper", *(f"user{number}" for number in range(CROWD))]
STEPS = ["authenticate", "setcred", "open_session"]


class Login(pam_login.Login):
    """Answers every prompt with the password, and prints nothing."""

    def show(self, text: str) -> None:
        pass

    def ask(self, prompt: str, is_hidden: bool) -> int | None:
        address: int | None = pam_login.libc.strdup(PASSWORD)
        return address

    def take(self, *steps: str) -> None:
        for step in steps:
            function, flag = pam_login.STEPS[step]
            if (status := getattr(pam_login.libpam, function)(self._handle, flag)) != pam_login.SUCCESS:
                sys.exit(f"{step}: {pam_login.describe(status)}")


class Machine(Vault):
    """A system agent and its users. This process must have its mounts to itself."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "home")
        self.folder = folder
        folder.chmod(0o755)
        # Other users may be unable to reach the checkout.
        shutil.copy(ROOT / ".build/release/mortise", folder)
        crypt = ctypes.CDLL("libcrypt.so.1").crypt
        crypt.restype = ctypes.c_char_p
        hashed = crypt(PASSWORD, b"$6$mortise").decode()
        module = f"{ROOT}/.build/release/pam_mortise.so socket={self.home}/agent.sock"
        login, follow, session = (
            f"auth sufficient {module} login",
            f"auth optional {module}",
            f"session optional {module}",
        )
        permit, permit_session = "auth required pam_permit.so", "session required pam_permit.so"
        files = {
            "nsswitch.conf": ["passwd: files", "group: files", "shadow: files"],
            "passwd": [
                f"{name}:x:{uid}:{uid}::{folder}/homes/{name}:/bin/sh" for uid, name in enumerate(USERS, FIRST_UID)
            ]
            + ["root:x:0:0::/:/bin/sh"],
            "shadow": [f"{name}:{hashed}:19000:0:99999:7:::" for name in USERS],
            "mortise/agent.json": [json.dumps({"quotas": {"kdfMemoryMiB": KDF_MEMORY_MIB}})],
            "policy.json": [json.dumps({"kdf": {"memoryMiB": MEMORY_MIB, "passes": PASSES}})],
            "pam.d/bare": [permit, permit_session],
            "pam.d/whole": [login, permit, follow, session, permit_session],
            "pam.d/tap": [login, "auth requisite pam_deny.so", session, permit_session],
            "pam.d/password": [login, "auth requisite pam_unix.so", follow, session, permit_session],
        }
        for name, lines in files.items():
            (folder / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "etc" / name).write_text("".join(line + "\n" for line in lines))
        shutil.copy("/etc/ld.so.cache", folder / "etc")
        subprocess.run(["mount", "-n", "--bind", folder / "etc", "/etc"], check=True)
        subprocess.run(["mount", "-n", "-t", "tmpfs", "tmpfs", "/run"], check=True)

    def run_as(self, user: str, *arguments: str) -> bytes:
        command = [str(self.folder / "mortise"), *arguments]
        uid = FIRST_UID + USERS.index(user)
        result = subprocess.run(command, input=PASSWORD, env=self.environment, user=uid, capture_output=True)
        if result.returncode != 0:
            sys.exit(f"mortise {' '.join(arguments)}: {result.stderr.decode()}")
        return result.stdout

    def give_a_vault(self, user: str) -> None:
        self.run_as(user, "init", "--policy", "/etc/policy.json", "--new-secret-file", "-")
        self.run_as(user, "lock")

    def copy_vault(self, owner: str, user: str) -> None:
        """With its device key. Making each anew would take longer than all the logins."""
        for part in ["vaults", "device"]:
            source, target = (self.home / part / f"{FIRST_UID + USERS.index(name)}-{name}" for name in (owner, user))
            shutil.copytree(source, target)

    def is_unlocked(self, user: str) -> bool:
        return bool(json.loads(self.run_as(user, "status", "--json"))["state"] == "unlocked")

    @contextmanager
    def agent(self) -> Iterator[int]:
        with subprocess.Popen([ROOT / ".build/release/mortised", "--system"], env=self.environment) as agent:
            try:
                while not (self.home / "agent.sock").exists() and agent.poll() is None:
                    time.sleep(0.1)
                yield agent.pid
            finally:
                agent.terminate()


def log_in(service: str, user: str) -> Login:
    login = Login("/etc/pam.d", service, user)
    login.take(*STEPS)
    return login


def log_out(login: Login) -> None:
    login.take("close_session")
    login.end()


def measure_stranger() -> None:
    whole, bare = medians(
        1001, lambda: log_out(log_in("whole", "stranger")), lambda: log_out(log_in("bare", "stranger"))
    )
    report(
        "A login of a user with no vault, against none of its lines",
        f"{whole - bare:+.2f} ms",
        "at most 1 ms",
        whole - bare <= 1,
    )


@contextmanager
def tied_key(machine: Machine) -> Iterator[Callable[[Job], tuple[float, float]]]:
    """Gives the tapper a vault and a key. Yields a function that times a job: in all, and the key's part, in ms."""
    command = [sys.executable, str(ROOT / "Tests/SoftKey/softkey.py"), "serve", str(machine.key_socket)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as key:
        # The key never waits for a finger, so its own time is its processor time.
        key_clock = ctypes.c_int()
        assert pam_login.libc.clock_getcpuclockid(key.pid, ctypes.byref(key_clock)) == 0

        def timed(job: Job) -> tuple[float, float]:
            start, key_start = time.perf_counter(), time.clock_gettime(key_clock.value)
            job()
            return 1000 * (time.perf_counter() - start), 1000 * (time.clock_gettime(key_clock.value) - key_start)

        try:
            assert key.stdout and key.stdout.readline() == b"ready\n"
            machine.give_a_vault("tapper")
            machine.run_as("tapper", "factor", "add", "fido2", "--secret-file", "-")
            machine.run("login", "enable", "tapper")
            yield timed
        finally:
            key.terminate()


def report_tap(work: str, times: list[tuple[float, float]], most: int) -> None:
    added = statistics.median(whole - own for whole, own in times)
    measured = f"{added:+.1f} ms (the key takes {statistics.median(own for _, own in times):.1f})"
    report(f"{work}, beyond the key's own time", measured, f"at most {most} ms", added <= most)


def measure_tap(machine: Machine) -> None:
    times: list[tuple[float, float]] = []
    logins: list[Login] = []
    with tied_key(machine) as timed:
        for _ in range(101):
            times.append(timed(lambda: logins.append(log_in("tap", "tapper"))))
            assert machine.is_unlocked("tapper")
            log_out(logins.pop())
            machine.run_as("tapper", "lock")
    report_tap("A tap login", times, 20)


def measure_crowd(machine: Machine, agent: int) -> None:
    """Each user logs in from a process of their own, and stays until all have been looked at."""
    (start, go), (results, done), (stay, leave) = os.pipe(), os.pipe(), os.pipe()
    crowd, children = USERS[-CROWD:], []
    for user in crowd:
        if (child := os.fork()) == 0:
            try:
                os.close(go)
                os.close(leave)
                os.read(start, 1)
                login = log_in("password", user)
                os.write(done, b"+")
                os.close(done)
                os.read(stay, 1)
                log_out(login)
            finally:
                os._exit(0)
        children.append(child)
    os.close(done)
    began = time.perf_counter()
    os.close(go)
    with open(results, "rb") as marks:
        admitted = len(marks.read())
    seconds = time.perf_counter() - began
    unlocked = sum(map(machine.is_unlocked, crowd))
    os.close(leave)
    for child in children:
        os.waitpid(child, 0)

    work = f"{CROWD} password logins at once"
    report(work, f"{admitted} in and {unlocked} unlocked, in {seconds:.1f} s", "all", admitted == unlocked == CROWD)
    peak = process_status(agent)["VmHWM"] >> 10
    report(
        "The same, the agent's peak memory",
        f"{peak} MiB",
        f"under the {KDF_MEMORY_MIB} MiB that are set",
        peak < KDF_MEMORY_MIB,
    )


def in_private_mounts(script: str) -> Path:
    """Runs the script again with mounts of its own, and there returns a scratch folder."""
    if os.geteuid() != 0:
        print("Logins were not measured: that takes root, to have users of its own.")
        sys.exit()
    if "--inside" not in sys.argv:
        # Unlike /tmp, this is on a disk, so that syncs are paid for.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            if "--no-heading" not in sys.argv:
                print(HEADING, flush=True)
            private = ["unshare", "--mount", "--propagation=private", "--net"]
            sys.exit(subprocess.call([*private, sys.executable, script, "--inside", folder]))
    if os.readlink("/proc/self/ns/mnt") == os.readlink(f"/proc/{os.getppid()}/ns/mnt"):
        sys.exit("--inside would hide this machine's own /etc. Leave it out.")
    os.umask(0o022)
    return Path(sys.argv[-1])


def main() -> None:
    machine = Machine(in_private_mounts(__file__))
    with machine.agent():
        measure_stranger()
        measure_tap(machine)
        machine.give_a_vault(USERS[-1])
    for user in USERS[-CROWD:-1]:
        machine.copy_vault(USERS[-1], user)
    # A fresh agent, which has every vault still to open, as after a boot.
    with machine.agent() as agent:
        measure_crowd(machine, agent)


if __name__ == "__main__":
    main()
