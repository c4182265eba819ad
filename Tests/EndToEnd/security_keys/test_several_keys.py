"""Ways that take several security keys, to unlock and to restore."""

import contextlib
import shutil

import pytest

from EndToEnd.plugins.plugin_rig import at_terminal, proven, set_ways
from EndToEnd.security_keys.security_key_rig import KEY_PIN, enrol, opens
from EndToEnd.support.harness import PASSWORD, SoftKey
from EndToEnd.support.login_machine import VERDICT
from Reader import read_backup, recovery_key

ANY_TWO = {"any": 2, "of": ["fido2", "fido2", "fido2"]}


@contextlib.contextmanager
def plugged(home, *names):
    """Plugs in and yields the keys of these names, which keep their secrets in files. A name of digits is the PIN."""
    with contextlib.ExitStack() as stack:
        keys = []
        for port, name in zip(home.key_sockets, names, strict=False):
            options = ["--state", home.scratch.parent / name, *(["--pin", name] if name.isdigit() else [])]
            keys.append(stack.enter_context(contextlib.closing(SoftKey(port, *options))))
            port.chmod(0o666)
        yield keys


@pytest.fixture
def three(vault):
    vault.run("put", "mail", input=b"value")
    for name in "abc":
        with plugged(vault, name):
            enrol(vault, "--label", name)
    set_ways(vault, "*", ANY_TWO, recoverWith=["fido2+fido2"])
    return vault


@pytest.mark.slow
@pytest.mark.parametrize("pair", ["ab", "ac", "cb"])
def test_rule_39_every_pair_opens_with_two_touches(three, pair):
    with plugged(three, *pair) as keys:
        assert opens(three, "fido2+fido2")
        assert [key.stats()["touches"] for key in keys] == [1, 1]


@pytest.mark.slow
def test_rule_39_no_key_opens_alone_enrolled_twice_or_plugged_in_twice(three):
    assert three.json("status")["ways"] == ["password", "recovery", "fido2+fido2"]
    three.run("lock")
    with plugged(three, "a"):
        for way, code in [("fido2", "refused"), ("a", "refused"), ("a+a", "badInput"), ("fido2+fido2", "unavailable")]:
            three.fails(code, "unlock", "--with", way)
        assert "already enrolled" in proven(three, "factor", "add", "fido2", code="unavailable")["message"]
    shutil.copy(three.scratch.parent / "a", three.scratch.parent / "twin")
    with plugged(three, "a", "twin"):
        assert "another security key" in three.fails("unavailable", "unlock", "--with", "fido2+fido2")["message"]
    assert three.state() == "locked"


def test_at_a_terminal_the_keys_may_take_turns_in_one_port(three):
    three.run("lock")
    with contextlib.ExitStack() as stack:
        with plugged(three, "a"):
            terminal = stack.enter_context(at_terminal(three, "unlock", "--with", "fido2+fido2"))
            terminal.child.expect_exact("Plug in another enrolled key now.")
        with plugged(three, "c"):
            terminal.ends()
    assert three.state() == "unlocked"


def test_policy_set_says_what_opens_the_vault_and_what_each_loss_costs(three):
    proven(three, "factor", "remove", "c")
    told = set_ways(three, "password", "fido2+fido2").stderr.decode()
    assert '\n  "a" and "b"\n' in told
    assert '  "a": fido2+fido2 would stop working, which leaves password. A backup would no longer open' in told


@pytest.mark.slow
@pytest.mark.parametrize("how", ["restore", "recover"])
def test_two_keys_open_it_on_a_new_machine_in_place_of_the_recovery_key(three, new_home, how):
    three.run("backup", backup := three.scratch / "backup")
    assert read_backup(backup.read_bytes(), recovery_key(three.recovery_key)).contents.records["mail"] == {
        "password": b"value"
    }
    new = new_home()
    if how == "recover":
        three.copy("vaults", to=new)
    command = [how, *([backup] if how == "restore" else []), "--with"]
    with plugged(new, "b"):
        new.fails("refused", *command, "fido2", new=PASSWORD)
        new.fails("unavailable", *command, "fido2+fido2", new=PASSWORD)
    with plugged(new, "b", "c"):
        new.run("backup", "--verify", backup, "--with", "fido2+fido2")
        new.run(*command, "fido2+fido2", new=PASSWORD)
        assert opens(new, "fido2+fido2") and opens(new, "recovery", three.recovery_key)
    assert new.kinds().count("fido2") == (2 if how == "restore" else 3)


@pytest.mark.slow
def test_one_key_guards_a_backup_only_with_its_pin(three, new_home):
    assert "bare tap" in set_ways(three, "*", recoverWith=["fido2"], code="refused")["message"]
    with plugged(three, KEY_PIN):
        enrol(three, new=KEY_PIN)
    set_ways(three, "*", recoverWith=["fido2"])
    three.run("backup", backup := three.scratch / "backup")
    new = new_home()
    with plugged(new, "a"):
        new.fails("unavailable", "restore", backup, "--with", "fido2", new=PASSWORD)
    with plugged(new, KEY_PIN):
        new.run("restore", backup, "--with", "fido2", secret=KEY_PIN, new=PASSWORD)
    assert new.get("mail") == b"value"


@pytest.mark.slow
def test_two_keys_with_pins_log_in_and_each_gets_its_own_pin(machine):
    home, pins = machine.home, ["1111", "2222"]
    for pin in pins:
        with plugged(home, pin):
            machine.alice.add("fido2", pin)
    machine.alice.run("policy", "set", machine.alice.policy(unlockWith=["password", "fido2+fido2"]), secret=PASSWORD)
    machine.tie()
    with plugged(home, *pins):
        assert machine.log_in(VERDICT, *pins).is_in
    with plugged(home, pins[0]):
        assert machine.log_in(VERDICT, *pins).result == "PAM_AUTHINFO_UNAVAIL"
