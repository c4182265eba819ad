"""Former versions at the authority."""

import json
import os

import pytest

from EndToEnd.authority.authority_device import PAGE, document_removed, record, record_removed
from EndToEnd.authority.authority_rig import DAY
from EndToEnd.authority.test_authority_commands import in_database
from EndToEnd.support.harness import wait_until


def history(authority, name, sort="record"):
    return json.loads(authority.text(sort, "history", "alice", name, "--json"))["versions"]


def deleted(authority, sort="record"):
    return authority.text(sort, "ls", "alice", "--deleted").splitlines()


def usage(authority):
    [alice] = [
        user for user in json.loads(authority.text("user", "list", "--json"))["users"] if user["name"] == "alice"
    ]
    return alice["items"], alice["bytes"]


def synced(device):
    device.sync()
    return device


def test_rule_27_a_command_that_replaces_or_removes_a_record_can_be_undone(authority):
    device = authority.enrol()
    authority.put("alice", "mail", b"first")
    authority.put("alice", "mail", b"alice", field="username")
    authority.run("record", "rm", "alice", "mail")
    assert [(each["version"], each["change"], each["fields"]) for each in history(authority, "mail")] == [
        (1, "removed", ["password", "username"]),
        (2, "replaced", ["password"]),
    ]
    assert "first" not in authority.text("record", "history", "alice", "mail")
    assert (deleted(authority), authority.text("record", "ls", "alice"), synced(device).records) == (["mail"], "", {})
    authority.fails("notFound", "record", "history", "bob", "mail")
    authority.fails("notFound", "doc", "undo", "alice", "mail")

    whole = {"mail": {"password": b"first", "username": b"alice"}}
    authority.run("record", "undo", "alice", "mail")
    assert (synced(device).records, deleted(authority)) == (whole, [])
    authority.run("record", "undo", "alice", "mail", "--previous", "2")
    assert synced(device).records == {"mail": {"password": b"first"}}
    authority.run("record", "undo", "alice", "mail")
    assert synced(device).records == whole


@pytest.mark.parametrize("size", [0, 100, PAGE, 2 * PAGE + 1])
def test_rule_27_a_devices_writes_can_be_undone(authority, size):
    device, scan = authority.enrol(), os.urandom(size)
    device.write(record("mail", password="first"), record("bank", password="1234")).must_be("granted")
    synced(device).put_document("scan", scan).must_be("granted")
    synced(device).put_document("scan", b"a slip").must_be("granted")
    slips = [record("mail", password="a slip"), record_removed("bank"), document_removed("scan")]
    synced(device).write(*slips).must_be("granted")
    assert (deleted(authority), deleted(authority, "doc")) == (["bank"], ["scan"])
    assert [each["size"] for each in history(authority, "scan", "doc")] == [6, size]

    for name in ["mail", "bank"]:
        authority.run("record", "undo", "alice", name)
    authority.run("doc", "undo", "alice", "scan", "--previous", "2")
    authority.run("doc", "purge", "alice", "scan")
    newcomer = synced(authority.enrol())
    assert newcomer.records == {"mail": {"password": b"first"}, "bank": {"password": b"1234"}}
    assert newcomer.documents == {"scan": scan}


def test_the_oldest_versions_make_way_and_a_repeated_write_adds_none(authority):
    authority.set_policy(keepVersions=4)
    device = authority.enrol()
    for value in "abcdefffff":
        synced(device).write(record("mail", password=value, username="alice")).must_be("granted")
        synced(device).put_document("scan", value.encode()).must_be("granted")
    assert (len(history(authority, "mail")), len(history(authority, "scan", "doc"))) == (4, 3)
    authority.fails("notFound", "record", "undo", "alice", "mail", "--previous", "5")
    authority.run("record", "undo", "alice", "mail", "--previous", "4")
    assert synced(device).records["mail"]["password"] == b"b"

    authority.set_policy(keepVersions=0)
    synced(device).write(record_removed("mail"), document_removed("scan")).must_be("granted")
    assert (deleted(authority), deleted(authority, "doc"), usage(authority)) == ([], [], (0, 0))


def test_many_removals_in_one_write_are_all_kept(authority):
    names = [f"record{number:04}" for number in range(600)]
    authority.put_many("alice", {name: name for name in names})
    synced(authority.enrol()).write(*map(record_removed, names)).must_be("granted")
    assert deleted(authority) == names
    authority.run("record", "purge", "alice", "--all")
    assert (deleted(authority), usage(authority)) == ([], (0, 0))


def test_what_was_removed_expires_and_a_live_records_versions_do_not(authority):
    calendar = authority.fake_time()
    for name in ["live", "gone", "again"]:
        authority.put("alice", name, b"first")
    authority.put("alice", "live", b"second")
    _, needed = usage(authority)
    authority.put_document("alice", "scan", bytes(1000))
    for sort, name in [("record", "gone"), ("record", "again"), ("doc", "scan")]:
        authority.run(sort, "rm", "alice", name)
    calendar.turn(89 * DAY)
    assert deleted(authority) == ["again", "gone"]

    calendar.turn(2 * DAY)
    assert deleted(authority) == deleted(authority, "doc") == []
    authority.fails("notFound", "record", "undo", "alice", "gone")
    authority.put("alice", "again", b"other")
    assert (history(authority, "again"), len(history(authority, "live"))) == ([], 1)
    authority.restart()
    wait_until(lambda: usage(authority) == (2, needed // 4 * 3))


def test_former_versions_take_room_until_they_are_purged_and_never_stop_a_removal(idle_authority):
    authority = idle_authority
    authority.put_document("alice", "scan", bytes(PAGE))
    in_database(authority, f"UPDATE accounts SET bytes = {64 << 30}")
    authority.run("doc", "rm", "alice", "scan")
    assert "purge" in authority.fails("refused", "doc", "put", "alice", "other", input=bytes(PAGE))
    authority.run("doc", "purge", "alice", "scan")
    authority.put_document("alice", "other", bytes(PAGE))


def test_a_purge_keeps_the_live_value_and_leaves_no_trace_in_the_files(authority):
    authority.put("alice", "mail", b"former secret" * 1000)
    authority.put_document("alice", "scan", b"former secret" * 1000)
    stored = in_database(authority, "SELECT sealed FROM items WHERE is_document = 0 UNION SELECT sealed FROM parts")
    traces = [sealed[start : start + 32] for [sealed] in stored for start in (0, 6000, 12000)]
    authority.put("alice", "mail", b"live")
    authority.put_document("alice", "scan", b"live")

    def is_on_disk(needle):
        return any(needle in contents for contents in authority.files().values())

    assert all(map(is_on_disk, traces)) and not is_on_disk(b"former secret")
    authority.run("record", "purge", "alice", "mail")
    authority.run("doc", "purge", "alice", "--all")
    assert not any(map(is_on_disk, traces))
    device = synced(authority.enrol())
    assert (device.records, device.documents) == ({"mail": {"password": b"live"}}, {"scan": b"live"})
    assert history(authority, "mail") == [] and "purge" in authority.text("log")
