"""The clipboard's 45 seconds, waited out. `make test-clipboard` runs this."""

import os
import signal
import time

from EndToEnd.support.harness import PATIENCE
from EndToEnd.tools.clipboard_rig import SECRET, clip


def test_it_is_cleared_after_45_seconds_even_if_the_agent_hangs(vault, new_home, x11, wayland):
    hung = new_home()
    hung.init()
    agent = hung.agent_pid()
    start = time.monotonic()
    clip(vault, x11)
    clip(hung, wayland)
    os.kill(agent, signal.SIGSTOP)
    try:
        for display in [x11, wayland]:
            while display.paste() == SECRET:
                assert time.monotonic() - start < 45 + PATIENCE
                time.sleep(0.5)
            assert display.paste() == b"" and time.monotonic() - start >= 45
    finally:
        os.kill(agent, signal.SIGCONT)
    assert vault.state() == "unlocked"
