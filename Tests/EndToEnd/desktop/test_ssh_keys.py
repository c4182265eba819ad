"""SSH keys, with OpenSSH's own agent."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from EndToEnd.support.harness import RELEASE, need_root, reopen, wait_until


@pytest.fixture
def desktop(session, vault):
    path = session.folder / "ssh-agent"
    vault.environment["SSH_AUTH_SOCK"] = str(path)
    refusing = vault.environment | {"SSH_ASKPASS": "/bin/false", "SSH_ASKPASS_REQUIRE": "force"}
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], env=refusing, stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(path.exists)
            session.ssh_agent = agent
            yield session.start()
        finally:
            agent.kill()


def make_key(vault, name, passphrase="", kind="ed25519"):
    path = vault.scratch / name
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-a", "1", "-N", passphrase, "-C", name, "-f", path], check=True)
    return path


def await_keys(desktop, *comments):
    def loaded():
        return sorted(
            line.split()[2]
            for line in desktop.run("ssh-add", "-l", status=None).decode().splitlines()
            if "SHA256" in line
        )

    wait_until(lambda: loaded() == sorted(comments))


def test_keys_are_in_the_agent_just_while_the_vault_is_unlocked(desktop, vault):
    desktop.run("ssh-add", make_key(vault, "foreign"))
    vault.run("ssh", "add", make_key(vault, "one"))
    vault.run("ssh", "add", make_key(vault, "two", kind="ecdsa"))
    await_keys(desktop, "foreign", "one", "two")
    for end in [lambda: vault.run("lock"), lambda: vault.run("lock", "--screen"), vault.kill_agent]:
        end()
        await_keys(desktop, "foreign")
        reopen(vault)
        await_keys(desktop, "foreign", "one", "two")
    vault.run("ssh", "rm", "two")
    await_keys(desktop, "foreign", "one")
    vault.fails("notFound", "ssh", "rm", "two")
    vault.run("undo", "--force", "mortise/ssh/two")
    await_keys(desktop, "foreign", "one", "two")


@pytest.fixture
def system_bus(bus):
    bus.start()
    return bus


def test_a_sleep_waits_until_they_are_out(system_bus, desktop, vault):
    system_bus.start_logind()
    system_bus.await_agent()
    vault.run("ssh", "add", make_key(vault, "one"))
    for _ in range(2):
        await_keys(desktop, "one")
        wait_until(lambda: len(system_bus.inhibitors()) == 2)
        desktop.ssh_agent.send_signal(signal.SIGSTOP)
        system_bus.prepare_for_sleep(True)
        wait_until(lambda: len(system_bus.inhibitors()) < 2)
        assert vault.state() == "locked" and system_bus.inhibitors() == [("sleep", "delay")]
        desktop.ssh_agent.send_signal(signal.SIGCONT)
        wait_until(lambda: not system_bus.inhibitors())
        assert b"no identities" in desktop.run("ssh-add", "-l", status=1)
        system_bus.prepare_for_sleep(False)
        system_bus.await_agent()
        reopen(vault)


def test_a_system_bus_that_hangs_does_not_keep_them_in(system_bus, desktop, vault):
    system_bus.daemon.send_signal(signal.SIGSTOP)
    vault.run("ssh", "add", make_key(vault, "one"))
    await_keys(desktop, "one")
    vault.run("lock")
    await_keys(desktop)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_services_end_takes_them_out(desktop, vault, how):
    vault.run("ssh", "add", make_key(vault, "one"))
    await_keys(desktop, "one")
    desktop.stop(how)
    await_keys(desktop)


def test_they_are_taken_out_even_after_the_helper_was_killed(desktop, vault):
    vault.run("ssh", "add", make_key(vault, "one"))
    await_keys(desktop, "one")
    children = Path(f"/proc/{desktop.service.pid}/task/{desktop.service.pid}/children")
    [helper] = children.read_text().split()
    desktop.run("ssh-add", "-D")
    os.kill(int(helper), signal.SIGKILL)
    await_keys(desktop, "one")
    vault.run("lock")
    await_keys(desktop)


def test_confirm_makes_the_agent_ask(desktop, vault):
    for name, options in [("free", []), ("guarded", ["--confirm"])]:
        vault.run("ssh", "add", make_key(vault, name), *options)
    vault.run("ssh", "add", vault.scratch / "guarded")
    await_keys(desktop, "free", "guarded")
    for name, status in [("free", 0), ("guarded", 1)]:
        desktop.run("ssh-add", "-T", vault.scratch / f"{name}.pub", status=status)
    keys = vault.json("ssh", "ls")["keys"]
    assert [(key["name"], key["confirm"]) for key in keys] == [("free", False), ("guarded", True)]
    assert keys[0]["publicKey"] == (vault.scratch / "free.pub").read_text().strip()


def test_a_passphrase_is_asked_for_once_and_the_file_stays(desktop, vault, terminal):
    key = make_key(vault, "one", "open sesame")
    before = key.read_bytes()
    vault.fails("inputNeeded", "ssh", "add", key)
    vault.fails("wrongSecret", "ssh", "add", key, secret="not it")
    terminal("ssh", "add", key).answer(f"Passphrase of {key}", "open sesame").ends()
    await_keys(desktop, "one")
    assert key.read_bytes() == before


def test_a_key_that_was_pasted_reads_like_a_clean_one_and_other_files_are_refused(vault):
    key = make_key(vault, "one")
    clean = key.read_bytes()
    for contents in [
        clean.replace(b"\n", b"\r\n"),
        clean.strip(),
        b"\xef\xbb\xbf\n" + clean,
        clean.decode().encode("utf-16"),
    ]:
        vault.run("ssh", "add", vault.file(contents), "--name", "one")
    assert "--name" in vault.fails("failed", "ssh", "add", make_key(vault, "two"), "--name", "one")["hint"]
    for contents in [b"", key.with_suffix(".pub").read_bytes(), clean[:200], clean + bytes(1 << 20)]:
        vault.fails("badInput", "ssh", "add", vault.file(contents))
    assert [key["name"] for key in vault.json("ssh", "ls")["keys"]] == ["one"]


@pytest.fixture
def other_agent(desktop, vault):
    """The vault has the key "one", and a second agent runs."""
    vault.run("ssh", "add", make_key(vault, "one"))
    await_keys(desktop, "one")
    path = vault.scratch / "other-agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(path.exists)
            yield path
        finally:
            agent.terminate()


def announce(desktop, agent, *variables):
    desktop.run("env", f"SSH_AUTH_SOCK={agent}", *variables, RELEASE / "mortise-desktop", "--autostart", status=None)


def has_key(desktop, agent):
    return b" one " in desktop.run("env", f"SSH_AUTH_SOCK={agent}", "ssh-add", "-l", status=None)


def test_a_sessions_own_agent_has_them_too_until_a_lock_or_the_next_session(desktop, vault, other_agent):
    announce(desktop, other_agent)
    wait_until(lambda: has_key(desktop, other_agent))
    vault.run("lock")
    wait_until(lambda: not has_key(desktop, other_agent))
    reopen(vault)
    wait_until(lambda: has_key(desktop, other_agent))
    announce(desktop, vault.environment["SSH_AUTH_SOCK"])
    wait_until(lambda: not has_key(desktop, other_agent))


@pytest.mark.parametrize("whose", ["another machine's", "another user's"])
def test_no_foreign_agent_gets_them(desktop, vault, other_agent, whose):
    if whose == "another user's":
        need_root("give a socket to another user")
        os.chown(other_agent, 61001, -1)
    announce(desktop, other_agent, *["SSH_CONNECTION=192.0.2.1 1 192.0.2.2 22"] * (whose == "another machine's"))
    # Keys are loaded one after the other, so by the time that this one shows the first has been offered again.
    vault.run("ssh", "add", make_key(vault, "two"))
    await_keys(desktop, "one", "two")
    assert not has_key(desktop, other_agent)


def test_adding_a_key_is_one_change_which_undo_takes_back_whole(vault):
    key = make_key(vault, "one")
    vault.run("ssh", "add", key)
    assert vault.json("history", "mortise/ssh/one")["versions"] == []
    vault.run("ssh", "add", key, "--confirm")
    vault.run("undo", "--force", "mortise/ssh/one")
    assert [key["confirm"] for key in vault.json("ssh", "ls")["keys"]] == [False]


def test_their_holder_starts_for_a_user_who_is_not_root(home):
    """Root may write to its own files in /proc, which a process that forbids core dumps otherwise cannot."""
    home.path.parent.chmod(0o755)
    home.scratch.chmod(0o755)
    program = shutil.copy(RELEASE / "mortise-desktop", home.scratch)
    near, far = socket.socketpair()
    user = 61001 if os.geteuid() == 0 else None
    with (
        far,
        subprocess.Popen([program, "--hold-ssh-keys"], stdin=far, env=home.environment, user=user) as holder,
        near,
    ):
        far.close()
        assert near.recv(1)
        assert Path(f"/proc/{holder.pid}/comm").read_text() == "mortise-ssh\n"
