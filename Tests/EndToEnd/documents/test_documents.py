"""Storing and reading documents: their format, their damage, and the files and pipes that they pass through."""

import fcntl
import json
import os
import socket
import subprocess

import pytest

from EndToEnd.documents.document_rig import (
    CHUNK,
    HEADER,
    SEALED_CHUNK,
    contents,
    database,
    files,
    get,
    keys,
    listed,
    peer,
    put,
    rotate,
    upload,
)
from EndToEnd.support.harness import PATIENCE, finish, need_root, reopen, wait_until
from EndToEnd.support.leak_search import found, memory
from EndToEnd.support.terminal_rig import Terminal

SIZES = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 16 * CHUNK, 300 * CHUNK + 7]
LARGE = contents(8 << 20)


@pytest.mark.slow
def test_rule_24_files_are_cobblestone_256_in_both_directions(vault):
    stored = {size: put(vault, str(size), contents(size)) for size in SIZES}
    documents = keys(vault)
    for size, file in stored.items():
        key, context, stated, name = documents[str(size)]
        assert (stated, name) == (size, file.name)
        assert peer("decrypt", key, context, file.read_bytes()) == contents(size)
        file.write_bytes(peer("encrypt", key, context, contents(size, seed=1)))
        assert get(vault, str(size)) == contents(size, seed=1)


def test_every_write_has_a_new_salt_and_the_first_after_a_rotation_a_new_key(vault):
    def write():
        return put(vault, "same", b"same").read_bytes()[:24], keys(vault)["same"][0]

    (first_salt, first_key), (second_salt, _) = write(), write()
    rotate(vault)
    assert first_salt != second_salt and write()[1] != first_key


def test_rule_2_no_file_holds_a_name_or_contents(vault):
    secrets = {"name": b"letter to the tax office", "contents": contents(64)}
    put(vault, secrets["name"].decode(), secrets["contents"])
    assert not found(secrets, vault.files())


def test_documents_are_listed_and_removed_apart_from_records(vault):
    assert listed(vault) == {}
    vault.fails("notFound", "doc", "rm", "tax/b")
    vault.run("put", "tax/b", input=b"a record")
    vault.run("doc", "put", "tax/b", vault.file("from a file"))
    put(vault, "cafe\u0301", b"")
    assert vault.run("doc", "ls").stdout.decode() == "caf\u00e9\t0\ntax/b\t11\n"
    assert vault.json("doc", "ls", "tax") == {"documents": [{"name": "tax/b", "size": 11}]}
    vault.run("doc", "rm", "tax/b")
    vault.run("doc", "get", "tax/b", status=11)
    assert vault.get("tax/b") == b"a record"


def test_bad_input_is_refused_and_changes_nothing(vault):
    file = put(vault, "a", b"kept")
    for operands in [("a", vault.scratch / "missing"), ("a", vault.scratch), ("line\nbreak",), ("",)]:
        vault.fails("badInput", "doc", "put", *operands, input=b"new")
    for number in ["-1", "1k", "", "+1", "9" * 30]:
        vault.run("doc", "get", "a", "--offset", number, status=2)
    vault.fails("badInput", "doc", "get", "a")
    vault.run("lock")
    for command in [("put", "a"), ("get", "a"), ("ls",), ("rm", "a"), ("open", "a", "--", "true")]:
        vault.run("doc", *command, status=9)
    reopen(vault)
    assert get(vault, "a") == b"kept" and files(vault) == {file}


def test_any_range_is_read_exactly(vault):
    data = contents(40 * CHUNK)
    put(vault, "a", data)
    for offset in [0, 1, CHUNK - 1, CHUNK, len(data) - 1, len(data), 2**63 - 1]:
        assert get(vault, "a", "--offset", offset) == data[offset:]
        for length in [0, 1, CHUNK, 17 * CHUNK + 1, 2**63 - 1]:
            assert get(vault, "a", "--offset", offset, "--length", length) == data[offset : offset + length]


def pieces(sealed):
    return [sealed[:HEADER], *(sealed[at : at + SEALED_CHUNK] for at in range(HEADER, len(sealed), SEALED_CHUNK))]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


@pytest.mark.parametrize("size", [40 * CHUNK, 40 * CHUNK + 100])
def test_rule_24_any_change_to_a_file_exits_8_and_only_authentic_bytes_come_out(vault, size):
    data = contents(size)
    file, other = put(vault, "a", data), put(vault, "b", contents(size, seed=1))
    sealed = file.read_bytes()
    own, foreign = pieces(sealed), pieces(other.read_bytes())
    harms = {
        "emptied": [],
        "header alone": own[:1],
        "cut at a chunk boundary": own[:-1],
        "cut within a chunk": [sealed[:-1]],
        "extended": [sealed, b"\0"],
        "dropped": own[:20] + own[21:],
        "reordered": own[:20] + [own[21], own[20]] + own[22:],
        "repeated": own[:20] + [own[19]] + own[21:],
        "foreign chunk": own[:20] + [foreign[20]] + own[21:],
        "foreign last chunk": own[:-1] + foreign[-1:],
        "another document's file": foreign,
    } | {f"byte {at}": [flipped(sealed, at)] for at in [0, 30, HEADER, len(sealed) // 2, len(sealed) - 1]}
    for harm, parts in harms.items():
        file.write_bytes(b"".join(parts))
        result = vault.run("doc", "get", "a", status=None)
        assert result.returncode == 8 and b'"a" is damaged' in result.stderr, harm
        assert data.startswith(result.stdout) and len(result.stdout) < size, harm
    vault.run("doc", "open", "a", "--", "echo", "ran", status=8)
    file.unlink()
    vault.run("doc", "get", "a", status=8)
    vault.run("doc", "rm", "a")
    assert get(vault, "b") == contents(size, seed=1)


def test_rule_24_an_empty_document_is_authenticated_too(vault):
    file = put(vault, "a", b"")
    file.write_bytes(flipped(file.read_bytes(), HEADER))
    vault.run("doc", "get", "a", status=8)


def test_a_range_needs_only_its_own_chunks(vault):
    data = contents(3 * CHUNK)
    file = put(vault, "a", data)
    file.write_bytes(flipped(file.read_bytes(), HEADER + SEALED_CHUNK))
    assert get(vault, "a", "--length", CHUNK) == data[:CHUNK]
    assert get(vault, "a", "--offset", 2 * CHUNK) == data[2 * CHUNK :]
    assert vault.run("doc", "get", "a", "--offset", str(2 * CHUNK - 1), status=8).stdout == b""


@pytest.mark.parametrize("columns", ["id", "key", "id, key", "id, key, name"])
def test_rule_2_an_entry_moved_to_another_name_gives_nothing(vault, columns):
    put(vault, "a", b"first")
    put(vault, "b", b"other")
    with database(vault) as connection:
        connection.execute(f"UPDATE documents SET ({columns}) = (SELECT {columns} FROM documents ORDER BY -number)")
    result = vault.run("doc", "get", "a", status=None)
    assert result.returncode in (8, 11) and result.stdout == b""
    vault.run("doc", "rm", "a", status=None)
    assert get(vault, "b") == b"other"


@pytest.mark.parametrize("end", ["lock", "client killed", "agent killed"])
def test_rule_7_an_interrupted_write_leaves_the_old_version_and_nothing_else(vault, end):
    file = put(vault, "a", b"old")
    process = upload(vault, "a", LARGE)
    {"lock": lambda: vault.run("lock"), "client killed": process.kill, "agent killed": vault.kill_agent}[end]()
    # Its input is still open, so it must notice by itself.
    assert process.wait(PATIENCE) == {"lock": 9, "client killed": -9, "agent killed": 7}[end]
    finish(process)
    reopen(vault)
    wait_until(lambda: files(vault) == {file})
    assert get(vault, "a") == b"old"


def test_rule_6_a_lock_cuts_a_reader_that_has_stalled(vault):
    put(vault, "a", LARGE)
    process = vault.start("doc", "get", "a", bufsize=0)
    start = process.stdout.read(1)
    vault.run("lock")
    assert process.wait(PATIENCE) == 9
    output = start + finish(process).stdout
    assert LARGE.startswith(output) and len(output) <= 2 << 20


def test_stalled_transfers_hold_up_nothing_and_outlast_a_rotation_and_a_new_version(vault):
    put(vault, "read", LARGE)
    reader = vault.start("doc", "get", "read", bufsize=0)
    start = reader.stdout.read(1)
    writer = upload(vault, "written", LARGE)
    vault.run("doc", "put", "read", input=b"newer")
    vault.run("rotate", "--with", "recovery", secret=vault.recovery_key)
    assert finish(writer).returncode == 0 and get(vault, "written") == LARGE
    assert start + finish(reader).stdout == LARGE and reader.returncode == 0


def test_rule_6_a_locked_agent_holds_no_part_of_a_document(vault):
    need_root("read the agent's memory")
    secrets = {"name": b"letter to the tax office", "contents": contents(32)}
    name, data = secrets["name"].decode(), secrets["contents"] * 100_000
    put(vault, name, data)
    secrets["key"] = keys(vault)[name][0]
    vault.run("backup", vault.scratch / "backup")
    vault.run("doc", "open", name, "--", "true")
    processes = [upload(vault, name, data), vault.start("doc", "get", name)]
    processes[1].stdout.read(1)
    vault.run("lock")
    assert [process.wait(PATIENCE) for process in processes] == [9, 9]
    assert not found(secrets, memory(vault.agent_pid()))


def test_descriptors_keep_their_place_and_their_flags(vault):
    with open(vault.file(b"skipped" + LARGE), "rb", buffering=0) as source:
        source.seek(7)
        assert finish(vault.start("doc", "put", "a", stdin=source)).returncode == 0
    with open(vault.file("before"), "a+b") as log:
        assert finish(vault.start("doc", "get", "a", stdout=log)).returncode == 0
        log.seek(0)
        assert log.read() == b"before" + LARGE

    one, other = socket.socketpair()
    with one, other:
        one.setblocking(False)
        other.setblocking(False)
        writer = vault.start("doc", "put", "copy", stdin=other)
        assert finish(vault.start("doc", "get", "a", stdout=one)).returncode == 0
        assert fcntl.fcntl(one, fcntl.F_GETFL) & os.O_NONBLOCK
        one.shutdown(socket.SHUT_WR)
        assert finish(writer).returncode == 0
    assert get(vault, "copy") == LARGE
    with open("/dev/full", "wb") as full:
        result = finish(vault.start("doc", "get", "a", stdout=full))
    assert result.returncode == 1 and b"No space" in result.stderr


def test_a_document_stays_inert_on_a_terminal(vault):
    # Some of these characters lie across two parts of the transfer.
    put(vault, "a\u202e", "\x1b]0;title\x07\x9b".encode() + "€".encode() * 100_000 + b"\xe2\x82")
    shown = Terminal(vault, "doc", "get", "a\u202e").ends()
    assert shown == r"\x1b]0;title\x07\xc2\x9b" + "€" * 100_000 + "\\xe2\\x82\r\n"
    assert Terminal(vault, "doc", "ls").ends() == "a\\xe2\\x80\\xae  292.9 KiB\r\n"


def test_typing_nothing_keeps_the_old_version_and_a_replacement_is_called_that(vault):
    for typed, status, words in [("old\n", 0, "Stored."), ("new\n", 0, "Replaced"), ("", 2, "Nothing was typed")]:
        terminal = Terminal(vault, "doc", "put", "a")
        terminal.child.expect("Ctrl-D")
        terminal.child.send(typed + "\x04")
        assert words in terminal.ends(status)
    assert get(vault, "a") == b"new\n"


def test_a_command_for_records_points_to_the_one_for_documents(vault):
    put(vault, "a", b"contents")
    for command in ["get", "rm"]:
        assert b"mortise doc get" in vault.run(command, "a", status=11).stderr
        assert b"mortise ls" in vault.run(command, "b", status=11).stderr
    assert b"NAME > FILE" in vault.run("doc", "get", "a", "file", status=2).stderr


def test_a_backup_counts_what_it_holds(vault):
    put(vault, "a", b"contents")
    for name in "ab":
        vault.run("put", name, input=b"value")
    assert b"2 records and 1 document." in vault.run("backup", vault.scratch / "backup").stderr
    assert vault.json("backup", vault.scratch / "backup") == {"records": 2, "documents": 1}


def test_rule_24_a_long_read_is_exact_and_stops_at_damage_in_either_threads_part(vault):
    file = put(vault, "a", LARGE)
    assert get(vault, "a", "--offset", 1001, "--length", 5_000_003) == LARGE[1001:][:5_000_003]
    sound = file.read_bytes()
    for slot in (20, 21):
        place = HEADER + 16 * slot * SEALED_CHUNK
        file.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        assert vault.run("doc", "get", "a", status=8).stdout == LARGE[: 16 * slot * CHUNK]


def test_progress_goes_to_a_terminal_only(vault):
    controller, terminal = os.openpty()
    os.set_blocking(controller, False)
    watched = vault.start("doc", "put", "watched", stdin=subprocess.PIPE, stderr=terminal)
    piped = vault.start("--json", "doc", "put", "piped", stdin=subprocess.PIPE)
    with open(controller, "rb", buffering=0) as screen, open(terminal):

        def feed():
            for process in (piped, watched):
                process.stdin.write(LARGE[: 1 << 17])
            return b"Storing " in (screen.read(4096) or b"")

        wait_until(feed)
        assert finish(watched).returncode == 0
    result = finish(piped)
    assert (result.returncode, result.stderr, json.loads(result.stdout)) == (0, b"", {})
