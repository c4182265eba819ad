"""Groups, their policies and what they share, as a device of 0.1.0 meets them."""

import json
import os

import pytest

from EndToEnd.authority.authority_device import PAGE, document_removed, record, record_removed
from EndToEnd.authority.authority_rig import BULKY, DAY, HOUR


def passwords(device):
    device.sync()
    return {name: fields["password"].decode() for name, fields in device.records.items()}


def test_a_groups_keys_lie_over_the_default_and_the_first_by_name_wins(authority):
    authority.set_policy(maxOfflineAge="7d", idleLock="15m")
    authority.add_group("b", "alice", "bob", maxOfflineAge="1d", idleLock="1m")
    authority.add_group("a", "alice", maxOfflineAge="1h")
    alice, bob = authority.enrol(), authority.enrol("bob")
    assert (alice.check_in().window, bob.check_in().window) == (HOUR, DAY)
    shown = json.loads(authority.text("policy", "show", "--account", "alice"))
    assert (shown["maxOfflineAge"], shown["idleLock"]) == ("1h", "1m")
    assert json.loads(alice.check_in().policy)["idleLock"] == "1m"
    assert json.loads(authority.text("policy", "show"))["maxOfflineAge"] == "7d"


def test_rule_29_a_groups_key_stays_until_it_is_null_and_then_follows_the_default(authority):
    authority.set_policy(maxOfflineAge="7d")
    authority.add_group("eng", "alice", maxOfflineAge="1h", factorOptions={"fido2": {"a": "1"}})
    authority.set_group_policy("eng", factorOptions={"fido2": {"b": "2"}})
    own = {"maxOfflineAge": "1h", "factorOptions": {"fido2": {"a": "1", "b": "2"}}}
    assert json.loads(authority.text("policy", "show", "--group", "eng")) == own
    authority.set_group_policy("eng", maxOfflineAge=None, factorOptions={"fido2": None})
    assert json.loads(authority.text("policy", "show", "--group", "eng")) == {}
    assert authority.enrol().check_in().window == 7 * DAY


def test_rule_21_no_change_of_group_looks_like_a_rollback(authority):
    authority.add_group("old", maxOfflineAge="1d")
    authority.add_group("new", maxOfflineAge="1h")
    device = authority.enrol()
    last = device.check_in()
    for words, window in [
        (["join", "new", "alice"], HOUR),
        (["join", "old", "alice"], HOUR),
        (["leave", "new", "alice"], DAY),
        (["rm", "old"], 14 * DAY),
    ]:
        authority.run("group", *words)
        grant = device.check_in()
        assert grant.window == window and grant.policy_version > last.policy_version
        last = grant


def test_the_administrator_is_told_which_devices_cannot_follow_a_policy(authority):
    alice, bob = authority.enrol(), authority.enrol("bob")
    authority.add_group("eng", "alice")
    said = authority.set_group_policy("eng", unlockWith=["password", {"way": "fido2", "within": "3d"}])
    assert alice.id in said and bob.id not in said
    assert json.loads(alice.check_in().policy)["unlockWith"] == ["password"]
    assert {id: device["cannotFollow"] for id, device in authority.devices("--cannot-follow").items()} == {
        alice.id: ["unlockWith"]
    }
    assert bob.id in authority.run("group", "join", "eng", "bob").stderr.decode()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("failed", ["group", "add", "eng"]),
        ("badInput", ["group", "add", "a/b"]),
        ("badInput", ["group", "add", "a\nb"]),
        ("badInput", ["group", "add", "x" * 256]),
        ("notFound", ["group", "rm", "ops"]),
        ("notFound", ["group", "join", "ops", "alice"]),
        ("notFound", ["group", "join", "eng", "carol"]),
        ("notFound", ["group", "leave", "eng", "bob"]),
        ("notFound", ["record", "put", "--group", "ops", "db"]),
        ("badInput", ["record", "put", "--group", "eng", "x" * 1020]),
        ("notFound", ["record", "ls", "eng"]),
        ("notFound", ["policy", "show", "--account", "carol"]),
        ("badInput", ["user", "rm", "alice"]),
        ("badInput", ["log", "trim"]),
        ("badInput", ["log", "trim", "--before", "2027-02-30"]),
        ("badInput", ["device", "list", "--not-seen", "a week"]),
    ],
)
def test_bad_input_changes_nothing(idle_authority, code, words):
    idle_authority.add_group("eng", "alice")
    before = [idle_authority.json(*listing) for listing in (["log"], ["group", "list"], ["user", "list"])]
    idle_authority.fails(code, *words, input=b"secret")
    assert [idle_authority.json(*listing) for listing in (["log"], ["group", "list"], ["user", "list"])] == before


@pytest.mark.parametrize("policy", [{"signIn": "sso"}, {"idleLok": "1m"}, {"unlockWith": ["pin"]}, {"pinTries": 0}])
def test_a_bad_policy_for_a_group_changes_nothing(idle_authority, policy):
    idle_authority.add_group("eng", idleLock="1m")
    file = idle_authority.file(json.dumps(policy))
    assert idle_authority.run("policy", "set", file, "--group", "eng", status=None).returncode in (2, 10)
    assert idle_authority.json("group", "list")["groups"][0]["policy"] == {"idleLock": "1m"}


def test_members_alone_get_what_is_shared_and_lose_it_when_they_leave(authority):
    authority.add_group("eng", "alice")
    alice, bob, contents = authority.enrol(), authority.enrol("bob"), os.urandom(2 * PAGE + 1)
    authority.share("eng", "db", b"first")
    authority.run("doc", "put", "--group", "eng", "handbook", input=contents)
    assert alice.check_in().revision != alice.head and bob.check_in().revision == bob.head
    assert passwords(alice) == {"shared/eng/db": "first"} and alice.documents == {"shared/eng/handbook": contents}
    assert alice.check_in().revision == alice.head and passwords(bob) == {}

    authority.share("eng", "db", b"second")
    assert passwords(alice) == {"shared/eng/db": "second"}
    authority.run("record", "undo", "--group", "eng", "db")
    authority.run("group", "join", "eng", "bob")
    assert passwords(alice) == passwords(bob) == {"shared/eng/db": "first"}

    authority.run("group", "leave", "eng", "alice")
    assert alice.check_in().revision != alice.head
    assert passwords(alice) == passwords(authority.enrol()) == alice.documents == {}
    assert alice.check_in().revision == alice.head
    authority.run("group", "join", "eng", "alice")
    authority.run("doc", "rm", "--group", "eng", "handbook")
    assert passwords(alice) == passwords(bob) == {"shared/eng/db": "first"} and alice.documents == bob.documents == {}


def test_someone_who_leaves_during_a_sync_gets_no_more_of_it(authority):
    authority.add_group("eng", "alice")
    lines = "".join(json.dumps({"name": name, "fields": {"password": value}}) + "\n" for name, value in BULKY.items())
    authority.run("record", "import", "--group", "eng", authority.file(lines))
    assert passwords(authority.enrol()) == {f"shared/eng/{name}": value for name, value in BULKY.items()}
    device = authority.enrol()
    first, *rest = device.sync(lambda: authority.run("group", "leave", "eng", "alice", status=None))
    assert first.changes and all(change[0] == "record removed" for page in rest for change in page.changes)
    assert device.records == {}


def test_a_shared_folder_is_read_only(authority):
    authority.add_group("eng", "alice")
    authority.share("eng", "db", b"secret")
    device = authority.enrol()
    device.sync()
    for change in [record("shared/eng/db", a="b"), record("shared/eng/new", a="b"), record_removed("shared/eng/db")]:
        device.write(record("own", password="x"), change).must_be("refused")
    device.write(document_removed("shared/eng/db")).must_be("refused")
    device.put_document("shared/eng/file", b"x").must_be("refused")
    authority.fails("refused", "record", "put", "alice", "shared/eng/db", input=b"x")
    device.write(record("shared/engineering", password="own")).must_be("granted")
    assert passwords(device) == {"shared/eng/db": "secret", "shared/engineering": "own"}


def test_rule_27_a_record_that_the_account_had_stays_its_own(authority):
    authority.put("alice", "shared/eng/db", b"own")
    authority.add_group("eng", "alice")
    authority.share("eng", "db", b"shared")
    device = authority.enrol()
    assert passwords(device) == {"shared/eng/db": "own"}
    device.write(record("shared/eng/db", password="edited")).must_be("granted")
    assert passwords(device) == {"shared/eng/db": "edited"}
    device.write(record_removed("shared/eng/db")).must_be("granted")
    assert passwords(device) == {"shared/eng/db": "shared"}
    authority.run("record", "undo", "alice", "shared/eng/db")
    authority.run("group", "leave", "eng", "alice")
    assert passwords(device) == {"shared/eng/db": "edited"}


def test_rule_27_what_a_removed_group_shared_can_be_brought_back(authority):
    authority.add_group("eng", "alice")
    authority.share("eng", "db", b"secret")
    device = authority.enrol()
    assert passwords(device)
    authority.run("group", "rm", "eng")
    assert passwords(device) == {} and authority.json("group", "list") == {"groups": []}
    authority.add_group("eng", "bob")
    assert authority.text("record", "ls", "--group", "eng") == ""
    authority.run("record", "undo", "--group", "eng", "db")
    assert passwords(device) == {} and passwords(authority.enrol("bob")) == {"shared/eng/db": "secret"}


@pytest.mark.parametrize("leaving", ["group leave eng alice", "user disable alice", "user rm alice --yes"])
def test_what_someone_who_has_left_could_read_is_listed_until_it_is_changed(authority, leaving):
    authority.add_group("eng", "alice")
    for name in ["same", "changed", "renamed", "removed", "repeated", "undone", "purged"]:
        authority.share("eng", name, b"known")
    for name in ["copy", "scan"]:
        authority.run("doc", "put", "--group", "eng", name, input=b"known")
    authority.run(*leaving.split())
    for name, value in {
        "changed": b"new",
        "later": b"new",
        "repeated": b"known",
        "undone": b"new",
        "purged": b"new",
    }.items():
        authority.share("eng", name, value)
    authority.share("eng", "renamed", b"root", field="username")
    for name, contents in {"copy": b"known", "scan": b"other"}.items():
        authority.run("doc", "put", "--group", "eng", name, input=contents)
    for command, name in {"rm": "removed", "undo": "undone", "purge": "purged"}.items():
        authority.run("record", command, "--group", "eng", name)
    items = authority.json("user", "readable", "alice")["items"]
    assert {item["name"].removeprefix("shared/eng/"): [item["state"], *item["unchangedFields"]] for item in items} == {
        **dict.fromkeys(["same", "repeated", "undone", "copy"], ["unchanged"]),
        **dict.fromkeys(["changed", "scan"], ["changed"]),
        "renamed": ["changed", "password"],
        "removed": ["removed"],
        "purged": ["unknown"],
    }


def test_rule_27_a_group_is_not_removed_if_its_items_would_be_destroyed(idle_authority):
    idle_authority.set_policy(keepVersions=0)
    idle_authority.add_group("eng")
    idle_authority.share("eng", "db", b"secret")
    idle_authority.fails("refused", "group", "rm", "eng")
    assert idle_authority.text("record", "ls", "--group", "eng") == "db\n"
