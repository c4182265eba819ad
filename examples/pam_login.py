#!/usr/bin/env python3
"""Logs a user in through a PAM stack of your own, without touching /etc/pam.d and without starting a shell.

FOLDER/SERVICE is the stack, in the format of /etc/pam.d. Each message, prompt and result is printed. Answers come
from the terminal, or from standard input, one a line. The exit status is 0 if every step succeeded, and otherwise 1.
A session ends with this program, so the step `wait` holds one open until the next line of input.
"""

import argparse
import ctypes
import getpass
import itertools
import os
import signal
import sys
import syslog
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

# From <security/_pam_types.h>.
SUCCESS, BUF_ERR, CONV_ERR = 0, 5, 19
RESULTS = {
    SUCCESS: "PAM_SUCCESS",
    6: "PAM_PERM_DENIED",
    7: "PAM_AUTH_ERR",
    9: "PAM_AUTHINFO_UNAVAIL",
    10: "PAM_USER_UNKNOWN",
    17: "PAM_CRED_ERR",
    CONV_ERR: "PAM_CONV_ERR",
    20: "PAM_AUTHTOK_ERR",
    25: "PAM_IGNORE",
    28: "PAM_MODULE_UNKNOWN",
}
PROMPT_ECHO_OFF, PROMPT_ECHO_ON = 1, 2
USER, TTY, RHOST = 2, 3, 4
SILENT = 0x8000
STEPS = {
    "authenticate": ("pam_authenticate", 0),
    "acct_mgmt": ("pam_acct_mgmt", 0),
    "setcred": ("pam_setcred", 0x02),
    "delete_cred": ("pam_setcred", 0x04),
    "reinitialize_cred": ("pam_setcred", 0x08),
    "refresh_cred": ("pam_setcred", 0x10),
    "open_session": ("pam_open_session", 0),
    "close_session": ("pam_close_session", 0),
    "chauthtok": ("pam_chauthtok", 0),
}


class Message(ctypes.Structure):
    _fields_ = [("style", c_int), ("text", c_char_p)]


class Response(ctypes.Structure):
    _fields_ = [("text", c_void_p), ("unused", c_int)]


Converse = ctypes.CFUNCTYPE(c_int, c_int, POINTER(POINTER(Message)), POINTER(c_void_p), c_void_p)


class Conversation(ctypes.Structure):
    _fields_ = [("converse", Converse), ("data", c_void_p)]


libpam = ctypes.CDLL("libpam.so.0")
libpam.pam_strerror.restype = c_char_p
libpam.pam_getenvlist.restype = POINTER(c_char_p)
libc = ctypes.CDLL("libc.so.6")
libc.calloc.argtypes, libc.calloc.restype = [c_size_t, c_size_t], c_void_p
libc.strdup.argtypes, libc.strdup.restype = [c_char_p], c_void_p
libc.free.argtypes = [c_void_p]


class Login:
    """One PAM handle, and the conversation behind it."""

    def __init__(self, folder: str, service: str, user: str) -> None:
        self._handle = c_void_p()
        self._last: int = SUCCESS
        # libpam keeps a pointer to the callback, which must therefore live as long as the handle.
        self._conversation = Conversation(Converse(self._converse), None)
        status = libpam.pam_start_confdir(
            os.fsencode(service), os.fsencode(user), byref(self._conversation), os.fsencode(folder), byref(self._handle)
        )
        if status != SUCCESS:
            raise OSError(f"PAM cannot start from {os.path.join(folder, service)}: {describe(status)}")

    def set_item(self, item: int, value: str) -> None:
        libpam.pam_set_item(self._handle, item, os.fsencode(value))

    def put_variable(self, assignment: str) -> None:
        libpam.pam_putenv(self._handle, os.fsencode(assignment))

    def variables(self) -> list[str]:
        """The environment that a shell would get."""
        entries = libpam.pam_getenvlist(self._handle)
        return [os.fsdecode(entry) for entry in itertools.takewhile(bool, entries)]

    def step(self, name: str, flags: int = 0) -> bool:
        function, flag = STEPS[name]
        self._last = int(getattr(libpam, function)(self._handle, flag | flags))
        print(f"{name}: {describe(self._last)}", flush=True)
        return self._last == SUCCESS

    def end(self) -> None:
        libpam.pam_end(self._handle, self._last)

    def show(self, text: str) -> None:
        print(text, flush=True)

    def ask(self, prompt: str, is_hidden: bool) -> int | None:
        """Returns the address of the answer, which the module will free. Raises EOFError if there is none."""
        if sys.stdin.isatty():
            answer = os.fsencode(getpass.getpass(prompt) if is_hidden else input(prompt))
        else:
            print(prompt, flush=True)
            if not (line := sys.stdin.buffer.readline()):
                raise EOFError
            answer = line.removesuffix(b"\n")
        address: int | None = libc.strdup(answer)
        return address

    def _converse(self, count: int, messages: Any, result: Any, _data: int | None) -> int:
        if not (memory := libc.calloc(count, ctypes.sizeof(Response))):
            return BUF_ERR
        responses = (Response * count).from_address(memory)
        try:
            for index, response in enumerate(responses):
                message = messages[index].contents
                text = message.text.decode(errors="replace")
                if message.style in (PROMPT_ECHO_OFF, PROMPT_ECHO_ON):
                    response.text = self.ask(text, is_hidden=message.style == PROMPT_ECHO_OFF)
                else:
                    self.show(text)
        except (EOFError, KeyboardInterrupt):
            for response in responses:
                libc.free(response.text)
            libc.free(memory)
            return CONV_ERR
        result[0] = memory
        return SUCCESS


def describe(status: int) -> str:
    return RESULTS.get(status) or str(libpam.pam_strerror(None, status).decode())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("service")
    parser.add_argument("user")
    parser.add_argument(
        "--steps",
        default="authenticate,setcred",
        help=f"what to call, up to the first failure (default: %(default)s), of: {', '.join(STEPS)}, wait",
    )
    parser.add_argument("--tries", type=int, default=1, help="how often authenticate may be tried on the one handle")
    parser.add_argument("--rhost", help="the host that the login comes from")
    parser.add_argument("--silent", action="store_true", help="ask modules to send no messages")
    parser.add_argument("--log", action="store_true", help="copy what modules send to syslog to standard error")
    arguments = parser.parse_args()
    steps = arguments.steps.split(",")
    if unknown := [step for step in steps if step not in [*STEPS, "wait"]]:
        parser.error(f"there is no step {unknown[0]!r}")

    # Python ignores this signal, and a real host may not.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if arguments.log:
        syslog.openlog("pam_login", syslog.LOG_PERROR)
    try:
        login = Login(arguments.folder, arguments.service, arguments.user)
    except OSError as error:
        sys.exit(str(error))
    try:
        if arguments.rhost is not None:
            login.set_item(RHOST, arguments.rhost)
        for step in steps:
            if step == "wait":
                print("Press Enter to go on.", flush=True)
                sys.stdin.buffer.readline()
                continue
            tries = arguments.tries if step == "authenticate" else 1
            if not any(login.step(step, SILENT if arguments.silent else 0) for _ in range(tries)):
                return 1
        return 0
    finally:
        login.end()


if __name__ == "__main__":
    sys.exit(main())
