"""Plugins under the system agent: whom they run as, which are trusted, and logging in with one."""

import os
import shutil

import pytest

from EndToEnd.plugins.plugin_rig import TOKEN, VARIABLES, Puppet, encoded, install
from EndToEnd.support.harness import PASSWORD, PIN, RELEASE
from EndToEnd.support.login_machine import ACCOUNTS, UNIX, VERDICT

ALICE, BOB, PLUGDEV = ACCOUNTS["alice"], ACCOUNTS["bob"], 61100
WITH_FALLBACK = ["auth sufficient MORTISE login", UNIX]


@pytest.fixture
def token(machine):
    """The file of Alice's token, which is not yet tied. Her vault is locked."""
    stick = machine.folder / "stick"
    stick.mkdir(mode=0o700)
    os.chown(stick, ALICE, ALICE)
    install(machine.home, TOKEN, "token")
    machine.alice.run("factor", "add", "token", "--option", f"folder={stick}", secret=PASSWORD)
    [token] = stick.iterdir()
    return token


def test_a_shell_plugin_logs_in_and_unlocks_once_it_is_tied(machine, token):
    assert token.stat().st_uid == ALICE
    assert machine.log_in(VERDICT).result == "PAM_IGNORE"
    machine.tie()
    assert machine.alice.state == "locked"
    assert machine.log_in(VERDICT).lines == ["authenticate: PAM_SUCCESS"]
    assert machine.alice.state == "unlocked"
    assert machine.log_in(VERDICT, user="bob").result == "PAM_IGNORE"


def test_a_wrong_token_lets_nobody_in_and_an_absent_one_leaves_it_to_the_password(machine, token):
    machine.tie()
    token.write_bytes(os.urandom(32))
    assert machine.log_in(VERDICT).result == "PAM_AUTH_ERR"
    token.unlink()
    assert machine.log_in(VERDICT).result == "PAM_AUTHINFO_UNAVAIL"
    assert machine.log_in(WITH_FALLBACK, PASSWORD).lines == ["Password: ", "authenticate: PAM_SUCCESS"]
    assert machine.alice.state == "locked"


def test_at_a_login_a_plugin_runs_as_the_owner_with_her_groups_and_five_variables(machine):
    with open(machine.folder / "etc/group", "a") as groups:
        groups.write(f"plugdev:x:{PLUGDEV}:alice\nothers:x:{PLUGDEV + 1}:bob\n")
    puppet = Puppet(machine.home, prompt="Code")
    machine.alice.add("puppet", PIN)
    machine.tie()
    puppet.upgrade()
    outcome = machine.log_in(VERDICT, PIN, env={"HOME": "/elsewhere", "EXTRA": "1"})
    assert outcome.lines == ["[puppet] Code: ", "authenticate: PAM_SUCCESS"]
    for operation in ("describe", "probe", "derive"):
        assert puppet.noted("identity", operation)[-1] == [[ALICE] * 3, [ALICE] * 3, [ALICE, PLUGDEV]]
        assert puppet.noted("descriptors", operation)[-1] == [0, 1, 2]
        assert f"user {encoded('alice')}\n" in puppet.noted("request", operation)[-1]
        environment = puppet.noted("environment", operation)[-1]
        assert environment.keys() == VARIABLES
        assert [environment[name] for name in ("USER", "HOME", "XDG_RUNTIME_DIR")] == [
            "alice",
            "/",
            f"/run/user/{ALICE}",
        ]


def test_a_broken_plugin_lets_nobody_in_and_keeps_nobody_out(machine):
    puppet = Puppet(machine.home)
    machine.alice.add("puppet")
    machine.tie()
    for acts in ([["exit", 0]], [["send", "done"], ["exit", 0]]):
        puppet.script(derive=acts)
        assert not machine.log_in(VERDICT).is_in
        assert machine.log_in(WITH_FALLBACK, PASSWORD).is_in
    puppet.script(derive=[["fork"], ["hang"]])
    outcome = machine.log_in(["auth sufficient MORTISE login timeout=2", UNIX], PASSWORD)
    assert outcome.is_in and "Password: " in outcome.lines and puppet.noted("hanging")
    puppet.await_end()
    assert machine.alice.state == "locked"


def test_root_destroying_a_vault_has_its_plugin_forget_as_the_owner(machine):
    puppet = Puppet(machine.home)
    machine.alice.add("puppet")
    machine.root.run("destroy", "--yes", "--user", "alice")
    assert [identity[0] for identity in puppet.noted("identity", "forget")] == [[ALICE] * 3]


def test_the_kit_runs_a_plugin_as_its_caller_and_not_in_the_system_agent(machine):
    puppet = Puppet(machine.home)
    shutil.copy(RELEASE / "mortised", machine.folder)
    machine.bob.run("plugin", "check", puppet.path)
    assert {tuple(identity[0]) for identity in puppet.noted("identity")} == {(BOB,) * 3}


@pytest.mark.slow
def test_a_plugin_that_anyone_but_root_can_change_is_refused_and_never_run(machine):
    puppet = Puppet(machine.home)
    machine.alice.add("puppet")
    machine.tie()
    shelf = machine.folder / "shelf"
    shelf.mkdir()
    shelf.chmod(0o755)

    def is_refused_for(part, mode=0o755, owner=0):
        puppet.script()
        original = part.stat().st_mode
        os.chown(part, owner, ALICE)
        part.chmod(mode)
        message = machine.alice.fails("unavailable", "unlock", "--with", "puppet")["message"]
        assert f"other than root can change {part}." in message
        assert message in machine.alice.run("factor", "kinds").stdout.decode()
        assert not machine.log_in(VERDICT).is_in
        assert not puppet.noted("pid")
        os.chown(part, 0, 0)
        part.chmod(original)
        machine.alice.run("unlock", "--with", "puppet")

    for part in (puppet.path, puppet.path.parent):
        is_refused_for(part, owner=ALICE)
        is_refused_for(part, mode=0o775)
        is_refused_for(part, mode=0o757)
    is_refused_for(puppet.path.parent, mode=0o1777)
    is_refused_for(machine.home.path.parent, owner=BOB)

    target = puppet.path.rename(shelf / "program")
    puppet.path.symlink_to(os.path.relpath(target, puppet.path.parent))
    for part in (target, shelf):
        is_refused_for(part, owner=BOB)
        is_refused_for(part, mode=0o757)


def test_a_plugin_folder_that_others_may_add_to_is_refused_even_for_a_link(machine):
    puppet = Puppet(machine.home)
    puppet.path.symlink_to(puppet.path.rename(machine.folder / "program"))
    assert "puppet" in {kind["kind"] for kind in machine.alice.json("factor", "kinds")["kinds"] if not kind["problem"]}
    puppet.path.parent.chmod(0o1777)
    assert (
        "other than root" in machine.alice.fails("unavailable", "factor", "add", "puppet", secret=PASSWORD)["message"]
    )
