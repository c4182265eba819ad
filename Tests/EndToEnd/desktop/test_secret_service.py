"""The Secret Service's API, as apps on a private bus use it."""

import os
import subprocess
from xml.etree import ElementTree

import pytest
from jeepney import DBusAddress, new_method_call

from EndToEnd.desktop.desktop_rig import DEFAULT, LOGIN, ROOT_PATH, SECRETS, TEMPORARY, refused
from EndToEnd.support.harness import PASSWORD, RELEASE, reopen, wait_until

PORTAL = "/org/freedesktop/portal/desktop"
SET = "org.freedesktop.DBus.Properties.Set"
ITEM = "org.freedesktop.Secret.Item"


def test_secret_tool_stores_finds_and_clears(desktop, vault):
    desktop.run("secret-tool", "store", "--label=Mail", "service", "mail", "user", "alice", input=b"hunter2")
    assert desktop.run("secret-tool", "lookup", "user", "alice") == b"hunter2"
    assert b"label = Mail" in desktop.run("secret-tool", "search", "service", "mail")
    log = vault.run("log").stdout.decode()
    assert all(
        any('"secret-tool"' in line and f'{verb} the app secret "Mail"' in line for line in log.splitlines())
        for verb in ("wrote", "read")
    )
    assert b"Mail" not in b"".join(vault.files().values())
    desktop.run("secret-tool", "clear", "service", "mail")
    desktop.run("secret-tool", "lookup", "user", "alice", status=1)


def test_pythons_keyring_works(desktop):
    script = (
        "import keyring; keyring.set_password('s', 'u', 'pä%ß'); print(keyring.get_password('s', 'u'));"
        "keyring.delete_password('s', 'u'); print(keyring.get_password('s', 'u'))"
    )
    desktop.environment["PYTHON_KEYRING_BACKEND"] = "keyring.backends.SecretService.Keyring"
    assert desktop.run("/usr/bin/python3", "-c", script).decode().split() == ["pä%ß", "None"]


def test_gits_and_dockers_helpers_work(desktop, vault):
    helper = vault.scratch / "git-credential-libsecret"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libsecret-1"], text=True).split()
    subprocess.run(
        ["cc", f"/usr/share/doc/git/contrib/credential/libsecret/{helper.name}.c", "-o", helper, *flags], check=True
    )
    git, site = ["git", "-c", f"credential.helper={helper}", "credential"], b"protocol=https\nhost=example.org\n"
    desktop.run(*git, "approve", input=site + b"username=alice\npassword=token\n")
    assert b"password=token" in desktop.run(*git, "fill", input=site)

    docker = "docker-credential-secretservice"
    desktop.run(docker, "store", input=b'{"ServerURL": "https://example.org", "Username": "alice", "Secret": "pull"}')
    assert b'"Secret":"pull"' in desktop.run(docker, "get", input=b"https://example.org")
    assert b"alice" in desktop.run(docker, "list")


@pytest.mark.slow
def test_encrypted_sessions_agree_whatever_the_keys_leading_zeros(desktop):
    app = desktop.app()
    item = app.store_encrypted(b"\0binary\xff", name="one")
    assert (item.get_secret(), app.secret(item.item_path)) == (b"\0binary\xff", b"\0binary\xff")
    # One shared secret in 256 starts with a zero.
    for _ in range(3):
        other = desktop.app()
        for _ in range(300):
            assert other.store_encrypted(b"\0binary\xff", name="one").item_path == item.item_path
    for key in [b"", b"\x01", b"\xff" * 128]:
        with refused("InvalidArgs"):
            app.call(ROOT_PATH, "Service.OpenSession", "sv", "dh-ietf1024-sha256-aes128-cbc-pkcs7", ("ay", key))
    with refused("NotSupported"):
        app.call(ROOT_PATH, "Service.OpenSession", "sv", "rot13", ("s", ""))


def test_a_session_and_a_prompt_belong_to_one_client(desktop, vault):
    owner, other = desktop.app(), desktop.app()
    item = owner.store(b"secret")
    for call in [(item, "Item.GetSecret", "o", owner.session), (owner.session, "Session.Close")]:
        with refused("NoSession"):
            other.call(*call)
    owner.call(owner.session, "Session.Close")
    with refused("NoSession"):
        owner.secret(item)
    vault.run("lock")
    with refused("NoSuchObject"):
        other.call(owner.call(ROOT_PATH, "Service.Unlock", "ao", [item])[1], "Prompt.Prompt", "s", "")


@pytest.mark.parametrize("collection", [DEFAULT, TEMPORARY])
def test_only_an_item_with_exactly_the_same_attributes_is_replaced(desktop, collection):
    app = desktop.app()
    app.store(b"wider", collection, user="alice", host="one")
    first = app.store(b"first", collection, user="alice")
    assert app.store(b"second", collection, user="alice") == first
    app.store(b"beside", collection, replace=False, user="alice")
    app.store(b"composed", collection, user="\u00e9")
    app.store(b"decomposed", collection, user="e\u0301")
    assert app.secrets(user="alice") == [b"beside", b"second", b"wider"]
    assert app.secrets(user="\u00e9") == [b"composed"] and len(app.secrets()) == 5


def test_an_items_properties_change_and_are_signalled(desktop):
    app, listener = desktop.app(), desktop.app()
    with listener.listening(interface="org.freedesktop.Secret.Collection") as receive:
        item = app.store(b"one", label="Old", name="a")
        assert receive() == (LOGIN, item)
        app.call(item, SET, "ssv", ITEM, "Label", ("s", "New"))
        app.call(item, SET, "ssv", ITEM, "Attributes", ("a{ss}", {"name": "b"}))
        found = app.properties(item, "Item")
        assert (found["Label"], found["Attributes"], found["Locked"], app.secret(item)) == (
            "New",
            {"name": "b"},
            False,
            b"one",
        )
        assert 0 < found["Created"] <= found["Modified"] and (app.secrets(name="a"), app.secrets(name="b")) == (
            [],
            [b"one"],
        )
        app.call(item, "Item.SetSecret", "(oayays)", (app.session, b"", b"two", "image/png"))
        assert app.call(item, "Item.GetSecret", "o", app.session)[0][2:] == (b"two", "image/png")
        app.call(item, "Item.Delete")
        assert [receive() for _ in range(4)] == [(LOGIN, item)] * 4
    with refused("NoSuchObject"):
        app.secret(item)
    assert app.call(ROOT_PATH, "Service.GetSecrets", "aoo", [item], app.session) == ({},)


def create_collection(app, label, alias=""):
    return app.call(
        ROOT_PATH,
        "Service.CreateCollection",
        "a{sv}s",
        {"org.freedesktop.Secret.Collection.Label": ("s", label)},
        alias,
    )


def test_collections_and_aliases(desktop):
    app = desktop.app()

    def alias(name):
        return app.call(ROOT_PATH, "Service.ReadAlias", "s", name)[0]

    assert [alias(name) for name in ("default", "session", "work")] == [LOGIN, TEMPORARY, "/"]
    work, prompt = create_collection(app, "Work", "work")
    assert (prompt, alias("work"), create_collection(app, "Again", "work")[0]) == ("/", work, work)
    assert app.properties(ROOT_PATH, "Service") == {"Collections": [LOGIN, work, TEMPORARY]}
    home = app.store(b"home", name="a")
    app.call(ROOT_PATH, "Service.SetAlias", "so", "default", work)
    item = app.store(b"work", name="a")
    assert item.startswith(work) and app.call(work, "Collection.SearchItems", "a{ss}", {"name": "a"}) == ([item],)
    app.call(work, SET, "ssv", "org.freedesktop.Secret.Collection", "Label", ("s", "Job"))
    found = app.properties(f"{ROOT_PATH}/aliases/work", "Collection")
    assert (found["Label"], found["Items"], app.search()) == ("Job", [item], ([item, home], []))
    app.call(work, "Collection.Delete")
    assert (alias("default"), alias("work"), app.secrets()) == (LOGIN, "/", [b"home"])
    with refused("NoSuchObject"):
        app.store(b"late", work)


def test_introspection_leads_to_every_object(desktop):
    app = desktop.app()
    item = app.store(b"secret")

    def walk(path):
        node = ElementTree.fromstring(app.call(path, "org.freedesktop.DBus.Introspectable.Introspect")[0])
        yield path, {interface.get("name") for interface in node.findall("interface")}
        for child in node.findall("node"):
            yield from walk(f"{path.rstrip('/')}/{child.get('name')}")

    found = dict(walk("/"))
    assert ITEM in found[item] and "org.freedesktop.impl.portal.Secret" in found[PORTAL] and DEFAULT in found


def test_rule_38_apps_see_nothing_else_of_the_vault_and_the_vault_lists_nothing_of_theirs(desktop, vault):
    vault.run("put", "mail", input=b"hunter2")
    vault.run("key", "create", "notes")
    app = desktop.app()
    assert app.search() == ([], [])
    app.store(b"of an app", label="mail")
    assert vault.json("ls")["names"] == ["mail"] and len(vault.json("key", "ls")["keys"]) == 1
    exported = vault.run("export", secret=PASSWORD)
    assert b"of an app" not in exported.stdout and b"apps' secrets" in exported.stderr


def test_rule_38_a_locked_vault_finds_items_and_gives_nothing_of_them(desktop, vault):
    app = desktop.app()
    item, temporary = app.store(b"secret", label="Mail", name="a"), app.store(b"brief", TEMPORARY, name="a")
    for end in [("lock",), ("agent", "stop")]:
        vault.run(*end)
        assert (app.search(name="a"), app.search(name="b")) == (([temporary], [item]), ([], []))
        found = app.properties(item, "Item")
        assert (found["Locked"], found["Label"], found["Attributes"]) == (True, "", {})
        for call in [lambda: app.secret(item), lambda: app.store(b"new"), lambda: app.call(item, "Item.Delete")]:
            with refused("IsLocked"):
                call()
        with refused("IsLocked"):
            app.call(ROOT_PATH, "Service.GetSecrets", "aoo", [item], app.session)
    with app.listening(member="PropertiesChanged", path=item) as receive:
        reopen(vault)
        assert receive()[2]["Label"] == ("s", "Mail")
    assert app.call(ROOT_PATH, "Service.Lock", "ao", [DEFAULT]) == ([DEFAULT], "/") and vault.state() == "locked"


def test_rule_38_a_vault_that_is_away_is_locked_and_never_empty(desktop, vault):
    app = desktop.app()
    app.store(b"secret", name="a")
    vault.run("agent", "stop")
    for folder in ["device", "vaults"]:
        (vault.path / folder).rename(vault.scratch / folder)
        with refused("IsLocked"):
            app.search(name="b")
        assert "Items" not in app.properties(LOGIN, "Collection")
        vault.run("agent", "stop")


def test_rule_36_apps_read_and_write_behind_a_locked_screen(desktop, vault):
    app = desktop.app()
    vault.run("lock", "--screen")
    assert not vault.json("status")["sessionKeys"]
    item = app.store(b"secret", name="a")
    vault.run("rotate", secret=PASSWORD)
    assert (app.secret(item), vault.state(), vault.json("status")["sessionKeys"]) == (b"secret", "locked", True)


@pytest.mark.parametrize("saver", ["xfce", "mate", "cinnamon"])
def test_a_screen_savers_signal_locks_the_vault(desktop, vault, saver):
    item = desktop.observer.store(b"secret")
    signal = [
        "dbus-send",
        "--session",
        "--type=signal",
        f"/org/{saver}/ScreenSaver",
        f"org.{saver}.ScreenSaver.ActiveChanged",
    ]
    desktop.run(*signal, "boolean:false")
    assert desktop.observer.secret(item) == b"secret" and vault.state() == "unlocked"
    desktop.run(*signal, "boolean:true")
    wait_until(lambda: vault.state() == "locked")
    assert desktop.observer.secret(item) == b"secret"


def portal_key(app, name):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        method = "org.freedesktop.impl.portal.Secret.RetrieveSecret"
        assert app.call(PORTAL, method, "osha{sv}", "/request", name, sink, {}) == (0, {})
        sink.close()
        return source.read()


def test_the_portal_gives_each_app_a_key_of_its_own(desktop):
    app = desktop.app()
    app.store(b"not a key", app_id="org.example.One", user="alice")
    one, two = portal_key(app, "org.example.One"), portal_key(app, "org.example.Two")
    desktop.stop()
    desktop.start()
    assert len(one) == 64 and two != one == portal_key(app, "org.example.One")


@pytest.mark.slow
def test_what_is_past_a_limit_is_refused_and_holds_up_nobody(desktop):
    app = desktop.app()
    largest = os.urandom(1 << 20)
    assert app.secret(app.store(largest, name="large")) == largest
    many = {f"name{number}": "" for number in range(129)}
    for secret, options in [(largest + b"!", {}), (bytes(40 << 20), {}), (b"", many), (b"", {"label": "x" * 70_000})]:
        with refused("LimitsExceeded"):
            app.store(secret, **options)
    with refused("LimitsExceeded"):
        for number in range(17):
            app.store(largest, TEMPORARY, name=str(number))

    flood = desktop.app()
    for _ in range(2048):
        flood.call(ROOT_PATH, "Service.OpenSession", "sv", "plain", ("s", ""))
    with refused("LimitsExceeded"):
        flood.call(ROOT_PATH, "Service.OpenSession", "sv", "plain", ("s", ""))
    # This one never reads its replies.
    request = new_method_call(
        DBusAddress(ROOT_PATH, SECRETS, "org.freedesktop.Secret.Service"), "SearchItems", "a{ss}", ({},)
    )
    for _ in range(2000):
        flood.connection.send(request)
    assert desktop.app().secrets(name="large") == [largest]


def test_malformed_calls_are_refused(desktop):
    app = desktop.app()
    item = app.store(b"secret")
    for name, call in [
        ("InvalidArgs", (ROOT_PATH, "Service.SearchItems", "s", "text")),
        ("UnknownMethod", (ROOT_PATH, "Service.Frobnicate")),
        ("UnknownObject", ("/elsewhere", "Service.Lock", "ao", [])),
        ("NoSuchObject", (f"{ROOT_PATH}/collection/7/{item.rpartition('/')[2]}", "Item.Delete")),
        ("NoSuchObject", (f"{LOGIN}/1", "Item.Delete")),
        ("PropertyReadOnly", (item, SET, "ssv", ITEM, "Locked", ("b", True))),
        ("InvalidArgs", (item, SET, "ssv", ITEM, "Label", ("u", 7))),
        ("InvalidArgs", (ROOT_PATH, "Service.SetAlias", "so", "a b", LOGIN)),
        ("NoSuchObject", (ROOT_PATH, "Service.SetAlias", "so", "default", item)),
    ]:
        with refused(name):
            app.call(*call)
    assert app.secrets() == [b"secret"]


def test_it_does_not_wait_in_line_behind_a_keyring_that_it_was_not_chosen_to_replace(session):
    session.start_gnome_keyring()
    session.run(RELEASE / "mortise-desktop", status=1)
