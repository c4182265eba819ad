"""The independent reader opens a vault by each sort of way that a policy can have."""

import contextlib
import itertools
import time

import pytest

from EndToEnd.plugins.plugin_rig import install, proven, set_ways, unlocks
from EndToEnd.stored_format.device_secrets import key_file, rolling_token, security_key
from EndToEnd.stored_format.reader_rig import read
from EndToEnd.stored_format.rolling_token import plugged_token
from EndToEnd.support.harness import PASSWORD, ROOT, SoftKey
from Reader import WrongSecret, read_backup, recovery_key, rescue_vault

RECORDS = {"mail": {"password": b"hunter2"}}
TOKEN_KEY = b"the token's key"


@pytest.fixture
def vault(vault):
    vault.run("put", "mail", input=b"hunter2")
    return vault


def add_key_file(vault, label):
    contents = label.encode() * 32
    install(vault, ROOT / "examples/keyfile/mortise-factor-keyfile", "keyfile")
    proven(vault, "factor", "add", "keyfile", "--label", label, "--option", f"path={vault.file(contents)}")
    return key_file(contents)


def add_security_key(vault, label):
    with contextlib.closing(SoftKey(vault.key_sockets[0], "--state", vault.scratch / label)):
        proven(vault, "factor", "add", "fido2", "--label", label)
    return security_key(vault.scratch / label)


def test_it_opens_a_threshold_by_each_choice_and_a_backup_by_each_spare_pair(vault):
    keys, stick = {label: add_security_key(vault, label) for label in "abc"}, add_key_file(vault, "stick")
    any_two = {"any": 2, "of": ["fido2", "fido2", "keyfile"]}
    set_ways(vault, "*", any_two, "keyfile+fido2+fido2", recoverWith=["fido2+fido2"])
    ids, backup = {label: vault.factor(label)["id"] for label in keys}, vault.run("backup", "-").stdout

    for pair in itertools.combinations(keys, 2):
        both = [keys[label] for label in pair]
        found = [read(vault, fido2=both), read(vault, fido2=both, keyfile=stick)]
        found += [read_backup(backup, {"fido2": both}), rescue_vault(vault.database.parent, {"fido2": both})]
        assert [each.contents.records for each in found] == [RECORDS] * 4
    assert read_backup(backup, recovery_key(vault.recovery_key)).spare_ways == ["fido2+fido2"]

    found = read(vault, fido2=keys["a"], keyfile=stick)
    choices = [":".join(sorted([ids["a"], ids[other]])) for other in "bc"]
    repeating = {f"{way}:{choice}" for way in ["fido2+fido2", "fido2+fido2+keyfile"] for choice in choices}
    assert (found.contents.records, found.share_names[ids["a"]]) == (RECORDS, {"fido2+keyfile", *repeating})

    for too_few in [{"fido2": keys["a"]}, {"fido2": [keys["a"]] * 2}, {"keyfile": stick}]:
        with pytest.raises(WrongSecret, match="is no way"):
            read(vault, **too_few)
    for no_spare_way in [{"fido2": keys["a"]}, {"fido2": keys["a"], "keyfile": stick}]:
        with pytest.raises(WrongSecret):
            read_backup(backup, no_spare_way)


def test_it_opens_timed_and_unattended_ways_as_plain_ones_and_reads_what_limits_them(vault):
    stick, marker = add_key_file(vault, "stick"), vault.database.with_name("unattended")
    set_ways(vault, "password", {"way": "keyfile", "within": "3d"})
    assert read(vault).header.since_baseline is None
    start = int(time.time() * 1000)
    assert unlocks(vault, "password", PASSWORD)
    found = read(vault, keyfile=stick)
    assert start <= found.header.since_baseline.given_at <= time.time() * 1000
    assert (found.contents.records, found.header.since_baseline.lapse, marker.exists()) == (RECORDS, None, False)

    set_ways(vault, "password", {"way": "keyfile", "unattended": True})
    assert (read(vault, keyfile=stick).contents.records, marker.read_bytes()) == (RECORDS, b"")
    vault.run("lock")
    assert not marker.exists()


def test_it_follows_a_state_that_changes_in_the_header_and_in_the_rescue(vault):
    install(vault, ROOT / "examples/rolling/mortise-factor-rolling", "rolling")
    way, socket, seen = {"rolling": rolling_token(TOKEN_KEY)}, vault.scratch / "token", []
    with plugged_token(socket, TOKEN_KEY):
        proven(vault, "factor", "add", "rolling", "--option", f"token={socket}")
        set_ways(vault, "*", recoverWith=["rolling"])
        for _ in range(2):
            seen.append(read(vault, **way))
            assert unlocks(vault, "rolling")
    seen.append(read(vault, **way))

    enrolments = [each.header.enrolments[-1] for each in seen]
    # Enrolling tries the factor out, which already moves it on.
    assert [each.kind for each in seen[0].header.enrolments if each.has_changing_state] == ["rolling"]
    assert len({each.state for each in enrolments}) == 3
    assert len({(each.header.anchor, each.key_id) for each in seen}) == 1
    assert rescue_vault(vault.database.parent, way).contents.records == RECORDS
    assert read_backup(vault.run("backup", "-").stdout, way).contents.records == RECORDS
