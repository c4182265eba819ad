"""Backups that happen and open: while locked, dated, verified, and never over one that has more."""

import configparser
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from EndToEnd.support.harness import PASSWORD, ROOT, Home, need_root


@pytest.fixture
def vault(vault):
    vault.run("put", "mail", input=b"first")
    vault.run("doc", "put", "scan", input=bytes(100_000))
    return vault


@pytest.fixture
def folder(home):
    (folder := home.scratch / "backups").mkdir()
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def spoil(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def back_up(vault, folder, *options):
    return vault.json("backup", "--into", folder, *options)


def backup_notes(vault):
    findings = vault.json("doctor")["findings"]
    return [each["message"] for each in findings if each["level"] != "ok" and "mortise backup" in (each["hint"] or "")]


class Wrapped(Home):
    """The same home, whose commands run behind a shell script in namespaces of their own."""

    def __init__(self, home, script):
        need_root("make namespaces")
        super().__init__(home.path)
        self.environment |= home.environment | {"PATH": "/usr/bin:/bin"}
        self.script = script

    def command(self, *arguments, **secrets):
        wrapper = ["unshare", "--mount", "--uts", "sh", "-ec", f'{self.script}; exec "$@"', self.path]
        return wrapper + super().command(*arguments, **secrets)


def test_rule_28_a_locked_vault_is_backed_up_with_its_history(vault, folder, new_home):
    vault.run("put", "mail", input=b"second")
    vault.run("agent", "stop")
    assert vault.json("backup", folder / "b") == {"records": 1, "documents": 1}
    assert vault.state() == "locked"
    other = new_home()
    assert other.json("backup", "--verify", folder / "b", secret=vault.recovery_key) == {"records": 1, "documents": 1}
    assert other.state() == "unenrolled"
    other.run("restore", folder / "b", secret=vault.recovery_key, new=PASSWORD)
    assert (other.get("mail"), other.get("mail", "--previous", "1")) == (b"second", b"first")


def test_verify_needs_the_right_key_and_finds_damage(vault, folder, new_home):
    vault.run("backup", backup := folder / "b")
    vault.fails("inputNeeded", "backup", "--verify", backup)
    vault.fails("wrongSecret", "backup", "--verify", backup, secret=new_home().init())
    vault.fails("damaged", "backup", "--verify", vault.file(backup.read_bytes()[:-1]), secret=vault.recovery_key)
    spoil(backup)
    vault.fails("damaged", "backup", "--verify", backup, secret=vault.recovery_key)


def test_a_backup_is_asked_for_in_one_of_three_forms(vault, folder):
    for line in ("", "a --into b", "a --keep 2", "--into b --keep 0", "--into=", "--verify", "--verify --into b", "."):
        vault.fails("badInput", "backup", *line.split(), cwd=folder)
    assert contents(folder) == {}


@pytest.mark.parametrize("twin", ["older", "restored", "cut short"])
def test_rule_28_a_backup_that_the_vault_does_not_descend_from_is_kept(vault, folder, new_home, twin):
    other, backup = new_home(), folder / "b"
    vault.run("backup", backup)
    if twin == "restored":
        other.run("restore", backup, secret=vault.recovery_key, new=PASSWORD)
    else:
        for part in ("vaults", "device"):
            vault.copy(part, to=other)
        vault.run("unlock", secret=PASSWORD)
    vault.run("put", "bank", input=b"only in the newer")
    vault.run("backup", backup)
    assert contents(folder).keys() == {"b"}
    dated = Path(back_up(vault, folder / "dated")["file"])
    if twin == "cut short":
        os.truncate(backup, 20)
    newer = backup.read_bytes()

    assert Path(other.json("backup", backup)["kept"]).read_bytes() == newer
    assert "kept" not in other.json("backup", backup)
    assert back_up(other, dated.parent, "--keep", "1")["removed"] == [] and dated.exists()


def test_dated_backups_are_made_after_changes_and_the_newest_are_kept(vault, folder, new_home):
    stranger = new_home()
    stranger.init()
    back_up(stranger, folder)
    vault.run("backup", folder / "by hand.backup")
    (folder / "mortise-2001-01-01T000000Z.backup").write_text("no backup")
    others, made = contents(folder), []
    for number in range(12):
        vault.run("put", "mail", input=b"%d" % number)
        made.append(Path(back_up(vault, folder)["file"]).name)
    assert contents(folder).keys() == {*made[2:], *others}

    vault.run("agent", "stop")
    vault.run("unlock", secret=PASSWORD)
    assert not back_up(vault, folder, "--keep", "2")["written"]
    assert contents(folder).keys() == {*made[-2:], *others} and others.items() <= contents(folder).items()

    key = vault.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    vault.run("backup", "--verify", back_up(vault, folder)["file"], secret=key)


def test_a_dated_backup_that_has_rotted_is_made_anew_and_an_abandoned_draft_goes(vault, folder):
    spoil(first := Path(back_up(vault, folder)["file"]))
    os.utime(shutil.copy(first, folder / ".mortise-draft"), (0, 0))
    second = Path(back_up(vault, folder, "--keep", "1")["file"])
    assert list(folder.iterdir()) == [second] != [first]
    vault.run("backup", "--verify", second, secret=vault.recovery_key)


def test_rule_28_a_damaged_vaults_backup_replaces_and_prunes_nothing(vault, folder):
    vault.run("backup", folder / "b")
    back_up(vault, folder)
    vault.run("put", "mail", input=b"second")
    back_up(vault, folder)
    vault.run("agent", "stop")
    whole, time = contents(folder), vault.json("status")["lastBackup"]
    [document] = vault.files("vaults/personal/documents")
    spoil(document)
    for line in ([folder / "b"], [folder / "b"], [folder / "new"], ["--into", folder, "--keep", "1"]):
        assert ".partial" in vault.fails("damaged", "backup", *line)["message"]
    added = contents(folder).keys() - whole.keys()
    assert whole.items() <= contents(folder).items() and len(added) == 4 and all(".partial" in name for name in added)
    assert vault.json("status")["lastBackup"] == time


def test_init_status_and_doctor_say_when_there_is_no_backup_or_an_old_one(home, folder):
    assert b"has no backup" in home.run("init", "--policy", home.policy(), new=PASSWORD).stderr
    home.run("backup", "/dev/null")
    assert home.json("status")["lastBackup"] is None and b"has no backup" in home.run("status").stdout
    assert backup_notes(home) == ["The vault has no backup since it was made, restored or given a new recovery key."]
    home.run("backup", folder / "b")
    assert home.json("status")["lastBackup"] and backup_notes(home) == []

    def notes_after(days):
        home.run("agent", "stop")
        [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        later = {"LD_PRELOAD": str(library), "FAKETIME": f"+{days}d", "DONT_FAKE_MONOTONIC": "1"}
        # The agent that this starts lives in the future.
        subprocess.run(home.command("lock"), env=home.environment | later, check=True)
        return backup_notes(home)

    assert (notes_after(8), notes_after(31)) == ([], ["The last backup is 31 days old."])
    home.run("unlock", secret=PASSWORD)
    home.run("put", "mail", input=b"value")
    assert notes_after(8) == ["The last backup is 8 days old, and the vault has changed since."]
    assert b"8 days old" in home.run("status").stdout


def test_the_timer_runs_a_backup_of_a_locked_vault(vault):
    prefix = vault.scratch / "prefix"
    subprocess.run(["make", "-C", ROOT, "install", f"PREFIX={prefix}"], check=True, capture_output=True)
    timer = prefix / "lib/systemd/user/mortise-backup.timer"
    verdict = subprocess.run(["systemd-analyze", "verify", timer], capture_output=True, text=True)
    assert verdict.returncode == 0 and "mortise" not in verdict.stdout + verdict.stderr, verdict
    unit = configparser.RawConfigParser()
    unit.read(timer.with_suffix(".service"))
    vault.run("agent", "stop")
    command = shlex.split(unit["Service"]["ExecStart"].replace("%h", str(vault.scratch)))
    subprocess.run(command, env=vault.environment, check=True)
    [backup] = (vault.scratch / "mortise-backups").iterdir()
    vault.run("backup", "--verify", backup, secret=vault.recovery_key)


@pytest.mark.parametrize("end", ["stopped", "killed"])
def test_rule_28_a_backup_is_made_when_the_whole_home_is_read_only(vault, folder, new_home, end):
    vault.run("agent", "stop") if end == "stopped" else vault.kill_agent()
    frozen = Wrapped(vault, 'mount -n --bind -o ro "$0" "$0"')
    assert "mortise backup" in frozen.fails("unavailable", "ls")["hint"]
    for _ in range(2):
        frozen.run("backup", folder / "b")
    assert [back_up(frozen, folder)["written"] for _ in range(2)] == [True, False]
    assert len(contents(folder)) == 2 and frozen.state() == "unavailable"
    other = new_home()
    other.run("restore", folder / "b", secret=vault.recovery_key, new=PASSWORD)
    assert (other.get("mail"), other.run("doc", "get", "scan").stdout) == (b"first", bytes(100_000))


def test_a_second_machine_with_the_same_home_names_the_first_and_disturbs_nothing(vault):
    # Another machine sees the socket's file, but nothing listens there.
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(vault.scratch / "dead"))
    second = Wrapped(vault, f'hostname second; mount -n --bind {vault.scratch}/dead "$0/agent.sock"')
    error = str(second.fails("unavailable", "ls"))
    assert socket.gethostname() in error and "agent stop" in error and "recover" not in error
    assert vault.get("mail") == b"first"


def test_a_second_machine_with_another_tpm_is_told_what_recovering_would_do(bound, new_chip):
    first = bound.environment["MORTISE_TPM"]
    bound.run("agent", "stop")
    bound.environment["MORTISE_TPM"] = new_chip().tcti
    hint = bound.fails("unavailable", "unlock", secret=PASSWORD)["hint"]
    assert hint.index("would take it from that machine") < hint.index("mortise recover")
    bound.run("agent", "stop")
    bound.environment["MORTISE_TPM"] = first
    bound.run("unlock", secret=PASSWORD)


def test_a_backup_counts_through_a_rotation_but_not_once_its_recovery_key_is_replaced(vault):
    vault.run("backup", vault.scratch / "backup")
    vault.run("rotate", "--with", "recovery", secret=vault.recovery_key)
    assert vault.json("status")["lastBackup"] and backup_notes(vault) == []
    vault.run("factor", "add", "recovery", "--with", "recovery", secret=vault.recovery_key)
    assert vault.json("status")["lastBackup"] is None
    assert backup_notes(vault) == ["The vault has no backup since it was made, restored or given a new recovery key."]
