"""The `age` plugin, with the real age."""

import base64
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from EndToEnd.plugins.plugin_driver import add, begin, converse, flags, install, unlock
from EndToEnd.plugins.plugin_rig import encoded
from EndToEnd.plugins.plugin_rig import install as install_plugin
from EndToEnd.support.harness import PASSWORD, RELEASE, wait_until
from EndToEnd.support.login_machine import VERDICT

PASSPHRASE = "an identity's pâssphrase"
# An identity under PASSPHRASE, as `age -p -a` writes it, but with a work factor of 10 where that takes seconds.
PROTECTED_IDENTITY = """\
-----BEGIN AGE ENCRYPTED FILE-----
YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IHNjcnlwdCBPTkZaS0dTZWxtWXVFdXd0
NHdiVU1nIDEwCnZiRStFZ2RuVXZNd3QyQlVsNWxqc3JoZlJ3TVMwZ3gyK2xQQTdU
eEw2YkEKLS0tIDh4b3NtNEVveDdMS0tIL290RVhadnhXbnA0elN0MjRzS3p1T0l4
R2FqS2cKwspfLDLp0oUucC9Vxoo9gA5+ydzNlbjIJ/0I+wtR+P1Uzd8b6j7DeqND
hRNsedM7/1QqqSBQkMgOWc74lY5ndoAh/4lhKgxC2pglVPGPhEV75gnj97URBU9o
O9jHdY2wI+ZiccCyo3KsZsk=
-----END AGE ENCRYPTED FILE-----
"""
TOY_PIN = "271828"
# Five zero bytes in Bech32, under the names of plugin_age_toy.py.
TOY_IDENTITY = "AGE-PLUGIN-TOY-1QQQQQQQQVU3TN7"
TOY_RECIPIENT = "age1toy1qqqqqqqqw54saa"


@pytest.fixture(autouse=True)
def environment(home):
    (home.scratch / "bin").mkdir()
    home.environment |= {"HOME": str(home.scratch), "PATH": f"{home.scratch}/bin:/usr/bin:/bin"}


@pytest.fixture
def plugin(vault):
    return install(vault, "age")


@pytest.fixture
def identity(home):
    return native(home.scratch / "identity")


@pytest.fixture
def toy(home):
    """The folder that is the toy plugin's device. Its identity is there too."""
    program = home.scratch / "bin/age-plugin-toy"
    program.write_text(f"#!{sys.executable} -IS\n" + Path(__file__).with_name("plugin_age_toy.py").read_text())
    program.chmod(0o755)
    device = home.scratch / "toy"
    device.mkdir()
    (device / "pin").write_text(TOY_PIN)
    (device / "identity").write_text(f"# A toy\n{TOY_IDENTITY}\n")
    return device


def native(path):
    path.write_bytes(subprocess.run(["age-keygen"], capture_output=True, check=True).stdout)
    return path


def ssh_key(path, algorithm="ed25519", passphrase=""):
    path.unlink(missing_ok=True)
    command = ["ssh-keygen", "-q", "-t", algorithm, "-b", "2048", "-a", "1", "-N", passphrase, "-f", path]
    subprocess.run(command, check=True)
    return path


def state_for(home, identity):
    return converse(home, "age", "enroll", identity=identity).values["state"]


def test_an_identity_unlocks_and_loses_nothing_while_away_or_replaced(home, plugin, identity):
    add(home, "age", identity="~/identity")
    home.run("unlock", "--with", "age")
    home.run("put", "mail", input=b"hunter2")
    away = identity.rename(home.scratch / "away")
    assert str(identity) in unlock(home, "age", status=7)
    home.run("rotate", secret=PASSWORD)
    native(identity)
    assert "does not hold the identity" in unlock(home, "age", status=7)
    away.replace(identity)
    unlock(home, "age")
    assert home.get("mail") == b"hunter2"


@pytest.mark.parametrize("algorithm", ["ed25519", "rsa"])
def test_an_ssh_key_unlocks(home, plugin, algorithm):
    add(home, "age", identity=ssh_key(home.scratch / "-key with spaces", algorithm))
    unlock(home, "age")


def test_an_ssh_key_needs_its_passphrase_and_another_key_is_not_asked_for_one(home, plugin):
    key = ssh_key(home.scratch / "key", passphrase=PASSPHRASE)
    add(home, "age", PASSPHRASE, identity=key)
    unlock(home, "age", "wrong", status=3)
    unlock(home, "age", PASSPHRASE)
    ssh_key(key, passphrase=PASSPHRASE)
    unlock(home, "age", status=7)


def test_a_protected_identity_file_needs_its_passphrase_once(home, plugin):
    protected = home.file(PROTECTED_IDENTITY)
    add(home, "age", PASSPHRASE, identity=protected)
    assert "not the passphrase" in unlock(home, "age", "wrong", status=3)
    unlock(home, "age", PASSPHRASE)


@pytest.mark.slow
def test_rule_40_an_identity_with_no_passphrase_logs_nobody_in(machine):
    for name, passphrase in [("plain", ""), ("protected", "open sesame")]:
        key = machine.folder / name
        ssh_key(key, passphrase=passphrase)
        key.chmod(0o644)
        install_plugin(machine.home, RELEASE / "mortise-factor-age", "age")
        machine.alice.run(
            "factor", "add", "age", "--option", f"identity={key}", secret=PASSWORD, new=passphrase or None
        )
        machine.tie()
        assert machine.log_in(VERDICT, *filter(None, [passphrase])).is_in == bool(passphrase)


def test_an_age_plugin_reaches_the_person_and_its_errors_keep_their_kind(home, plugin, toy):
    add(home, "age", TOY_PIN, identity=toy / "identity")
    assert "touch the toy" in unlock(home, "age", TOY_PIN)
    assert "wrong PIN" in unlock(home, "age", "000000", status=3)
    (toy / "locked").touch()
    unlock(home, "age", status=4)
    (toy / "unplugged").touch()
    assert "no toy was found" in unlock(home, "age", status=7)
    (home.scratch / "bin/age-plugin-toy").unlink()
    assert "Install age-plugin-toy" in unlock(home, "age", status=7)
    assert home.factor("age")["state"] == "ready"


def test_a_recipient_serves_where_the_identity_cannot_be_encrypted_to(home, plugin, toy):
    (toy / "needs-recipient").touch()
    assert b"recipient=" in add(home, "age", status=7, identity=toy / "identity").stderr
    add(home, "age", TOY_PIN, identity=toy / "identity", recipient=TOY_RECIPIENT)
    unlock(home, "age", TOY_PIN)


def test_the_recipient_of_another_identity_enrols_nothing(home, plugin, identity):
    other = ssh_key(home.scratch / "other").with_suffix(".pub").read_text().strip()
    assert b"does not hold" in add(home, "age", status=7, identity=identity, recipient=other).stderr
    assert "age" not in home.kinds()


def test_a_choice_is_asked_openly_and_a_pin_is_not(home, toy):
    (toy / "confirms").touch()
    state = state_for(home, toy / "identity")
    transcript = converse(home, "age", "derive", iter(["1", TOY_PIN]).__next__, state=state)
    assert transcript.words == ["say", "ask", "ask-secret", "say", "secret", "done"]
    assert transcript.values["ask-secret"] == b"Enter the toy's PIN"
    assert converse(home, "age", "derive", lambda: "2", state=state).words[-1] == "fail absent"


def test_an_answer_that_the_terminal_would_edit_is_not_sent(home, toy):
    state = state_for(home, toy / "identity")
    transcript = converse(home, "age", "derive", lambda: f"erased\x15{TOY_PIN}", state=state)
    assert b"not sent" in transcript.values["fail rejected"]


def test_a_probe_neither_prompts_nor_starts_an_age_plugin(home, toy):
    state = state_for(home, toy / "identity")
    (toy / "runs").unlink()
    assert converse(home, "age", "probe", state=state).words == ["done"]
    assert not (toy / "runs").exists()

    key = ssh_key(home.scratch / "key", passphrase=PASSPHRASE)
    state = state_for(home, key)
    assert converse(home, "age", "probe", state=state).words == ["done"]
    native(key)
    assert converse(home, "age", "probe", state=state).words == ["fail absent"]


@pytest.mark.parametrize("ending", ["is killed", "loses its host"])
def test_nothing_that_age_started_outlives_a_plugin_that(home, toy, ending):
    state = state_for(home, toy / "identity")
    (toy / "hangs").touch()
    with begin(home, "age", "derive", state=state) as process:
        print("answer", encoded(TOY_PIN), file=process.stdin, flush=True)
        wait_until((toy / "hanging").exists)
        toy_pid = int((toy / "runs").read_text().split()[-1])
        with open(os.pidfd_open(toy_pid)) as hung, open(os.pidfd_open(os.getsid(toy_pid))) as age:
            if ending == "is killed":
                os.killpg(process.pid, signal.SIGKILL)
            else:
                process.stdin.close()
            assert all(select.select([descendant], [], [], 5)[0] for descendant in (hung, age))


def test_the_state_is_an_ordinary_age_file_of_the_secret(home, identity):
    values = converse(home, "age", "enroll", identity=identity).values
    ciphertext = base64.b64decode(json.loads(values["state"])["ciphertext"])
    assert subprocess.check_output(["age", "-d", "-i", identity], input=ciphertext) == values["secret"]


def test_bad_options_are_explained_and_a_private_key_is_not_repeated(home, identity):
    private = identity.read_text().split()[-1]
    for options, expected in [
        ({}, b"identity=PATH"),
        ({"identity": "--help"}, b"starts with /"),
        ({"identity": identity, "recipient": "--passphrase"}, b"must be a public key"),
        ({"identity": identity, "recipient": private}, b"must be a public key"),
        ({"identity": identity, "colour": "red"}, b"no option"),
    ]:
        message = converse(home, "age", "enroll", **options).values["fail error"]
        assert expected in message and private.encode() not in message


def test_without_age_it_says_what_to_install(home, identity):
    home.environment["PATH"] = str(home.scratch / "bin")
    assert b"Install the package age" in converse(home, "age", "enroll", identity=identity).values["fail error"]


def test_it_conforms_with_a_native_identity(home, plugin, identity):
    home.run("plugin", "check", plugin, *flags({"identity": identity}))


@pytest.mark.slow
def test_it_conforms_with_an_age_plugin(home, plugin, toy):
    home.run("plugin", "check", plugin, *flags({"identity": toy / "identity"}), secret=TOY_PIN)
