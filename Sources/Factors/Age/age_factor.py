"""Makes a factor of any identity that `age` can decrypt with. docs/plugins/age.md is its manual."""

import base64
import contextlib
import hashlib
import os
import re
import secrets
import shutil

import age_process
from plugin import DamagedState, Failure, Request, pack, serve

SECRET_SIZE = 32
# Small enough for a pipe to take at once, and for the state to fit a line of the protocol.
CIPHERTEXT_LIMIT = 32 << 10
IDENTITY_LIMIT = 1 << 20
# No slash gets into a plugin's name, which age 1.1 would run as a path.
RECIPIENT = re.compile(r"age1[a-z0-9.+_-]+|ssh-[a-z0-9-]+ [A-Za-z0-9+/=]+( .*)?")
PLUGIN_IDENTITY = re.compile(rb"^AGE-PLUGIN-([!-~]+)-1[A-Z0-9]+\r?$", re.MULTILINE)


def main() -> None:
    serve("age identity", enroll, derive, probe)


def enroll(request: Request) -> tuple[bytes, bytes]:
    request.refuse_options("identity", "recipient")
    identity = request.options.get("identity", "")
    if not identity.startswith(("/", "~/")):
        raise Failure("error", "Name the identity file with --option identity=PATH. PATH starts with / or ~/.")
    identity = os.path.expanduser(identity)
    recipient = request.options.get("recipient")
    if recipient is not None and not RECIPIENT.fullmatch(recipient):
        # Not quoted, in case it is a private key given by mistake.
        raise Failure("error", "The recipient must be a public key that starts with age1 or ssh-.")
    plugins = plugins_of(identity)
    with open(identity, "rb") as file:
        fingerprint = hashlib.sha256(recipient.encode() if recipient else file.read(IDENTITY_LIMIT)).hexdigest()
    if fingerprint in request.enrolled("fingerprint") or (not recipient and identity in request.enrolled("identity")):
        raise Failure("error", "That identity is enrolled already. Use another, or remove its enrolment first.")

    secret = secrets.token_bytes(SECRET_SIZE)
    target = f"--recipient={recipient}" if recipient else f"--identity={identity}"
    try:
        ciphertext = age_process.run(["--encrypt", target], secret, request)
    except age_process.AgeError as error:
        failure = explain(str(error), identity)
        if plugins and not recipient and failure.reason == "absent":
            raise Failure("absent", f"{failure} If the device is there, add --option recipient=age1….") from None
        raise failure from None
    if len(ciphertext) > CIPHERTEXT_LIMIT:
        raise Failure("error", f"{identity} holds too many identities. Choose one with --option recipient=age1….")
    return secret, pack(identity=identity, ciphertext=base64.b64encode(ciphertext).decode(), fingerprint=fingerprint)


def derive(request: Request) -> bytes:
    identity, ciphertext = enrolment(request)
    plugins = plugins_of(identity)
    for name in plugins:
        # Some plugins wait for a touch in silence.
        request.say(f"Using age-plugin-{name}. Touch its device if that asks for it.")
    secret = decrypt(identity, ciphertext, request)
    # Any of the user's processes could otherwise pass sudo.
    if request.purpose == "login" and not (plugins or request.has_asked):
        raise Failure("absent", "An identity with no passphrase needs no person, so it logs nobody in.")
    return secret


def probe(request: Request) -> None:
    identity, ciphertext = enrolment(request)
    # An age plugin cannot be asked whether its device is there without perhaps making it blink.
    if not plugins_of(identity):
        with contextlib.suppress(age_process.NobodyToAsk):
            decrypt(identity, ciphertext, None)


def enrolment(request: Request) -> tuple[str, bytes]:
    identity, encoded = request.stored("identity", "ciphertext")
    with contextlib.suppress(ValueError):
        ciphertext = base64.b64decode(encoded, validate=True)
        if identity.startswith("/") and len(ciphertext) <= CIPHERTEXT_LIMIT:
            return identity, ciphertext
    raise DamagedState


def decrypt(identity: str, ciphertext: bytes, person: Request | None) -> bytes:
    try:
        secret = age_process.run(["--decrypt", f"--identity={identity}"], ciphertext, person)
    except age_process.AgeError as error:
        raise explain(str(error), identity) from None
    if len(secret) != SECRET_SIZE:
        raise DamagedState
    return secret


def plugins_of(identity: str) -> list[str]:
    """The age plugins that the identity file names. Fails unless the file, those plugins and age are all present."""
    if not shutil.which("age"):
        raise Failure("error", "The age program is missing. Install the package age.")
    if not os.path.isfile(identity):
        raise Failure("absent", f"There is no identity file at {identity}. Put it there, or unlock another way.")
    try:
        with open(identity, "rb") as file:
            names = sorted({name.decode().lower() for name in PLUGIN_IDENTITY.findall(file.read(IDENTITY_LIMIT))})
    except OSError as error:
        raise Failure("absent", f"{identity} cannot be read: {error.strerror}. Check its permissions.") from None
    for name in names:
        if "/" in name:
            raise Failure("error", f"{identity} names an age plugin by a path. Use another identity file.")
        if not shutil.which(f"age-plugin-{name}"):
            raise missing_plugin(name)
    return names


def missing_plugin(name: str) -> Failure:
    return Failure("error", f"Install age-plugin-{name} in one of these folders: {os.environ.get('PATH', '')}.")


def explain(message: str, identity: str) -> Failure:
    """Classifies a failure by age's message, since it always exits with 1. No result is `invalidated`."""
    if plugin := re.search(r"(?:^|: )([a-z0-9.+_-]+) plugin: (.*)", message):
        return explain_plugin(plugin[1], plugin[2].rstrip("."))
    if re.search("incorrect passphrase|passphrase can't be empty|failed to decrypt SSH key file", message):
        return Failure("rejected", f"That is not the passphrase of {identity}.")
    if "no identity matched" in message or message.startswith("reading "):
        return Failure(
            "absent",
            f"{identity} does not hold the identity that is needed, or that identity's device is not plugged in. "
            f"age says: {message}.",
        )
    return Failure("error", f"age failed: {message}.")


def explain_plugin(name: str, words: str) -> Failure:
    if words.startswith("couldn't start plugin"):
        return missing_plugin(name)
    message = f"age-plugin-{name} says: {words}."
    if re.search(r"(?i)\b(pin|passphrase|password)\b", words):
        if re.search(r"(?i)\b(wrong|incorrect|invalid|bad)\b", words):
            return Failure("rejected", message)
        if re.search(r"(?i)\bb?locked\b", words):
            return Failure("blocked", message)
    return Failure("absent", message)
