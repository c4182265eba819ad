"""The password, passcode, PIN and recovery key, and the changes that take a proof."""

import os

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, finish

NEW = "a different password"
PASSCODE = "ten 4 chars"


def test_unlock_checks_even_when_unlocked_and_a_miss_changes_no_state(vault):
    vault.fails("wrongSecret", "unlock", secret=NEW)
    assert vault.state() == "unlocked"
    vault.run("lock")
    vault.fails("wrongSecret", "unlock", secret=NEW)
    assert vault.state() == "locked"


def test_a_script_gets_the_main_way_though_quicker_ones_are_there(vault, plug_key):
    key = plug_key()
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    touches = key.stats()["touches"]
    vault.fails("wrongSecret", "unlock", secret=PIN)
    vault.run("unlock", secret=PASSWORD)
    assert (key.stats()["touches"], vault.factor("pin")["triesLeft"]) == (touches, 10)


def test_an_sso_vault_has_a_real_passcode_and_never_a_password(home):
    for weak in ("nine char", "1234567890123"):
        home.fails("refused", "init", "--policy", home.policy(signIn="sso"), new=weak)
    home.init(new=PASSCODE, signIn="sso")
    assert home.kinds() == ["passcode", "recovery"]
    home.fails("refused", "factor", "add", "password", secret=PASSCODE, new=PASSWORD)
    home.fails("refused", "policy", "set", home.policy(signIn="password"), secret=PASSCODE)
    home.fails("refused", "factor", "remove", "passcode", secret=PASSCODE)

    home.run("passwd", secret=PASSCODE, new="another passcode")
    home.fails("wrongSecret", "unlock", secret=PASSCODE)
    home.run("unlock", secret="another passcode")
    assert home.kinds() == ["passcode", "recovery"]


def test_only_the_pins_own_success_clears_its_misses(vault):
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    assert "9 tries" in vault.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")["message"]
    vault.run("rotate", secret=PASSWORD)
    assert vault.factor("pin")["triesLeft"] == 9
    vault.run("unlock", "--with", "pin", secret=PIN)
    assert vault.factor("pin")["triesLeft"] == 10


@pytest.mark.slow
def test_a_pin_is_lost_at_its_last_miss_and_nothing_else_is(home):
    home.init(allowSoftwarePIN=True, pinTries=3)
    home.run("put", "mail", input=b"value")
    home.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    home.run("lock")
    for left in (3, 2, 1):
        assert home.factor("pin")["triesLeft"] == left
        home.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")
    home.run("agent", "stop")
    assert home.factor("pin")["state"] == "invalidated"
    assert "factor add pin" in home.fails("unavailable", "unlock", "--with", "pin", secret=PIN)["hint"]

    home.run("unlock", secret=PASSWORD)
    assert home.get("mail") == b"value"
    home.run("factor", "add", "pin", secret=PASSWORD, new="135790")
    home.run("unlock", "--with", "pin", secret="135790")
    assert home.factor("pin")["state"] == "ready"


def test_guesses_made_at_once_get_no_extra_tries(home):
    home.init(allowSoftwarePIN=True, pinTries=2)
    home.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    guesses = [home.start("unlock", "--with", "pin", secret=f"{number:06}") for number in range(8)]
    assert sorted(finish(guess).returncode for guess in guesses) == [3] * 2 + [7] * 6


def test_the_right_pin_opens_on_its_last_try(home):
    home.init(allowSoftwarePIN=True, pinTries=1)
    home.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    home.run("unlock", "--with", "pin", secret=PIN)
    assert home.factor("pin")["triesLeft"] == 1


def test_a_recovery_key_ignores_case_spaces_dashes_and_look_alikes(vault):
    key = vault.recovery_key
    for written in (key.lower(), key.replace("-", ""), f" {key.replace('-', ' ')} ", key.translate({48: "O", 49: "l"})):
        vault.run("lock")
        vault.run("unlock", "--with", "recovery", secret=written)
        assert vault.state() == "unlocked"


def test_a_new_recovery_key_replaces_the_old(vault):
    key = vault.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    vault.fails("wrongSecret", "unlock", "--with", "recovery", secret=vault.recovery_key)
    newest = vault.json("factor", "add", "recovery", "--with", "recovery", secret=key)["recoveryKey"]
    vault.run("unlock", "--with", "recovery", secret=newest)
    assert vault.kinds() == ["password", "recovery"]


@pytest.fixture(params=["full", "broken pipe"])
def useless_output(request):
    """Options for a command whose standard output can take nothing."""
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "wb") as full, open(writer, "wb") as pipe:
        yield {"stdout": full if request.param == "full" else pipe}


def test_no_vault_is_made_if_its_recovery_key_cannot_be_written(home, useless_output):
    result = finish(home.start("init", "--policy", home.policy(), new=PASSWORD, **useless_output))
    assert result.returncode == 1
    assert home.state() == "unenrolled"
    assert home.files("vaults") == home.files("device") == {}


def test_the_old_recovery_key_stays_if_the_new_one_cannot_be_written(vault, useless_output):
    assert finish(vault.start("factor", "add", "recovery", secret=PASSWORD, **useless_output)).returncode == 1
    vault.run("unlock", "--with", "recovery", secret=vault.recovery_key)


def test_passwd_changes_the_password_and_keeps_the_rest(vault):
    vault.run("put", "mail", input=b"value")
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    vault.fails("wrongSecret", "passwd", secret="not the password", new=NEW)
    vault.run("passwd", secret=PASSWORD, new=NEW)
    vault.fails("wrongSecret", "unlock", secret=PASSWORD)
    for way, secret in [("password", NEW), ("pin", PIN), ("recovery", vault.recovery_key)]:
        vault.run("agent", "stop")
        vault.run("unlock", "--with", way, secret=secret)
        assert vault.get("mail") == b"value"


@pytest.mark.parametrize("state", ["locked", "unlocked"])
def test_a_proof_leaves_the_lock_state_as_it_was(vault, state):
    if state == "locked":
        vault.run("lock")
    for line, new in [("rotate", None), ("export", None), ("factor add pin", PIN), ("factor remove pin", None)]:
        vault.run(*line.split(), "--with", "recovery", secret=vault.recovery_key, new=new)
        assert vault.state() == state


def test_policy_set_reads_what_policy_show_prints(vault):
    vault.run("policy", "set", vault.policy(idleLock="12h", minPasswordLength=21), secret=PASSWORD)
    shown = vault.run("policy", "show").stdout
    assert {"idleLock": "12h", "pinTries": 10}.items() <= vault.json("policy", "show").items()
    vault.run("policy", "set", "-", input=shown, secret=PASSWORD)
    assert vault.run("policy", "show").stdout == shown
    vault.fails("refused", "passwd", secret=PASSWORD, new="x" * 20)


@pytest.mark.parametrize("policy", [{"allowSoftwarePIN": False}, {"unlockWith": ["password"]}], ids=["ban", "ways"])
def test_a_new_policy_forbids_a_factor_at_once(vault, policy):
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    vault.run("policy", "set", vault.policy(**policy), secret=PASSWORD)
    assert vault.factor("pin")["state"] == "forbidden"
    vault.fails("refused", "unlock", "--with", "pin", secret=PIN)
    vault.run("unlock", "--with", "recovery", secret=vault.recovery_key)


def test_a_policy_that_would_keep_the_owner_out_is_refused_until_it_can_be_met(vault, plug_key):
    both = vault.policy(unlockWith=["fido2+password"])
    vault.fails("refused", "policy", "set", both, secret=PASSWORD)
    vault.fails("refused", "policy", "set", vault.policy(requireHardwareKey=True), secret=PASSWORD)
    key = plug_key()
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    vault.run("policy", "set", both, secret=PASSWORD)
    vault.run("unlock", secret=PASSWORD)
    key.control("unplug")
    vault.fails("unavailable", "unlock", secret=PASSWORD)
