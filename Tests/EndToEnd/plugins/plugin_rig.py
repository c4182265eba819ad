"""Installs plugins in a home, and reads what the scripted one saw."""

import base64
import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from EndToEnd.support.harness import ROOT, wait_until
from EndToEnd.support.terminal_rig import Terminal

PLUGINS = Path(__file__).parent
TOKEN = PLUGINS / "mortise-factor-token"
VARIABLES = {"PATH", "HOME", "USER", "LANG", "XDG_RUNTIME_DIR"}


def encoded(value):
    """A value as a word of the protocol."""
    return base64.b64encode(value if isinstance(value, bytes) else str(value).encode()).decode() or "-"


def install(home, program, kind):
    folder = home.path / "factors"
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    path = Path(shutil.copy(program, folder / f"mortise-factor-{kind}"))
    path.chmod(0o755)
    return path


def proven(vault, *arguments, code=None, **options):
    """Runs a command with the recovery key, which needs no stretching, as its proof. It must fail as any `code`."""
    arguments, options = [*arguments, "--with", "recovery"], options | {"secret": vault.recovery_key}
    return vault.fails(code, *arguments, **options) if code else vault.run(*arguments, **options)


def unlocks(vault, way, secret=None):
    vault.run("lock")
    vault.run("unlock", "--with", way, secret=secret)
    return vault.state() == "unlocked"


def log(home):
    return home.run("log").stdout.decode()


def is_running(pid):
    """An orphan that is dead but not yet reaped does not count."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def at_terminal(home, *arguments):
    return contextlib.closing(Terminal(home, *arguments))


def set_ways(vault, *ways, code=None, **policy):
    return proven(vault, "policy", "set", vault.policy(unlockWith=ways, **policy), code=code)


@contextlib.contextmanager
def example_mock(name, argument):
    """Runs the mock device of an example. Yields the first line that it prints, and its process."""
    [program] = (ROOT / "examples" / name).glob("mock-*")
    with subprocess.Popen([program, argument], stdout=subprocess.PIPE, text=True) as mock:
        try:
            yield mock.stdout.readline().strip(), mock
        finally:
            mock.terminate()


def scan(drawing, folder):
    """What zbar reads in a QR code that is drawn with block characters, light on dark."""
    lines = [line.rstrip("\r") for line in drawing.split("\n") if line.startswith("████")]
    rows = [[character in filled for character in line] for line in lines for filled in ("█▀", "█▄")]
    pixels = b"".join(bytes(255 * is_light for is_light in row for _ in range(4)) * 4 for row in rows)
    (folder / "code.pgm").write_bytes(b"P5 %d %d 255\n" % (4 * len(rows[0]), 4 * len(rows)) + pixels)
    return subprocess.check_output(["zbarimg", "--quiet", "--raw", "--nodbus", folder / "code.pgm"], text=True).strip()


class Puppet:
    """puppet.py, installed as `kind`. In a script, an operation's name lists what to do before answering."""

    def __init__(self, home, kind="puppet", program=PLUGINS / "puppet.py", **script):
        self.home, self.kind, self.base = home, kind, script
        self.path = install(home, program, kind)
        self.folder = self.path.with_name(kind)
        self.folder.mkdir()
        self.folder.chmod(0o755)
        self.script()
        (self.folder / "notes").chmod(0o666)

    def script(self, **changes):
        """Sets what differs from the first script, and clears the notes."""
        script = {key.replace("_", " "): value for key, value in (self.base | changes).items()}
        (self.folder / "script").write_text(json.dumps(script))
        (self.folder / "script").chmod(0o644)
        (self.folder / "notes").write_text("")

    def upgrade(self, **changes):
        """The same, as a new file, which the agent has to ask to describe itself again."""
        self.script(**changes)
        install(self.home, PLUGINS / "puppet.py", "next").replace(self.path)

    def enrol(self, *arguments, **options):
        proven(self.home, "factor", "add", self.kind, *arguments, **options)
        return self

    def noted(self, fact, operation=None):
        notes = [json.loads(line) for line in (self.folder / "notes").read_text().split("\n")[:-1]]
        return [note[fact] for note in notes if fact in note and operation in (None, note["operation"])]

    def forgotten(self):
        return [request[-2].split()[1] for request in self.noted("request", "forget")]

    def await_hang(self):
        wait_until(lambda: self.noted("hanging"))

    def await_end(self):
        """Waits until it has no process left, children included."""
        pids = self.noted("pid")
        assert pids
        wait_until(lambda: not any(map(is_running, pids)))
