"""Times a tap login until the home, the keyring and an SSH key are all open: whole_login.py [--no-heading]"""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from figures import SCALE
from jeepney.io.blocking import open_dbus_connection  # type: ignore[import-not-found, import-untyped, unused-ignore]
from logins import FIRST_UID, USERS, Machine, in_private_mounts, log_in, log_out, report_tap, tied_key
from secret_service import BUS, App
from vaults import PROGRAMS

UID = FIRST_UID + USERS.index("tapper")
APP_SECRETS = 100 * SCALE
LIST_IDENTITIES = bytes([0, 0, 0, 1, 11])


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0005)


class Session:
    """What the desktop itself starts: a bus and an SSH agent. The service comes and goes."""

    def __init__(self, machine: Machine, stack: ExitStack) -> None:
        self.machine, self.folder = machine, machine.folder / "session"
        self.home = machine.folder / "homes/tapper"
        self.folder.mkdir()
        os.chown(self.folder, UID, UID)
        self.environment = machine.environment | {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self.folder),
            "SSH_AUTH_SOCK": f"{self.folder}/ssh",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.folder}/bus",
        }
        # This process, which plays the apps, is root.
        (self.folder / "bus.conf").write_text(BUS.format(self.folder).replace("<allow ", '<allow user="*"/><allow ', 1))
        for command in [
            ["dbus-daemon", "--nofork", f"--config-file={self.folder}/bus.conf"],
            ["ssh-agent", "-D", "-a", f"{self.folder}/ssh"],
        ]:
            stack.callback(stack.enter_context(self.start(*command)).terminate)
        wait_until(lambda: (self.folder / "bus").exists() and (self.folder / "ssh").exists())
        self.app = App(stack.enter_context(open_dbus_connection(self.environment["DBUS_SESSION_BUS_ADDRESS"])))
        self.ssh = stack.enter_context(socket.socket(socket.AF_UNIX))
        self.ssh.connect(self.environment["SSH_AUTH_SOCK"])

    def start(self, *command: str | Path) -> "subprocess.Popen[bytes]":
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, env=self.environment, user=UID, group=UID, stdout=quiet, stderr=quiet, cwd="/")

    def start_service(self) -> None:
        self.service = self.start(self.machine.folder / "mortise-desktop")
        wait_until(self.app.open_session)

    def stop_service(self) -> None:
        self.service.terminate()
        self.service.wait()

    def has_ssh_key(self) -> bool:
        self.ssh.sendall(LIST_IDENTITIES)
        return any(self.ssh.recv(4096)[5:9])

    def await_all(self) -> None:
        assert (self.home / "letter").read_text() == "Dear tapper"
        self.app.look_up(APP_SECRETS)
        wait_until(self.has_ssh_key)


def make_home(machine: Machine, stack: ExitStack) -> None:
    image, homes = machine.folder / "image", machine.folder / "homes"
    homes.mkdir()
    subprocess.run(["/sbin/mkfs.ext4", "-q", "-O", "encrypt", image, "64M"], check=True, capture_output=True)
    subprocess.run(["mount", "-n", "-o", "loop", image, homes], check=True)
    stack.callback(lambda: subprocess.run(["umount", "-n", "--lazy", homes], check=True))
    (homes / "tapper").mkdir()
    (homes / "tapper/letter").write_text("Dear tapper")
    os.chown(homes / "tapper", UID, UID)
    machine.with_password("folder", "create", "--home", "tapper")


def main() -> None:
    machine = Machine(in_private_mounts(__file__))
    shutil.copy(PROGRAMS / "mortise-desktop", machine.folder)
    with ExitStack() as stack:
        stack.enter_context(machine.agent())
        timed = stack.enter_context(tied_key(machine))
        make_home(machine, stack)
        session = Session(machine, stack)
        logins = [log_in("tap", "tapper")]
        key = session.folder / "id_ed25519"
        assert session.start("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key).wait() == 0
        assert session.start(machine.folder / "mortise", "ssh", "add", key).wait() == 0
        session.start_service()
        stack.callback(session.stop_service)
        for _ in range(APP_SECRETS):
            session.app.store()

        def tap(is_new_session: bool) -> tuple[float, float]:
            log_out(logins.pop())
            if is_new_session:
                session.stop_service()
            wait_until(lambda: not session.has_ssh_key() and not (session.home / "letter").exists())

            def open_all() -> None:
                logins.append(log_in("tap", "tapper"))
                if is_new_session:
                    session.start_service()
                session.await_all()

            return timed(open_all)

        for work, is_new_session in [("with the service starting", True), ("with the service running", False)]:
            report_tap(f"A tap to home, keyring and SSH key, {work}", [tap(is_new_session) for _ in range(51)], 50)
        log_out(logins.pop())


if __name__ == "__main__":
    main()
