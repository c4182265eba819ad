"""What any released Mortise has stored still opens. Tests/Released/README.md describes the samples."""

import contextlib
import copy
import json

from EndToEnd.authority.authority_rig import Account
from EndToEnd.stored_format.released_rig import copy_privately, summary
from EndToEnd.stored_format.released_samples import each, expect_contents, unlock
from EndToEnd.support.harness import PASSWORD
from EndToEnd.support.login_machine import VERDICT, Machine
from Reader import read_backup, read_vault, recovery_key, rescue_vault, typed

TYPED_KINDS = {"password", "passcode", "pin"}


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

    changed = change_and_rotate(home, sample, proof)
    for way in sample.ways:
        unlock(home, sample, way)
        assert home.get("mail") == b"changed"
    expect_contents(home, sample, changed, proof)


@each("backups")
def test_a_released_backup_restores_to_a_vault_that_can_be_changed_and_rotated(home, sample):
    proof = "recovery", sample.ways["recovery"]
    home.run("restore", sample.folder, secret=proof[1], new=PASSWORD)
    expect_contents(home, sample, sample.contents, proof)
    changed = change_and_rotate(home, sample, proof)
    home.run("unlock", secret=PASSWORD)
    expect_contents(home, sample, changed, proof)


@each(where=lambda entry: "recovery" in entry["ways"] and not entry["policy"].get("requireHardwareKey"))
def test_a_released_vault_is_recovered_without_its_device_key(home, sample):
    copy_privately(sample.part("vaults"), home.path / "vaults/personal")
    home.run("recover", secret=sample.ways["recovery"], new=PASSWORD)
    expect_contents(home, sample, sample.contents, ("recovery", sample.ways["recovery"]))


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


def expect_read(found, sample):
    assert summary(found.contents.records, found.contents.documents) == sample.contents
    assert sample.entry["policy"].items() <= json.loads(found.policy).items()


@each(where=lambda entry: entry["deviceKey"] == "software")
def test_the_independent_reader_opens_a_released_vault_by_each_secret_that_it_can_be_given(sample):
    ways = [
        dict(zip(way.split("+"), map(typed, lines), strict=True))
        for way, lines in sample.ways.items()
        if set(way.split("+")) <= TYPED_KINDS
    ]
    if passkey := sample.entry.get("passkey"):
        ways.append({"webauthn": bytes.fromhex(passkey["output"])})
    assert ways
    for secrets in ways:
        vault = read_vault(sample.part("vaults"), sample.part("device"), secrets)
        expect_read(vault, sample)
        assert vault.is_current
        assert sorted(login.name for login in vault.logins) == sorted(sample.logins.values())
    for found, expected in zip(vault.header.enrolments, sample.entry["factors"], strict=True):
        assert (found.kind, found.label) == (expected["kind"], expected["label"])
        assert (found.loss is not None) == (expected["state"] == "invalidated")
        if found.kind == "pin":
            assert found.misses == json.loads(vault.policy)["pinTries"] - expected["triesLeft"]
            assert found.tie == tuple(sample.entry["tie"])


@each(where=lambda entry: "recovery" in entry["ways"])
def test_the_independent_reader_opens_a_released_vault_by_the_recovery_key_alone(sample):
    expect_read(rescue_vault(sample.part("vaults"), recovery_key(*sample.ways["recovery"])), sample)


@each("backups")
def test_the_independent_reader_opens_a_released_backup(sample):
    expect_read(read_backup(sample.folder.read_bytes(), recovery_key(*sample.ways["recovery"])), sample)
