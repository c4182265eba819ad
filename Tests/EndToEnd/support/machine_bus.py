"""A system bus of a test's own, with python-dbusmock's logind on it."""

import os
import subprocess
import sys

import dbus

from EndToEnd.support.harness import wait_until

NAME, PATH = "org.freedesktop.login1", "/org/freedesktop/login1"
MANAGER, SESSION, MOCK = f"{NAME}.Manager", f"{NAME}.Session", "org.freedesktop.DBus.Mock"
# As on a real system bus, only so many of one connection's calls may await their replies.
CONFIGURATION = """<busconfig>
  <type>system</type>
  <listen>{address}</listen>
  <limit name="max_replies_per_connection">128</limit>
  <policy context="default">
    <allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
  </policy>
</busconfig>"""


class Bus:
    """It listens where the agents of `home` look for the system bus."""

    def __init__(self, home):
        self.socket = home.scratch / "dbus/socket"
        self.address = home.environment["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={self.socket}"
        self._configuration = home.file(CONFIGURATION.format(address=self.address))
        self.daemon = self.logind = self.client = None

    def start(self):
        self.socket.parent.mkdir(exist_ok=True)
        command = ["dbus-daemon", "--nofork", "--nosyslog", "--print-address", "--config-file", self._configuration]
        self.daemon = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self.daemon.stdout.readline()
        self.client = dbus.bus.BusConnection(self.address)
        self.client.set_exit_on_disconnect(False)

    def start_logind(self):
        self.logind = subprocess.Popen(
            [sys.executable, "-m", "dbusmock", "--system", "--template", "logind"],
            env={"PATH": os.defpath, "DBUS_SYSTEM_BUS_ADDRESS": self.address},
            stdout=subprocess.DEVNULL,
        )
        wait_until(lambda: self.client.name_has_owner(NAME))

    def stop_logind(self):
        end(self.logind)
        wait_until(lambda: not self.client.name_has_owner(NAME))

    def stop(self):
        if self.client:
            self.client.close()
        end(self.logind)
        end(self.daemon)

    def call(self, interface, method, signature="", *arguments, path=PATH):
        return self.client.call_blocking(NAME, path, interface, method, signature, arguments)

    def add_session(self, name, uid):
        """Returns its path."""
        return self.call(MOCK, "AddSession", "ssusb", name, "seat0", uid, f"user{uid}", True)

    def lock(self, session):
        self.call(SESSION, "Lock", path=session)

    def set_locked_hint(self, session, is_locked):
        self.call(SESSION, "SetLockedHint", "b", is_locked, path=session)

    def prepare_for_sleep(self, is_starting):
        self.call(MOCK, "EmitSignal", "sssav", MANAGER, "PrepareForSleep", "b", [is_starting])

    def inhibitors(self):
        return [(what, mode) for what, _, _, mode, *_ in self.call(MANAGER, "ListInhibitors")]

    def await_agent(self):
        """The inhibitor is the last thing that an agent asks for."""
        wait_until(lambda: self.inhibitors() == [("sleep", "delay")])


def end(process):
    if process and process.poll() is None:
        process.kill()
        process.communicate()
