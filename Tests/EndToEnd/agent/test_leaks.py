"""No secret or name is left in a file, or in the memory of a locked agent."""

import base64
import hashlib
import os
import subprocess

import pytest

from EndToEnd.support.harness import PATIENCE, finish, need_root, wait_until
from EndToEnd.support.leak_search import SIZES, found, memory

LABEL = "A label, which is no secret"


def forms_of_recovery_key(name, text):
    symbols = text.replace("-", "")
    values = bytes("0123456789ABCDEFGHJKMNPQRSTVWXYZ".index(symbol) for symbol in symbols)
    decoded = int("".join(f"{value:05b}" for value in values), 2).to_bytes(35, "big")
    key, checksum = decoded[:32], decoded[32:]
    assert hashlib.blake2b(key, digest_size=32).digest().startswith(checksum)
    return {
        name: text.encode(),
        f"{name}, undivided": symbols.encode(),
        f"{name}'s symbols": values,
        f"raw {name}": key,
    }


def use(home, plug_key, texts, secrets):
    """Goes through a vault's life, and yields after each step. It fills `secrets` with what must not be left."""
    secrets |= {name: text.encode() for name, text in texts.items()}
    secrets["value in base64"] = base64.b64encode(secrets["value"] + b"\xff")
    name, field, password = texts["name"], texts["field"], texts["password"]
    backup = home.scratch / "backup"
    plug_key("--pin", texts["key PIN"])

    key = home.init(new=password, allowSoftwarePIN=True)
    secrets |= forms_of_recovery_key("recovery key", key)
    yield "init"
    recovery = ["--with", "recovery"]
    for step, arguments, options in [
        ("put", ["put", name, field], {"input": secrets["value"]}),
        ("put of bytes", ["put", name], {"input": secrets["value"] + b"\xff"}),
        ("refused put", ["put", name, field, "--if-absent"], {"input": secrets["value"], "status": 1}),
        ("get", ["get", name, field], {}),
        ("get of no record", ["get", texts["missing name"]], {"status": 11}),
        ("get of no field", ["get", name, texts["missing name"]], {"status": 11}),
        ("ls", ["ls", name], {}),
        ("doctor", ["doctor"], {}),
        ("export", ["export"], {"secret": password}),
        ("backup", ["backup", backup], {}),
        ("wrong password", ["unlock"], {"secret": texts["wrong password"], "status": 3}),
        ("PIN enrolment", ["factor", "add", "pin", *recovery], {"secret": key, "new": texts["PIN"]}),
        ("PIN unlock", ["unlock", "--with", "pin"], {"secret": texts["PIN"]}),
        ("key enrolment", ["factor", "add", "fido2", *recovery], {"secret": key, "new": texts["key PIN"]}),
        ("key unlock", ["unlock", "--with", "fido2"], {"secret": texts["key PIN"]}),
        ("passwd", ["passwd"], {"secret": password, "new": texts["new password"]}),
        ("rotate", ["rotate", *recovery], {"secret": key}),
        ("recover", ["recover"], {"secret": key, "new": password}),
        ("rm", ["rm", name], {}),
    ]:
        home.run("unlock", *recovery, secret=key)
        home.run(*arguments, **options)
        yield step

    home.run("get", name, field, status=None)
    yield "get of what was removed"
    new_key = home.run("factor", "add", "recovery", *recovery, secret=key).stdout.decode().strip()
    secrets |= forms_of_recovery_key("new recovery key", new_key)
    yield "new recovery key"
    home.run("destroy", "--yes")
    home.run("restore", backup, secret=key, new=password)
    yield "restore"


@pytest.mark.parametrize("size", SIZES)
def test_no_file_holds_a_secret_or_a_name(home, plug_key, size):
    secrets = {}
    for step in use(home, plug_key, SIZES[size], secrets):
        assert not found(secrets, home.files()), step
    home.run("agent", "stop")
    assert not found(secrets, home.files() | {"the backup": (home.scratch / "backup").read_bytes()})
    assert found({"an event": b"vault created"}, home.files())


@pytest.mark.slow
@pytest.mark.parametrize("size", SIZES)
def test_a_locked_agent_holds_no_secret_or_name(home, plug_key, size):
    need_root("read the agent's memory")
    secrets, leaks, earlier = {}, {}, {}
    for step in use(home, plug_key, SIZES[size], secrets):
        agent = home.agent_pid()
        home.run("lock")
        now = memory(agent)
        if places := found(secrets, {place: now[place] for place in now if now[place] != earlier.get(place)}):
            leaks[step] = places
        earlier = now
    assert not leaks


@pytest.mark.parametrize("size", SIZES)
def test_a_lock_wipes_what_requests_in_progress_held(vault, size):
    need_root("read the agent's memory")
    texts, agent = SIZES[size], vault.agent_pid()
    secrets = {name: texts[name].encode() for name in ("name", "field", "value")}
    wait_until(lambda: len(os.listdir(f"/proc/{agent}/task")) == 1)
    puts = [vault.start("put", texts["name"], texts["field"], stdin=subprocess.PIPE) for _ in range(4)]
    for put in puts:
        # More than a pipe holds, so the agent has the start of it.
        put.stdin.write(secrets["value"] + bytes(300_000))
        put.stdin.flush()
    assert finish(puts.pop()).returncode == 0
    vault.run("lock")
    for put in puts:
        with put:
            assert put.wait(PATIENCE) != 0
    assert not found(secrets, memory(agent))


@pytest.mark.parametrize("size", SIZES)
def test_an_idle_lock_leaves_nothing_either(home, size):
    need_root("read the agent's memory")
    texts = SIZES[size]
    key = home.init(new=texts["password"])
    agent = home.agent_pid()
    home.run("put", texts["name"], texts["field"], input=texts["value"].encode())
    home.get(texts["name"], texts["field"])
    home.run("policy", "set", home.policy(idleLock="1s"), secret=texts["password"])
    wait_until(lambda: b"locked when idle" in b"".join(home.files("log").values()))
    secrets = {name: text.encode() for name, text in texts.items()} | forms_of_recovery_key("recovery key", key)
    assert not found(secrets, memory(agent))


def test_the_scan_of_memory_finds_what_is_there(vault, plug_key):
    need_root("read the agent's memory")
    plug_key()
    vault.run("factor", "add", "fido2", "--label", LABEL, "--with", "recovery", secret=vault.recovery_key)
    vault.run("lock")
    assert found({"label": LABEL.encode()}, memory(vault.agent_pid()))
