"""Hosts that answer every prompt alike, answer only once, or never set credentials."""

import pytest

from EndToEnd.support.harness import PASSWORD, PIN
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOW, PASSCODE, SESSION, UNIX, VERDICT

KEY_PIN = "73910462"
PROFILE = ["auth sufficient MORTISE login", FOLLOW + " take_password", UNIX + " try_first_pass"]
SUCCESS = "authenticate: PAM_SUCCESS"
HOSTS = [("sddm", "root"), ("a-greeter", "root"), ("a-locker", "alice")]


@pytest.fixture
def pin(machine):
    machine.alice.add("pin", PIN)
    machine.tie()


def key_with(machine, plug_key, key_pin):
    key = plug_key("--pin", key_pin)
    machine.alice.add("fido2", key_pin)
    machine.tie()
    return key


def type_at(machine, typed, service="a-greeter", caller="root", stack=PROFILE, steps=(), status=None, **habits):
    """Returns what was shown. The host sets no credentials, unless `steps` says so."""
    machine.alice.run("lock")
    machine.stack(stack, service)
    host = machine.host(ACCOUNTS[caller])
    handle = host.start(service, "alice", typed, **habits)
    shown = host.step(handle, "authenticate")
    assert machine.alice.state == "locked"
    for step in steps:
        shown += host.step(handle, step)
    host.end(handle, status)
    return shown


@pytest.mark.slow
@pytest.mark.parametrize(("service", "caller"), HOSTS)
def test_rule_33_neither_the_password_nor_a_typo_of_it_costs_a_try(machine, plug_key, pin, service, caller):
    key = key_with(machine, plug_key, KEY_PIN)
    attempts = key.stats()["pinAttempts"]
    assert type_at(machine, PASSWORD, service, caller, once=True) == ["Security key PIN: ", SUCCESS]
    assert machine.alice.state == "unlocked"
    assert SUCCESS not in type_at(machine, PASSWORD + "typo", service, caller)
    assert (key.stats()["pinAttempts"], machine.alice.factor("pin")["triesLeft"]) == (attempts, 10)
    assert SUCCESS in type_at(machine, KEY_PIN, service, caller) and machine.alice.state == "unlocked"


def test_rule_33_a_password_of_digits_goes_to_no_pin_at_a_host_of_roots(machine, pin):
    machine.set_accounts(ACCOUNTS, password="20481024512")
    assert type_at(machine, "20481024512", once=True)[-1] == SUCCESS
    assert machine.alice.factor("pin")["triesLeft"] == 10


def test_a_key_whose_pin_has_letters_works_where_the_prompt_is_seen_and_is_spared_where_it_is_not(machine, plug_key):
    key = key_with(machine, plug_key, "open sesame")
    assert machine.log_in(VERDICT, "open sesame").is_in
    assert SUCCESS not in type_at(machine, PASSWORD + "typo", "sddm")
    assert key.stats()["pinRetries"] == 8
    assert machine.log_in([UNIX, "auth required MORTISE login"], PASSWORD, "open sesame", uid=machine.alice.uid).is_in


def test_a_pin_that_has_come_to_have_letters_logs_in_after_one_unlock(machine, plug_key):
    key_with(machine, plug_key, KEY_PIN).control("set-pin open sesame")
    assert "all digits" in machine.log_in(VERDICT, "open sesame").lines[-2]
    machine.alice.run("unlock", "--with", "fido2", secret="open sesame")
    assert machine.log_in(VERDICT, "open sesame").is_in


def test_rule_33_a_login_never_uses_a_keys_last_three_tries(machine, plug_key):
    key = key_with(machine, plug_key, KEY_PIN)
    for _ in range(8):
        key.control("unplug")
        key.control("plug")
        outcome = machine.log_in(VERDICT, "0000")
    assert key.stats()["pinRetries"] == 3
    assert "last PIN tries" in outcome.lines[0] and outcome.result == "PAM_AUTHINFO_UNAVAIL"
    machine.alice.run("unlock", "--with", "fido2", secret=KEY_PIN)
    assert machine.log_in(VERDICT, KEY_PIN).is_in


def test_an_answer_that_no_factor_tries_is_left_for_a_directorys_module(machine, pin):
    machine.alice.add("passcode", PASSCODE)
    machine.tie()
    machine._write("etc/shadow", [])
    directory = "auth required pam_exec.so quiet expose_authtok /bin/grep -qz ^the.directory.knows.this$"
    stack = ["auth sufficient MORTISE login", directory]
    assert type_at(machine, "the directory knows this", stack=stack, once=True)[-1] == SUCCESS
    assert b"wrong" not in machine.alice.run("log").stdout


def test_a_passcode_gets_past_a_keys_prompt_at_a_host_that_has_one_text(machine, plug_key):
    key = plug_key("--pin", KEY_PIN)
    machine.bob.init(new=PASSCODE, signIn="sso")
    machine.bob.run("factor", "add", "fido2", secret=PASSCODE, new=KEY_PIN)
    machine.tie("bob")
    assert machine.log_in(VERDICT, PASSCODE, user="bob", service="sddm").is_in
    assert key.stats()["pinRetries"] == 8


@pytest.mark.parametrize("typed", [PASSWORD, PIN])
def test_rule_34_a_login_that_is_refused_leaves_the_vault_as_it_was(machine, pin, typed):
    denied = [*PROFILE, "account required pam_deny.so"]
    no_session = [*PROFILE, "session requisite pam_deny.so", SESSION]
    for refusal in [
        {"stack": denied, "steps": ["acct_mgmt"]},
        {"stack": no_session, "steps": ["setcred", "open_session"]},
        # It tells pam_end of a success whatever has happened.
        {"stack": denied, "steps": ["acct_mgmt"], "service": "lightdm", "status": 0},
    ]:
        assert SUCCESS in type_at(machine, typed, **refusal)
        assert machine.alice.state == "locked", refusal

    machine.alice.run("unlock", secret=PASSWORD)
    assert not machine.log_in(no_session, typed, steps="authenticate,setcred,open_session").is_in
    assert machine.alice.state == "unlocked"


def test_rule_34_a_wrong_password_is_not_tried_whatever_the_host_tells_pam_end(machine):
    type_at(machine, "a typo", status=0)
    assert (machine.alice.state, machine.alice.is_following_paused) == ("locked", False)


def test_rule_34_a_server_that_wanted_a_second_method_unlocks_nothing_as_it_ends(machine):
    assert type_at(machine, PASSWORD, tty="ssh")[-1] == SUCCESS
    assert machine.alice.state == "locked"


def test_sddm_is_sent_no_message_since_it_would_answer_no_prompt_after_one(machine, plug_key):
    key = plug_key("--touch-timeout", "0.2")
    machine.alice.add("fido2")
    machine.tie()
    key.control("touch off")
    assert type_at(machine, PASSWORD, "sddm") == ["Password: ", SUCCESS]
