"""Debian 13 with LightDM and XFCE, as its owner meets it: by the screen, the keyboard and a key."""

import re
import shlex
import shutil
import time
from pathlib import Path

from debian_root import SOURCE, package
from desktop import SETTINGS
from laptop import Laptop
from person import PASSWORD, PATIENCE

SOFTWARE = """xserver-xorg-video-fbdev xserver-xorg-input-evdev lightdm lightdm-gtk-greeter xfce4-session xfwm4
    xfce4-panel xfdesktop4 xfce4-settings xfce4-terminal xfce4-screensaver fonts-dejavu-core adwaita-icon-theme
    librsvg2-common dbus-user-session gnome-keyring libpam-gnome-keyring pinentry-gnome3 libsecret-tools
    openssh-client openssh-server e2fsprogs procps xdotool polkitd""".split()
SCREENSHOTS = SOURCE / ".build/screenshots"
TYPESCRIPT = "/tmp/typescript"
# Each session opens a terminal, whose text the tests can read. The prompt shows the last command's exit status.
FILES = {
    "/etc/xdg/autostart/terminal.desktop": f"""[Desktop Entry]
Type=Application
Name=Terminal
Exec=xfce4-terminal --maximize --hide-menubar --font "Monospace 9" -x script --quiet --flush --append {TYPESCRIPT}
""",
    "/etc/skel/.bash_aliases": "PS1='[$?] \\$ '\n",
    # A slow step must not look like an idle user.
    "/etc/xdg/xfce4/xfconf/xfce-perchannel-xml/xfce4-screensaver.xml": """<channel name="xfce4-screensaver">
<property name="saver" type="empty"><property name="idle-activation" type="empty">
<property name="enabled" type="bool" value="false"/></property></property></channel>""",
    "/etc/X11/xorg.conf": SETTINGS["/etc/X11/xorg.conf"],
}
SHELL_PROMPT = r"\[(\d+)\] \$ $"
RECOVERY_KEY = re.compile(r"(?:\w{4}-){13}\w{4}")
# The step that is answered from the recovery key on the screen.
TYPE_BACK = ("from your copy", "")
# A prompt in a window of gnome-keyring's.
ON_SCREEN = "on the screen"
GREETER_LOG = "/var/log/lightdm/lightdm.log"


class XfceLaptop(Laptop):
    def __init__(self, folder: Path, key_socket: Path) -> None:
        super().__init__(folder, key_socket, SOFTWARE, "trixie")
        self._read_bytes = self._logged_lines = 0

    def set_up(self) -> None:
        """Alice is its only user. The package is then in /mnt, but not installed."""
        shutil.copy(package("mortise"), self.shared / "mortise.deb")
        self.await_boot()
        for path, text in FILES.items():
            self.run(f"printf %s {shlex.quote(text)} > {path}")
        self.run(f"useradd --create-home --shell /bin/bash --groups sudo alice; echo alice:{PASSWORD} | chpasswd")
        # gnome-keyring does not serve a login keyring in the session that has made it.
        self.with_gnome_keyring("true")

    def with_gnome_keyring(self, script: str) -> None:
        unlock = f"printf '{PASSWORD}' | gnome-keyring-daemon --unlock --components=secrets"
        self.run_as_alice(f"dbus-run-session -- sh -ec {shlex.quote(f'{unlock}; {script}')} >/dev/null 2>&1")
        self.run("pkill -u alice || true")

    def screenshot(self, name: str) -> None:
        SCREENSHOTS.mkdir(exist_ok=True)
        self.run("sleep 1")
        self.photograph(SCREENSHOTS / f"{name}.png")

    def run_as_alice(self, script: str) -> str:
        identity = "--reset-env --reuid alice --regid alice --init-groups"
        return self.run(f"cd /home/alice; setpriv {identity} sh -ec {shlex.quote(script)}")

    def show_greeter(self) -> None:
        self.run(f"systemctl stop lightdm; install -D /dev/null {GREETER_LOG}")
        self._logged_lines = 0
        self.run("systemctl start lightdm")
        self.await_greeter("Prompt greeter")

    def switch_to_console(self, number: int) -> None:
        """What is typed before the X server has let go of the keyboard does not reach the console."""
        self.press("ctrl", "alt", f"f{number}")
        self.wait_until(f"grep -qx tty{number} /sys/class/tty/tty0/active")

    def log_out_of_desktop(self) -> None:
        self._logged_lines = int(self.run(f"wc -l < {GREETER_LOG}"))
        self.enter("xfce4-session-logout --logout --fast")
        self.await_greeter("Prompt greeter")
        self.wait_until("! pgrep -u alice")

    def greet(self, password: str | None = None) -> None:
        """Logs Alice in at the greeter, by a tap or with this password, and waits for the terminal."""
        self.run(f"rm -f {TYPESCRIPT}; install --owner alice /dev/null {TYPESCRIPT}")
        self._read_bytes = 0
        self.enter("alice")
        if password:
            self.await_greeter("Prompt greeter")
            self.enter(password)
        else:
            self.await_greeter("Authenticate result for user alice: Success")
            self.screenshot("greeter")
            # Where it has asked for nothing, it waits for its "Log In" button.
            self.press("shift", "tab")
            self.press("ret")
        self.expect(SHELL_PROMPT)
        self.run("sleep 5")

    def await_greeter(self, line: str) -> None:
        """Waits for LightDM to log this, and then passes over all that it has logged."""
        self.wait_until(f"tail -n +{self._logged_lines + 1} {GREETER_LOG} | grep -q '{line}'")
        self._logged_lines = int(self.run(f"sleep 1; wc -l < {GREETER_LOG}"))

    def wake_locker(self) -> None:
        """The locker starts PAM, and so the key's wait for a touch, once a key is pressed."""
        self.run("sleep 2")
        self.press("shift")
        self.wait_until("pgrep -f 'screensaver-dialo[g]'")
        self.run("sleep 2")

    def await_unlocked_screen(self) -> None:
        self.wait_until("! pgrep -f 'screensaver-dialo[g]'")
        self.run("sleep 2")

    def expect(self, pattern: str) -> str:
        """Waits until what the terminal has shown since the last call ends in this, and returns it."""
        deadline = time.monotonic() + PATIENCE
        while True:
            size, _, raw = self.wait_until(
                f"test $(stat -c %s {TYPESCRIPT}) -gt {self._read_bytes} && sleep 0.3 && cp {TYPESCRIPT} /run/shown"
                f" && stat -c %s /run/shown && tail -c +{self._read_bytes + 1} /run/shown && echo ."
            ).partition("\n")
            shown = re.sub(r"\x1b\][^\a]*\a|\x1b\[[0-9;?]*[a-zA-Z]|\r", "", raw.removesuffix("."))
            if re.search(pattern, shown):
                self._read_bytes = int(size)
                return shown
            assert time.monotonic() < deadline, shown

    def type(self, line: str, *steps: tuple[str, str], status: int = 0) -> str:
        """Runs a command at the terminal. Each step is a prompt that must come, and what to type then."""
        self.enter(line)
        shown = ""
        for prompt, answer in steps:
            if prompt == ON_SCREEN:
                self.wait_until("pgrep gcr-prompter && sleep 4")
                self.enter(answer)
                continue
            shown += (last := self.expect(f"(: |{SHELL_PROMPT})$"))
            assert re.search(f"(?s){prompt}.*: $", last), last
            self.enter(RECOVERY_KEY.findall(shown)[-1][-9:] if (prompt, answer) == TYPE_BACK else answer)
        shown += (last := self.expect(f"(: |{SHELL_PROMPT})$"))
        assert last.endswith(f"[{status}] $ "), last
        return shown
