"""Storing, reading, listing, removing and exporting records."""

import base64
import json
import random
import subprocess
import unicodedata

import pytest

from EndToEnd.support.harness import PASSWORD, PATIENCE, finish

MEBIBYTE = 1 << 20
VALUES = {
    "empty": b"",
    "line endings": b" a\r\nb\n\n",
    "every byte": bytes(range(256)),
    "not UTF-8": b"\xff\xfe\xc3(",
    "a surrogate": b"\xed\xa0\x80",
    "decomposed, with a BOM": "\ufeffe\u0301".encode(),
    "JSON's escapes": '"\\\0\x1b\x7f\u2028🔑'.encode(),
    "1 MiB": random.Random(1).randbytes(MEBIBYTE),
}
NAMES = [" a b ", "../../up", "a/b/", "-", "--json", "'; DROP TABLE records; --", "%s%n", "*", '"\\', "🔑", "help"]


def names(vault, *prefix):
    return vault.run("ls", *prefix).stdout.decode().split("\n")[:-1]


@pytest.mark.parametrize("value", VALUES)
def test_a_value_comes_back_byte_for_byte_after_a_restart(vault, value):
    vault.run("put", "mail", "--allow-empty", input=VALUES[value])
    vault.run("agent", "stop")
    vault.run("unlock", "--with", "recovery", secret=vault.recovery_key)
    result = vault.run("get", "mail")
    assert (result.stdout, result.stderr) == (VALUES[value], b"")


@pytest.mark.parametrize("ending", ["lock", "kill"])
def test_a_put_that_is_cut_short_stores_nothing(vault, ending):
    with vault.start("put", "mail", stdin=subprocess.PIPE) as command:
        # More than a pipe holds, so the command has begun to read.
        command.stdin.write(bytes(200_000))
        command.stdin.flush()
        if ending == "lock":
            vault.run("lock")
        else:
            command.kill()
        assert command.wait(PATIENCE) != 0
    vault.run("unlock", "--with", "recovery", secret=vault.recovery_key)
    assert names(vault) == []


def test_fields_are_apart_and_the_default_is_password(vault):
    vault.run("put", "mail", input=b"first")
    vault.run("put", "mail", "username", input=b"me")
    vault.run("put", "mail", "password", input=b"second")
    assert (vault.get("mail"), vault.get("mail", "username")) == (b"second", b"me")


def test_writers_of_one_record_lose_none_of_each_others_fields(vault):
    commands = []
    for number in range(10):
        with open(vault.file(f"value {number}")) as value:
            commands.append(vault.start("put", "mail", f"field{number}", stdin=value))
    assert [finish(command).returncode for command in commands] == [0] * 10
    assert [vault.get("mail", f"field{number}") for number in range(10)] == [b"value %d" % n for n in range(10)]


def test_odd_names_are_only_names(vault):
    for name in [*NAMES, "é" * 512]:
        vault.run("put", "--", name, name, input=name.encode())
        assert vault.get("--", name, name) == name.encode()
    assert names(vault) == vault.json("ls")["names"] == sorted([*NAMES, "é" * 512])


@pytest.mark.parametrize(
    "name",
    ["", "x" * 1025, "é" * 513, "a\nb", "a\tb", "\x1b[2J", "a\x7f", "a\x9b", b"caf\xe9"],
    ids=lambda n: repr(n[:6]),
)
def test_a_name_that_is_empty_long_or_not_plain_text_is_bad_input(vault, name):
    for line in (["put", name], ["put", "mail", name], ["rm", name]):
        vault.fails("badInput", *line, input=b"value")
    assert names(vault) == []


def test_a_decomposed_name_is_the_composed_one(vault):
    composed = "é" * 512
    decomposed = unicodedata.normalize("NFD", composed)
    vault.run("put", decomposed, decomposed, input=b"value")
    assert vault.get(composed, composed) == b"value"
    assert names(vault, "e\u0301") == [composed]
    vault.run("rm", decomposed)
    assert names(vault) == []


def test_if_absent_looks_at_the_field_and_counts_an_empty_value(vault):
    vault.run("put", "mail", "--if-absent", "--allow-empty", input=b"")
    vault.run("put", "mail", "username", "--if-absent", input=b"me")
    vault.fails("failed", "put", "mail", "--if-absent", input=b"second")
    assert (vault.get("mail"), vault.get("mail", "username")) == (b"", b"me")


def test_of_several_racing_puts_if_absent_exactly_one_wins(vault):
    commands = []
    for number in range(10):
        with open(vault.file(str(number))) as value:
            commands.append(vault.start("put", "mail", "--if-absent", stdin=value))
    statuses = [finish(command).returncode for command in commands]
    assert sorted(statuses) == [0] + [1] * 9
    assert int(vault.get("mail")) == statuses.index(0)


def test_ls_prints_sorted_names_that_start_with_the_prefix(vault):
    for name in ["work/b", "homework/a", "work/a", "Work/c"]:
        vault.run("put", name, input=b"value")
    assert names(vault) == ["Work/c", "homework/a", "work/a", "work/b"]
    assert names(vault, "work/") == ["work/a", "work/b"]
    assert names(vault, "w*") == vault.json("ls", "w%")["names"] == []


def test_rm_removes_every_field_of_one_record(vault):
    for line in (["mail"], ["mail", "username"], ["mail2"]):
        vault.run("put", *line, input=b"value")
    vault.run("rm", "mail")
    assert names(vault) == ["mail2"]
    vault.run("put", "mail", input=b"value")
    vault.run("get", "mail", "username", status=11)


def test_export_writes_json_lines_with_base64_only_where_a_value_is_not_utf8(vault):
    assert vault.run("export", secret=PASSWORD).stdout == b""
    expected = {}
    for field, value in VALUES.items():
        vault.run("put", 'a "quoted" name', field, "--allow-empty", input=value)
        try:
            expected[field] = value.decode()
        except UnicodeDecodeError:
            expected[field] = {"base64": base64.b64encode(value).decode()}
    vault.run("put", "mail", input=b"value")
    vault.run("lock")

    *lines, end = vault.run("export", secret=PASSWORD).stdout.split(b"\n")
    assert end == b""
    assert sorted(map(json.loads, lines), key=lambda record: record["name"]) == [
        {"name": 'a "quoted" name', "fields": expected},
        {"name": "mail", "fields": {"password": "value"}},
    ]
    assert vault.state() == "locked"


def test_a_closed_standard_input_is_no_empty_value(vault):
    vault.run("put", "mail", input=b"hunter2")
    command = ["sh", "-c", '"$@" <&-', "sh", *vault.command("put", "mail")]
    assert subprocess.run(command, env=vault.environment, capture_output=True).returncode != 0
    assert vault.get("mail") == b"hunter2"
