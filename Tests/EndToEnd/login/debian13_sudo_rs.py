"""sudo-rs, which Debian has from release 13. `make test-debian13` runs these."""

import pytest

from EndToEnd.login.login_debian import debian_with_a_vault
from EndToEnd.support.harness import PASSWORD, PIN


@pytest.fixture
def debian(home):
    """Alice has a PIN tied."""
    with debian_with_a_vault(home, pin=True) as debian:
        # sudo-rs does not know all of sudo's settings.
        (debian.folder / "etc/sudoers").write_text("Defaults timestamp_timeout=0\nalice ALL=(ALL) ALL\n")
        yield debian


def piped(debian, line):
    return debian.run("sudo-rs", "-S", "id", "-un", user="alice", input=line + "\n")


@pytest.mark.parametrize("secret", [PASSWORD, PIN], ids=["password", "PIN"])
def test_with_a_pin_tied_one_piped_line_gets_in_and_costs_no_try(debian, secret):
    before = debian.alice.factor("pin")["triesLeft"]
    result = piped(debian, secret)
    assert result.returncode == 0 and result.stdout.endswith("root\n"), result.stdout
    assert debian.alice.factor("pin")["triesLeft"] == before
    assert debian.alice.state == "locked"


@pytest.mark.parametrize("secret", ["not the password", "000000", ""])
def test_nothing_else_gets_in(debian, secret):
    result = piped(debian, secret)
    assert result.returncode == 1 and "root" not in result.stdout.split(), result.stdout


def test_a_tap_gets_in_at_a_terminal(debian, plug_key):
    key = plug_key()
    debian.alice.add("fido2")
    debian.tie()
    touches = key.stats()["touches"]
    status, shown = debian.terminal("sudo-rs id -un", "alice").finish()
    assert status == 0 and "Touch your security key." in shown and shown.split()[-1] == "root", shown
    assert key.stats()["touches"] == touches + 1
