"""Gets this program's key through ctypes. Before Mortise is installed, set LD_LIBRARY_PATH to .build/release."""

import getpass
import sys
from ctypes import CDLL, CFUNCTYPE, Structure, byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer, memmove

CREATE = 1
Say = CFUNCTYPE(None, c_void_p, c_char_p)
Ask = CFUNCTYPE(c_int, c_void_p, c_char_p, c_int, c_void_p, c_size_t)


class Conversation(Structure):
    _fields_ = (("say", Say), ("ask", Ask), ("context", c_void_p))


def say(context: int, text: bytes) -> None:
    print(text.decode(), file=sys.stderr)


def ask(context: int, prompt: bytes, hidden: int, answer: int, size: int) -> int:
    try:
        typed = (getpass.getpass if hidden else input)(f"{prompt.decode()}: ").encode() + b"\0"
    except (EOFError, KeyboardInterrupt):
        return -1
    memmove(answer, typed, min(len(typed), size))
    return 0


mortise = CDLL("libmortise.so.0")
mortise.mortise_error.restype = c_char_p
key = create_string_buffer(32)
if status := mortise.mortise_key(b"example", CREATE, byref(Conversation(Say(say), Ask(ask))), key):
    print(mortise.mortise_error().decode(), file=sys.stderr)
    sys.exit(status)
print(f"I have my key of {len(key.raw)} bytes, and would open my database with it.")
