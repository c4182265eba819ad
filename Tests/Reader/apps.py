"""The section "Apps' secrets"."""

import sqlite3
from dataclasses import dataclass, field

from .encoding import Fields, i64, require, unpadded
from .primitives import Scope, derive

MANAGED_KEY = "mortise/apps"
NO_SCOPE = Scope(b"", b"")
NO_COLLECTION, FIRST_COLLECTION = 0, 1


@dataclass
class Item:
    id: int
    collection: int
    created: int
    modified: int
    label: str
    content_type: str
    attributes: list[tuple[str, str]]
    secret: bytes


@dataclass
class Apps:
    """Collections are among the items."""

    items: dict[int, Item] = field(default_factory=dict)
    # By when each ended, in microseconds.
    former: dict[int, Item] = field(default_factory=dict, compare=False)

    def add(self, root: bytes, id: int, parent: int, sealed: bytes) -> None:
        """Takes a row. `root` is the key from which the app key is derived."""
        own_id = item_id(id, parent)
        with Fields(unpadded(NO_SCOPE.unseal(sealed, derive("app item key", root), "app item", i64(own_id)))) as fields:
            numbers = fields.i64(), fields.i64(), fields.i64(), fields.i64()
            label, content_type = fields.text(), fields.text()
            item = Item(
                *numbers, label, content_type, fields.many(lambda: (fields.text(), fields.text())), fields.blob()
            )
        require(item.id == own_id, "an app's item has another ID than its row")
        if id < 0:
            self.former[-id] = item
        else:
            require(item.collection == parent, "an app's item is listed in another collection")
            self.items[id] = item

    def check_collections(self) -> None:
        collections = {id for id, item in self.items.items() if item.collection == NO_COLLECTION}
        parents = {item.collection for item in self.items.values()}
        require(parents <= collections | {NO_COLLECTION, FIRST_COLLECTION}, "an app's item has no collection")


def item_id(id: int, parent: int) -> int:
    """The ID of the item that a row holds, whether as its current version or a former one."""
    return parent if id < 0 else id


def check_app_index(database: sqlite3.Connection, apps: Apps, header_key: bytes) -> bool:
    """Whether the index is valid. One that says so must list just the current items' attributes."""
    index_key = derive("app index key", header_key)
    note = database.execute("SELECT value FROM notes WHERE subject = 'app index'").fetchone()
    if note != (derive("app attribute", index_key),):
        return False
    expected = {
        (derive("app attribute", index_key, name.encode(), value.encode())[:8], item.id)
        for item in apps.items.values()
        for name, value in item.attributes
    }
    found = {(i64(digest), item) for digest, item in database.execute("SELECT digest, item FROM app_index")}
    require(found == expected, "the index of apps' secrets is not their attributes'")
    return True
