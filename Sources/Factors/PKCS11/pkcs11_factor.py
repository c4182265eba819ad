"""Makes a factor of a key on a smart card, or on any PKCS#11 token. docs/plugins/pkcs11.md is its manual."""

import contextlib
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from typing import TypeVar

from plugin import Failure, Request, pack, serve

OPENSC = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/opensc-pkcs11.so"
PACKAGES = {"PyKCS11": "python3-pykcs11", "cryptography": "python3-cryptography"}

Choice = TypeVar("Choice")


def main() -> None:
    # Modules, and PyKCS11 itself, print to stdout, where that would garble the protocol.
    sys.stdout = open(os.dup(1), "w")
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    serve("Smart card", enroll, derive, probe)


@contextlib.contextmanager
def needing_packages() -> Iterator[None]:
    """Wraps late imports, so that `describe` works without the packages and other operations name the missing one."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in PACKAGES:
            raise
        raise Failure("error", f"Smart cards need the package {PACKAGES[error.name]}. Install it.") from None


def enroll(request: Request) -> tuple[bytes, bytes]:
    """Uses the public key alone, and so asks for no PIN. The host's test-unlock proves the private one."""
    request.refuse_options("module", "token", "key", "id")
    with needing_packages():
        import card
        import challenge

    options = request.options
    module = options.get("module", OPENSC)
    if not module.startswith(("/", "~/")):
        raise Failure("error", "The module's path must start with / or ~/.")
    if "module" not in options and not os.path.isfile(module):
        raise Failure("error", "Install the package opensc-pkcs11, or name a module with --option module=PATH.")
    module = os.path.expanduser(module)
    try:
        key_id = bytes.fromhex(options["id"]) if "id" in options else None
    except ValueError:
        raise Failure("error", "The id must be pairs of hexadecimal digits, such as 03.") from None

    with card.tokens(module) as tokens:
        if not tokens:
            raise Failure("absent", "No smart card was found. Insert it, and check that pcscd is running.")
        token = choose(
            "token",
            tokens,
            lambda token: options.get("token") in (None, token.label, token.serial),
            lambda token: f'token="{token.label}" or token={token.serial}',
        )
        if not (keys := token.keys()):
            raise Failure(
                "error",
                f'"{token.label}" shows no public key or certificate for RSA of 2048 bits or more, P-256, P-384 or '
                "P-521. Make such a key on it.",
            )
        key = choose(
            "key",
            keys,
            lambda key: options.get("key") in (None, key.label) and key_id in (None, key.id),
            lambda key: f'key="{key.label}" or id={key.id.hex()}',
        )
        token.require_mechanism(key)
    if challenge.fingerprint(key.public) in request.enrolled("key"):
        raise Failure("error", "That key is enrolled already. Use another, or remove its enrolment first.")

    question, answer = challenge.make(key.public)
    secret, check = challenge.secret_and_check(question, answer)
    return secret, pack(
        module=module,
        token=token.label,
        serial=token.serial,
        key=challenge.fingerprint(key.public),
        challenge=question.hex(),
        check=check,
    )


def choose(
    noun: str, choices: list[Choice], wanted: Callable[[Choice], bool], option: Callable[[Choice], str]
) -> Choice:
    matches = list(filter(wanted, choices))
    if len(matches) == 1:
        return matches[0]
    problem = f"There is more than one {noun}" if matches else f"There is no such {noun}"
    raise Failure("error", f"{problem}. Choose with --option: {'; '.join(sorted(map(option, choices)))}.")


def derive(request: Request) -> bytes:
    with needing_packages():
        import card
        import challenge
        from login import Login

    module, label, serial, fingerprint, encoded, check = request.stored(
        "module", "token", "serial", "key", "challenge", "check"
    )
    with card.tokens(module) as tokens:
        token, key = card.find(tokens, label, serial, fingerprint)
        question = challenge.parse(encoded, key.public)
        login = Login(token, request)
        login.begin()
        request.say(f'Using "{token.label}". Touch it if it blinks.')
        answer = token.answer(key, question, login.repeat)
    secret, found = challenge.secret_and_check(question, answer)
    if found != check:
        raise Failure("error", "The card's answer is not the enrolled one. Unlock another way.")
    return secret


def probe(request: Request) -> None:
    with needing_packages():
        import card
        from login import refuse_if_locked

    module, label, serial, fingerprint = request.stored("module", "token", "serial", "key")
    with card.tokens(module) as tokens:
        token, _ = card.find(tokens, label, serial, fingerprint)
        refuse_if_locked(token)
