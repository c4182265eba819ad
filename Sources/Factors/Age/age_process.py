"""Runs `age` on a pseudo-terminal, and relays its prompts and messages to the person."""

import contextlib
import fcntl
import os
import re
import select
import signal
import subprocess
import sys
import termios
from collections.abc import Iterator

from plugin import Failure, Request

ESCAPE_SEQUENCE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
LOCAL_MODES = 3
# Nothing announces a change of a terminal's modes, so an unfinished line is looked at this often, in milliseconds.
MODE_POLL = 5


class AgeError(Exception):
    """age failed with this message."""


class NobodyToAsk(Exception):
    """age prompted, and `run` was given no person."""


def run(arguments: list[str], data: bytes, person: Request | None) -> bytes:
    """Runs age with `data`, which must fit in a pipe, as its input. Returns its output."""
    with started(arguments) as (age, terminal):
        assert age.stdin and age.stdout and age.stderr
        with contextlib.suppress(BrokenPipeError), age.stdin:
            age.stdin.write(data)
        relay = Relay(terminal, age.stdout.fileno(), age.stderr.fileno(), person)
        relay.run()
        # Waits without reaping, so that the group's ID cannot be reused before `started` kills the group.
        os.waitid(os.P_PID, age.pid, os.WEXITED | os.WNOWAIT)
    if age.returncode != 0:
        raise AgeError(relay.error or f"it ended with status {age.returncode}")
    return relay.output


@contextlib.contextmanager
def started(arguments: list[str]) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """Yields age and our end of its terminal. Neither age nor its plugins outlive the block or this process."""
    terminal, far_end = os.openpty()
    lifeline, held_end = os.pipe()

    def set_up_child() -> None:
        fcntl.ioctl(far_end, termios.TIOCSCTTY, 0)
        # age needs a new session for its terminal. Killing our group does not reach that, and a hang-up can be ignored.
        # So the kernel is told to kill age's group once our end of this pipe closes.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    try:
        with subprocess.Popen(
            ["age", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[lifeline],
            start_new_session=True,
            preexec_fn=set_up_child,
        ) as age:
            try:
                yield age, terminal
            finally:
                os.killpg(age.pid, signal.SIGKILL)
    finally:
        for descriptor in (terminal, far_end, lifeline, held_end):
            os.close(descriptor)


class Relay:
    """age writes prompts to its terminal, and messages and errors to stderr."""

    def __init__(self, terminal: int, stdout: int, stderr: int, person: Request | None) -> None:
        self.terminal = terminal
        self.stdout = stdout
        self.stderr = stderr
        self.person = person
        self.output = b""
        self.error = ""
        self.unfinished = {terminal: b"", stderr: b""}

    def run(self) -> None:
        """Returns once age has closed its output."""
        pipes = {self.stdout, self.stderr}
        poll = select.poll()
        for descriptor in (self.terminal, *pipes):
            poll.register(descriptor, select.POLLIN)
        poll.register(sys.stdin, select.POLLRDHUP)
        while pipes:
            # Echo goes off after the prompt is written, so once nothing more is to be read the prompt is whole.
            prompting = self.unfinished[self.terminal] and not self.mode(termios.ECHO)
            events = poll.poll(MODE_POLL if self.unfinished[self.terminal] else None)
            if prompting and not events:
                self.answer()
            for descriptor, _ in events:
                if descriptor == sys.stdin.fileno():
                    raise Failure("cancelled", "The host went away.")
                if data := os.read(descriptor, 4096):
                    self.take(descriptor, data)
                else:
                    poll.unregister(descriptor)
                    pipes.discard(descriptor)

    def mode(self, flag: int) -> bool:
        return bool(termios.tcgetattr(self.terminal)[LOCAL_MODES] & flag)

    def take(self, descriptor: int, data: bytes) -> None:
        if descriptor == self.stdout:
            self.output += data
            return
        *lines, self.unfinished[descriptor] = ESCAPE_SEQUENCE.sub(b"", self.unfinished[descriptor] + data).split(b"\n")
        for line in filter(None, map(readable, lines)):
            if line.startswith("age: error: "):
                self.error = line.removeprefix("age: error: ")
            elif self.error:
                # An error may run over several lines. What age adds under its own name is about its command line.
                self.error += "" if line.startswith("age: ") else f" {line}"
            elif self.person and not line.startswith("age: warning: "):
                self.person.say(line.removeprefix("age: "))

    def answer(self) -> None:
        if not self.person:
            raise NobodyToAsk
        prompt = readable(self.unfinished[self.terminal]).removesuffix(":") or "Answer"
        self.unfinished[self.terminal] = b""
        # age reads secrets a line at a time, and all else a key at a time.
        hidden = self.mode(termios.ICANON) and "(press enter for " not in prompt
        answer = self.person.ask(prompt, hidden)
        if not hidden and "(press [1] for " in prompt:
            if answer not in (b"1", b"2"):
                raise Failure("error", "The answer must be 1 or 2. Try again.")
            os.write(self.terminal, answer)
        elif CONTROL_CHARACTER.search(answer):
            # The terminal would edit the line, or take its rest for the next answer, and a device would count a miss.
            raise Failure("rejected", "age cannot be given an answer with a control character. It was not sent.")
        else:
            os.write(self.terminal, answer + b"\r")


def readable(line: bytes) -> str:
    return CONTROL_CHARACTER.sub(b"", line).decode(errors="replace").strip()
