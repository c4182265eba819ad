"""Former versions on a managed device."""

import json
import os

import pytest

from EndToEnd.authority.authority_device import PAGE
from EndToEnd.managed.test_managed_sync import other  # noqa: F401


def changes(laptop, *command):
    return [version["change"] for version in laptop.json(*command)["versions"]]


@pytest.mark.slow
def test_rule_27_what_a_sync_replaces_or_removes_can_be_undone_on_the_device(laptop, other, authority):  # noqa: F811
    scan = os.urandom(PAGE + 1)
    authority.put("alice", "bank", b"1234")
    authority.put_document("alice", "scan", scan)
    authority.put_document("alice", "deed", b"a deed")
    laptop.join()
    authority.put("alice", "mail", b"a slip")
    authority.put_document("alice", "scan", b"a slip")
    authority.run("record", "rm", "alice", "bank")
    authority.run("doc", "rm", "alice", "deed")
    # What comes back must then be the device's own copy.
    for sort in ["record", "doc"]:
        authority.run(sort, "purge", "alice", "--all")
    laptop.run("sync")
    assert laptop.run("ls", "--deleted").stdout == b"bank\n"
    assert changes(laptop, "history", "bank") == changes(laptop, "doc", "history", "deed") == ["removed"]

    for command in [["undo", "mail"], ["undo", "bank"], ["doc", "undo", "scan"], ["doc", "undo", "deed"]]:
        laptop.run(*command)
    for device in [laptop, other.join()]:
        device.run("sync")
        assert (device.get("mail"), device.get("bank")) == (b"alice's secret", b"1234")
        assert [device.run("doc", "get", name).stdout for name in ["scan", "deed"]] == [scan, b"a deed"]
    assert laptop.run("get", "mail", "--previous", "1").stdout == b"a slip"


def test_a_sync_adds_no_version_for_the_devices_own_writes(laptop, authority):
    laptop.join()
    # The device's own writes now lie above a change that it has not fetched, so the sync brings them again.
    authority.put("alice", "unseen", b"kept")
    for value in [b"first", b"second"]:
        laptop.run("put", "note", input=value)
        laptop.run("doc", "put", "scan", input=value)
    laptop.run("sync")
    assert changes(laptop, "history", "note") == changes(laptop, "doc", "history", "scan") == ["replaced"]
    laptop.run("doc", "undo", "scan")
    assert laptop.run("doc", "get", "scan").stdout == b"first"


@pytest.mark.slow
def test_a_rename_reaches_the_authority_and_other_devices(laptop, other, authority):  # noqa: F811
    laptop.join().run("put", "mail", input=b"second")
    laptop.run("doc", "put", "scan", input=b"a scan")
    other.join()
    laptop.run("mv", "mail", "post")
    laptop.run("doc", "mv", "scan", "deed")
    assert (authority.text("record", "ls", "alice"), authority.text("doc", "ls", "alice")) == ("post\n", "deed\n")
    for device in [laptop, other]:
        device.run("sync")
        assert (device.names(), device.get("post")) == (["post"], b"second")
        assert device.run("doc", "get", "deed").stdout == b"a scan"
        device.run("doc", "get", "scan", status=11)
    assert laptop.run("ls", "--deleted").stdout == b""
    laptop.run("undo", "post")
    other.run("sync")
    assert other.get("post") == b"alice's secret"
    assert len(json.loads(authority.text("record", "history", "alice", "post", "--json"))["versions"]) == 1


def test_an_undo_or_a_rename_changes_nothing_offline(laptop, network):
    laptop.join().run("put", "mail", input=b"second")
    for value in [b"first", b"second"]:
        laptop.run("doc", "put", "scan", input=value)
    network.disconnect()
    for command in [["undo", "mail"], ["mv", "mail", "post"], ["doc", "undo", "scan"], ["doc", "mv", "scan", "deed"]]:
        laptop.fails("unavailable", *command)
    assert laptop.get("mail") == laptop.run("doc", "get", "scan").stdout == b"second"
