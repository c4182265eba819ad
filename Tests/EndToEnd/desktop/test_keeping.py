"""Apps' secrets through kills, slips, rotations, backups and a managed vault's life."""

import contextlib
import itertools
import os
import random
import shutil
import sqlite3
import threading

import pytest

from EndToEnd.desktop.desktop_rig import BusError, Session, refused
from EndToEnd.desktop.test_secret_service import create_collection
from EndToEnd.support.harness import PASSWORD, reopen, wait_until


@pytest.mark.slow
def test_rule_38_a_hundred_kills_lose_no_acknowledged_item_and_hide_none(desktop, vault):
    chance, numbers, stored = random.Random(1), itertools.count(), {}
    desktop.observer.store(b"first", name="first")
    for kill in range(100):
        app = desktop.app()
        end = vault.kill_agent if kill % 2 else desktop.service.kill
        killer = threading.Timer(chance.uniform(0.002, 0.03), end)
        killer.start()
        with contextlib.suppress(BusError):
            while killer.is_alive():
                name, secret = str(next(numbers) % 150), os.urandom(16)
                # A write that was not acknowledged may have happened all the same.
                stored.setdefault(name, [None]).append(secret)
                app.store(secret, name=name)
                stored[name] = [secret]
        killer.join()
        if not kill % 2:
            desktop.stop()
            desktop.start()
        for name in ["first", *[name for name, secrets in stored.items() if None not in secrets][-5:]]:
            assert app.search(name=name) != ([], [])
        reopen(vault)
    reader = desktop.app()
    assert len(stored) > 50 and all(
        (reader.secrets(name=name) or [None])[0] in secrets for name, secrets in stored.items()
    )


def test_rule_27_what_an_app_replaces_or_removes_can_be_brought_back(desktop, vault):
    app = desktop.app()
    work = create_collection(app, "Work")[0]
    for secret in [b"first", b"second", b"second"]:
        app.store(secret, work, label="Token", name="a")
    app.call(work, "Collection.Delete")
    versions = vault.json("desktop", "history")["versions"]
    told = [(version["label"], version["change"]) for version in versions]
    assert told == [("Work", "removed"), ("Token", "removed"), ("Token", "replaced")]
    vault.run("desktop", "undo", versions[2]["version"])
    assert (app.secrets(name="a"), app.properties(work, "Collection")["Label"]) == ([b"first"], "Work")
    vault.fails("notFound", "desktop", "undo", "7")
    assert vault.json("purge", "--all", secret=PASSWORD)["purged"] == 3
    assert vault.json("desktop", "history") == {"versions": []} and app.secrets() == [b"first"]


def test_they_outlive_a_rotation_a_lost_device_key_and_a_restore(desktop, vault):
    app = desktop.app()
    app.store(b"old", name="a")
    item = app.store(b"secret", name="a")

    def check():
        vault.run("lock")
        assert app.search(name="a") == ([], [item])
        reopen(vault)
        assert app.secret(item) == b"secret" and len(vault.json("desktop", "history")["versions"]) == 1

    vault.run("rotate", secret=PASSWORD)
    check()
    vault.run("agent", "stop")
    (vault.path / "device").rename(vault.scratch / "device")
    vault.run("recover", secret=vault.recovery_key, new=PASSWORD)
    check()
    vault.run("lock")
    vault.run("backup", backup := vault.scratch / "backup")
    assert "Apps would lose 1 secret" in vault.fails("badInput", "destroy")["message"]
    vault.run("destroy", "--yes")
    vault.run("restore", backup, secret=vault.recovery_key, new=PASSWORD)
    check()


def test_rule_8_a_damaged_secret_is_reported_and_kept_and_never_passes_for_a_missing_one(desktop, vault):
    app = desktop.app()
    app.store(b"sound", name="a")
    item = app.store(bytes(3000), name="b")
    vault.run("agent", "stop")
    with contextlib.closing(sqlite3.connect(shutil.copy(vault.database, vault.scratch))) as database:
        [[sealed]] = database.execute("SELECT item FROM app_items WHERE length(item) > 3000")
    vault.database.write_bytes(vault.database.read_bytes().replace(sealed[:32], bytes(32)))
    assert b"1 app secret" in vault.run("backup", vault.scratch / "backup", status=8).stderr
    reopen(vault)
    assert b"1 app secret" in vault.run("rotate", secret=PASSWORD).stderr
    assert b"1 app secret" in vault.run("doctor", status=1).stdout
    assert (app.search(name="b"), app.secrets(name="a")) == (([item], []), [b"sound"])
    with refused("Failed"):
        app.secret(item)
    vault.run("agent", "stop")
    shutil.rmtree(vault.path / "device")
    vault.run("recover", secret=vault.recovery_key, new=PASSWORD)
    with refused("Failed"):
        app.search(name="b")
    assert app.properties(item, "Item")["Label"] == "(damaged)"
    app.call(item, "Item.Delete")
    assert app.search(name="b") == ([], [])
    vault.run("backup", vault.scratch / "backup")


@pytest.mark.slow
def test_a_managed_vault_keeps_them_on_the_device_through_a_reset_but_not_a_revocation(laptop, authority, network):
    laptop.join(maxOfflineAge="1d")
    with contextlib.closing(Session(laptop)) as desktop:
        app = desktop.start().app()
        wait_until(lambda: laptop.json("key", "ls")["keys"])
        network.disconnect()
        item = app.store(b"written offline", name="a")
        network.connect()
        laptop.run("sync")
        assert authority.text("record", "ls", "alice").split() == ["mail"]

        laptop.run("agent", "stop")
        (laptop.path / "device").rename(laptop.scratch / "device")
        laptop.sign_in("--reset")
        laptop.run("lock")
        assert app.search(name="a") == ([], [item])
        laptop.unlock()
        assert app.secret(item) == b"written offline"

        laptop.run("key", "rm", "mortise/apps", "--force", secret=PASSWORD)
        for call in [lambda: app.secret(item), lambda: app.store(b"under a new key")]:
            with refused("IsLocked"):
                call()
        laptop.run("key", "undo", "mortise/apps", secret=PASSWORD)
        assert app.secret(item) == b"written offline"

        authority.run("device", "revoke", laptop.status()["device"])
        laptop.run("check-in", status=6)
        with refused("IsLocked"):
            app.search(name="a")
        laptop.sign_in()
        assert app.search(name="a") == ([], [])


def test_rule_38_a_stale_vault_is_locked_and_never_empty(laptop, network):
    laptop.join(maxOfflineAge="2s")
    with contextlib.closing(Session(laptop)) as desktop:
        app = desktop.start().app()
        network.disconnect()
        wait_until(lambda: laptop.state() == "stale")
        with refused("IsLocked"):
            app.search(name="a")
