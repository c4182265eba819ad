"""The example plugin, examples/keyfile."""

import os

import pytest

from EndToEnd.plugins.plugin_rig import install, proven, unlocks
from EndToEnd.support.harness import PASSWORD, ROOT

KEYFILE = ROOT / "examples/keyfile/mortise-factor-keyfile"


@pytest.fixture
def key(vault):
    """The enrolled file of a locked vault."""
    key = vault.scratch / "a key, é"
    key.write_bytes(os.urandom(32))
    install(vault, KEYFILE, "keyfile")
    proven(vault, "factor", "add", "keyfile", "--option", f"path={key}")
    vault.run("lock")
    return key


def test_it_has_fewer_than_forty_lines():
    assert len(KEYFILE.read_text().splitlines()) < 40


def test_it_passes_the_kit(home):
    findings = home.json("plugin", "check", KEYFILE, "--option", f"path={home.file(os.urandom(32))}")["findings"]
    assert {each["message"].split(":")[0] for each in findings if each["level"] != "ok"} == {"cancel", "wrong secret"}


def test_rule_39_a_copy_of_an_enrolled_file_is_refused(vault, key):
    words = ["factor", "add", "keyfile", "--option", f"path={vault.file(key.read_bytes())}"]
    assert "enrolled already" in vault.fails("unavailable", *words, secret=PASSWORD)["message"]


def test_an_absent_file_is_named_and_works_again_when_it_is_back(vault, key):
    drawer = key.rename(vault.scratch / "drawer")
    assert str(key) in vault.fails("unavailable", "unlock", "--with", "keyfile")["message"]
    drawer.rename(key)
    assert unlocks(vault, "keyfile")


def test_an_emptied_file_is_given_up_for_good(vault, key):
    contents = key.read_bytes()
    key.write_bytes(b"")
    vault.fails("unavailable", "unlock", "--with", "keyfile")
    assert vault.factor("keyfile")["state"] == "invalidated"
    key.write_bytes(contents)
    vault.fails("unavailable", "unlock", "--with", "keyfile")


def test_a_wrong_file_opens_nothing_and_is_never_delayed(vault, key):
    contents = key.read_bytes()
    key.write_bytes(os.urandom(32))
    for _ in range(4):
        vault.fails("wrongSecret", "unlock", "--with", "keyfile")
    assert vault.state() == "locked"
    key.write_bytes(contents)
    assert unlocks(vault, "keyfile")


def test_it_says_why_it_will_not_enrol_a_file(vault):
    install(vault, KEYFILE, "keyfile")
    for options, reason in [
        ([], "--option path="),
        (["--option", "path="], "--option path="),
        (["--option", "path=relative"], "whole path"),
        (["--option", f"path={vault.scratch}/nothing"], "no file"),
        (["--option", f"path={vault.file(b'')}"], "32 random bytes"),
        (["--option", f"path={vault.file(os.urandom(31))}"], "32 random bytes"),
    ]:
        assert reason in proven(vault, "factor", "add", "keyfile", *options, code="unavailable")["message"]
    assert vault.kinds() == ["password", "recovery"]
