"""The independent reader opens what any released Mortise has stored."""

import json
from datetime import datetime

import pytest

from EndToEnd.stored_format.device_secrets import key_file, rolling_token, security_key
from EndToEnd.stored_format.released_extras import expect_extras_read
from EndToEnd.stored_format.released_rig import TOKEN_KEY, copy_privately, summary
from EndToEnd.stored_format.released_samples import each, without_ssh_keys
from Reader import open_folder_seal, read_backup, read_vault, recovery_key, rescue_vault, typed
from Reader.folders import folder_identifier

TYPED_KINDS = {"password", "passcode", "pin"}


@pytest.fixture
def folders(sample, tmp_path):
    """The vault's folder, and the device's."""
    for part in ["vaults", "device"]:
        copy_privately(sample.part(part), tmp_path / part)
    return tmp_path / "vaults", tmp_path / "device"


def devices(sample):
    """By label, what each factor gives that can be worked out with no plugin."""
    things, found = sample.belongings, {"token": rolling_token(TOKEN_KEY)}
    if things.exists():
        found["stick"] = key_file((things / "keyfile").read_bytes())
        found["tap-key"] = security_key(things / "tap-key.json")
        found["pin-key"] = found["verifying-key"] = security_key(things / "pin-key.json")
    if passkey := sample.entry.get("passkey"):
        found["passkey"] = bytes.fromhex(passkey["output"])
    return found


def secrets_of(sample, way):
    """None for a way with a factor that only its plugin can work."""
    kinds = {factor["label"]: factor["kind"] for factor in sample.entry["factors"]}
    known, lines, secrets = devices(sample), list(sample.ways[way]), {}
    # A key's PIN comes before what is typed, and is no part of a secret.
    for name in reversed(way.split("+")):
        if name in TYPED_KINDS:
            secrets[name] = typed(lines.pop())
        elif name == "recovery":
            secrets[name] = recovery_key(lines.pop())
        elif name in known:
            secrets.setdefault(kinds[name], []).append(known[name])
        else:
            return None
    return secrets


def ways_without_the_device_key(sample):
    known = devices(sample)
    spares = {"fido2+fido2": {"fido2": [known.get("tap-key"), known.get("verifying-key")]}}
    spares["rolling"] = {"rolling": known["token"]}
    return [recovery_key(*sample.ways["recovery"]), *(spares[way] for way in sample.entry.get("spareWays", []))]


def expect_read(found, sample):
    assert summary(without_ssh_keys(found.contents.records), found.contents.documents) == sample.contents
    assert sample.entry["policy"].items() <= json.loads(found.policy).items()
    expect_extras_read(found.contents, sample.entry)


def expect_header(header, sample, policy):
    for found, expected in zip(header.enrolments, sample.entry["factors"], strict=True):
        assert (found.kind, found.label) == (expected["kind"], expected["label"])
        assert (found.loss is not None) == (expected["state"] == "invalidated")
        assert found.has_changing_state == (found.kind == "rolling")
        if found.kind == "pin":
            assert found.tie == tuple(sample.entry["tie"])
            assert found.misses == policy["pinTries"] - expected["triesLeft"]
    if "timedWay" in sample.entry:
        seconds = header.since_baseline.given_at / 1000 - datetime.fromisoformat(sample.entry["madeAt"]).timestamp()
        assert 0 <= seconds < 600
    if known := sample.entry.get("authority"):
        keys = [*header.membership.former_keys, header.membership.address.authority_key]
        assert [key.hex() for key in keys] == [*known.get("formerKeys", []), known["key"]]


@each(where=lambda entry: entry["deviceKey"] == "software")
def test_it_opens_a_released_vault_by_each_secret_that_it_can_be_given(sample, folders):
    ways = [secrets for way in sample.ways if (secrets := secrets_of(sample, way))]
    assert ways
    for secrets in ways:
        vault = read_vault(*folders, secrets)
        expect_read(vault, sample)
        assert vault.is_current and vault.format == vault.header.format == int(sample.version)
        assert sorted(login.name for login in vault.logins) == sorted(sample.logins.values())
    expect_header(vault.header, sample, json.loads(vault.policy))


@each(where=lambda entry: "recovery" in entry["ways"])
def test_it_opens_a_released_vault_by_the_recovery_key_or_a_spare_way_alone(sample, folders):
    for way in ways_without_the_device_key(sample):
        expect_read(rescue_vault(folders[0], way), sample)


@each("backups")
def test_it_opens_a_released_backup_by_the_recovery_key_and_each_spare_way(sample):
    for way in ways_without_the_device_key(sample):
        backup = read_backup(sample.folder.read_bytes(), way)
        expect_read(backup, sample)
        assert backup.is_keyed and backup.spare_ways == list(sample.entry.get("spareWays", []))


@each(where=lambda entry: "folder" in entry)
def test_it_opens_a_released_folders_seal_by_the_recovery_key_alone(sample):
    folder = sample.entry["folder"]
    key = open_folder_seal(bytes.fromhex(folder["seal"]), recovery_key(*sample.ways["recovery"]))
    assert (key.hex(), folder_identifier(key).hex()) == (folder["key"], folder["identifier"])
