"""The limits of docs/limits.md: input at one is taken, and input past it is refused with little read and little held.

Each command runs under a cap on its memory. The agent and the authority's server are held to their peaks afterwards.
"""

import contextlib
import json
import os
import resource
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from EndToEnd.authority.authority_api import ENDPOINTS, description, resolve
from EndToEnd.authority.authority_device import PAGE, Device, exchange, record_removed
from EndToEnd.authority.authority_rig import Certificates
from EndToEnd.managed.managed_rig import peak_mebibytes
from EndToEnd.support.agent_wire import DONE, FAILURE, outcome, request, sized
from EndToEnd.support.harness import CHEAP, EXIT_CODES, PASSWORD, PATIENCE, PIN, finish

KIB, MIB, GIB, TIB = (1 << shift for shift in (10, 20, 30, 40))
# What a pipe and a command's own buffers hold beyond what was asked for.
READ_AHEAD = 2 * MIB
# A process that holds little stays below this many MiB. A derivation alone takes 64.
LEAN = 48


def capped(mebibytes):
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB,) * 2)


def assert_refused(result, words, code="badInput"):
    assert result.returncode == EXIT_CODES[code] and words in result.stderr.decode(), result.stderr


# Each of these makes a command line and its input, with one thing at the size that it is given.


def policy(**keys):
    return ["policy", "set", "-"], json.dumps(CHEAP | keys).encode()


def importing(text):
    return ["import", "-"], text.encode()


def exported(fields):
    return importing(json.dumps({"name": "a", "fields": fields}))


def record_of(size):
    return exported({f"field{start}": "x" * min(MIB, size - start) for start in range(0, size, MIB)})


def nested(depth):
    item = '{"type": 1, "name": "a", "login": {"password": "b"}}'
    return importing(f'{{"items": [{item}], "other": {"[" * (depth - 1)}{"]" * (depth - 1)}}}')


def folders(count):
    item = {"type": 1, "name": "a", "login": {"password": "b"}}
    return importing(json.dumps({"folders": [{"id": str(n), "name": "f"} for n in range(count)], "items": [item]}))


def credential(size):
    return ["git-credential", "get"], b"protocol=https\nhost=example.org\nother=".ljust(size - 1, b"x") + b"\n"


@dataclass
class Limit:
    most: int
    words: str
    make: Callable
    mebibytes: int = LEAN


LIMITS = {
    "a field": Limit(MIB, "1 MiB", lambda n: (["put", "a"], bytes(n))),
    "a name": Limit(1024, "1024 bytes", lambda n: (["put", "x" * n], b"x")),
    "a field's name": Limit(1024, "1024 bytes", lambda n: (["put", "a", "x" * n], b"x")),
    "a document's name": Limit(1024, "1024 bytes", lambda n: (["doc", "put", "x" * n], b"x")),
    "fields": Limit(1000, "1000 fields", lambda n: exported({f"field{number}": "x" for number in range(n)})),
    "a record": Limit(32 * MIB, "32 MiB", record_of, mebibytes=256),
    "an import's depth": Limit(32, "32 deep", nested),
    "an import's columns": Limit(16384, "16384 cells", lambda n: importing("title,password\na,b" + "," * (n - 2))),
    "an import's folders": Limit(100_000, "100000 folders", folders),
    "a generated password": Limit(1024, "1024", lambda n: (["put", "a", "--generate", "--length", str(n)], b"")),
    "git's credential": Limit(192 * KIB, "192 KiB", credential),
    "a label": Limit(128, "128 bytes", lambda n: (["factor", "add", "pin", "--label", "x" * n], b""), mebibytes=96),
    "a policy file": Limit(64 * KIB, "64 KiB", lambda n: (policy()[0], policy()[1].ljust(n))),
    "ways": Limit(64, "64", lambda n: policy(unlockWith=["*"] + [f"kind{number}" for number in range(n - 1)])),
    "a way's kinds": Limit(4, "up to 4 kinds", lambda n: policy(unlockWith=["*", "+".join("abcde"[:n])])),
    "a duration": Limit(3650, "3650d", lambda n: policy(idleLock=f"{n}d")),
    "required characters": Limit(256, "256", lambda n: policy(minPasscodeLength=n)),
    "a derivation's memory": Limit(4096, "4096", lambda n: policy(kdf={"memoryMiB": n, "passes": 3})),
    "a derivation's passes": Limit(64, "64", lambda n: policy(kdf={"memoryMiB": 64, "passes": n})),
}


def secrets_for(vault, arguments):
    """The options that give a command its proof, and its new secret, if it takes them."""
    if arguments[0] not in ("policy", "factor"):
        return []
    proof = ["--with", "recovery", "--secret-file", vault.file(vault.recovery_key)]
    return proof + (["--new-secret-file", vault.file(PIN)] if arguments[0] == "factor" else [])


@pytest.mark.parametrize("name", LIMITS)
def test_one_past_a_limit_is_refused_and_the_limit_itself_is_not(vault, name):
    limit = LIMITS[name]

    def run(size):
        arguments, data = limit.make(size)
        return vault.run(*arguments, *secrets_for(vault, arguments), input=data, status=None, preexec_fn=capped(LEAN))

    before = vault.files("vaults")
    assert_refused(run(limit.most + 1), limit.words)
    assert vault.files("vaults") == before
    taken = run(limit.most)
    assert taken.returncode == 0, taken.stderr
    assert peak_mebibytes(vault.agent_pid()) < limit.mebibytes


def test_a_secret_holds_1024_bytes_and_every_one_counts(home):
    assert "1024 bytes" in home.fails("badInput", "init", "--policy", home.policy(), new="x" * 1025)["message"]
    home.init(new="x" * 1024)
    home.fails("wrongSecret", "unlock", secret="x" * 1023 + "y")
    home.fails("badInput", "unlock", secret="x" * 1025)
    home.run("unlock", secret="x" * 1024 + "\r")


@pytest.mark.parametrize("options", [[f"key{number}=v" for number in range(33)], ["k=" + "v" * 4096]], ids=len)
def test_a_factors_options_are_bounded(vault, options):
    arguments = ["factor", "add", "pin", *(f"--option={option}" for option in options)]
    assert_refused(vault.run(*arguments, *secrets_for(vault, arguments), status=None), "32 options of 4096 bytes")


def test_a_deeply_nested_policy_is_refused(vault):
    file = vault.file('{"factorOptions": ' + "[" * 30_000 + "]" * 30_000 + "}")
    vault.fails("badInput", "policy", "set", file, *secrets_for(vault, ["policy"]))
    assert peak_mebibytes(vault.agent_pid()) < LEAN


def pour(command, environment, most, mebibytes=LEAN, start=b""):
    """Runs a command on input that never ends, of which it must take no more than about `most` bytes."""
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    options = {"env": environment, "start_new_session": True, "preexec_fn": capped(mebibytes), "bufsize": 0}
    with subprocess.Popen(command, **streams, **options) as process:
        try:
            with contextlib.suppress(BrokenPipeError):
                poured = process.stdin.write(start)
                while poured <= most + READ_AHEAD:
                    poured += process.stdin.write(bytes(64 * KIB))
                pytest.fail(f"It has taken {poured} bytes, and goes on.")
            return finish(process)
        finally:
            process.kill()


ENDLESS = {
    "a value": (["put", "a"], MIB, "1 MiB", LEAN),
    "a secret file": (["unlock", "--secret-file", "-"], 64 * KIB, "1024 bytes", LEAN),
    "a policy file": (["policy", "set", "-"], 64 * KIB, "64 KiB", LEAN),
    "git's credential": (["git-credential", "store"], 192 * KIB, "192 KiB", LEAN),
    "an import": (["import", "-"], 256 * MIB, "256 MiB", 256 * 2 + LEAN),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_input_is_refused_and_changes_nothing(vault, name):
    arguments, most, words, mebibytes = ENDLESS[name]
    vault.run("put", "a", input=b"old")
    assert_refused(pour(vault.command(*arguments, *secrets_for(vault, arguments)), vault.environment, most), words)
    assert peak_mebibytes(vault.agent_pid()) < mebibytes
    assert vault.get("a") == b"old"


@pytest.mark.parametrize(
    "start, code, words",
    [
        (b"", "badInput", "not a Mortise backup"),
        (b"mortise backup\n\0" + struct.pack(">II", 1, 0xFFFFFFFF), "damaged", "damaged"),
    ],
    ids=["zeros", "a giant length"],
)
def test_an_endless_backup_is_refused(home, start, code, words):
    home.run("status")
    assert_refused(pour(home.command("restore", "-"), home.environment, 0, start=start), words, code)
    assert peak_mebibytes(home.agent_pid()) < LEAN


def refuse_unread(command, environment, path, size):
    """Runs a command on a sparse file, of which it must read nothing."""
    os.truncate(path, size)
    with open(path, "rb") as file:
        options = {"env": environment, "timeout": PATIENCE, "start_new_session": True, "preexec_fn": capped(LEAN)}
        result = subprocess.run(command, stdin=file, capture_output=True, **options)
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 0
    return result


@pytest.mark.parametrize("size", [256 * MIB + 1, TIB])
def test_a_large_file_to_import_is_refused_unread(vault, size):
    assert_refused(refuse_unread(vault.command("import", "-"), vault.environment, vault.file(b""), size), "256 MiB")


def test_huge_settings_are_named_and_not_read_whole(machine):
    machine.stop_agent()
    settings = machine.folder / "etc/mortise/agent.json"
    settings.parent.mkdir()
    settings.touch()
    os.truncate(settings, TIB)
    machine.start_agent()
    assert "64 KiB" in machine.bob.fails("badInput", "init", new=PASSWORD)["message"]
    assert peak_mebibytes(machine.agent.pid) < LEAN


def frame_of(size):
    shortest = request(b"status", arguments=[(b"way", b"")])
    return request(b"status", arguments=[(b"way", b"x" * (size + 4 - len(shortest)))])


def arguments_of(count):
    return request(b"status", arguments=[(b"way", b"")] * count)


@pytest.mark.parametrize(
    "data, words",
    [
        (frame_of(256 * KIB + 1)[:4], b"256 KiB"),
        (b"\xff" * 4, b"256 KiB"),
        (arguments_of(1025), b"1024 arguments"),
        (sized(struct.pack(">BI", 1, 1) + sized(b"status") + b"\xff" * 4), b"1024 arguments"),
    ],
    ids=["a frame", "a giant length", "arguments", "a giant count"],
)
def test_the_agent_refuses_a_request_by_what_it_announces(home, data, words):
    home.run("status")
    refusal = outcome(home, data)
    assert refusal[:2] == bytes([FAILURE, EXIT_CODES["badInput"]]) and words in refusal
    assert [outcome(home, largest)[0] for largest in [frame_of(256 * KIB), arguments_of(1024)]] == [DONE, DONE]
    assert peak_mebibytes(home.agent_pid()) < LEAN


# The authority's commands: the limit, and how many MiB it takes to find that a pipe goes past it.
COMMANDS = {
    "a value": (["record", "put", "alice", "a"], MIB, "1 MiB", LEAN),
    "a policy file": (["policy", "set", "-"], 64 * KIB, "64 KiB", LEAN),
    "an import": (["record", "import", "alice", "-"], 256 * MIB, "256 MiB", 256 * 3 + LEAN),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_authoritys_commands_refuse_endless_input_and_large_files(idle_authority, name):
    authority, (arguments, most, words, mebibytes) = idle_authority, COMMANDS[name]
    command, log = authority.command(*arguments), authority.text("log")
    assert_refused(pour(command, authority.environment, most, mebibytes), words)
    assert_refused(refuse_unread(command, authority.environment, authority.file(b""), most + 1), words)
    assert authority.text("log") == log


def test_the_authoritys_commands_take_input_at_its_limit(idle_authority):
    idle_authority.put("alice", "a", bytes(MIB))
    idle_authority.run("policy", "set", idle_authority.file(b"{}".ljust(64 * KIB)))


def test_a_document_that_no_account_could_hold_is_refused_unread(idle_authority):
    command = idle_authority.command("doc", "put", "alice", "a")
    result = refuse_unread(command, idle_authority.environment, idle_authority.file(b""), 64 * GIB + 1)
    assert_refused(result, "64 GiB", "refused")


def test_an_endless_password_or_certificate_is_refused(idle_authority, tmp_path):
    authority, key = idle_authority, Certificates(tmp_path / "tls").key
    for arguments, words in [
        (["user", "add", "carol", "--new-secret-file", "-"], "1024 bytes"),
        (["serve", "--listen", "127.0.0.1:0", "--tls-cert", "-", "--tls-key", key], "64 KiB"),
    ]:
        assert_refused(pour(authority.command(*arguments), authority.environment, 64 * KIB), words)


def largest_request(endpoint):
    body = resolve(description()["paths"][f"/v1/{endpoint}"]["post"]["requestBody"])
    return body["content"]["application/octet-stream"]["schema"]["maxLength"]


def test_a_body_past_its_limit_is_refused_before_it_is_sent(authority):
    for endpoint in ENDPOINTS:
        for length in [largest_request(endpoint) + 1, 1 << 50]:
            status, _, answer = Device(authority).post(endpoint, None, {"Content-Length": str(length)})
            assert status == 413 and f"{largest_request(endpoint) // KIB} KiB" in answer.decode(), endpoint
    assert peak_mebibytes(authority.servers[0].process.pid) < LEAN


def test_a_body_at_its_limit_is_read(authority):
    device = Device(authority)
    for endpoint in ENDPOINTS:
        assert device.post(endpoint, bytes(largest_request(endpoint)))[0] == 400, endpoint
    petition = device.petition("upload")
    assert len(petition.signed(device.key, device.seal(petition, bytes(PAGE + 32)))) < largest_request("upload")
    assert peak_mebibytes(authority.servers[0].process.pid) < 40 * 4 + LEAN


def test_an_endless_body_is_cut_off(authority):
    def parts():
        # The server has no way to answer in the middle of a body. Sockets hold some of it, too.
        yield from [bytes(MIB)] * 32
        pytest.fail("It goes on reading.")

    with pytest.raises(ConnectionError):
        Device(authority).post("hello", parts())
    assert Device(authority).post("hello", iter([bytes(4 * KIB)] * 16))[0] == 413
    assert peak_mebibytes(authority.servers[0].process.pid) < LEAN


def test_headers_are_bounded(authority):
    assert exchange(authority.url, "GET", "/healthz", headers={"Other": "x" * 16 * KIB})[0] == 200
    with pytest.raises(Exception, match="431|Connection reset"):
        exchange(authority.url, "GET", "/healthz", headers={"Other": "x" * 32 * KIB})


def test_a_write_holds_no_more_changes_than_an_account_has_records_even_if_they_repeat(authority):
    device = authority.enrol()
    assert "250000" in device.write(record_removed("a") * 250_001).must_be("refused").message
    device.write(record_removed("a") * 250_000).must_be("granted")


def test_a_providers_answer_is_bounded_in_size_and_depth(idle_authority, mock_provider):
    idle_authority.serve(*mock_provider.options)
    for answer, words in [(bytes(8 * MIB), "256 KiB"), (b'{"a":' * 50_000, "no usable answer")]:
        mock_provider.respond = lambda *_, answer=answer: (200, "application/json", answer)
        assert words in Device(idle_authority).invite("alice").must_be("unavailable").message
    assert peak_mebibytes(idle_authority.servers[0].process.pid) < LEAN
