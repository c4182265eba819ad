"""Faults in writing a backup. The command is linked statically and takes no library, so strace brings them about."""

import collections
import re
import subprocess

import pytest

from EndToEnd.faults.fault_sweep import IS_WHOLE, NAMES_THE_CAUSE
from EndToEnd.support.harness import PASSWORD, PATIENCE, need_root

FAULTS = ["signal=KILL", "error=ENOSPC", *["error=EIO", "error=EROFS"] * IS_WHOLE]


@pytest.fixture
def backup(vault):
    """An earlier backup, alone in its folder, of a vault that has since changed."""
    need_root("trace a program that forbids it")
    (folder := vault.scratch / "backups").mkdir()
    vault.run("backup", folder / "backup")
    vault.run("doc", "put", "scan", input=bytes(300_000))
    return folder / "backup"


def traced(vault, backup, *options):
    """Gives the result, and each call that changes something in the backup's folder, with its number among its sort."""
    trace = vault.scratch / "trace"
    command = ["strace", "-y", "-o", trace, *options, *vault.command("backup", backup)]
    result = subprocess.run(command, capture_output=True, env=vault.environment, timeout=PATIENCE)
    counts, calls = collections.Counter(), []
    for call, rest in re.findall(r"^(\w+)\((.*)", trace.read_text(), re.MULTILINE):
        counts[call] += 1
        if str(backup.parent) in rest and (re.search("write|sync|rename", call) or "O_CREAT" in rest):
            calls.append((call, counts[call], rest))
    return result, calls


def test_a_backup_is_on_the_disk_before_it_takes_the_name_and_the_name_before_success(vault, backup):
    *_, (write, _, _), (sync, _, file), (rename, _, _), (last, _, folder) = traced(vault, backup)[1]
    assert (write, sync, last) == ("write", "fsync", "fsync") and rename.startswith("rename")
    assert f"<{backup.parent}/.mortise-" in file and f"<{backup.parent}>" in folder


def test_a_fault_leaves_the_old_backup_or_the_whole_new_one(vault, backup, new_home, record_property):
    old, other = backup.read_bytes(), new_home()
    calls = traced(vault, backup)[1]
    for call, number, _ in calls:
        for fault in FAULTS:
            for path in backup.parent.iterdir():
                path.unlink()
            backup.write_bytes(old)
            result, _ = traced(vault, backup, "-e", f"inject={call}:{fault}:when={number}")
            assert result.returncode != 0
            if fault.startswith("error"):
                assert NAMES_THE_CAUSE.search(result.stderr.decode()), result
                assert list(backup.parent.iterdir()) == [backup]
            if backup.read_bytes() != old:
                other.run("restore", backup, secret=vault.recovery_key, new=PASSWORD)
                assert other.run("doc", "get", "scan").stdout == bytes(300_000)
                other.run("destroy", "--yes")
    failures = len(calls) * (len(FAULTS) - 1)
    record_property("tally", {"fault points": len(calls), "kills": len(calls), "failed calls": failures})
