"""Where a new recovery key, or an export, may go."""

import os
import re
import subprocess

import pytest

from EndToEnd.support.harness import PASSWORD, finish
from EndToEnd.support.terminal_rig import TYPE_BACK


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("output", [">/dev/null", ">&-", "--json >/dev/null"])
def test_rule_12_a_recovery_key_is_not_thrown_away_unasked(home, output):
    def refused(*arguments, **secrets):
        command = ["sh", "-c", f'"$@" {output}', "sh", *home.command(*arguments, **secrets)]
        return subprocess.run(command, env=home.environment, capture_output=True).returncode == 2

    assert refused("init", "--policy", home.policy(), new=PASSWORD)
    assert home.state() == "unenrolled" and home.files("device") == {}
    key = home.init()
    assert refused("factor", "add", "recovery", secret=PASSWORD)
    home.run("unlock", "--with", "recovery", secret=key)


def test_a_recovery_file_is_new_and_private_and_the_key_goes_nowhere_else(home):
    first, second = home.scratch / "first", home.scratch / "second"
    init = ["init", "--policy", home.policy(), "--recovery-file"]
    (home.scratch / "link").symlink_to(first)
    for unusable in (home.scratch / "missing/key", home.scratch / "link", home.scratch, ""):
        home.fails("badInput", *init, unusable, new=PASSWORD)
    result = home.run(*init, first, new=PASSWORD, umask=0)
    key = first.read_bytes()
    assert result.stdout == b"" and key.strip() not in result.stderr and mode(first) == 0o600

    home.fails("badInput", *init, first, new=PASSWORD)
    home.fails("badInput", "factor", "add", "recovery", "--recovery-file", first, secret=PASSWORD)
    home.fails("wrongSecret", "factor", "add", "recovery", "--recovery-file", second, secret="not the password")
    assert first.read_bytes() == key and not second.exists()
    home.run("unlock", "--with", "recovery", "--secret-file", first)

    document = home.json("factor", "add", "recovery", "--recovery-file", second, secret=PASSWORD)
    assert set(document) == {"recoveryFile", "factor"}
    home.run("unlock", "--with", "recovery", "--secret-file", second)


def test_a_recovery_key_can_be_thrown_away_on_request(home):
    home.run("init", "--policy", home.policy(), "--recovery-file", os.devnull, new=PASSWORD)
    assert home.state() == "unlocked"


@pytest.mark.parametrize("line", ["factor add recovery", "factor add recovery --json", "export"])
def test_a_file_that_gets_a_key_or_an_export_is_made_private(vault, line):
    vault.run("put", "mail", input=b"value")
    path = vault.scratch / "output"
    with path.open("wb") as output:
        path.chmod(0o666)
        assert finish(vault.start(*line.split(), secret=PASSWORD, stdout=output)).returncode == 0
    assert mode(path) == 0o600 and path.read_bytes()


def test_init_says_so_when_the_shell_may_have_emptied_the_keys_file_and_its_help_does_not_teach_that(vault):
    with (vault.scratch / "key").open("wb") as output:
        result = finish(vault.start("init", new=PASSWORD, stdout=output))
    assert result.returncode == 1 and b"mortise factor add recovery" in result.stderr
    assert b">" not in vault.run("help", "init").stdout


def test_at_a_terminal_the_key_counts_only_once_its_end_is_typed_back(vault, terminal):
    add = terminal("factor", "add", "recovery").answer("Password", PASSWORD)
    key = add.recovery_key()
    for typed in ("", key[-4:], key[:9]):
        add.child.expect_exact(TYPE_BACK)
        add.child.sendline(typed)
    assert "opens nothing" in add.ends(2)
    vault.run("unlock", "--with", "recovery", secret=vault.recovery_key)

    add = terminal("factor", "add", "recovery").answer("Password", PASSWORD)
    key = add.recovery_key()
    add.child.expect_exact(TYPE_BACK)
    add.child.sendline(key[-9:].lower().replace("-", " ").replace("0", "o"))
    add.ends()
    vault.run("unlock", "--with", "recovery", secret=key)


def test_a_script_at_a_terminal_is_not_asked_to_type_the_key_back(home, terminal):
    shown = terminal("init", "--policy", home.policy(), "--new-secret-file", home.file(PASSWORD)).ends()
    home.run("unlock", "--with", "recovery", secret=re.search(r"\w{4}(-\w{4}){13}", shown)[0])


def test_so_does_a_new_recovery_key_that_is_refused(vault):
    with (vault.scratch / "key").open("wb") as output:
        result = finish(vault.start("factor", "add", "recovery", secret="not the password", stdout=output))
    assert result.returncode == 3 and b"the shell has just emptied it" in result.stderr
