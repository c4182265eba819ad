"""The `mortise` command at a real pseudo-terminal."""

import io
import shlex

import pexpect

from EndToEnd.support.harness import PATIENCE

TYPE_BACK = "type its last two groups from your copy: "


class Terminal:
    """One command at a terminal of its own. `head` and `tail` are shell text around it, such as a redirection."""

    def __init__(self, home, *arguments, head="", tail=""):
        line = f"{head} exec {shlex.join(map(str, home.command(*arguments)))} {tail}"
        self.child = pexpect.spawn("/bin/sh", ["-c", line], env=home.environment, timeout=PATIENCE, encoding="utf-8")
        self.child.delaybeforesend = None
        self.child.logfile_read = io.StringIO()

    @property
    def shown(self):
        return self.child.logfile_read.getvalue()

    def awaits(self, prompt):
        """Checks that the next prompt is this one, and that it is hidden."""
        self.child.expect(r"(?:^|\n)([^\n:]+): $")
        assert self.child.match[1] == prompt, self.shown
        assert not self.child.getecho()
        return self

    def answer(self, prompt, text):
        self.awaits(prompt).child.sendline(text)
        return self

    def recovery_key(self):
        """Waits for a recovery key to be shown."""
        self.child.expect(r"\w{4}(-\w{4}){13}")
        return self.child.match[0]

    def ends(self, status=0):
        """Checks the exit status and that echo is on, and returns all that was shown."""
        self.child.expect(pexpect.EOF)
        assert self.child.getecho()
        assert self.child.wait() == status, self.shown
        return self.shown

    def close(self):
        self.child.ptyproc.delayafterclose = 0.01
        self.child.close(force=True)
