"""`doc open`: the viewer's file, and that nothing of it lingers."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from EndToEnd.documents.document_rig import Viewer, contents, put
from EndToEnd.support.harness import PASSWORD, PATIENCE, finish, reopen, wait_until
from EndToEnd.support.system_agent_rig import idle_machine, start  # noqa: F401

DATA = contents(600_000)
NAME = "tax/return.pdf"
BOTH = pytest.mark.parametrize("options", [(), ("--named",)], ids=["memfd", "named"])


@pytest.fixture
def stocked(vault):
    put(vault, NAME, DATA)
    return vault


def test_the_viewer_gets_a_memfd_wherever_it_asks_for_it(stocked):
    for words in [("cat", "{}"), ("cat",), ("sh", "-c", "cat < {}"), ("dd", "if={}", "status=none")]:
        assert stocked.run("doc", "open", NAME, "--", *words).stdout == DATA
    assert stocked.run("doc", "open", NAME, "--", "readlink").stdout.startswith(b"/memfd:")
    stocked.run("doc", "put", "--", "-dashed", input=b"dashed")
    assert stocked.run("doc", "open", "--", "-dashed", "--", "cat").stdout == b"dashed"


def test_the_status_is_the_viewers(stocked):
    for status, words in [
        (42, ["sh", "-c", "exit 42"]),
        (137, ["sh", "-c", "kill -9 $$"]),
        (127, ["no-such-viewer"]),
        (126, [stocked.file("not a program")]),
        (2, []),
    ]:
        stocked.run("doc", "open", NAME, "--", *words, status=status)
    stocked.run("doc", "open", NAME, "cat", status=2)
    assert stocked.run("doc", "open", "missing", "--", "echo", status=11).stdout == b""


def test_the_viewer_inherits_the_callers_mask_and_is_passed_signals(stocked):
    assert stocked.run("doc", "open", NAME, "--", "sh", "-c", "umask", umask=0o027).stdout == b"0027\n"
    viewer = Viewer(stocked, NAME)
    viewer.process.terminate()
    assert viewer.process.wait(PATIENCE) == 128 + signal.SIGTERM and viewer.contents() == b""


def test_rule_24_a_named_file_is_private_unpredictable_and_in_memory(stocked):
    viewers = [Viewer(stocked, NAME, "--named") for _ in range(2)]
    assert viewers[0].path.name != viewers[1].path.name
    for viewer in viewers:
        assert re.fullmatch(r"mortise-[0-9a-f]{32}/[0-9a-f]{16}\.pdf", "/".join(viewer.path.parts[-2:]))
        assert [path.stat().st_mode & 0o777 for path in (viewer.path, viewer.path.parent)] == [0o400, 0o700]
        assert subprocess.check_output(["stat", "-f", "-c%T", viewer.path]) == b"tmpfs\n"
        finish(viewer.process)


def test_only_a_plain_extension_reaches_the_path(vault):
    for name, ending in {"a.tar.gz": ".tar.gz", "a.b/c": "", "a.$(id)": "", ".profile": ".profile", "a.": ""}.items():
        put(vault, name, b"")
        path = vault.run("doc", "open", name, "--named", "--", "echo").stdout.decode().strip()
        assert os.path.basename(path)[16:] == ending


@BOTH
def test_rule_24_the_file_is_gone_once_the_viewer_ends(stocked, options):
    viewer = Viewer(stocked, NAME, *options)
    assert viewer.contents() == DATA
    result = finish(viewer.process)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"600000\n", b"")
    assert viewer.contents() == b"" and not viewer.path.parent.exists()


@BOTH
@pytest.mark.parametrize("command", [("lock",), ("destroy", "--yes"), ("agent", "stop")], ids=" ".join)
def test_rule_24_the_agent_has_emptied_the_file_when_a_lock_returns(stocked, options, command):
    viewer = Viewer(stocked, NAME, *options)
    viewer.process.send_signal(signal.SIGSTOP)
    stocked.run(*command)
    assert viewer.contents() == b"" and not (options and viewer.path.parent.exists())
    viewer.process.send_signal(signal.SIGCONT)
    assert b"was emptied" in finish(viewer.process).stderr


def test_rule_24_an_open_viewer_does_not_put_off_the_idle_lock(stocked):
    stocked.run("policy", "set", stocked.policy(idleLock="2s"), "--with", "recovery", secret=stocked.recovery_key)
    viewer = Viewer(stocked, NAME)
    wait_until(lambda: viewer.contents() == b"")
    assert finish(viewer.process).stdout == b"0\n" and stocked.state() == "locked"


@BOTH
@pytest.mark.parametrize("killed", ["agent", "client"])
def test_rule_24_either_side_empties_the_file_if_the_other_is_killed(stocked, options, killed):
    viewer = Viewer(stocked, NAME, *options)
    stocked.kill_agent() if killed == "agent" else viewer.process.kill()
    wait_until(lambda: viewer.contents() == b"")
    finish(viewer.process)
    reopen(stocked)
    wait_until(lambda: not viewer.path.parent.exists())


@BOTH
def test_rule_24_the_file_is_emptied_if_the_agent_is_killed_while_the_job_is_stopped(stocked, options):
    viewer = Viewer(stocked, NAME, *options)
    os.killpg(viewer.process.pid, signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, viewer.process.pid, os.WSTOPPED)
        assert viewer.contents() == DATA
        stocked.kill_agent()
        wait_until(lambda: viewer.contents() == b"")
    finally:
        os.killpg(viewer.process.pid, signal.SIGCONT)
    assert b"was emptied" in finish(viewer.process).stderr
    reopen(stocked)


def test_rule_24_the_file_is_emptied_if_the_client_is_killed_while_the_agent_is_stopped(stocked):
    viewer, agent = Viewer(stocked, NAME), stocked.agent_pid()
    os.kill(agent, signal.SIGSTOP)
    viewer.process.kill()
    wait_until(lambda: viewer.contents() == b"")
    finish(viewer.process)


def keeper_of(viewer):
    """The command's first child, which it starts before the viewer."""
    return int(subprocess.check_output(["pgrep", "--parent", str(viewer.process.pid), "--oldest"]))


def test_the_keeper_ends_with_the_command(stocked):
    viewer = Viewer(stocked, NAME)
    keeper = keeper_of(viewer)
    finish(viewer.process)
    assert not Path(f"/proc/{keeper}").exists()


def orphan(viewer, kill_agent):
    """Kills the keeper, the agent and the client, with none seeing another go."""
    viewer.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, viewer.process.pid, os.WSTOPPED)
    os.kill(keeper_of(viewer), signal.SIGKILL)
    kill_agent()
    viewer.process.kill()
    assert viewer.contents() == DATA


def test_rule_24_a_named_file_is_swept_before_the_next_unlock_though_all_were_killed(stocked):
    viewer = Viewer(stocked, NAME, "--named")
    (viewer.path.parent / ".swap").write_bytes(DATA)
    orphan(viewer, stocked.kill_agent)
    reopen(stocked)
    assert viewer.contents() == b"" and not viewer.path.parent.exists()
    finish(viewer.process)


def test_rule_9_the_sweep_follows_no_link(stocked):
    viewer = Viewer(stocked, NAME, "--named")
    orphan(viewer, stocked.kill_agent)
    viewer.path.unlink()
    viewer.path.parent.rmdir()
    viewer.path.parent.symlink_to(stocked.scratch)
    bystander = stocked.file("kept")
    reopen(stocked)
    viewer.path.parent.unlink()
    finish(viewer.process)
    assert os.path.getsize(bystander) == 4


@BOTH
def test_the_system_agent_gives_the_file_to_its_user_alone_and_sweeps_it(machine, options):
    start(machine)
    machine.give_alice_a_vault()
    alice, bob = machine.alice, machine.bob
    alice.run("unlock", secret=PASSWORD)
    put(alice, NAME, DATA)
    assert alice.run("doc", "open", NAME, *options, "--", "cat").stdout == DATA
    bob.run("doc", "get", NAME, status=6)
    viewer = Viewer(alice, NAME, *options, user=alice.uid, group=alice.uid, extra_groups=[])
    assert subprocess.run(["cat", viewer.path], user=bob.uid, capture_output=True).returncode == 1
    if options:
        assert (viewer.path.parent.stat().st_uid, viewer.path.parent.stat().st_mode & 0o777) == (0, 0o711)
        orphan(viewer, machine.stop_agent)
        machine.start_agent()
    else:
        machine.stop_agent()
    wait_until(lambda: viewer.contents() == b"")
    finish(viewer.process)
    wait_until(lambda: not viewer.path.parent.exists())


def test_viewers_are_held_to_their_users_quota(machine):
    start(machine, viewMiB=1)
    alice, bob = machine.alice, machine.bob
    for user in (alice, bob):
        user.init()
        user.run("doc", "put", NAME, input=DATA)
    viewer = Viewer(alice, NAME, user=alice.uid, group=alice.uid, extra_groups=[])
    assert b"quotas.viewMiB" in alice.run("doc", "open", NAME, "--", "cat", status=1).stderr
    assert bob.run("doc", "open", NAME, "--", "cat").stdout == DATA
    finish(viewer.process)
    assert alice.run("doc", "open", NAME, "--", "cat").stdout == DATA
