"""The login line as a second factor, and a way that takes the password and a key together."""

import signal

import pytest

from EndToEnd.login.login_debian import COMMON, debian_with_a_vault
from EndToEnd.support.harness import PASSWORD, PIN
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOW, UNIX, VERDICT

SECOND = "auth required MORTISE login"
TOUCH, SUCCESS = "Touch your security key.", "authenticate: PAM_SUCCESS"
ABSENT = "No factor that is tied to this account is present."
UNAVAILABLE = "PAM_AUTHINFO_UNAVAIL"
STACKS = {
    "below": [UNIX, SECOND, FOLLOW],
    "above": [SECOND, UNIX, FOLLOW],
    "sufficient": ["auth sufficient MORTISE login", FOLLOW + " take_password", UNIX],
}
REQUIRING = ["below", "above"]
CONFIRMED = "authenticate,setcred"


@pytest.fixture
def key(machine, plug_key):
    key = plug_key()
    machine.alice.add("fido2")
    machine.tie()
    return key


@pytest.fixture
def pair(machine, key):
    """The vault takes the password and the key together."""
    machine.alice.run("policy", "set", machine.alice.policy(unlockWith=["fido2+password"]), secret=PASSWORD)
    return key


@pytest.mark.parametrize("stack", STACKS)
def test_one_password_and_one_touch_log_in_and_unlock(machine, pair, stack):
    touches = pair.stats()["touches"]
    outcome = machine.log_in(STACKS[stack], PASSWORD, steps=CONFIRMED)
    assert sorted(outcome.lines[:2]) == ["Password: ", TOUCH] and outcome.is_in and len(outcome.lines) == 4
    assert (machine.alice.state, pair.stats()["touches"]) == ("unlocked", touches + 1)


@pytest.mark.parametrize("stack", STACKS)
def test_a_typo_beside_the_key_costs_the_vault_nothing(machine, pair, stack):
    for _ in range(3):
        assert not machine.log_in(STACKS[stack], "a typo", steps=CONFIRMED).is_in
    assert machine.alice.state == "locked" and b"wrong" not in machine.alice.run("log").stdout


def test_a_password_that_root_has_reset_shuts_nobody_out_and_the_old_one_logs_nobody_in(machine, pair):
    machine.set_accounts(ACCOUNTS, password="changed by root")
    assert not machine.log_in(STACKS["sufficient"], PASSWORD, PASSWORD).is_in
    outcome = machine.log_in(STACKS["below"], "changed by root", PASSWORD, steps=CONFIRMED)
    assert outcome.is_in and "Vault password: " in outcome.lines and machine.alice.state == "unlocked"


@pytest.mark.parametrize("stack", REQUIRING)
def test_rule_32_neither_the_password_nor_the_key_is_enough(machine, key, stack):
    assert not machine.log_in(STACKS[stack], "a guess", steps=CONFIRMED).is_in
    key.control("unplug")
    assert not machine.log_in(STACKS[stack], PASSWORD, steps=CONFIRMED).is_in
    assert machine.alice.state == "locked"
    key.control("plug")
    assert machine.log_in(STACKS[stack], PASSWORD, steps=CONFIRMED).is_in and machine.alice.state == "unlocked"


def test_a_denial_after_the_right_password_says_why(machine, key):
    key.control("unplug")
    assert ABSENT in machine.log_in(STACKS["below"], PASSWORD).lines[1]
    machine.stop_agent()
    assert "agent does not answer" in machine.log_in(STACKS["below"], PASSWORD).lines[1]


@pytest.mark.slow
def test_rule_32_with_no_agent_a_tied_user_is_denied_and_no_other_is_affected(machine, key):
    def results():
        return [
            machine.log_in(VERDICT + " timeout=1", user=user, uid=uid).result
            for user in ["alice", "bob"]
            for uid in [0, ACCOUNTS[user]]
        ]

    machine.agent.send_signal(signal.SIGSTOP)
    assert results() == [UNAVAILABLE, UNAVAILABLE, "PAM_IGNORE", "PAM_IGNORE"]
    assert "gave up" not in machine.log_in(VERDICT + " timeout=1", user="bob").log
    machine.stop_agent()
    machine.socket.unlink()
    assert results() == [UNAVAILABLE, UNAVAILABLE, "PAM_IGNORE", "PAM_IGNORE"]
    assert machine.log_in(STACKS["below"], PASSWORD, user="bob").is_in


@pytest.mark.slow
def test_rule_32_a_tie_outlives_its_vault_until_root_ends_it(machine, key):
    machine.alice.run("destroy", "--yes", secret=PASSWORD)
    assert machine.log_in(VERDICT).result == UNAVAILABLE
    machine.alice.init()
    machine.alice.add("fido2")
    assert machine.log_in(VERDICT).result == UNAVAILABLE
    machine.alice.run("destroy", "--yes", secret=PASSWORD)
    machine.root.run("login", "disable", "alice")
    assert machine.log_in(STACKS["below"], PASSWORD).is_in


def test_a_user_with_nothing_to_tie_is_not_shut_out(machine):
    assert machine.tie() == []
    assert machine.log_in(STACKS["below"], PASSWORD).is_in


def test_a_remote_login_is_denied_unless_the_line_skips_it(machine, key):
    remote, blinks = {"options": ["--rhost", "192.0.2.7"]}, key.stats()["blinks"]
    assert machine.log_in(VERDICT, **remote).result == UNAVAILABLE
    assert machine.log_in(VERDICT + " skip_remote", **remote).result == "PAM_IGNORE"
    assert key.stats()["blinks"] == blinks
    assert machine.log_in(VERDICT + " skip_remote").lines == [TOUCH, SUCCESS]


def test_the_tied_recovery_key_is_the_way_back_in(machine, plug_key):
    key, alice = plug_key(), machine.alice
    alice.add("fido2")
    recovery_key = alice.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    machine.tie()
    key.control("unplug")
    stack = [UNIX, SECOND + " recovery"]
    assert not machine.log_in([UNIX, SECOND], PASSWORD, recovery_key).is_in
    assert not machine.log_in(stack, PASSWORD, PASSWORD).is_in
    assert not machine.log_in(stack, "a guess", recovery_key).is_in
    assert machine.log_in(stack, PASSWORD, recovery_key).lines == ["Password: ", ABSENT, "Recovery key: ", SUCCESS]
    assert machine.log_in(stack, PASSWORD, recovery_key, uid=alice.uid).is_in

    replacement = alice.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    assert not machine.log_in(stack, PASSWORD, replacement).is_in


def test_the_password_of_a_directory_account_goes_to_no_pin(machine):
    machine.alice.add("pin", PIN)
    machine.tie()
    machine._write("etc/shadow", [])
    # This takes the password as a directory's module would.
    stack = ["auth required pam_exec.so expose_authtok /bin/true", SECOND]
    assert not machine.log_in(stack, "20481024", "20481024").is_in
    assert machine.alice.factor("pin")["triesLeft"] == 10
    assert machine.log_in(stack, "20481024", PIN).is_in


def test_losing_the_last_tied_factor_needs_a_yes_at_a_terminal(home):
    with debian_with_a_vault(home, pin=True) as debian:
        debian.configure(auth=[*COMMON["auth"][1:], SECOND])
        for command in ["factor remove pin", "factor add pin", "recover --drop-factors"]:
            terminal = debian.terminal(f"{debian.folder}/mortise {command}", user="alice")
            terminal.expect("Open a root shell first.*Type yes to go on: ")
            terminal.sendline("no")
            assert terminal.finish()[0] != 0 and debian.alice.factor("pin")["login"]
        assert b"root shell" in debian.alice.run("destroy", status=2).stderr
        terminal = debian.terminal(f"{debian.folder}/mortise factor remove pin", user="alice")
        terminal.expect("go on: ")
        terminal.sendline("yes")
        assert terminal.answer("assword: ", PASSWORD).finish()[0] == 0
