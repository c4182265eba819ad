"""What released_maker.py puts into the samples. A function that stores something returns its part of the manifest."""

import os
import shutil
import subprocess

from EndToEnd.desktop.desktop_rig import DEFAULT, ROOT_PATH
from EndToEnd.documents.document_rig import CHUNK, contents
from EndToEnd.folders.folder_rig import SEAL, Disk, make_folder
from EndToEnd.plugins.plugin_rig import proven
from EndToEnd.stored_format.kernel_folders import identifier_of
from EndToEnd.stored_format.released_rig import exported, fingerprint, secret_service
from EndToEnd.support.harness import CHEAP

# Decomposed, so that it opens nothing unless it is still normalised the same way.
PASSWORD = "corre\u0301ct horse \u212b"
WRONG_PIN = "000000"

MAIL = {"username": b"alice", "password": b"hunter2", "url": b"https://mail.example.org/inbox"}
BRIEF = {"records": {"mail": MAIL}, "documents": {"note": b"A short document.\n"}}
FULL = {
    "records": {
        "mail": MAIL,
        "caf\u00e9/\u65e5\u672c\u8a9e \U0001f511": {"cl\u00e9": "\u00fcber e\u0301".encode()},
        " \"odd\" 'name' \\ % ../*": {"a field, = spaced": b" two\r\nlines\n"},
        "binary": {"key": bytes(range(256)), "empty": b"", "fills its padding": b"x" * 28},
        "shop": {
            "password": b"\xff\x00",
            "url": "B\u00fccher.example.".encode(),
            "url (2)": b"http://[2001:db8::1]:81",
        },
        "router": {"username": b"admin", "url": b"http://192.0.2.1"},
    },
    "documents": {"empty": b"", "mail": b"Named as a record is.", "scans/\u00e9t\u00e9.bin": contents(2 * CHUNK + 5)},
}
BRIEF_LOGINS = {"https://www.example.org": "mail"}
FULL_LOGINS = BRIEF_LOGINS | {
    "https://www.xn--bcher-kva.example": "shop",
    "http://[2001:db8::1]": "shop",
    "http://192.0.2.1": "router",
}
SHARED = {"shared/eng/db": {"password": b"the group's"}}
CHANGES = {"records": {"router": FULL["records"]["router"] | {"username": b"root"}}, "documents": {"mail": b"Anew."}}
CONTENTS = {
    "brief": (BRIEF, BRIEF_LOGINS),
    "full": (FULL, FULL_LOGINS),
    "shared": (BRIEF | {"records": BRIEF["records"] | SHARED}, BRIEF_LOGINS),
    "changed": ({sort: FULL[sort] | CHANGES[sort] for sort in FULL}, FULL_LOGINS),
    "everyday": (
        {
            "records": BRIEF["records"] | {"bank": {"password": b"third"}, "wifi": {"password": b"renamed"}},
            "documents": BRIEF["documents"] | {"will": b"third"},
        },
        BRIEF_LOGINS,
    ),
}


def store(home, records, documents):
    for name, fields in records.items():
        for field, value in fields.items():
            home.run("put", name, field, "--allow-empty", input=value)
    for name, data in documents.items():
        home.run("doc", "put", name, "--allow-empty", input=data)


def keep(home, folder):
    for part in ["vaults", "device"]:
        shutil.copytree(home.path / part, folder / part)


def factor(kind, label, **status):
    return {"kind": kind, "label": label, "state": "ready", "triesLeft": None} | status


def entry(policy, factors, ways, **more):
    """`ways` has the lines of the secret file for each. The first is a proof."""
    usual = {"slot": "personal", "deviceKey": "software", "contents": "brief"}
    return usual | {"policy": CHEAP | policy, "factors": factors, "ways": ways} | more


def former_record(change, **fields):
    return {"change": change, "value": {name: exported(value) for name, value in fields.items()}}


def former_document(change, data):
    return {"change": change, "value": fingerprint(data)}


def store_history(home):
    """With a rotation half-way, so that the document's versions are in two slots."""
    for value in [b"first", b"second", b"third"]:
        store(home, {"bank": {"password": value}}, {"will": value})
        if value == b"first":
            proven(home, "rotate")
    store(home, {"old": {"password": b"removed"}, "wifi": {"password": b"displaced"}}, {"old": b"removed"})
    store(home, {"network": {"password": b"renamed"}}, {})
    for words in ["rm old", "doc rm old", "rm wifi", "mv network wifi"]:
        home.run(*words.split())
    return {
        "records": {
            "bank": [former_record("replaced", password=value) for value in [b"second", b"first"]],
            "old": [former_record("removed", password=b"removed")],
            "wifi": [former_record("removed", password=b"displaced")],
        },
        "documents": {
            "will": [former_document("replaced", value) for value in [b"second", b"first"]],
            "old": [former_document("removed", b"removed")],
        },
    }


def create_key(home, name, lifetime, *proof, **secret):
    """Only Mortise can choose a key, so this is what it gave out when the key was new."""
    home.run("key", "create", name, "--lifetime", lifetime)
    return {"lifetime": lifetime, "key": home.run("key", "get", name, *proof, **secret).stdout.hex()}


def store_keys(home):
    lifetimes = {"notes": "unlocked", "caf\u00e9": "session", "signing": "fresh", "old": "session"}
    keys = {
        name: create_key(home, name, lifetime, "--with", "recovery", secret=home.recovery_key)
        for name, lifetime in lifetimes.items()
    }
    proven(home, "key", "rm", "old")
    removed = {"old": keys.pop("old")}
    return {"keys": keys, "removedKeys": removed}


def store_apps_secrets(home):
    """One item is replaced and one is removed. The former versions are listed newest first."""

    def put(secret, label, collection, **attributes):
        path = app.store(secret, work if collection == "Work" else DEFAULT, label, **attributes)
        return path, {"collection": collection, "label": label, "attributes": attributes, "secret": secret.hex()}

    with secret_service(home) as app:
        label = {"org.freedesktop.Secret.Collection.Label": ("s", "Work")}
        work, _ = app.call(ROOT_PATH, "Service.CreateCollection", "a{sv}s", label, "")
        _, replaced = put(b"first", "Mail", "login", user="alice", host="b\u00fccher.example")
        _, mail = put(b"\xff\x00second", "Mail", "login", user="alice", host="b\u00fccher.example")
        _, chat = put(b"a token", "Chat \U0001f511", "Work", app="chat")
        path, removed = put(b"removed", "Old", "login", app="old")
        app.call(path, "Item.Delete")
    return {"apps": [mail, chat], "formerApps": [removed, replaced]}


def store_ssh_key(home):
    """Mortise writes the private key out anew, so the manifest knows it by its public half."""
    path = home.scratch / "deploy"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "alice@sample", "-f", path], check=True)
    home.run("ssh", "add", path, "--confirm")
    return [{"name": "deploy", "publicKey": path.with_suffix(".pub").read_text().strip(), "confirm": True}]


def store_folder(home):
    """On a disk that is then thrown away. Returns the folder's part, and that of its named key."""
    disk = Disk(home.scratch / "disk")
    try:
        folder = make_folder(home, disk)
        identifier, seal = identifier_of(folder).hex(), os.getxattr(folder, SEAL)
    finally:
        disk.unmount()
    name = f"mortise/folder/{identifier}"
    key = home.run("key", "get", name).stdout.hex()
    named_key = {name: {"lifetime": "session", "key": key, "usedBy": [str(folder)]}}
    return {"identifier": identifier, "seal": seal.hex(), "key": key}, named_key
