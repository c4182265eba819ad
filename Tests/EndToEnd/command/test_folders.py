"""Which vault a command reaches, by its environment."""

import os
import shutil

import pytest

from EndToEnd.support.harness import PASSWORD, Home

pytestmark = pytest.mark.skipif(
    any(map(os.path.exists, ["/run/mortise", "/var/lib/mortise"])),
    reason="Without MORTISE_HOME the commands would reach this machine's system agent.",
)


@pytest.fixture
def shell(home):
    """Makes environments of one user, who has no MORTISE_HOME unless it is given."""
    user, shells = home.scratch / "user", []

    def make(**variables):
        shell = Home(home.path)
        del shell.environment["MORTISE_HOME"]
        shell.environment |= {"HOME": str(user)} | {name: str(value) for name, value in variables.items()}
        shells.append(shell)
        return shell

    yield make
    for shell in shells:
        shell.run("agent", "stop", status=None)


def furnish(shell, value=b"real"):
    shell.init()
    shell.run("put", "mail", input=value)
    return shell


def reopened(shell):
    shell.run("agent", "stop")
    shell.run("unlock", secret=PASSWORD)
    return shell.get("mail")


def test_another_home_with_the_same_state_folder_does_not_reach_the_real_vault(shell, home):
    state = home.scratch / "state"
    real = furnish(shell(XDG_STATE_HOME=state))
    shell(XDG_STATE_HOME=state, HOME=home.scratch / "other").fails("unenrolled", "destroy", "--yes")
    assert real.get("mail") == b"real"


@pytest.mark.parametrize("variables", [{"MORTISE_HOME": ""}, {"XDG_DATA_HOME": "relative"}], ids=str)
def test_a_variable_that_names_no_folder_is_refused(shell, variables):
    real = furnish(shell())
    for line in (["ls"], ["destroy", "--yes"], ["agent", "stop"]):
        assert next(iter(variables)) in shell(**variables).fails("badInput", *line)["message"]
    assert real.get("mail") == b"real"


@pytest.mark.parametrize("is_running", [True, False], ids=["agent running", "agent stopped"])
@pytest.mark.parametrize("usual", ["default", "custom"])
def test_another_data_folder_has_a_vault_of_its_own(home, shell, usual, is_running):
    default, custom = shell(), shell(XDG_DATA_HOME=home.scratch / "data")
    real, other = (default, custom) if usual == "default" else (custom, default)
    furnish(real)
    if not is_running:
        real.run("agent", "stop")
    other.fails("unenrolled", "destroy", "--yes")
    assert reopened(furnish(other, b"other")) == b"other"
    other.run("destroy", "--yes")
    assert reopened(real) == b"real"


def test_destroying_a_copy_of_the_data_folder_spares_the_real_device_key(home, shell):
    real = furnish(shell())
    real.run("agent", "stop")
    shutil.copytree(home.scratch / "user/.local/share", home.scratch / "copy")
    shell(XDG_DATA_HOME=home.scratch / "copy").run("destroy", "--yes")
    assert reopened(real) == b"real"


def test_a_vault_follows_its_data_folder_under_another_spelling_or_to_another_place(home, shell):
    real, share = furnish(shell()), home.scratch / "user/.local/share"
    (home.scratch / "link").symlink_to(share)
    for spelling in ("", f"{share}/", home.scratch / "link"):
        assert shell(XDG_DATA_HOME=spelling).get("mail") == b"real"
    moved = share.rename(home.scratch / "user/moved")
    shell(XDG_DATA_HOME=moved).run("unlock", secret=PASSWORD)
    assert shell(XDG_DATA_HOME=moved).get("mail") == b"real"
    assert real.state() == "unenrolled"

    shell(XDG_DATA_HOME=moved).run("agent", "stop")
    real.run("agent", "stop")
    copy = shutil.copytree(home.scratch / "user", home.scratch / "copy", symlinks=True)
    assert reopened(shell(HOME=copy, XDG_DATA_HOME=copy / "moved")) == b"real"


def test_destroy_names_the_folder(vault):
    folder = str(vault.database.parent)
    assert folder in vault.fails("badInput", "destroy")["message"]
    assert folder in vault.run("destroy", "--yes").stderr.decode()
