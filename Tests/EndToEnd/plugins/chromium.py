"""Debian's Chromium, headless and off the network, driven by the DevTools protocol over a pipe."""

import contextlib
import itertools
import json
import os
import re
import select
import subprocess

from EndToEnd.support.harness import PATIENCE, wait_until

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
    "--password-store=basic",
    # The sandbox does not start for root, nor in most containers, and only the project's own page is loaded.
    "--no-sandbox",
]


class Navigated(Exception):
    """The page went away in the middle of a call, as one that redirects does."""


class Chromium:
    def __init__(self, folder, *flags, environment=None):
        # Chromium reads commands from descriptor 3 and answers on 4.
        launch = 'exec /usr/bin/chromium "$@" 3<&0 4>&1 </dev/null >&2'
        assert os.path.exists("/usr/bin/chromium"), "These tests need Debian's chromium package."
        self.process = subprocess.Popen(
            ["sh", "-c", launch, "sh", *FLAGS, *flags, f"--user-data-dir={folder}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath, "HOME": str(folder)} | (environment or {}),
            bufsize=0,
        )
        self._numbers = itertools.count(1)
        self._unread = b""

    def call(self, method, session=None, **params):
        number = next(self._numbers)
        command = {"id": number, "method": method, "params": params} | ({"sessionId": session} if session else {})
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            pass
        if re.search("navigated|context was destroyed|find default execution", str(message.get("error"))):
            raise Navigated(method)
        assert "error" not in message, (method, message)
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium is silent."
            received = self.process.stdout.read(1 << 16)
            assert received, "Chromium has ended."
            self._unread += received
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def close(self):
        self.call("Browser.close")
        self.process.communicate(timeout=PATIENCE)


class Tab:
    """A tab with virtual authenticators of its own."""

    def __init__(self, browser):
        self.browser = browser
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)["sessionId"]
        self.call("Page.enable")
        self.call("WebAuthn.enable")

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def add_authenticator(self, **options):
        """By default, a platform authenticator with PRF that verifies the user at once."""
        defaults = {
            "protocol": "ctap2",
            "ctap2Version": "ctap2_1",
            "transport": "internal",
            "hasResidentKey": True,
            "hasUserVerification": True,
            "isUserVerified": True,
            "hasPrf": True,
        }
        return self.call("WebAuthn.addVirtualAuthenticator", options=defaults | options)["authenticatorId"]

    def credentials(self, authenticator):
        return self.call("WebAuthn.getCredentials", authenticatorId=authenticator)["credentials"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, userGesture=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self):
        return self.evaluate("document.body.innerText")

    def reach(self, *states):
        """Waits for the page to be in one of these states, and returns it."""
        state = "document.querySelector('main')?.dataset.state"

        def is_there():
            with contextlib.suppress(Navigated):
                return self.evaluate(state) in states

        wait_until(is_there)
        return self.evaluate(state)

    def open(self, url):
        assert "errorText" not in self.call("Page.navigate", url=url)
        self.reach("ready")

    def press(self, button):
        self.evaluate(f"document.getElementById('{button}').click()")

    def visit(self, url, button="continue"):
        """Does what a person would, and returns the state in which the page ends."""
        self.open(url)
        self.press(button)
        return self.reach("done", "failed", "ended")

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)
