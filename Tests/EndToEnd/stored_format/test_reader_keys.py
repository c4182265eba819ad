"""The independent reader reads named keys, and finds the keys of folders and disks."""

import os

import pytest

from EndToEnd.disks.test_disks import Volume
from EndToEnd.folders.folder_rig import SEAL, make_folder, prove
from EndToEnd.stored_format.reader_rig import former, read, read_every_copy
from Reader import NamedKey, WrongSecret, disk_key_id, open_folder_seal, recovery_key


def create(vault, name, lifetime):
    vault.run("key", "create", name, "--lifetime", lifetime)
    return NamedKey(prove(vault, "key", "get", name).stdout, lifetime)


def test_it_reads_named_keys_and_their_history_apart_from_records(vault):
    vault.run("put", "notes", input=b"a record")
    removed = create(vault, "notes", "session")
    prove(vault, "key", "rm", "notes")
    lifetimes = {"notes": "unlocked", "caf\u00e9": "session", "signing": "fresh"}
    keys = {name: create(vault, name, lifetime) for name, lifetime in lifetimes.items()}
    prove(vault, "rotate")
    for found in read_every_copy(vault):
        assert (found.keys, found.records) == (keys, {"notes": {"password": b"a record"}})
        assert (former(found.former_keys["notes"]), found.former_records) == ([(removed, True)], {})


def test_it_opens_a_folders_seal_by_the_recovery_key_alone_and_reads_its_location(disk, vault):
    folder = make_folder(vault, disk)
    seal = os.getxattr(folder, SEAL)
    [listed] = vault.json("key", "ls")["keys"]
    key = open_folder_seal(seal, recovery_key(vault.recovery_key))
    assert key == vault.run("key", "get", listed["name"]).stdout
    with pytest.raises(WrongSecret):
        open_folder_seal(seal, bytes(32))

    file_system = os.statvfs(folder).f_fsid.to_bytes(16, "little")
    location = bytes.fromhex(listed["name"].rpartition("/")[2]), file_system, "/Private", str(folder)
    for found in read_every_copy(vault):
        assert found.keys == {listed["name"]: NamedKey(key, "session", str(folder), location)}
    prove(vault, "folder", "decrypt", folder)
    assert read(vault).contents.keys == {listed["name"]: NamedKey(key, "session", "", location)}


def test_it_finds_the_key_that_a_disks_token_names(vault):
    volume = Volume(vault)
    volume.enroll(vault)
    uuid, [token] = volume.cryptsetup("luksUUID").stdout.decode().strip(), volume.header["tokens"].values()
    found = read(vault).contents.keys[f"mortise/disk/{uuid}"]
    assert (disk_key_id(found.key), found.location, volume.path in found.used_by) == (token["mortise-key"], None, True)
    opening = ["open", "--test-passphrase", "--disable-external-tokens", "--key-file", vault.file(found.key)]
    volume.cryptsetup(*opening, "--key-slot", *token["keyslots"])
