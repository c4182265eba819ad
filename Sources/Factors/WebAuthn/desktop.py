"""Finds the person's graphical session and opens a page in it, with no DISPLAY to go by."""

import contextlib
import html
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL

# The user's service manager knows the display, and what it starts outlives this plugin's process group.
# Without ExitType, it would end the browser as soon as xdg-open returned.
OPEN = ["systemd-run", "--user", "--quiet", "--collect", "--property=ExitType=cgroup", "xdg-open"]
# X11 keeps no socket in the runtime folder, so such a session is known only to the service manager.
ASK_FOR_SESSION = ["systemctl", "--user", "--quiet", "is-active", "graphical-session.target"]


def is_running() -> bool:
    if not (runtime := os.environ.get("XDG_RUNTIME_DIR")):
        return False
    try:
        if any(path.is_socket() for path in Path(runtime).glob("wayland-*")):
            return True
        return subprocess.call(ASK_FOR_SESSION, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, timeout=1) == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


@contextlib.contextmanager
def showing(url: str) -> Iterator[None]:
    """Tries to open `url` in the browser. Failure is silent, since the person has been told the address."""
    with contextlib.ExitStack() as cleanup:
        if is_running():
            with contextlib.suppress(OSError):
                # Every user can read a command line, so the browser is handed a private file that leads to the address.
                redirect = cleanup.enter_context(
                    tempfile.NamedTemporaryFile(
                        "w", prefix="mortise-", suffix=".html", dir=os.environ["XDG_RUNTIME_DIR"]
                    )
                )
                redirect.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">\n')
                redirect.flush()
                opener = subprocess.Popen([*OPEN, redirect.name], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
                cleanup.callback(opener.wait)
                cleanup.callback(opener.kill)
        yield
