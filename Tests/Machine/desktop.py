"""A laptop with two display managers and a screen locker, as Debian ships them, and how each is worked by keyboard.

Each host's own log tells when it is ready and what it decided.
"""

import enum
import shlex
from abc import ABC, abstractmethod
from pathlib import Path

from laptop import Laptop
from person import PASSWORD

SOFTWARE = ["xserver-xorg-video-fbdev", "xserver-xorg-input-evdev", "xdotool"]
SOFTWARE += ["sddm", "sddm-theme-maui", "lightdm", "lightdm-gtk-greeter", "i3lock", "xss-lock"]
# None of this touches PAM. The session is only what starts the locker, and nothing draws with OpenGL, which is slow.
SETTINGS = {
    "/usr/share/xsessions/plain.desktop": """[Desktop Entry]
Name=Plain
Exec=xss-lock -- systemd-cat --identifier i3lock i3lock --nofork --debug
""",
    "/etc/sddm.conf": "[Theme]\nCurrent=maui\n",
    "/etc/environment": "QT_QUICK_BACKEND=software\n",
    "/etc/X11/xorg.conf": """Section "Module"
    Disable "glx"
EndSection
Section "Device"
    Identifier "screen"
    Driver "fbdev"
EndSection
""",
}


class Outcome(enum.Enum):
    ADMITTED = enum.auto()
    REFUSED = enum.auto()
    ASKS_AGAIN = enum.auto()


class Desktop(Laptop):
    def __init__(self, folder: Path, key_socket: Path) -> None:
        super().__init__(folder, key_socket, SOFTWARE)
        self.sddm, self.lightdm, self.i3lock = SDDM(self), LightDM(self), I3lock(self)
        self.greeter: Greeter | None = None

    def set_up(self) -> None:
        super().set_up()
        self.run("rm /usr/share/xsessions/*")
        for path, text in SETTINGS.items():
            self.run(f"printf %s {shlex.quote(text)} > {path}")

    def has_session(self) -> bool:
        return self.holds("pgrep --exact xss-lock")

    def end_session(self) -> None:
        """Logs out of the desktop, if anyone is in, and waits for the greeter to be back."""
        if self.greeter and self.has_session():
            self.greeter.skip_log()
            self.run("kill $(pgrep --exact xss-lock)")
            self.greeter.await_greeting()


class Host(ABC):
    """A program that asks for the password on the screen."""

    # The command that prints its log.
    log: str

    def __init__(self, desktop: Desktop) -> None:
        self.desktop = desktop
        self._old_lines = 0

    @abstractmethod
    def show(self) -> None:
        """Brings it to the screen, from whatever was there."""

    @abstractmethod
    def attempt(self, text: str) -> Outcome:
        """Tries to get in as Alice by typing this once. With no text, it is left to the key."""

    def skip_log(self) -> None:
        self._old_lines = int(self.desktop.run(f"{self.log} | wc -l"))

    def _logged(self, pattern: str) -> str:
        """Shell text that finds this in what has been logged since `skip_log`."""
        return f"{self.log} | tail -n +{self._old_lines + 1} | grep -E '{pattern}'"


class Greeter(Host):
    unit: str
    greeting: str

    def show(self) -> None:
        self.desktop.end_session()
        if self.desktop.greeter is not self:
            # LightDM starts its log anew, so its old lines must not be counted.
            self.desktop.run("systemctl stop sddm lightdm; install -D /dev/null /var/log/lightdm/lightdm.log")
            self.skip_log()
            self.desktop.run(f"systemctl start {self.unit}")
            self.desktop.greeter = self
            self.await_greeting()

    def await_greeting(self) -> None:
        self.desktop.wait_until(self._logged(self.greeting))
        self.desktop.settle()

    def _await_session(self) -> Outcome:
        self.desktop.wait_until("pgrep --exact xss-lock")
        self.desktop.settle()
        return Outcome.ADMITTED


class SDDM(Greeter):
    """It takes one string before PAM starts, and gives that to every prompt. Alice is first in its list."""

    unit = "sddm"
    log = "journalctl --quiet --output cat --identifier sddm-greeter"
    greeting = "from daemon: HostName"

    def attempt(self, text: str) -> Outcome:
        self.skip_log()
        self.desktop.enter(text)
        if "LoginSucceeded" in self.desktop.wait_until(self._logged("from daemon: Login(Succeeded|Failed)")):
            # On a return to a session, its PAM ends after this, and the greeter's own display lasts until then.
            self.desktop.wait_until("test $(pgrep --count --exact Xorg) = 1")
            return self._await_session()
        self.desktop.settle()
        return Outcome.REFUSED

    def switch_user(self) -> None:
        """Locks the session and shows a greeter beside it, as a desktop's "Switch User" does."""
        self.desktop.i3lock.show()
        self.skip_log()
        name = "org.freedesktop.DisplayManager"
        self.desktop.run(f"busctl call {name} /org/freedesktop/DisplayManager/Seat0 {name}.Seat SwitchToGreeter")
        self.await_greeting()


class LightDM(Greeter):
    """It starts PAM once it has a name, and shows each prompt and message."""

    unit = "lightdm"
    log = "cat /var/log/lightdm/lightdm.log"
    greeting = "Prompt greeter"

    def attempt(self, text: str, user: str = "alice") -> Outcome:
        result = f"Authenticate result for user {user}"
        self.skip_log()
        # After a refusal the password's field has the focus, and this goes back to the name.
        self.desktop.press("up")
        self.desktop.enter(user)
        if text:
            self.desktop.wait_until(self._logged("Prompt greeter"))
            self.desktop.settle()
            self.skip_log()
            self.desktop.enter(text)
        self.desktop.wait_until(self._logged(f"{result}|Prompt greeter"))
        # Its log does not tell a prompt from a message. Only a prompt is followed by nothing.
        if not self.desktop.holds(f"for _ in $(seq 20); do {self._logged(result)} && break; sleep 0.5; false; done"):
            return Outcome.ASKS_AGAIN
        self.desktop.settle()
        if not self.desktop.holds(self._logged(f"{result}: Success")):
            return Outcome.REFUSED
        if not text:
            # Where it has asked for nothing, it waits for its "Log In" button.
            self.desktop.press("shift", "tab")
            self.desktop.press("ret")
        return self._await_session()


class I3lock(Host):
    """It runs as the user, shows no message, and gives one string to every prompt."""

    log = "journalctl --quiet --output cat --identifier i3lock"

    def show(self) -> None:
        if not self.desktop.has_session():
            self.desktop.sddm.show()
            assert self.desktop.sddm.attempt(PASSWORD) is Outcome.ADMITTED
        self.desktop.run("loginctl lock-sessions")
        self.desktop.wait_until("DISPLAY=:0 XAUTHORITY=~alice/.Xauthority xdotool search --onlyvisible --name i3lock")
        self.desktop.settle()

    def attempt(self, text: str) -> Outcome:
        self.skip_log()
        self.desktop.enter(text)
        if self.desktop.wait_until(f"! pidof -q i3lock || {self._logged('^Authentication failure')}"):
            # It shows "Wrong!" for so long.
            self.desktop.run("sleep 2")
            return Outcome.REFUSED
        return Outcome.ADMITTED
