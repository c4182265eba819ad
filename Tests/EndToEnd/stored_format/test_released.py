"""What any released Mortise has stored still opens. Tests/Released/README.md describes the samples."""

import contextlib
import copy
import os
import sqlite3

import pytest

from EndToEnd.authority.authority_rig import Account
from EndToEnd.folders.folder_rig import LETTER, SEAL, is_readable
from EndToEnd.stored_format.kernel_folders import encrypting
from EndToEnd.stored_format.released_extras import expect_extras, expect_history
from EndToEnd.stored_format.released_rig import belongings, copy_privately, summary
from EndToEnd.stored_format.released_samples import at_hand, each, expect_contents, on_its_day, unlock
from EndToEnd.support.harness import PASSWORD
from EndToEnd.support.login_machine import VERDICT, Machine


def change_and_rotate(home, sample, proof):
    """Returns what the vault should now hold."""
    contents, added = copy.deepcopy(sample.contents), summary({"new": {"password": b"new"}}, {"new": b"new"})
    removed = min(contents["documents"])
    home.run("put", "new", input=b"new")
    home.run("put", "mail", input=b"changed")
    home.run("doc", "put", "new", input=b"new")
    home.run("doc", "rm", removed)
    home.run("rotate", "--with", proof[0], secret=proof[1])
    home.run("agent", "stop")
    contents["records"]["mail"]["password"] = "changed"
    del contents["documents"][removed]
    return {sort: contents[sort] | added[sort] for sort in contents}


@pytest.mark.slow
@each()
def test_a_released_vault_opens_by_every_way_before_and_after_a_change_and_a_rotation(installed, sample):
    home, proof = installed, next(iter(sample.ways.items()))
    if "authority" in sample.entry:
        home.run("check-in")
    status = home.json("status")
    assert (status["state"], status["reason"], status["deviceKey"]) == ("locked", None, sample.entry["deviceKey"])
    for found, expected in zip(status["factors"], sample.entry["factors"], strict=True):
        assert expected.items() <= found.items()

    for way in sample.ways:
        unlock(home, sample, way)
        assert home.get("mail") == sample.contents["records"]["mail"]["password"].encode()
    expect_contents(home, sample, sample.contents, proof)
    expect_history(home, sample.entry)

    changed = change_and_rotate(home, sample, proof)
    for way in sample.ways:
        unlock(home, sample, way)
        assert home.get("mail") == b"changed"
    expect_contents(home, sample, changed, proof)
    expect_extras(home, sample.entry, proof)


@each("backups")
def test_a_released_backup_restores_to_a_vault_that_can_be_changed_and_rotated(home, sample):
    proof = "recovery", sample.ways["recovery"]
    with at_hand(home, sample):
        home.run("restore", sample.folder, secret=proof[1], new=PASSWORD)
        expect_contents(home, sample, sample.contents, proof)
        changed = change_and_rotate(home, sample, proof)
        home.run("unlock", secret=PASSWORD)
        expect_contents(home, sample, changed, proof)
        expect_extras(home, sample.entry, proof)


@each("backups", where=lambda entry: "spareWays" in entry)
def test_a_released_backup_restores_by_each_spare_way_and_keeps_its_recovery_key(new_home, sample):
    for way, answers in sample.entry["spareWays"].items():
        with at_hand(new_home(), sample) as home:
            home.run("restore", sample.folder, "--with", way, secret=answers, new=PASSWORD)
            expect_contents(home, sample, sample.contents, ("recovery", sample.ways["recovery"]))


@each(where=lambda entry: "spareWays" in entry)
def test_a_released_vault_is_recovered_by_a_spare_way(home, sample):
    way, answers = next(iter(sample.entry["spareWays"].items()))
    copy_privately(sample.part("vaults"), home.path / "vaults/personal")
    with at_hand(home, sample):
        home.run("recover", "--with", way, secret=answers, new=PASSWORD)
        expect_contents(home, sample, sample.contents, ("recovery", sample.ways["recovery"]))


@each(where=lambda entry: "recovery" in entry["ways"] and not entry["policy"].get("requireHardwareKey"))
def test_a_released_vault_is_recovered_without_its_device_key(home, sample):
    copy_privately(sample.part("vaults"), home.path / "vaults/personal")
    proof = "recovery", sample.ways["recovery"]
    with on_its_day(home, sample):
        home.run("recover", secret=proof[1], new=PASSWORD)
        expect_contents(home, sample, sample.contents, proof)
        expect_extras(home, sample.entry, proof)


@each(where=lambda entry: "timedWay" in entry)
def test_a_released_timed_way_has_run_out_by_now(home, sample):
    way = sample.entry["timedWay"]
    sample.install(home)
    with belongings(home):
        assert home.factor(way)["state"] == "waiting"
        home.fails("refused", "unlock", "--with", way)


@each(where=lambda entry: "folder" in entry)
def test_a_released_folders_seal_opens_it_with_no_vault(disk, home, sample):
    folder, known = disk.directory("Private"), sample.entry["folder"]
    with encrypting(folder, bytes.fromhex(known["key"])):
        (folder / "letter").write_bytes(LETTER)
    os.setxattr(folder, SEAL, bytes.fromhex(known["seal"]))
    assert not is_readable(folder)
    home.run("folder", "recover", folder, secret=sample.ways["recovery"])
    assert is_readable(folder)


@each(where=lambda entry: "tie" in entry)
def test_a_released_tie_still_logs_in(home, sample):
    name, uid = sample.entry["tie"]
    with contextlib.closing(Machine(home)) as machine:
        sample.install(home, sample.entry["slot"])
        machine.set_accounts({"root": 0, name: uid})
        machine.start_agent()
        assert machine.log_in(VERDICT, *sample.ways["pin"], user=name).result == "PAM_SUCCESS"


@each(where=lambda entry: "authority" in entry)
def test_a_released_managed_vault_is_stale_until_it_checks_in(installed, sample):
    installed.proxy.tunnel = lambda _: None
    installed.fails("reconnect", "unlock", secret=sample.ways["password"])
    del installed.proxy.tunnel
    installed.run("check-in")
    unlock(installed, sample, "password")


@each(where=lambda entry: "authority" in entry)
def test_a_released_authority_signs_in_a_new_device_and_serves_its_data(installed, sample):
    authority, known = installed.authority, sample.entry["authority"]
    assert authority.text("key").strip() == known["key"]
    authority.accounts[known["account"]] = Account(known["account"], *sample.ways["password"], known["uri"])
    installed.run("sign-in", "--reset", secret=authority.credentials(known["account"]))
    expect_contents(installed, sample, sample.contents, ("password", sample.ways["password"]))
    assert sorted(device["revoked"] for device in authority.devices().values()) == [False, True]
    expect_extras(installed, sample.entry, ("password", sample.ways["password"]))


@each(where=lambda entry: "groups" in entry.get("authority", {}))
def test_a_released_authority_has_its_schema_and_groups_and_retires_its_former_key(installed, sample, tmp_path):
    authority, known = installed.authority, sample.entry["authority"]
    copy_privately(sample.folder / "authority", tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "authority.db")) as database:
        assert database.execute("SELECT number FROM settings WHERE name = 'schema'").fetchone() == (known["schema"],)
    assert [group["name"] for group in authority.json("group", "list")["groups"]] == known["groups"]
    authority.run("key", "retire")
    installed.run("check-in")
    assert len(authority.devices()) == 1 and not authority.devices("--old-key")
