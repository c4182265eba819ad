"""Only the owner, at this machine, is offered their factors."""

import os
import shutil
import socket
import subprocess

import pytest

from EndToEnd.login.login_debian import COMMON, debian_with_a_vault
from EndToEnd.support.harness import PASSWORD, PATIENCE, PIN
from EndToEnd.support.login_machine import ACCOUNTS, VERDICT

KEY_PIN = "9182"
SKIPPING = [*COMMON["auth"][1:], "auth required MORTISE login skip_remote"]
BECOME_ALICE = "su alice -c '/usr/bin/id -un'"


@pytest.fixture
def debian(home):
    with debian_with_a_vault(home, pin=True) as debian:
        yield debian


@pytest.fixture
def key(debian, plug_key):
    key = plug_key()
    debian.alice.add("fido2")
    debian.tie()
    return key


@pytest.mark.slow
def test_rule_33_another_user_is_offered_nothing_through_su_or_sudo(debian, key):
    debian._write("etc/sudoers", ["Defaults targetpw,passwd_tries=1", "bob ALL=(ALL) ALL"])
    before = key.stats()
    for command in [["su", "alice", "-c", "true"], ["sudo", "-S", "-u", "alice", "true"]]:
        for typed, status in [(PIN, 1), ("000000", 1), (PASSWORD, 0)]:
            result = debian.run(*command, user="bob", input=typed + "\n")
            assert result.returncode == status and "PIN" not in result.stdout
    assert key.stats() == before and debian.alice.factor("pin")["triesLeft"] == 10
    debian.configure(auth=[COMMON["auth"][0] + " allow_remote", *COMMON["auth"][1:]])
    assert debian.run("su", "alice", "-c", "true", user="bob").returncode == 0


def test_a_password_gets_past_a_tied_pin_at_hosts_that_answer_once(debian):
    for command in [["sudo", "-S", "true"], ["su", "alice", "-c", "true"]]:
        for typed in [PASSWORD, PIN]:
            assert debian.run(*command, user="alice", input=typed + "\n").returncode == 0
    assert debian.alice.factor("pin")["triesLeft"] == 10


def test_rule_33_su_and_sudo_inside_an_ssh_session_wake_no_key(debian, key):
    before = key.stats()
    terminal = debian.ssh("publickey")
    terminal.shell()
    # The first two have only their ancestors to show for it, and the last only its environment.
    for command in ["env -i sudo -S /usr/bin/id -un", f"env -i {BECOME_ALICE}", "setsid -f sudo -S id -un"]:
        shown = terminal.run(f"echo {PASSWORD} | {command} 2>&1 | cat")
        assert shown.split()[-1] in ("root", "alice") and "PIN" not in shown
    assert key.stats() == before


def test_skip_remote_holds_inside_an_ssh_session_and_cannot_be_claimed(debian, key):
    debian.configure(auth=SKIPPING)
    key.control("unplug")
    terminal = debian.ssh("password").answer("assword: ", PASSWORD)
    terminal.shell()
    assert terminal.run(f"echo {PASSWORD} | sudo -S id -un").endswith("root")

    (debian.folder / "home/alice/sshd").symlink_to(shutil.which("sh"))
    for pretence in [["env", "SSH_CONNECTION=192.0.2.7 1 192.0.2.8 22", "sh"], ["/home/alice/sshd"]]:
        assert debian.run(*pretence, "-c", "sudo -S true; exit", user="alice", input=PASSWORD + "\n").returncode == 1
    # sudo asks nothing to run a command as its caller, and stays that command's parent, as root.
    (debian.folder / "home/alice/sshd").unlink()
    (debian.folder / "home/alice/sshd").symlink_to("/usr/bin/sudo")
    as_herself = ["/home/alice/sshd", "-u", "alice"]
    assert debian.run(*as_herself, "true", user="alice").returncode == 0
    assert debian.run(*as_herself, "sudo", "-S", "true", user="alice", input=PASSWORD + "\n").returncode == 1


def test_rule_33_a_directory_accounts_piped_password_goes_to_no_key(debian, plug_key):
    key = plug_key("--pin", "with letters")
    debian.alice.add("fido2", "with letters")
    debian.tie()
    debian._write("etc/shadow", [])
    attempts = key.stats()["pinAttempts"]
    assert debian.log_in(VERDICT + " with=fido2", PASSWORD, uid=debian.alice.uid).result == "PAM_AUTH_ERR"
    assert "PIN" in debian.run("su", "alice", "-c", "true", user="alice", input=PASSWORD + "\n").stdout
    assert key.stats()["pinAttempts"] == attempts


def test_rule_33_what_has_left_its_parents_is_remote_if_logind_says_so(machine):
    machine.alice.add("pin", PIN)
    machine.tie()
    (machine.folder / "run/systemd/sessions").mkdir(parents=True)
    with open("/proc/self/sessionid") as own:
        session = f"run/systemd/sessions/{own.read()}"
    for remote, result in [(0, "PAM_SUCCESS"), (1, "PAM_IGNORE")]:
        machine._write(session, ["UID=61001", f"REMOTE={remote}", "TYPE=tty"])
        assert machine.log_in(VERDICT + " skip_remote", PIN, uid=machine.alice.uid).result == result


@pytest.mark.parametrize(("caller", "result"), [("alice", "PAM_SUCCESS"), ("bob", "PAM_AUTHINFO_UNAVAIL")])
def test_rule_33_polkits_helper_service_acts_for_whoever_has_connected_to_it(machine, caller, result):
    machine.alice.add("pin", PIN)
    machine.tie()
    os.seteuid(ACCOUNTS[caller])
    try:
        ours, helpers = socket.socketpair()
    finally:
        os.seteuid(0)
    with ours, helpers:
        ours.sendall(PIN.encode() + b"\n")
        stack = machine.stack(VERDICT, "polkit-1")
        host = machine.inside("/usr/bin/python3", machine.folder / "pam_login.py", stack, "polkit-1", "alice")
        shown = subprocess.run(host, stdin=helpers, capture_output=True, text=True, timeout=PATIENCE).stdout
    assert f"authenticate: {result}" in shown


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--cred-protect"]], ids=["plain", "hidden"])
def test_rule_33_another_user_cannot_guess_at_a_keys_pin_through_the_agent(machine, plug_key, options):
    key = plug_key("--pin", KEY_PIN, *options)
    machine.alice.add("fido2", KEY_PIN)
    machine.bob.init()
    attempts = key.stats()["pinAttempts"]
    error = machine.bob.fails("refused", "factor", "add", "fido2", secret=PASSWORD, new="0000")
    assert "Another user" in error["message"] and key.stats()["pinAttempts"] == attempts
    plug_key("--pin", "1111")
    key.control("unplug")
    machine.bob.add("fido2", "1111")
