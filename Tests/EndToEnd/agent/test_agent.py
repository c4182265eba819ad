"""Starting, finding, stopping and talking to the personal agent."""

import contextlib
import os
import random
import re
import select
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from EndToEnd.support.agent_wire import DONE, FAILURE, HELLO, connect, outcome, request, sized
from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE, finish, wait_until


def keeps_a_record(home):
    """Whether a new vault's record outlives its agent."""
    home.init()
    home.run("put", "mail", input=b"value")
    home.run("agent", "stop")
    home.run("unlock", secret=PASSWORD)
    return home.get("mail") == b"value"


def install_cli_alone(home):
    home.programs = home.scratch
    shutil.copy(RELEASE / "mortise", home.programs)


def test_twenty_commands_at_once_start_one_agent(home):
    install_cli_alone(home)
    starts, counter = home.scratch / "starts", home.programs / "mortised"
    counter.write_text(f'#!/bin/sh\necho $$ >> "{starts}"\nexec "{RELEASE}/mortised" "$@"\n')
    counter.chmod(0o755)
    commands = [home.start("status") for _ in range(20)]
    assert [finish(command).returncode for command in commands] == [0] * 20
    assert starts.read_text() == f"{home.agent_pid()}\n"


def test_a_missing_agent_program_is_named(home):
    install_cli_alone(home)
    assert "mortised" in home.fails("unavailable", "status")["message"]


def test_a_stale_socket_is_replaced(vault):
    vault.kill_agent()
    assert (vault.path / "agent.sock").is_socket()
    assert vault.state() == "locked"


def test_a_regular_file_in_the_sockets_place_is_replaced(vault):
    vault.run("agent", "stop")
    (vault.path / "agent.sock").write_text("not a socket")
    assert vault.state() == "locked"


def test_an_agent_whose_socket_is_removed_leaves(vault):
    with open(os.pidfd_open(vault.agent_pid())) as agent:
        (vault.path / "agent.sock").unlink()
        assert vault.state() == "locked"
        assert select.select([agent], [], [], PATIENCE)[0]


def test_agent_stop_returns_once_the_agent_is_gone(vault):
    with open(os.pidfd_open(vault.agent_pid())) as agent:
        vault.run("agent", "stop")
        assert select.select([agent], [], [], 0)[0]
    vault.run("agent", "stop")
    assert not (vault.path / "agent.sock").exists()
    assert vault.state() == "locked"


def test_the_agent_runs_in_the_foreground_alone_until_it_is_told_to_end(home):
    command = [home.programs / "mortised"]
    with subprocess.Popen(command, env=home.environment) as agent:
        try:
            wait_until(lambda: home.agent_pid() == agent.pid)
            second = subprocess.run(command, env=home.environment, capture_output=True, timeout=PATIENCE)
            assert second.returncode == 1 and b"already running" in second.stderr
            assert home.agent_pid() == agent.pid
        finally:
            agent.terminate()
    assert agent.returncode == 0


def test_the_agent_keeps_none_of_its_starters_descriptors(home):
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        home.run("status", pass_fds=[writer])
        os.close(writer)
        assert select.select([pipe], [], [], PATIENCE)[0]


def test_an_idle_vault_locks_with_nobody_asking(home):
    home.init(idleLock="1s")
    wait_until(lambda: b"locked when idle" in b"".join(home.files("log").values()))
    home.fails("inputNeeded", "ls")


def test_asking_for_the_status_does_not_keep_a_vault_unlocked(home):
    home.init(idleLock="1s")
    wait_until(lambda: home.state() == "locked")


def test_clients_that_say_nothing_hold_up_no_other(vault):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(vault)) for _ in range(50)]
        vault.run("lock")
        clients[0].sendall(request(b"lock"))
        with clients[0].makefile("rb") as stream:
            assert stream.read()[9:14] == struct.pack(">IB", 5, DONE)


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        sized(b""),
        sized(b"\x63"),
        sized(b"\x02" + sized(b"an answer to nothing")),
        sized(request(b"lock")[4:] + b"surplus"),
        request(b"frobnicate"),
        request(b"lock", arguments=[(b"frobnicate", b"")]),
        request(b"get"),
        request(b"get", arguments=[(b"name", b"\xff"), (b"field", b"password")]),
    ],
    ids=lambda data: data[:24].hex(),
)
def test_a_malformed_frame_is_bad_input_and_does_nothing(vault, data):
    assert outcome(vault, data)[:2] == bytes([FAILURE, 2])
    assert vault.state() == "unlocked"


def test_the_agent_outlives_rubbish(vault):
    agent, chance = vault.agent_pid(), random.Random(1)
    good = request(b"list", arguments=[(b"name", b"prefix")])
    assert outcome(vault, good)[0] == DONE
    for _ in range(200):
        assert outcome(vault, sized(chance.randbytes(chance.randrange(100))))[0] == FAILURE
        assert outcome(vault, good[: chance.randrange(len(good))])[0] == FAILURE
        bent = bytearray(good)
        bent[chance.randrange(len(bent))] = chance.randrange(256)
        assert outcome(vault, bent)[0] in (DONE, FAILURE)
    assert (vault.agent_pid(), vault.state()) == (agent, "unlocked")


def test_the_agent_turns_away_a_request_of_another_version(vault):
    frame = outcome(vault, request(b"lock", version=2))
    assert frame[:2] == bytes([FAILURE, 7]) and b"mortise agent stop" in frame
    assert vault.state() == "unlocked"


@pytest.mark.parametrize("line, version", [("rm a", 2), ("put a", 2), ("get a --previous 1", 2), ("get a", 1)])
def test_rule_27_a_change_is_asked_for_in_a_version_that_an_agent_without_history_refuses(home, line, version):
    home.path.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home.path / "agent.sock"))
        listener.listen()
        listener.settimeout(PATIENCE)
        with home.start(*line.split()) as command, listener.accept()[0] as client:
            assert struct.unpack(">BI", client.recv(4096)[4:9]) == (1, version)
            command.kill()


def test_the_cli_gives_no_secret_to_an_agent_of_another_version(home):
    home.path.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home.path / "agent.sock"))
        listener.listen()
        listener.settimeout(PATIENCE)
        command = home.start("unlock", secret=PASSWORD)
        with listener.accept()[0] as client:
            client.sendall(sized(struct.pack(">BI", HELLO, 2)) + sized(b"\x12\x00\x01" + sized(b"Password")))
            result = finish(command)
            assert client.recv(4096) == request(b"unlock")
    assert result.returncode == 7 and b"mortise agent stop" in result.stderr


def test_the_agent_is_not_dumpable(home):
    # The kernel gives such a process's files in /proc to root:root, which shows for root only under another group.
    options = {"group": 54321} if os.geteuid() == 0 else {}
    home.run("status", **options)
    process = Path(f"/proc/{home.agent_pid()}")
    folder, memory = process.stat(), (process / "mem").stat()
    assert (memory.st_uid, memory.st_gid) == (0, 0) != (folder.st_uid, folder.st_gid)
    assert re.search(r"Max core file size +0 +0 ", (process / "limits").read_text())


def test_every_file_is_private_whatever_the_umask(home):
    home.run("init", "--policy", home.policy(), new=PASSWORD, umask=0)
    assert [path for path in [home.path, *home.path.rglob("*")] if path.stat().st_mode & 0o077] == []


def test_a_home_too_long_for_a_socket_address_works(home):
    deep = home.scratch / ("a" * 150) / ("é b?%" * 30)
    home.environment["MORTISE_HOME"] = str(deep)
    home.path.symlink_to(deep)
    assert keeps_a_record(home)
    assert (deep / "agent.sock").is_socket()


def test_a_relative_home_works(home):
    home.environment["MORTISE_HOME"] = home.path.name
    home.run("init", "--policy", home.policy(), new=PASSWORD, cwd=home.path.parent)
    assert home.database.is_file()


def test_a_home_that_is_a_file_is_named(home):
    home.path.write_text("a file")
    assert str(home.path) in home.run("status", status=7).stderr.decode()


@pytest.mark.skipif(
    any(map(os.path.exists, ["/run/mortise", "/var/lib/mortise"])),
    reason="Without MORTISE_HOME the commands would reach this machine's system agent.",
)
@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "data", "XDG_STATE_HOME": "state"}], ids=["HOME", "XDG"])
def test_without_mortise_home_the_vault_is_data_and_the_device_key_is_state(home, variables):
    user = home.scratch / "user"
    del home.environment["MORTISE_HOME"]
    home.environment |= {"HOME": str(user)} | {name: str(user / folder) for name, folder in variables.items()}
    data = user / variables.get("XDG_DATA_HOME", ".local/share") / "mortise"
    home.path = user / variables.get("XDG_STATE_HOME", ".local/state") / "mortise"
    assert keeps_a_record(home)
    assert list(user.rglob("vault.db")) == [data / "vaults/personal/vault.db"]
    assert [key.parents[1] for key in user.rglob("*.key")] == [home.path / "device"]


def test_the_programs_need_no_variable_but_their_own(home):
    del home.environment["PATH"]
    assert keeps_a_record(home)


@pytest.mark.parametrize("program", ["mortise", "mortised"])
def test_a_program_runs_with_an_empty_environment_and_no_swift_library(program):
    assert b"Usage" in subprocess.check_output([RELEASE / program, "--help"], env={})
    libraries = subprocess.check_output(["ldd", RELEASE / program], text=True)
    assert {"mortise": "statically linked", "mortised": "libc.so"}[program] in libraries
    assert not re.search("swift|Foundation|dispatch|BlocksRuntime|not found", libraries, re.IGNORECASE)


def test_rule_6_a_lock_gets_through_when_no_more_requests_do(vault):
    with contextlib.ExitStack() as stack:
        puts = [stack.enter_context(vault.start("put", "mail", stdin=subprocess.PIPE)) for _ in range(257)]
        wait_until(lambda: any(put.poll() == 7 for put in puts))
        vault.run("lock")
        assert sorted(put.wait(PATIENCE) for put in puts) == [7] + [9] * 256


def test_rule_6_the_idle_lock_cuts_an_export_that_nobody_reads(vault):
    for number in range(4):
        vault.run("put", f"large{number}", input=b"x" * (1 << 20))
    vault.run("policy", "set", vault.policy(idleLock="2s"), secret=PASSWORD)
    with vault.start("export", secret=PASSWORD) as export:
        assert export.stdout.read(1) == b"{"
        wait_until(lambda: vault.state() == "locked")
        assert b"large3" not in export.stdout.read()
        assert export.wait(PATIENCE) != 0
