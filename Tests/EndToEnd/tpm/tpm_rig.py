"""Debian's swtpm, and a tap on the wire between it and the agent."""

import contextlib
import os
import re
import socket
import struct
import subprocess
import threading
import tty
from pathlib import Path

from EndToEnd.support.harness import wait_until

COMMANDS = {
    0x122: "NV_UndefineSpace",
    0x12A: "NV_DefineSpace",
    0x136: "NV_Extend",
    0x137: "NV_Write",
    0x14E: "NV_Read",
    0x151: "PolicySecret",
    0x155: "HMAC",
}


class Chip:
    """A TPM with no resource manager, which keeps its state in `folder`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.path = self.folder / "tpm"
        self.tcti = f"swtpm:path={self.path}"
        self.process = None
        (self.folder / "state").mkdir(parents=True)
        self.start()

    def start(self, started=True):
        for path in (self.path, self.path.with_suffix(".ctrl")):
            path.unlink(missing_ok=True)
        self.process = subprocess.Popen(
            ["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={self.folder}/state"]
            + ["--server", f"type=unixio,path={self.path}", "--ctrl", f"type=unixio,path={self.path}.ctrl"]
            + ["--flags", "not-need-init" + (",startup-clear" if started else "")],
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: self.exchange(bytes.fromhex("80010000000c0000017b0001")))

    def stop(self):
        """Cuts its power."""
        self.process.kill()
        self.process.wait()

    def exchange(self, command):
        """The response, or nothing if it is off."""
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.path))
            connection.sendall(command)
            return connection.recv(4096)
        return b""

    def tool(self, name, *arguments, works=True, input=b""):
        """Runs one of tpm2-tools in the chip's folder. Returns what it printed, on failure its complaint."""
        command = [f"tpm2_{name}", "--tcti", self.tcti, *map(str, arguments)]
        result = subprocess.run(command, input=input, capture_output=True, cwd=self.folder, timeout=60)
        assert (result.returncode == 0) == works, result
        return result.stdout if works else result.stderr

    def handles(self, sort):
        return re.findall(r"0x\w+", self.tool("getcap", f"handles-{sort}").decode().lower())

    @property
    def indices(self):
        return self.handles("nv-index")

    @property
    def loaded(self):
        return self.handles("transient") + self.handles("loaded-session") + self.handles("saved-session")

    @property
    def lockout_counter(self):
        return int(re.search(rb"LOCKOUT_COUNTER: (\w+)", self.tool("getcap", "properties-variable"))[1], 16)

    def fill(self):
        """Defines indices until not even one of a byte fits, and returns their numbers."""
        numbers = []
        for size in (2048, 256, 1):
            while True:
                number = 0x01500000 + len(numbers)
                area = struct.pack(">IHIHH", number, 0x0B, 0x02060006, 0, size)
                body = struct.pack(">IIIIHBHHH", 0x12A, 0x40000001, 9, 0x40000009, 0, 0, 0, 0, len(area)) + area
                code = self.exchange(struct.pack(">HI", 0x8002, 6 + len(body)) + body)[6:10]
                if code == b"\0\0\x01\x4b":
                    break
                assert code == bytes(4)
                numbers.append(hex(number))
        return numbers


def refusal(code):
    return struct.pack(">HII", 0x8001, 10, code)


class Tap:
    """Passes commands on to a chip, and keeps them. `meddle` stands in for `chip.exchange`."""

    def __init__(self, chip, name="tap"):
        self.chip = chip
        self.meddle = chip.exchange
        self.traffic = []
        path = chip.folder / name
        self.tcti = f"swtpm:path={path}"
        path.with_suffix(".ctrl").symlink_to(chip.path.with_suffix(".ctrl"))
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._terminal = []
        threading.Thread(target=self._serve, daemon=True).start()

    def as_character_device(self):
        """The TCTI string of a terminal that leads here, and is written and read as /dev/tpm0 is."""
        near, far = self._terminal = os.openpty()
        tty.setraw(far)

        def serve():
            with contextlib.suppress(OSError):
                while command := os.read(near, 4096):
                    while len(command) < max(10, int.from_bytes(command[2:6])):
                        command += os.read(near, 4096)
                    os.write(near, self._pass(command))

        threading.Thread(target=serve, daemon=True).start()
        return f"device:{os.ttyname(far)}"

    @contextlib.contextmanager
    def listening(self):
        """Gives a list that holds, afterwards, the commands that were sent meanwhile."""
        start, commands = len(self.traffic), []
        yield commands
        codes = [int.from_bytes(command[6:10]) for command, _ in self.traffic[start:]]
        commands += [COMMANDS.get(code, hex(code)) for code in codes]

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for end in reversed(self._terminal):
            os.close(end)

    def _pass(self, command):
        response = self.meddle(command)
        self.traffic.append((command, response))
        return response

    def _serve(self):
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            with connection, contextlib.suppress(OSError):
                if command := connection.recv(4096):
                    connection.sendall(self._pass(command))
