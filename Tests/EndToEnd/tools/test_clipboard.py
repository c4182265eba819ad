"""`get --clip`, on a real X server and a real Wayland compositor."""

from pathlib import Path

import pytest

from EndToEnd.tools.clipboard_rig import SECRET, clip, soon

HINT = "x-kde-passwordManagerHint"


@pytest.fixture(params=["x11", "wayland"])
def display(request):
    return request.getfixturevalue(request.param)


def is_held(vault):
    """Whether anything is still connected to the agent."""
    lines = Path("/proc/net/unix").read_text().splitlines()
    return sum(line.endswith(str(vault.path / "agent.sock")) for line in lines) > 1


def test_a_copy_is_marked_as_a_password_and_a_lock_clears_it(vault, display):
    clip(vault, display)
    assert HINT.encode() in display.paste(*display.types).split()
    assert display.paste("-t", HINT) == b"secret"
    assert display.paste() == SECRET
    vault.run("lock")
    soon(lambda: display.paste() == b"" and not is_held(vault))


def test_one_line_is_copied_without_its_ending(vault, x11):
    vault.environment |= x11.environment
    vault.run("put", "mail", input=b"s3cret \r\n")
    vault.run("get", "mail", "--clip")
    assert x11.paste() == b"s3cret "


def test_a_newer_copy_is_never_cleared(vault, display):
    clip(vault, display)
    assert is_held(vault)
    display.copy(b"newer")
    soon(lambda: not is_held(vault))
    vault.run("lock")
    assert display.paste() == b"newer"


def test_the_agents_death_clears_it(vault, display):
    clip(vault, display)
    vault.kill_agent()
    soon(lambda: display.paste() == b"")


def test_the_largest_value_is_copied_whole_in_the_place_of_an_earlier_one(vault, display):
    clip(vault, display)
    clip(vault, display, b"0123456789abcdef" * (1 << 16))


def test_the_idle_lock_clears_it(vault, x11):
    vault.environment |= x11.environment
    vault.run("put", "mail", input=SECRET)
    vault.run("policy", "set", vault.policy(idleLock="3s"), "--with", "recovery", secret=vault.recovery_key)
    vault.run("get", "mail", "--clip")
    soon(lambda: x11.paste() == b"")
    assert vault.state() == "locked"


def test_a_new_password_and_a_code_can_be_copied(vault, x11):
    vault.environment |= x11.environment | {"WAYLAND_DISPLAY": str(vault.scratch / "gone")}
    vault.run("put", "shop", "--generate", "--clip")
    assert x11.paste() == vault.get("shop")
    vault.run("put", "shop", "totp", input=b"JBSWY3DPEHPK3PXP")
    vault.run("get", "shop", "--code", "--clip")
    assert len(x11.paste()) == 6 and x11.paste().isdigit()


def test_a_failure_leaves_the_clipboard_as_it_was(vault, x11):
    vault.environment |= x11.environment
    x11.copy(b"mine")
    vault.run("get", "none", "--clip", status=11)
    vault.run("lock")
    vault.run("get", "none", "--clip", status=9)
    assert x11.paste() == b"mine"


@pytest.mark.parametrize("variable", ["TERM", "DISPLAY", "WAYLAND_DISPLAY"])
def test_without_a_display_nothing_is_printed(vault, variable):
    vault.run("put", "mail", input=SECRET)
    vault.environment[variable] = {"DISPLAY": "no display"}.get(variable, str(vault.scratch / "gone"))
    assert vault.run("get", "mail", "--clip", status=7).stdout == b""
