"""PAM hosts with odd habits, built on examples/pam_login.py. Arguments: the habit, the stack's folder."""

import contextlib
import ctypes
import io
import itertools
import json
import os
import signal
import sys
from pathlib import Path

from pam_login import SILENT, TTY, USER, Login, libc, libpam

SIGNALS = ("SigBlk", "SigIgn", "SigCgt")


def repeats_itself(folder):
    """Fails if a login changes its signal handling or its descriptors, or if the module stays loaded."""

    class Quick(Login):
        def ask(self, prompt, is_hidden):
            return libc.strdup(b"123456")

    def holdings():
        signals = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(SIGNALS)]
        return signals, os.listdir("/proc/self/fd"), "pam_mortise" in Path("/proc/self/maps").read_text()

    before = holdings()
    for _ in range(300):
        login = Quick(folder, "test", "alice")
        login.step("authenticate")
        login.step("setcred")
        assert holdings() == (*before[:2], True)
        login.end()
    assert holdings() == before


def answers_with_null(folder):
    class Mute(Login):
        def ask(self, prompt, is_hidden):
            return None

    Mute(folder, "test", "alice").step("authenticate")


def refuses_messages(folder):
    class Deaf(Login):
        def show(self, text):
            raise EOFError

    Deaf(folder, "test", "alice").step("authenticate")


def is_often_interrupted(folder):
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    Login(folder, "test", "alice").step("authenticate")
    signal.setitimer(signal.ITIMER_REAL, 0)


def turns_to_another_user(folder):
    login = Login(folder, "test", "alice")
    login.step("authenticate")
    login.set_item(USER, "bob")
    login.step("open_session")


def waits_to_be_searched(folder):
    """Never holds the answer itself. It takes each step when standard input names it."""

    class Careful(Login):
        def ask(self, prompt, is_hidden):
            address = libc.calloc(1024, 1)
            with open(Path(folder) / "answer", "rb", buffering=0) as file:
                file.readinto((ctypes.c_char * 1023).from_address(address))
            return address

    login = Careful(folder, "test", "alice")
    for line in sys.stdin:
        if line == "end\n":
            login.end()
            print("ended", flush=True)
        else:
            login.step(line.strip())


class Orders:
    """What `obeys` can be told. Its handles answer every prompt with one string, as many screen lockers do."""

    def __init__(self, folder):
        self.folder = folder
        self.logins = []

    def start(self, service, user, answer, tty=None, variables=(), once=False):
        answers = iter([answer]) if once else itertools.repeat(answer)

        class OneString(Login):
            def ask(self, prompt, is_hidden):
                print(prompt)
                if (text := next(answers, None)) is None:
                    raise EOFError
                return libc.strdup(text.encode())

        login = OneString(self.folder, service, user)
        if tty:
            login.set_item(TTY, tty)
        for variable in variables:
            login.put_variable(variable)
        self.logins.append(login)
        return len(self.logins) - 1

    def step(self, handle, name, silent=False):
        """The prompts and messages, and then the result."""
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            self.logins[handle].step(name, SILENT if silent else 0)
        return shown.getvalue().splitlines()

    def step_in_child(self, handle, name):
        """The same in a child, from which only the PAM environment comes back, as in sshd."""
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            os.write(writer, json.dumps([self.step(handle, name), self.variables(handle)]).encode())
            # A child that has the handle frees its copy, as those of login and su do.
            libpam.pam_end(self.logins[handle]._handle, 0x40000000)
            os._exit(0)
        os.close(writer)
        with open(reader) as pipe:
            shown, variables = json.load(pipe)
        os.waitpid(child, 0)
        for variable in variables:
            self.logins[handle].put_variable(variable)
        return shown

    def end(self, handle, status=None):
        """`status` is what the host tells pam_end, if that is not its last result."""
        login = self.logins[handle]
        libpam.pam_end(login._handle, login._last if status is None else status)

    def variables(self, handle):
        return self.logins[handle].variables()

    def close_descriptors(self):
        os.closerange(3, 1024)


def obeys(folder):
    """Takes orders, and gives their results, as lines of JSON."""
    orders = Orders(folder)
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        print(json.dumps(getattr(orders, name)(*arguments, **options)), flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
