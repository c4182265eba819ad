"""Replacing the signing key and the secret."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess

import pytest

from EndToEnd.authority.authority_device import PAGE, exchange, record
from EndToEnd.faults.faulty_disk import Disk
from EndToEnd.support.harness import PATIENCE


def counts(authority):
    return [(key["state"], key["devices"]) for key in authority.json("key", "list")["keys"]]


def test_a_device_of_the_first_release_works_under_an_old_key_until_that_is_retired(authority):
    old, lost, former = authority.enrol(), authority.enrol(), authority.key
    assert authority.rotate_key() == authority.text("key").strip() != former
    new = authority.enrol("bob")
    old.write(record("mail", password="x")).must_be("granted")
    assert old.sync() and counts(authority) == [("old", 2), ("current", 1)]
    assert authority.devices("--old-key").keys() == {old.id, lost.id}

    assert b"2 devices" in authority.run("key", "retire").stderr
    for answer in [old.check_in(), old.page([0, 0, 0, 0]), old.ask("hello")]:
        assert "retired" in answer.must_be("refused").message
    new.check_in().must_be("granted")
    authority.run("device", "revoke", lost.id)
    lost.check_in().must_be("revoked")
    assert counts(authority) == [("retired", 1), ("current", 1)]


def test_an_authority_that_is_restored_from_before_a_rotation_makes_the_same_key_again(authority):
    backup = authority.scratch / "backup"
    authority.run("backup", backup)
    key = authority.rotate_key()
    authority.restore(backup)
    assert authority.rotate_key() == key


def fill(authority):
    authority.add_group("eng", "alice")
    authority.share("eng", "db", b"shared")
    authority.put_many("alice", {f"site{number}": "x" for number in range(40)})
    authority.put("alice", "mail", b"former")
    authority.put("alice", "mail", b"present")
    authority.put_document("alice", "scan", os.urandom(PAGE + 1))
    device = authority.enrol()
    device.sync()
    return device


def expect_as_before(authority, device):
    """The device's keys work, and it gets all that it had."""
    before = device.records, device.documents
    device.records, device.documents, device.head, device.url = {}, {}, 0, authority.url
    device.sync()
    assert (device.records, device.documents) == before


def test_a_new_secret_changes_nothing_for_devices_and_the_old_one_opens_nothing(authority):
    device, secret = fill(authority), authority.data / "secret"
    former = secret.read_bytes()
    assert b"damaged" not in authority.run("secret", "rotate").stderr
    assert secret.read_bytes() != former and secret.stat().st_mode & 0o077 == 0
    assert [path.read_bytes() for path in authority.data.glob("secret.*")] == [former]
    assert authority.text("key").strip() == authority.key
    expect_as_before(authority, device)
    authority.run("record", "undo", "alice", "mail")
    other = authority.enrol()
    other.sync()
    assert other.records["mail"] == {"password": b"former"}
    secret.write_bytes(former)
    authority.fails("damaged", "record", "ls", "alice")


def test_a_server_that_lacks_the_new_secret_serves_nobody_until_it_has_it(authority, new_authority):
    device, second = fill(authority), new_authority()
    second.data.mkdir()
    for path in authority.data.iterdir():
        shutil.copy(path, second.data) if path.name == "secret" else (second.data / path.name).symlink_to(path)
    device.url = second.serve().url
    authority.run("secret", "rotate")
    for answer in [device.check_in(), device.write(record("a", b="c"))]:
        answer.must_be("unavailable")
    assert exchange(second.url, "GET", "/healthz")[0] == 503
    shutil.copy(authority.data / "secret", second.data)
    expect_as_before(second, device)


@pytest.mark.slow
def test_a_secret_rotation_that_is_killed_at_any_point_loses_nothing(authority, new_authority, fault_library):
    authority.put("alice", "mail", b"secret")
    device = authority.enrol()
    device.sync()
    authority.stop()
    copy, secrets = new_authority(), set()
    # The faulty disk follows a folder of this name.
    copy.data = copy.scratch / "vaults"
    with contextlib.closing(Disk(fault_library, copy.scratch / "disk", [copy.scratch])) as disk:
        for step in itertools.count():
            copy.become_copy_of(authority)
            disk.follow()
            calls = itertools.count()
            with disk.meddling(lambda *_, step=step, calls=calls: None if next(calls) == step else 0):
                command = copy.command("secret", "rotate")
                status = subprocess.run(command, env=disk.environment, capture_output=True, timeout=PATIENCE).returncode
            assert status in (0, -signal.SIGKILL)
            copy.serve()
            expect_as_before(copy, device)
            copy.stop()
            secrets.add(((copy.data / "secret").read_bytes() == (authority.data / "secret").read_bytes(), status))
            if status == 0:
                break
    assert secrets == {(True, -signal.SIGKILL), (False, -signal.SIGKILL), (False, 0)}
