"""Someone at a terminal."""

import re
import sys
from typing import Any

# Seconds after which whatever is awaited is taken never to come. An emulated processor may be sharing a real one.
PATIENCE = 600
PASSWORD = "correct horse battery"
PROMPT = re.compile(r"(?:[Pp]assword|PIN|again|Repeat|Value to store|code)[^\n:]*: $")
TYPE_BACK = re.compile(r"(?s)(\w{4}-\w{4})\s+Keep this recovery key.*from your copy: $")


class Person:
    def __init__(self, terminal: Any) -> None:
        """`terminal` is one of pexpect's."""
        self.terminal = terminal
        terminal.timeout = PATIENCE
        # For pytest to show on a failure.
        terminal.logfile_read = self

    def write(self, text: str) -> None:
        sys.stdout.write(text)

    def flush(self) -> None:
        pass

    def take_shell(self) -> None:
        """Waits for a shell's first prompt, and makes the next ones show the exit status."""
        self.terminal.expect(r"@[\w.-]+:~\$ $")
        self.type(r"bind 'set enable-bracketed-paste off'; PS1='<$?>\n'")

    def leave(self) -> None:
        """Logs out, and waits for the end of the terminal."""
        self.terminal.sendline("exit")
        self.terminal.read()

    def type(self, line: str, *answers: str, status: int = 0) -> str:
        """Runs a command, which must ask for just these answers, and returns what it showed."""
        self.terminal.sendline(line)
        self.terminal.expect("\n")
        shown, left = "", list(answers)
        while found := self.terminal.expect([r"<(\d+)>\r+\n", PROMPT, TYPE_BACK]):
            shown += self.terminal.before + self.terminal.after
            if found == 2:
                left.insert(0, self.terminal.match[1])
            assert left, f"It asks for more: {shown}"
            self.terminal.sendline(left.pop(0))
        shown += self.terminal.before
        assert (int(self.terminal.match[1]), left) == (status, []), shown
        return str(shown).replace("\r", "")
