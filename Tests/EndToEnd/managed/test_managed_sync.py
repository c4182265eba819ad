"""A managed vault as a cache: syncs, and writes that go through the authority."""

import json
import os

import pytest

from EndToEnd.authority.authority_device import BINARY, PAGE
from EndToEnd.authority.authority_rig import BULKY
from EndToEnd.managed.managed_rig import URL, Laptop, pass_only
from EndToEnd.support.harness import PASSWORD, finish, wait_until
from EndToEnd.support.leak_search import found

GIT_LOGIN = b"protocol=https\nhost=git.example.org\nusername=alice\npassword=token\n\n"
IMPORT = json.dumps({"name": "imported", "fields": {"password": "from a file"}}) + "\n"


def contents(laptop):
    return laptop.names(), laptop.run("doc", "ls").stdout, laptop.get("mail")


@pytest.fixture
def other(new_home, authority, network):
    """A second device of alice's."""
    return Laptop(new_home(), authority, network)


def test_a_sync_brings_changes_removals_and_documents_and_an_empty_one_is_one_request(laptop, authority, network):
    scan = os.urandom(2 * PAGE + 1)
    authority.put_many("alice", {"bank": "1234", "shop": "5678"})
    authority.put_document("alice", "old", b"old")
    laptop.join()
    authority.put("alice", "bank", b"\0\xff", "key")
    authority.run("record", "rm", "alice", "mail")
    authority.run("doc", "rm", "alice", "old")
    authority.put_document("alice", "scan", scan)
    authority.put_document("alice", "empty", b"")
    laptop.run("sync")
    assert laptop.names() == ["bank", "shop"] and laptop.json("fill", URL) == {"matches": []}
    assert (laptop.get("bank"), laptop.get("bank", "key")) == (b"1234", b"\0\xff")
    assert [laptop.run("doc", "get", name).stdout for name in ["scan", "empty"]] == [scan, b""]
    laptop.run("doc", "get", "old", status=11)
    # The third is the former version of "old".
    assert len(laptop.files("vaults/personal/documents")) == 3

    with network.listening() as asked:
        laptop.run("sync")
    assert asked == ["sync"] and len(network.traffic[-1][2][2]) < 1024


def test_rule_18_a_check_in_or_an_unlock_never_makes_data_look_current(idle_authority, request):
    calendar = idle_authority.fake_time()
    laptop = request.getfixturevalue("laptop").join()
    laptop.run("lock")
    first = laptop.status()
    calendar.turn(1000)
    laptop.authority.put("alice", "note", b"new")
    laptop.run("check-in")
    second = laptop.status()
    assert second["lastChecked"] > first["lastChecked"] and second["lastSynchronized"] == first["lastSynchronized"]
    laptop.fails("inputNeeded", "sync")
    laptop.network.disconnect()
    laptop.unlock()
    assert [laptop.status()[key] for key in ["lastChecked", "lastSynchronized"]] == [
        second["lastChecked"],
        first["lastSynchronized"],
    ]
    laptop.network.connect()
    laptop.run("sync")
    assert laptop.status()["lastSynchronized"] >= second["lastChecked"]


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["the network", "a kill"])
def test_a_sync_that_is_cut_short_shows_nothing_and_goes_on_where_it_stopped(laptop, authority, network, mishap):
    before, scan = contents(laptop.join()), os.urandom(3 * PAGE)
    authority.put("alice", "mail", b"changed")
    authority.put_document("alice", "scan", scan)
    authority.put_many("alice", BULKY)
    pages, asked = len(authority.enrol().sync()), len(network.endpoints)

    pass_only(network, 4, network.withhold if mishap == "a kill" else lambda *_: None)
    sync = laptop.start("sync")
    if mishap == "a kill":
        wait_until(lambda: len(network.endpoints) == asked + 5)
        network.disconnect()
        laptop.kill_agent()
        laptop.unlock()
    assert finish(sync).returncode == 7
    assert contents(laptop) == before
    assert found({"record": BULKY["record00"].encode(), "document": scan}, laptop.files()) == set()

    carried = len(network.traffic)
    network.connect()
    laptop.run("sync")
    assert sum(len(answer[2]) > 4096 for _, _, answer in network.traffic[carried:]) == pages - 4 > 0
    assert laptop.names() == ["mail", *BULKY] and laptop.get("mail") == b"changed"
    assert laptop.run("doc", "get", "scan").stdout == scan


def test_a_page_that_is_replayed_or_altered_is_not_applied(laptop, authority, network):
    laptop.join()
    first = network.traffic[-1][2]
    authority.put("alice", "mail", b"second")
    laptop.run("sync")
    authority.put("alice", "mail", b"third")
    for meddle in [lambda *_: first, lambda *request: (200, BINARY, network.forward(*request)[2][:-8] + bytes(8))]:
        network.meddle = meddle
        laptop.fails("unavailable", "sync")
        assert laptop.get("mail") == b"second"


@pytest.mark.slow
def test_every_write_goes_through_the_authority(laptop, other):
    scan = os.urandom(2 * PAGE)
    laptop.join().run("put", "note", input=b"first")
    laptop.run("put", "note", "username", input=b"alice")
    laptop.fails("failed", "put", "note", "--if-absent", input=b"second")
    laptop.run("rm", "mail")
    for name, document in [("scan", scan), ("empty", b""), ("old", b"old")]:
        laptop.run("doc", "put", name, "--allow-empty", input=document)
    laptop.run("doc", "rm", "old")
    laptop.run("import", laptop.file(IMPORT))
    laptop.run("git-credential", "store", input=GIT_LOGIN)
    laptop.run("rotate", secret=PASSWORD)
    laptop.run("put", "rotated", input=b"since")

    other.join()
    exports = [sorted(device.run("export", secret=PASSWORD).stdout.splitlines()) for device in (laptop, other)]
    assert exports[0] == exports[1] and len(exports[0]) == 4
    for device in (laptop, other):
        assert [device.run("doc", "get", name).stdout for name in ["scan", "empty"]] == [scan, b""]
        device.run("doc", "get", "old", status=11)


def test_a_newer_version_is_never_overwritten(laptop, authority):
    authority.put_document("alice", "scan", b"first")
    before = contents(laptop.join())
    authority.put("alice", "mail", b"newer")
    authority.put("alice", "imported", b"unseen")
    authority.put_document("alice", "scan", b"newer")
    changes = [["put", "mail"], ["put", "mail", "notes"], ["rm", "mail"], ["doc", "put", "scan"], ["doc", "rm", "scan"]]
    for command in [*changes, ["put", "imported", "--if-absent"], ["import", laptop.file(IMPORT)]]:
        assert "mortise sync" in laptop.fails("failed", *command, input=b"lost")["hint"], command
    assert contents(laptop) == before and len(laptop.files("vaults/personal/documents")) == 1

    for value in [b"its own", b"and again"]:
        laptop.run("put", "note", input=value)
    laptop.run("sync")
    assert (laptop.get("mail"), laptop.get("imported"), laptop.get("note")) == (b"newer", b"unseen", b"and again")
    assert laptop.run("doc", "get", "scan").stdout == b"newer"
    laptop.run("put", "mail", input=b"newest")


def test_rule_18_offline_every_write_exits_7_and_changes_nothing(laptop, authority, network):
    authority.put_document("alice", "scan", b"a scan")
    before = contents(laptop.join())
    network.disconnect()
    changes = [["put", "mail"], ["put", "new"], ["rm", "mail"], ["doc", "put", "new"], ["doc", "rm", "scan"]]
    for command in [*changes, ["import", laptop.file(IMPORT)]]:
        assert "read-only" in laptop.fails("unavailable", *command, input=b"lost")["message"], command
    laptop.run("git-credential", "store", input=GIT_LOGIN, status=7)
    assert contents(laptop) == before and len(laptop.files("vaults/personal/documents")) == 1
    network.connect()
    laptop.run("sync")
    assert contents(laptop) == before


def test_a_removal_reaches_a_device_that_holds_only_its_own_write(laptop, authority):
    authority.add_user("carol")
    laptop.join("carol")
    authority.put("carol", "theirs", b"1")
    laptop.run("put", "mine", input=b"2")
    authority.run("record", "rm", "carol", "mine")
    laptop.run("sync")
    assert laptop.names() == ["theirs"]
