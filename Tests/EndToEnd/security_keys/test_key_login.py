"""Several keys and faulty keys, through the PAM login line and the system agent."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from EndToEnd.support.harness import PASSWORD, RELEASE, wait_until
from EndToEnd.support.login_machine import UNIX, VERDICT

KEY_PIN = "9182"
TOUCH = "Touch your security key."
SUCCESS = "authenticate: PAM_SUCCESS"
KEY_OR_PASSWORD = ["auth sufficient MORTISE login", UNIX]
ONLY_THE_PASSWORD = ["Password: ", SUCCESS]


@pytest.fixture
def tied_key(machine, plug_key):
    def plug(*options, pin=None):
        key = plug_key(*options, *["--pin", pin] if pin else [])
        machine.alice.add("fido2", pin)
        machine.tie()
        return key

    return plug


@pytest.fixture
def meanwhile():
    """Runs a login while the test plays the person."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.mark.slow
def test_a_touch_of_the_second_key_logs_in(machine, tied_key, meanwhile):
    first, second = keys = tied_key(), tied_key()
    for key in keys:
        key.control("touch off")
    login = meanwhile(machine.log_in, VERDICT)
    wait_until(lambda: all(key.stats()["waiting"] for key in keys))
    second.control("touch on")
    assert login.result().lines == [TOUCH, SUCCESS]
    assert machine.alice.state == "unlocked"
    wait_until(lambda: first.stats()["cancels"] == 1)


@pytest.mark.slow
def test_a_key_that_is_plugged_in_after_the_prompt_logs_in(machine, tied_key, meanwhile):
    first, second = tied_key(), tied_key()
    first.control("touch off")
    second.control("unplug")
    login = meanwhile(machine.log_in, VERDICT)
    wait_until(lambda: first.stats()["waiting"])
    second.control("plug")
    assert login.result().lines == [TOUCH, SUCCESS]


@pytest.mark.slow
def test_rule_22_an_untied_key_does_not_blink_beside_a_tied_one(machine, tied_key, plug_key):
    tied, untied = tied_key("--touch-timeout", "1"), plug_key()
    machine.alice.add("fido2")
    tied.control("touch off")
    blinks = untied.stats()["blinks"]
    for line in [VERDICT, VERDICT + " with=fido2"]:
        assert machine.log_in(line).result == "PAM_AUTHINFO_UNAVAIL"
    assert untied.stats()["blinks"] == blinks


@pytest.mark.slow
def test_the_pin_prompt_names_its_key_and_the_tries_are_the_keys_own(machine, tied_key):
    first, second = tied_key(pin="1111"), tied_key(pin="2222")
    assert machine.log_in(VERDICT, "1111").lines[1:] == ["Security key PIN (Security key): ", TOUCH, SUCCESS]
    assert machine.log_in(VERDICT, "", "2222").is_in
    first.control("unplug")
    outcome = machine.log_in(VERDICT, "0000")
    assert outcome.result == "PAM_AUTH_ERR" and "7 PIN tries left" in outcome.lines[-2]
    assert (first.stats()["pinRetries"], second.stats()["pinRetries"]) == (8, 7)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--cred-protect"]], ids=["plain", "hidden"])
def test_with_only_a_strangers_key_the_password_is_asked_for_and_nothing_blinks(machine, tied_key, plug_key, options):
    key = tied_key(*options, pin=KEY_PIN)
    stranger = plug_key("--pin", "3333")
    assert machine.log_in(VERDICT, KEY_PIN).is_in
    key.control("unplug")
    for setting in ["off", "strict"]:
        stranger.control(f"always-uv {setting}")
        for ways in ["", " with=fido2"]:
            assert machine.log_in([KEY_OR_PASSWORD[0] + ways, UNIX], PASSWORD).lines == ONLY_THE_PASSWORD
    assert (stranger.stats()["blinks"], stranger.stats()["pinAttempts"]) == (0, 0)


@pytest.mark.parametrize(
    "pin, command, words", [(None, "always-uv on", "alwaysUv"), (KEY_PIN, "pin-tries 0", "blocked for good")]
)
def test_rule_23_a_key_that_cannot_be_used_says_why_and_leaves_the_password(machine, tied_key, pin, command, words):
    tied_key(pin=pin).control(command)
    lines = machine.log_in(KEY_OR_PASSWORD, PASSWORD).lines
    assert words in lines[-3] and lines[-2:] == ONLY_THE_PASSWORD


def test_pulling_the_key_out_leads_to_the_password(machine, tied_key, meanwhile):
    key = tied_key()
    key.control("touch off")
    login = meanwhile(machine.log_in, KEY_OR_PASSWORD, PASSWORD)
    wait_until(lambda: key.stats()["waiting"])
    key.control("unplug")
    assert login.result().lines == [TOUCH, "The security key was unplugged.", *ONLY_THE_PASSWORD]


@pytest.mark.slow
def test_one_users_wait_for_a_touch_holds_up_no_other_user(machine, tied_key, plug_key, meanwhile):
    shared = tied_key()
    machine.bob.init()
    machine.bob.add("fido2")
    own = plug_key()
    machine.bob.add("fido2")
    machine.tie("bob")
    shared.control("touch off")
    hers = meanwhile(machine.log_in, VERDICT)
    wait_until(lambda: shared.stats()["waiting"])

    assert machine.log_in(VERDICT, user="bob").lines == [TOUCH, SUCCESS]
    own.control("unplug")
    assert machine.log_in(KEY_OR_PASSWORD, PASSWORD, user="bob").lines == ONLY_THE_PASSWORD
    assert "busy" in machine.bob.fails("unavailable", "unlock", "--with", "fido2")["message"]
    machine.bob.run("lock")
    shared.control("touch on")
    assert hers.result().is_in
    assert machine.bob.state == "locked"


def test_a_login_that_gives_up_leaves_the_key_usable(machine, tied_key):
    key = tied_key()
    key.control("touch off")
    assert machine.log_in(VERDICT + " timeout=1").result == "PAM_AUTHINFO_UNAVAIL"
    wait_until(lambda: key.stats()["cancels"] == 1)
    key.control("touch on")
    assert machine.log_in(VERDICT).is_in


def test_a_personal_agent_says_when_it_may_not_open_the_key(machine, plug_key):
    key = plug_key()
    key.path.chmod(0o600)
    bob, folder = machine.bob, machine.folder / "bob"
    folder.mkdir()
    os.chown(folder, bob.uid, bob.uid)
    shutil.copy(RELEASE / "mortised", machine.folder)
    bob.environment["MORTISE_HOME"] = str(folder)
    try:
        bob.init()
        error = bob.fails("unavailable", "factor", "add", "fido2", secret=PASSWORD)
        assert "no permission" in error["message"] and "udev" in error["hint"]
        key.path.chmod(0o666)
        bob.add("fido2")
    finally:
        bob.run("agent", "stop", status=None)
