"""Moving in from Debian's gnome-keyring, and out again."""

import contextlib
import os
import shutil
import signal
import subprocess
import threading

import pytest

from EndToEnd.desktop.desktop_rig import DEFAULT, SECRETS, TEMPORARY
from EndToEnd.desktop.test_secret_service import portal_key
from EndToEnd.plugins.chromium import Chromium
from EndToEnd.support.harness import PASSWORD, finish, wait_until

GNOME, OWN = "gnome-keyring-daemon", "mortise-desktop"
STOCK = [b"no attributes", b"twin one", b"twin two", b"wider"]


@pytest.fixture
def gnome(session):
    (session.home / ".local/share/keyrings").mkdir(parents=True)
    for name in ["login", "Work"]:
        (session.home / f".local/share/keyrings/{name}.keyring").write_text(f"[keyring]\ndisplay-name={name.title()}\n")
    session.start_gnome_keyring()
    app = session.app()
    app.store(b"wider", label="Wider", user="alice", host="one")
    for secret in [b"twin one", b"twin two"]:
        app.store(secret, replace=False, user="alice")
    app.store(b"no attributes", "/org/freedesktop/secrets/collection/Work", replace=False)
    app.store(b"brief", TEMPORARY, user="alice")
    return session


def everything(session):
    return sorted(secret for secret in session.app().secrets() if secret != b"brief")


def test_enabling_copies_everything_and_lasts_and_disabling_copies_back(gnome, vault):
    keyring = gnome.home / ".local/share/keyrings/login.keyring"
    before = keyring.read_bytes()
    assert b"Copied 4 secrets" in vault.run("desktop", "enable").stderr
    assert (gnome.owner_name(), everything(gnome), keyring.read_bytes()) == (OWN, STOCK, before)
    assert vault.json("desktop", "history") == {"versions": []}
    vault.run("desktop", "enable")
    assert "Mortise is the Secret Service" in vault.run("doctor").stdout.decode()

    gnome.stop_bus()
    gnome.start_bus()
    app = gnome.app()
    assert (everything(gnome), gnome.owner_name()) == (STOCK, OWN)
    app.store(b"widest", label="Wider", user="alice", host="one")
    app.store(b"new", host="one")
    after = sorted([*STOCK[:3], b"widest", b"new"])
    assert everything(gnome) == after

    vault.run("desktop", "disable")
    assert (gnome.owner_name(), everything(gnome)) == (GNOME, after)
    assert not [path for path in gnome.home.rglob("*") if path.is_file() and "keyrings" not in path.parts]
    app = gnome.app()
    app.call(
        app.search(user="alice", host="one")[0][0],
        "Item.SetSecret",
        "(oayays)",
        (app.session, b"", b"later", "text/plain"),
    )
    assert b"not your" in vault.run("desktop", "disable").stderr
    vault.run("desktop", "enable")
    assert everything(gnome) == sorted([*STOCK[:3], b"later", b"new"])


@contextlib.contextmanager
def paused_move(vault):
    """Holds `desktop enable` still once it has copied a few items."""
    command = vault.start("desktop", "enable")
    wait_until(lambda: b"".join(vault.files("log").values()).count(b"app secret") >= 3)
    os.killpg(command.pid, signal.SIGSTOP)
    try:
        yield command
    finally:
        os.killpg(command.pid, signal.SIGCONT)


def test_an_interrupted_move_can_be_repeated(gnome, vault):
    app = gnome.app()
    for number in range(60):
        app.store(b"x", number=str(number))
    with paused_move(vault) as command:
        vault.kill_agent()
    assert finish(command).returncode != 0 and gnome.owner_name() == GNOME
    vault.run("unlock", secret=PASSWORD)
    vault.run("desktop", "enable")
    assert everything(gnome) == STOCK + [b"x"] * 60


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_move_back_is_finished_although_its_command_is_ended(gnome, vault, number):
    vault.run("desktop", "enable")
    app = gnome.app()
    for name in range(30):
        app.store(b"x", name=str(name))
    command = vault.start("desktop", "disable")
    wait_until(lambda: not (gnome.home / f".local/share/dbus-1/services/{SECRETS}.service").exists())
    os.killpg(command.pid, number)
    # This waits for its helper too, which shares its standard error.
    assert finish(command).returncode != 0
    assert (gnome.owner_name(), everything(gnome)) == (GNOME, STOCK + [b"x"] * 30)


@pytest.mark.slow
def test_what_apps_store_during_the_move_comes_along(gnome, vault):
    app, stored = gnome.app(), []
    for number in range(100):
        app.store(b"x", number=str(number))
    with paused_move(vault) as command:
        for number in range(3):
            stored.append(b"late %d" % number)
            app.store(stored[-1], late=str(number))
    assert finish(command).returncode == 0 and set(stored) < set(everything(gnome))


def test_rule_27_a_key_that_an_app_made_before_the_move_does_not_replace_the_restored_one(session, vault):
    session.start().app().store(b"restored", label="Safe Storage", application="chromium")
    session.stop()
    session.start_gnome_keyring()
    session.app().store(b"made anew", label="Safe Storage", application="chromium")
    assert b'"Safe Storage"' in vault.run("desktop", "enable").stderr and everything(session) == [b"restored"]
    vault.run("desktop", "undo", vault.json("desktop", "history")["versions"][0]["version"])
    assert everything(session) == [b"made anew"]


def test_an_item_that_cannot_be_read_stops_the_move(gnome, vault):
    gnome.app().store(b"secret", label="\uffff", name="a")
    vault.fails("failed", "desktop", "enable")
    assert gnome.owner_name() == GNOME


def test_a_keyring_that_stays_locked_stops_the_move(session, vault):
    unlocking = subprocess.Popen(
        [GNOME, "--foreground", "--unlock", "--components=secrets"], stdin=subprocess.PIPE, env=vault.environment
    )
    with unlocking:
        unlocking.stdin.write(b"its own password")
        unlocking.stdin.close()
        try:
            wait_until(lambda: session.owner() == unlocking.pid)
            session.observer.store(b"secret")
            session.observer.call("/org/freedesktop/secrets", "Service.Lock", "ao", [DEFAULT])
            assert "prompt" in vault.fails("cancelled", "desktop", "enable")["message"]
            assert session.owner() == unlocking.pid and not (session.home / ".config").exists()
        finally:
            unlocking.terminate()


def test_with_no_other_service_it_enables_and_refuses_to_disable(session, vault):
    own = session.home / ".config/autostart/gnome-keyring-secrets.desktop"
    own.parent.mkdir(parents=True)
    own.write_text("the user's own")
    vault.run("desktop", "enable")
    session.app().store(b"secret")
    assert "still your" in vault.fails("unavailable", "desktop", "disable")["message"]
    assert (session.owner_name(), everything(session)) == (OWN, [b"secret"])
    session.stop_bus()
    session.start_bus()
    (session.folder / f"services/{SECRETS}.service").symlink_to(f"/usr/share/dbus-1/services/{SECRETS}.service")
    (session.home / ".local/share/keyrings").mkdir()
    (session.home / ".local/share/keyrings/login.keyring").write_text("[keyring]\ndisplay-name=Login\n")
    vault.run("desktop", "disable")
    assert own.read_text() == "the user's own"


def test_doctor_finds_a_rival_whose_new_keys_then_replace_nothing(gnome, vault):
    vault.run("desktop", "enable")
    gnome.stop_bus()
    gnome.start_bus()
    with subprocess.Popen([GNOME, "--foreground", "--components=secrets"], env=vault.environment) as rival:
        try:
            wait_until(lambda: gnome.owner() == rival.pid)
            assert GNOME in vault.run("doctor", status=1).stdout.decode()
            gnome.open_passwordless_keyrings()
            app = gnome.app()
            app.store(b"made anew", label="Wider", user="alice", host="one")
            app.store(b"only there", user="bob")
            assert b"were kept" in vault.run("desktop", "enable").stderr
        finally:
            rival.terminate()
    assert everything(gnome) == sorted([*STOCK, b"only there"])
    vault.run("doctor")
    vault.run("purge", "--all", secret=PASSWORD)
    vault.run("desktop", "disable")
    [overwritten] = [row for row in vault.json("desktop", "history")["versions"] if row["label"] == "Wider"]
    vault.run("desktop", "enable")
    vault.run("desktop", "undo", overwritten["version"])
    assert b"made anew" in everything(gnome)


def test_a_flatpak_apps_key_survives_the_move(gnome, vault):
    key = portal_key(gnome.app(), "org.example.App")
    vault.run("desktop", "enable")
    assert len(key) == 64 and portal_key(gnome.app(), "org.example.App") == key


@pytest.mark.slow
def test_chromium_reads_its_cookie_after_the_move_with_the_vault_locked_at_first(gnome, vault):
    if not shutil.which("chromium"):
        (pytest.fail if "CI" in os.environ else pytest.skip)("It takes Debian's chromium.")
    profile = vault.scratch / "chromium"

    def browser():
        return contextlib.closing(Chromium(profile, "--password-store=gnome-libsecret", environment=vault.environment))

    with browser() as chromium:
        cookie = {"name": "login", "value": "let me in", "url": "https://example.org", "expires": 4_000_000_000}
        chromium.call("Storage.setCookies", cookies=[cookie])
    stored = (profile / "Default/Cookies").read_bytes()
    assert b"v11" in stored and b"let me in" not in stored

    vault.run("desktop", "enable")
    vault.run("agent", "stop")
    gnome.stop_bus()
    gnome.start_bus()
    person = threading.Thread(target=lambda: gnome.window().answer(PASSWORD))
    person.start()
    with browser() as chromium:
        assert [cookie["value"] for cookie in chromium.call("Storage.getCookies")["cookies"]] == ["let me in"]
    person.join()
    assert gnome.owner_name() == OWN
