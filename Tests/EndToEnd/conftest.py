import collections
import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from EndToEnd.authority.authority_postgres import Cluster
from EndToEnd.authority.authority_providers import Glewlwyd, MockProvider
from EndToEnd.authority.authority_rig import Authority
from EndToEnd.desktop.desktop_rig import desktop, session  # noqa: F401
from EndToEnd.faults.faulty_disk import compile_library
from EndToEnd.folders.folder_rig import alice, disk, new_disk  # noqa: F401
from EndToEnd.managed.managed_rig import FleetMachine, Laptop, stock
from EndToEnd.store.damage_rig import SmallDisk
from EndToEnd.stored_format.released_samples import installed  # noqa: F401
from EndToEnd.support.harness import PIN, Home, SoftKey, need_root
from EndToEnd.support.login_machine import Machine
from EndToEnd.support.loopback_web import Relay
from EndToEnd.support.machine_bus import Bus
from EndToEnd.support.terminal_rig import Terminal
from EndToEnd.tools.clipboard_rig import wayland, x11  # noqa: F401
from EndToEnd.tpm.tpm_rig import Chip, Tap

# For agents that are started with this process's environment. None may reach this machine's own bus.
os.environ["DBUS_SYSTEM_BUS_ADDRESS"] = "unix:path=/nonexistent/bus"

# A shell starts a background job with these ignored, which the programs would inherit, and so never hear Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    """Workers take a file at a time, so a slow one that came last would leave the others idle."""
    items.sort(key=lambda item: not item.path.name.startswith(("test_examples", "test_quotas", "test_tpm")))


def pytest_terminal_summary(terminalreporter):
    """Adds up what the tests of faults say that they have tried."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    tallies = [collections.Counter(dict(report.user_properties).get("tally")) for report in reports]
    if total := sum(tallies, collections.Counter()):
        terminalreporter.write_line(", ".join(f"{count:,} {what}" for what, count in sorted(total.items())))


@pytest.fixture
def new_home():
    """Makes homes, whose agents end with the test."""
    yield from made_on_demand(Home, Home.kill_agent)


def made_on_demand(sort, end):
    """Yields a function that makes one, and then ends them all. Their paths are short, as a socket's must be."""
    folder = Path(tempfile.mkdtemp(prefix="mortise-"))
    made = []

    def make():
        made.append(sort(folder / f"{sort.__name__.lower()}{len(made)}"))
        return made[-1]

    yield make
    for each in made:
        end(each)
    shutil.rmtree(folder)


@pytest.fixture
def home(new_home):
    return new_home()


@pytest.fixture(scope="session")
def model_vault():
    """A vault that is made once and then copied, since stretching a new password is most of a short test's time."""
    with tempfile.TemporaryDirectory(prefix="mortise-") as folder:
        model = Home(Path(folder) / "model")
        try:
            model.recovery_key = model.init(allowSoftwarePIN=True)
            model.run("agent", "stop")
        finally:
            model.kill_agent()
        yield model


@pytest.fixture
def vault(home, model_vault):
    """`home` with an empty, unlocked vault that allows a PIN. It opens with PASSWORD and `vault.recovery_key`."""
    shutil.copytree(model_vault.path, home.path)
    home.recovery_key = model_vault.recovery_key
    home.run("unlock", "--with", "recovery", secret=home.recovery_key)
    return home


@pytest.fixture
def plug_key(home):
    """Plugs a software key into the next of `home`'s two ports."""
    keys = []

    def plug(*options):
        keys.append(SoftKey(home.key_sockets[len(keys)], *options))
        return keys[-1]

    yield plug
    for key in keys:
        key.close()


@pytest.fixture
def machine(home):
    """A machine whose system agent has a locked vault of Alice's."""
    with contextlib.closing(Machine(home)) as machine:
        machine.start_agent()
        machine.give_alice_a_vault()
        yield machine


@pytest.fixture
def new_chip():
    """Makes simulated TPMs, which end with the test."""
    yield from made_on_demand(Chip, Chip.stop)


@pytest.fixture
def chip(new_chip):
    return new_chip()


@pytest.fixture
def tap(home, chip):
    """Gives `home` a TPM, which it reaches through this tap."""
    tap = Tap(chip)
    home.environment["MORTISE_TPM"] = tap.tcti
    yield tap
    tap.close()


@pytest.fixture
def bound(home, tap):
    """`home` with a locked TPM vault that has a PIN of three tries, and the record "mail"."""
    home.recovery_key = home.init(pinTries=3)
    home.run("put", "mail", input=b"hunter2")
    home.run("factor", "add", "pin", "--with", "recovery", secret=home.recovery_key, new=PIN)
    home.run("lock")
    return home


@pytest.fixture
def new_authority():
    """Makes places for authorities, whose servers end with the test."""
    yield from made_on_demand(Authority, Authority.stop)


@pytest.fixture(scope="session")
def model_authority():
    with tempfile.TemporaryDirectory(prefix="mortise-") as folder:
        yield Authority(Path(folder) / "model").init().populate()


@pytest.fixture
def idle_authority(new_authority, model_authority):
    """An authority with a cheap policy and the accounts alice and bob, which is not serving yet."""
    return new_authority().become_copy_of(model_authority)


@pytest.fixture
def authority(idle_authority):
    idle_authority.serve()
    return idle_authority


@pytest.fixture(scope="session")
def glewlwyd():
    with tempfile.TemporaryDirectory(prefix="mortise-") as folder, contextlib.closing(Glewlwyd(folder)) as provider:
        provider.set_up()
        yield provider


@pytest.fixture
def mock_provider():
    with contextlib.closing(MockProvider()) as provider:
        yield provider


@pytest.fixture
def network(authority):
    """The way to an authority whose accounts have a login each."""
    stock(authority)
    with contextlib.closing(Relay(authority)) as relay:
        yield relay


@pytest.fixture
def laptop(home, authority, network):
    """`home`, ready to `join` the authority."""
    laptop = Laptop(home, authority, network)
    with contextlib.closing(laptop.clocks):
        yield laptop


@pytest.fixture
def fleet(home, authority, network):
    """A machine of the authority's, with no vault yet."""
    with contextlib.closing(FleetMachine(home, authority, network)) as machine:
        machine.start_agent()
        yield machine


@pytest.fixture(scope="session")
def fault_library():
    with tempfile.TemporaryDirectory(prefix="mortise-") as folder:
        yield compile_library(folder)


@pytest.fixture
def small_disk(home):
    need_root("mount a small disk")
    small = SmallDisk(home.path)
    with small.holder:
        yield small
        small.kill_agent()


@pytest.fixture
def bus(home):
    """A system bus of the test's own, not yet started."""
    bus = Bus(home)
    yield bus
    bus.stop()


@pytest.fixture
def terminal(home):
    terminals = []

    def start(*arguments, **options):
        terminals.append(Terminal(home, *arguments, **options))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


@pytest.fixture(scope="module")
def cluster():
    with contextlib.closing(Cluster()) as cluster:
        cluster.start()
        yield cluster
