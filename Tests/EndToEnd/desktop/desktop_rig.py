"""A desktop session of a test's own: a private bus, the service on it, a screen for prompts, and apps."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import secretstorage
from jeepney import DBusAddress, MatchRule, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection
from secretstorage.util import format_secret, open_session

from EndToEnd.support.harness import PATIENCE, RELEASE, wait_until

SECRETS = "org.freedesktop.secrets"
ROOT_PATH = "/org/freedesktop/secrets"
LOGIN = f"{ROOT_PATH}/collection/login"
DEFAULT = f"{ROOT_PATH}/aliases/default"
TEMPORARY = f"{ROOT_PATH}/collection/session"
# Of the system's services it knows only those that a test links into `services`.
CONFIG = """<busconfig><type>session</type><listen>unix:path={0}/bus</listen>
<servicedir>{0}/home/.local/share/dbus-1/services</servicedir><servicedir>{0}/services</servicedir>
<policy context="default"><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/>
<allow own="*"/></policy>
<limit name="max_message_size">134217728</limit><limit name="max_replies_per_connection">50000</limit></busconfig>"""


class BusError(Exception):
    @property
    def name(self):
        return self.args[0].rpartition(".")[2]


@contextlib.contextmanager
def refused(name):
    with pytest.raises(BusError) as caught:
        yield
    assert caught.value.name == name, caught.value


class App:
    """One connection to the bus."""

    def __init__(self, address):
        self.connection = open_dbus_connection(address, enable_fds=True)
        self._session = None

    def call(self, path, method, signature="", *arguments, owner=SECRETS):
        """`method` is "Item.Delete", or has a whole interface's name."""
        interface, _, name = (method if method.startswith("org.") else f"org.freedesktop.Secret.{method}").rpartition(
            "."
        )
        message = new_method_call(DBusAddress(path, owner, interface), name, signature, arguments)
        reply = self.connection.send_and_get_reply(message, timeout=PATIENCE)
        if reply.header.message_type == MessageType.error:
            raise BusError(reply.header.fields[4], reply.body)
        return reply.body

    def ask_bus(self, method, signature="", *arguments):
        return self.call(
            "/org/freedesktop/DBus",
            f"org.freedesktop.DBus.{method}",
            signature,
            *arguments,
            owner="org.freedesktop.DBus",
        )

    def properties(self, path, interface):
        [found] = self.call(path, "org.freedesktop.DBus.Properties.GetAll", "s", f"org.freedesktop.Secret.{interface}")
        return {name: value for name, (_, value) in found.items()}

    @property
    def session(self):
        """A plain one."""
        self._session = self._session or self.call(ROOT_PATH, "Service.OpenSession", "sv", "plain", ("s", ""))[1]
        return self._session

    def store(self, secret, collection=DEFAULT, label="An item", replace=True, **attributes):
        properties = {"Label": ("s", label), "Attributes": ("a{ss}", attributes)}
        properties = {f"org.freedesktop.Secret.Item.{name}": value for name, value in properties.items()}
        value = (self.session, b"", secret, "text/plain")
        return self.call(collection, "Collection.CreateItem", "a{sv}(oayays)b", properties, value, replace)[0]

    def search(self, **attributes):
        """The unlocked items, and the locked ones."""
        return self.call(ROOT_PATH, "Service.SearchItems", "a{ss}", attributes)

    def secret(self, item):
        return self.call(item, "Item.GetSecret", "o", self.session)[0][2]

    def secrets(self, **attributes):
        return [self.secret(item) for item in self.search(**attributes)[0]]

    def store_encrypted(self, secret, **attributes):
        session = open_session(self.connection)
        assert session.encrypted
        properties = {"org.freedesktop.Secret.Item.Attributes": ("a{ss}", attributes)}
        value = format_secret(session, secret, "text/plain")
        item = self.call(DEFAULT, "Collection.CreateItem", "a{sv}(oayays)b", properties, value, True)[0]
        return secretstorage.Item(self.connection, item, session)

    @contextlib.contextmanager
    def listening(self, **rule):
        """Yields a function that returns the next such signal's path and arguments."""
        match = MatchRule(type="signal", **rule)
        self.ask_bus("AddMatch", "s", match.serialise())
        with self.connection.filter(match, bufsize=1000) as queue:

            def receive():
                message = self.connection.recv_until_filtered(queue, timeout=PATIENCE)
                return message.header.fields[1], *message.body

            yield receive

    @contextlib.contextmanager
    def unlocking(self, *paths):
        """Starts a prompt, and yields a function that waits for whether it was dismissed, and for its paths."""
        unlocked, self.prompt = self.call(ROOT_PATH, "Service.Unlock", "ao", list(paths or [DEFAULT]))
        assert unlocked == []
        with self.listening(path=self.prompt, member="Completed") as receive:
            self.call(self.prompt, "Prompt.Prompt", "s", "")

            def outcome():
                _, dismissed, (_, unlocked) = receive()
                return dismissed, unlocked

            yield outcome


class Window:
    """What a pinentry shows."""

    def __init__(self, connection):
        self.connection = connection
        self.settings = json.loads(connection.makefile().readline())
        self.kind, self.text, self.error = (self.settings.get(name, "") for name in ("kind", "SETDESC", "SETERROR"))

    def answer(self, typed):
        """None cancels."""
        self.connection.sendall(json.dumps(typed).encode() + b"\n")
        self.connection.close()

    def await_closing(self):
        assert self.connection.recv(1) == b""
        self.connection.close()


class Session:
    """It gives `user` the session's environment, so that their commands run in it."""

    def __init__(self, user):
        self.user, self.folder = user, user.scratch / "session"
        self.home, self.apps, self.windows, self.service = self.folder / "home", [], [], None
        for name in ("home", "services", "run"):
            (self.folder / name).mkdir(parents=True, mode=0o700)
        self.address = f"unix:path={self.folder}/bus"
        self.screen = socket.socket(socket.AF_UNIX)
        self.screen.bind(str(self.folder / "screen"))
        self.screen.listen()
        self.screen.settimeout(PATIENCE)
        pinentry = self.folder / "pinentry"
        pinentry.write_text(f"#!/bin/sh\nexec {sys.executable} -IB {Path(__file__).with_name('pinentry.py')}\n")
        pinentry.chmod(0o755)
        self.environment = user.environment
        self.environment |= {"DBUS_SESSION_BUS_ADDRESS": self.address, "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.environment |= {"MORTISE_PINENTRY": str(pinentry), "PINENTRY_SCREEN": str(self.folder / "screen")}
        self.environment["XDG_RUNTIME_DIR"] = str(self.folder / "run")
        (self.folder / "bus.conf").write_text(CONFIG.format(self.folder))
        self.start_bus()

    def start_bus(self):
        command = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={self.folder}/bus.conf"]
        self.bus = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=self.environment)
        assert self.bus.stdout.readline()
        self.observer = self.app()

    def app(self):
        self.apps.append(App(self.address))
        return self.apps[-1]

    def owner(self, name=SECRETS):
        """The ID of the process that has the name, or None."""
        with contextlib.suppress(BusError):
            return self.observer.ask_bus("GetConnectionUnixProcessID", "s", name)[0]

    def start(self):
        self.service = subprocess.Popen([RELEASE / "mortise-desktop"], env=self.environment, stdin=subprocess.DEVNULL)
        wait_until(lambda: self.owner() == self.service.pid)
        # It answers only once it has attached to the agent.
        self.observer.call("/", "org.freedesktop.DBus.Introspectable.Introspect")
        return self

    def stop(self, how=signal.SIGKILL):
        self.service.send_signal(how)
        self.service.wait()
        wait_until(lambda: self.owner() != self.service.pid)

    def run(self, *command, input=b"", status=0):
        result = subprocess.run(
            command, input=input, capture_output=True, env=self.environment, timeout=PATIENCE, start_new_session=True
        )
        assert status in (None, result.returncode), result
        return result.stdout

    def window(self):
        connection = self.screen.accept()[0]
        connection.settimeout(PATIENCE)
        self.windows.append(connection)
        return Window(connection)

    @property
    def has_new_window(self):
        return bool(select.select([self.screen], [], [], 0.5)[0])

    def stop_bus(self):
        """As a logout does, ends every service on it."""
        owners = {self.owner(name) for name in (SECRETS, "org.mortise.Desktop", "org.gnome.keyring")} - {None}
        processes = [os.pidfd_open(pid) for pid in owners]
        while self.apps:
            self.apps.pop().connection.close()
        self.bus.terminate()
        self.bus.communicate()
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(process, signal.SIGKILL)
            select.select([process], [], [], PATIENCE)
            os.close(process)
        if self.service:
            self.service.wait(PATIENCE)

    def close(self):
        self.stop_bus()
        for connection in [self.screen, *self.windows]:
            connection.close()

    def start_gnome_keyring(self):
        """With a login keyring that has no password, so that it needs no prompter."""
        keyrings = self.home / ".local/share/keyrings"
        if not keyrings.exists():
            keyrings.mkdir(parents=True)
            (keyrings / "login.keyring").write_text(
                "[keyring]\ndisplay-name=Login\nlock-on-idle=false\nlock-after=false\n"
            )
        link = self.folder / f"services/{SECRETS}.service"
        link.unlink(missing_ok=True)
        link.symlink_to(f"/usr/share/dbus-1/services/{SECRETS}.service")
        self.observer.ask_bus("ReloadConfig")
        self.observer.ask_bus("StartServiceByName", "su", SECRETS, 0)
        self.open_passwordless_keyrings()

    def open_passwordless_keyrings(self):
        """gnome-keyring starts with them locked."""
        collections = self.observer.properties(ROOT_PATH, "Service")["Collections"]
        for path in collections:
            if self.observer.properties(path, "Collection")["Locked"]:
                _, prompt = self.observer.call(ROOT_PATH, "Service.Unlock", "ao", [path])
                if prompt != "/":
                    self.observer.call(prompt, "Prompt.Prompt", "s", "")
                wait_until(lambda path=path: not self.observer.properties(path, "Collection")["Locked"])

    def owner_name(self):
        return Path(os.fsdecode(Path(f"/proc/{self.owner()}/cmdline").read_bytes().split(b"\0")[0])).name


@pytest.fixture
def session(vault):
    """A session in which no Secret Service runs yet."""
    with contextlib.closing(Session(vault)) as session:
        yield session


@pytest.fixture
def desktop(session):
    return session.start()
