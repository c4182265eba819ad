"""Tests/Reader, which knows only docs/format.md, reads what today's programs write."""

import contextlib
import re
import shutil
import sqlite3
import subprocess
import time

import pytest

from EndToEnd.documents.document_rig import CHUNK, contents, files
from EndToEnd.plugins.plugin_rig import install, proven
from EndToEnd.stored_format.device_secrets import key_file
from EndToEnd.stored_format.reader_rig import former, read, read_every_copy, tables
from EndToEnd.support.harness import PASSWORD, PIN, ROOT, reopen
from Reader import Contents, Login, Malformed, WrongSecret, read_backup, read_vault, recovery_key, rescue_vault, typed

STORED = Contents(
    records={
        "mail": {"password": b"hunter2", "url": b"https://mail.example.org", "url (2)": b"example.net"},
        "caf\u00e9": {"key": bytes(range(256)), "empty": b""},
    },
    documents={"empty": b"", "scan": contents(2 * CHUNK)},
)


@pytest.fixture
def filled(vault):
    for name, fields in STORED.records.items():
        for field, value in fields.items():
            vault.run("put", name, field, "--allow-empty", input=value)
    for name, data in STORED.documents.items():
        vault.run("doc", "put", name, "--allow-empty", input=data)
    return vault


def test_it_reads_a_new_vault_by_each_sort_of_way_and_its_backup(filled):
    install(filled, ROOT / "examples/keyfile/mortise-factor-keyfile", "keyfile")
    proven(filled, "factor", "add", "keyfile", "--option", f"path={filled.file(contents(32))}")
    proven(filled, "factor", "add", "pin", new=PIN)
    proven(filled, "policy", "set", filled.policy(unlockWith=["*", "pin+keyfile"], allowSoftwarePIN=True))
    filled.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")

    strong = {"keyfile": key_file(contents(32))}
    for secrets in [{"password": typed(PASSWORD)}, strong, strong | {"pin": typed(PIN)}]:
        vault = read(filled, **secrets)
        assert (vault.contents, vault.is_current) == (STORED, True)
    assert vault.logins == [
        Login("mail", None, b"hunter2", url) for url in [b"https://mail.example.org", b"example.net"]
    ]
    with pytest.raises(WrongSecret):
        read(filled, keyfile=bytes(32))

    key = recovery_key(filled.recovery_key.lower())
    assert rescue_vault(filled.database.parent, key).contents == STORED
    backup = filled.run("backup", "-").stdout
    assert read_backup(backup, key).contents == STORED
    for damaged in [backup[:-1], backup + b"\0"]:
        with pytest.raises(Malformed):
            read_backup(damaged, key)


def test_it_reads_logins_that_have_match_rules(vault):
    urls = {rule: b"https://mail.example.org/in" for rule in "0123"} | {"4": rb"^https://[a-z]+\.example\.org/"}
    for rule, url in urls.items():
        vault.run("put", rule, "login.uris.1.match", input=rule.encode())
        vault.run("put", rule, "url", input=url)
    assert {login.name: login.url for login in read(vault).logins} == urls


def test_it_reads_former_versions_in_a_vault_and_its_backup_across_a_rotation(vault):
    start = int(time.time())
    for value in [b"first", b"second", b"third", b"fourth"]:
        vault.run("put", "bank", input=value)
        vault.run("doc", "put", "deed", input=value)
        if value == b"second":
            proven(vault, "rotate")
    vault.run("rm", "bank")
    vault.run("lock")

    stored = read(vault)
    backup = read_backup(vault.run("backup", "-").stdout, recovery_key(vault.recovery_key))
    for found in [stored.contents, backup.contents]:
        assert ("bank" in found.records, found.documents) == (False, {"deed": b"fourth"})
        assert former(found.former_records["bank"]) == [
            ({"password": value}, value == b"fourth") for value in [b"fourth", b"third", b"second", b"first"]
        ]
        assert former(found.former_documents["deed"]) == [(value, False) for value in [b"third", b"second", b"first"]]
        assert all(start <= version.end.time <= time.time() for version in found.former_records["bank"])
    assert backup.is_keyed and backup.lineage == stored.lineage != []


def test_it_reads_the_history_of_a_name_that_another_item_has_taken(vault):
    for name, value in [("new", b"removed"), ("old", b"first"), ("old", b"second")]:
        vault.run("put", name, input=value)
    vault.run("rm", "new")
    vault.run("mv", "old", "new")
    for found in read_every_copy(vault):
        assert found.records == {"new": {"password": b"second"}}
        versions = [(each.value["password"], each.end.ending) for each in found.former_records["new"]]
        assert versions == [(b"first", 0), (b"removed", 2)]


def test_it_reads_heads_that_were_repaired_after_a_rotation(filled):
    with tables(filled) as database:
        heads = {
            table: database.execute(f"SELECT key, id FROM {table}").fetchall() for table in ["records", "documents"]
        }
        for table in heads:
            database.execute(f"UPDATE {table} SET key = randomblob(length(key))")
    reopen(filled)
    proven(filled, "rotate")
    with tables(filled) as database:
        for table, rows in heads.items():
            repair = f"UPDATE {table} SET key = ? WHERE id = ? AND retired NOT NULL"
            assert database.executemany(repair, rows).rowcount == len(rows)
    assert read(filled).contents == STORED


def test_it_reads_the_notes_and_with_them_the_names_in_the_log(vault):
    vault.run("put", "before", input=b"value")
    proven(vault, "rotate")
    vault.run("put", "after", input=b"value")
    start = int(time.time())
    vault.run("backup", vault.scratch / "backup")
    vault.run("agent", "stop")
    found = read(vault)
    names = re.findall("[0-9a-f]{144}", (vault.path / "log/personal.changes").read_text())
    assert [found.notes.logged_name(name) for name in names] == ["password", "before", "password", "after"]
    when, state = found.notes.last_backup
    assert start <= when <= time.time() and state == found.lineage[0]
    inode, birth = subprocess.check_output(["stat", "--format=%i %.9W", vault.database], text=True).split()
    assert found.notes.file == (int(inode), int(birth.replace(".", "")))


def test_it_reads_a_backup_that_was_made_without_the_device_key(filled):
    filled.run("agent", "stop")
    shutil.rmtree(filled.path / "device")
    backup = read_backup(filled.run("backup", "-").stdout, recovery_key(filled.recovery_key))
    assert (backup.contents, backup.is_keyed) == (STORED, False)


def test_it_tells_an_older_copy_by_the_anchor(filled):
    before = shutil.copytree(filled.database.parent, filled.scratch / "older")
    proven(filled, "rotate")
    older = read_vault(before, filled.path / "device/personal", {"recovery": recovery_key(filled.recovery_key)})
    newer = read(filled)
    assert (older.is_current, newer.is_current) == (False, True)
    assert older.key_id != newer.key_id and older.contents == newer.contents == STORED


def test_it_notices_what_departs_from_the_page(filled):
    # A lock empties the log, so that SQLite can change the file.
    filled.run("lock")
    filled.run("agent", "stop")
    whole = filled.database.read_bytes()
    for statement, complaint in [
        ("PRAGMA user_version = 3", "another format"),
        ("UPDATE records SET tag = randomblob(32)", "record's tag"),
        ("UPDATE documents SET tag = randomblob(32)", "document's tag"),
        ("UPDATE history SET tag = randomblob(32)", "record's tag"),
        ("UPDATE records SET checksum = ~checksum", "record's checksum"),
        ("UPDATE documents SET checksum = ~checksum", "document's checksum"),
        ("DELETE FROM history", "belongs to no record"),
        ("UPDATE notes SET value = randomblob(72) WHERE subject = 'backup root'", "`stored backup root`"),
        ("UPDATE logins SET tag = ~tag", "`login`"),
        ("UPDATE fields SET value = (SELECT min(value) FROM fields)", "`field`"),
        ("UPDATE vault SET key_id = randomblob(16)", "`header`"),
    ]:
        with contextlib.closing(sqlite3.connect(filled.database, isolation_level=None)) as database:
            database.execute(statement)
        with pytest.raises(Malformed, match=complaint):
            read(filled)
        filled.database.write_bytes(whole)
    longest = max(files(filled), key=lambda file: file.stat().st_size)
    longest.write_bytes(longest.read_bytes()[:-16] + bytes(16))
    with pytest.raises(Malformed, match="chunk"):
        read(filled)
