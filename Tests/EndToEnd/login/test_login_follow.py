"""The follow line, through libpam, pam_unix and the system agent."""

import pytest

from EndToEnd.support.harness import PASSWORD, PIN
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOW, FOLLOWING, SESSION, UNIX

WHOLE_LOGIN = "authenticate,setcred,open_session,reinitialize_cred,close_session"


def unlocks(machine, *answers, steps=WHOLE_LOGIN, stack=FOLLOWING, **options):
    """Whether a login that gets in unlocks the vault, which the end of its session may have locked again."""
    before = machine.alice.run("log").stdout.count(b"follow for uid 0: done")
    assert machine.log_in(stack, *answers, steps=steps, **options).is_in
    return machine.alice.run("log").stdout.count(b"follow for uid 0: done") > before


def requests(machine):
    """How often the agent has been given a login's password."""
    return machine.alice.run("log").stdout.count(b"follow")


def test_the_password_unlocks_only_once_the_host_confirms_the_login(machine):
    for steps in ["authenticate,close_session", "authenticate,delete_cred,setcred"]:
        assert machine.log_in(FOLLOWING, PASSWORD, steps=steps).is_in
    assert (machine.alice.state, requests(machine)) == ("locked", 0)
    host = machine.host()
    for step in ["setcred", "open_session", "reinitialize_cred", "refresh_cred"]:
        handle = host.start("test", "alice", PASSWORD)
        shown = host.step(handle, "authenticate") + host.step(handle, step)
        assert shown == ["Password: ", "authenticate: PAM_SUCCESS", f"{step}: PAM_SUCCESS"]
        assert machine.alice.state == "unlocked"
        machine.alice.run("lock")


def test_a_login_that_is_confirmed_three_times_follows_once(machine):
    outcome = machine.log_in([UNIX, FOLLOW + " debug", SESSION + " debug"], PASSWORD, steps=WHOLE_LOGIN)
    assert outcome.is_in and requests(machine) == 1
    assert "unlocked the vault" in outcome.log and PASSWORD not in outcome.log


def test_rule_23_failed_logins_cost_nothing(machine):
    outcome = machine.log_in(FOLLOWING, *["a guess"] * 4, steps=WHOLE_LOGIN, options=["--tries=4"])
    assert not outcome.is_in and requests(machine) == 0
    assert unlocks(machine, "a typo", PASSWORD, options=["--tries=2"]) and requests(machine) == 1


def test_a_mistyped_password_is_dropped_when_a_pin_gets_in_at_the_next_try(machine):
    machine.alice.add("pin", PIN)
    machine.tie()
    stack = ["auth sufficient MORTISE login", *FOLLOWING]
    assert machine.log_in(stack, "", "a typo", PIN, steps=WHOLE_LOGIN, options=["--tries=2"]).is_in
    assert requests(machine) == 0


@pytest.mark.slow
def test_one_miss_pauses_following_until_the_vaults_password_succeeds(machine):
    alice = machine.alice
    machine.set_accounts(ACCOUNTS, password="changed by root")
    for _ in range(4):
        assert machine.log_in(FOLLOWING, "changed by root", steps=WHOLE_LOGIN).is_in
    assert alice.is_following_paused and b"paused" in alice.run("status").stdout
    # Three misses would have earned a delay.
    assert alice.factor("password")["state"] == "ready"

    machine.set_accounts(ACCOUNTS)
    assert not unlocks(machine, PASSWORD)
    alice.run("unlock", secret=PASSWORD)
    alice.run("lock")
    assert not alice.is_following_paused
    assert unlocks(machine, PASSWORD)


def test_changing_the_vaults_password_resumes_following(machine):
    key = machine.alice.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    machine.set_accounts(ACCOUNTS, password="changed by root")
    machine.log_in(FOLLOWING, "changed by root", steps=WHOLE_LOGIN)
    assert machine.alice.is_following_paused
    machine.alice.run("passwd", "--with", "recovery", secret=key, new="changed by root")
    assert unlocks(machine, "changed by root")


def test_the_advice_after_a_miss_waits_for_a_host_that_shows_it(machine):
    machine.set_accounts(ACCOUNTS, password="changed by root")

    def is_told(**options):
        outcome = machine.log_in(FOLLOWING, "changed by root", steps=WHOLE_LOGIN, **options)
        return any("mortise passwd" in line for line in outcome.lines)

    told = [is_told(options=["--silent"]), is_told(uid=machine.alice.uid), is_told(), is_told()]
    assert told == [False, False, True, False]


def test_with_take_password_the_line_stands_above_the_module_that_checks_it(machine):
    stack = [
        FOLLOW + " take_password",
        "auth sufficient pam_unix.so try_first_pass nodelay",
        "auth required pam_deny.so",
    ]
    assert machine.log_in(stack, "a guess").lines == ["Password: ", "authenticate: PAM_AUTH_ERR"]
    assert unlocks(machine, PASSWORD, stack=stack, steps="authenticate,setcred") and requests(machine) == 1


def test_rule_23_the_follow_line_never_prompts_and_never_lets_anyone_in(machine):
    assert machine.log_in("auth [default=ok] MORTISE", PASSWORD).lines == ["authenticate: PAM_IGNORE"]
    machine.set_accounts(ACCOUNTS, password="changed by root")
    stack = ["auth optional pam_unix.so nodelay", "auth sufficient MORTISE", "auth required pam_deny.so"]
    assert machine.log_in(stack, PASSWORD).lines == ["Password: ", "authenticate: PAM_AUTH_ERR"]


def test_sudo_and_polkit_never_follow(machine):
    for service in ["sudo", "sudo-i", "polkit-1"]:
        assert machine.log_in(FOLLOWING, PASSWORD, service=service, steps=WHOLE_LOGIN).is_in
    assert (machine.alice.state, requests(machine)) == ("locked", 0)


def test_a_user_with_no_vault_logs_in_as_ever(machine):
    assert machine.log_in(FOLLOWING, PASSWORD, user="bob", steps=WHOLE_LOGIN).is_in
    assert (machine.bob.state, machine.alice.state) == ("unenrolled", "locked")


def test_a_screen_locker_follows_only_for_its_own_user(machine):
    # This takes the password as pam_unix would, which without root could check only its caller's.
    stack = ["auth required pam_exec.so expose_authtok /bin/true", FOLLOW, "auth required pam_permit.so"]
    assert machine.log_in(stack, PASSWORD, steps="authenticate,refresh_cred", uid=machine.bob.uid).is_in
    assert machine.alice.state == "locked"
    assert machine.log_in(stack, PASSWORD, steps="authenticate,refresh_cred", uid=machine.alice.uid).is_in
    assert machine.alice.state == "unlocked"


def test_rule_23_without_a_vault_or_an_agent_the_session_and_account_lines_are_ignored(machine):
    # With this control, the result of a step is the module's own.
    stack = [UNIX, FOLLOW, "session [default=ok] MORTISE", "account [default=ok] MORTISE"]

    def result(step, user):
        return machine.log_in(stack, PASSWORD, user=user, steps=f"authenticate,{step}").lines[-1].split(": ")[1]

    assert [result("open_session", user) for user in ["alice", "bob"]] == ["PAM_SUCCESS", "PAM_IGNORE"]
    assert result("acct_mgmt", "alice") == "PAM_IGNORE"
    machine.stop_agent()
    assert result("open_session", "alice") == "PAM_IGNORE"
