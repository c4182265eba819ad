"""A full disk stops no revocation. Where one cannot be stored, no device is renewed."""

import pytest

from EndToEnd.authority.authority_device import PAGE, document, document_removed, exchange, record
from EndToEnd.support.harness import wait_until


@pytest.fixture
def cramped(new_authority, model_authority, small_disk):
    """An authority that serves from a small disk."""
    small_disk.mount("-o", "remount,size=3m", small_disk.inside)
    authority = new_authority()
    authority.data = small_disk.path / "data"
    authority.become_copy_of(model_authority)
    outside = authority.command
    enter = ["nsenter", "--mount", "--target", str(small_disk.holder.pid)]
    authority.command = lambda *words: [*enter, outside()[0], "--data", small_disk.inside / "data", *words]
    authority.serve()
    yield authority
    authority.stop()


def use_up(disk, authority):
    """Fills the disk, and whatever room the database's own files have."""
    disk.fill()
    for number in range(1000):
        if authority.run("record", "put", "bob", f"filler{number}", input=bytes(100), status=None).returncode:
            return
    pytest.fail("The disk never filled.")


def test_rule_21_revocations_and_new_passwords_are_stored_on_a_full_disk(cramped, small_disk):
    lost, kept, leaver = [cramped.enrol(), cramped.enrol()], cramped.enrol(), cramped.enrol("bob")
    for device in lost:
        use_up(small_disk, cramped)
        cramped.run("device", "revoke", device.id)
        device.check_in().must_be("revoked")
        kept.check_in().must_be("granted")
    use_up(small_disk, cramped)
    cramped.set_password("alice", "a new password")
    kept.page([0, 0, 0, 0]).must_be("reconnect")
    use_up(small_disk, cramped)
    cramped.run("user", "disable", "bob")
    leaver.check_in().must_be("revoked")


def test_a_revocation_is_stored_on_a_full_disk_while_no_server_runs(cramped, small_disk):
    device = cramped.enrol()
    cramped.servers[0].process.terminate()
    cramped.servers[0].process.wait()
    small_disk.fill()
    cramped.run("device", "revoke", device.id)
    (small_disk.path / "filler").unlink()
    cramped.restart()
    device.check_in().must_be("revoked")


def test_nothing_is_renewed_once_the_reserve_is_gone_too(cramped, small_disk):
    lost, revoked = cramped.enrol(), cramped.enrol()
    cramped.run("device", "revoke", revoked.id)
    (cramped.data / "reserve").unlink(missing_ok=True)
    use_up(small_disk, cramped)
    lost.check_in().must_be("unavailable")
    lost.page([0, 0, 0, 0]).must_be("unavailable")
    revoked.check_in().must_be("revoked")
    assert exchange(cramped.url, "GET", "/healthz")[0] == 503
    assert "no room for a revocation" in cramped.servers[0].log.read_text()
    (small_disk.path / "filler").unlink()
    wait_until(lambda: lost.check_in().verdict == "granted")


def test_one_accounts_uploads_leave_room_for_the_others(cramped, small_disk):
    small_disk.mount("-o", "remount,size=40m", small_disk.inside)
    greedy, other = cramped.enrol(), cramped.enrol("bob")
    answers = (greedy.upload_part(bytes(16), offset, bytes(PAGE)) for offset in range(0, 40 * PAGE, PAGE))
    assert "disk space" in next(answer for answer in answers if answer.verdict != "granted").must_be("refused").message
    other.put_document("scan", bytes(4 * PAGE)).must_be("granted")
    other.write(record("mail", password="x")).must_be("granted")


def test_empty_documents_that_are_removed_again_do_not_fill_the_disk(cramped, small_disk):
    small_disk.mount("-o", "remount,size=40m", small_disk.inside)
    greedy, other = cramped.enrol(), cramped.enrol("bob")
    for batch in range(100):
        names = [f"{batch}-{number}".ljust(1000) for number in range(500)]
        if (answer := greedy.write(*(document(name, 0, b"") for name in names))).verdict != "granted":
            break
        greedy.write(*map(document_removed, names), receipts=[answer.receipt]).must_be("granted")
    assert "disk space" in answer.must_be("refused").message
    other.put_document("scan", bytes(4 * PAGE)).must_be("granted")
