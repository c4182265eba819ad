"""Measures the Secret Service beside gnome-keyring, each on its own bus: secret_service.py [--no-heading]"""

import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from figures import HEADING, medians, report
from jeepney import DBusAddress, new_method_call  # type: ignore[import-not-found, import-untyped, unused-ignore]
from jeepney.io.blocking import open_dbus_connection  # type: ignore[import-not-found, import-untyped, unused-ignore]
from vaults import PASSWORD, PROGRAMS, Vault, process_status

ROOT = "/org/freedesktop/secrets"
LOGIN = f"{ROOT}/collection/login"
BUS = """<busconfig><type>session</type><listen>unix:path={}/bus</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
</policy></busconfig>"""
# For each number of items: the targets for storing and for a look-up, and how many rounds gnome-keyring has time for.
SIZES = {1_000: (0.25, 1.0, 51), 10_000: (0.03, 0.3, 11)}
INTERNAL = "org.gnome.keyring.InternalUnsupportedGuiltRiddenInterface"
IDLE_SECONDS = 10


def attributes(number: int) -> dict[str, str]:
    return {"server": f"host-{number}.example.org", "user": f"user-{number}"}


class App:
    """A client of the Secret Service."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.numbers = itertools.count()

    def open_session(self) -> bool:
        """False while no service answers."""
        opened = self.call(ROOT, "Service.OpenSession", "sv", "plain", ("s", ""))
        self.session = opened[-1]
        return len(opened) == 2

    def call(self, path: str, method: str, signature: str, *arguments: object) -> Any:
        interface, _, name = (method if method.startswith("org.") else f"org.freedesktop.Secret.{method}").rpartition(
            "."
        )
        message = new_method_call(DBusAddress(path, "org.freedesktop.secrets", interface), name, signature, arguments)
        return self.connection.send_and_get_reply(message).body

    def secret(self, value: bytes) -> tuple[str, bytes, bytes, str]:
        return self.session, b"", value, "text/plain"

    def store(self) -> None:
        number = next(self.numbers)
        properties = {"Label": ("s", f"Item {number}"), "Attributes": ("a{ss}", attributes(number))}
        named = {f"org.freedesktop.Secret.Item.{name}": value for name, value in properties.items()}
        _, prompt = self.call(
            LOGIN, "Collection.CreateItem", "a{sv}(oayays)b", named, self.secret(b"%024d" % number), True
        )
        assert prompt == "/"

    def look_up(self, among: int) -> None:
        number = random.randrange(among)
        [item], _ = self.call(ROOT, "Service.SearchItems", "a{ss}", attributes(number))
        assert int(self.call(ROOT, "Service.GetSecrets", "aoo", [item], self.session)[0][item][2]) == number


class Service(App):
    """A Secret Service, and an app that uses it."""

    def __init__(
        self, folder: Path, command: Sequence[str | Path], environment: dict[str, str], stack: ExitStack
    ) -> None:
        address = f"unix:path={folder}/bus"
        (folder / "bus.conf").write_text(BUS.format(folder))
        daemon = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={folder}/bus.conf"]
        bus = stack.enter_context(subprocess.Popen(daemon, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        stack.callback(bus.terminate)
        assert bus.stdout and bus.stdout.readline()
        environment = environment | {
            "DBUS_SESSION_BUS_ADDRESS": address,
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
        }
        self.process = stack.enter_context(
            subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        )
        stack.callback(self.process.terminate)
        super().__init__(stack.enter_context(open_dbus_connection(address)))
        while not self.open_session():
            assert self.process.poll() is None
            time.sleep(0.05)


def gnome_keyring(folder: Path, count: int, stack: ExitStack) -> Service:
    """Storing so many would take it an hour. So it reads them from a text file, which then gets a password."""
    (keyrings := folder / ".local/share/keyrings").mkdir(parents=True)
    with (keyrings / "login.keyring").open("w") as file:
        file.write("[keyring]\ndisplay-name=Login\n")
        for number in range(count):
            file.write(f"[{number + 1}]\nitem-type=0\ndisplay-name=Item {number}\nsecret={number:024}\n")
            for place, (name, value) in enumerate(attributes(number).items()):
                file.write(f"[{number + 1}:attribute{place}]\nname={name}\ntype=string\nvalue={value}\n")
    command = ["/usr/bin/gnome-keyring-daemon", "--foreground", "--components=secrets"]
    with ExitStack() as first_run:
        service = Service(folder, command, {}, first_run)
        change = f"{INTERNAL}.ChangeWithMasterPassword"
        assert (
            service.call(ROOT, change, "o(oayays)(oayays)", LOGIN, service.secret(b""), service.secret(PASSWORD)) == ()
        )
    service = Service(folder, command, {}, stack)
    assert (
        service.call(ROOT, f"{INTERNAL}.UnlockWithMasterPassword", "o(oayays)", LOGIN, service.secret(PASSWORD)) == ()
    )
    service.numbers = itertools.count(count)
    return service


def measure(folder: Path, count: int, stack: ExitStack) -> None:
    store_target, look_up_target, rounds = SIZES[count]
    vault = Vault(folder / "vault")
    vault.create()
    stack.callback(vault.run, "agent", "stop")
    own = Service(folder, [PROGRAMS / "mortise-desktop"], vault.environment, stack)
    agent = vault.agent_pid()
    at_first = process_status(agent)["VmRSS"]
    for _ in range(count):
        own.store()
    other = gnome_keyring(folder / "gnome", count, stack)

    def compare(work: str, target: float, times: list[float]) -> None:
        ratio = times[0] / times[1]
        figure = f"{ratio:.3f} ({times[0]:.2f} ms to {times[1]:.2f})"
        report(f"{work} among {count:,} items, against gnome-keyring", figure, f"at most {target}", ratio <= target)

    compare("Storing an item", store_target, medians(rounds, own.store, other.store))
    compare("A look-up", look_up_target, medians(301, lambda: own.look_up(count), lambda: other.look_up(count)))
    if count < max(SIZES):
        return
    time.sleep(1)
    before = process_status(own.process.pid)
    time.sleep(IDLE_SECONDS)
    service, agents, gnome = (process_status(pid) for pid in (own.process.pid, agent, other.process.pid))
    added = service["VmRSS"] + agents["VmRSS"] - at_first
    ratio, whole = added / gnome["VmRSS"], (added + at_first) / gnome["VmRSS"]
    figure = f"{ratio:.2f} ({added >> 10} MiB to {gnome['VmRSS'] >> 10}); {whole:.2f} with all of the agent"
    report(
        "The service's memory and what the agent has gained, against the same", figure, "at most 0.33", ratio <= 1 / 3
    )
    wake_ups = sum(service[key] - before[key] for key in ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"])
    report("The idle service's wake-ups", f"{wake_ups} in {IDLE_SECONDS} s", "none", wake_ups == 0)


def main() -> None:
    if "--no-heading" not in sys.argv:
        print(HEADING, flush=True)
    for count in SIZES:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, ExitStack() as stack:
            measure(Path(folder), count, stack)


if __name__ == "__main__":
    main()
