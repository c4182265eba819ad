"""A real X server and a real Wayland compositor, and what is on their clipboards."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from EndToEnd.support.harness import PATIENCE, wait_until

SECRET = "s3cret\nü\n".encode()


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


def clip(vault, display, value=SECRET):
    vault.environment |= display.environment
    vault.run("put", "mail", input=value)
    # This returns only once nothing holds the command's pipes open.
    assert vault.run("get", "mail", "--clip").stdout == b""
    assert display.paste() == value


def soon(condition):
    """Waits, but not until the 45 seconds would make it true anyway."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
