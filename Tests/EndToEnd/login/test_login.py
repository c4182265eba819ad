"""The login line, through libpam and the system agent."""

import shutil
import signal
import subprocess

import pytest

from EndToEnd.support.harness import PASSWORD, PIN
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOW, PASSCODE, SESSION, UNIX, VERDICT, Machine, User

SUFFICIENT = "auth sufficient MORTISE login"
WRONG_PIN = "000000"
OFFERED_NOTHING = ["authenticate: PAM_AUTHINFO_UNAVAIL"]
IGNORED = ["authenticate: PAM_IGNORE"]


@pytest.fixture
def machine(home):
    machine = Machine(home)
    machine.start_agent()
    yield machine
    machine.stop_agent()


@pytest.fixture
def alice(machine):
    """She has a locked vault and a tied PIN."""
    machine.give_alice_a_vault(pin=True)
    return machine.alice


@pytest.fixture
def key(machine, plug_key):
    """It is tied to Alice, whose vault is locked."""
    key = plug_key()
    machine.give_alice_a_vault()
    machine.alice.add("fido2")
    machine.tie()
    return key


def test_a_tap_logs_in_and_unlocks_and_the_rest_of_the_login_succeeds(machine, key):
    stack = [SUFFICIENT + " sign_in", "auth required pam_deny.so", SESSION]
    outcome = machine.log_in(stack, steps="authenticate,setcred,open_session,close_session,delete_cred")
    assert outcome.lines[:2] == ["Touch your security key.", "authenticate: PAM_SUCCESS"]
    assert outcome.is_in
    assert "bad option" not in outcome.log
    assert machine.alice.state == "locked"
    assert machine.log_in(VERDICT, options=["--silent"]).lines == ["authenticate: PAM_SUCCESS"]
    assert machine.alice.state == "unlocked"


def test_an_absent_key_leaves_the_login_to_the_password(machine, key):
    key.control("unplug")
    assert machine.log_in(VERDICT).lines == OFFERED_NOTHING
    assert machine.log_in([SUFFICIENT, UNIX], PASSWORD).lines == ["Password: ", "authenticate: PAM_SUCCESS"]
    assert machine.alice.state == "locked"


def test_a_pin_logs_in_and_unlocks(machine, alice):
    outcome = machine.log_in(VERDICT + " debug", PIN)
    assert outcome.lines == ["PIN: ", "authenticate: PAM_SUCCESS"]
    assert alice.state == "unlocked"
    assert "vouched" in outcome.log and PIN not in outcome.log
    # An unlocked vault vouches for nobody by itself.
    assert machine.log_in(VERDICT, WRONG_PIN).result == "PAM_AUTH_ERR"


def test_a_passcode_logs_in_and_unlocks_a_vault_that_has_no_password(machine):
    machine.alice.init(new=PASSCODE, signIn="sso")
    machine.alice.run("lock")
    machine.tie()
    assert machine.log_in(VERDICT, PASSCODE).lines == ["Passcode: ", "authenticate: PAM_SUCCESS"]
    assert machine.alice.state == "unlocked"


@pytest.mark.slow
def test_with_limits_and_orders_the_ways(machine, alice):
    alice.add("passcode", PASSCODE)
    machine.tie()
    assert machine.log_in(VERDICT + " with=fido2,passcode", PASSCODE).lines[0] == "Passcode: "
    outcome = machine.log_in(VERDICT + " with=passcode,pin", "not the passcode", PIN)
    assert (outcome.lines[0], outcome.lines[-2:]) == ("Passcode: ", ["PIN: ", "authenticate: PAM_SUCCESS"])
    for ways in ["fido2", "", ","]:
        assert machine.log_in(f"{VERDICT} with={ways}", PIN).lines == OFFERED_NOTHING


def test_a_pin_is_never_passed_on_as_the_password(machine, alice):
    for pin in [PIN, WRONG_PIN]:
        outcome = machine.log_in(["auth optional MORTISE login", UNIX + " try_first_pass"], pin, PASSWORD)
        assert outcome.lines[-2:] == ["Password: ", "authenticate: PAM_SUCCESS"]
        assert "authentication failure" not in outcome.log


def test_what_cannot_be_a_pin_fails_and_no_answer_is_unavailable_and_neither_costs_a_try(machine, alice):
    for answer in ["letters", "", "1" * 2000, "1" * 300_000]:
        assert machine.log_in(VERDICT, answer).result == "PAM_AUTH_ERR"
    assert machine.log_in(VERDICT).lines == ["PIN: ", *OFFERED_NOTHING]
    assert (alice.state, alice.factor("pin")["triesLeft"]) == ("locked", 10)


def test_rule_15_one_counter_serves_the_command_line_and_logins(machine, alice):
    alice.run("unlock", "--with", "pin", secret=WRONG_PIN, status=3)
    outcome = machine.log_in(VERDICT, WRONG_PIN)
    assert outcome.lines == ["PIN: ", "Wrong PIN. 8 tries left.", "authenticate: PAM_AUTH_ERR"]
    assert machine.log_in(VERDICT, WRONG_PIN).result == "PAM_AUTH_ERR"
    message, result = machine.log_in(VERDICT, PIN).lines
    assert "must wait" in message and [result] == OFFERED_NOTHING
    alice.run("unlock", "--with", "pin", secret=PIN, status=4)
    assert (alice.state, alice.factor("pin")["triesLeft"]) == ("locked", 7)


def test_a_user_with_no_vault_or_no_account_is_ignored_in_silence(machine):
    for user in ["bob", "nobody-here", "", "x" * 20_000]:
        outcome = machine.log_in(VERDICT + " debug", PIN, user=user)
        assert outcome.lines == IGNORED
        assert "nobody-here" not in outcome.log


def test_rule_22_an_untied_enrolment_never_vouches(machine):
    machine.give_alice_a_vault()
    machine.alice.add("pin", PIN)
    assert machine.log_in(VERDICT, PIN).lines == IGNORED
    assert machine.log_in(VERDICT + " with=pin", PIN).lines == IGNORED
    assert [factor["kind"] for factor in machine.tie()] == ["pin"]
    assert machine.log_in(VERDICT, PIN).is_in


@pytest.mark.slow
def test_rule_22_an_enrolment_made_after_the_tie_never_vouches(machine, alice):
    alice.add("passcode", PASSCODE)
    assert machine.log_in(VERDICT + " with=passcode", PASSCODE).lines == OFFERED_NOTHING
    # Removing a factor rotates the key, which the other ties outlast.
    alice.run("factor", "remove", "passcode", secret=PASSWORD)
    assert machine.log_in(VERDICT, PIN).is_in
    alice.run("factor", "remove", "pin", secret=PASSWORD)
    alice.add("pin", PIN)
    assert machine.log_in(VERDICT, PIN).lines == OFFERED_NOTHING


@pytest.mark.slow
def test_rule_22_a_second_key_does_not_share_the_tie_of_the_first(machine, key, plug_key):
    key.control("unplug")
    plug_key()
    machine.alice.add("fido2")
    assert machine.log_in(VERDICT).lines == OFFERED_NOTHING
    machine.tie()
    assert machine.log_in(VERDICT).is_in


def test_rule_22_an_enrolment_changed_after_the_tie_never_vouches(machine):
    machine.alice.init(new=PASSCODE, signIn="sso")
    assert [factor["kind"] for factor in machine.tie()] == ["passcode"]
    machine.alice.run("passwd", secret=PASSCODE, new="another passcode")
    assert machine.log_in(VERDICT, "another passcode").lines == OFFERED_NOTHING


def test_rule_22_an_account_that_shares_only_the_name_or_the_uid_is_never_vouched_for(machine, alice):
    for name, uid in [("alice", 61003), ("alicia", ACCOUNTS["alice"])]:
        machine.set_accounts({"root": 0, name: uid})
        assert machine.log_in(VERDICT, PIN, user=name).lines == IGNORED
        # Not even if the vault and its device key are carried over.
        machine.stop_agent()
        for part in ["vaults", "device"]:
            folder = machine.home.path / part
            shutil.rmtree(folder / f"{uid}-{name}", ignore_errors=True)
            shutil.copytree(folder / f"{alice.uid}-alice", folder / f"{uid}-{name}")
        machine.start_agent()
        User(machine, uid).run("unlock", "--with", "pin", secret=PIN)
        assert machine.log_in(VERDICT, PIN, user=name).lines == IGNORED
    machine.set_accounts(ACCOUNTS)
    assert machine.log_in(VERDICT, PIN).lines == IGNORED
    machine.tie()
    assert machine.log_in(VERDICT, PIN).is_in


def test_rule_22_only_root_ties_and_unties(machine, alice):
    alice.run("login", "disable", "alice", status=10)
    assert alice.factor("pin")["login"]
    machine.root.run("login", "disable", "alice")
    for user in [alice, machine.bob]:
        user.run("login", "enable", "alice", status=10)
    assert not alice.factor("pin")["login"]
    assert machine.log_in(VERDICT, PIN).lines == IGNORED
    alice.run("unlock", "--with", "pin", secret=PIN)


def test_the_password_and_the_recovery_key_never_log_in(machine):
    recovery_key = machine.give_alice_a_vault(pin=True)
    for way, secret in [("password", PASSWORD), ("recovery", recovery_key)]:
        assert machine.log_in(f"{VERDICT} with={way}", secret).lines == OFFERED_NOTHING
        assert machine.log_in(VERDICT, secret, secret).result == "PAM_AUTH_ERR"
    assert machine.alice.state == "locked"


@pytest.mark.slow
def test_rule_23_a_remote_login_costs_no_try_and_makes_no_key_blink(machine, key):
    machine.alice.add("pin", PIN)
    machine.tie()
    before = key.stats(), machine.alice.run("log").stdout
    stack = [SUFFICIENT, UNIX, FOLLOW]
    outcome = machine.log_in(stack, WRONG_PIN, options=["--rhost", "192.0.2.7"])
    assert outcome.lines == ["Password: ", "authenticate: PAM_AUTH_ERR"]
    assert (key.stats(), machine.alice.run("log").stdout) == before
    assert machine.log_in(VERDICT + " allow_remote", options=["--rhost", "192.0.2.7"]).is_in


@pytest.mark.slow
def test_sudo_and_polkit_check_the_factor_and_leave_the_lock_state(machine, alice):
    for service in ["sudo", "sudo-i", "polkit-1"]:
        assert machine.log_in(SUFFICIENT, PIN, service=service, steps="authenticate,setcred").is_in
        assert alice.state == "locked"
    alice.run("unlock", secret=PASSWORD)
    assert machine.log_in(VERDICT, WRONG_PIN, service="sudo").result == "PAM_AUTH_ERR"
    assert machine.log_in([SUFFICIENT, SESSION], PIN, service="sudo", steps="authenticate,close_session").is_in
    assert alice.state == "unlocked"


def test_an_unprivileged_host_acts_only_for_its_own_user(machine, alice):
    assert machine.log_in(VERDICT, PIN, uid=machine.bob.uid).lines == OFFERED_NOTHING
    assert alice.state == "locked"
    assert machine.log_in(VERDICT, PIN, uid=alice.uid).is_in
    assert alice.state == "unlocked"


def test_rule_23_a_hung_or_stopped_agent_lets_nobody_in_and_keeps_nobody_out(machine, alice):
    stack = [line + " timeout=1" for line in [SUFFICIENT, FOLLOW, SESSION]]
    stack = [stack[0], UNIX, *stack[1:], "session required pam_permit.so"]
    machine.agent.send_signal(signal.SIGSTOP)
    outcome = machine.log_in(stack, PASSWORD, steps="authenticate,setcred,open_session")
    assert outcome.is_in and 1 <= outcome.seconds < 8
    machine.stop_agent()
    assert machine.log_in(stack, PASSWORD, steps="authenticate,setcred,open_session").is_in
    assert machine.log_in(stack, PIN).lines == ["Password: ", "authenticate: PAM_AUTH_ERR"]


def test_the_default_socket_is_the_system_agents_whatever_the_environment_says(machine, alice):
    line = f"auth [default=ok] {machine.module} login"
    assert machine.log_in(line, PIN, env=machine.home.environment).lines == IGNORED
    (machine.folder / "run/mortise").symlink_to(machine.home.path)
    assert machine.log_in(line, PIN).is_in


def test_one_user_can_neither_read_unlock_lock_nor_destroy_the_vault_of_another(machine, alice):
    bob = machine.bob
    bob.run("unlock", secret=PASSWORD, status=6)
    bob.init()
    bob.run("unlock", secret=PASSWORD)
    assert alice.state == "locked"
    alice.run("unlock", secret=PASSWORD)
    alice.run("put", "mail", input=b"hers")
    bob.run("get", "mail", status=11)
    bob.run("lock")
    bob.run("destroy", "--yes", "--user", "alice", secret=PASSWORD, status=10)
    bob.run("destroy", "--yes", secret=PASSWORD)
    assert alice.run("get", "mail").stdout == b"hers"
    for part in ["vaults", "device", "log"]:
        listing = subprocess.run(["ls", machine.home.path / part], user=bob.uid, capture_output=True, env={})
        assert b"Permission denied" in listing.stderr


def test_destroying_a_vault_of_the_system_agent_takes_a_proof_or_root(machine, alice):
    alice.run("unlock", secret=PASSWORD)
    alice.run("destroy", "--yes", status=9)
    alice.run("destroy", "--yes", secret="not her password", status=3)
    alice.run("destroy", "--yes", "--with", "pin", secret=PIN, status=10)
    assert alice.state == "unlocked"
    machine.root.run("destroy", "--yes", "--user", "alice")
    assert alice.state == "unenrolled"
    assert machine.log_in(VERDICT, PIN).lines == OFFERED_NOTHING
