"""Records and documents at the authority: sync, writes, and who can reach them."""

import base64
import os
from concurrent.futures import ThreadPoolExecutor

from EndToEnd.authority.authority_device import (
    PAGE,
    Device,
    counted,
    document,
    document_removed,
    i64,
    record,
    record_removed,
    u32,
)
from EndToEnd.authority.authority_rig import BULKY
from EndToEnd.support.harness import PASSWORD
from EndToEnd.support.leak_search import found


def synced(device):
    device.sync()
    return device


def names(pages):
    return [change[:2] for page in pages for change in page.changes]


def test_a_sync_brings_only_what_has_changed_removals_and_documents_included(authority):
    scan = os.urandom(2 * PAGE + 1)
    authority.put("alice", "mail", b"hunter2")
    authority.put("alice", "mail", b"\0\xff\n", "key")
    authority.put("alice", "bank", b"")
    for name, contents in [("scan", scan), ("mail", b"a document"), ("empty", b"")]:
        authority.put_document("alice", name, contents)
    device = synced(authority.enrol())
    assert device.records == {"mail": {"password": b"hunter2", "key": b"\0\xff\n"}, "bank": {"password": b""}}
    assert device.documents == {"scan": scan, "mail": b"a document", "empty": b""}
    assert [page.changes for page in device.sync()] == [[]]

    authority.run("record", "rm", "alice", "mail")
    authority.run("doc", "rm", "alice", "scan")
    authority.put("alice", "shop", b"new")
    assert names(device.sync()) == [("record removed", "mail"), ("document removed", "scan"), ("record", "shop")]
    assert device.documents.keys() == {"mail", "empty"}


def test_the_pages_add_up_to_one_moment_whatever_changes_between_them(authority):
    scans = [os.urandom(3 * PAGE), os.urandom(PAGE + 7)]
    authority.put_many("alice", BULKY)
    authority.put_document("alice", "scan", scans[0])
    reader, writer = authority.enrol(), synced(authority.enrol())
    events = iter(
        [
            lambda: writer.write(*map(record_removed, ["record00", "record24"]), record("record01", password="new")),
            lambda: writer.write(record("late", password="late")),
            lambda: writer.put_document("scan", scans[1]),
        ]
    )

    def change():
        if event := next(events, None):
            event().must_be("granted")
            writer.sync()

    pages = reader.sync(between_pages=change)
    assert len(pages) > 3 and max(len(page.plaintext) for page in pages) < 2.2 * PAGE
    assert reader.records.keys() == (BULKY.keys() | {"late"}) - {"record00", "record24"}
    assert (reader.records, reader.documents, reader.head) == (writer.records, {"scan": scans[1]}, writer.head)


def test_a_position_is_good_after_a_restart(authority):
    authority.put_document("alice", "scan", os.urandom(3 * PAGE))
    device = authority.enrol()
    second = device.page(position := device.page([0, 0, 0, 0]).next)
    authority.restart()
    assert device.page(position).changes == second.changes != []


def test_a_write_over_an_unseen_version_is_refused_whole(authority):
    authority.put_many("alice", {"mail": "first", "bank": "first"})
    device, other = synced(authority.enrol()), synced(authority.enrol())
    other.write(record("mail", password="second"), record_removed("bank")).must_be("granted")
    authority.put_document("alice", "scan", b"theirs")
    for name, change in [
        ("mail", record("mail", password="lost")),
        ("mail", record_removed("mail")),
        ("bank", record("bank", password="lost")),
        ("scan", document_removed("scan")),
        ("scan", document("scan", 4, device.upload(b"ours"))),
    ]:
        refusal = device.write(record("new", password="new"), change).must_be("failed")
        assert name in refusal.message and "mortise sync" in refusal.advice
    assert (synced(other).records, other.documents) == ({"mail": {"password": b"second"}}, {"scan": b"theirs"})

    receipt = device.write(record("new", password="new")).must_be("granted").receipt
    assert receipt[0] == other.head < receipt[1]
    device.write(record("new", password="newer")).must_be("failed")
    device.write(record("new", password="newer"), receipts=[receipt]).must_be("granted")
    synced(device).write(record("mail", username="alice")).must_be("granted")
    assert synced(other).records == {"mail": {"username": b"alice"}, "new": {"password": b"newer"}}


def test_one_of_a_race_to_write_wins(authority):
    device = authority.enrol()
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(lambda number: device.write(record("mail", password=str(number))).verdict, range(8)))
    assert sorted(verdicts) == 7 * ["failed"] + ["granted"]
    assert synced(device).records["mail"]["password"] == b"%d" % verdicts.index("granted")


def test_a_write_that_is_played_again_undoes_nothing(authority):
    device = authority.enrol()
    petition = device.petition("write")
    body = device.seal(petition, i64(0) + u32(0) + counted(record("mail", password="first")))
    device.send(petition, body).must_be("granted")
    authority.put("alice", "mail", b"second")
    device.send(petition, body).must_be("failed")
    assert synced(device).records["mail"]["password"] == b"second"


def test_a_document_appears_only_whole_and_only_from_its_own_devices_upload(authority):
    scan = os.urandom(PAGE + 5)
    device, sibling, bobs = authority.enrol(), authority.enrol(), authority.enrol("bob")
    upload = device.upload(scan)
    refusals = [
        sibling.write(document("scan", len(scan), upload)),
        bobs.write(document("scan", len(scan), upload)),
        device.write(document("scan", len(scan) + 1, upload)),
        device.write(document("scan", len(scan) - 1, upload)),
        device.write(document("scan", 5, os.urandom(16))),
        device.upload_part(os.urandom(16), 0, bytes(PAGE + 1)),
    ]
    assert {answer.verdict for answer in refusals} <= {"badInput", "notFound", "failed"}
    bobs.upload_part(upload, 0, bytes(PAGE))
    assert synced(sibling).documents == synced(bobs).documents == {}
    device.write(document("scan", len(scan), upload)).must_be("granted")
    device.put_document("empty", b"").must_be("granted")
    assert synced(sibling).documents == {"scan": scan, "empty": b""}


def test_a_record_that_no_vault_could_hold_is_refused(authority):
    device = authority.enrol()
    for change in [
        record("", password="x"),
        record("line\nbreak", password="x"),
        record("e\u0301", password="x"),
        record(b"\xff", password="x"),
        record("n" * 1025, password="x"),
        record("large", password=bytes(PAGE + 1)),
        record("crowded", **{f"field{number}": "" for number in range(1001)}),
        b"\1" + counted("twice") + u32(2) + counted("password", "x") * 2,
        b"\3" + counted("a part") + i64(1, 0) + counted("x"),
        b"\x09" + counted("unknown"),
    ]:
        device.write(record("good", password="x"), change).must_be("badInput")
    assert names(device.sync()) == []
    device.write(record("é" * 512, password=bytes(PAGE))).must_be("granted")
    assert synced(device).records == {"é" * 512: {"password": bytes(PAGE)}}


def test_one_account_can_never_fetch_or_change_anothers_data(authority):
    authority.put("alice", "mail", b"alice's")
    authority.put_document("alice", "scan", b"alice's" * PAGE)
    authority.put("bob", "mail", b"bob's")
    alice, bob = authority.enrol(), authority.enrol("bob")
    pages = alice.sync()
    positions = [page.next for page in pages] + [[0, 0, pages[0].next[2] or alice.head, 1], [alice.head, 0, 0, 0]]
    for position in [*positions, [-1, -1, -1, 0], [0, -(1 << 63), 0, 0], [0, (1 << 63) - 1, (1 << 63) - 1, 0]]:
        assert b"alice" not in getattr(bob.page(position), "plaintext", b"")
    assert (synced(bob).records, bob.documents) == ({"mail": {"password": b"bob's"}}, {})

    bob.write(record_removed("mail")).must_be("granted")
    synced(bob).write(document_removed("scan"))
    bob.data_key = alice.data_key
    assert not bob.page([0, 0, 0, 0]).body
    assert names(alice.sync()) == []


def test_the_device_key_alone_fetches_nothing(authority):
    authority.put("alice", "mail", b"hunter2")
    device, thief = synced(authority.enrol()), Device(authority)
    thief.key, thief.head = device.key, device.head
    thief.check_in().must_be("granted")
    thief.sign_in("alice", "not the password", "000000").must_be("wrongSecret")
    overheard = device.seal(device.petition("sync"), i64(0, 0, 0, 0))
    answers = [thief.page([0, 0, 0, 0]), thief.ask("sync", overheard), thief.write(record_removed("mail"))]
    assert {answer.verdict for answer in answers} == {"badInput"}
    assert names(device.sync()) == []


def test_nothing_is_in_the_clear_at_rest(authority, request):
    texts = [os.urandom(12).hex() for _ in range(10)]
    authority.put("alice", texts[0], texts[1].encode(), texts[2])
    authority.put_document("alice", texts[3], texts[4].encode() * 100)
    device = synced(authority.enrol())
    device.write(record(texts[5], password=texts[6])).must_be("granted")
    device.put_document(texts[7], texts[8].encode()).must_be("granted")
    device.upload(texts[9].encode())
    device.sign_in("alice", "a mistyped password", "000000").must_be("wrongSecret")

    seed = authority.accounts["alice"].seed
    secrets = {f"text {number}": text.encode() for number, text in enumerate(texts)}
    secrets |= {"password": PASSWORD.encode(), "miss": b"a mistyped password", "data key": device.data_key}
    secrets |= {"seed": seed, "seed as text": base64.b32encode(seed).rstrip(b"=")}
    secrets |= {f"{name} in hexadecimal": secret.hex().encode() for name, secret in secrets.items()}
    places = authority.files() | {"output": authority.servers[0].log.read_bytes()}
    if hasattr(authority, "database"):
        places["dump"] = request.getfixturevalue("cluster").dump(authority.database)
    assert found(secrets, places) == set()
    assert found({"account": b"alice"}, places), "The search is blind."


def test_an_authority_that_is_restored_says_what_it_has_lost_and_revokes_nobody(authority):
    authority.put("alice", "mail", b"kept")
    ahead, level = authority.enrol(), synced(authority.enrol())
    backup = authority.scratch / "backup"
    authority.run("backup", backup)
    authority.put("alice", "bank", b"lost")
    authority.set_policy(maxOfflineAge="1d")
    newest_policy, late = synced(ahead).check_in().policy_version, authority.enrol("bob")
    authority.restore(backup)

    authority.put("alice", "shop", b"since")
    assert ahead.check_in().must_be("granted").revision > ahead.head
    for refusal in [ahead.page([ahead.head, ahead.head, 0, 0]), ahead.write(record("bank", password="x"))]:
        assert "lost" in refusal.must_be("failed").message and "sign-in --reset" in refusal.advice
    assert synced(level).records.keys() == {"mail", "shop"}
    late.check_in().must_be("reconnect")
    authority.set_policy()
    assert level.check_in().policy_version > newest_policy
