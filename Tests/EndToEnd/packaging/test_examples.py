"""The example package and the guides, used as an integrator would: outside the checkout, and by a version tag."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pexpect
import pytest

from EndToEnd.plugins.plugin_rig import install, proven, unlocks
from EndToEnd.store.damage_rig import SmallDisk
from EndToEnd.support.harness import EXIT_CODES, PASSWORD, PATIENCE, RELEASE, ROOT, need_root, wait_until
from EndToEnd.support.terminal_rig import TYPE_BACK

# They share one build of Mortise, which takes minutes.
pytestmark = pytest.mark.slow

EXAMPLE, LEDGER = "examples/Notes", "examples/Ledger"
TUTORIAL = (ROOT / "docs/write-a-factor.md").read_text()
PAGES = ["README.md", "docs/embedding.md", "docs/write-a-factor.md"]
BY_PATH = '.package(name: "Mortise", path: "../..")'
MODULES = ["MortiseCore", "MortiseFactors", "MortisePlugin"]


def blocks(text, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)


def is_excerpt(snippet, files):
    """Whether some file has these whole lines in a row, indentation aside."""

    def lines(text):
        return "\n" + "".join(line.strip() + "\n" for line in text.splitlines())

    return any(lines(snippet) in lines(file.read_text()) for file in files)


def example_files(root):
    package = root / EXAMPLE
    sources = [*package.glob("Sources/**/*.swift"), *(root / LEDGER).glob("Sources/**/*.swift")]
    return [package / "Package.swift", *sources, *package.glob("Tests/**/*.swift")]


SNIPPETS = {
    f"{Path(page).stem.replace('-', '_')}_{number}": snippet
    for page in PAGES
    for number, snippet in enumerate(blocks((ROOT / page).read_text(), "swift"), 1)
}


def run(*command, folder):
    """Runs a tool that must succeed, and returns all that it printed."""
    # The person's own Git settings, or those of a hook that runs the tests, must not reach the scratch repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "MORTISE_"))}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull
    result = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=1200
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def checkout():
    """The tracked files as they are now, in a repository with a version tag and a name that is not Mortise."""
    with tempfile.TemporaryDirectory(prefix="mortise-") as scratch:
        copy = Path(scratch) / "any-name"
        for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0"):
            if (ROOT / name).is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, copy / name)
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for words in [["init"], ["add", "--force", "."], ["commit", "--message", "Release"], ["tag", "1.0.0"]]:
            run(*git, *words, folder=copy)
        yield copy


@pytest.fixture(scope="module")
def package(checkout):
    """The example, built against that tag, with one more program for each snippet that is no excerpt of it."""
    package, repository = checkout.with_name("Notes"), checkout.with_name("Mortise.git")
    run("git", "clone", "--bare", checkout, repository, folder=checkout)
    shutil.copytree(checkout / EXAMPLE, package)
    manifest = (package / "Package.swift").read_text()
    assert BY_PATH in manifest
    manifest = manifest.replace(BY_PATH, f'.package(url: "{repository.as_uri()}", from: "1.0.0")')

    # The other example's targets join this package, so that Mortise is built once.
    shutil.copytree(checkout / LEDGER / "Sources", package / "Sources", dirs_exist_ok=True)
    ledger_targets = (checkout / LEDGER / "Package.swift").read_text().partition("\n    targets: ")[2]
    manifest += f"package.targets += {ledger_targets.removesuffix(')' + chr(10))}"

    # So do those of the plugin that `plugin new` writes.
    run(RELEASE / "mortise", "plugin", "new", "my", "--language", "swift", "--source", checkout, folder=checkout.parent)
    new = checkout.with_name("my")
    run("swift", "package", "describe", folder=new)
    for folder in ("Sources", "Tests"):
        shutil.copytree(new / folder, package / folder, dirs_exist_ok=True)
    head, _, new_targets = (new / "Package.swift").read_text().partition("\n    targets: ")
    manifest += "".join(re.findall(r"let \w+ = Target.*\n", head))
    manifest += f"package.targets += {new_targets.removesuffix(')' + chr(10))}"

    imports = "".join(f"import {module}\n" for module in ["Foundation", *MODULES])
    products = ", ".join(f'.product(name: "{module}", package: "Mortise")' for module in MODULES)
    for name, snippet in SNIPPETS.items():
        # One that leaves code out fails its own test, rather than the build that every test needs.
        if not is_excerpt(snippet, example_files(checkout)) and "…" not in snippet:
            (package / "Sources" / name).mkdir()
            (package / "Sources" / name / "main.swift").write_text(imports + snippet)
            manifest += f'package.targets.append(.executableTarget(name: "{name}", dependencies: [{products}]))\n'
    (package / "Package.swift").write_text(manifest)

    output = run("swift", "build", "--build-tests", folder=package)
    assert not re.search(r"\.swift:\d+:\d+: warning", output), output
    return package


@pytest.fixture
def programs(package):
    return package / ".build/debug"


@pytest.fixture
def stick(tmp_path):
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


@pytest.fixture
def notes(programs, tmp_path):
    """Runs the app in a home of its own, with one line of input for each answer. Returns what it printed."""

    def notes(*arguments, answers=(), fails=None):
        result = subprocess.run(
            [programs / "notes", *arguments],
            input="".join(answer + "\n" for answer in answers),
            env={"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert result.returncode == (EXIT_CODES[fails] if fails else 0), result
        return result.stderr if fails else result.stdout.removesuffix("\n")

    return notes


def test_the_example_finds_a_checkout_of_any_name(checkout):
    assert str(checkout) in run("swift", "package", "show-dependencies", folder=checkout / EXAMPLE)


def test_the_app_keeps_a_note_and_recovers_it_on_another_device(notes, tmp_path):
    assert "notes create" in notes("read", "plan", fails="unenrolled")
    recovery_key = notes("create", answers=[PASSWORD])
    notes("add", "plan", answers=[PASSWORD, "Sow the beans."])
    assert notes("read", "plan", answers=[PASSWORD]) == "Sow the beans."
    assert "notes recover" in notes("read", "plan", answers=["not the password"], fails="wrongSecret")
    assert "notes add" in notes("read", "other", answers=[PASSWORD], fails="notFound")
    notes("read", "plan", fails="inputNeeded")
    notes("read", fails="badInput")

    shutil.rmtree(tmp_path / ".local/state/notes")
    notes("read", "plan", answers=[PASSWORD], fails="unavailable")
    notes("recover", answers=[recovery_key, "a brand new password"])
    assert notes("read", "plan", answers=["a brand new password"]) == "Sow the beans."


def test_the_apps_stick_survives_being_absent_but_not_being_emptied(notes, stick):
    notes("create", answers=[PASSWORD])
    notes("enrol", stick, answers=[PASSWORD])
    notes("add", "plan", "stick", answers=["Sow the beans."])
    [key_file] = stick.iterdir()
    key = key_file.read_bytes()

    key_file.unlink()
    assert "Plug it in" in notes("read", "plan", "stick", fails="unavailable")
    key_file.write_bytes(key)
    assert notes("read", "plan", "stick") == "Sow the beans."

    key_file.write_bytes(b"")
    notes("read", "plan", "stick", fails="unavailable")
    key_file.write_bytes(key)
    notes("read", "plan", "stick", fails="unavailable")
    assert notes("read", "plan", answers=[PASSWORD]) == "Sow the beans."


def run_detached(command, answers, environment):
    """With no terminal, the examples that use `getpass` read standard input."""
    lines = "".join(answer + "\n" for answer in answers)
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, "start_new_session": True}
    return subprocess.run(command, input=lines, env=environment, **options)


def test_the_ledger_opens_its_database_only_with_the_password_and_the_key(programs, home, plug_key, tmp_path):
    def ledger(sql, password=PASSWORD):
        return run_detached(
            [programs / "Ledger", tmp_path, sql], [password], {"LEDGER_KEY": f"unix:{home.key_sockets[0]}"}
        )

    key = plug_key()
    made = ledger("CREATE TABLE costs (what); INSERT INTO costs VALUES ('runner beans')")
    assert made.returncode == 0 and "Recovery key" in made.stderr, made
    assert ledger("SELECT * FROM costs").stdout == "runner beans\n"
    assert not any(b"runner beans" in file.read_bytes() for file in (tmp_path / "data").iterdir())
    assert ledger("SELECT * FROM costs", "not the password").returncode == EXIT_CODES["wrongSecret"]
    key.control("unplug")
    assert ledger("SELECT * FROM costs").returncode == EXIT_CODES["unavailable"]
    assert "libsqlite3" not in run("ldd", "Ledger", folder=programs)
    assert len((ROOT / LEDGER / "Sources/Ledger/main.swift").read_text().splitlines()) < 60


def test_the_ledger_opens_on_a_full_disk(programs, home, plug_key, tmp_path):
    def ledger(sql, password=PASSWORD):
        return run_detached([programs / "Ledger", disk.path, sql], [password], environment)

    need_root("mount a small disk")
    plug_key()
    environment = {"LEDGER_KEY": f"unix:{home.key_sockets[0]}"}
    disk = SmallDisk(tmp_path / "disk")
    with disk.holder:
        assert ledger("CREATE TABLE costs (what); INSERT INTO costs VALUES ('beans')").returncode == 0
        for _ in range(2):
            disk.fill()
            assert ledger("SELECT * FROM costs", "not the password").returncode == EXIT_CODES["wrongSecret"]
            disk.fill()
            assert ledger("SELECT * FROM costs").stdout == "beans\n"


def test_team_notes_signs_in_unlocks_offline_goes_stale_and_is_revoked(programs, authority, tmp_path):
    def team_notes(*arguments, answers=(), later=0):
        # As after that many seconds of sleep.
        clock = ["unshare", "--time", f"--boottime={later}", "--fork"]
        return run_detached(
            [*clock, programs / "team-notes", *arguments], answers, {"HOME": str(tmp_path), "PATH": os.defpath}
        )

    need_root("move the boot clock")
    authority.put("alice", "plan", b"Sow the beans.", field="text")
    joined = team_notes("join", authority.url, authority.key, "alice", answers=authority.credentials("alice"))
    assert joined.returncode == 0 and "fetched" in joined.stdout, joined
    authority.stop()
    assert team_notes("read", "plan", answers=[PASSWORD]).stdout == "Sow the beans."
    assert team_notes("check-in").returncode == EXIT_CODES["unavailable"]

    month = 30 * 86400
    assert team_notes("read", "plan", answers=[PASSWORD], later=month).returncode == EXIT_CODES["reconnect"]
    assert team_notes("status", later=month).stdout.startswith("stale alice")

    authority.restart()
    [device] = authority.devices()
    authority.run("device", "revoke", device)
    assert team_notes("check-in", later=month).returncode == EXIT_CODES["unenrolled"]
    assert not (tmp_path / ".local/share/team-notes/vault.db").exists()


def test_the_app_hides_a_password_and_restores_the_echo_on_ctrl_c(programs, tmp_path):
    shell = ["-c", '"$0" create; echo "status $?"; stty -a', str(programs / "notes")]
    environment = {"HOME": str(tmp_path), "PATH": os.defpath}
    with pexpect.spawn("sh", shell, env=environment, encoding="utf-8", timeout=PATIENCE) as terminal:
        terminal.expect_exact("New password: ")
        terminal.sendline(PASSWORD)
        terminal.expect_exact("Repeat the new password: ")
        assert PASSWORD not in terminal.before
        terminal.sendintr()
        terminal.expect_exact("status 130")
        assert {"echo", "isig"} <= set(terminal.read().split())


@pytest.mark.parametrize("program", ["notes", "mortise-factor-stick"])
def test_a_program_links_only_what_it_uses(programs, program):
    libraries = run("ldd", program, folder=programs)
    assert "libsodium" in libraries
    assert not re.findall(r"libfido2|libpam|libFoundation", libraries)


def test_rule_6_a_compiled_plugin_that_crashes_prints_none_of_its_memory(programs):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([programs / "mortise-factor-stick", "derive"], env={}, **streams) as plugin:
        # `serve` has begun once it has pointed standard output at standard error.
        wait_until(lambda: os.path.samefile(f"/proc/{plugin.pid}/fd/1", f"/proc/{plugin.pid}/fd/2"))
        resource.prlimit(plugin.pid, resource.RLIMIT_CORE, (0, 0))
        plugin.send_signal(signal.SIGSEGV)
        assert (plugin.stderr.read(), plugin.wait()) == (b"", -signal.SIGSEGV)


def test_the_packages_own_test_passes(package):
    output = run("swift", "test", "--skip-build", folder=package)
    assert "theStickConforms() passed" in output and "itPassesTheConformanceKit() passed" in output


def test_the_swift_plugin_that_plugin_new_writes_unlocks(programs, vault):
    install(vault, programs / "Plugin", "my")
    proven(vault, "factor", "add", "my", "--option", f"device={vault.file(os.urandom(32))}")
    assert unlocks(vault, "my")


def test_the_compiled_plugin_conforms_and_unlocks(programs, vault, stick):
    (vault.path / "factors").mkdir(exist_ok=True)
    shutil.copy(programs / "mortise-factor-stick", vault.path / "factors")
    report = vault.run("plugin", "check", "stick", "--option", f"folder={stick}", "--json").stdout.decode()
    # The guide's first table has every check that the kit makes of any factor, in its order.
    made = re.findall(r'"([a-z -]+): ', report)
    table = TUTORIAL.split("| Check |")[1].split("\n\n")[0]
    assert made == re.findall(r"^\| `(.+?)` \|", table, re.MULTILINE)

    vault.run("put", "mail", input=b"hunter2")
    vault.run("factor", "add", "stick", "--option", f"folder={stick}", secret=PASSWORD)
    vault.run("lock")
    vault.run("unlock", "--with", "stick")
    assert vault.get("mail") == b"hunter2"
    vault.run("factor", "remove", "stick", secret=PASSWORD)
    assert list(stick.iterdir()) == []


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_swift_snippet_is_compiled(checkout, programs, name):
    assert is_excerpt(SNIPPETS[name], example_files(checkout)) or (programs / name).is_file(), SNIPPETS[name]


def test_the_tutorials_first_part_ends_unlocked(home):
    part = TUTORIAL.split("\n## ")[1]
    [python] = blocks(part, "python")
    assert is_excerpt(python, [ROOT / "examples/keyfile/mortise-factor-keyfile"])

    # Without a MORTISE_HOME of its own, it would reach a system agent. The fixture ends the agent that it starts there.
    assert "MORTISE_HOME=~/mortise-trial\n" in blocks(part, "sh")[0]
    home.path = home.scratch / "mortise-trial"
    home.environment["MORTISE_HOME"] = str(home.path)
    environment = {name: value for name, value in home.environment.items() if name != "MORTISE_HOME"}
    environment["HOME"] = str(home.scratch)
    shell = ["-e", "-o", "pipefail", "-c", "".join(blocks(part, "sh"))]
    with pexpect.spawn("bash", shell, cwd=ROOT, env=environment, encoding="utf-8", timeout=PATIENCE) as terminal:
        while prompt := terminal.expect([pexpect.EOF, r"[Pp]assword: $", TYPE_BACK]):
            terminal.sendline(PASSWORD if prompt == 1 else re.findall(r"\w{4}-\w{4}(?!-)\b", terminal.before)[-1])
    assert terminal.exitstatus == 0, terminal.before
    assert terminal.before.split()[-1] == "hunter2"
    assert home.state() == "unlocked"
    assert home.factor("keyfile")["state"] == "ready"
