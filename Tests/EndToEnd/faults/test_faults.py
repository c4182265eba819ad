"""Changing operations under kills, power cuts and a failing disk.

`make test-faults` tries every point, and the other operations too, which are in slow_faults.py.
"""

import contextlib
import copy
import hmac
import os
import shutil
import socketserver
import threading

import pytest

from EndToEnd.faults.fault_rig import NEW, SCAN, furnish, large_import, lines, plain, proven, software_only, tpm_only
from EndToEnd.faults.fault_stages import ManagedStage
from EndToEnd.faults.fault_sweep import Operation, Sweep
from EndToEnd.managed.managed_rig import joining
from EndToEnd.plugins.plugin_rig import TOKEN, install
from EndToEnd.store.damage_rig import zero_a_page
from EndToEnd.support.harness import PASSWORD, PIN, ROOT

pytestmark = pytest.mark.slow


def charged(before, after):
    """Rule 15: the PIN has one try fewer, until its guess has been checked."""
    state = copy.deepcopy(before)
    [pin] = [factor for factor in state["factors"] if factor[0] == "pin"]
    pin[3] -= 1
    return [state]


@pytest.fixture
def tokens(stage):
    install(stage.home, TOKEN, "token")
    stage.outside.append(stage.home.scratch / "tokens")
    stage.outside[-1].mkdir()
    return ["factor", "add", "token", "--option", f"folder={stage.outside[-1]}"]


def test_init(sweep, empty):
    sweep(empty, plain("init", "--policy", empty.home.policy(), new=PASSWORD), is_unlocked=False)


@software_only
def test_put(sweep, stage):
    sweep(stage, plain("put", "mail", input=b"longer than a page " * 300))


@software_only
def test_rm(sweep, stage):
    sweep(stage, plain("rm", "mail"))


@software_only
def test_import(sweep, stage):
    sweep(stage, plain("import", stage.home.file(lines(shop="one", work="two"))))


@software_only
def test_an_import_that_outgrows_the_file_is_committed_by_a_rename(sweep, stage):
    calls = sweep(stage, large_import(stage)).calls
    assert ("rename", "vault.db") in calls and ("write", "vault.db") not in calls


@software_only
def test_the_first_doc_put(sweep, empty):
    empty.recovery_key = empty.home.init()
    sweep(empty, plain("doc", "put", "scan", input=SCAN))


@software_only
def test_doc_put(sweep, stage):
    sweep(stage, plain("doc", "put", "scan", input=SCAN[::-1]))


@software_only
def test_doc_rm(sweep, stage):
    sweep(stage, plain("doc", "rm", "scan"))


@software_only
def test_factor_add(sweep, stage, tokens):
    sweep(stage, proven(*tokens), secrets=[("token", None)])


@software_only
def test_factor_remove(sweep, stage, tokens):
    stage.prove(*tokens)
    sweep(stage, proven("factor", "remove", "token"), secrets=[("token", None)])


@tpm_only
def test_a_new_pin(sweep, stage):
    sweep(stage, proven("factor", "add", "pin", new=PIN), secrets=[("pin", PIN)])


@tpm_only
def test_removing_a_pin(sweep, stage):
    stage.prove("factor", "add", "pin", new=PIN)
    sweep(stage, proven("factor", "remove", "pin"), secrets=[("pin", PIN)])


@software_only
def test_a_new_recovery_key(sweep, stage):
    sweep(stage, proven("factor", "add", "recovery"))


@software_only
def test_passwd(sweep, stage):
    sweep(stage, proven("passwd", new=NEW), secrets=[("password", NEW), ("password", PASSWORD)])


@software_only
def test_policy_set(sweep, stage):
    sweep(stage, proven("policy", "set", stage.home.policy(idleLock="12h")))


def test_rotate(sweep, stage):
    sweep(stage, proven("rotate"))


@software_only
def test_rule_8_rebuilding_a_database_with_a_bad_page(sweep, stage):
    stage.home.run("agent", "stop")
    zero_a_page(stage.home, "records_by_tag", "leaf")
    sweep(stage, proven("rotate"), between=lambda before, after: [after | {"has its first key": True}])


@software_only
def test_a_disk_that_fills_up_while_the_log_is_erased_leaves_the_vault_whole(stage):
    stage.home.run("agent", "stop")
    zero_a_page(stage.home, "records_by_tag", "leaf")
    sweep = Sweep(stage, Operation(proven("rotate")), "erasing the log")
    sweep.rehearse()
    sweep.fill_the_disk_in_the_last_writes_before("link", count=3)
    assert sweep.findings == []


@software_only
def test_rule_15_a_miss(sweep, stage):
    stage.prove("factor", "add", "pin", new=PIN)
    sweep(stage, plain("unlock", "--with", "pin", secret="000000"), status=3, is_unlocked=False)


@software_only
def test_rule_15_a_success_after_a_miss(sweep, stage):
    stage.prove("factor", "add", "pin", new=PIN)
    stage.home.run("unlock", "--with", "pin", secret="000000", status=3)
    sweep(stage, plain("unlock", "--with", "pin", secret=PIN), is_unlocked=False, between=charged)


@software_only
def test_rule_13_the_last_miss(sweep, empty):
    furnish(empty, pinTries=1).prove("factor", "add", "pin", new=PIN)
    miss = plain("unlock", "--with", "pin", secret="000000")
    sweep(empty, miss, status=3, is_unlocked=False, is_rotation_due=True, between=charged)


@software_only
def test_rule_16_an_invalidation(sweep, stage):
    install(stage.home, ROOT / "examples/keyfile/mortise-factor-keyfile", "keyfile")
    stage.prove("factor", "add", "keyfile", "--option", f"path={(path := stage.home.file(os.urandom(32)))}")
    os.truncate(path, 0)
    sweep(stage, plain("unlock", "--with", "keyfile"), status=7, is_unlocked=False, is_rotation_due=True)


def test_rule_39_a_rolling_unlock(sweep, stage):
    install(stage.home, ROOT / "examples/rolling/mortise-factor-rolling", "rolling")
    challenges, is_rolling = [], threading.Event()

    class Token(socketserver.StreamRequestHandler):
        """Each use sends the stored challenge, and then the next. A short answer to that keeps a look from rolling."""

        def handle(self):
            challenges.append(self.rfile.read(32))
            is_whole = is_rolling.is_set() or self.server.is_stored_next
            self.wfile.write(hmac.digest(b"key", challenges[-1], "sha256")[: 32 if is_whole else 1])
            self.server.is_stored_next = not self.server.is_stored_next

    def rolling(command):
        is_rolling.set()
        result = command()
        is_rolling.clear()
        token.is_stored_next = True
        return result

    with socketserver.UnixStreamServer(f"{stage.home.scratch}/token", Token) as token:
        token.is_stored_next = True
        threading.Thread(target=token.serve_forever, daemon=True).start()
        rolling(lambda: stage.prove("factor", "add", "rolling", "--option", f"token={token.server_address}"))
        first = challenges[-1]
        sweep(
            stage,
            lambda stage: rolling(lambda: plain("unlock", "--with", "rolling")(stage)),
            is_unlocked=False,
            secrets=[("rolling", None)],
            more_facts=lambda: {"has its first state": challenges[-2] == first},
        )
        token.shutdown()


@software_only
def test_recover(sweep, stage):
    sweep(stage, plain("recover", secret=stage.recovery_key, new=NEW), is_unlocked=False)


@software_only
def test_recover_on_a_new_machine(sweep, stage):
    stage.home.run("agent", "stop")
    shutil.rmtree(stage.home.path / "device")
    sweep(stage, plain("recover", secret=stage.recovery_key, new=NEW), is_unlocked=False)


@software_only
def test_rebind(sweep, stage, chip):
    stage.plug_in(chip)
    sweep(stage, proven("rebind", new=NEW))


@software_only
def test_restore(sweep, stage):
    stage.home.run("backup", backup := stage.home.scratch / "backup")
    stage.home.run("destroy", "--yes")
    sweep(stage, plain("restore", backup, secret=stage.recovery_key, new=NEW), is_unlocked=False)


def test_rule_9_destroy(sweep, stage):
    sweep(stage, plain("destroy", "--yes"))


@software_only
@pytest.mark.parametrize("swallowed", [".db", ".draft", "/documents"])
def test_the_sweep_finds_a_sync_that_does_nothing(stage, swallowed):
    stage.disk.swallowed = swallowed
    sweep = Sweep(stage, Operation(plain("doc", "put", "scan", input=b"new")), swallowed)
    sweep.rehearse()
    assert any(finding.startswith("a power cut after success") for finding in sweep.findings)


@pytest.fixture
def unmanaged(laptop, authority, fault_library):
    authority.put_document("alice", "scan", SCAN)
    authority.set_policy(unlockWith=["password", "recovery"])
    with contextlib.closing(ManagedStage(laptop, fault_library)) as stage:
        yield stage


@pytest.fixture
def managed(unmanaged, laptop, authority, network):
    joined = laptop.run(*joining(network.url, authority), secret=authority.credentials("alice"))
    unmanaged.recovery_key = joined.stdout.decode().strip()
    return unmanaged


def signing_in(*words):
    return lambda stage: stage.home.run(*words, secret=stage.home.authority.credentials("alice"), status=None)


def not_yet_synchronized(before, after):
    """A new vault is committed before its first sync."""
    empty = after | {"records": b"", "documents": b'{"documents": []}\n'}
    del empty["document scan"]
    return [empty]


def test_joining_an_authority(sweep, unmanaged, authority, network):
    sweep(unmanaged, signing_in(*joining(network.url, authority)), is_unlocked=False, between=not_yet_synchronized)


def test_making_a_managed_vault_anew(sweep, managed):
    sweep(managed, signing_in("sign-in", "--reset", "--yes"), is_unlocked=False, between=not_yet_synchronized)


def test_a_check_in_with_a_new_policy(sweep, managed, authority):
    managed.halt()
    authority.set_policy(unlockWith=["password", "recovery"], idleLock="12h")
    managed.refused.clear()
    sweep(managed, plain("check-in"), is_unlocked=False)


def test_sync(sweep, managed, authority):
    managed.halt()
    authority.put_many("alice", {"mail": "changed", "shop": "new"})
    authority.put_document("alice", "scan", SCAN[::-1])
    sweep(managed, plain("sync"))


def test_a_write_through_the_authority(sweep, managed):
    sweep(managed, plain("put", "mail", input=b"from this device"))


def test_rule_9_a_revocation(sweep, managed, laptop, authority):
    device = laptop.status()["device"]
    managed.halt()
    authority.run("device", "revoke", device)
    managed.refused.clear()
    sweep(managed, plain("check-in"), status=6, between=lambda before, after: [after | {"state": "stale"}])


def test_rule_22_login_enable(sweep, system):
    furnish(system).prove("factor", "add", "pin", new=PIN)
    sweep(system, plain("login", "enable", "root"))


def test_adopt(sweep, system):
    def in_both(before, after):
        return [after | {fact: value for fact, value in before.items() if fact.startswith("personal")}]

    def adopt(stage):
        return stage.personal.run("adopt", "--with", "recovery", secret=stage.recovery_key, new=NEW, status=None)

    sweep(furnish(system, system.personal), adopt, is_unlocked=False, between=in_both)
