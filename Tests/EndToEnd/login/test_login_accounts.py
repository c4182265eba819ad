"""What a login makes of an account that is locked, deleted or renamed."""

import shutil

import pytest

from EndToEnd.login.login_debian import debian_with_a_vault
from EndToEnd.support.harness import PASSWORD, PIN
from EndToEnd.support.login_machine import ACCOUNTS, VERDICT, User

UID = ACCOUNTS["alice"]


@pytest.fixture
def debian(home):
    with debian_with_a_vault(home, pin=True) as debian:
        yield debian


def administer(debian, command):
    result = debian.run(*command.split())
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_a_locked_account_is_offered_nothing_and_one_with_no_password_logs_in(debian):
    administer(debian, "passwd -l alice")
    assert debian.log_in(VERDICT, PIN).lines == ["authenticate: PAM_AUTHINFO_UNAVAIL"]
    assert not debian.log_in(VERDICT, PIN, uid=UID).is_in and debian.alice.state == "locked"
    assert not debian.alice.factor("pin")["login"] and b"is locked, so no" in debian.alice.run("doctor").stdout
    for command in [
        "passwd -u alice",
        "passwd -d alice",
        *(f"usermod -p {mark} alice" for mark in "* ! !! !*".split()),
    ]:
        administer(debian, command)
        assert debian.log_in(VERDICT, PIN).is_in, command


@pytest.mark.parametrize("agent", ["running", "stopped"])
def test_rule_32_a_tie_ends_with_its_account(debian, agent):
    debian.alice.run("unlock", secret=PASSWORD)
    if agent == "stopped":
        debian.stop_agent()
    administer(debian, "userdel alice")
    administer(debian, f"useradd --uid {UID} alice")
    if agent == "stopped":
        debian.start_agent()
    assert debian.log_in(VERDICT, PIN).lines == ["authenticate: PAM_IGNORE"]
    assert debian.alice.state == "locked"
    assert not debian.alice.factor("pin")["login"]
    assert b"an earlier account" in debian.alice.run("doctor").stdout
    assert b"an earlier account" in debian.root.run("login", "enable", "alice").stderr
    assert b"an earlier account" not in debian.alice.run("doctor").stdout


def test_rule_32_a_tie_outlasts_a_copy_of_the_machine_that_keeps_no_times(debian):
    debian._write(
        "etc/passwd-",
        ["root:x:0:0::/root:/bin/sh"],
    )
    debian.stop_agent()
    debian.start_agent()
    assert debian.log_in(VERDICT, PIN).is_in


def test_rule_32_a_tie_outlasts_other_changes_to_the_accounts(debian):
    for command in ["useradd carol", "usermod --comment Alice alice", "userdel carol"]:
        administer(debian, command)
    assert debian.reset("changed by root").returncode == 0
    # As an editor leaves it for a moment.
    accounts = (debian.folder / "etc/passwd").read_text()
    (debian.folder / "etc/passwd").write_text("")
    debian.stop_agent()
    debian.start_agent()
    (debian.folder / "etc/passwd").write_text(accounts)
    assert debian.log_in(VERDICT, PIN).is_in


@pytest.mark.slow
def test_a_name_that_needs_escaping_has_its_tie_too(machine):
    name = "jos\u00e9@example.org"
    machine.set_accounts(ACCOUNTS | {name: 61005})
    user = User(machine, 61005)
    user.init(allowSoftwarePIN=True)
    user.add("pin", PIN)
    machine.tie(name)
    assert machine.log_in(VERDICT, PIN, user=name).is_in


def test_a_tie_that_has_no_record_yet_gets_one_when_the_agent_first_starts(debian):
    debian.stop_agent()
    shutil.rmtree(debian.home.path / "ties")
    debian.start_agent()
    assert debian.log_in(VERDICT, PIN).is_in
    # After that, a record that root removes by hand stays removed.
    debian.stop_agent()
    (debian.home.path / f"ties/{UID}-alice").unlink()
    debian.start_agent()
    assert debian.log_in(VERDICT, PIN).result == "PAM_IGNORE" and not debian.alice.factor("pin")["login"]


def test_a_vault_that_cannot_be_opened_brings_back_nobody_elses_tie(debian):
    debian.bob.init()
    debian.stop_agent()
    shutil.rmtree(debian.home.path / "ties")
    shutil.rmtree(debian.home.path / f"device/{ACCOUNTS['bob']}-bob")
    debian.start_agent()
    assert debian.log_in(VERDICT, PIN).is_in
    debian.stop_agent()
    (debian.home.path / f"ties/{UID}-alice").unlink()
    debian.start_agent()
    assert debian.log_in(VERDICT, PIN).result == "PAM_IGNORE"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "uid"), [("alicia", UID), ("alice", 61003)], ids=["renamed", "renumbered"])
def test_a_renamed_account_is_told_of_its_vault_and_root_can_assign_it(machine, name, uid):
    machine.alice.add("pin", PIN)
    machine.tie()
    machine.alice.run("unlock", secret=PASSWORD)
    machine.alice.run("put", "mail", input=b"hunter2")
    machine.alice.run("doc", "put", "scan", input=b"a passport")
    machine.bob.init()
    command = ["vaults", "assign", f"{UID}-alice"]
    machine.root.fails("refused", *command, "root")

    machine.set_accounts({"root": 0, "bob": ACCOUNTS["bob"], name: uid})
    heir, advice = User(machine, uid), " ".join([*command, name])
    assert advice in heir.fails("unenrolled", "ls")["hint"]
    assert all(advice.encode() in heir.run(each, status=None).stdout for each in ["status", "doctor"])
    note = machine.root.run("vaults").stderr
    assert b"vaults assign" in note and b"destroy" not in note
    heir.fails("refused", *command, name)
    machine.root.fails("failed", *command, "bob")
    machine.root.fails("badInput", "vaults", "assign", "1-nobody", name)

    machine.root.run(*command, name)
    assert heir.state == "locked" and machine.log_in(VERDICT, PIN, user=name).result == "PAM_IGNORE"
    heir.run("unlock", "--with", "pin", secret=PIN)
    assert (heir.get("mail"), heir.run("doc", "get", "scan").stdout) == (b"hunter2", b"a passport")
    assert b"enrolled pin" in heir.run("log").stdout and machine.home.files(f"device/{UID}-alice") == {}
    machine.tie(name)
    assert machine.log_in(VERDICT, PIN, user=name).is_in
