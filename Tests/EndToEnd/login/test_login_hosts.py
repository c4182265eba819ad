"""Debian's own login, su, sshd and sudo."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from EndToEnd.login.login_debian import debian_with_a_vault
from EndToEnd.login.login_impostor import DONE, Impostor, hello
from EndToEnd.support.harness import PASSWORD, PIN, wait_until

TOUCH = "Touch your security key."
LOCAL_HOSTS = [("login alice", "root"), ("su - alice", "alice")]
# In this stack wrong passwords reach the follow line too.
ABOVE_UNIX = [
    "auth sufficient MORTISE login",
    "auth optional MORTISE take_password",
    "auth sufficient pam_unix.so try_first_pass nodelay",
    "auth required pam_deny.so",
]


@pytest.fixture
def debian(home):
    with debian_with_a_vault(home) as debian:
        debian.alice.run("unlock", "--with", "recovery", secret=debian.recovery_key)
        debian.alice.run("put", "mail", input=b"hunter2")
        debian.alice.run("lock")
        yield debian


@pytest.fixture
def key(debian, plug_key):
    key = plug_key()
    debian.alice.add("fido2")
    debian.tie()
    return key


@pytest.mark.parametrize(("host", "user"), LOCAL_HOSTS)
def test_a_tap_logs_in_get_needs_no_prompt_and_logging_out_locks(debian, key, host, user):
    terminal = debian.terminal(host, user)
    assert TOUCH in terminal.shell()
    assert terminal.run("id -un; mortise get mail") == "alice\r\nhunter2"
    terminal.log_out()
    assert debian.alice.state == "locked"


@pytest.mark.parametrize(("host", "user"), LOCAL_HOSTS)
def test_without_the_key_the_password_unlocks_and_killing_the_host_locks(debian, key, host, user):
    key.control("unplug")
    terminal = debian.terminal(host, user).answer("Password: ", PASSWORD)
    terminal.shell()
    assert terminal.run("mortise get mail") == "hunter2"
    os.kill(debian.program_at(terminal), signal.SIGKILL)
    wait_until(lambda: debian.alice.state == "locked")


@pytest.mark.parametrize("method", ["password", "keyboard-interactive"])
def test_a_password_login_over_ssh_unlocks_and_leaves_nothing_in_the_environment(debian, method):
    terminal = debian.ssh(method).answer("assword: ", PASSWORD)
    terminal.shell()
    assert terminal.run("mortise get mail") == "hunter2"
    environment = terminal.run("env")
    assert "USER=alice" in environment and "MORTISE" not in environment and PASSWORD not in environment
    terminal.log_out()
    wait_until(lambda: debian.alice.state == "locked")


def test_an_ssh_key_unlocks_nothing_but_its_session_holds_the_vault_open(debian):
    remote = debian.ssh("publickey")
    remote.shell()
    assert debian.alice.state == "locked"
    assert debian.su(PASSWORD).returncode == 0
    assert remote.run("mortise get mail") == "hunter2"
    remote.log_out()
    wait_until(lambda: debian.alice.state == "locked")


def test_a_wrong_password_is_not_tried_when_an_ssh_key_then_gets_in(debian):
    debian.configure(auth=ABOVE_UNIX)
    debian.ssh("password,publickey", options="-o NumberOfPasswordPrompts=1").answer("assword: ", "a typo").shell()
    assert b"follow" not in debian.alice.run("log").stdout
    for method in ["password", "keyboard-interactive"]:
        terminal = debian.ssh(method).answer("assword: ", PASSWORD)
        terminal.shell()
        assert terminal.run("mortise get mail && mortise lock 2>/dev/null") == "hunter2"


@pytest.mark.slow
def test_rule_23_fifty_failed_ssh_logins_leave_every_counter_untouched_and_never_wake_the_key(debian, key):
    alice = debian.alice
    alice.add("pin", PIN)
    debian.tie()
    debian.configure(auth=ABOVE_UNIX)

    def counters():
        return key.stats(), alice.json("status"), alice.run("log").stdout, debian.home.files("vaults")

    before = counters()
    for method in ["password", "keyboard-interactive"]:
        terminal = debian.ssh(method, options="-o NumberOfPasswordPrompts=25")
        for guess in range(25):
            terminal.answer("assword: ", f"{guess:06}")
        assert terminal.finish()[0] == 255
    assert counters() == before
    debian.ssh("keyboard-interactive").answer("assword: ", PASSWORD).shell()
    assert alice.state == "unlocked"


def test_rule_22_an_enrolment_that_root_did_not_tie_never_passes_sudo(debian, plug_key):
    key = plug_key()
    debian.alice.add("fido2")
    debian.alice.add("pin", PIN)
    before = key.stats()
    status, shown = debian.terminal("sudo id -un", "alice").answer("password for alice: ", PIN).finish()
    assert status == 1 and "root" not in shown and key.stats() == before

    debian.tie()
    status, shown = debian.terminal("sudo id -un", "alice").finish()
    assert status == 0 and shown.split() == [*TOUCH.split(), "root"]
    assert debian.alice.state == "locked"


def test_ctrl_c_ends_sudos_wait_for_a_touch(debian, key):
    key.control("touch off")
    terminal = debian.terminal("sudo id -un", "alice")
    terminal.expect_exact(TOUCH)
    wait_until(lambda: key.stats()["waiting"] and is_watching_for_ctrl_c(debian.program_at(terminal)))
    terminal.sendintr()
    # The key's own time-out would be no cancellation.
    wait_until(lambda: key.stats()["cancels"] > 0)


def is_watching_for_ctrl_c(pid):
    blocked = re.search(r"SigBlk:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(blocked, 16) >> (signal.SIGINT - 1) & 1


def test_sudo_neither_unlocks_nor_locks(debian):
    for state in ["locked", "unlocked"]:
        for command in ["sudo -u alice -g alice true", "sudo true", "sudo -i true"]:
            assert debian.run(*command.replace("sudo", "sudo -S").split(), user="alice", input=PASSWORD).returncode == 0
            assert debian.alice.state == state
        debian.alice.run("unlock", secret=PASSWORD)


def test_another_users_login_neither_reads_unlocks_nor_locks_the_vault(debian):
    def visit():
        terminal = debian.terminal("login bob").answer("Password: ", PASSWORD)
        terminal.shell()
        assert "There is no vault" in terminal.run("mortise get mail; mortise lock")
        terminal.log_out()

    visit()
    assert debian.alice.state == "locked"
    debian.alice.run("unlock", secret=PASSWORD)
    visit()
    assert debian.alice.state == "unlocked"


BROKEN_AGENTS = {
    "hung after its greeting": [hello()],
    "of another version": [hello(2), DONE],
    "sending rubbish": [random.Random(2).randbytes(4096)],
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["stopped", "hung", *BROKEN_AGENTS])
def test_rule_23_with_a_broken_agent_the_password_logs_in_and_nothing_else_does(debian, key, fault):
    debian.configure("timeout=1")

    def check():
        assert debian.su("not the password").returncode == 1
        assert debian.su(PASSWORD, "id -un").stdout.endswith("alice\n")
        debian.terminal("login alice").answer("Password: ", PASSWORD).shell()
        debian.ssh("keyboard-interactive").answer("assword: ", PASSWORD).shell()

    if fault == "hung":
        debian.agent.send_signal(signal.SIGSTOP)
    else:
        debian.stop_agent()
    if fault not in BROKEN_AGENTS:
        return check()
    debian.socket.unlink()
    with Impostor(debian.socket, lambda: BROKEN_AGENTS[fault]):
        check()
