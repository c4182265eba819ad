"""The fido2 factor, through the real libfido2 and the software key."""

import contextlib
import signal
import sqlite3

import pytest

from EndToEnd.security_keys.security_key_rig import KEY_PIN, enrol, opens
from EndToEnd.support.harness import PASSWORD, finish, wait_until


@pytest.fixture
def vault(vault):
    vault.run("put", "mail", input=b"value")
    return vault


@pytest.fixture
def two_keys(vault, plug_key):
    keys = []
    for label in ("Daily", "Spare"):
        keys.append(plug_key())
        enrol(vault, "--label", label)
    return keys


def test_a_key_without_a_pin_unlocks_with_one_tap_which_is_no_proof(vault, plug_key):
    key = plug_key()
    enrol(vault)
    touches = key.stats()["touches"]
    assert opens(vault, "fido2")
    vault.fails("refused", "rotate", "--with", "fido2")
    assert key.stats()["touches"] == touches + 1


@pytest.mark.parametrize("protocols", ["1", "1,2"])
def test_a_key_with_a_pin_needs_it_by_default(vault, plug_key, protocols):
    key = plug_key("--pin", KEY_PIN, "--pin-protocols", protocols)
    enrol(vault, new=KEY_PIN)
    vault.fails("inputNeeded", "unlock", "--with", "fido2")
    vault.fails("wrongSecret", "unlock", "--with", "fido2", secret="0000")
    assert key.stats()["pinRetries"] == 7
    assert vault.factor("fido2")["triesLeft"] is None
    assert opens(vault, "fido2", KEY_PIN)


def test_uv_off_is_a_bare_tap_on_a_key_with_a_pin(vault, plug_key):
    key = plug_key("--pin", KEY_PIN)
    enrol(vault, "--option", "uv=off")
    assert opens(vault, "fido2")
    assert key.stats()["pinAttempts"] == 0


def test_a_fingerprint_verifies_and_a_wrong_finger_does_not(vault, plug_key):
    key = plug_key("--fingerprint")
    enrol(vault)
    assert opens(vault, "fido2")
    key.control("finger wrong")
    vault.fails("wrongSecret", "unlock", "--with", "fido2")


def test_a_key_that_cannot_verify_is_not_enrolled_where_that_is_required(vault, plug_key):
    plug_key()
    add = ["factor", "add", "fido2"]
    vault.fails("refused", *add, "--option", "uv=required", secret=PASSWORD)
    vault.run("policy", "set", vault.policy(factorOptions={"fido2": {"uv": "required"}}), secret=PASSWORD)
    vault.fails("refused", *add, "--option", "uv=off", secret=PASSWORD)
    vault.fails("refused", *add, secret=PASSWORD)
    vault.run("policy", "set", vault.policy(factorOptions={"fido2": {"uv": "requird"}}), secret=PASSWORD)
    assert "factorOptions" in vault.fails("badInput", *add, secret=PASSWORD)["message"]
    assert vault.kinds() == ["password", "recovery"]


def test_a_way_of_key_and_password_needs_both_from_init(home, plug_key):
    key = plug_key("--pin", KEY_PIN)
    recovery_key = home.init(new=[KEY_PIN, PASSWORD], unlockWith=["fido2+password"])
    home.run("put", "mail", input=b"value")
    home.run("lock")
    home.fails("refused", "unlock", "--with", "password", secret=PASSWORD)
    home.fails("refused", "unlock", "--with", "fido2", secret=KEY_PIN)
    home.fails("inputNeeded", "unlock", secret=KEY_PIN)
    home.fails("wrongSecret", "unlock", secret=[KEY_PIN, "not the password"])
    assert home.state() == "locked"
    assert opens(home, "password+fido2", [KEY_PIN, PASSWORD])
    home.fails("refused", "factor", "remove", "fido2", secret=[KEY_PIN, PASSWORD])

    key.control("unplug")
    home.fails("unavailable", "unlock", secret=[KEY_PIN, PASSWORD])
    assert opens(home, "recovery", recovery_key)


def test_init_creates_nothing_if_the_main_ways_key_is_absent(home):
    result = home.run("init", "--policy", home.policy(unlockWith=["fido2+password"]), new=PASSWORD, status=7)
    assert result.stdout == b""
    assert home.state() == "unenrolled"
    assert home.files("vaults") == home.files("device") == {}


def test_either_key_opens_the_vault_and_a_label_or_id_picks_one(vault, two_keys):
    daily, spare = two_keys
    daily.control("unplug")
    assert opens(vault, "fido2")
    assert opens(vault, "Spare")
    vault.fails("unavailable", "unlock", "--with", "Daily")
    daily.control("plug")
    spare.control("unplug")
    assert opens(vault, "fido2")
    assert opens(vault, vault.factor("Daily")["id"])


@pytest.mark.parametrize("kind", ["password", "recovery"])
def test_a_label_cannot_take_away_the_name_of_a_kind(vault, plug_key, kind):
    plug_key()
    result = vault.run("factor", "add", "fido2", "--label", kind, secret=PASSWORD, status=None)
    assert result.returncode in (0, 2, 10)
    assert opens(vault, kind, PASSWORD if kind == "password" else vault.recovery_key)


def test_a_key_is_not_enrolled_twice(vault, plug_key):
    plug_key()
    enrol(vault)
    vault.fails("unavailable", "factor", "add", "fido2", "--label", "Again", secret=PASSWORD)
    assert vault.kinds().count("fido2") == 1


def test_an_unplugged_key_loses_nothing(vault, plug_key):
    key = plug_key()
    enrol(vault)
    key.control("unplug")
    vault.fails("unavailable", "unlock", "--with", "fido2")
    vault.run("passwd", secret=PASSWORD, new="a different password")
    key.control("plug")
    assert opens(vault, "fido2")


def test_a_key_that_was_reset_opens_nothing_gets_no_pin_and_can_be_enrolled_anew(vault, plug_key):
    key = plug_key("--pin", KEY_PIN)
    enrol(vault, new=KEY_PIN)
    key.control("reset")
    key.control("set-pin 5555")
    vault.fails("unavailable", "unlock", "--with", "fido2", secret=KEY_PIN)
    assert key.stats()["pinRetries"] == 8
    assert vault.factor("fido2")["state"] == "ready"
    enrol(vault, "--label", "Anew", new="5555")
    assert opens(vault, "fido2", "5555")


@pytest.mark.parametrize("ending, status", [("lock", 130), ("interrupt", 130), ("unplug", 7)])
def test_the_wait_for_a_touch_can_be_ended(vault, plug_key, ending, status):
    key = plug_key("--touch-timeout", "600")
    enrol(vault)
    vault.run("lock")
    key.control("touch off")
    command = vault.start("unlock", "--with", "fido2")
    wait_until(lambda: key.stats()["waiting"])
    if ending == "lock":
        vault.run("lock")
    elif ending == "interrupt":
        command.send_signal(signal.SIGINT)
    else:
        key.control("unplug")
    assert finish(command).returncode == status

    wait_until(lambda: not key.stats()["waiting"])
    if ending == "unplug":
        key.control("plug")
    else:
        assert key.stats()["cancels"] == 1
    key.control("touch on")
    assert vault.state() == "locked"
    assert opens(vault, "fido2")


def test_after_a_removal_the_absent_spare_opens_the_vault_and_the_removed_key_does_not(vault, two_keys):
    daily, spare = two_keys
    spare.control("unplug")
    vault.run("factor", "remove", "Daily", secret=PASSWORD)
    vault.run("agent", "stop")
    vault.fails("unavailable", "unlock", "--with", "fido2")
    daily.control("unplug")
    spare.control("plug")
    assert opens(vault, "fido2")


def test_a_removed_key_reads_no_new_records_under_the_old_header(vault, two_keys, new_home):
    old = new_home()
    old.environment["MORTISE_FIDO2_DEVICES"] = f"unix:{two_keys[0].path}"
    vault.copy("", to=old)
    assert opens(old, "Daily")

    vault.run("factor", "remove", "Daily", secret=PASSWORD)
    vault.run("unlock", "--with", "Spare")
    vault.run("put", "bank", input=b"written after the removal")
    for home in (vault, old):
        home.run("agent", "stop")
    with contextlib.closing(sqlite3.connect(vault.database)) as database, database:
        database.execute("ATTACH ? AS old", [str(old.database)])
        database.execute("REPLACE INTO vault SELECT * FROM old.vault")

    # The device's anchor gives the old header away.
    vault.fails("refused", "unlock", "--with", "Daily")
    # With the old anchor too, the header passes, and its key fits none of the records.
    vault.copy("vaults", to=old)
    old.run("unlock", "--with", "Daily")
    assert old.run("ls", status=8).stdout == b""
    for name in ("mail", "bank"):
        result = old.run("get", name, status=None)
        assert result.returncode in (8, 11) and result.stdout == b""
