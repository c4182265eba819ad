"""Debian under QEMU, with systemd, a TPM, a security key, a serial console, a screen and a keyboard, but no network."""

import json
import os
import socket
import string
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from debian_root import SOURCE, SUITE, fresh_root, package, satisfying
from person import PATIENCE, Person
from pexpect.fdpexpect import fdspawn  # type: ignore[import-not-found, import-untyped, unused-ignore]

PACKAGES = ("mortise", "mortise-authority")
SYSTEM = ["linux-image-amd64", "systemd-sysv", "udev", "dbus", "libpam-systemd", "sudo"]
SYSTEM += ["python3", "ca-certificates", "tpm2-tools", "oathtool"]
UNIT = """[Service]
ExecStart=python3 /mnt/guest_commands.py
[Unit]
After=multi-user.target
[Install]
WantedBy=multi-user.target
"""
SET_UP = [
    f'printf %s "{UNIT}" > "$1/etc/systemd/system/commands.service"',
    'chroot "$1" systemctl enable commands',
    # These would only take time.
    'chroot "$1" systemctl mask apt-daily.timer e2scrub_reap.service',
    'echo "/dev/vda / ext4 defaults 0 0\nshared /mnt 9p trans=virtio,ro 0 0" > "$1/etc/fstab"',
    'echo laptop > "$1/etc/hostname"; echo 127.0.0.1 localhost laptop > "$1/etc/hosts"',
    'echo uhid > "$1/etc/modules-load.d/uhid.conf"',
]


# QEMU's names for the keys of a US keyboard, by what each types alone and with Shift.
KEY_NAMES = {
    " ": "spc", "-_": "minus", "=+": "equal", ".>": "dot", ",<": "comma", "/?": "slash", ";:": "semicolon",
    "'\"": "apostrophe", "`~": "grave_accent", "\\|": "backslash",
}  # fmt: skip
KEY_NAMES |= {digit + sign: digit for digit, sign in zip("1234567890", "!@#$%^&*()", strict=True)}
KEY_NAMES |= {letter + letter.upper(): letter for letter in string.ascii_lowercase}


def _root_and_image(software: Sequence[str], suite: str) -> tuple[Path, Path]:
    """A system that has what the packages depend on, but not the packages."""
    satisfy = satisfying([package(name) for name in PACKAGES])
    root = fresh_root([*SYSTEM, *software], [satisfy, *SET_UP], suite)
    image = root.with_suffix(".ext4")
    if not image.exists():
        draft = root.with_suffix(".draft")
        subprocess.run(["mke2fs", "-q", "-F", "-t", "ext4", "-d", root, draft, "3G"], check=True)
        draft.rename(image)
    return root, image


def _processor() -> str:
    # Without the processor's help, as under PVM, /dev/kvm opens but takes minutes just to unpack a stock kernel.
    has_help = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    if has_help and os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "-accel kvm -cpu host"
    # With -icount its clock goes by instructions, so that a busy host trips none of its time-outs.
    return "-accel tcg -icount shift=0"


class VirtualMachine:
    def __init__(self, folder: Path, key_socket: Path, software: Sequence[str] = (), suite: str = SUITE) -> None:
        """`folder/shared` is its /mnt, and `software` names more packages. Its disk and TPM last until it is closed."""
        root, image = _root_and_image(software, suite)
        self.shared = folder / "shared"
        self.shared.mkdir()
        for script in ("Tests/Machine/guest_commands.py", "Tests/SoftKey/uhid.py"):
            (self.shared / script.rpartition("/")[2]).write_bytes((SOURCE / script).read_bytes())

        (folder / "tpm").mkdir()
        chip, chip_end = socket.socketpair()
        console, console_end = socket.socketpair()
        commands, commands_end = socket.socketpair()
        monitor, monitor_end = socket.socketpair()
        with chip, chip_end, console_end, commands_end, monitor_end:
            swtpm = f"swtpm socket --tpm2 --tpmstate dir={folder}/tpm --ctrl type=unixio,clientfd={chip.fileno()}"
            qemu = f"""
                qemu-system-x86_64 -nodefaults -display none -machine q35 {_processor()} -m 1536
                -kernel {root}/vmlinuz -initrd {root}/initrd.img -drive file={image},format=raw,if=virtio,snapshot=on
                -virtfs local,path={self.shared},mount_tag=shared,security_model=none,readonly=on -device virtio-rng
                -chardev socket,id=console,fd={console_end.fileno()} -serial chardev:console
                -chardev socket,id=chip,fd={chip_end.fileno()} -tpmdev emulator,id=tpm,chardev=chip
                -device tpm-crb,tpmdev=tpm -device virtio-serial
                -chardev socket,id=commands,fd={commands_end.fileno()}
                -device virtserialport,chardev=commands,name=commands
                -chardev socket,id=key,path={key_socket} -device virtserialport,chardev=key,name=key
                -chardev socket,id=monitor,fd={monitor_end.fileno()} -mon monitor,mode=control
                -device VGA,xres=800,yres=600 -device virtio-keyboard
            """
            kernel = "root=/dev/vda rw console=ttyS0 quiet mitigations=off cryptomgr.notests TERM=dumb"
            # A display manager starts only when a test starts it.
            kernel += " systemd.unit=multi-user.target"
            ends = [end.fileno() for end in (chip_end, console_end, commands_end, monitor_end)]
            self._processes = [
                subprocess.Popen(swtpm.split(), pass_fds=[chip.fileno()]),
                subprocess.Popen([*qemu.split(), "-append", kernel], pass_fds=ends),
            ]
        commands.settimeout(PATIENCE)
        self._commands = commands.makefile("rw")
        self.console = fdspawn(console.detach(), encoding="utf-8", codec_errors="replace")
        self.person = Person(self.console)
        monitor.settimeout(PATIENCE)
        self._monitor = monitor.makefile("rw")
        self._tell_qemu("qmp_capabilities")

    def _tell_qemu(self, command: str, **arguments: object) -> None:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._monitor, flush=True)
        # Its greeting and its events come in between.
        while "return" not in (answer := json.loads(self._monitor.readline())):
            assert "error" not in answer, answer

    def press(self, *keys: str) -> None:
        """Presses these keys of the keyboard together, by QEMU's names for them, and lets them go."""
        events = [
            {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
            for down in (True, False)
            for key in keys
        ]
        self._tell_qemu("input-send-event", events=events)
        time.sleep(0.05)

    def enter(self, text: str) -> None:
        """Types this on the keyboard, and then Enter."""
        print(f"\n[keyboard] {text}")
        for character in text:
            [(typed, key)] = [entry for entry in KEY_NAMES.items() if character in entry[0]]
            self.press(*["shift"] * typed.index(character), key)
        self.press("ret")

    def photograph(self, to: Path) -> None:
        self._tell_qemu("screendump", filename=str(to), format="png")

    def await_boot(self) -> None:
        self.console.expect("laptop login: ")
        assert json.loads(self._commands.readline()) == "ready"

    def run(self, script: str, status: int = 0) -> str:
        """Runs shell text as root, outside any login, and returns its standard output."""
        print(json.dumps(script), file=self._commands, flush=True)
        returned, out, errors = json.loads(self._commands.readline())
        print(f"\n# {script}\n{out}{errors}", end="")
        assert returned == status, errors
        return str(out).strip()

    def holds(self, script: str) -> bool:
        return self.run(f"if {script}; then echo yes; fi").endswith("yes")

    def wait_until(self, script: str) -> str:
        """Returns what it printed when it succeeded."""
        deadline = time.monotonic() + PATIENCE
        while not (printed := self.run(f"if {script}; then echo yes; fi")).endswith("yes"):
            assert time.monotonic() < deadline, script
            time.sleep(1)
        return printed.removesuffix("yes").strip()

    def settle(self) -> None:
        """Gives programs half a second of the machine's own time, which under emulation a busy host cannot shorten."""
        self.run("sleep 0.5")

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()
