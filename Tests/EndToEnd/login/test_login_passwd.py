"""The password line and passwords that drift apart, through Debian's passwd."""

import os
import signal

import pytest

from EndToEnd.login.login_debian import debian_with_a_vault
from EndToEnd.support.harness import PASSWORD, wait_until
from EndToEnd.support.login_machine import PASSCODE

NEW = "Quite-another-1"
TEMPORARY = "Set-by-root-22"
ADVICE = "Run `mortise passwd`"


@pytest.fixture
def debian(home):
    with debian_with_a_vault(home) as debian:
        yield debian


def opens(debian, password):
    return debian.alice.run("unlock", secret=password, status=None).returncode == 0


def follows(debian, password):
    debian.alice.run("lock")
    result = debian.su(password, "mortise status")
    assert result.returncode == 0, result.stdout
    return "unlocked" in result.stdout


def misses(debian):
    return debian.alice.run("log").stdout.count(b"wrong secret")


def test_passwd_carries_the_wrapper_along_and_leaves_the_lock_state(debian):
    result = debian.passwd(PASSWORD, NEW)
    assert result.returncode == 0 and "Mortise" not in result.stdout
    assert debian.alice.state == "locked"
    assert follows(debian, NEW) and not opens(debian, PASSWORD)


def test_a_wrong_old_password_or_a_refused_new_one_leaves_the_vault_untouched(debian):
    before = debian.alice.run("log").stdout
    for old, new in [("not the password", NEW)] * 4 + [(PASSWORD, "a")]:
        assert debian.passwd(old, new).returncode != 0
    assert debian.alice.run("log").stdout == before
    assert follows(debian, PASSWORD)


def test_a_change_that_the_account_did_not_take_leaves_the_vault_untouched(debian):
    # With this stack the line is reached after a failure, and with /etc read-only there is one.
    debian.configure(password=["password required pam_unix.so", "password optional MORTISE"])
    assert debian.run("mount", "-n", "-o", "remount,bind,ro", "/etc").returncode == 0
    result = debian.passwd(PASSWORD, NEW)
    assert result.returncode != 0 and "Retype" in result.stdout
    assert b"carry" not in debian.alice.run("log").stdout and opens(debian, PASSWORD)


def test_the_vault_follows_though_passwd_and_the_last_session_are_killed(debian):
    terminal = debian.terminal("su - alice")
    terminal.shell()
    terminal.sendline("exec passwd")
    terminal.answer("Current password: ", PASSWORD).answer("New password: ", NEW)
    with debian.home.stretching():
        terminal.answer("Retype new password: ", NEW)
    su = debian.program_at(terminal)
    with open(f"/proc/{su}/task/{su}/children") as children:
        for pid in [int(children.read()), su]:
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: b"carry" in debian.alice.run("log").stdout)
    assert debian.alice.state == "locked" and follows(debian, NEW)


def test_a_change_that_a_hung_agent_reads_after_passwd_has_given_up_is_still_made(debian):
    debian.configure("timeout=1")
    debian.agent.send_signal(signal.SIGSTOP)
    result = debian.passwd(PASSWORD, NEW)
    assert result.returncode == 0 and "could not confirm" in result.stdout
    debian.agent.send_signal(signal.SIGCONT)
    wait_until(lambda: b"carry" in debian.alice.run("log").stdout)
    assert opens(debian, NEW)


def test_an_agent_killed_in_mid_change_leaves_the_old_password_and_the_next_login_says_how_to_mend_it(debian):
    terminal = debian.terminal("passwd", "alice").answer("Current password: ", PASSWORD).answer("New password: ", NEW)
    with debian.home.stretching():
        terminal.answer("Retype new password: ", NEW)
    debian.stop_agent()
    status, shown = terminal.finish()
    assert status == 0 and "could not confirm" in shown
    debian.start_agent()
    assert ADVICE in debian.su(NEW).stdout
    debian.alice.run("passwd", secret=PASSWORD, new=NEW)
    assert follows(debian, NEW)


def test_without_an_agent_the_account_changes_and_passwd_says_that_the_vault_did_not(debian):
    debian.stop_agent()
    result = debian.passwd(PASSWORD, NEW)
    assert result.returncode == 0 and "could not reach" in result.stdout
    assert debian.su(NEW).returncode == 0


@pytest.mark.slow
def test_after_roots_reset_the_user_is_told_once_and_ten_logins_later_the_old_password_has_no_delay(debian):
    result = debian.reset(TEMPORARY)
    assert result.returncode == 0 and "alice can change it with `mortise passwd`" in result.stdout
    # Nobody is there to read it when root's scripts use su.
    assert ADVICE not in debian.run("su", "alice", "-c", "true").stdout
    assert ADVICE in debian.terminal("login alice").answer("Password: ", TEMPORARY).shell()
    for _ in range(10):
        result = debian.su(TEMPORARY)
        assert result.returncode == 0 and "Mortise" not in result.stdout
    assert misses(debian) == 1 and opens(debian, PASSWORD)
    assert "Mortise" not in debian.su(TEMPORARY).stdout

    debian.alice.run("passwd", secret=PASSWORD, new=TEMPORARY)
    assert follows(debian, TEMPORARY)
    debian.reset(NEW)
    assert ADVICE in debian.ssh("keyboard-interactive").answer("assword: ", NEW).shell()


def test_someone_who_only_taps_hears_of_a_reset_too(debian, plug_key):
    plug_key()
    debian.alice.add("fido2")
    debian.tie()
    debian.reset(TEMPORARY)
    taps = [debian.run("su", "-", "alice", "-c", "true", user="alice") for _ in range(2)]
    assert [ADVICE in tap.stdout for tap in taps] == [True, False]


def test_a_reset_to_the_same_password_troubles_nobody(debian):
    assert debian.run("chpasswd", input=f"alice:{PASSWORD}\n").returncode == 0
    result = debian.su(PASSWORD, "mortise status")
    assert "unlocked" in result.stdout and ADVICE not in result.stdout


def test_going_back_to_the_vaults_password_resumes_following(debian):
    debian.reset(TEMPORARY)
    assert not follows(debian, TEMPORARY)
    result = debian.passwd(TEMPORARY, PASSWORD)
    assert result.returncode == 0 and "Mortise" not in result.stdout
    assert follows(debian, PASSWORD)


def test_changes_between_passwords_that_are_not_the_vaults_never_earn_a_delay(debian):
    debian.reset(TEMPORARY)
    for old, new in [(TEMPORARY, NEW), (NEW, TEMPORARY)] * 2:
        result = debian.passwd(old, new)
        assert result.returncode == 0 and "could not change" in result.stdout and ADVICE in result.stdout
    assert misses(debian) == 2 and opens(debian, PASSWORD)


def test_a_password_that_is_too_short_for_the_vault_changes_the_account_alone(debian):
    debian.alice.run("policy", "set", debian.alice.policy(minPasswordLength=20), secret=PASSWORD)
    result = debian.passwd(PASSWORD, NEW)
    assert result.returncode == 0 and "at least 20 characters" in result.stdout
    assert misses(debian) == 0 and opens(debian, PASSWORD)


def test_a_main_way_of_two_factors_is_left_to_mortise_passwd(debian, plug_key):
    key = plug_key()
    debian.alice.add("fido2")
    debian.alice.run("policy", "set", debian.alice.policy(unlockWith=["fido2+password"]), secret=PASSWORD)
    before = key.stats()
    result = debian.passwd(PASSWORD, NEW)
    assert result.returncode == 0 and "fido2+password" in result.stdout and ADVICE in result.stdout
    assert key.stats() == before and misses(debian) == 0 and opens(debian, PASSWORD)


def test_a_user_with_no_vault_or_one_without_a_password_hears_nothing(debian):
    assert "Mortise" not in debian.passwd(PASSWORD, NEW, "bob").stdout
    debian.bob.init(new=PASSCODE, signIn="sso")
    for result in [debian.passwd(NEW, TEMPORARY, "bob"), debian.reset(NEW, "bob")]:
        assert result.returncode == 0 and "Mortise" not in result.stdout
    debian.bob.run("unlock", secret=PASSCODE)


@pytest.mark.parametrize("host", ["login", "ssh"])
def test_an_expired_password_that_is_changed_during_a_login_still_unlocks(debian, host):
    assert debian.run("chage", "-d", "0", "alice").returncode == 0
    terminal = debian.terminal("login alice") if host == "login" else debian.ssh("keyboard-interactive")
    terminal.answer("assword: ", PASSWORD).answer("Current password: ", PASSWORD)
    terminal.answer("New password: ", NEW).answer("Retype new password: ", NEW).shell()
    assert (debian.alice.state, misses(debian)) == ("unlocked", 0)
    assert "MORTISE" not in terminal.run("env") and opens(debian, NEW)
