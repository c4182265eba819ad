"""libmortise, from C programs that are built with pkg-config."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE, ROOT, finish, reopen

CREATE, FRESH, SESSION, NO_PROMPT = 1, 2, 4, 8
LIBRARY = RELEASE / "libmortise.so.0"
EXAMPLES = ROOT / "examples/libmortise"


def build(source, folder, packages=RELEASE):
    environment = os.environ | {"PKG_CONFIG_PATH": str(packages)}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "mortise"], env=environment, text=True).split()
    program = folder / source.stem
    subprocess.run(["gcc", "-Wall", "-Wextra", "-Werror", source, "-o", program, *flags], check=True)
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(Path(__file__).with_name("library_host.c"), tmp_path_factory.mktemp("host"))


@pytest.fixture
def start(program, home):
    def start(*words, before=()):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*before, program, *map(str, words)], env=home.environment, **streams)

    return start


@pytest.fixture
def call(start):
    def call(*words, status=0, **options):
        result = finish(start(*words, **options))
        assert result.returncode == status, result
        return result

    return call


def test_it_links_only_libc_and_exports_only_what_its_header_declares_with_a_version():
    dynamic = subprocess.check_output(["readelf", "--dynamic", LIBRARY], text=True)
    assert re.findall(r"\((NEEDED|SONAME)\).*\[(.*)\]", dynamic) == [("NEEDED", "libc.so.6"), ("SONAME", LIBRARY.name)]
    exported = re.findall(r" T (\S+)", subprocess.check_output(["nm", "--dynamic", LIBRARY], text=True))
    declared = re.findall(r"(?m)^\w.*?(mortise_\w+)\(", (RELEASE / "mortise.h").read_text())
    assert sorted(exported) == sorted(f"{name}@@MORTISE_0" for name in declared) and len(declared) == 6


def test_a_c_program_gets_its_key_after_one_tap(vault, plug_key, call):
    key = plug_key()
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    vault.run("agent", "stop")
    touches = key.stats()["touches"]
    made = call("key", "app", CREATE).stdout
    assert key.stats()["touches"] == touches + 1
    assert call("key", "app", 0).stdout == made == vault.run("key", "get", "app").stdout
    assert key.stats()["touches"] == touches + 1
    assert re.search(rb'"library_host" .* got the key "app"', vault.run("log").stdout)

    said = call("key", "app", FRESH, "cancel").stderr
    assert re.search(rb'said: Touch .*"app" to "library_host"', said) and key.stats()["touches"] == touches + 2
    call("key", "app", FRESH | NO_PROMPT, status=9)
    vault.run("lock")
    call("key", "app", NO_PROMPT, status=9)
    assert key.stats()["touches"] == touches + 2


def test_the_flags_name_a_new_keys_lifetime(vault, call):
    call("key", "plain", CREATE)
    call("key", "kept", CREATE | SESSION)
    asked = call("key", "guarded", CREATE | FRESH, PASSWORD)
    assert re.search(rb'asked in secret: Password, to give the key "guarded" to "library_host"', asked.stderr)
    call("key", "plain", CREATE | SESSION)
    lifetimes = {key["name"]: key["lifetime"] for key in vault.json("key", "ls")["keys"]}
    assert lifetimes == {"plain": "unlocked", "kept": "session", "guarded": "fresh"}
    call("key", "guarded", 0, status=9)
    assert call("key", "guarded", 0, PASSWORD).stdout == asked.stdout
    vault.run("lock", "--screen")
    call("key", "kept", NO_PROMPT)
    call("key", "plain", FRESH, PASSWORD)
    assert vault.state() == "locked"


def test_failures_give_the_commands_codes_and_a_zeroed_key(home, call):
    call("nulls")
    call("key", "app", CREATE, status=6)
    home.init()
    home.run("lock")
    for words, status in [
        (["app", CREATE], 9),
        (["app", CREATE, "cancel"], 130),
        (["app", CREATE, "not the password"], 3),
        (["app", 0, PASSWORD], 11),
        (["app", 16], 2),
        (["app", CREATE | FRESH | SESSION], 2),
        (["", CREATE], 2),
        (["x" * 100_000, CREATE], 2),
    ]:
        assert call("key", *words, status=status).stdout == bytes(32)


def test_it_reads_a_field_and_the_state(home, call):
    assert call("state").stdout == b"1"
    home.init()
    value = os.urandom(1 << 20)
    home.run("put", "large", input=value)
    home.run("put", "empty", "--allow-empty")
    home.run("lock")
    assert call("state").stdout == b"2"
    call("field", "large", NO_PROMPT, PASSWORD, status=9)
    assert call("field", "large", 0, PASSWORD).stdout == value
    assert call("field", "empty", 0).stdout == b"" and call("state").stdout == b"3"
    call("field", "missing", 0, status=11)


def test_a_watch_is_readable_once_the_vault_has_locked(vault, start):
    for lock in [lambda: vault.run("lock"), lambda: vault.run("lock", "--screen"), vault.kill_agent]:
        reopen(vault)
        watcher = start("watch", 100)
        assert watcher.stdout.readline() == b"watching\n"
        vault.run("put", "mail", input=b"other requests do not end it")
        assert watcher.poll() is None
        lock()
        assert finish(watcher).returncode == 0
    assert finish(start("watch", -1)).stdout == b"locked\n"


def test_it_finds_and_starts_the_agent_as_the_command_does(home, call):
    del home.environment["MORTISE_HOME"]
    long_name = home.scratch / ("a long name " * 10)
    keys = []
    for variables in [{"HOME": str(long_name)}, {"XDG_DATA_HOME": str(home.scratch / "other")}]:
        home.environment |= variables
        try:
            home.init()
            home.run("agent", "stop")
            keys.append(call("key", "app", CREATE, PASSWORD).stdout)
            assert keys[-1] == call("key", "app", 0).stdout == home.run("key", "get", "app").stdout
        finally:
            home.run("agent", "stop")
    assert keys[0] != keys[1]


@pytest.mark.slow
def test_ten_thousand_calls_leave_nothing_behind_under_valgrind(vault, call):
    vault.run("put", "mail", input=b"hunter2")
    valgrind = ["valgrind", "--quiet", "--error-exitcode=99", "--leak-check=full"]
    # Each round makes six calls.
    call("repeat", 1700, before=valgrind)
    assert vault.run("log").stdout.count(b"got the key") < 5


@pytest.mark.slow
def test_64_threads_and_their_forks_make_one_key_between_them(vault, call):
    vault.run("put", "mail", input=b"hunter2")
    call("threads")
    assert vault.run("log").stdout.count(b"made the key") == 1


def test_a_fork_in_a_callback_leaves_the_call_to_the_parent(vault, call):
    key = call("key", "app", CREATE).stdout
    assert call("fork", "app", FRESH, PASSWORD).stdout == key


def test_a_killed_agent_fails_the_call_and_not_the_host(vault, start, call):
    call("key", "app", CREATE)
    host = start("key", "app", FRESH, "wait")
    assert b"asked" in host.stderr.readline()
    vault.kill_agent()
    result = finish(host)
    assert (result.returncode, result.stdout) == (7, bytes(32))
    call("key", "app", 0, PASSWORD)


def test_the_examples_fit_on_a_screen_and_work_as_installed(vault):
    prefix = vault.scratch / "prefix"
    subprocess.run(["make", "-C", ROOT, "install", f"PREFIX={prefix}"], check=True, capture_output=True)
    assert all(len(path.read_text().splitlines()) <= 45 for path in EXAMPLES.glob("key.*"))
    example = build(EXAMPLES / "key.c", vault.scratch, prefix / "lib/pkgconfig")
    for command, variables in [
        (f"{sys.executable} {EXAMPLES}/key.py", {"LD_LIBRARY_PATH": f"{prefix}/lib"}),
        (example, {}),
    ]:
        vault.run("agent", "stop")
        with pexpect.spawn(str(command), env=vault.environment | variables, timeout=PATIENCE) as terminal:
            terminal.expect('"example".*: ')
            terminal.waitnoecho()
            terminal.sendline(PASSWORD)
            terminal.expect("I have my key")
            vault.run("lock")
            terminal.expect(pexpect.EOF)
            assert terminal.wait() == 0
