"""The virtual machine as Alice and Bob use it."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator
from typing import Any

from debian_root import package
from person import PASSWORD, Person
from virtual_machine import PACKAGES, VirtualMachine

PIN = "480617"
BOBS_LOGIN = "bob at the laptop"
INIT = "mortise init --policy /mnt/policy.json"
STATUS = "mortise status --json"
SHELL_PROMPT = "@laptop:~[$]"
BY_PASSWORD = ("Password: ", PASSWORD)
BY_TAP = ("Touch your security key", None)
# Calibrating under emulation would only find the floor, slowly.
POLICY = json.dumps({"kdf": {"memoryMiB": 64, "passes": 3}})


class Laptop(VirtualMachine):
    def set_up(self) -> None:
        """Waits for the first boot, and makes the accounts. The packages are then in /mnt, but not installed."""
        for name in PACKAGES:
            shutil.copy(package(name), self.shared / f"{name}.deb")
        (self.shared / "policy.json").write_text(POLICY)
        self.await_boot()
        for user, password in [("alice", PASSWORD), ("bob", BOBS_LOGIN)]:
            self.run(f"useradd --create-home --shell /bin/bash --groups sudo {user}")
            self.run(f"echo {user}:{password} | chpasswd")

    def plug_key(self) -> None:
        self.run("systemctl is-active key || systemd-run --unit key python3 /mnt/uhid.py /dev/virtio-ports/key")
        self.wait_until("udevadm info /dev/hidraw0 | grep -q ID_FIDO_TOKEN=1")

    def unplug_key(self) -> None:
        self.run("systemctl stop key; udevadm settle; test ! -e /dev/hidraw0")

    @contextlib.contextmanager
    def lending_key_to(self, user: str) -> Iterator[None]:
        """logind gives a key only to whoever has the screen, and the serial console has none."""
        self.run(f"chown {user} /dev/hidraw0")
        yield
        self.run("chown root /dev/hidraw0")

    def answer_login(self, user: str, *steps: tuple[str, str | None]) -> None:
        """Each step is what `login` must show on the serial console, and what to type then, if anything."""
        self.console.sendline(user)
        for shown, typed in steps:
            self.console.expect(shown)
            if typed is not None:
                self.console.sendline(typed)

    def log_in(self, user: str, *steps: tuple[str, str | None]) -> Person:
        self.answer_login(user, *steps)
        self.person.take_shell()
        return self.person

    def log_out(self) -> None:
        self.console.sendline("exit")
        self.console.expect("laptop login: ")

    def await_on_screen(self, ending: str, console: int = 1) -> None:
        """Waits until the text console's last words match this."""
        self.wait_until(f"grep -aqE '{ending} *$' /dev/vcs{console}")

    def sit_down(self) -> None:
        """Logs Alice in by password at the text console, which unlike the serial one belongs to a seat."""
        for shown, typed in [("laptop login:", "alice"), ("Password:", PASSWORD)]:
            self.await_on_screen(shown)
            self.enter(typed)
        self.await_on_screen(SHELL_PROMPT)

    def stand_up(self) -> None:
        self.enter("exit")
        self.await_on_screen("laptop login:")

    def reboot(self) -> None:
        self.run("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
        self.await_boot()

    def sleep(self) -> None:
        """The kernel freezes every process and comes straight back, so only logind can have told the agent."""
        self.run("echo freezer > /sys/power/pm_test; echo 0 > /sys/module/suspend/parameters/pm_test_delay")
        self.run("systemctl suspend")
        self.wait_until("journalctl --boot --unit systemd-suspend | grep -q Finished")

    def status(self, user: str = "alice") -> Any:
        return json.loads(self.run(f"setpriv --reset-env --reuid {user} --regid {user} --init-groups {STATUS}"))

    def tries_left(self) -> int:
        [pin] = [factor for factor in self.status()["factors"] if factor["kind"] == "pin"]
        return int(pin["triesLeft"])

    def misses_in_the_chip(self) -> list[int]:
        """The counts in the TPM's retry limits, as a client other than Mortise reads them."""
        indices = re.findall(r"(?ms)^(0x\w+):.*?attributes:.*?value: (\w+)", self.run("tpm2_nvreadpublic"))
        limits = [index for index, attributes in indices if int(attributes, 16) & 0xF0 == 0x80]
        return [int(self.run(f"tpm2_nvread -C o -s 4 {index} | od -An --endian=big -tu4")) for index in limits]

    def pid_of(self, unit: str) -> int:
        return int(self.run(f"systemctl show --property MainPID --value {unit}"))
