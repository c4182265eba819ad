"""`get --clip`, on a real X server and a real Wayland compositor."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import PATIENCE, wait_until

SECRET = "s3cret ü\n".encode()
HINT = "x-kde-passwordManagerHint"


class Display:
    def __init__(self, environment, copier, paster, types):
        self.environment = {"PATH": os.defpath} | environment
        self.copier, self.paster, self.types = copier, paster, types

    def paste(self, *options):
        return subprocess.run(
            [*self.paster, *options], env=self.environment, capture_output=True, timeout=PATIENCE
        ).stdout

    def copy(self, text):
        """Its holder ends with the display."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(self.copier, input=text, env=self.environment, check=True, **quiet)
        wait_until(lambda: self.paste() == text)


@pytest.fixture
def x11():
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-noreset",
        "-screen",
        "0",
        "64x64x8",
        "-extension",
        "GLX",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        xclip = ["xclip", "-selection", "clipboard"]
        yield Display({"DISPLAY": f":{int(server.stdout.readline())}"}, xclip, [*xclip, "-o"], ["-t", "TARGETS"])
        server.terminate()


@pytest.fixture
def wayland():
    with tempfile.TemporaryDirectory(prefix="mortise-") as name:
        folder = Path(name)
        (folder / "config").write_text("xwayland disable\n")
        environment = {"XDG_RUNTIME_DIR": name, "WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman"}
        # Sway does not run as root.
        user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(folder, **user)
        with subprocess.Popen([shutil.which("sway"), "-c", folder / "config"], env=environment, **user) as server:
            wait_until(lambda: server.poll() is not None or (folder / "wayland-1").exists())
            environment = {"XDG_RUNTIME_DIR": name, "WAYLAND_DISPLAY": "wayland-1"}
            yield Display(environment, ["wl-copy", "-t", "text/plain"], ["wl-paste", "-n"], ["-l"])
            server.terminate()


@pytest.fixture(params=["x11", "wayland"])
def display(request):
    return request.getfixturevalue(request.param)


def clip(vault, display, value=SECRET):
    vault.environment |= display.environment
    vault.run("put", "mail", input=value)
    # This returns only once nothing holds the command's pipes open.
    assert vault.run("get", "mail", "--clip").stdout == b""
    assert display.paste() == value


def is_held(vault):
    """Whether anything is still connected to the agent."""
    lines = Path("/proc/net/unix").read_text().splitlines()
    return sum(line.endswith(str(vault.path / "agent.sock")) for line in lines) > 1


def soon(condition):
    """Waits, but not until the 45 seconds would make it true anyway."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def test_a_copy_is_marked_as_a_password_and_a_lock_clears_it(vault, display):
    clip(vault, display)
    assert HINT.encode() in display.paste(*display.types).split()
    assert display.paste("-t", HINT) == b"secret"
    assert display.paste() == SECRET
    vault.run("lock")
    soon(lambda: display.paste() == b"" and not is_held(vault))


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
