"""Sets up the vaults that the benchmark measures, with the release programs."""

import json
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMPILED_PLUGIN = ROOT / "examples/Notes/.build/release/mortise-factor-stick"
PASSWORD = b"correct horse battery"
# The cheapest cost that both Mortise and cryptsetup take, so that it hides the least of what is measured.
MEMORY_MIB, PASSES = 64, 4


class Vault:
    """A vault in a MORTISE_HOME of its own."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.key_socket = home / "key"
        self.bus_address = f"unix:path={home}.bus"
        self.environment = {
            "DBUS_SYSTEM_BUS_ADDRESS": self.bus_address,
            "MORTISE_HOME": str(home),
            "MORTISE_TPM": "none",
            "MORTISE_FIDO2_DEVICES": f"unix:{self.key_socket}",
        }

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = [str(ROOT / ".build/release/mortise"), *arguments]
        result = subprocess.run(command, input=stdin, env=self.environment, capture_output=True)
        if result.returncode != 0:
            sys.exit(f"mortise {' '.join(arguments)}: {result.stderr.decode()}")
        return result.stdout

    def create(self) -> bytes:
        """Returns the recovery key."""
        self.home.mkdir(mode=0o700)
        policy = self.home / "policy.json"
        policy.write_text(json.dumps({"kdf": {"memoryMiB": MEMORY_MIB, "passes": PASSES}}))
        return self.run("init", "--policy", str(policy), "--new-secret-file", "-", stdin=PASSWORD)

    def with_password(self, *arguments: str) -> None:
        self.run(*arguments, "--secret-file", "-", stdin=PASSWORD)

    def enrol_keys(self, count: int) -> None:
        """Enrols one software key many times. Once it is reset, it is another key."""
        key = [sys.executable, str(ROOT / "Tests/SoftKey/softkey.py")]
        with subprocess.Popen([*key, "serve", str(self.key_socket)], stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout and server.stdout.readline() == b"ready\n"
                for _ in range(count):
                    self.with_password("factor", "add", "fido2")
                    subprocess.run([*key, "control", str(self.key_socket), "reset"], check=True, capture_output=True)
            finally:
                server.terminate()

    def install_plugins(self, *kinds: str) -> None:
        """Installs the compiled example under each of these kinds."""
        (self.home / "factors").mkdir()
        for kind in kinds:
            (self.home / "factors" / f"mortise-factor-{kind}").symlink_to(COMPILED_PLUGIN)

    def create_with_records(self, count: int) -> None:
        """Fills the vault in memory, where a sync is free, and then moves it to its disk."""
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            staged = Vault(Path(folder) / "home")
            try:
                staged.create()
                for number in range(count):
                    staged.put(record_name(number), b"%024d" % number)
            finally:
                staged.run("agent", "stop")
            shutil.copytree(staged.home, self.home)
        self.with_password("unlock")

    def put(self, name: str, value: bytes) -> None:
        """Does what `mortise put` does, without a process for each record."""
        arguments = b"".join(map(counted, [b"name", name.encode(), b"field", b"password"]))
        request = b"\x01" + struct.pack(">I", 1) + counted(b"put") + struct.pack(">I", 2) + arguments
        with self.connect() as agent:
            agent.sendall(counted(request) + counted(b"\x02" + counted(value)) + counted(b"\x02" + counted(b"")))
            replies = agent.makefile("rb").read()
        if not replies.endswith(counted(b"\x16" + counted(b""))):
            sys.exit(f"put {name}: {replies!r}")

    def agent_pid(self) -> int:
        with self.connect() as agent:
            return int(struct.unpack("3i", agent.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])

    def connect(self) -> socket.socket:
        agent = socket.socket(socket.AF_UNIX)
        agent.connect(str(self.home / "agent.sock"))
        return agent


@contextmanager
def logind_for(vault: Vault) -> Iterator[None]:
    """Runs a bus, with a stand-in for logind, where the vault's agent looks for the system's."""
    with ExitStack() as stack:
        for command in [
            ["dbus-daemon", "--session", "--nofork", "--print-address", "--address", vault.bus_address],
            [sys.executable, "-m", "dbusmock", "--system", "--template", "logind", "--logfile", "/dev/null"],
        ]:
            process = stack.enter_context(subprocess.Popen(command, env=vault.environment, stdout=subprocess.PIPE))
            stack.callback(process.terminate)
            if command[0] == "dbus-daemon":
                assert process.stdout and process.stdout.readline()
        yield


def process_status(pid: int) -> dict[str, int]:
    rows = [line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return {row[0].rstrip(":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def record_name(number: int) -> str:
    return f"sites/login-{number}.example.org"


def counted(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data
