"""A screen locker: it runs as the user, shows no message, and answers every prompt with one string."""

import contextlib

import pytest

from EndToEnd.support.harness import PASSWORD, PIN
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOW, PASSCODE, Machine

KEY_PIN = "73910462"


@pytest.fixture
def machine(home):
    with contextlib.closing(Machine(home)) as machine:
        machine.start_agent()
        machine.give_alice_a_vault(pin=True)
        yield machine


@pytest.fixture
def key(machine, plug_key):
    """Alice has it tied with its PIN required, beside a PIN and a passcode."""
    key = plug_key("--pin", KEY_PIN)
    machine.alice.add("fido2", KEY_PIN)
    machine.alice.add("passcode", PASSCODE)
    machine.tie()
    return key


def lets_in(machine, typed, options="", caller="alice"):
    machine.alice.run("lock")
    machine.stack([f"auth sufficient MORTISE login {options}", "auth requisite pam_unix.so nodelay", FOLLOW])
    locker = machine.host(ACCOUNTS[caller])
    handle = locker.start("test", "alice", typed)
    is_in = locker.step(handle, "authenticate")[-1] == "authenticate: PAM_SUCCESS"
    if is_in:
        locker.step(handle, "refresh_cred")
    return is_in


def tries(machine, key):
    return (
        machine.alice.factor("pin")["triesLeft"],
        machine.alice.factor("passcode")["triesLeft"],
        key.stats()["pinRetries"],
    )


def test_the_login_password_gets_in_unlocks_and_costs_no_factor_a_try(machine, key):
    for options in ["", "with=fido2,passcode,pin"]:
        assert lets_in(machine, PASSWORD, options) and machine.alice.state == "unlocked"
    assert not lets_in(machine, PASSWORD + "typo")
    assert tries(machine, key) == (10, 10, 8) and b"wrong" not in machine.alice.run("log").stdout


def test_a_login_password_of_digits_alone_costs_no_try_either(machine, key):
    digits = "20481024512"
    machine.set_accounts(ACCOUNTS, password=digits)
    machine.alice.run("passwd", secret=PASSWORD, new=digits)
    assert lets_in(machine, digits) and machine.alice.state == "unlocked"
    assert tries(machine, key) == (10, 10, 8)


def test_a_factors_own_secret_gets_in_too(machine, key):
    assert lets_in(machine, KEY_PIN) and machine.alice.state == "unlocked"
    key.control("unplug")
    assert lets_in(machine, PIN) and machine.alice.state == "unlocked"
    assert not lets_in(machine, PASSCODE)
    assert lets_in(machine, PASSCODE, "with=passcode") and machine.alice.state == "unlocked"


def test_another_users_locker_gets_nowhere_and_costs_nothing(machine):
    for typed in [PASSWORD, PIN, "000000"]:
        assert not lets_in(machine, typed, caller="bob")
    assert (machine.alice.state, machine.alice.factor("pin")["triesLeft"]) == ("locked", 10)
