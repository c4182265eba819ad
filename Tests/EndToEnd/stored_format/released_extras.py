"""Checks what a sample holds beside its current records and documents, with today's programs and with the reader.

Format 1 had none of it, so each part of a manifest's entry may be missing.
"""

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_ssh_private_key

from EndToEnd.desktop.desktop_rig import LOGIN, ROOT_PATH
from EndToEnd.documents.document_rig import get
from EndToEnd.stored_format.released_rig import SSH_KEYS, exported, fingerprint, secret_service

NO_HISTORY = {"records": {}, "documents": {}}


def public_half(private_key):
    key = load_ssh_private_key(private_key, password=None).public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def by_label(items):
    return sorted(items, key=lambda item: item["label"])


def expect_history(home, entry):
    def record(name, version):
        previous = "--previous", str(version["version"])
        return {field: exported(home.get(name, field, *previous)) for field in version["fields"]}

    def document(name, version):
        return fingerprint(get(home, name, "--previous", version["version"]))

    for sort, command, value in [("records", ["history"], record), ("documents", ["doc", "history"], document)]:
        for name, expected in entry.get("former", NO_HISTORY)[sort].items():
            versions = home.json(*command, name)["versions"]
            assert [{"change": each["change"], "value": value(name, each)} for each in versions] == expected


def expect_keys(home, entry, proof):
    """It brings the removed keys back, as nothing else shows their bytes."""
    removed = entry.get("removedKeys", {})
    assert [key["name"] for key in home.json("key", "ls", "--deleted")["keys"]] == list(removed)
    for name in removed:
        home.run("key", "undo", name, "--with", proof[0], secret=proof[1])
    found = {key.pop("name"): key for key in home.json("key", "ls")["keys"]}
    for name, key in found.items():
        key["key"] = home.run("key", "get", name, "--with", proof[0], secret=proof[1]).stdout.hex()
    assert found == {name: {"usedBy": []} | key for name, key in (entry.get("keys", {}) | removed).items()}


def expect_ssh_keys(home, entry):
    assert home.json("ssh", "ls")["keys"] == entry.get("ssh", [])
    for key in entry.get("ssh", []):
        assert key["publicKey"].startswith(public_half(home.get(SSH_KEYS + key["name"], "key")))


def expect_apps_secrets(home, entry):
    """It brings each former version back, as nothing else shows its secret."""

    def told(path):
        item, collection = app.properties(path, "Item"), path.rpartition("/")[0]
        name = "login" if collection == LOGIN else app.properties(collection, "Collection")["Label"]
        secret = app.secret(path).hex()
        return {"collection": name, "label": item["Label"], "attributes": item["Attributes"], "secret": secret}

    def search(item):
        return [told(path) for path in app.search(**item["attributes"])[0]]

    with secret_service(home) as app:
        collections = app.properties(ROOT_PATH, "Service")["Collections"]
        paths = [path for each in collections for path in app.properties(each, "Collection")["Items"]]
        assert by_label(map(told, paths)) == by_label(entry["apps"])
        assert [search(item) for item in entry["apps"]] == [[item] for item in entry["apps"]]
        if "formerApps" in entry:
            for version, item in zip(home.json("desktop", "history")["versions"], entry["formerApps"], strict=True):
                home.run("desktop", "undo", version["version"])
                assert search(item) == [item]


def expect_extras(home, entry, proof):
    """This changes the vault, so it comes last."""
    expect_history(home, entry)
    expect_keys(home, entry, proof)
    expect_ssh_keys(home, entry)
    if "apps" in entry:
        expect_apps_secrets(home, entry)


def expect_extras_read(contents, entry):
    """`contents` is what the independent reader found."""

    def fields(record):
        return {name: exported(value) for name, value in record.items()}

    def key(found):
        used_by = {"usedBy": [found.used_by]} if found.used_by else {}
        return {"lifetime": found.lifetime, "key": found.key.hex()} | used_by

    def item(found):
        name = "login" if found.collection == 1 else contents.apps.items[found.collection].label
        attributes = dict(found.attributes)
        return {"collection": name, "label": found.label, "attributes": attributes, "secret": found.secret.hex()}

    for sort, former, value in [
        ("records", contents.former_records, fields),
        ("documents", contents.former_documents, fingerprint),
    ]:
        for name, expected in entry.get("former", NO_HISTORY)[sort].items():
            changes = [("removed" if each.end.is_removal else "replaced", value(each.value)) for each in former[name]]
            assert changes == [(each["change"], each["value"]) for each in expected]

    assert {name: key(found) for name, found in contents.keys.items()} == entry.get("keys", {})
    removed = {name: key(version.value) for name, [version] in contents.former_keys.items()}
    assert removed == entry.get("removedKeys", {})

    items = [item(found) for found in contents.apps.items.values() if found.collection]
    assert by_label(items) == by_label(entry.get("apps", []))
    if "formerApps" in entry:
        assert [item(found) for _, found in sorted(contents.apps.former.items(), reverse=True)] == entry["formerApps"]

    ssh_keys = {name: record for name, record in contents.records.items() if name.startswith(SSH_KEYS)}
    assert list(ssh_keys) == [SSH_KEYS + each["name"] for each in entry.get("ssh", [])]
    for record, expected in zip(ssh_keys.values(), entry.get("ssh", []), strict=True):
        assert record["public"].decode() == expected["publicKey"] + "\n"
        assert expected["publicKey"].startswith(public_half(record["key"]))
        assert (record["confirm"] == b"yes") == expected["confirm"]
