"""Encrypted folders on a real ext4, as the kernel shows them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest

from EndToEnd.folders.folder_rig import ALICE, LETTER, SEAL, is_encrypted, is_readable, make_folder, prove, states
from EndToEnd.support.harness import PASSWORD, reopen, wait_until
from EndToEnd.support.login_machine import Machine, become


def test_rule_36_a_folder_follows_lock_and_unlock_and_outlives_a_screen_lock(alice, disk):
    folder = make_folder(alice, disk)
    assert alice.json("folder", "ls") == {"folders": [{"path": str(folder), "state": "unlocked"}]}
    [key] = alice.json("key", "ls")["keys"]
    assert (key["lifetime"], key["usedBy"]) == ("session", [str(folder)])

    alice.run("lock", "--screen")
    assert (alice.json("status")["state"], states(alice), is_readable(folder)) == (
        "locked",
        {"Private": "unlocked"},
        True,
    )
    alice.run("lock")
    assert not is_readable(folder) and states(alice) == {"Private": "locked"}
    reopen(alice)
    assert is_readable(folder)
    alice.run("lock")
    assert not disk.holds(LETTER)


def test_a_folder_that_is_made_while_the_vault_is_locked_is_left_locked(alice, disk):
    alice.run("lock")
    folder = disk.directory("Private", ALICE)
    prove(alice, "folder", "create", folder)
    assert (alice.json("status")["state"], states(alice)) == ("locked", {"Private": "locked"})
    reopen(alice)
    (folder / "letter").write_bytes(LETTER)


def test_rule_37_open_files_are_reported_and_named_and_the_folder_locks_once_they_are_closed(alice, disk):
    busy, idle = make_folder(alice, disk, "Busy"), make_folder(alice, disk, "Idle")
    with (busy / "letter").open() as letter:
        holder = subprocess.Popen([*become(ALICE), "sleep", "600"], stdin=letter)
    try:
        wait_until(
            lambda: (
                os.stat(f"/proc/{holder.pid}").st_uid == ALICE
                and os.path.samefile(f"/proc/{holder.pid}/exe", shutil.which("sleep"))
            )
        )
        message = alice.fails("failed", "lock")["message"]
        assert f'"sleep" (pid {holder.pid})' in message and str(busy / "letter") in message and "Idle" not in message
        assert (alice.json("status")["state"], states(alice)) == ("locked", {"Busy": "busy", "Idle": "locked"})
        assert not is_readable(idle)
    finally:
        holder.kill()
        holder.wait()
    wait_until(lambda: "letter" not in os.listdir(busy))
    assert states(alice) == {"Busy": "locked", "Idle": "locked"}


def test_rule_37_another_users_claim_on_the_key_is_not_called_locked(alice, disk, new_home):
    folder = make_folder(alice, disk)
    roots = new_home()
    roots.run("folder", "recover", folder, secret=alice.recovery_key)
    assert "another user" in alice.fails("failed", "lock")["message"]
    assert states(alice) == {"Private": "unlocked"} and is_readable(folder)
    roots.run("lock")
    assert states(alice) == {"Private": "locked"}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_rule_36_the_agents_end_locks_its_folders(alice, disk, how):
    folder = make_folder(alice, disk)
    alice.kill_agent(how)
    wait_until(lambda: "letter" not in os.listdir(folder))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_rule_36_a_folder_that_is_busy_when_the_agent_ends_locks_once_it_is_free(disk, vault, how):
    folder = make_folder(vault, disk)
    with (folder / "letter").open():
        vault.kill_agent(how)
    wait_until(lambda: "letter" not in os.listdir(folder))


def test_a_recovered_folder_locks_when_the_agent_is_killed(disk, vault):
    folder = make_folder(vault, disk)
    vault.run("agent", "stop")
    vault.run("folder", "recover", folder, secret=vault.recovery_key)
    vault.kill_agent(signal.SIGKILL)
    wait_until(lambda: "letter" not in os.listdir(folder))


def test_roots_lock_ends_what_root_has_recovered_of_another_users(home, disk):
    with contextlib.closing(Machine(home)) as machine:
        machine.start_agent()
        machine.alice.recovery_key = machine.alice.init()
        folder = make_folder(machine.alice, disk)
        machine.alice.run("lock")
        machine.root.run("folder", "recover", folder, secret=machine.alice.recovery_key)
        assert is_readable(folder)
        machine.root.run("lock")
        assert not is_readable(folder)


def test_rule_27_a_file_that_was_moved_out_still_opens_after_its_folder_is_decrypted(disk, vault, new_home):
    folder, loose = make_folder(vault, disk), disk.path / "loose"
    (folder / "letter").rename(loose)
    prove(vault, "folder", "decrypt", folder)
    assert loose.read_bytes() == LETTER
    vault.run("backup", backup := vault.scratch / "backup")
    vault.run("lock")
    with pytest.raises(OSError, match="key not available"):
        loose.read_bytes()
    restored = new_home()
    restored.run("restore", backup, secret=vault.recovery_key, new=PASSWORD)
    assert loose.read_bytes() == LETTER and states(restored) == {}


def test_encrypting_again_abandons_a_decryption_that_was_interrupted(disk, vault):
    folder = make_folder(vault, disk)
    (disk.directory(".mortise-decrypting-Private") / "letter").write_bytes(LETTER)
    prove(vault, "folder", "create", folder, "--move")
    assert is_readable(folder) and os.listdir(disk.path).count(".mortise-decrypting-Private") == 0


def test_rule_27_no_move_discards_what_an_earlier_one_has_left(disk, vault):
    folder = make_folder(vault, disk)
    (disk.directory(".mortise-encrypting-Private") / "late").write_bytes(LETTER)
    assert b".mortise-encrypting-Private" in prove(vault, "folder", "decrypt", folder, status=1).stderr
    assert is_encrypted(folder)


def test_restoring_a_backup_says_which_recovery_key_opens_the_folders(disk, vault, new_home):
    make_folder(vault, disk)
    vault.run("backup", backup := vault.scratch / "backup")
    assert b"factor add recovery" in new_home().run("restore", backup, secret=vault.recovery_key, new=PASSWORD).stderr


def test_rule_37_the_disk_and_the_recovery_key_are_enough(disk, vault, new_home):
    folder = make_folder(vault, disk)
    prove(vault, "rotate")
    assert str(folder) in vault.fails("refused", "destroy", "--yes")["message"]
    vault.run("destroy", "--yes", "--abandon-folders")
    assert not is_readable(folder) and states(vault) == {}

    other = new_home()
    others_key = other.init()
    other.run("destroy", "--yes")
    other.fails("wrongSecret", "folder", "recover", folder, secret=others_key)
    assert not is_readable(folder)
    other.run("folder", "recover", folder, secret=vault.recovery_key)
    assert is_readable(folder) and other.state() == "unenrolled"
    other.run("lock")
    assert not is_readable(folder)

    other.recovery_key = other.init()
    other.fails("notFound", "folder", "unlock", folder)
    assert other.json("folder", "recover", folder, secret=vault.recovery_key)["takenIn"]
    other.run("lock")
    assert not is_readable(folder)
    reopen(other)
    assert is_readable(folder)
    other.run("lock")
    other.run("folder", "recover", folder, secret=other.recovery_key)
    assert is_readable(folder)


def test_rule_37_a_new_recovery_key_reaches_each_folder_and_names_one_that_is_away(new_disk, vault):
    disk, stick = new_disk(), new_disk()
    here, away = make_folder(vault, disk, "Here"), make_folder(vault, stick, "Away")
    vault.run("lock")
    stick.unmount()
    assert states(vault) == {"Here": "locked", "Away": "absent"}
    old = vault.recovery_key
    replaced = prove(vault, "factor", "add", "recovery")
    vault.recovery_key = replaced.stdout.decode().strip()
    advice = replaced.stderr.decode()
    assert str(away) in advice and "old recovery key" in advice and str(here) not in advice

    def opens(folder, key):
        vault.run("lock")
        return vault.run("folder", "recover", folder, secret=key, status=None).returncode == 0

    assert (opens(here, old), opens(here, vault.recovery_key)) == (False, True)
    seal = os.getxattr(here, SEAL)
    vault.run("agent", "stop")
    stick.mount()
    reopen(vault)
    assert (opens(away, old), opens(away, vault.recovery_key)) == (False, True)
    os.removexattr(here, SEAL)
    reopen(vault)
    assert os.getxattr(here, SEAL) == seal


def test_a_folder_is_found_under_another_mount_point_and_after_a_move(disk, vault):
    make_folder(vault, disk)
    vault.run("lock")
    disk.unmount()
    reopen(vault)
    disk.mount(disk.path.with_name("else where"))
    folder = disk.path / "Private"
    assert not is_readable(folder)
    vault.run("folder", "unlock", folder)
    assert is_readable(folder)

    moved = folder.rename(disk.path / "Moved")
    assert states(vault) == {"Private": "absent"}
    vault.run("lock")
    assert not is_readable(moved)
    reopen(vault)
    vault.run("folder", "unlock", moved)
    assert states(vault) == {"Moved": "unlocked"} and vault.json("key", "ls")["keys"][0]["usedBy"] == [str(moved)]


def test_a_path_that_is_swapped_for_a_link_is_not_acted_on(alice, disk):
    folder = make_folder(alice, disk)
    roots = disk.directory("roots")
    alice.run("lock")
    folder.rename(disk.path / "aside")
    folder.symlink_to(roots)
    prove(alice, "factor", "add", "recovery")
    alice.run("unlock", secret=PASSWORD)
    assert os.listxattr(roots) == [] and states(alice) == {"Private": "absent"}


def test_rule_35_a_restored_vault_opens_its_folders(disk, vault, new_home):
    folder = make_folder(vault, disk)
    backup = vault.scratch / "backup"
    vault.run("backup", backup)
    vault.run("agent", "stop")
    other = new_home()
    other.run("restore", backup, secret=vault.recovery_key, new=PASSWORD)
    assert is_readable(folder) and states(other) == {"Private": "unlocked"}


def test_a_folders_key_is_not_removed_by_a_slip_and_factor_remove_says_how_to_rekey(disk, vault):
    folder = make_folder(vault, disk)
    [name] = [key["name"] for key in vault.json("key", "ls")["keys"]]
    assert prove(vault, "key", "rm", name, status=10)
    prove(vault, "factor", "add", "pin", new="480617")
    assert b"folder decrypt" in prove(vault, "factor", "remove", "pin").stderr
    prove(vault, "key", "rm", name, "--force")
    assert states(vault) == {} and not is_readable(folder)
    prove(vault, "key", "undo", name)
    assert is_readable(folder)


def test_what_was_moved_out_of_a_folder_still_opens_after_that_is_decrypted(disk, vault):
    folder = make_folder(vault, disk)
    (folder / "part").mkdir()
    (folder / "part/letter").write_bytes(LETTER)
    part = (folder / "part").rename(disk.path / "part")
    vault.run("folder", "unlock", part)
    assert states(vault) == {"Private": "unlocked"}
    prove(vault, "folder", "decrypt", folder)
    assert states(vault) == {} and vault.json("key", "ls")["keys"][0]["usedBy"] == []
    vault.run("folder", "unlock", part)
    assert is_readable(part)


def test_bad_input_changes_nothing(alice, disk, new_disk):
    done = make_folder(alice, disk)
    full, roots = disk.directory("full", ALICE), disk.directory("roots")
    (full / "file").touch()
    inner = disk.directory("Private/inner", ALICE)
    (disk.path / "link").symlink_to(roots)
    plain = new_disk(features="^encrypt").directory("plain", ALICE)
    keys = alice.json("key", "ls")
    for command, path, code, words in [
        ("create", disk.path / "missing", "badInput", "no directory"),
        ("create", full / "file", "badInput", "not a directory"),
        ("create", full, "badInput", "--move"),
        ("create", done, "badInput", "encrypted already"),
        ("create", inner, "badInput", "encrypted already"),
        ("create", disk.path / "link", "badInput", "another user's"),
        ("create", roots, "badInput", "another user's"),
        ("create", plain, "unavailable", "sudo tune2fs -O encrypt /dev/loop"),
        ("decrypt", full, "badInput", "not a folder"),
        ("decrypt", inner, "badInput", "inside"),
    ]:
        assert words in json.dumps(alice.fails(code, "folder", command, path, secret=PASSWORD)), path
    empty = disk.directory("empty", ALICE)
    alice.fails("wrongSecret", "folder", "create", empty, secret="not the password")
    assert alice.json("key", "ls") == keys and not any(map(is_encrypted, [full, roots, empty]))


def test_rule_37_no_folder_may_hold_the_vault(disk, home):
    top = disk.directory("top")
    home.path = top / "state"
    home.environment["MORTISE_HOME"] = str(home.path)
    home.recovery_key = home.init()
    alias = disk.directory("alias")
    subprocess.run(["mount", "-n", "--bind", disk.path, alias], check=True)
    for path in [top, alias / "top", home.path / "device", home.path / "vaults"]:
        assert (
            "holds the vault" in home.fails("refused", "folder", "create", path, "--move", secret=PASSWORD)["message"]
        )
    subprocess.run(["umount", "-n", alias], check=True)


def test_doctor_looks_at_each_folder(disk, vault):
    folder = make_folder(vault, disk)
    assert f'"{folder}" is unlocked' in vault.run("doctor").stdout.decode()
    shutil.rmtree(folder)
    assert f'"{folder}" is absent' in vault.run("doctor").stdout.decode()
