"""One WebAuthn ceremony: serves the page to the browser, checks each request, and parses the answer."""

import contextlib
import html
import json
import pkgutil
import re
import secrets
from dataclasses import dataclass
from http import HTTPStatus
from string import Template

import desktop
from loopback import Exchange, Server
from plugin import Failure, Reason, Request

# The host kills a plugin at 120 s, and would call that an error.
TIMEOUT = 110
ASSETS = {"page.js": "text/javascript", "page.css": "text/css"}
WHAT_WORKS = "Use a current browser with a passkey provider that has PRF, or with a security key that has hmac-secret."
# The page sends only the name, so that none of its text reaches a terminal.
REFUSALS: dict[str, tuple[Reason, str]] = {
    "cancelled": ("cancelled", "Cancelled in the browser."),
    # For privacy's sake, a browser does not tell these cases apart.
    "declined": ("absent", "The browser's request was declined, or no suitable passkey was at hand. Try again."),
    "browser-lacks-prf": ("error", f"This browser lacks WebAuthn's PRF extension. {WHAT_WORKS}"),
    "passkey-lacks-prf": ("error", f"This passkey gives no secret through WebAuthn's PRF extension. {WHAT_WORKS}"),
    "unverified": ("error", "The authenticator did not verify you. Set up its PIN or fingerprint, and try again."),
    "enrolled": ("error", "That authenticator has an enrolled passkey already. Use another, or remove that one first."),
    "failed": ("error", "The browser could not use a passkey. Try again, or try another browser."),
}


@dataclass(repr=False)
class Answer:
    credential: str
    transports: str
    output: bytes


class Ceremony:
    """Gets the PRF output for `salt` from `credential`, or from a new passkey where none is given. Both are hex."""

    def __init__(self, request: Request, salt: str, credential: str = "", transports: str = "") -> None:
        self._request = request
        self._salt = salt
        self._credential = credential
        self._transports = transports
        self._token = secrets.token_urlsafe(24)
        self._watcher: Exchange | None = None

    def run(self, open_browser: bool, timeout: float = TIMEOUT) -> Answer:
        with contextlib.closing(Server()) as server:
            url = f"http://{server.host}/{self._token}/"
            self._request.say(f"Open {url} in your browser to {'use your' if self._credential else 'add a'} passkey.")
            with desktop.showing(url) if open_browser else contextlib.nullcontext():
                for exchange in server.exchanges(timeout):
                    if answer := self._serve(exchange, server.host):
                        return answer
        raise Failure("absent", "The passkey page was not answered in time. Try again.")

    def _serve(self, exchange: Exchange, host: str) -> Answer | None:
        token, slash, name = exchange.path[1:].partition("/")
        origin = f"http://{host}"
        # A navigation names no origin; a POST always does. The Host check is what defeats DNS rebinding.
        claimed = exchange.headers.get("origin", origin if exchange.method == "GET" else None)
        if exchange.headers.get("host") != host or claimed != origin:
            exchange.reply(HTTPStatus.FORBIDDEN, b"Open the address exactly as Mortise gave it.\n")
        elif not (secrets.compare_digest(token, self._token) and slash):
            exchange.reply(HTTPStatus.NOT_FOUND, b"Open the address exactly as Mortise gave it.\n")
        elif (exchange.method, name) == ("GET", ""):
            exchange.reply(HTTPStatus.OK, self._page(), "text/html")
        elif exchange.method == "GET" and name in ASSETS:
            exchange.reply(HTTPStatus.OK, bundled(name), ASSETS[name])
        elif (exchange.method, name) == ("POST", "watch"):
            # The reply stays open, so that the page notices when this process ends, even by SIGKILL, and sends nothing
            # to the port's next owner. The newest page replaces any earlier one.
            if self._watcher:
                self._watcher.connection.close()
            exchange.keep_open()
            self._watcher = exchange
        elif (exchange.method, name) == ("POST", "answer"):
            return self._conclude(exchange)
        else:
            exchange.reply(HTTPStatus.NOT_FOUND)
        return None

    def _page(self) -> bytes:
        values = {
            "title": "Unlock with your passkey" if self._credential else "Add a passkey",
            "user": self._request.user,
            "salt": self._salt,
            "credential": self._credential,
            "transports": self._transports,
            "enrolled": ",".join(self._request.enrolled("credential")),
        }
        page = Template(bundled("page.html").decode())
        return page.substitute({key: html.escape(value) for key, value in values.items()}).encode()

    def _conclude(self, exchange: Exchange) -> Answer | None:
        try:
            posted = json.loads(exchange.body)
        except (ValueError, RecursionError):
            posted = None
        match posted:
            case {"refusal": str(name)} if name in REFUSALS:
                reason, message = REFUSALS[name]
                exchange.reply(HTTPStatus.OK, message.encode())
                raise Failure(reason, message)
            case {"credential": str(credential), "transports": str(transports), "output": str(output)} if (
                re.fullmatch(r"([0-9a-f]{2}){1,1023}", credential)
                and self._credential in ("", credential)
                and re.fullmatch(r"[a-z0-9,-]{0,128}", transports)
                and re.fullmatch(r"[0-9a-f]{64}", output)
            ):
                # No signature is checked: a false output is a wrong key, and opens nothing.
                exchange.reply(HTTPStatus.OK)
                return Answer(credential, transports, bytes.fromhex(output))
        exchange.reply(HTTPStatus.BAD_REQUEST)
        return None


def bundled(name: str) -> bytes:
    if (contents := pkgutil.get_data(__name__, name)) is None:
        raise FileNotFoundError(name)
    return contents
