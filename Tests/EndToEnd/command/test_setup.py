"""`mortise setup` at a terminal. Tests/Machine/test_whole_desktop.py has it with systemd and a desktop."""

import contextlib
import io
import os

import pexpect
import pytest

from EndToEnd.support.harness import PASSWORD, PATIENCE
from EndToEnd.support.machine_debian import Debian
from EndToEnd.support.terminal_rig import TYPE_BACK


class Guide:
    """One run of `setup`."""

    def __init__(self, command, environment):
        self.child = pexpect.spawn(command[0], command[1:], env=environment, timeout=PATIENCE, encoding="utf-8")
        self.child.delaybeforesend = None
        self.child.logfile_read = io.StringIO()

    def decide(self, step, answer=""):
        self.child.expect(r"(?s)\n([A-Z][\w ]+)\r\n(?:  [^\n]*\n)+  (?:Go ahead|Try again)\? \[./.\]: $")
        assert self.child.match[1] == step, self.child.logfile_read.getvalue()
        self.child.sendline(answer)
        return self

    def type(self, prompt, text=PASSWORD, is_hidden=True):
        self.child.expect(f"{prompt}[^\n]*: $")
        assert not is_hidden or self.child.waitnoecho()
        self.child.sendline(text)
        return self

    def ends(self, status=0):
        self.child.expect(pexpect.EOF)
        shown = self.child.logfile_read.getvalue()
        assert self.child.wait() == status, shown
        return shown


@pytest.fixture
def guide(home):
    home.environment["HOME"] = str(home.scratch)
    return lambda *options: Guide(list(map(str, home.command("setup", *options))), home.environment)


def test_it_makes_a_vault_and_enrols_two_keys_and_a_second_run_asks_nothing(home, guide, plug_key):
    plug_key()
    run = guide().decide("Vault").type("password").type("again|Repeat")
    run.child.expect(r"(\w{4}-\w{4})\s+Keep this recovery key")
    run.type(TYPE_BACK[:20], run.child.match[1], is_hidden=False).decide("Security key").type("Password")
    run.child.expect("Enrolled")
    plug_key()
    assert "1 plugged in" in run.decide("Spare key", "y").type("Password").ends()
    assert home.kinds() == ["fido2", "fido2", "password", "recovery"]
    assert guide().ends().count(": done") == 3


def test_without_a_terminal_only_a_dry_run_works_and_it_leaves_no_trace(home, guide):
    assert b"--dry-run" in home.run("setup", status=9).stderr
    assert b"mortise init" in home.run("setup", "--dry-run").stdout
    assert not home.path.exists() and not list(home.scratch.iterdir())


def test_it_stops_if_the_vault_is_declined_and_at_ctrl_c(home, guide):
    assert "need an unlocked vault" in guide().decide("Vault", "no").ends(status=1)
    run = guide().decide("Vault")
    run.child.expect("password")
    run.child.sendintr()
    run.ends(status=130)
    assert home.state() == "unenrolled"


def test_a_step_that_fails_is_offered_again_and_named_at_the_end(vault, guide, plug_key):
    plug_key()
    run = guide().decide("Security key").type("Password", "a wrong one").decide("Security key", "n")
    assert "not finished: Security key" in run.ends(status=1)


def test_it_refuses_to_run_under_sudo(home, guide):
    home.environment["SUDO_USER"] = "alice"
    result = home.run("setup", "--dry-run", status=2 if os.geteuid() == 0 else 0)
    assert (b"as yourself" in result.stderr) == (os.geteuid() == 0)


@pytest.fixture
def debian(home, plug_key):
    """Alice has a vault and a key, and may not use sudo. No login knows of Mortise."""
    with contextlib.closing(Debian(home)) as debian:
        debian.make("install")
        debian.start_agent()
        debian.key = plug_key()
        debian.give_alice_a_vault()
        debian.alice.add("fido2")
        debian.alice.run("unlock", secret=PASSWORD)
        yield debian


def as_alice(debian, *options):
    command = debian.inside("/usr/local/bin/mortise", "setup", *options, uid=debian.alice.uid)
    return Guide(list(map(str, command)), {"PATH": "/usr/local/bin:/usr/bin", "HOME": "/nonexistent", "TERM": "dumb"})


def stack(debian):
    return (debian.stacks / "common-auth").read_text()


def test_the_login_is_tried_by_password_and_by_tap_before_it_takes_effect_and_is_undone(debian):
    stock, touches = stack(debian), debian.key.stats()["touches"]
    run = as_alice(debian).decide("Spare key").decide("Login").type("root's password.\\s+Password")
    run.type("try them.\\s+Password").child.expect("worked, and unlocked")
    run.type("root's password.\\s+Password").type("root's password.\\s+Password")
    run.child.expect("(?s)Touch your security key.*worked, and unlocked")
    assert (stack(debian), debian.key.stats()["touches"]) == (stock, touches + 1)
    assert "Login: done" in run.type("root's password.\\s+Password").ends()
    assert "pam_mortise.so login" in stack(debian) and debian.alice.state == "unlocked"

    run = as_alice(debian, "--undo").decide("Tap to log in").type("Password").decide("Login", "y").type("Password")
    run.ends()
    assert (stack(debian), debian.alice.factor("fido2")["login"]) == (stock, False)


def test_a_trial_that_fails_changes_no_login(debian):
    stock = stack(debian)
    run = as_alice(debian).decide("Spare key").decide("Login").type("root's password.\\s+Password")
    shown = run.type("try them.\\s+Password", "a wrong one").decide("Login", "n").ends(status=1)
    assert "That login failed" in shown
    assert (stack(debian), debian.alice.factor("fido2")["login"]) == (stock, False)


def test_a_vault_whose_password_is_not_the_logins_is_given_that_before_the_stack_changes(debian):
    stock, other = stack(debian), "another password"
    debian.alice.run("passwd", secret=PASSWORD, new=other)
    run = as_alice(debian).decide("Spare key").decide("Login").type("root's password.\\s+Password")
    run.type("try them.\\s+Password").child.expect("did not unlock the vault")
    run.decide("Login").type("Password", other).type("New password").type("Repeat")
    assert stack(debian) == stock
    run.type("root's password.\\s+Password").type("try them.\\s+Password").child.expect("worked, and unlocked")
    run.child.sendintr()


def test_ctrl_c_at_roots_password_leaves_echo_on(debian):
    run = as_alice(debian).decide("Spare key").decide("Login")
    run.child.expect("root's password.\\s+Password: ")
    run.child.waitnoecho()
    run.child.sendintr()
    run.child.expect("Cancelled")
    assert run.child.getecho()
    run.ends(status=130)
