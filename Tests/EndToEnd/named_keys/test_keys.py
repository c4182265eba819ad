"""Named keys through the command, in personal and managed vaults."""

import contextlib
import json
import os
import re
import shutil

import pytest

from EndToEnd.managed.managed_rig import Laptop
from EndToEnd.support.harness import PASSWORD, reopen, wait_until
from EndToEnd.support.machine_bus import Bus

LIFETIMES = ["unlocked", "session", "fresh"]


def prove(vault, *words, **options):
    return vault.run(*words, "--with", "recovery", secret=vault.recovery_key, **options)


def key(vault, name):
    return vault.run("key", "get", name).stdout


def given(vault):
    """The keys that are given with no factor."""
    return [name for name in LIFETIMES if vault.run("key", "get", name, status=None).returncode == 0]


@pytest.fixture
def keys(vault):
    """A key of each lifetime, which is named after it."""
    for lifetime in LIFETIMES:
        vault.run("key", "create", lifetime, "--lifetime", lifetime)
    return {name: prove(vault, "key", "get", name).stdout for name in LIFETIMES}


def test_a_key_is_32_random_bytes_and_its_name_is_taken_once(vault, keys):
    assert {len(value) for value in keys.values()} == {32} and len(set(keys.values())) == 3
    assert vault.run("key", "get", "session", "--hex").stdout == keys["session"].hex().encode() + b"\n"
    vault.fails("failed", "key", "create", "session")
    assert key(vault, "session") == keys["session"]
    vault.run("key", "get", "missing", status=11)
    for words in [[""], ["a\nb"], ["x" * 256], ["a", "--lifetime", "forever"]]:
        vault.fails("badInput", "key", "create", *words)
    vault.fails("refused", "key", "create", "mortise/disk/mine")
    assert vault.json("key", "ls") == {
        "keys": [{"name": name, "lifetime": name, "usedBy": []} for name in sorted(keys)]
    }


def test_keys_are_no_records(vault, keys):
    vault.run("put", "session", input=b"a record")
    prove(vault, "key", "rm", "fresh")
    assert vault.json("ls")["names"] == ["session"] and vault.json("ls", "--deleted")["names"] == []
    assert vault.json("find", "e")["names"] == ["session"] and vault.get("session") == b"a record"
    exported = prove(vault, "export")
    assert [json.loads(line)["name"] for line in exported.stdout.splitlines()] == ["session"]
    assert b"leaves named keys out" in exported.stderr
    backup = vault.scratch / "backup"
    assert vault.json("backup", backup)["records"] == 1
    assert vault.json("backup", "--verify", backup, secret=vault.recovery_key)["records"] == 1
    vault.run("rm", "session")
    assert key(vault, "session") == keys["session"]


def test_rule_35_a_key_is_the_same_after_rotation_recovery_and_restore(vault, keys, new_home):
    def check(home):
        home.recovery_key = vault.recovery_key
        assert {name: prove(home, "key", "get", name).stdout for name in keys} == keys
        assert not any(value in contents for value in keys.values() for contents in home.files().values())

    prove(vault, "rotate")
    check(vault)
    vault.run("agent", "stop")
    shutil.rmtree(vault.path / "device")
    vault.run("recover", secret=vault.recovery_key, new=PASSWORD)
    check(vault)
    vault.run("lock")
    vault.run("backup", vault.scratch / "backup")
    restored = new_home()
    restored.run("restore", vault.scratch / "backup", secret=vault.recovery_key, new=PASSWORD)
    check(restored)


def test_rule_36_only_session_keys_outlive_a_screen_lock_and_nothing_outlives_a_lock(vault, keys):
    vault.run("put", "mail", input=b"hunter2")
    assert given(vault) == ["unlocked", "session"]
    vault.run("lock", "--screen")
    status = vault.json("status")
    assert (status["state"], status["sessionKeys"], given(vault)) == ("locked", True, ["session"])
    assert key(vault, "session") == keys["session"]
    vault.run("get", "mail", status=9)
    for end in [["lock"], ["agent", "stop"]]:
        vault.run(*end)
        assert (vault.json("status")["sessionKeys"], given(vault)) == (False, [])
        reopen(vault)
        vault.run("lock", "--screen")
        assert given(vault) == ["session"]


def test_rule_36_session_keys_outlive_the_idle_lock(vault, keys):
    prove(vault, "policy", "set", vault.policy(idleLock="1s"))
    wait_until(lambda: vault.state() == "locked")
    assert given(vault) == ["session"]


def test_rule_36_session_keys_outlive_loginds_screen_lock_and_sleep(request, home):
    bus = Bus(home)
    request.addfinalizer(bus.stop)
    bus.start()
    bus.start_logind()
    request.getfixturevalue("keys")
    bus.await_agent()
    session = bus.add_session("mine", os.geteuid())
    for lock in [lambda: bus.lock(session), lambda: bus.prepare_for_sleep(True)]:
        reopen(home)
        lock()
        wait_until(lambda: home.state() == "locked")
        assert given(home) == ["session"]


def test_rule_36_a_fresh_key_takes_a_way_each_time_and_leaves_the_lock_state(vault, keys, terminal):
    vault.run("key", "get", "fresh", secret="not the password", status=3)
    assert vault.state() == "unlocked"
    vault.run("lock")
    assert vault.run("key", "get", "fresh", secret=PASSWORD).stdout == keys["fresh"]
    assert (vault.state(), given(vault)) == ("locked", [])

    asking = terminal("key", "get", "fresh")
    asking.child.expect(rf'Password, to give the key "fresh" to "[^"]+" \(pid {os.getpid()}\b')
    asking.child.sendline(PASSWORD)
    assert keys["fresh"].hex() in asking.ends()


def test_another_key_unlocks_the_vault_with_the_way_that_it_took(vault, keys):
    vault.run("lock")
    assert prove(vault, "key", "get", "unlocked").stdout == keys["unlocked"]
    assert vault.state() == "unlocked"


def test_rule_27_a_removed_key_comes_back_even_after_another_has_taken_its_name(vault, keys):
    vault.fails("inputNeeded", "key", "rm", "session")
    vault.run("lock", "--screen")
    prove(vault, "key", "rm", "session")
    assert given(vault) == []
    reopen(vault)
    assert vault.json("key", "ls", "--deleted") == {"keys": [{"name": "session"}]}
    vault.run("key", "create", "session")
    successor = key(vault, "session")
    prove(vault, "key", "undo", "session")
    assert key(vault, "session") == keys["session"] != successor
    prove(vault, "key", "undo", "session")
    assert key(vault, "session") == successor
    prove(vault, "key", "undo", "fresh", status=11)


def test_the_log_says_which_program_got_which_key_and_hides_that_while_locked(vault, keys):
    vault.run("lock", "--screen")
    key(vault, "session")
    assert b"session" not in vault.run("log").stdout + b"".join(vault.files("log").values())
    reopen(vault)
    released = re.findall(rf'\(pid {os.getpid()}\b.* got the key "(\w+)"', vault.run("log").stdout.decode())
    assert released == [*LIFETIMES, "session"]


@pytest.mark.slow
def test_rule_35_the_authority_has_a_key_first_and_it_outlives_a_reset_but_not_a_revocation(laptop, authority, network):
    laptop.join()
    network.disconnect()
    laptop.fails("unavailable", "key", "create", "notes")
    assert laptop.json("key", "ls") == {"keys": []}
    network.connect()
    laptop.run("key", "create", "notes", "--lifetime", "session")
    notes = key(laptop, "notes")
    assert authority.run("named-key", "get", "alice", "notes").stdout == notes
    assert re.search(r'named key read .*"notes"', authority.text("log"))
    assert authority.text("named-key", "ls", "alice").split() == ["notes", "session"]
    assert (
        authority.text("record", "ls", "alice").split() == ["mail"] and authority.text("named-key", "ls", "bob") == ""
    )
    authority.run("named-key", "get", "bob", "notes", status=11)

    laptop.sign_in("--reset")
    laptop.run("lock", "--screen")
    assert key(laptop, "notes") == notes
    authority.run("device", "revoke", laptop.status()["device"])
    laptop.run("check-in", status=6)
    laptop.run("key", "get", "notes", status=6)


@pytest.mark.slow
def test_rule_35_a_reset_gives_a_restored_authority_the_keys_that_it_lacks(laptop, authority):
    laptop.join()
    authority.run("backup", backup := authority.scratch / "backup")
    laptop.run("key", "create", "notes")
    notes = key(laptop, "notes")
    authority.restore(backup)
    laptop.run("lock")
    reset = ["sign-in", "--reset", "--yes"]
    assert "mortise unlock" in laptop.fails("refused", *reset, secret=authority.credentials("alice"))["hint"]
    laptop.unlock()
    laptop.run(*reset, secret=authority.credentials("alice"))
    assert key(laptop, "notes") == authority.run("named-key", "get", "alice", "notes").stdout == notes


def test_rule_27_undo_reaches_a_key_whose_name_was_used_and_removed_again(vault):
    secrets = []
    for _ in range(2):
        vault.run("key", "create", "notes")
        secrets.append(key(vault, "notes"))
        vault.run("key", "rm", "notes", secret=PASSWORD)
    vault.run("key", "undo", "notes", "--previous", "2", secret=PASSWORD)
    assert key(vault, "notes") == secrets[0]


def test_rule_36_going_stale_drops_session_keys(laptop, network):
    laptop.join(maxOfflineAge="2s")
    laptop.run("key", "create", "notes", "--lifetime", "session")
    laptop.run("lock", "--screen")
    network.disconnect()
    wait_until(lambda: laptop.state() == "stale")
    laptop.run("key", "get", "notes", status=5)
    network.connect()
    laptop.run("check-in")
    laptop.run("key", "get", "notes", status=9)


@pytest.mark.slow
def test_two_devices_never_make_two_keys_of_one_name(laptop, new_home, authority, network):
    other = Laptop(new_home(), authority, network)
    with contextlib.closing(other.clocks):
        for device in [laptop, other]:
            device.join()
        laptop.run("key", "create", "notes")
        assert "already" in other.fails("failed", "key", "create", "notes")["message"]
        assert key(other, "notes") == key(laptop, "notes")


def test_a_device_of_the_first_release_is_sent_no_key(laptop, authority):
    laptop.join()
    laptop.run("key", "create", "notes")
    laptop.run("key", "create", "gone")
    laptop.run("key", "rm", "gone", secret=PASSWORD)
    laptop.run("put", "later", input=b"value")
    device = authority.enrol()
    assert [change[1] for page in device.sync() for change in page.changes] == ["mail", "later"]
