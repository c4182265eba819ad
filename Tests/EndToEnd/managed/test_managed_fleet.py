"""A real vault in a fleet: groups, shared items, what it reports, and its authority's keys."""

import json

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, wait_until


def listed(laptop):
    return laptop.authority.devices()[laptop.status()["device"]]


def test_shared_items_are_read_only_and_leave_with_their_history(laptop, authority):
    authority.add_group("eng", "alice")
    laptop.join()
    for value in [b"former", b"present"]:
        for name in ["db", "gone"]:
            authority.share("eng", name, value)
        authority.run("doc", "put", "--group", "eng", "handbook", input=value)
        laptop.run("sync")
    authority.run("record", "rm", "--group", "eng", "gone")
    laptop.run("sync")
    assert laptop.get("shared/eng/db") == laptop.run("doc", "get", "shared/eng/handbook").stdout == b"present"
    assert laptop.get("shared/eng/db", "--previous", "1") == b"former"
    for words in ["put shared/eng/db", "put shared/eng/new", "rm shared/eng/db", "undo shared/eng/db"]:
        laptop.run(*words.split(), input=b"mine", status=10)
    for words in ["mv shared/eng/db db", "mv mail shared/eng/mail", "doc mv shared/eng/handbook mine"]:
        laptop.run(*words.split(), status=10)
    for words in ["doc put shared/eng/handbook", "doc rm shared/eng/handbook", "doc undo shared/eng/handbook"]:
        laptop.run(*words.split(), input=b"mine", status=10)
    assert laptop.names() == ["mail", "shared/eng/db"] and laptop.run("doc", "ls").stdout.count(b"\n") == 1

    authority.run("group", "leave", "eng", "alice")
    laptop.run("sync")
    assert laptop.names() == ["mail"]
    assert [laptop.run(*words.split()).stdout for words in ["ls --deleted", "doc ls", "doc ls --deleted"]] == [b""] * 3
    for words in ["history shared/eng/db", "history shared/eng/gone", "doc history shared/eng/handbook"]:
        laptop.fails("notFound", *words.split())
    assert not laptop.files("vaults/personal/documents")


def test_a_change_of_group_brings_its_policy_at_the_next_check_in(laptop, authority):
    authority.add_group("eng", idleLock="7m")
    laptop.join(idleLock="20m")
    for change, expected in [("join", "7m"), ("leave", "20m")]:
        authority.run("group", change, "eng", "alice")
        laptop.run("check-in")
        assert json.loads(laptop.run("policy", "show").stdout)["idleLock"] == expected
        laptop.run("lock")
        laptop.expect_usable()


def test_a_device_reports_what_it_has(laptop, authority):
    laptop.join(unlockWith=["*", "pin"], allowSoftwarePIN=True, keepVersions=5)
    wait_until(lambda: listed(laptop)["factors"] == ["password"])
    before = listed(laptop)
    assert (before["deviceKey"], before["encryptedHome"], before["cannotFollow"]) == ("software", False, [])
    assert before["version"] == laptop.json("--version")["version"]
    assert authority.devices("--no-tpm", "--no-factor", "pin", "--no-encrypted-home").keys() == {before["id"]}

    laptop.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    authority.set_policy(requireHardwareKey=True, unlockWith=["*", "pin"], allowSoftwarePIN=True)
    for _ in range(2):
        laptop.fails("reconnect", "check-in")
    wait_until(lambda: authority.devices("--cannot-follow"))
    assert (
        listed(laptop)["factors"] == ["password", "pin"] and listed(laptop)["policyVersion"] > before["policyVersion"]
    )
    assert not authority.devices("--no-factor", "pin")


def test_a_device_with_a_tpm_is_not_among_those_without(laptop, authority, tap):
    laptop.join()
    wait_until(lambda: listed(laptop)["deviceKey"] == "tpm")
    assert not authority.devices("--no-tpm")


@pytest.mark.slow
def test_a_vault_follows_each_new_key_whether_it_checks_in_or_syncs(laptop, authority):
    laptop.join()
    device = laptop.status()["device"]
    for steps in [["sync"], ["lock", "check-in"]]:
        authority.rotate_key()
        authority.rotate_key()
        for step in steps:
            laptop.run(step)
        wait_until(lambda: not authority.devices("--old-key"))
        authority.run("key", "retire")
    laptop.run("agent", "stop")
    laptop.expect_a_check_in_to_mend_it()
    laptop.run("put", "new", input=b"value")
    laptop.sign_in()
    assert laptop.status()["device"] == device
    laptop.sign_in("--reset")
    assert laptop.get("new") == b"value"
    authority.run("device", "revoke", laptop.status()["device"])
    laptop.fails("unenrolled", "check-in")


def test_a_vault_that_missed_the_new_key_keeps_its_data_until_it_is_given_the_key(laptop, authority, new_authority):
    laptop.join().run("agent", "stop")
    authority.rotate_key()
    authority.run("key", "retire")
    assert "retired" in laptop.fails("refused", "check-in")["message"]
    assert (
        "not its new key"
        in laptop.fails("refused", "check-in", "--authority-key", new_authority().init().key)["message"]
    )
    laptop.expect_usable()
    wait_until(lambda: b"retired" in laptop.run("doctor", status=None).stdout)
    laptop.run("check-in", "--authority-key", authority.key)
    laptop.run("sync")
    assert b"retired" not in laptop.run("doctor", status=None).stdout


@pytest.mark.slow
def test_the_key_in_agent_json_mends_a_vault_and_an_old_one_there_does_no_harm(fleet, authority, network):
    alice = fleet.join()
    fleet.stop_agent()
    authority.rotate_key()
    authority.run("key", "retire")
    fleet.start_agent()
    alice.fails("refused", "check-in", "--authority-key", authority.key)
    fleet.settings.write_text(json.dumps({"authority": network.url, "authorityKey": authority.key}))
    fleet.start_agent()
    alice.run("check-in")
    alice.run("unlock", secret=PASSWORD)

    authority.rotate_key()
    alice.run("check-in")
    authority.run("key", "retire")
    alice.run("sign-in", "--reset", secret=authority.credentials("alice"))
    assert alice.get("mail") == b"alice's secret" and fleet.account() == "PAM_SUCCESS"


def test_the_old_key_cannot_hand_over_past_the_one_in_agent_json(fleet, authority, network, new_authority):
    alice, former = fleet.join(), authority.key
    fleet.settings.write_text(json.dumps({"authority": network.url, "authorityKey": new_authority().init().key}))
    fleet.start_agent()
    authority.rotate_key()
    for _ in range(2):
        alice.run("check-in")
    assert [device["authorityKey"] for device in authority.devices().values()] == [former]
