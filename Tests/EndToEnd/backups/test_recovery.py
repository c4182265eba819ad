"""Recovering, backing up, restoring, putting back an older copy, and destroying."""

import random
import re
import shutil
from pathlib import Path

import pytest

from EndToEnd.faults.fault_stages import key_id
from EndToEnd.plugins.plugin_rig import install
from EndToEnd.support.harness import PASSWORD, PIN, ROOT

NEW = "a different password"
VALUE = random.Random(1).randbytes(200_000)


@pytest.fixture
def vault(vault):
    vault.run("put", "mail", input=VALUE)
    return vault


@pytest.fixture
def backup(vault):
    vault.run("backup", vault.scratch / "backup")
    return vault.scratch / "backup"


def add_pin(vault):
    vault.run("factor", "add", "pin", "--with", "recovery", secret=vault.recovery_key, new=PIN)


def test_recover_on_the_same_device_keeps_the_other_factors(vault):
    add_pin(vault)
    vault.run("lock")
    vault.run("recover", secret=vault.recovery_key, new=NEW)
    assert vault.get("mail") == VALUE
    vault.fails("wrongSecret", "unlock", secret=PASSWORD)
    vault.run("unlock", secret=NEW)
    vault.run("unlock", "--with", "pin", secret=PIN)


def test_recover_opens_a_copied_vault_and_names_what_it_drops(vault, new_home):
    add_pin(vault)
    other = new_home()
    vault.copy("vaults", to=other)
    other.fails("unavailable", "unlock", secret=PASSWORD)
    other.fails("refused", "recover", secret=vault.recovery_key, new="short")
    assert b"pin" in other.run("recover", secret=vault.recovery_key, new=NEW).stderr
    assert other.get("mail") == VALUE
    assert other.kinds() == ["password", "recovery"]

    other.run("agent", "stop")
    other.run("unlock", secret=NEW)
    other.run("unlock", "--with", "recovery", secret=vault.recovery_key)
    assert other.json("status")["reason"] is None


@pytest.mark.parametrize("loss", ["a new machine", "a cleared TPM"])
def test_rule_30_recover_keeps_a_security_key_and_a_plugin_that_are_not_at_hand(home, plug_key, chip, loss):
    if loss == "a cleared TPM":
        home.environment["MORTISE_TPM"] = chip.tcti
    key, stick = plug_key(), Path(home.file(VALUE[:32]))
    recovery_key = home.init(unlockWith=["fido2+password", "keyfile"])
    install(home, ROOT / "examples/keyfile/mortise-factor-keyfile", "keyfile")
    home.run("factor", "add", "keyfile", "--label", "stick", "--option", f"path={stick}", secret=PASSWORD)
    home.run("put", "mail", input=VALUE)
    home.run("agent", "stop")
    former_key_id = key_id(home)
    key.control("unplug")
    away = stick.rename(home.scratch / "away")
    if loss == "a cleared TPM":
        chip.tool("clear")
    else:
        shutil.rmtree(home.path / "device")

    told = home.run("recover", secret=recovery_key, new=NEW).stderr.decode()
    assert re.search(r'kept.*: fido2 \w+ \("Security key"\), keyfile \w+ \("stick"\)', told)
    assert "--drop-factors" in told
    home.run("agent", "stop")
    assert key_id(home) != former_key_id
    key.control("plug")
    away.rename(stick)
    for way in ["stick", "fido2+password"]:
        home.run("lock")
        home.run("unlock", "--with", way, secret=NEW)
        assert home.get("mail") == VALUE


@pytest.mark.parametrize("has_device_key", [True, False])
def test_rule_30_recover_can_drop_the_factors_of_an_old_folder(vault, plug_key, has_device_key):
    plug_key()
    vault.run("factor", "add", "fido2", "--label", "lost", secret=PASSWORD)
    vault.run("agent", "stop")
    if not has_device_key:
        shutil.rmtree(vault.path / "device")
    assert b'"lost"' in vault.run("recover", "--drop-factors", secret=vault.recovery_key, new=NEW).stderr
    assert vault.kinds() == ["password", "recovery"] and vault.get("mail") == VALUE
    vault.fails("unavailable", "unlock", "--with", "fido2")


def test_a_backup_restores_records_and_policy_but_no_other_factor(vault, new_home):
    add_pin(vault)
    other = new_home()
    restored = other.run("restore", "-", input=vault.run("backup", "-").stdout, secret=vault.recovery_key, new=NEW)
    assert b"mortise factor add" in restored.stderr
    assert other.get("mail") == VALUE
    assert other.json("policy", "show") == vault.json("policy", "show")
    assert other.kinds() == ["password", "recovery"]
    other.run("agent", "stop")
    other.fails("wrongSecret", "unlock", secret=PASSWORD)
    other.run("unlock", secret=NEW)
    other.run("unlock", "--with", "recovery", secret=vault.recovery_key)


def test_a_backup_opens_with_the_recovery_key_of_its_day(vault, backup):
    newer = vault.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    vault.run("destroy", "--yes")
    vault.fails("wrongSecret", "restore", backup, secret=newer, new=NEW)
    vault.run("restore", backup, secret=vault.recovery_key, new=NEW)
    assert vault.get("mail") == VALUE


def test_a_backup_is_private_and_replaces_only_a_backup(vault, backup):
    first = backup.read_bytes()
    vault.run("backup", backup)
    assert backup.read_bytes() != first
    assert backup.stat().st_mode & 0o777 == 0o600
    thesis = vault.scratch / "thesis"
    thesis.write_text("four years of work")
    vault.fails("badInput", "backup", thesis)
    assert thesis.read_text() == "four years of work"


@pytest.mark.parametrize("harm", ["empty", "cut in half", "a byte short", "a byte long", "a bit flipped"])
def test_a_damaged_backup_restores_nothing(vault, backup, new_home, harm):
    whole, other = backup.read_bytes(), new_home()
    middle = len(whole) // 2
    contents, code = {
        "empty": (b"", "badInput"),
        "cut in half": (whole[:middle], "damaged"),
        "a byte short": (whole[:-1], "damaged"),
        "a byte long": (whole + b"\0", "damaged"),
        "a bit flipped": (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
    }[harm]
    other.fails(code, "restore", other.file(contents), secret=vault.recovery_key, new=NEW)
    assert other.state() == "unenrolled"
    assert other.files("vaults") == other.files("device") == {}


def test_an_older_copy_warns_drops_the_pin_and_opens_only_with_a_proof(vault, new_home, plug_key):
    plug_key()
    add_pin(vault)
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    old = new_home()
    vault.copy("vaults", to=old)
    vault.run("rotate", secret=PASSWORD)
    old.copy("vaults", to=vault)

    assert "older copy" in vault.json("status")["reason"]
    vault.fails("unavailable", "unlock", "--with", "pin", secret=PIN)
    vault.fails("refused", "unlock", "--with", "fido2")
    assert b"older copy" in vault.run("unlock", secret=PASSWORD).stderr
    assert vault.get("mail") == VALUE

    vault.run("agent", "stop")
    assert b"older copy" not in vault.run("unlock", "--with", "fido2").stderr
    vault.fails("unavailable", "unlock", "--with", "pin", secret=PIN)


def test_the_newest_copy_can_be_put_back_after_a_look_at_an_older_one(vault, new_home):
    old, newest = new_home(), new_home()
    vault.copy("vaults", to=old)
    add_pin(vault)
    vault.copy("vaults", to=newest)
    old.copy("vaults", to=vault)
    assert "older copy" in vault.json("status")["reason"]
    newest.copy("vaults", to=vault)
    assert vault.json("status")["reason"] is None
    vault.run("unlock", "--with", "pin", secret=PIN)


def test_destroy_without_yes_only_says_what_would_be_lost(vault):
    error = vault.fails("badInput", "destroy")
    assert "1 record" in error["message"] and "--yes" in error["hint"]
    assert vault.get("mail") == VALUE


def test_destroy_leaves_no_file_and_makes_copies_useless_without_the_recovery_key(vault, new_home):
    copy = new_home()
    vault.copy("vaults", to=copy)
    vault.run("unlock", secret=PASSWORD)
    vault.run("destroy", "--yes")
    assert vault.files("vaults") == vault.files("device") == {}
    vault.run("get", "mail", status=6)
    copy.copy("vaults", to=vault)
    vault.fails("unavailable", "unlock", secret=PASSWORD)


def test_a_new_vault_after_destroy_starts_empty(vault):
    vault.run("destroy", "--yes")
    vault.init()
    assert vault.run("ls").stdout == b""
    vault.fails("wrongSecret", "unlock", "--with", "recovery", secret=vault.recovery_key)


def test_an_erasure_that_was_cut_short_is_finished_at_the_next_start(vault):
    vault.kill_agent()
    vault.database.with_name("tombstone").touch()
    assert vault.state() == "unenrolled"
    assert vault.files("vaults") == vault.files("device") == {}


def test_a_backup_replaces_one_of_its_own_vault_but_never_another_vaults(vault, new_home):
    backup = vault.scratch / "kept"
    vault.run("backup", backup)
    key = vault.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    vault.run("backup", backup)
    contents = backup.read_bytes()
    other = new_home()
    other.init()
    assert "another vault" in other.fails("badInput", "backup", backup)["message"]
    assert backup.read_bytes() == contents
    other.run("destroy", "--yes")
    other.run("restore", backup, secret=key, new=PASSWORD)
    other.run("backup", backup)


def test_rule_26_recover_makes_no_software_key_in_place_of_a_tpm_unless_that_is_agreed(vault, new_home):
    other = new_home()
    vault.copy("vaults", to=other)
    other.environment["MORTISE_TPM"] = "swtpm:path=" + str(other.scratch / "tpm")
    assert "TPM" in other.fails("unavailable", "recover", secret=vault.recovery_key, new=PASSWORD)["message"]
    assert other.files("device") == {}
    other.run("recover", "--software-key", secret=vault.recovery_key, new=PASSWORD)
