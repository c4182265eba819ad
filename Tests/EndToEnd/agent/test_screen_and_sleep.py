"""Locking with the screen and before sleep, as logind announces them, and after a sleep that nobody announced."""

import os
import signal
import subprocess
import time
from pathlib import Path

import dbus
import pytest

from EndToEnd.support.harness import PASSWORD, error_in, finish, reopen, wait_until
from EndToEnd.support.login_machine import ACCOUNTS, Machine
from EndToEnd.support.machine_bus import MANAGER, MOCK, NAME, PATH, SESSION

STRANGER = 61999


@pytest.fixture
def logind(bus):
    bus.start()
    bus.start_logind()
    return bus


@pytest.fixture
def session(logind, vault):
    """A session of the vault's user, whose personal agent is listening."""
    logind.await_agent()
    return logind.add_session("mine", os.geteuid())


def await_lock(vault):
    wait_until(lambda: vault.state() == "locked")


def let_the_agent_catch_up(bus):
    """Returns once the agent has dealt with all that was sent before, with the answers to its own questions too."""
    uncounted = (bus.client.get_unique_name(), bus.client.get_name_owner(NAME))
    [agent] = [name for name in bus.client.list_names() if name.startswith(":") and name not in uncounted]
    for _ in range(3):
        bus.inhibitors()
        bus.client.call_blocking(agent, "/", "org.freedesktop.DBus.Peer", "Ping", "", ())
    return agent


def switches(pid):
    return [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "ctxt_switches" in line]


def test_the_lock_signal_locks_each_time(logind, session, vault):
    for _ in range(2):
        logind.lock(session)
        await_lock(vault)
        reopen(vault)


def test_the_locked_hint_locks_and_nothing_that_logind_says_unlocks(logind, session, vault):
    logind.set_locked_hint(session, False)
    logind.call(MOCK, "UpdateProperties", "sa{sv}", SESSION, {"IdleHint": True}, path=session)
    let_the_agent_catch_up(logind)
    assert vault.state() == "unlocked"

    changes = {"State": "online", "IdleSinceHint": dbus.UInt64(7), "LockedHint": True}
    logind.call(MOCK, "UpdateProperties", "sa{sv}", SESSION, changes, path=session)
    await_lock(vault)
    logind.set_locked_hint(session, False)
    logind.call(SESSION, "Unlock", path=session)
    let_the_agent_catch_up(logind)
    assert vault.state() == "locked"


def test_a_personal_agent_ignores_another_users_screen(logind, session, vault):
    other = logind.add_session("other", STRANGER)
    logind.lock(other)
    logind.set_locked_hint(other, True)
    let_the_agent_catch_up(logind)
    assert vault.state() == "unlocked"


def test_the_system_agent_locks_one_users_vault_with_a_screen_and_all_before_sleep(logind, home):
    machine = Machine(home)
    machine.start_agent()
    try:
        logind.await_agent()
        for user in (machine.alice, machine.bob):
            user.init()
        logind.add_session("b", ACCOUNTS["bob"])
        logind.lock(logind.add_session("a", ACCOUNTS["alice"]))
        wait_until(lambda: machine.alice.state == "locked")
        assert machine.bob.state == "unlocked"

        machine.alice.run("unlock", secret=PASSWORD)
        logind.prepare_for_sleep(True)
        wait_until(lambda: not logind.inhibitors())
        assert (machine.alice.state, machine.bob.state) == ("locked", "locked")
    finally:
        machine.stop_agent()


def test_more_screens_locked_at_once_than_the_bus_allows_calls(logind, session, vault):
    crowd = [logind.add_session(f"s{number}", STRANGER) for number in range(140)]
    agent = vault.agent_pid()
    os.kill(agent, signal.SIGSTOP)
    for path in [*crowd, session]:
        logind.lock(path)
    os.kill(agent, signal.SIGCONT)
    await_lock(vault)


def test_sleep_waits_for_the_lock_each_time(logind, session, vault):
    for _ in range(2):
        logind.prepare_for_sleep(True)
        wait_until(lambda: not logind.inhibitors())
        assert vault.state() == "locked"
        logind.prepare_for_sleep(False)
        logind.await_agent()
        reopen(vault)


def test_rule_6_sleep_waits_until_an_unlock_in_progress_has_let_go_of_its_secret(logind, home):
    home.init(kdf={"memoryMiB": 64, "passes": 24})
    logind.await_agent()
    pages = Path(f"/proc/{home.agent_pid()}/statm")
    with home.stretching():
        unlocking = home.start("--json", "unlock", secret=PASSWORD)
    logind.prepare_for_sleep(True)
    wait_until(lambda: not logind.inhibitors())
    assert int(pages.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") < 40 << 20
    error_in(finish(unlocking), "cancelled")
    assert home.state() == "locked"


def test_signals_from_anyone_but_logind_are_ignored(logind, session, vault):
    agent = let_the_agent_catch_up(logind)
    owner, me = logind.client.get_name_owner(NAME), logind.client.get_unique_name()
    hint = (SESSION, {"LockedHint": True}, [])
    for destination in (None, agent):
        for path, interface, member, signature, arguments in [
            ("/org/freedesktop/DBus", "org.freedesktop.DBus", "NameOwnerChanged", "sss", (NAME, owner, me)),
            (session, SESSION, "Lock", "", ()),
            (session, "org.freedesktop.DBus.Properties", "PropertiesChanged", "sa{sv}as", hint),
            (PATH, MANAGER, "PrepareForSleep", "b", (True,)),
        ]:
            message = dbus.lowlevel.SignalMessage(path, interface, member)
            message.append(*arguments, signature=signature)
            if destination:
                message.set_destination(destination)
            logind.client.send_message(message)
    let_the_agent_catch_up(logind)
    assert vault.state() == "unlocked" and logind.inhibitors()
    logind.lock(session)
    await_lock(vault)


def test_without_a_bus_libsystemd_is_not_loaded_and_a_late_one_is_found(bus, vault):
    maps = Path(f"/proc/{vault.agent_pid()}/maps")
    # Only root may read the agent's map.
    assert os.geteuid() != 0 or "libsystemd" not in maps.read_text()
    bus.start()
    bus.start_logind()
    bus.await_agent()
    assert os.geteuid() != 0 or "libsystemd" in maps.read_text()
    bus.lock(bus.add_session("mine", os.geteuid()))
    await_lock(vault)


@pytest.mark.parametrize("part", ["logind", "bus"])
def test_a_restart_is_followed(logind, session, vault, part):
    if part == "bus":
        logind.stop()
        logind.start()
    else:
        logind.stop_logind()
    logind.start_logind()
    logind.await_agent()
    assert vault.state() == "unlocked"
    logind.lock(logind.add_session("mine", os.geteuid()))
    await_lock(vault)


def test_a_screen_that_was_locked_while_nobody_listened_locks_the_vault(bus, vault):
    agent = vault.agent_pid()
    os.kill(agent, signal.SIGSTOP)
    bus.start()
    bus.start_logind()
    bus.add_session("unlocked", os.geteuid())
    bus.set_locked_hint(bus.add_session("locked", os.geteuid()), True)
    os.kill(agent, signal.SIGCONT)
    await_lock(vault)


@pytest.mark.parametrize("part", ["logind", "daemon"])
def test_a_hung_part_holds_up_no_request_and_is_heard_once_it_wakes(logind, home, part):
    session = logind.add_session("mine", os.geteuid())
    getattr(logind, part).send_signal(signal.SIGSTOP)
    home.init()
    home.run("put", "mail", input=b"value")
    assert home.get("mail") == b"value"
    getattr(logind, part).send_signal(signal.SIGCONT)
    logind.await_agent()
    logind.lock(session)
    await_lock(home)


def test_an_agent_that_listens_to_logind_does_not_wake(logind, session, vault):
    agent = vault.agent_pid()
    let_the_agent_catch_up(logind)
    wait_until(lambda: len(os.listdir(f"/proc/{agent}/task")) == 1)
    wait_until(lambda: Path(f"/proc/{agent}/stat").read_text().rpartition(") ")[2].startswith("S"))
    before = switches(agent)
    time.sleep(1)
    assert switches(agent) == before


@pytest.fixture
def sleep(home):
    """Has the machine of `home`'s agent sleep for a minute, unannounced."""
    library, slept = home.scratch / "sleep.so", home.scratch / "slept"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("machine_sleep.c")], check=True)
    home.environment |= {"LD_PRELOAD": str(library), "SLEPT": str(slept)}
    # Sleep from before the agent started must count for nothing.
    slept.write_bytes(bytes(600))
    return lambda: os.truncate(slept, slept.stat().st_size + 60)


def test_the_first_request_after_an_unannounced_sleep_finds_the_vault_locked(sleep, vault):
    vault.run("put", "mail", input=b"value")
    sleep()
    assert vault.run("get", "mail", status=9).stdout == b""
    assert b"locked after sleep" in vault.run("log").stdout
    reopen(vault)
    assert vault.get("mail") == b"value"
    sleep()
    assert vault.state() == "locked"


def test_an_unlock_can_be_the_first_request_after_sleep(sleep, vault):
    sleep()
    vault.run("unlock", secret=PASSWORD)
    assert vault.state() == "unlocked"


@pytest.mark.slow
def test_rule_6_an_unannounced_sleep_beats_an_unlock_in_progress(sleep, home):
    home.init(kdf={"memoryMiB": 64, "passes": 24})
    home.run("lock")
    with home.stretching():
        unlocking = home.start("--json", "unlock", secret=PASSWORD)
    sleep()
    error_in(finish(unlocking), "cancelled")
    assert home.state() == "locked"


def announce(logind, signal, signature, *arguments):
    logind.call(MOCK, "EmitSignal", "sssav", MANAGER, signal, signature, arguments)
    let_the_agent_catch_up(logind)
    let_the_agent_catch_up(logind)


def log_in(logind, name, uid):
    path = logind.add_session(name, uid)
    announce(logind, "SessionNew", "so", name, dbus.ObjectPath(path))
    return path


def log_out(logind, path):
    logind.call(MOCK, "RemoveObject", "s", path)
    announce(logind, "SessionRemoved", "so", path.rpartition("/")[2], dbus.ObjectPath(path))


def test_a_personal_vault_locks_at_its_users_last_logout_and_at_no_other(logind, vault):
    logind.await_agent()
    log_out(logind, log_in(logind, "strangers", STRANGER))
    first, second, cron = (log_in(logind, name, os.geteuid()) for name in ["first", "second", "cron"])
    logind.call(MOCK, "UpdateProperties", "sa{sv}", SESSION, {"Class": "background"}, path=cron)
    log_out(logind, first)
    assert vault.state() == "unlocked"
    # The agent's own process keeps a session from ending.
    logind.call(MOCK, "UpdateProperties", "sa{sv}", SESSION, {"State": "closing"}, path=second)
    await_lock(vault)

    reopen(vault)
    log_out(logind, cron)
    assert vault.state() == "unlocked"
    log_out(logind, log_in(logind, "third", os.geteuid()))
    await_lock(vault)
