"""An encrypted home, through real PAM stacks and a system agent."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest

from EndToEnd.folders.folder_rig import ALICE, encrypt_home, give_homes, is_encrypted, is_readable, make_folder, states
from EndToEnd.managed.managed_rig import FleetMachine
from EndToEnd.plugins.plugin_rig import TOKEN, install
from EndToEnd.support.harness import PASSWORD, wait_until
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOWING, SESSION, Machine
from EndToEnd.support.terminal_rig import Terminal

BACKUP = ".mortise-vault.backup"
RESET = "a password that root chose"
TRY_AGAIN = "Press Enter to try again"
WHOLE_LOGIN = "authenticate,setcred,open_session"
LOOK = "session optional pam_exec.so stdout /bin/ls {}"


@pytest.fixture
def machine(home, disk):
    with contextlib.closing(Machine(home)) as machine:
        machine.alices_home = give_homes(machine, disk)
        machine.stack(FOLLOWING)
        machine.start_agent()
        yield machine


@pytest.fixture
def folder(machine):
    """Alice's encrypted home, while she is logged out."""
    machine.alice.recovery_key = machine.alice.init()
    machine.alice.run("put", "mail", input=b"hunter2")
    machine.alice.run("lock")
    encrypt_home(machine)
    return machine.alices_home


def first_program_sees_letter(machine, *answers, **options):
    """Logs in, and lists the home in a last session line. Returns whether that saw the letter, and the output."""
    stack = [*FOLLOWING, LOOK.format(machine.alices_home)]
    lines = machine.log_in(stack, *answers, steps=f"{WHOLE_LOGIN},close_session", **options).lines
    assert "open_session: PAM_SUCCESS" in lines, lines
    return "letter" in lines[: lines.index("open_session: PAM_SUCCESS")], "\n".join(lines)


def reset_password(machine):
    passwd = (machine.folder / "etc/passwd").read_text()
    machine.set_accounts(ACCOUNTS, RESET)
    (machine.folder / "etc/passwd").write_text(passwd)


def test_a_login_opens_it_before_the_first_program_and_the_logout_locks_it(machine, folder):
    assert is_encrypted(folder) and not is_readable(folder) and folder.stat().st_uid == ALICE
    assert first_program_sees_letter(machine, PASSWORD)[0]
    assert not is_readable(folder)


def test_with_wait_a_typo_gets_another_try_but_a_scripts_does_not(machine):
    machine.alice.init()
    machine.alice.run("lock")
    for verb in ["create", "decrypt"]:
        words = ["folder", verb, "--home", "alice", "--wait"]
        machine.root.fails("wrongSecret", *words, secret="a typo")
        with contextlib.closing(Terminal(machine.root, *words)) as terminal:
            assert "Wrong password" in terminal.answer("Password", "a typo").answer("Password", PASSWORD).ends()
        assert is_encrypted(machine.alices_home) == (verb == "create")


@pytest.mark.slow
def test_with_wait_a_delay_does_not_end_the_tries(machine):
    machine.alice.init()
    with contextlib.closing(Terminal(machine.root, "folder", "create", "--home", "alice", "--wait")) as terminal:
        for _ in range(3):
            terminal.answer("Password", "a typo")
        terminal.awaits(TRY_AGAIN)
        wait_until(lambda: machine.alice.factor("password")["retryAfter"] is None)
        terminal.child.sendline()
        assert "must wait" in terminal.answer("Password", PASSWORD).ends()
    assert is_encrypted(machine.alices_home)


def test_with_wait_a_factor_that_asks_nothing_is_tried_again_only_after_enter(machine):
    machine.alice.init()
    stick = machine.folder / "stick"
    stick.mkdir()
    os.chown(stick, ALICE, ALICE)
    install(machine.home, TOKEN, "token")
    machine.alice.run("factor", "add", "token", "--option", f"folder={stick}", secret=PASSWORD)
    machine.alice.run("policy", "set", machine.alice.policy(unlockWith=["password", "token+password"]), secret=PASSWORD)
    [token] = stick.iterdir()
    right = token.read_bytes()
    token.write_bytes(bytes(len(right)))
    words = ["folder", "create", "--home", "alice", "--wait", "--with", "token+password"]
    with contextlib.closing(Terminal(machine.root, *words)) as terminal:
        terminal.awaits(TRY_AGAIN)
        token.write_bytes(right)
        terminal.child.sendline()
        assert terminal.answer("Password", PASSWORD).ends().count("not this vault's") == 1
    assert is_encrypted(machine.alices_home)


def test_a_tap_opens_it(machine, folder, plug_key):
    plug_key()
    machine.alice.add("fido2")
    machine.tie()
    stack = ["auth required MORTISE login", SESSION, LOOK.format(folder)]
    assert "letter" in machine.log_in(stack, steps=WHOLE_LOGIN).lines


def test_rule_36_it_waits_for_the_last_logout_through_locks_and_restarts(machine, folder, disk):
    host = machine.host()
    first, second = host.log_in(), host.log_in()
    other = make_folder(machine.alice, disk)
    machine.alice.run("lock")
    assert is_readable(folder) and not is_readable(other)
    host.step(first, "close_session")
    for how in [signal.SIGTERM, signal.SIGKILL]:
        machine.home.kill_agent(how)
        machine.start_agent()
        assert states(machine.alice) == {"alice": "unlocked", "Private": "locked"}
    host.step(second, "close_session")
    assert not is_readable(folder)


@pytest.mark.slow
def test_it_locks_when_the_session_is_killed_even_while_no_agent_runs(machine, folder):
    for has_agent in [True, False]:
        host = machine.host()
        host.log_in()
        if not has_agent:
            machine.stop_agent()
        host.kill()
        if not has_agent:
            machine.start_agent()
        wait_until(lambda: "letter" not in os.listdir(folder))


@pytest.mark.slow
def test_rule_34_a_refused_login_leaves_folders_as_they_were(machine, folder, disk):
    host = machine.host()

    def refused_login():
        handle = host.start("test", "alice", PASSWORD)
        for step in ["authenticate", "setcred"]:
            host.step(handle, step)
        assert machine.alice.state == "unlocked"
        host.end(handle, 7)
        assert machine.alice.state == "locked"

    refused_login()
    assert not is_readable(folder)
    host.log_in()
    other = make_folder(machine.alice, disk)
    machine.alice.run("lock", "--screen")
    refused_login()
    assert is_readable(other)


@pytest.mark.slow
def test_after_a_password_reset_the_login_offers_the_vaults_password_and_then_the_recovery_key(machine, folder):
    reset_password(machine)
    is_open, shown = first_program_sees_letter(machine, RESET, PASSWORD)
    assert is_open and "Vault password" in shown and "Recovery key" not in shown
    is_open, shown = first_program_sees_letter(machine, RESET, "", machine.alice.recovery_key)
    assert is_open and "Recovery key" in shown
    is_open, shown = first_program_sees_letter(machine, RESET, "", "")
    assert not is_open and "mortise unlock" in shown
    assert "wrong secret" not in machine.alice.run("log").stdout.decode().split("by recovery")[-1]


@pytest.mark.parametrize("options", [{}, {"options": ["--rhost", "192.0.2.1"]}], ids=["no answer", "remote"])
def test_rule_33_a_login_that_cannot_be_asked_is_told_what_to_run(machine, folder, options):
    reset_password(machine)
    is_open, shown = first_program_sees_letter(machine, RESET, *([PASSWORD] if options else []), **options)
    assert not is_open and "Your home folder is locked. Run `mortise unlock`" in shown
    assert ("Vault password" in shown) == (not options)


def test_without_the_device_key_the_recovery_key_opens_it(machine, folder):
    machine.stop_agent()
    shutil.rmtree(machine.home.path / "device")
    machine.start_agent()
    is_open, shown = first_program_sees_letter(machine, PASSWORD, machine.alice.recovery_key)
    assert is_open and "mortise recover" in shown and "Vault password" not in shown
    assert not is_readable(folder)


def reinstall(machine):
    machine.stop_agent()
    shutil.rmtree(machine.home.path)
    machine.start_agent()


@pytest.mark.slow
def test_rule_37_a_reinstall_costs_only_the_recovery_key_typed_once(machine, folder):
    host = machine.host()
    login = host.log_in()
    machine.alice.run("put", "bank", input=b"written just before the logout")
    host.step(login, "close_session")
    reinstall(machine)

    assert "mortise folder recover ~" in first_program_sees_letter(machine, PASSWORD)[1]
    machine.alice.environment["HOME"] = str(folder)
    assert b"folder recover" in machine.alice.run("status").stderr
    command = machine.alice.command
    machine.alice.command = lambda *words: ["/usr/bin/setpriv", f"--reuid={ALICE}", *command(*words)]
    with contextlib.closing(Terminal(machine.alice, "folder", "recover", folder)) as terminal:
        terminal.answer("Recovery key", machine.alice.recovery_key)
        terminal.child.expect(r"Restore that now\? \[Y/n\]: ")
        terminal.child.sendline("")
        terminal.answer("New password", PASSWORD).answer("Repeat the new password", PASSWORD).ends()
    machine.alice.command = command
    assert (machine.alice.get("mail"), machine.alice.get("bank")) == (b"hunter2", b"written just before the logout")
    machine.alice.run("lock")
    assert not is_readable(folder)
    assert first_program_sees_letter(machine, PASSWORD)[0]


def test_rule_28_a_new_vault_keeps_the_former_ones_backup_beside_its_own(machine, folder):
    reinstall(machine)
    machine.alice.init()
    machine.alice.run("folder", "recover", folder, secret=machine.alice.recovery_key)
    wait_until((folder / f"{BACKUP}.kept-1").exists)
    assert (
        machine.alice.json("backup", "--verify", folder / f"{BACKUP}.kept-1", secret=machine.alice.recovery_key)[
            "records"
        ]
        == 1
    )
    machine.alice.run("doctor")


def test_a_personal_agent_recovers_a_home_that_it_cannot_start_in(machine, folder):
    machine.stop_agent()
    Path(shutil.copy(machine.home.programs / "mortised", machine.folder)).chmod(0o755)
    environment = machine.alice.environment
    del environment["MORTISE_HOME"]
    environment["HOME"] = str(folder)
    result = machine.alice.run("folder", "recover", folder, secret=machine.alice.recovery_key)
    assert is_readable(folder) and b"systemctl enable" in result.stderr


def test_it_takes_root_the_system_agent_and_a_user_who_is_logged_out(machine, new_home):
    words = ["folder", "create", "--home", "alice"]
    machine.root.fails("unenrolled", *words)
    machine.alice.init()
    machine.alice.fails("refused", *words, secret=PASSWORD)
    new_home().fails("refused", *words, secret=PASSWORD)
    machine.root.fails("wrongSecret", *words, secret="root's own password")
    machine.host().log_in()
    assert "logged in" in machine.root.fails("refused", *words, secret=PASSWORD)["message"]
    assert not is_encrypted(machine.alices_home)


def test_root_decrypts_it_again(machine, folder):
    machine.root.run("folder", "decrypt", "--home", "alice", secret=PASSWORD)
    assert is_readable(folder) and not is_encrypted(folder) and states(machine.alice) == {}
    assert "home folder" not in first_program_sees_letter(machine, PASSWORD)[1]


@pytest.fixture
def fleet(home, disk, authority, network):
    """A managed machine on which Alice's home is encrypted, and she is logged out."""
    with contextlib.closing(FleetMachine(home, authority, network)) as machine:
        machine.alices_home = give_homes(machine, disk)
        machine.stack(FOLLOWING)
        authority.set_policy(maxOfflineAge="1d")
        machine.start_agent()
        machine.join().run("lock")
        encrypt_home(machine)
        yield machine


@pytest.mark.slow
def test_rule_36_revocation_locks_an_open_home_and_the_administrator_can_give_its_key_back(fleet, authority):
    folder = fleet.alices_home
    fleet.host().log_in()
    [name] = [key["name"] for key in fleet.alice.json("key", "ls")["keys"]]
    fleet.alice.run("sign-in", "--reset", secret=authority.credentials("alice"))
    assert is_readable(folder) and not (folder / BACKUP).exists()
    fleet.revoke(fleet.alice)
    fleet.alice.run("check-in", status=6)
    assert not is_readable(folder)
    is_open, shown = first_program_sees_letter(fleet, PASSWORD)
    assert not is_open and "revoked" in shown

    assert name in fleet.alice.fails("unavailable", "folder", "recover", folder)["hint"]
    assert str(folder) in authority.text("named-key", "ls", "alice")
    fleet.alice.fails("wrongSecret", "folder", "recover", folder, "--key-file", fleet.alice.file(bytes(32)))
    for options in [[], ["--hex"]]:
        key = authority.run("named-key", "get", "alice", name, *options).stdout
        fleet.alice.run("folder", "recover", folder, "--key-file", fleet.alice.file(key))
        assert is_readable(folder)
        fleet.alice.run("lock")
        assert not is_readable(folder)
    fleet.alice.run("sign-in", secret=authority.credentials("alice"))
    assert is_readable(folder)


@pytest.mark.slow
def test_a_stale_vault_does_not_open_it_and_the_login_offers_a_sign_in(fleet, authority, network):
    network.disconnect()
    fleet.clocks.sleep(2 * 86400)
    is_open, shown = first_program_sees_letter(fleet, PASSWORD)
    assert not is_open and "check-in" in shown

    network.connect()
    authority.set_password("alice", RESET)
    reset_password(fleet)
    is_open, shown = first_program_sees_letter(fleet, RESET, *authority.credentials("alice"))
    assert is_open and "One-time code" in shown, shown


@pytest.mark.slow
def test_a_managed_vault_that_has_lost_its_device_key_is_made_anew_at_the_login(fleet, authority):
    fleet.stop_agent()
    shutil.rmtree(fleet.home.path / "device")
    fleet.start_agent()
    is_open, shown = first_program_sees_letter(fleet, PASSWORD, *authority.credentials("alice"))
    assert is_open, shown


@pytest.mark.slow
def test_a_managed_device_reports_its_encrypted_home(fleet, authority):
    fleet.alice.run("check-in")
    wait_until(lambda: [device["encryptedHome"] for device in authority.devices().values()] == [True])
    assert not authority.devices("--no-encrypted-home")
