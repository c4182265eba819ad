"""Sets up the vaults that the benchmark measures, with the release programs."""

import json
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from figures import report

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / ".build/release"
COMPILED_PLUGIN = ROOT / "examples/Notes/.build/release/mortise-factor-stick"
PASSWORD = b"correct horse battery"
# The cheapest cost that both Mortise and cryptsetup take, so that it hides the least of what is measured.
MEMORY_MIB, PASSES = 64, 4


def record_name(number: int) -> str:
    return f"sites/login-{number}.example.org"


def plain_records(count: int) -> Iterator[tuple[str, dict[str, str]]]:
    return ((record_name(number), {"password": f"{number:024}"}) for number in range(count))


class Vault:
    """A vault in a MORTISE_HOME of its own."""

    def __init__(self, home: Path, programs: Path = PROGRAMS) -> None:
        self.home = home
        self.programs = programs
        self.key_socket = home / "key"
        self.bus_address = f"unix:path={home}.bus"
        self.environment = {
            "DBUS_SYSTEM_BUS_ADDRESS": self.bus_address,
            "MORTISE_HOME": str(home),
            "MORTISE_TPM": "none",
            "MORTISE_FIDO2_DEVICES": f"unix:{self.key_socket}",
        }

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = [str(self.programs / "mortise"), *arguments]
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

    def install_plugins(self, *kinds: str, program: Path = COMPILED_PLUGIN) -> None:
        """Installs one program under each of these kinds."""
        (self.home / "factors").mkdir()
        for kind in kinds:
            (self.home / "factors" / f"mortise-factor-{kind}").symlink_to(program)

    def create_with(self, records: Iterable[tuple[str, dict[str, str]]]) -> None:
        """Imports them, and starts the agent anew, so that it is as if they had always been there."""
        self.create()
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines(json.dumps({"name": name, "fields": fields}) + "\n" for name, fields in records)
            file.flush()
            self.run("import", file.name)
        self.run("agent", "stop")
        self.with_password("unlock")

    def report_resident(self, when: str) -> None:
        pid = self.agent_pid()
        # Asking for its number was a connection, which the agent must finish with first.
        time.sleep(1)
        whole, own = (process_status(pid)[key] / 1024 for key in ["VmRSS", "RssAnon"])
        report(f"Idle agent, resident {when}", f"{whole:.1f} MiB ({own:.1f} its own)", "under 15 MiB", whole < 15)

    def agent_pid(self) -> int:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(str(self.home / "agent.sock"))
            return int(struct.unpack("3i", agent.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])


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
