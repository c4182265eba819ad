"""`folder create --move` and `folder decrypt`, which must lose nothing whatever happens to them."""

import collections
import contextlib
import os
import random
import re
import shlex
import shutil
import signal
import subprocess

import pexpect
import pytest

from EndToEnd.faults.fault_sweep import IS_WHOLE
from EndToEnd.folders.folder_rig import (
    ALICE,
    describe_tree,
    is_encrypted,
    is_readable,
    leftovers,
    plant_tree,
    prove,
    states,
)
from EndToEnd.support.harness import finish, reopen, wait_until

# Every call by which the command changes a file, or learns what a directory holds.
CALLS = (
    "mkdirat,ioctl,fsetxattr,lsetxattr,fsync,syncfs,sendfile,ftruncate,linkat,symlinkat,mknodat,fchownat,fchmodat,fchmod,"
    "utimensat,renameat2,unlinkat,getdents64,readlinkat,llistxattr,lgetxattr,openat,connect"
)
FAULTS = ["a kill", "a power cut", "a power cut that spares the journal", "EIO", "ENOSPC"]
SEED = int(os.environ.get("MORTISE_SEED", "0"))


@pytest.fixture
def tree(disk):
    tree = disk.directory("Taxes")
    plant_tree(tree, 0)
    return tree


def test_a_move_in_and_out_keeps_everything_about_each_file(alice, disk):
    os.setxattr(
        disk.path, "system.posix_acl_default", os.getxattr(planted(disk, "model") / "deep", "system.posix_acl_default")
    )
    tree = planted(disk, "Taxes")
    before = describe_tree(tree)
    assert b"may linger" in prove(alice, "folder", "create", tree, "--move").stderr
    assert describe_tree(tree) == before and is_encrypted(tree) and leftovers(disk) == []
    alice.run("lock")
    assert not is_readable(tree)

    prove(alice, "folder", "decrypt", tree)
    assert describe_tree(tree) == before and not is_encrypted(tree) and leftovers(disk) == []
    assert (alice.json("status")["state"], states(alice)) == ("locked", {})


@pytest.mark.slow
def test_a_tree_that_is_large_enough_for_several_threads_keeps_everything_too(new_disk, home):
    disk, vault = new_disk(megabytes=256), home
    vault.recovery_key = vault.init()
    top = disk.directory("Many")
    for number in range(100):
        plant_tree(disk.directory(f"Many/{number % 7}/{number}"), ALICE)
        os.link(top / "0/0/letter", top / f"{number % 7}/{number}/first letter")
    before = describe_tree(top)
    for words in [["create", "--move"], ["decrypt"]]:
        prove(vault, "folder", *words, top)
        assert describe_tree(top) == before and leftovers(disk) == []


def planted(disk, name):
    tree = disk.directory(name)
    for attribute in os.listxattr(tree):
        os.removexattr(tree, attribute)
    plant_tree(tree, ALICE)
    return tree


def test_root_keeps_other_owners_and_device_files(tree, vault):
    os.chown(tree / "letter", ALICE, 7)
    os.mknod(tree / "null", 0o020600, os.makedev(1, 3))
    os.link(tree / "letter", tree.with_name("outside"))
    before = describe_tree(tree)
    assert b"1 file has another name outside" in prove(vault, "folder", "create", tree, "--move").stderr
    assert describe_tree(tree) == before and (tree / "null").stat().st_rdev == os.makedev(1, 3)


def test_what_could_not_be_copied_truly_is_refused_before_any_proof(alice, disk):
    tree = planted(disk, "Taxes")

    def refusal(code="badInput"):
        return alice.fails(code, "folder", "create", tree, "--move")["message"]

    (tree / "roots").touch()
    assert "roots" in refusal()
    os.chown(tree / "roots", ALICE, ALICE)
    (tree / "roots").chmod(0)
    assert "cannot be read" in refusal()
    (tree / "roots").chmod(0o600)
    with (tree / "roots").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, 32 << 20)
    assert "no room" in refusal("failed")
    (tree / "roots").unlink()

    inner = disk.directory("Taxes/inner", ALICE)
    subprocess.run(["mount", "-n", "-t", "tmpfs", "tmpfs", inner], check=True)
    assert "mounted" in refusal()
    subprocess.run(["umount", "-n", inner], check=True)
    prove(alice, "folder", "create", inner)
    assert "encrypted already" in refusal()
    assert not is_encrypted(tree) and leftovers(disk) == [] and len(alice.json("key", "ls")["keys"]) == 1


def test_a_directory_in_use_is_refused(tree, vault):
    with (tree / "deep/empty").open("a"):
        assert f"(pid {os.getpid()})" in vault.fails("failed", "folder", "create", tree, "--move")["message"]


def traced(vault, words, *options):
    command = vault.command(*words, "--with", "recovery", secret=vault.recovery_key)
    return ["strace", "-o", vault.scratch / "trace", f"--trace={CALLS}", *options, *command]


def stopped_at(vault, words, call):
    """Starts the command, and returns it with its own process's ID once it has stopped just after that call."""
    command = traced(vault, words, f"--inject={call}:signal=STOP:when=1")
    tracer = subprocess.Popen(command, env=vault.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_until(lambda: (vault.scratch / "trace").exists() and "stopped by" in (vault.scratch / "trace").read_text())
    with open(f"/proc/{tracer.pid}/task/{tracer.pid}/children") as children:
        return tracer, int(children.read())


def test_a_change_during_the_copy_cancels_the_move(tree, vault, disk):
    tracer, pid = stopped_at(vault, ["folder", "create", tree, "--move"], "syncfs")
    (tree / "deep/empty").write_text("late")
    os.kill(pid, signal.SIGCONT)
    result = finish(tracer)
    assert result.returncode == 1 and b"changed" in result.stderr
    assert (tree / "deep/empty").read_text() == "late" and not is_encrypted(tree) and leftovers(disk) == []
    assert states(vault) == {}
    prove(vault, "folder", "create", tree, "--move")
    assert len(vault.json("key", "ls")["keys"]) == 1


def test_a_write_to_the_old_tree_after_the_swap_is_kept_and_reported(tree, vault, disk):
    tracer, pid = stopped_at(vault, ["folder", "create", tree, "--move"], "renameat2")
    old = disk.path / ".mortise-encrypting-Taxes"
    (old / "deep/empty").write_text("late")
    (old / "new").write_text("later")
    os.kill(pid, signal.SIGCONT)
    result = finish(tracer)
    assert result.returncode == 1 and str(old).encode() in result.stderr
    assert sorted(str(path.relative_to(old)) for path in old.rglob("*")) == ["deep", "deep/empty", "new"]
    assert is_readable(tree) and b"has not ended" in vault.run("folder", "ls").stderr


def test_a_lock_during_the_copy_loses_nothing(tree, vault, disk):
    before = describe_tree(tree)
    prove(vault, "folder", "create", tree, "--move")
    tracer, pid = stopped_at(vault, ["folder", "decrypt", tree], "sendfile")
    vault.run("lock", status=1)
    os.kill(pid, signal.SIGCONT)
    assert finish(tracer).returncode == 1
    reopen(vault)
    assert describe_tree(tree) == before and is_encrypted(tree) and leftovers(disk) == []


def test_a_killed_move_does_not_leave_a_locked_vaults_folder_open(tree, vault):
    vault.run("lock")
    tracer, pid = stopped_at(vault, ["folder", "create", tree, "--move"], "renameat2")
    assert is_readable(tree)
    os.kill(pid, signal.SIGKILL)
    finish(tracer)
    wait_until(lambda: "letter" not in os.listdir(tree))
    assert states(vault) == {"Taxes": "locked"}


def test_a_long_move_shows_progress_at_a_terminal(disk, vault):
    tree = disk.directory("Films")
    (tree / "film").write_bytes(os.urandom(16 << 20))
    command = traced(vault, ["folder", "create", tree, "--move"], "--inject=sendfile:delay_exit=300000")
    shown = pexpect.run(shlex.join(map(str, command)), env=vault.environment, encoding="utf-8")
    assert re.search(r"Encrypting 1\d\.0 MiB of 16\.0 MiB", shown), shown


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def fault_points(trace):
    """Each call that the command made once it had found the directory, as its name and its number among those."""
    counts, points = collections.Counter(), []
    for line in trace.splitlines():
        if match := re.match(r"(\w+)\(", line):
            counts[match[1]] += 1
            # Looking for open files reads /proc, which has another number of entries each time.
            if match[1] not in ("openat", "getdents64"):
                points.append((match[1], counts[match[1]]))
    return points


@pytest.mark.slow
@pytest.mark.parametrize("direction", ["create", "decrypt"])
def test_rule_27_no_fault_at_any_call_loses_a_file_and_the_same_command_then_ends_the_move(
    direction, disk, vault, record_property
):
    tree = disk.path / "Taxes"
    words = ["folder", direction, tree, *(["--move"] if direction == "create" else [])]

    def start_afresh():
        for key in vault.json("key", "ls")["keys"]:
            prove(vault, "key", "rm", key["name"], "--force")
        shutil.rmtree(tree, ignore_errors=True)
        plant_tree(disk.directory("Taxes"), 0)
        if direction == "decrypt":
            prove(vault, "folder", "create", tree, "--move")
        subprocess.run(["sync", "--file-system", tree], check=True)
        return describe_tree(tree)

    start_afresh()
    subprocess.run(traced(vault, words), env=vault.environment, check=True)
    points = fault_points((vault.scratch / "trace").read_text())
    assert len(points) > 80 and ("renameat2", 1) in points
    trials = [(point, fault) for point in points for fault in FAULTS]
    if not IS_WHOLE:
        swap = points.index(("renameat2", 1))
        trials = [(points[swap], "a kill"), (points[swap + 1], FAULTS[2]), *random.Random(SEED).sample(trials, 12)]

    for (call, number), fault in trials:
        before = start_afresh()
        effect = f"error={fault}" if fault.startswith("E") else "signal=KILL"
        command = traced(vault, words, f"--inject={call}:{effect}:when={number}")
        subprocess.run(command, env=vault.environment, capture_output=True)
        if "power cut" in fault:
            # Locking the folder would sync the disk, so the agent gets no chance to.
            with frozen(vault.agent_pid()):
                disk.shut_down(keeping_journal="journal" in fault)
            vault.run("agent", "stop")
            disk.unmount()
            disk.mount()
            reopen(vault)
        trial = (call, number, fault)
        assert describe_tree(tree) == before, trial

        is_done = is_encrypted(tree) == (direction == "create") and not leftovers(disk)
        prove(vault, *words, status=2 if is_done else 0)
        assert describe_tree(tree) == before and leftovers(disk) == [], trial
        assert is_encrypted(tree) == (direction == "create"), trial
        assert states(vault) == ({"Taxes": "unlocked"} if direction == "create" else {}), trial
    record_property("tally", {"interrupted moves": len(trials)})
