"""Managed vaults under the system agent: /etc/mortise/agent.json, and the PAM lines."""

import json
import subprocess

import pytest

from EndToEnd.authority.authority_rig import DAY
from EndToEnd.managed.managed_rig import URL, joining, peak_mebibytes
from EndToEnd.support.harness import CHEAP, PASSWORD, PATIENCE, PIN, wait_until
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOWING, PASSCODE, SIGN_IN, UNIX, VERDICT

WITH_PIN = {"unlockWith": ["password", "pin", "fido2"], "allowSoftwarePIN": True}
LOG_IN = "authenticate,setcred,open_session"


def prompts(outcome):
    return [line for line in outcome.lines if line.endswith(": ")]


def go_stale(fleet):
    fleet.network.disconnect()
    fleet.clocks.sleep(14 * DAY)


@pytest.mark.slow
def test_rule_20_where_an_authority_is_named_nothing_yields_a_personal_vault(fleet, new_home, new_authority):
    alice, personal, rogue = fleet.alice, new_home(), new_authority().init()
    key = personal.init()
    personal.run("backup", backup := personal.scratch / "backup")
    rogue.add_user("alice")
    rogue.serve()
    alice.fails("inputNeeded", "init", new=PASSWORD)
    alice.fails("refused", "init", "--policy", alice.policy(), new=PASSWORD)
    alice.fails("badInput", "init", "--authority", "", "--authority-key", "", new=PASSWORD)
    alice.fails("refused", "restore", alice.file(backup.read_bytes()), secret=key, new=PASSWORD)
    alice.fails("refused", *joining(rogue.url, rogue), secret=rogue.credentials("alice"))
    fleet.network.disconnect()
    alice.fails("unavailable", "init", "--account", "alice", secret=[PASSWORD, "000000"], new=PASSWORD)
    assert alice.state == "unenrolled" and rogue.devices() == {}

    # A personal agent, in a home of the user's own choosing, reads the same file.
    own = new_home()

    def makes_a_vault():
        own.kill_agent()
        command = fleet.inside(*own.command("init", new=PASSWORD))
        return subprocess.run(command, env=own.environment, capture_output=True, timeout=PATIENCE).returncode == 0

    named = json.loads(fleet.settings.read_text())
    for settings in [named, {"authority": named["authority"]}, named | {"authorityKey": "abc"}, named | {"x": 1}, "{"]:
        fleet.settings.write_text(settings if isinstance(settings, str) else json.dumps(settings))
        assert not makes_a_vault() and own.files("vaults") == {}, settings
    fleet.settings.write_text(json.dumps({"policy": CHEAP}))
    assert makes_a_vault()


@pytest.mark.slow
def test_revocation_while_unlocked_leaves_other_users_whole_and_denies_the_account(fleet):
    alice, bob = fleet.join("alice"), fleet.join("bob")
    assert (alice.get("mail"), bob.get("mail")) == (b"alice's secret", b"bob's secret")
    assert (fleet.account(), fleet.account("root")) == ("PAM_SUCCESS", "PAM_IGNORE")
    fleet.revoke(alice)
    alice.fails("unenrolled", "check-in")
    alice.run("get", "mail", status=6)
    assert fleet.home.files("device/61001-alice") == {} and not list(fleet.home.path.glob("vaults/*alice/vault.db*"))
    assert bob.get("mail") == b"bob's secret"

    fleet.network.disconnect()
    fleet.clocks.reboot()
    assert (fleet.account(), fleet.account("bob")) == ("PAM_PERM_DENIED", "PAM_SUCCESS")
    bob.run("unlock", secret=PASSWORD)
    assert bob.get("mail") == b"bob's secret"


@pytest.mark.slow
def test_rule_23_a_revoked_user_stays_denied_until_a_new_sign_in_or_root_clears_it(fleet, new_authority):
    alice, rogue = fleet.join(), new_authority().init()
    fleet.revoke(alice)
    alice.fails("unenrolled", "check-in")
    alice.run("sign-in", secret=fleet.authority.credentials("alice"))
    assert fleet.account() == "PAM_SUCCESS" and alice.get("mail") == b"alice's secret"

    fleet.authority.run("user", "disable", "alice")
    alice.fails("unenrolled", "check-in")
    alice.fails("refused", "sign-in", secret=fleet.authority.credentials("alice"))
    # With no authority named, only the tombstone keeps the user from another vault.
    fleet.settings.unlink()
    fleet.start_agent()
    rogue.add_user("alice")
    rogue.serve()
    for user, arguments, secrets in [
        (alice, ["destroy", "--yes"], {}),
        (fleet.bob, ["destroy", "--yes", "--user", "alice"], {}),
        (alice, joining(rogue.url, rogue), {"secret": rogue.credentials("alice")}),
        (alice, ["destroy", "--yes"], {}),
        (alice, ["init", "--policy", alice.policy()], {"new": PASSWORD}),
    ]:
        assert user.run(*arguments, status=None, **secrets).returncode in (6, 10), arguments
        assert fleet.account() == "PAM_PERM_DENIED", arguments
    fleet.root.run("destroy", "--yes", "--user", "alice")
    assert fleet.account() == "PAM_IGNORE"


@pytest.mark.slow
def test_the_account_line_makes_one_bounded_check_in_for_a_stale_user(fleet, network):
    fleet.join()
    go_stale(fleet)
    assert fleet.account() == "PAM_PERM_DENIED"
    network.hang()
    assert fleet.account(options="timeout=2") == "PAM_PERM_DENIED"
    network.connect()
    assert fleet.account() == "PAM_SUCCESS" and fleet.alice.state == "locked"

    network.hang()
    assert fleet.account() == "PAM_SUCCESS"
    fleet.stop_agent()
    assert fleet.account() == "PAM_IGNORE"


def test_the_account_line_hears_of_a_stale_users_revocation(fleet):
    alice = fleet.join()
    go_stale(fleet)
    fleet.revoke(alice)
    fleet.network.connect()
    assert fleet.account() == "PAM_PERM_DENIED" and alice.state == "unenrolled"


def test_the_account_line_ignores_a_personal_vault(machine):
    outcome = machine.log_in("account [default=ok] MORTISE", steps="acct_mgmt")
    assert outcome.lines[-1] == "acct_mgmt: PAM_IGNORE"


@pytest.mark.slow
def test_the_advice_after_a_missed_login_password_suits_a_managed_vault(fleet):
    alice = fleet.join()
    alice.run("lock")
    fleet.set_accounts(ACCOUNTS, password="changed by root")
    told = "\n".join(fleet.log_in(FOLLOWING, "changed by root", steps=LOG_IN).lines)
    for text in [told, *(alice.run(command, status=None).stdout.decode() for command in ["status", "doctor"])]:
        assert "mortise sign-in --reset" in text and "mortise passwd" not in text and "mortise recover" not in text

    fleet.set_accounts(ACCOUNTS)
    alice.run("unlock", secret=PASSWORD)
    assert not alice.is_following_paused


def test_the_system_agent_checks_in_for_a_user_who_is_not_there(fleet):
    fleet.revoke(fleet.join())
    fleet.clocks.reboot()
    wait_until(lambda: not list(fleet.home.path.glob("vaults/*/vault.db")))


@pytest.mark.slow
def test_rule_18_a_stale_vault_asks_for_nothing_at_a_login(fleet, plug_key):
    key = plug_key()
    fleet.authority.set_policy(**WITH_PIN)
    alice = fleet.join()
    alice.add("pin", PIN)
    alice.add("fido2")
    fleet.tie()
    assert fleet.log_in(f"{VERDICT} with=pin", PIN).result == "PAM_SUCCESS"
    go_stale(fleet)
    before = key.stats(), alice.json("status")["factors"]

    for line in [VERDICT, f"{VERDICT} with=pin", SIGN_IN]:
        outcome = fleet.log_in(line, PIN)
        assert outcome.result == "PAM_AUTHINFO_UNAVAIL" and prompts(outcome) == [], outcome
    assert fleet.log_in(FOLLOWING, PASSWORD, steps=LOG_IN).is_in
    alice.fails("reconnect", "fill", URL)
    assert (key.stats(), alice.json("status")["factors"]) == before
    assert alice.state == "stale" and not alice.is_following_paused and peak_mebibytes(fleet.home.agent_pid()) < 64

    fleet.network.connect()
    alice.run("check-in")
    fleet.stack(FOLLOWING)
    fleet.host().log_in()
    assert alice.get("mail") == b"alice's secret"


@pytest.fixture
def overdue(idle_authority, request):
    """Makes a sign-in due on a fleet's machine, on which alice has a PIN."""
    calendar = idle_authority.fake_time()
    fleet = request.getfixturevalue("fleet")
    fleet.authority.set_policy(signInEvery="3d", **WITH_PIN)
    fleet.join().add("pin", PIN)
    calendar.turn(3 * DAY)
    fleet.clocks.sleep(3 * DAY)
    return fleet


@pytest.mark.slow
def test_with_sign_in_a_user_who_is_due_signs_in_at_the_login(overdue):
    fleet, credentials = overdue, overdue.authority.credentials("alice")
    fleet.tie()
    assert fleet.account() == "PAM_PERM_DENIED"
    for outcome in [fleet.log_in(VERDICT, *credentials), fleet.log_in(SIGN_IN, options=["--rhost", "far.test"])]:
        assert (outcome.result, prompts(outcome)) == ("PAM_AUTHINFO_UNAVAIL", [])
    assert fleet.log_in(SIGN_IN, "not the password", credentials[1]).result == "PAM_AUTH_ERR"
    assert fleet.alice.state == "stale"
    assert fleet.log_in(SIGN_IN, *credentials).result == "PAM_SUCCESS"
    assert fleet.account() == "PAM_SUCCESS"
    outcome = fleet.log_in(SIGN_IN, PIN)
    assert (outcome.result, len(prompts(outcome))) == ("PAM_SUCCESS", 1)


@pytest.mark.slow
def test_rule_32_a_sign_in_with_the_logins_password_is_no_second_factor(overdue):
    fleet, credentials = overdue, overdue.authority.credentials("alice")
    fleet.tie()
    fleet.set_accounts(ACCOUNTS, password=credentials[0])
    stack = [UNIX, "auth required MORTISE login sign_in"]
    outcome = fleet.log_in(stack, credentials[0], *credentials, "")
    assert not outcome.is_in and prompts(outcome)[-1] == "PIN: " and fleet.alice.state == "locked"
    assert fleet.log_in(stack, credentials[0], PIN).is_in


@pytest.mark.slow
def test_rule_22_a_sign_in_vouches_only_for_an_account_that_root_has_tied(overdue):
    fleet, alice = overdue, overdue.alice
    assert fleet.log_in(SIGN_IN, *fleet.authority.credentials("alice")).result != "PAM_SUCCESS"
    fleet.tie()
    # A program of alice's swaps her vault for one of an account whose password it knows.
    alice.run("destroy", "--yes")
    alice.run("init", "--account", "bob", secret=fleet.authority.credentials("bob"))
    fleet.authority.calendar.turn(3 * DAY)
    fleet.clocks.sleep(3 * DAY)
    assert fleet.log_in(SIGN_IN, *fleet.authority.credentials("bob")).result != "PAM_SUCCESS"


@pytest.mark.slow
def test_a_user_with_no_password_is_not_shut_out_while_connected(fleet, mock_provider):
    fleet.authority.restart(*mock_provider.options)
    fleet.authority.set_policy(baselineTries=1)
    fleet.alice.run("init", "--account", "alice", new=PASSCODE)
    fleet.tie()
    assert fleet.log_in(SIGN_IN, "not the passcode").result == "PAM_AUTH_ERR"
    assert fleet.log_in(VERDICT, PASSCODE).result == "PAM_AUTHINFO_UNAVAIL"
    outcome = fleet.log_in(SIGN_IN, PASSCODE)
    assert outcome.result == "PAM_SUCCESS" and any("WDJB-MJHT" in line for line in outcome.lines)
    assert fleet.log_in(VERDICT, PASSCODE).result == "PAM_SUCCESS"


@pytest.mark.slow
def test_rule_23_an_authority_of_the_users_own_is_no_way_round_the_window_nor_asked_at_a_login(fleet, new_authority):
    alice, rogue = fleet.join(), new_authority().init()
    rogue.add_user("alice")
    rogue.serve()
    fleet.settings.unlink()
    go_stale(fleet)
    alice.fails("refused", "sign-in", "--reset", *joining(rogue.url, rogue)[1:], secret=rogue.credentials("alice"))
    alice.fails("reconnect", "destroy", "--yes")
    assert fleet.account() == "PAM_PERM_DENIED"

    rogue.set_policy(baselineTries=1)
    fleet.bob.run(*joining(rogue.url, rogue), secret=rogue.credentials("alice"))
    fleet.bob.fails("wrongSecret", "unlock", secret="a wrong one")
    assert prompts(fleet.log_in(SIGN_IN, user="bob")) == []


@pytest.mark.slow
def test_destroying_a_fresh_vault_is_no_way_round_the_account_line(fleet):
    alice = fleet.join()
    assert b"sign-in" in alice.run("destroy", "--yes").stderr
    assert fleet.account() == "PAM_PERM_DENIED"
    assert "destroyed" in alice.json("status")["reason"] and b"revoked" not in alice.run("log").stdout
    fleet.settings.unlink()
    fleet.start_agent()
    alice.fails("refused", "init", "--policy", alice.policy(), new=PASSWORD)
    alice.run("sign-in", secret=fleet.authority.credentials("alice"))
    assert fleet.account() == "PAM_SUCCESS" and alice.get("mail") == b"alice's secret"
    fleet.root.run("destroy", "--yes", "--user", "alice")
    assert fleet.account() == "PAM_IGNORE"
