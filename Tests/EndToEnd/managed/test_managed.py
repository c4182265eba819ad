"""Provisioning a managed vault, signing in again, and following the authority's policy."""

import json
import time

import pytest

from EndToEnd.authority.authority_rig import DAY
from EndToEnd.managed.managed_rig import joining, moment
from EndToEnd.support.harness import PASSWORD, PIN, error_in, finish
from EndToEnd.support.leak_search import found
from EndToEnd.support.login_machine import PASSCODE

NEW_PASSWORD = "another long password"


def expect_nothing_left(home):
    assert home.state() == "unenrolled"
    assert home.files("vaults") == home.files("device") == {}


def test_a_sign_in_provisions_a_vault_that_then_opens_offline(laptop, authority, network):
    authority.put_document("alice", "scan", b"a scan")
    start = int(time.time())
    result = laptop.run(*joining(network.url, authority), secret=authority.credentials("alice"))
    assert result.stdout == b""
    status = laptop.status()
    assert (status["state"], status["authority"], status["account"]) == ("unlocked", network.url, "alice")
    assert list(authority.devices()) == [status["device"]] and laptop.kinds() == ["password"]
    assert start <= moment(status["lastChecked"]) <= time.time() >= moment(status["lastSynchronized"]) >= start
    assert abs(moment(status["expiresAt"]) - moment(status["lastChecked"]) - 14 * DAY) <= 1
    shown = laptop.run("status").stdout.decode().lower()
    assert all(words in shown for words in ["last checked", "last synchronized", "expires"])

    authority.stop()
    laptop.run("agent", "stop")
    laptop.fails("wrongSecret", "unlock", secret="not the password")
    laptop.expect_usable()
    assert laptop.run("doc", "get", "scan").stdout == b"a scan"
    wire = {f"request {n}": request + answer[2] for n, (_, request, answer) in enumerate(network.traffic)}
    secrets = {"password": PASSWORD.encode(), "value": b"alice's secret", "document": b"a scan"}
    assert found(secrets, laptop.files() | wire) == set()


def test_a_device_that_was_never_enrolled_fails_offline_and_leaves_nothing(laptop, authority, network):
    credentials = authority.credentials("alice")
    authority.stop()
    for url in [authority.url, network.url]:
        laptop.fails("unavailable", *joining(url, authority), secret=credentials)
        expect_nothing_left(laptop)
    for command in ["unlock", "check-in", "sync", "ls"]:
        laptop.fails("unenrolled", command)


def test_a_provisioning_that_is_refused_leaves_nothing_here_or_there(laptop, authority, network, new_authority):
    command, (password, code) = joining(network.url, authority), authority.credentials("alice")
    laptop.fails("wrongSecret", *command, secret=["not the password", code])
    with network.listening() as asked:
        laptop.fails("inputNeeded", *command, secret=password)
        laptop.fails("badInput", *command, secret=[password, "letters"])
        error = laptop.fails("unavailable", *joining(network.url, new_authority().init()), secret=[password, code])
    assert "key" in error["message"] and set(asked) == {"hello"}
    laptop.fails("badInput", *command[:4], "abc", *command[5:], secret=[password, code])

    authority.set_policy(requireHardwareKey=True)
    laptop.fails("refused", *command, secret=[password, code])
    authority.set_policy(unlockWith=["fido2+password"])
    laptop.fails("unavailable", *command, secret=authority.credentials("alice"))
    expect_nothing_left(laptop)
    assert [device["revoked"] for device in authority.devices().values()] == [True, True]


def test_a_personal_vault_is_never_replaced_by_a_managed_one(vault, authority):
    vault.run("put", "mail", input=b"the only copy")
    command, credentials = joining(authority.url, authority), authority.credentials("alice")
    vault.fails("failed", *command, secret=credentials)
    for arguments in [["sign-in", "--reset"], ["sign-in"], ["check-in"], ["sync"]]:
        assert vault.run(*arguments, secret=credentials if "sign-in" in arguments else None, status=None).returncode
    assert vault.get("mail") == b"the only copy" and authority.devices() == {}


def test_rule_12_what_only_a_personal_vault_has_is_refused(laptop):
    laptop.join(allowSoftwarePIN=True)
    laptop.fails("reconnect", "passwd", secret=PASSWORD, new=NEW_PASSWORD)
    laptop.fails("refused", "policy", "set", laptop.policy(), secret=PASSWORD)
    laptop.fails("refused", "backup", laptop.scratch / "backup")
    laptop.fails("refused", "recover")
    laptop.fails("refused", "factor", "add", "recovery", secret=PASSWORD)
    laptop.fails("refused", "factor", "add", "pin", secret=PASSWORD, new=PIN)
    assert laptop.kinds() == ["password"] and not (laptop.scratch / "backup").exists()


def test_at_a_terminal_the_password_and_the_code_are_asked_for_once_and_hidden(laptop, authority, terminal):
    password, code = authority.credentials("alice")
    session = terminal(*joining(authority.url, authority))
    shown = session.answer('Password of the account "alice"', password).answer("One-time code", code).ends()
    assert password not in shown and laptop.get("mail") == b"alice's secret"


@pytest.mark.slow
def test_rule_10_single_sign_on_takes_a_passcode_and_never_gains_a_password(laptop, authority, network, glewlwyd):
    authority.restart(*glewlwyd.options)

    def approved(*command, new):
        process = laptop.start("--json", *command, new=new)
        line = next(line for line in process.stderr if b"code" in line).decode()
        assert f"{glewlwyd.issuer}/device" in line
        glewlwyd.approve(line.split("code ")[1][:9], "alice")
        return finish(process)

    error_in(approved(*joining(network.url, authority), new="1234567890"), "refused")
    expect_nothing_left(laptop)
    assert approved(*joining(network.url, authority), new=PASSCODE).returncode == 0
    assert laptop.kinds() == ["passcode"]
    laptop.fails("refused", "factor", "add", "password", secret=PASSCODE, new=PASSWORD)

    laptop.run("put", "note", input=b"kept")
    laptop.run("lock")
    assert approved("sign-in", "--reset", new="the first was forgotten").returncode == 0
    network.disconnect()
    laptop.fails("wrongSecret", "unlock", secret=PASSCODE)
    laptop.run("unlock", secret="the first was forgotten")
    assert (laptop.get("mail"), laptop.get("note")) == (b"alice's secret", b"kept")


def test_rule_14_the_baselines_threshold_calls_for_a_sign_in_and_destroys_nothing(laptop):
    laptop.join(baselineTries=2).run("lock")
    for _ in range(2):
        laptop.fails("wrongSecret", "unlock", secret="not the password")
    laptop.run("agent", "stop")
    laptop.run("check-in", status=None)
    assert "sign-in" in laptop.fails("reconnect", "unlock", secret=PASSWORD)["hint"]
    laptop.sign_in()
    laptop.expect_usable()


@pytest.mark.slow
def test_a_changed_password_takes_a_sign_in_which_keeps_the_other_factors(laptop, authority, network, plug_key):
    laptop.join(unlockWith=["*", "pin"], allowSoftwarePIN=True).run("put", "note", input=b"kept")
    plug_key()
    laptop.run("factor", "add", "fido2", secret=PASSWORD)
    laptop.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    device = laptop.status()["device"]
    authority.set_password("alice", NEW_PASSWORD)
    authority.put("alice", "bank", b"a new secret")
    laptop.fails("reconnect", "sync")
    assert "mortise sign-in" in laptop.expect_stale("password was changed")["hint"]
    laptop.run("agent", "stop")
    laptop.fails("reconnect", "check-in")
    laptop.fails("reconnect", "unlock", "--with", "pin", secret=PIN)
    laptop.fails("wrongSecret", "sign-in", secret=[PASSWORD, "000000"])

    laptop.sign_in()
    laptop.run("agent", "stop")
    laptop.fails("wrongSecret", "unlock", secret=PASSWORD)
    for way, secret in [("password", NEW_PASSWORD), ("pin", PIN), ("fido2", None)]:
        laptop.run("lock")
        laptop.run("unlock", "--with", way, secret=secret)
    laptop.run("sync")
    assert (laptop.get("note"), laptop.get("bank"), laptop.status()["device"]) == (b"kept", b"a new secret", device)


def test_a_copy_from_before_a_changed_password_is_not_renewed_by_the_owners_sign_in(laptop, authority, new_home):
    thief = new_home()
    laptop.join()
    for folder in ["vaults", "device"]:
        laptop.copy(folder, to=thief)
    authority.set_password("alice", NEW_PASSWORD)
    laptop.sign_in()
    thief.fails("reconnect", "check-in")
    thief.fails("reconnect", "unlock", secret=PASSWORD)


@pytest.mark.slow
def test_a_sign_in_whose_answer_is_lost_can_be_repeated_even_after_another_change(laptop, authority, network):
    def lose_the_answer(endpoint, request):
        answer = network.forward(endpoint, request)
        return None if endpoint == "sign-in" else answer

    laptop.join()
    authority.set_password("alice", "an earlier new password")
    network.meddle = lose_the_answer
    laptop.fails("unavailable", "sign-in", secret=authority.credentials("alice"))
    network.connect()
    laptop.fails("reconnect", "check-in")
    for password in [NEW_PASSWORD, "a later new password"]:
        authority.set_password("alice", password)
        laptop.sign_in()
        laptop.run("unlock", secret=password)
        laptop.run("put", "note", input=password.encode())


@pytest.mark.slow
def test_a_reset_takes_a_changed_password_and_costs_no_data(laptop, authority, network):
    laptop.join().run("put", "note", input=b"kept")
    laptop.run("doc", "put", "scan", input=b"a scan")
    former = laptop.status()["device"]
    authority.set_password("alice", NEW_PASSWORD)
    laptop.fails("wrongSecret", "sign-in", "--reset", secret=[PASSWORD, "000000"])
    network.disconnect()
    laptop.fails("unavailable", "sign-in", "--reset", secret=[NEW_PASSWORD, "000000"])
    laptop.expect_usable()

    network.connect()
    laptop.sign_in("--reset")
    laptop.fails("wrongSecret", "unlock", secret=PASSWORD)
    laptop.run("unlock", secret=NEW_PASSWORD)
    assert (laptop.get("note"), laptop.run("doc", "get", "scan").stdout) == (b"kept", b"a scan")
    revoked = {name: device["revoked"] for name, device in authority.devices().items()}
    assert revoked == {former: True, laptop.status()["device"]: False}


@pytest.mark.slow
def test_a_cleared_tpm_costs_a_reset_and_no_data(tap, chip, laptop):
    laptop.join().run("put", "note", input=b"kept")
    laptop.run("lock")
    chip.tool("clear")
    assert "sign-in --reset" in laptop.fails("unavailable", "unlock", secret=PASSWORD)["hint"]
    laptop.sign_in("--reset")
    laptop.run("agent", "stop")
    laptop.expect_usable()
    assert laptop.get("note") == b"kept" and laptop.status()["deviceKey"] == "tpm"


def test_rule_21_a_newer_policys_bans_hold_at_once(laptop, authority):
    laptop.join(unlockWith=["password", "pin"], allowSoftwarePIN=True)
    laptop.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    laptop.run("lock")
    laptop.run("unlock", "--with", "pin", secret=PIN)
    laptop.run("lock")
    authority.set_policy(maxOfflineAge="2h")
    laptop.run("check-in")
    status = laptop.status()
    assert abs(moment(status["expiresAt"]) - moment(status["lastChecked"]) - 7200) <= 1
    assert laptop.factor("pin")["state"] == "forbidden"
    laptop.fails("refused", "unlock", "--with", "pin", secret=PIN)
    assert json.loads(laptop.run("policy", "show").stdout)["maxOfflineAge"] == "2h"
    laptop.expect_usable()


def test_rule_21_a_new_main_way_is_enrolled_before_any_data_is_released(laptop, authority, network, plug_key):
    laptop.join().run("lock")
    authority.set_policy(unlockWith=["fido2+password"])
    laptop.run("check-in")
    network.disconnect()
    laptop.fails("unavailable", "unlock", secret=PASSWORD)
    laptop.run("get", "mail", status=9)

    key = plug_key()
    laptop.expect_usable()
    assert laptop.kinds() == ["fido2", "password"]
    laptop.run("agent", "stop")
    laptop.fails("refused", "unlock", "--with", "password", secret=PASSWORD)
    key.control("unplug")
    laptop.fails("unavailable", "unlock", secret=PASSWORD)
    key.control("plug")
    laptop.expect_usable()
