"""Devices that belong to an authority, with a network and clocks that a test controls."""

import contextlib
import json
import os
import signal
import subprocess
import time
import uuid
from datetime import datetime
from pathlib import Path

from EndToEnd.authority.authority_rig import Calendar
from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE, Home, need_root, wait_until
from EndToEnd.support.login_machine import Machine

BOOT_ID = "/proc/sys/kernel/random/boot_id"
URL = "https://mail.example.org"


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def stock(authority):
    """Gives alice and bob a login each, whose password is "NAME's secret"."""
    for name in ["alice", "bob"]:
        login = {"name": "mail", "fields": {"password": f"{name}'s secret", "url": URL}}
        authority.run("record", "import", name, authority.file(json.dumps(login) + "\n"))


def joining(url, authority, account="alice"):
    return ["init", "--authority", url, "--authority-key", authority.key, "--account", account]


def peak_mebibytes(pid):
    """The most memory that a process has had. Stretching a secret takes 64."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


class Clocks:
    """Runs the agent of `home` under clocks of its own. `launch` makes its command line from a prefix.

    A time namespace is fixed once it has a process, so a sleep takes a new agent, as a reboot does.
    """

    def __init__(self, home, launch=lambda *prefix: [*prefix, RELEASE / "mortised"]):
        self.home, self.launch, self.agent, self.pid = home, launch, None, None
        self.wall = Calendar(home.scratch / "calendar")
        self.boot_id = home.file(Path(BOOT_ID).read_text())
        self.offsets = {time.CLOCK_BOOTTIME: 0, time.CLOCK_MONOTONIC: 0}

    def start(self):
        need_root("give the agent clocks of its own")
        self.stop()
        boot, monotonic = self.offsets.values()
        prefix = ["unshare", "--mount", "--time", f"--boottime={boot}", f"--monotonic={monotonic}", "--fork"]
        prefix += ["--kill-child", "sh", "-c", f'mount -n --bind "$0" {BOOT_ID} && exec env "$@"', self.boot_id]
        prefix += [f"{name}={value}" for name, value in self.wall.environment.items()]
        self.agent = subprocess.Popen(self.launch(*prefix), env=self.home.environment, stdin=subprocess.DEVNULL)
        wait_until(lambda: self.home.agent_pid() or self.agent.poll() is not None)
        assert self.agent.poll() is None
        self.pid = self.home.agent_pid()
        return self

    def stop(self, how=signal.SIGTERM):
        self.home.kill_agent(how)
        if self.agent and self.agent.returncode is None:
            self.agent.wait(PATIENCE)
            Calendar.tidy(self.pid)

    def close(self):
        self.stop(signal.SIGKILL)

    def sleep(self, seconds, wall=None):
        """The boot clock moves by `seconds`, and the wall clock by `wall` if it is not to keep up."""
        self.stop()
        self.offsets[time.CLOCK_BOOTTIME] += seconds
        self.wall.turn(seconds if wall is None else wall)
        self.start()

    def reboot(self, wall=0, uptime=1, how=signal.SIGTERM):
        """The wall clock moves by `wall`, and the agent starts `uptime` seconds into a new boot."""
        self.stop(how)
        self.boot_id = self.home.file(f"{uuid.uuid4()}\n")
        self.offsets = {clock: uptime - int(time.clock_gettime(clock)) for clock in self.offsets}
        self.wall.turn(wall)
        self.start()


class Laptop(Home):
    """A personal agent that reaches its authority through `network`, a relay."""

    def __init__(self, home, authority, network):
        self.__dict__ |= home.__dict__
        self.authority, self.network, self.clocks = authority, network, Clocks(home)

    def join(self, account="alice", **policy):
        if policy:
            self.authority.set_policy(**policy)
        self.run(*joining(self.network.url, self.authority, account), secret=self.authority.credentials(account))
        return self

    def sign_in(self, *options):
        return self.run("sign-in", *options, secret=self.authority.credentials("alice"))

    def status(self):
        return self.json("status")

    def unlock(self):
        return self.run("unlock", secret=PASSWORD)

    def names(self):
        return self.run("ls").stdout.decode().splitlines()

    def expect_stale(self, cause):
        status = self.status()
        assert status["state"] == "stale" and cause in status["reason"], status
        error = self.fails("reconnect", "unlock", secret=PASSWORD)
        assert cause in error["message"]
        return error

    def expect_usable(self):
        self.unlock()
        assert self.get("mail") == b"alice's secret"

    def expect_a_check_in_to_mend_it(self):
        self.network.connect()
        self.run("check-in")
        assert self.state() == "locked"
        self.expect_usable()

    @contextlib.contextmanager
    def viewing(self, name):
        """Opens a document in a viewer that ends once its copy is emptied. That sends the agent no request."""
        watch = 'test -s "$0" && echo ready && while test -s "$0"; do sleep 0.02; done'
        with self.start("doc", "open", name, "--", "sh", "-c", watch, "{}") as viewer:
            try:
                assert viewer.stdout.readline() == b"ready\n"
                yield viewer
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(viewer.pid, signal.SIGKILL)


class FleetMachine(Machine):
    """A machine whose /etc/mortise/agent.json names the authority."""

    def __init__(self, home, authority, network):
        super().__init__(home)
        self.authority, self.network = authority, network
        self.clocks = Clocks(home, lambda *prefix: self.inside(*prefix, RELEASE / "mortised", "--system"))
        self.settings = self.folder / "etc/mortise/agent.json"
        self.settings.parent.mkdir()
        self.settings.write_text(json.dumps({"authority": network.url, "authorityKey": authority.key}))

    def start_agent(self):
        self.clocks.start()

    def stop_agent(self):
        self.clocks.close()

    def join(self, name="alice"):
        user = getattr(self, name)
        user.run("init", "--account", name, secret=self.authority.credentials(name))
        return user

    def revoke(self, user):
        self.authority.run("device", "revoke", user.json("status")["device"])

    def account(self, user="alice", options=""):
        """What the account line itself returns."""
        outcome = self.log_in(f"account [default=ok] MORTISE {options}", user=user, steps="acct_mgmt")
        return outcome.lines[-1].removeprefix("acct_mgmt: ")


def pass_only(network, count, then):
    """Lets so many requests through. `then` answers the rest."""
    passes = iter(range(count))
    network.meddle = lambda *request: then(*request) if next(passes, None) is None else network.forward(*request)
