"""The independent reader reads what apps have stored through the Secret Service."""

import time

import pytest

from EndToEnd.desktop.desktop_rig import ROOT_PATH
from EndToEnd.plugins.plugin_rig import proven
from EndToEnd.stored_format.reader_rig import read, read_every_copy, tables
from EndToEnd.support.harness import reopen
from Reader import Malformed


def id_in(path):
    return int(path.rpartition("/")[2])


def told(item):
    return item.collection, item.label, dict(item.attributes), item.secret


def test_it_reads_items_collections_and_their_history_across_a_rotation(desktop, vault):
    app, start = desktop.app(), int(time.time())
    label = {"org.freedesktop.Secret.Collection.Label": ("s", "Work")}
    work, _ = app.call(ROOT_PATH, "Service.CreateCollection", "a{sv}s", label, "office")
    app.store(b"first", label="Mail", user="alice", host="caf\u00e9")
    mail = app.store(b"\xffsecond", label="Mail", user="alice", host="caf\u00e9")
    chat = app.store(b"", collection=work, label="Chat", app="chat")
    gone = app.store(b"gone", label="Gone")
    app.call(gone, "Item.Delete")
    proven(vault, "rotate")

    attributes = {"user": "alice", "host": "caf\u00e9"}
    versions = [int(each["version"]) for each in vault.json("desktop", "history")["versions"]]
    for found in read_every_copy(vault):
        assert {id: told(item) for id, item in found.apps.items.items()} == {
            id_in(work): (0, "Work", {"alias": "office"}, b""),
            id_in(mail): (1, "Mail", attributes, b"\xffsecond"),
            id_in(chat): (id_in(work), "Chat", {"app": "chat"}, b""),
        }
        assert {ended: (item.id, *told(item)) for ended, item in found.apps.former.items()} == {
            versions[0]: (id_in(gone), 1, "Gone", {}, b"gone"),
            versions[1]: (id_in(mail), 1, "Mail", attributes, b"first"),
        }
        item = found.apps.items[id_in(mail)]
        assert start <= item.created <= item.modified <= time.time() and item.content_type == "text/plain"
    assert read(vault).has_app_index


@pytest.fixture
def stored(desktop, vault):
    desktop.app().store(b"secret", user="alice")
    desktop.stop()
    return vault


def test_it_reads_an_item_that_was_repaired_after_a_rotation(stored):
    with tables(stored) as database:
        [[whole]] = database.execute("SELECT item FROM app_items")
        database.execute("UPDATE app_items SET item = ?", [whole[::-1]])
    reopen(stored)
    proven(stored, "rotate")
    with tables(stored) as database:
        assert database.execute("UPDATE app_items SET item = ? WHERE retired NOT NULL", [whole]).rowcount == 1
    assert [item.secret for item in read(stored).contents.apps.items.values()] == [b"secret"]


def test_it_notices_items_that_depart_from_the_page(stored):
    for statement, complaint in [
        ("UPDATE app_index SET digest = ~digest", "index of apps' secrets"),
        ("UPDATE app_items SET checksum = ~checksum", "checksum of an app's item"),
        ("UPDATE app_items SET parent = 7", "another collection"),
        ("UPDATE app_items SET id = id + 1", "`app item`"),
    ]:
        with tables(stored) as database:
            database.execute(statement)
        with pytest.raises(Malformed, match=complaint):
            read(stored)
