"""A damaged database, a newer one, and a disk that is full or read-only."""

import contextlib
import json
import random
import sqlite3

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, error_in

RECORDS = {f"record{number}": f"value {number} " * 40 * number for number in range(1, 7)}
NEW = "a different password"


@pytest.fixture
def stopped(vault):
    """A vault with RECORDS, all in the database's main file, and no agent."""
    for name, value in RECORDS.items():
        vault.run("put", name, input=value.encode())
    vault.run("agent", "stop")
    return vault


def edit(home, statement):
    with contextlib.closing(sqlite3.connect(home.database)) as database, database:
        database.execute(statement)


def stored(home):
    """The vault's files and the device key's."""
    return home.files("vaults") | home.files("device")


def every_command_refuses(home, code):
    """Returns the last error."""
    before = stored(home)
    status = home.json("status")
    assert status["state"] == "unavailable" and status["reason"]
    assert home.run("doctor", status=None).returncode == 1
    home.fails("failed", "init", new=NEW)
    home.fails(code, "recover", secret=home.recovery_key, new=NEW)
    home.fails(code, "put", "mail")
    home.fails(code, "rotate", secret=PASSWORD)
    error = home.fails(code, "unlock", secret=PASSWORD)
    home.run("agent", "stop")
    after = stored(home)
    assert [path.name for path in before | after if before.get(path) != after.get(path)] == []
    return error


@pytest.mark.parametrize("harm", ["garbage", "empty", "one byte", "one page"])
def test_a_ruined_database_is_reported_and_left_as_it_is(stopped, harm):
    whole = stopped.database.read_bytes()
    ruins = {"garbage": random.Random(1).randbytes(len(whole)), "empty": b"", "one byte": whole[:1]}
    stopped.database.write_bytes(ruins.get(harm, whole[:4096]))
    every_command_refuses(stopped, "damaged")

    stopped.database.write_bytes(whole)
    stopped.run("unlock", secret=PASSWORD)
    assert stopped.get("record1").decode() == RECORDS["record1"]


def test_a_ruined_database_can_be_destroyed_to_start_again(stopped):
    stopped.database.write_bytes(b"garbage")
    stopped.run("destroy", "--yes")
    assert stored(stopped) == {}


def test_a_newer_format_is_named_and_left_as_it_is(stopped):
    edit(stopped, "PRAGMA user_version = 99")
    assert "newer" in every_command_refuses(stopped, "unavailable")["message"]


def test_a_newer_format_is_left_as_it_is_with_changes_still_in_its_log(stopped):
    stopped.run("unlock", secret=PASSWORD)
    stopped.run("put", "mail", input=b"in the log")
    stopped.kill_agent()
    with stopped.database.open("r+b") as file:
        file.seek(60)
        file.write((99).to_bytes(4))
    assert "newer" in every_command_refuses(stopped, "unavailable")["message"]


def gives_the_truth_or_a_clear_error(home, contents):
    """Tries a database, and returns whether all was well with it."""
    home.database.write_bytes(contents)
    home.run("status")
    agent = home.agent_pid()
    unlock = home.run("unlock", "--with", "recovery", "--json", secret=home.recovery_key, status=None)
    is_well = unlock.returncode == 0
    if is_well:
        export = home.run("export", "--with", "recovery", secret=home.recovery_key, status=None)
        records = {line["name"]: line["fields"]["password"] for line in map(json.loads, export.stdout.splitlines())}
        assert (export.returncode, records) == (0, RECORDS) or export.returncode == 8, export
        assert records.items() <= RECORDS.items()
        is_well = export.returncode == 0
        for name, value in RECORDS.items():
            result = home.run("get", name, status=None)
            assert (result.returncode, result.stdout.decode()) in [(0, value), (8, "")], result
    else:
        error_in(unlock, "unavailable" if unlock.returncode == 7 else "damaged")
    assert home.agent_pid() == agent
    home.run("agent", "stop")
    assert unlock.returncode == 0 or home.database.read_bytes() == contents
    return is_well


def try_each(home, variants):
    """Tries damaged databases, each in a fresh copy of the vault."""
    pristine, faults, noticed = stored(home), {}, 0
    for name, contents in variants.items():
        try:
            noticed += not gives_the_truth_or_a_clear_error(home, contents)
        except AssertionError as fault:
            faults[name] = str(fault)
            home.kill_agent()
        for path, original in pristine.items():
            path.write_bytes(original)
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    assert noticed


@pytest.mark.slow
def test_a_truncated_database_gives_the_truth_or_a_clear_error(stopped):
    whole = stopped.database.read_bytes()
    try_each(stopped, {length: whole[:length] for length in [*range(100, len(whole), 3000), len(whole) - 1]})


def test_a_value_moved_to_another_record_is_damage_that_spoils_nothing_else(stopped):
    edit(stopped, "UPDATE fields SET value = (SELECT value FROM fields ORDER BY length(value) DESC)")
    stopped.run("rotate", secret=PASSWORD)
    stopped.run("unlock", secret=PASSWORD)
    assert stopped.run("get", "record1", status=8).stdout == b""
    assert stopped.get("record6").decode() == RECORDS["record6"]
    stopped.run("rm", "record1")
    stopped.run("get", "record1", status=11)


def test_recover_mends_a_damaged_header(stopped):
    edit(stopped, "UPDATE vault SET header = zeroblob(length(header))")
    assert "mortise recover" in stopped.fails("damaged", "unlock", secret=PASSWORD)["hint"]
    stopped.run("recover", secret=stopped.recovery_key, new=NEW)
    assert stopped.get("record1").decode() == RECORDS["record1"]


@pytest.mark.parametrize("restart", ["none", "stop", "kill"])
def test_a_full_disk_stops_put_but_not_unlocks_or_locks(small_disk, restart):
    disk = small_disk
    disk.init(allowSoftwarePIN=True)
    disk.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    disk.run("put", "mail", input=b"value")
    for _ in range(4):
        disk.fill()
        assert "space" in disk.fails("failed", "put", "mail", input=bytes(200_000))["hint"]
        if restart == "stop":
            disk.run("agent", "stop")
        elif restart == "kill":
            disk.kill_agent()
        disk.fill()
        disk.run("lock")
        disk.run("unlock", secret=PASSWORD)
        assert disk.get("mail") == b"value"
    disk.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")
    assert disk.factor("pin")["triesLeft"] == 9

    (disk.path / "filler").unlink()
    disk.run("put", "mail", input=bytes(200_000))


def test_a_disk_that_records_have_filled_still_unlocks(small_disk):
    disk = small_disk
    disk.init()
    kept = []
    for size in (100_000, 10_000, 1000):
        while disk.run("put", f"record{len(kept)}", input=bytes(size), status=None).returncode == 0:
            kept.append(size)
    for _ in range(3):
        disk.fill()
        disk.run("agent", "stop")
        disk.fill()
        disk.run("unlock", secret=PASSWORD)
    assert kept and [len(disk.get(f"record{number}")) for number in range(len(kept))] == kept


def test_a_change_of_password_on_a_full_disk_is_whole_or_nothing(small_disk):
    disk = small_disk
    disk.init()
    disk.run("put", "mail", input=b"value")
    disk.fill()
    status = disk.run("passwd", secret=PASSWORD, new=NEW, status=None).returncode
    assert status in (0, 1)
    for _ in range(2):
        disk.kill_agent()
        disk.fill()
        disk.run("unlock", secret=NEW if status == 0 else PASSWORD)
        assert disk.json("status")["reason"] is None
        assert disk.get("mail") == b"value"


def test_rule_15_a_read_only_disk_takes_no_guess_and_loses_nothing(small_disk):
    disk = small_disk
    key = disk.init()
    disk.run("put", "mail", input=b"value")
    disk.run("doc", "put", "scan", input=b"a scan")
    disk.kill_agent()
    # The agent's socket is in the home too, so that stays writable.
    folders = [disk.inside / name for name in ("vaults", "device", "log")]
    for folder in folders:
        disk.mount("--bind", "-o", "ro", folder, folder)
    before = stored(disk)

    assert disk.state() == "unavailable"
    # A guess could not be charged, so a right one fares no better than a wrong one.
    refusals = [disk.fails("unavailable", "unlock", secret=secret) for secret in (PASSWORD, NEW)]
    assert refusals[0] == refusals[1] and "read-only" in refusals[0]["message"]
    disk.run("unlock", "--with", "recovery", secret=key)
    assert (disk.get("mail"), disk.run("doc", "get", "scan").stdout) == (b"value", b"a scan")
    for words in [["put", "mail"], ["doc", "rm", "scan"]]:
        assert "read-only" in disk.fails("unavailable", *words, input=b"new")["message"]
    assert "Read-only" in disk.fails("failed", "destroy", "--yes")["message"]
    disk.run("lock")
    assert stored(disk) == before

    for folder in folders:
        disk.mount("-o", "remount,bind,rw", folder)
    disk.run("unlock", secret=PASSWORD)
    assert (disk.get("mail"), disk.run("doc", "get", "scan").stdout) == (b"value", b"a scan")
