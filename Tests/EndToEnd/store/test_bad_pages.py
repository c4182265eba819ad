"""A database in which a whole page is lost, as to a bad sector."""

import contextlib
import json
import operator
import shutil
import sqlite3

import pytest

from EndToEnd.store.damage_rig import PAGE, zero_a_page
from EndToEnd.support.harness import PASSWORD

RECORDS = {f"record{number:02}": f"value {number} " * (2000 if number == 7 else 30) for number in range(60)}


@pytest.fixture
def stopped(vault):
    for name, value in RECORDS.items():
        vault.run("put", name, input=value.encode())
    vault.run("agent", "stop")
    return vault


def exported(home, status):
    lines = home.run("export", "--with", "recovery", secret=home.recovery_key, status=status).stdout.splitlines()
    records = {line["name"]: line["fields"]["password"] for line in map(json.loads, lines)}
    assert records.items() <= RECORDS.items()
    return records


@pytest.mark.parametrize("tree, sort", [("records", "leaf"), ("fields", "leaf"), ("fields", "overflow")])
def test_rule_8_a_bad_page_costs_only_its_own_records_and_does_not_block_recovery(stopped, tree, sort):
    with contextlib.closing(sqlite3.connect(stopped.database)) as database:
        pages = database.execute("SELECT (pageno - 1) * pgsize FROM dbstat WHERE name IN ('records', 'fields')")
        starts = [start for (start,) in pages]
    damaged = zero_a_page(stopped, tree, sort)
    sound = exported(stopped, status=8)
    lost = len(RECORDS) - len(sound)
    assert 0 < lost < len(RECORDS) / 2
    stopped.run("unlock", secret=PASSWORD)
    stopped.run("get", min(RECORDS.keys() - sound), status=8)
    stopped.run("agent", "stop")

    shutil.rmtree(stopped.path / "device")
    told = stopped.run("recover", secret=stopped.recovery_key, new=PASSWORD).stderr.decode()
    assert f"{lost} record" in told and "set aside" in told
    assert exported(stopped, status=8) == sound
    # The old file is kept, with nothing taken out of it but the wrappers.
    kept = stopped.database.with_name("damaged-1.db")
    left = kept.read_bytes()
    assert str(kept) in told and all(left[start:][:PAGE] == damaged[start:][:PAGE] for start in starts)
    assert b"recovery" in damaged and b"recovery" not in left

    set_aside = set(stopped.json("ls")["names"]) - sound.keys()
    assert len(set_aside) == lost
    for name in set_aside:
        stopped.run("rm", name)
    stopped.run("doctor")
    stopped.run("destroy", "--yes")
    assert stopped.files("vaults") == {}


def test_rule_8_a_record_that_its_page_no_longer_counts_does_not_vanish(stopped):
    with contextlib.closing(sqlite3.connect(stopped.database)) as database:
        query = "SELECT pageno, ncell FROM dbstat WHERE name = 'records' AND pagetype = 'leaf'"
        page, cells = database.execute(query).fetchone()
    with stopped.database.open("r+b") as file:
        file.seek((page - 1) * PAGE + 3)
        file.write((cells - 1).to_bytes(2))
    sound = exported(stopped, status=8)
    [hidden] = RECORDS.keys() - sound.keys()
    stopped.run("unlock", secret=PASSWORD)
    stopped.run("get", hidden, status=8)
    assert b"1 record is damaged and set aside" in stopped.run("rotate", secret=PASSWORD).stderr
    assert exported(stopped, status=8) == sound


def test_rule_8_a_bad_index_costs_no_record(stopped):
    zero_a_page(stopped, "records_by_tag", "leaf")
    stopped.run("doctor", status=1)
    stopped.run("rotate", secret=PASSWORD)
    assert exported(stopped, status=0) == RECORDS
    stopped.run("doctor")


@pytest.mark.parametrize("place", [0, 0.99])
def test_rule_8_a_bad_index_and_a_bad_page_together_cost_only_that_pages_records(stopped, place):
    sound = stopped.database.read_bytes()
    with_bad_page = zero_a_page(stopped, "fields", "leaf", place)
    readable = exported(stopped, status=8)
    stopped.run("agent", "stop")
    stopped.database.write_bytes(sound)
    with_bad_index = zero_a_page(stopped, "records_by_tag", "leaf")
    stopped.database.write_bytes(bytes(map(operator.and_, with_bad_page, with_bad_index)))
    stopped.run("rotate", secret=PASSWORD)
    assert exported(stopped, status=8) == readable


def test_a_backup_that_lacks_damaged_records_does_not_replace_one_that_has_them(stopped):
    backup = stopped.scratch / "backup"
    stopped.run("unlock", secret=PASSWORD)
    stopped.run("backup", backup)
    whole = backup.read_bytes()
    stopped.run("agent", "stop")
    zero_a_page(stopped, "fields", "overflow")
    stopped.run("unlock", secret=PASSWORD)
    assert "backup.partial" in stopped.fails("damaged", "backup", backup)["message"]
    assert backup.read_bytes() == whole
    stopped.run("destroy", "--yes")
    stopped.run("restore", f"{backup}.partial", secret=stopped.recovery_key, new=PASSWORD)
    assert exported(stopped, status=0).keys() == RECORDS.keys() - {"record07"}
