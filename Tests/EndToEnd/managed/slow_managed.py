"""Managed vaults under time-outs, losses and the largest records. `make test-fleet` runs these."""

import contextlib
import json
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from EndToEnd.authority.authority_device import PAGE
from EndToEnd.authority.authority_rig import BULKY, DAY
from EndToEnd.managed.managed_rig import joining, pass_only
from EndToEnd.support.harness import PASSWORD, PIN, RELEASE, finish, need_root
from EndToEnd.support.leak_search import found, memory
from EndToEnd.support.login_machine import PASSCODE, SIGN_IN


def test_an_authority_that_hangs_is_given_up_on(laptop, network):
    laptop.join()
    network.hang()
    commands = [laptop.start("check-in"), laptop.start("put", "mail", "--allow-empty")]
    assert [finish(command).returncode for command in commands] == [7, 7]
    laptop.expect_usable()


def test_an_answer_that_drips_for_ever_is_given_up_on(home, model_authority):
    def drip(listener):
        connection, _ = listener.accept()
        with connection, contextlib.suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while True:
                connection.sendall(b"xxxx")
                time.sleep(0.5)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=[listener], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        home.fails("unavailable", *joining(url, model_authority), secret=[PASSWORD, "000000"])


def test_a_rotation_in_the_middle_of_a_sync_loses_nothing(laptop, authority, network):
    laptop.join()
    authority.put_many("alice", BULKY)
    pass_only(network, 1, lambda *_: None)
    laptop.fails("unavailable", "sync")
    laptop.run("rotate", secret=PASSWORD)
    network.connect()
    laptop.run("sync")
    assert laptop.names() == ["mail", *BULKY]


def test_the_largest_record_and_a_large_document_go_there_and_back(laptop, authority):
    fields = {f"field{number}": os.urandom(PAGE // 2).hex() for number in range(32)}
    scan = os.urandom(70 * PAGE + 1)
    laptop.join().run("import", laptop.file(json.dumps({"name": "large", "fields": fields})))
    laptop.run("doc", "put", "scan", input=scan)
    laptop.sign_in("--reset")
    assert laptop.get("large", "field31") == fields["field31"].encode()
    assert laptop.run("doc", "get", "scan").stdout == scan


def test_rule_10_a_move_to_single_sign_on_takes_a_new_provisioning(laptop, authority, mock_provider):
    laptop.join()
    authority.restart(*mock_provider.options)
    authority.set_policy(signIn="sso")
    assert "sign-in --reset" in laptop.fails("reconnect", "check-in")["hint"]
    laptop.fails("reconnect", "unlock", secret=PASSWORD)
    laptop.run("sign-in", "--reset", new=PASSCODE)
    assert laptop.kinds() == ["passcode"] and laptop.get("mail") == b"alice's secret"


def test_rule_13_a_newer_policys_fewer_tries_hold_at_once(laptop, authority):
    with_pin = {"unlockWith": ["password", "pin"], "allowSoftwarePIN": True}
    laptop.join(**with_pin).run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    for _ in range(2):
        laptop.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")
    authority.set_policy(pinTries=2, **with_pin)
    laptop.run("check-in")
    assert laptop.factor("pin")["state"] == "invalidated"
    laptop.expect_usable()


def test_rule_9_a_full_disk_stops_a_sync_but_no_unlock_and_no_revocation(laptop, authority):
    need_root("have a disk of its own")
    laptop.path.mkdir(mode=0o700)
    (vaults := laptop.path / "vaults").mkdir()
    script = 'mount -n -t tmpfs -o size=4m,mode=700 none "$0" && exec "$@"'
    laptop.clocks.launch = lambda *prefix: [
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        vaults,
        *prefix,
        RELEASE / "mortised",
    ]
    laptop.clocks.start()
    disk = Path(f"/proc/{laptop.join().agent_pid()}/root{vaults}")
    with contextlib.suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    authority.put_many("alice", BULKY)
    laptop.fails("failed", "sync")
    laptop.run("lock")
    laptop.run("check-in")
    laptop.expect_usable()

    authority.run("user", "disable", "alice")
    laptop.fails("unenrolled", "check-in")
    assert "revoked" in laptop.status()["reason"]
    assert laptop.files("device") == {} and not list(disk.glob("*/vault.db*"))


@pytest.mark.parametrize("loss", ["device key", "database"])
def test_a_lost_device_key_or_a_ruined_database_costs_a_reset_and_no_data(laptop, loss):
    laptop.join().run("agent", "stop")
    for path in laptop.files("device") if loss == "device key" else laptop.database.parent.glob("vault.db*"):
        path.unlink() if loss == "device key" else path.write_bytes(b"ruined" * 1000)
    result = laptop.run("unlock", secret=PASSWORD, status=None)
    assert result.returncode in (7, 8) and b"sign-in --reset" in result.stderr
    laptop.sign_in("--reset")
    assert laptop.get("mail") == b"alice's secret"


def test_rule_21_an_authority_that_has_forgotten_the_device_erases_nothing(laptop, authority):
    authority.run("backup", backup := authority.scratch / "backup")
    laptop.join()
    authority.restore(backup)
    assert "sign-in --reset" in laptop.fails("reconnect", "check-in")["hint"]
    assert "has lost this device" in laptop.status()["reason"]
    laptop.expect_usable()


@pytest.mark.parametrize("end", ["revocation", "the window's end"])
def test_rule_6_no_secret_stays_in_the_agents_memory_after(laptop, authority, network, end):
    need_root("read the agent's memory")
    secrets = {name: os.urandom(12).hex().encode() for name in ["name", "fetched", "sent", "document"]}
    authority.put("alice", secrets["name"].decode(), secrets["fetched"])
    laptop.clocks.start()
    laptop.join().run("put", "note", input=secrets["sent"])
    laptop.run("doc", "put", "scan", input=secrets["document"])
    if end == "revocation":
        authority.run("user", "disable", "alice")
        laptop.fails("unenrolled", "check-in")
    else:
        network.disconnect()
        laptop.clocks.wall.turn(14 * DAY)
        assert laptop.state() == "stale"
    assert found(secrets | {"password": PASSWORD.encode()}, memory(laptop.agent_pid())) == set()


def test_rule_9_a_copy_from_before_a_revocation_is_useless_with_a_tpm(tap, chip, laptop, authority, network):
    device = laptop.join().status()["device"]
    laptop.run("agent", "stop")
    archive = subprocess.check_output(["tar", "-cC", laptop.path, "vaults", "device"])
    authority.run("device", "revoke", device)
    laptop.fails("unenrolled", "check-in")
    laptop.run("agent", "stop")
    network.disconnect()
    subprocess.run(["tar", "--recursive-unlink", "-xC", laptop.path], input=archive, check=True)
    laptop.expect_stale("older copy")
    network.connect()
    laptop.fails("unenrolled", "check-in")


def test_a_server_can_move_if_it_keeps_its_key(fleet):
    alice = fleet.join()
    fleet.network.disconnect()
    fleet.settings.write_text(json.dumps({"authority": fleet.authority.url, "authorityKey": fleet.authority.key}))
    fleet.start_agent()
    alice.run("check-in")


def test_rule_23_a_revoked_user_can_sign_in_anew_at_the_login(fleet):
    alice = fleet.join()
    fleet.tie()
    fleet.revoke(alice)
    alice.fails("unenrolled", "check-in")
    assert fleet.log_in(SIGN_IN, "not the password", "000000").result == "PAM_AUTH_ERR"
    assert fleet.account() == "PAM_PERM_DENIED"
    # Root has not tied the new vault, so this is no login yet.
    assert fleet.log_in(SIGN_IN, *fleet.authority.credentials("alice")).result == "PAM_AUTHINFO_UNAVAIL"
    assert (fleet.account(), alice.state) == ("PAM_SUCCESS", "locked")


def test_a_first_sync_that_is_cut_short_can_be_finished_without_another_sign_in(laptop, authority, network):
    authority.put_many("alice", BULKY)
    pass_only(network, 3, lambda *_: None)
    result = laptop.run(*joining(network.url, authority), secret=authority.credentials("alice"), status=None)
    assert result.returncode == 7 and b"mortise sync" in result.stderr
    assert laptop.status()["lastSynchronized"] is None
    network.connect()
    laptop.run("sync")
    assert laptop.names() == ["mail", *BULKY]


def test_a_write_whose_answer_is_lost_comes_with_the_next_sync(laptop, network):
    laptop.join()
    network.meddle = lambda *request: network.forward(*request) and None
    # libcurl tries again if a connection that it has used before is closed without a word.
    assert laptop.run("put", "mail", input=b"stored there", status=None).returncode in (1, 7)
    assert laptop.get("mail") == b"alice's secret"
    network.connect()
    laptop.run("sync")
    assert laptop.get("mail") == b"stored there"


def test_a_device_keeps_what_a_restored_authority_has_lost(laptop, authority):
    laptop.join()
    authority.run("backup", backup := authority.scratch / "backup")
    laptop.run("put", "note", input=b"only here")
    authority.restore(backup)
    assert "sign-in --reset" in laptop.fails("failed", "sync")["hint"]
    assert "only copy" in laptop.status()["reason"]
    laptop.fails("failed", "sign-in", "--reset", secret=authority.credentials("alice"))
    assert b"only here" in laptop.run("export", secret=PASSWORD).stdout
    laptop.sign_in("--reset", "--yes")
    assert laptop.names() == ["mail"] and laptop.status()["reason"] is None
