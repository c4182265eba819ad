"""The Tang plugin against Debian's tangd, and a vault that unlocks by itself with it."""

import contextlib
import json

import pytest

from EndToEnd.plugins.plugin_rig import install, proven, set_ways, unlocks
from EndToEnd.plugins.tang_rig import TangServer
from EndToEnd.support.harness import PASSWORD, RELEASE, finish, reopen, wait_until
from EndToEnd.support.login_machine import FOLLOW, SESSION, UNIX

UNATTENDED = {"way": "tang", "unattended": True}


@pytest.fixture
def new_server(vault):
    install(vault, RELEASE / "mortise-factor-tang", "tang")
    vault.run("put", "mail", input=b"value")
    with contextlib.ExitStack() as servers:
        yield lambda name: servers.enter_context(contextlib.closing(TangServer(vault.scratch / name)))


def options(server):
    return ["--option", f"url={server.url}", "--option", f"thp={server.thumbprint}"]


@pytest.fixture
def server(vault, new_server):
    server = new_server("tang")
    proven(vault, "factor", "add", "tang", *options(server))
    return server


def test_it_conforms_and_unlocks(vault, server):
    findings = vault.json("plugin", "check", "tang", *options(server))["findings"]
    assert [each["message"].partition(":")[0] for each in findings if each["level"] != "ok"] == [
        "cancel",
        "wrong secret",
    ]
    assert unlocks(vault, "tang") and vault.get("mail") == b"value"


def test_without_a_thumbprint_it_shows_the_servers_and_asks(vault, new_server):
    server = new_server("tang")
    words = ["factor", "add", "tang", "--option", f"url={server.url}"]
    proven(vault, *words, code="inputNeeded")
    proven(vault, *words, new="no", code="cancelled")
    assert server.thumbprint in proven(vault, *words, "--option", "thp=other", code="unavailable")["message"]
    assert "tang" not in vault.kinds()
    assert server.thumbprint.encode() in proven(vault, *words, new="yes").stderr
    assert unlocks(vault, "tang")


@pytest.mark.parametrize(
    ("words", "cause"), [([], "address"), (["url=tang.example"], "http://"), (["url=http://a", "adv=b"], "no option")]
)
def test_a_bad_option_is_named(vault, new_server, words, cause):
    words = [word for option in words for word in ("--option", option)]
    assert cause in proven(vault, "factor", "add", "tang", *words, code="unavailable")["message"]


def test_a_server_that_only_lists_the_pinned_key_is_refused(vault, new_server):
    real, impostor = new_server("real"), new_server("impostor")
    exchange, signing = impostor.public_keys()
    pinned = real.public_keys()[1]
    for listed in (pinned, pinned | {"keys": [signing]}):
        impostor.advertise([exchange, signing, listed])
        words = ["--option", f"url={impostor.url}", "--option", f"thp={real.thumbprint}"]
        assert (
            "not the one that was given"
            in proven(vault, "factor", "add", "tang", *words, code="unavailable")["message"]
        )


@pytest.mark.parametrize("is_fixed", [False, True])
def test_recovery_follows_a_server_to_its_new_address(vault, server, new_server, is_fixed):
    set_ways(vault, "password+tang", factorOptions={"tang": {"url": server.url}} if is_fixed else {})
    enrolment = vault.factor("tang")["id"]
    moved = new_server("moved")
    moved.folder, moved.thumbprint = server.folder, server.thumbprint
    server.close()
    vault.run("recover", *options(moved), secret=vault.recovery_key, new=PASSWORD)
    assert vault.factor("tang")["id"] == enrolment
    vault.run("unlock", secret=PASSWORD)


@pytest.mark.parametrize(
    ("entry", "count"), [("password+tang+tang", 2), ({"any": 2, "of": ["password", "fido2", "tang"]}, 1)]
)
def test_init_gives_each_server_of_the_main_way_its_options(new_home, new_server, entry, count):
    home, words = new_home(), []
    install(home, RELEASE / "mortise-factor-tang", "tang")
    for number in range(1, count + 1):
        server = new_server(f"tang{number}")
        words += ["--option", f"tang.{number}.url={server.url}", "--option", f"tang.{number}.thp={server.thumbprint}"]
    policy = home.file(json.dumps({"unlockWith": [entry], "kdf": {"memoryMiB": 64, "passes": 3}}))
    home.run("init", "--policy", policy, *words, new=PASSWORD)
    assert home.json("status")["ways"][0] == "password" + "+tang" * count
    home.run("unlock", secret=PASSWORD)


def test_it_follows_each_rotation(vault, server):
    for _ in range(2):
        server.retire_keys()
        assert unlocks(vault, "tang")
        server.delete_retired_keys()
        assert unlocks(vault, "tang")


def test_it_follows_no_keys_that_the_pinned_one_has_not_signed(vault, server):
    pinned = server.folder / f".{server.thumbprint}.jwk"
    server.retire_keys()
    pinned.unlink()
    assert unlocks(vault, "tang")
    server.delete_retired_keys()
    assert "does not have the key" in vault.fails("unavailable", "unlock", "--with", "tang")["message"]
    assert vault.factor("tang")["state"] == "ready"


@pytest.mark.parametrize("fault", ["closed", "silent"])
def test_a_server_that_is_down_is_absent_and_costs_nothing(vault, server, fault):
    server.close() if fault == "closed" else setattr(server, "answers", False)
    assert "cannot be reached" in vault.fails("unavailable", "unlock", "--with", "tang")["message"]
    assert vault.factor("tang")["state"] == "ready"


@pytest.mark.slow
def test_rule_39_one_server_is_enrolled_once_even_after_a_rotation(vault, server, new_server):
    for _ in range(2):
        assert "already" in proven(vault, "factor", "add", "tang", *options(server), code="unavailable")["message"]
        server.retire_keys()
    proven(vault, "factor", "add", "tang", *options(other := new_server("other")))
    set_ways(vault, "password", "tang+tang")
    assert unlocks(vault, "tang+tang")
    other.close()
    vault.fails("unavailable", "unlock", "--with", "tang+tang")


def test_rule_40_it_unlocks_unasked_only_by_policy_and_not_after_a_lock(vault, server):
    vault.run("agent", "stop")
    vault.fails("inputNeeded", "ls")
    set_ways(vault, "*", UNATTENDED)
    for lock in (["lock"], ["lock", "--screen"]):
        vault.run("agent", "stop")
        assert vault.state() == "locked"
        together = [vault.start("get", "mail") for _ in range(4)]
        assert [finish(each).stdout for each in together] == [b"value"] * 4
        vault.run("agent", "stop")
        vault.run(*lock)
        for _ in range(2):
            vault.fails("inputNeeded", "ls")
            vault.fails("inputNeeded", "unlock")
            vault.kill_agent()
        reopen(vault)


def test_off_its_network_the_command_says_why_and_the_password_works(vault, server):
    set_ways(vault, "*", UNATTENDED)
    vault.run("agent", "stop")
    server.close()
    assert b"could not unlock by itself" in vault.run("get", "mail", status=9).stderr
    vault.run("unlock", secret=PASSWORD)


def test_rule_40_it_releases_no_fresh_key_and_guards_no_backup(vault, server):
    vault.run("key", "create", "bank", "--lifetime", "fresh")
    set_ways(vault, "*", UNATTENDED)
    vault.run("agent", "stop")
    assert b"a person takes part" in vault.run("key", "get", "bank", "--with", "tang", status=10).stderr
    assert vault.run("key", "get", "bank", status=9).stdout == b""
    assert "needs no person" in set_ways(vault, "*", recoverWith=["tang"], code="refused")["message"]


@pytest.mark.slow
def test_rule_34_a_refused_login_leaves_it_able_to_unlock_by_itself(machine, tmp_path):
    install(machine.home, RELEASE / "mortise-factor-tang", "tang")
    with contextlib.closing(TangServer(tmp_path / "tang")) as server:
        machine.alice.run("factor", "add", "tang", *options(server), secret=PASSWORD)
        policy = json.dumps({"unlockWith": ["*", UNATTENDED], "idleLock": "1s"})
        machine.alice.run("policy", "set", "-", input=policy.encode(), secret=PASSWORD)
        machine.alice.run("unlock", secret=PASSWORD)
        wait_until(lambda: machine.alice.state == "locked")
        stack = [UNIX, FOLLOW, "session requisite pam_deny.so", SESSION]
        assert not machine.log_in(stack, PASSWORD, steps="authenticate,setcred,open_session").is_in
        assert machine.alice.state == "locked"
        machine.alice.run("ls")
