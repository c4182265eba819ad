"""Documents through rotation, backups, crashes, older copies, bad pages, quotas and the end of the vault."""

import os
import shutil

import pytest

from EndToEnd.documents.document_rig import CHUNK, contents, database, files, get, listed, put, rotate, upload
from EndToEnd.store.damage_rig import zero_a_page
from EndToEnd.support.harness import PASSWORD, finish, reopen
from EndToEnd.support.system_agent_rig import idle_machine, start  # noqa: F401

DOCUMENTS = {"empty": b"", "even": contents(32 * CHUNK), "odd": contents(70 * CHUNK + 5, seed=1)}


@pytest.fixture
def stored(vault):
    return {name: put(vault, name, data) for name, data in DOCUMENTS.items()}


def everything(home):
    return {name: get(home, name) for name in listed(home)}


def doctor(home, status):
    return home.run("doctor", status=status).stdout.decode()


def spoil(file):
    with file.open("r+b") as opened:
        opened.seek(-1000, os.SEEK_END)
        opened.write(bytes(16))


def test_rule_8_rotation_and_recovery_wrap_keys_anew_and_touch_no_file(vault, stored):
    def snapshot():
        with database(vault) as connection:
            columns = {value for row in connection.execute("SELECT tag, name, key FROM documents") for value in row}
        return columns, {file: (file.stat().st_ctime_ns, file.read_bytes()) for file in files(vault)}

    before = snapshot()
    rotate(vault)
    after = snapshot()
    assert not before[0] & after[0] and before[1] == after[1]
    vault.run("agent", "stop")
    shutil.rmtree(vault.path / "device")
    vault.run("recover", secret=vault.recovery_key, new=PASSWORD)
    assert everything(vault) == DOCUMENTS


def test_documents_follow_a_vault_to_another_device_key(bound):
    bound.run("unlock", secret=PASSWORD)
    put(bound, "a", DOCUMENTS["odd"])
    bound.run("rebind", "--software-key", secret=PASSWORD)
    assert get(bound, "a") == DOCUMENTS["odd"]


def test_rule_8_a_damaged_entry_is_set_aside_with_its_file(vault, stored):
    with database(vault) as connection:
        connection.execute(
            "UPDATE documents SET key = x'00' WHERE number = (SELECT number FROM documents ORDER BY 1 LIMIT 1, 1)"
        )
    for _ in range(2):
        assert '1 document is damaged and set aside, not deleted: "even"' in rotate(vault)
    assert files(vault) == set(stored.values()) and listed(vault, status=8).keys() == {"empty", "odd"}
    vault.run("doc", "get", "even", status=8)
    vault.run("doc", "rm", "even")
    assert files(vault) == set(stored.values()) and "damaged" not in rotate(vault)


@pytest.mark.parametrize("tree", ["documents", "documents_by_tag", "discarded"])
def test_rule_8_a_bad_page_costs_only_its_own_documents_and_no_file(vault, tree):
    documents = {f"{number:02}" + "n" * 300: b"%d" % number for number in range(15)}
    stored = {put(vault, name, data) for name, data in documents.items()}
    vault.run("agent", "stop")
    zero_a_page(vault, tree, "leaf")
    reopen(vault)
    said = rotate(vault)
    assert "rebuilt" in said and ("set aside" in said) == (tree == "documents")
    sound = listed(vault, status=8 if tree == "documents" else 0)
    assert len(sound) >= (8 if tree == "documents" else 15) and files(vault) == stored
    assert all(get(vault, name) == documents[name] for name in sound)
    vault.run("doc", "put", next(iter(sound)), input=b"it takes writes again")


def test_rule_12_a_backup_restores_documents_under_a_new_vault_id(vault, stored, new_home):
    backup = vault.scratch / "backup"
    vault.run("backup", backup)
    other = new_home()
    other.run("restore", vault.file(backup.read_bytes()[:-100]), secret=vault.recovery_key, new=PASSWORD, status=8)
    assert other.state() == "unenrolled" and not files(other)
    other.run("restore", backup, secret=vault.recovery_key, new=PASSWORD)
    assert everything(other) == DOCUMENTS and not any(file.suffix for file in files(other))
    max(files(other), key=lambda file: file.stat().st_size).write_bytes(stored["odd"].read_bytes())
    other.run("doc", "get", "odd", status=8)


def test_a_damaged_document_is_named_by_doctor_and_left_out_of_a_backup(vault, stored, new_home):
    assert "Every document decrypts" in doctor(vault, 0)
    spoil(stored["even"])
    assert '1 document is damaged and cannot be read: "even"' in doctor(vault, 1)
    backup = vault.scratch / "backup"
    assert '"even"' in vault.fails("damaged", "backup", backup)["message"]
    other = new_home()
    other.run("restore", f"{backup}.partial", secret=vault.recovery_key, new=PASSWORD)
    assert listed(other).keys() == {"empty", "odd"} and len(files(other)) == 2


def test_export_says_that_it_leaves_documents_out(vault, stored):
    result = vault.run("export", "--with", "recovery", secret=vault.recovery_key)
    assert result.stdout == b"" and b"leaves documents out, and the vault has 3" in result.stderr


def test_rule_9_destroy_counts_documents_and_then_removes_every_file(vault, stored):
    assert "3 documents" in vault.fails("badInput", "destroy")["message"]
    writer = upload(vault, "under way", contents(CHUNK))
    vault.run("destroy", "--yes")
    assert finish(writer).returncode != 0
    assert list(vault.database.parent.iterdir()) == []


def test_rule_7_a_crash_just_after_the_commit_is_finished_at_the_next_start(vault):
    put(vault, "a", b"old")
    slot = put(vault, "a", b"new")
    [former] = files(vault) - {slot}
    vault.kill_agent()
    slot.rename(f"{slot}{slot.read_bytes()[:24].hex()}.draft")
    former.rename(slot)
    reopen(vault)
    assert files(vault) == {slot, former} and get(vault, "a") == b"new"


def test_rule_9_an_older_database_deletes_no_newer_file(vault):
    put(vault, "first", b"first")
    # Even a copy that was taken while the newer document was being written.
    writer = upload(vault, "newer", b"newer")
    older = {path: path.read_bytes() for path in vault.database.parent.glob("vault.db*")}
    finish(writer)
    vault.run("agent", "stop")
    newest = {path: path.read_bytes() for path in older}
    for copy, names in [(older, {"first"}), (newest, {"first", "newer"})]:
        vault.run("agent", "stop")
        for path, data in copy.items():
            path.write_bytes(data)
        reopen(vault)
        assert listed(vault).keys() == names and len(files(vault)) == 2
        assert ("1 file belongs to no document" in doctor(vault, 0)) == (copy is older)
    assert get(vault, "newer") == b"newer"


def test_rule_7_a_full_disk_keeps_the_old_version_and_gives_its_space_back(small_disk):
    small_disk.init()
    file = put(small_disk, "a", b"old")
    error = small_disk.fails("failed", "doc", "put", "a", input=bytes(2 << 20))
    assert "space" in error["hint"] and files(small_disk) == {file} and get(small_disk, "a") == b"old"
    small_disk.fill()
    small_disk.run("doc", "rm", "a")
    small_disk.run("doc", "purge", "a", secret=PASSWORD)
    assert not files(small_disk)


@pytest.mark.slow
def test_documents_and_records_share_the_system_agents_quota(machine):
    start(machine, vaultMiB=4, records=2)
    alice = machine.alice
    key = alice.init()
    put(alice, "a", bytes(3 << 20))
    for command in [("doc", "put", "b"), ("put", "b")]:
        assert "quota of 4 MiB" in alice.fails("failed", *command, input=bytes(1 << 20))["message"]
    put(alice, "b", bytes(1 << 19))
    assert "2 documents" in alice.fails("failed", "doc", "put", "c", input=b"c")["message"]
    backup = alice.file(alice.run("backup", "-").stdout)
    alice.run("doc", "rm", "a")
    # A former version counts until it is purged.
    assert "purge" in alice.fails("failed", "doc", "put", "c", input=bytes(3 << 20))["hint"]
    alice.run("doc", "purge", "a", secret=PASSWORD)
    put(alice, "c", bytes(3 << 20))
    alice.run("destroy", "--yes", secret=PASSWORD)
    start(machine, vaultMiB=2)
    assert "quota" in alice.fails("failed", "restore", backup, secret=key, new=PASSWORD)["message"]
    assert not files(alice)
