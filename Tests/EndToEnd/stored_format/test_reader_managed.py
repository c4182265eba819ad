"""The independent reader reads a managed vault. Joining is dear, so one vault has everything."""

import contextlib

from EndToEnd.desktop.desktop_rig import Session
from EndToEnd.stored_format.reader_rig import read
from EndToEnd.support.harness import PASSWORD
from Reader import typed


def test_it_reads_shared_records_keys_and_apps_secrets_and_follows_the_authoritys_new_keys(laptop, authority):
    authority.add_group("eng", "alice")
    authority.share("eng", "db", b"shared")
    laptop.join().run("put", "mine", input=b"written here")
    laptop.run("key", "create", "notes")
    key = laptop.run("key", "get", "notes").stdout
    with contextlib.closing(Session(laptop)) as session:
        session.start().app().store(b"an app's", user="alice")
    pinned = [authority.key]
    # The vault never hears of the first of two keys that come at once.
    for rotations in [1, 2]:
        pinned.append([authority.rotate_key() for _ in range(rotations)][-1])
        laptop.run("check-in")
    # A running agent moves a managed vault's anchor by itself.
    laptop.run("agent", "stop")

    vault = read(laptop, password=typed(PASSWORD))
    membership, contents = vault.header.membership, vault.contents
    assert vault.is_current and membership.address.account == "alice"
    assert [each.hex() for each in [*membership.former_keys, membership.address.authority_key]] == pinned
    assert {name: record["password"] for name, record in contents.records.items()} == {
        "mail": b"alice's secret",
        "mine": b"written here",
        "shared/eng/db": b"shared",
    }
    assert (contents.keys.keys(), contents.keys["notes"].key) == ({"notes", "mortise/apps"}, key)
    assert [item.secret for item in contents.apps.items.values()] == [b"an app's"] and vault.has_app_index
