"""What keeps strangers, dead hosts and later policies from turning a login against the vault's owner."""

import contextlib
import json
import subprocess

import pytest

from EndToEnd.login.login_debian import debian_with_a_vault
from EndToEnd.support.harness import PASSWORD, PATIENCE, PIN, wait_until
from EndToEnd.support.login_machine import FOLLOWING, VERDICT, Machine

NEW_PASSWORD = "Quite-another-1"


@pytest.fixture
def machine(home):
    with contextlib.closing(Machine(home)) as machine:
        machine.start_agent()
        machine.give_alice_a_vault(pin=True)
        machine.stack(FOLLOWING)
        yield machine


@pytest.fixture
def debian(home):
    with debian_with_a_vault(home, pin=True) as debian:
        yield debian


@pytest.mark.slow
def test_rule_23_a_network_service_is_remote_whatever_host_it_names(machine):
    tries = machine.alice.factor("pin")["triesLeft"]
    for service in ["smtp", "dovecot", "xrdp-sesman", "cockpit", "nginx"]:
        for options in [[], ["--rhost", "127.0.0.1"]]:
            outcome = machine.log_in(VERDICT, "111111", service=service, options=options)
            assert outcome.lines == ["authenticate: PAM_AUTHINFO_UNAVAIL"]
    assert machine.alice.factor("pin")["triesLeft"] == tries
    assert machine.log_in(VERDICT + " allow_remote", PIN, service="cockpit").is_in
    assert machine.log_in(VERDICT, PIN, service="an-unknown-locker").is_in


@pytest.mark.slow
def test_rule_23_waiting_logins_crowd_out_neither_the_owner_nor_passwd(debian):
    script = "exec 3<&0; for i in $(seq 260); do su alice -c true <&3 & done; wait"
    command = debian.enter("sh", "-c", script, user="alice")
    shown = debian.folder / "shown"
    with shown.open("ab") as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
        crowd = subprocess.Popen(command, env={"PATH": "/usr/bin"}, start_new_session=True, **streams)
    try:
        # Those that found no place have gone on to the password.
        wait_until(lambda: shown.read_text().count("Password:") >= 4)
        debian.alice.run("unlock", secret=PASSWORD)
        debian.alice.run("put", "mail", input=b"hunter2")
        assert debian.alice.run("get", "mail").stdout == b"hunter2"
        assert "Mortise" not in debian.passwd(PASSWORD, NEW_PASSWORD).stdout
        debian.alice.run("unlock", secret=NEW_PASSWORD)
    finally:
        crowd.communicate(timeout=PATIENCE)


def test_any_failure_to_carry_a_password_says_that_the_vault_keeps_its_old_one(debian, home):
    debian.stop_agent()
    next(home.path.glob("vaults/*/vault.db")).write_bytes(b"damaged" * 1024)
    for log in home.path.glob("vaults/*/vault.db-*"):
        log.unlink()
    debian.start_agent()
    assert "keeps its old password" in debian.reset(NEW_PASSWORD).stdout


@pytest.mark.slow
def test_a_host_that_is_killed_while_its_password_is_stretched_unlocks_nothing(machine, home):
    alice = machine.alice
    alice.run("policy", "set", alice.policy(kdf={"memoryMiB": 128, "passes": 16}), secret=PASSWORD)
    alice.run("unlock", secret=PASSWORD)
    alice.run("lock")
    host = machine.host()
    handle = host.start("test", "alice", PASSWORD)
    host.step(handle, "authenticate")
    with home.stretching():
        print(json.dumps(["step", [handle, "setcred"], {}]), file=host.process.stdin, flush=True)
    host.kill()
    wait_until(lambda: b"follow" in alice.run("log").stdout)
    assert (alice.state, alice.is_following_paused) == ("locked", False)
    # With a miss left over, these would be three in a row, and earn a delay.
    for _ in range(2):
        alice.run("unlock", secret="not the password", status=3)
    assert alice.factor("password")["state"] == "ready"


@pytest.mark.parametrize("answer", [PASSWORD, PIN])
def test_a_session_that_is_classed_as_background_after_it_unlocked_still_locks(machine, answer):
    machine._write("etc/class", ["XDG_SESSION_CLASS=background"])
    first = ["auth sufficient MORTISE login"] if answer == PIN else []
    machine.stack([*first, "session required pam_env.so conffile=/dev/null envfile=/etc/class", *FOLLOWING])
    host = machine.host()
    handle = host.log_in(answer=answer)
    assert "XDG_SESSION_CLASS=background" in host.variables(handle) and machine.alice.state == "unlocked"
    host.step(handle, "close_session")
    assert machine.alice.state == "locked"


def test_rule_22_a_policy_that_adds_a_way_to_log_in_drops_the_ties_of_its_kinds(machine, plug_key):
    def allow(*ways):
        policy = machine.alice.policy(allowSoftwarePIN=True, unlockWith=["password", *ways])
        return machine.alice.run("policy", "set", policy, secret=PASSWORD).stderr

    plug_key()
    machine.alice.add("fido2")
    allow("fido2+pin")
    assert b"bare tap" not in machine.root.run("login", "enable", "alice").stderr
    assert b"login enable" not in allow("fido2+pin", "fido2+password")
    assert machine.log_in(VERDICT, PIN, service="sudo").is_in

    assert b"login enable" in allow("fido2+pin", "fido2")
    assert machine.log_in(VERDICT, PIN, service="sudo").result == "PAM_AUTHINFO_UNAVAIL"
    assert b"bare tap" in machine.root.run("login", "enable", "alice").stderr
    assert machine.log_in(VERDICT, service="sudo").is_in


@pytest.mark.parametrize(("event", "state"), [("lock", "locked"), ("logout", "unlocked")])
def test_a_lock_wipes_the_password_in_a_ticket_unless_a_logout_caused_it(machine, event, state):
    host = machine.host()
    earlier = host.log_in()
    handle = host.start("test", "alice", PASSWORD)
    host.step_in_child(handle, "authenticate")
    if event == "lock":
        machine.alice.run("lock")
    else:
        host.step(earlier, "close_session")
    assert machine.alice.state == "locked"
    host.step(handle, "setcred")
    assert machine.alice.state == state
