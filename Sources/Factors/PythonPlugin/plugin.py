"""The plugin's end of the protocol, for the plugins that are written in Python. docs/plugin-protocol.md has it."""

import base64
import contextlib
import json
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Reason = Literal["absent", "error", "rejected", "blocked", "cancelled", "invalidated"]


class Failure(Exception):
    """Ends the operation. The message gives the cause and the next step, in whole sentences, and holds no secret."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class DamagedState(Failure):
    def __init__(self) -> None:
        super().__init__("error", "The stored state is damaged, or from a newer plugin. Unlock another way.")


@dataclass
class Request:
    """The host's request, with methods for talking to the person."""

    user: str = ""
    options: dict[str, str] = field(default_factory=dict)
    state: bytes = b""
    existing: list[bytes] = field(default_factory=list)
    purpose: str = ""
    has_asked: bool = False

    def refuse_options(self, *known: str) -> None:
        for key in self.options.keys() - known:
            raise Failure("error", f'There is no option "{key}". The options are: {", ".join(known) or "none"}.')

    def stored(self, *keys: str) -> list[str]:
        """The values for `keys` in a state that `pack` made."""
        try:
            state = json.loads(self.state)
            if state["version"] == 1 and all(isinstance(state[key], str) for key in keys):
                return [state[key] for key in keys]
        except (ValueError, TypeError, KeyError):
            pass
        raise DamagedState

    def enrolled(self, key: str) -> list[str]:
        """The value for `key` in each other enrolment of this kind that has one."""
        values = []
        for state in self.existing:
            with contextlib.suppress(DamagedState):
                values += Request(state=state).stored(key)
        return values

    def say(self, text: str) -> None:
        send("say", text.encode())

    def ask(self, prompt: str, hidden: bool = True) -> bytes:
        self.has_asked = True
        send("ask-secret" if hidden else "ask", prompt.encode())
        while (words := receive())[0] not in ("answer", "cancel", "unsupported"):
            pass
        if words[0] != "answer":
            raise Failure("cancelled", "Cancelled.")
        return decode(words[-1])


def pack(**values: str) -> bytes:
    """Makes a state, which is public."""
    return json.dumps({"version": 1, **values}).encode()


def serve(
    title: str,
    enroll: Callable[[Request], tuple[bytes, bytes]],
    derive: Callable[[Request], bytes],
    probe: Callable[[Request], object],
) -> None:
    """Answers one operation for a strong factor. `enroll` returns the secret and the state."""
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("This is a factor plugin, which Mortise runs. See `mortise factor kinds`.")
    signal.signal(signal.SIGTERM, cancel)
    try:
        request = read_request()
        match sys.argv[1]:
            case "describe":
                print("protocol 1\nstrength strong")
                send("title", title.encode())
            case "enroll":
                secret, state = enroll(request)
                send("secret", secret)
                send("state", state)
            case "derive":
                send("secret", derive(request))
            case "probe":
                probe(request)
            case "forget":
                pass
            case _:
                raise Failure("error", "This plugin does not know that operation.")
        print("done", flush=True)
    except Failure as failure:
        send(f"fail {failure.reason}", str(failure).encode(errors="replace"))
    except Exception as error:
        # Where it happened, for the log. The exception's own text could quote a secret.
        traceback.print_tb(error.__traceback__)
        send("fail error", f"It met an unexpected {type(error).__name__}. `mortise log` says where.".encode())


def cancel(*_: object) -> None:
    """Unwinds, so that a card's session is closed and a child is ended."""
    raise Failure("cancelled", "Cancelled.")


def read_request() -> Request:
    request = Request()
    while (words := receive()) != ["go"]:
        match words:
            case ["user", value]:
                request.user = decode(value).decode()
            case ["option", key, value]:
                request.options[key] = decode(value).decode()
            case ["state", value]:
                request.state = decode(value)
            case ["purpose", word]:
                request.purpose = word
            case ["existing", value]:
                request.existing.append(decode(value))
    return request


def receive() -> list[str]:
    if not (line := sys.stdin.buffer.readline()):
        raise Failure("cancelled", "The host went away.")
    return line.decode(errors="replace").removesuffix("\n").split(" ")


def send(word: str, value: bytes) -> None:
    print(word, base64.b64encode(value).decode() or "-", flush=True)


def decode(word: str) -> bytes:
    return b"" if word == "-" else base64.b64decode(word, validate=True)
