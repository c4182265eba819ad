"""No user can fill the system agent's disk or memory."""

import os
import tempfile
from pathlib import Path

import pytest

from EndToEnd.support.agent_wire import DONE, request, sized
from EndToEnd.support.harness import PASSWORD, PATIENCE, error_in, finish, wait_until
from EndToEnd.support.login_machine import User
from EndToEnd.support.system_agent_rig import idle_machine, stalled, start  # noqa: F401

VALUE = bytes(1 << 20)


def fill(user, most):
    """Stores large values until one is refused. Returns how many were stored, and the error."""
    for number in range(most):
        result = user.run("--json", "put", f"large{number}", input=VALUE, status=None)
        if result.returncode != 0:
            return number, error_in(result, "failed")
    pytest.fail("Nothing was refused.")


def mebibytes(machine, measure):
    rows = Path(f"/proc/{machine.agent.pid}/status").read_text().splitlines()
    return next(int(row.split()[1]) for row in rows if row.startswith(measure)) >> 10


def begin(user, *arguments, option="--secret-file"):
    """Starts a command that reads PASSWORD."""
    with tempfile.TemporaryFile() as file:
        file.write(PASSWORD.encode())
        file.seek(0)
        return user.start("--json", *arguments, option, "-", stdin=file, user=user.uid, group=user.uid, extra_groups=[])


@pytest.mark.slow
def test_rule_7_a_vault_at_its_quota_takes_no_more_and_does_all_else(machine):
    start(machine, vaultMiB=4)
    alice, bob = machine.alice, machine.bob
    key = alice.init()
    stored, error = fill(alice, 6)
    assert stored == 3 and "quota of 4 MiB" in error["message"] and "quotas.vaultMiB" in error["hint"]
    alice.fails("notFound", "rm", "large3")
    bob.init()
    bob.run("put", "large", input=VALUE)

    # Now it is over its quota, too.
    start(machine, vaultMiB=1)
    alice.run("unlock", secret=PASSWORD)
    alice.run("rotate", secret=PASSWORD)
    alice.run("lock")
    alice.run("recover", secret=key, new=PASSWORD)
    alice.run("put", "large0", input=VALUE)
    alice.fails("failed", "put", "more", input=VALUE)
    alice.run("rm", "large1")

    # Back at the first quota, the former version counts until it is purged.
    start(machine, vaultMiB=4)
    alice.run("unlock", secret=PASSWORD)
    assert "purge" in alice.fails("failed", "put", "more", input=VALUE)["hint"]
    alice.run("purge", "large1", secret=PASSWORD)
    alice.run("put", "more", input=VALUE)
    assert alice.get("large2") == VALUE


def test_a_backup_is_no_way_round_the_quota(machine):
    start(machine, vaultMiB=4)
    key = machine.alice.init()
    fill(machine.alice, 6)
    folder = machine.folder / "backups"
    folder.mkdir()
    os.chown(folder, machine.alice.uid, -1)
    machine.alice.run("backup", folder / "vault")
    machine.alice.run("destroy", "--yes", secret=PASSWORD)
    for quotas, words in [({"vaultMiB": 2}, "2 MiB"), ({"records": 2}, "2 records")]:
        start(machine, **quotas)
        assert words in machine.alice.fails("failed", "restore", folder / "vault", secret=key, new=PASSWORD)["message"]
        assert machine.alice.state == "unenrolled" and not list(machine.home.path.glob("vaults/*/*.db"))


def test_the_number_of_records_is_bounded(machine):
    start(machine, records=2)
    alice = machine.alice
    alice.init()
    for name in "ab":
        alice.run("put", name, input=b"value")
    assert "quota of 2 records" in alice.fails("failed", "put", "c", input=b"value")["message"]
    alice.run("put", "a", "notes", input=b"value")
    alice.run("rm", "a")
    alice.run("put", "c", input=b"value")
    assert alice.run("ls").stdout == b"b\nc\n"


def test_only_the_small_vaults_of_real_accounts_may_use_the_disks_reserve(machine):
    # More than any disk has free.
    start(machine, reserveMiB=1 << 30)
    nameless = User(machine, 61999)
    for user in (machine.alice, machine.bob, nameless):
        user.init()
    stored, error = fill(machine.alice, 20)
    assert stored == 15 and "kept free" in error["message"]
    machine.bob.run("put", "large", input=VALUE)
    assert fill(nameless, 1)[0] == 0


def test_a_bad_quota_is_named_and_keeps_nobody_from_their_vault(machine):
    start(machine)
    machine.alice.init()
    start(machine, vaultMiB=0)
    machine.alice.run("unlock", secret=PASSWORD)
    assert "quotas.vaultMiB" in machine.bob.fails("badInput", "init", new=PASSWORD)["message"]


@pytest.mark.slow
@pytest.mark.parametrize("operation", [b"put", b"get", b"backup"])
def test_stalled_requests_hold_little_memory_and_hold_up_neither_others_nor_a_lock(machine, operation):
    start(machine)
    alice, bob = machine.alice, machine.bob
    for user in (alice, bob):
        user.init()
    for field in range(8):
        alice.run("put", "large", f"field{field}", input=VALUE)
    data = request(operation, arguments=[(b"name", b"large"), (b"field", b"field0")])
    if operation == b"put":
        data += 5 * sized(b"\x02" + sized(bytes(200_000)))

    with stalled(machine, alice, 240, data):
        bob.run("put", "mail", input=b"value")
        assert bob.get("mail") == b"value"
        assert alice.state == "unlocked"
        assert mebibytes(machine, "VmRSS") < 170
        alice.run("lock")
        assert alice.state == "locked"
    wait_until(lambda: len(os.listdir(f"/proc/{machine.agent.pid}/task")) == 1)
    assert mebibytes(machine, "VmHWM") < 170
    alice.run("unlock", secret=PASSWORD)
    assert alice.get("large", "field0") == VALUE


@pytest.mark.slow
def test_rule_5_many_unlocks_at_once_all_succeed_within_the_memory_for_stretching(machine):
    accounts = {"root": 0} | {f"user{number}": 61100 + number for number in range(4)}
    machine.set_accounts(accounts)
    start(machine, kdfMemoryMiB=512)
    users = [User(machine, uid) for uid in accounts.values() if uid]
    for user in users:
        user.init(kdf={"memoryMiB": 200, "passes": 3})
    for unlocking in [begin(user, "unlock") for user in users]:
        assert finish(unlocking).returncode == 0
    # Ordinary stretching has half of the cap, in which only one of these fits.
    assert 200 < mebibytes(machine, "VmHWM") < 256


@pytest.mark.slow
def test_stretching_beyond_the_cap_is_refused_uncharged_and_recovery_gets_past_it(machine):
    start(machine, kdfMemoryMiB=1024)
    alice = machine.alice
    key = alice.init(kdf={"memoryMiB": 300, "passes": 3})
    start(machine, kdfMemoryMiB=512)
    huge = machine.bob.policy(kdf={"memoryMiB": 4096, "passes": 3})
    assert "4096 MiB" in machine.bob.fails("refused", "init", "--policy", huge, new=PASSWORD)["message"]
    for _ in range(4):
        assert "quotas.kdfMemoryMiB" in alice.fails("refused", "unlock", secret=PASSWORD)["hint"]
    assert alice.factor("password")["state"] == "ready" and mebibytes(machine, "VmHWM") < 64
    alice.run("recover", "--policy", alice.policy(), secret=key, new=PASSWORD)
    alice.run("unlock", secret=PASSWORD)


@pytest.mark.slow
def test_costly_stretching_holds_up_no_ordinary_unlock_and_a_wait_for_it_can_be_cancelled(machine):
    start(machine, kdfMemoryMiB=1024)
    alice, bob, root = machine.alice, machine.bob, machine.root
    login = [(b"user", b"root"), (b"password", PASSWORD.encode())]
    alice.init()
    root.init(kdf={"memoryMiB": 300, "passes": 3})
    wait_until(lambda: mebibytes(machine, "VmRSS") < 64)
    costly = begin(
        bob, "init", "--policy", bob.policy(kdf={"memoryMiB": 512, "passes": 64}), option="--new-secret-file"
    )
    wait_until(lambda: mebibytes(machine, "VmRSS") > 256)
    waiting = begin(root, "unlock")
    alice.run("unlock", secret=PASSWORD)
    assert b"Waiting for a turn" in waiting.stderr.readline()
    root.run("lock")
    error_in(finish(waiting), "cancelled")
    # A login that heard nothing would give up.
    with stalled(machine, root, 1, request(b"follow", arguments=login)) as [client]:
        client.settimeout(PATIENCE)
        assert any(b"Waiting for a turn" in part for part in iter(lambda: client.recv(4096), b""))
    assert costly.poll() is None and not root.is_following_paused
    costly.kill()
    finish(costly)


def test_stretching_that_is_raised_during_a_prompt_still_opens(machine):
    start(machine)
    alice = machine.alice
    alice.init()
    with stalled(machine, alice, 1, request(b"unlock")) as [client]:
        client.settimeout(PATIENCE)
        assert any(b"assword" in part for part in iter(lambda: client.recv(4096), b""))
        alice.run("policy", "set", alice.policy(kdf={"memoryMiB": 64, "passes": 5}), secret=PASSWORD)
        alice.run("unlock", secret=PASSWORD)
        client.sendall(sized(b"\x02" + sized(PASSWORD.encode())))
        assert client.makefile("rb").read()[4] == DONE
