"""A passkey as a strong factor, through WebAuthn's PRF extension. docs/plugins/webauthn.md is the manual."""

import secrets
import zlib

import desktop
from ceremony import Ceremony
from plugin import DamagedState, Failure, Request, pack, serve

FIELDS = ("credential", "salt", "transports", "browser")


def enroll(request: Request) -> tuple[bytes, bytes]:
    request.refuse_options("browser")
    browser = request.options.get("browser", "auto")
    if browser not in ("auto", "none"):
        raise Failure("error", 'The option "browser" is either auto or none.')
    salt = secrets.token_hex(32)
    answer = Ceremony(request, salt).run(open_browser=browser == "auto")
    values = [answer.credential, salt, answer.transports, browser]
    return answer.output, pack(**dict(zip(FIELDS, values, strict=True)), check=checksum(values))


def derive(request: Request) -> bytes:
    credential, salt, transports, browser = stored(request)
    return Ceremony(request, salt, credential, transports).run(open_browser=browser == "auto").output


def probe(request: Request) -> None:
    stored(request)
    # Only a browser can tell whether the passkey is at hand. With no desktop, offering it only delays the password.
    if not desktop.is_running():
        raise Failure("absent", "A passkey needs a browser, and there is no graphical session.")


def stored(request: Request) -> list[str]:
    *values, check = request.stored(*FIELDS, "check")
    # A damaged salt or ID would still parse, and the person would be prompted for a secret that opens nothing.
    if check != checksum(values):
        raise DamagedState
    return values


def checksum(values: list[str]) -> str:
    return f"{zlib.crc32(' '.join(values).encode(errors='replace')):08x}"


def main() -> None:
    serve("Passkey", enroll, derive, probe)
