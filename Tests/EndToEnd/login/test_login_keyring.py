"""Debian's gnome-keyring, opened through its own PAM module by a secret that the vault keeps."""

import pytest

from EndToEnd.login.login_debian import COMMON, debian_with_a_vault
from EndToEnd.support.harness import PASSWORD, wait_until
from EndToEnd.support.login_machine import ACCOUNTS

NEW = "Quite-another-1"
RECORD = "mortise/login-keyring"
RUNTIME = f"/run/user/{ACCOUNTS['alice']}"
STORE = "printf hunter2 | secret-tool store --label=Mail site mail"
LOOK_UP = "secret-tool lookup site mail"


class Desktop:
    """A login with a session bus, in which the keyring's daemon is set going as a desktop does it."""

    def __init__(self, debian, password=None, host="login alice"):
        # The last login's daemon ends with its bus.
        wait_until(lambda: debian.run("pidof", "gnome-keyring-daemon").returncode == 1)
        self.terminal = debian.terminal(host)
        if password:
            self.terminal.answer("Password: ", password)
        self.terminal.shell()
        self.run("exec dbus-run-session sh -l")
        self.run("gnome-keyring-daemon --start --components=secrets")

    def run(self, command):
        return self.terminal.run(command)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            self.terminal.log_out()


def configure(debian, word="keyring"):
    # pam_env stands in for pam_systemd, which would name the runtime folder.
    debian._write("etc/runtime", [f"XDG_RUNTIME_DIR={RUNTIME}"])
    debian.configure(
        auth=[*COMMON["auth"], f"auth optional {debian.keyring_module}"],
        password=[*COMMON["password"], f"password optional {debian.keyring_module}"],
        session=[
            "session required pam_env.so envfile=/etc/runtime",
            "session optional MORTISE",
            f"session optional MORTISE {word}",
            f"session optional {debian.keyring_module} auto_start",
        ],
    )


@pytest.fixture
def debian(home):
    with debian_with_a_vault(home) as debian:
        configure(debian)
        yield debian


def finds_the_secret(debian, password=None, host="login alice"):
    with Desktop(debian, password, host) as desktop:
        return desktop.run(LOOK_UP).endswith("hunter2")


def enable(debian):
    """Alice has long had a keyring under her login password, and now opts in."""
    with Desktop(debian, PASSWORD) as desktop:
        desktop.run(STORE)
        desktop.terminal.sendline("mortise keyring enable")
        assert "now opens with the vault" in desktop.terminal.answer("login keyring: ", PASSWORD).shell()


@pytest.mark.slow
def test_a_tap_and_a_password_login_both_open_the_keyring_and_passwd_changes_nothing(debian, plug_key):
    enable(debian)
    assert finds_the_secret(debian, PASSWORD)
    assert debian.passwd(PASSWORD, NEW).returncode == 0
    assert finds_the_secret(debian, NEW)
    plug_key()
    debian.alice.run("factor", "add", "fido2", secret=NEW)
    debian.tie()
    assert finds_the_secret(debian)
    export = debian.alice.run("export", secret=NEW).stdout.decode()
    assert RECORD in export and PASSWORD not in export and NEW not in export


def test_the_secret_is_handed_over_only_where_root_asks_and_the_login_proved_itself(debian):
    enable(debian)
    debian.alice.run("unlock", secret=PASSWORD)
    assert not finds_the_secret(debian, host="su - alice")
    configure(debian, word="")
    assert not finds_the_secret(debian, PASSWORD)


def test_only_roots_hosts_are_handed_the_secret(debian):
    enable(debian)
    stack = ["auth requisite pam_unix.so", "auth optional MORTISE", "session optional MORTISE keyring debug"]
    for uid in [0, ACCOUNTS["alice"]]:
        for steps in ["authenticate,open_session", "authenticate,setcred,open_session"]:
            outcome = debian.log_in(stack, PASSWORD, steps=steps, uid=uid)
            assert outcome.is_in and ("handed the keyring" in outcome.log) == (uid == 0)


def test_a_wrong_password_changes_nothing_and_disable_is_the_way_back(debian):
    with Desktop(debian, PASSWORD) as desktop:
        desktop.run(STORE)
        assert desktop.run("echo wrong | mortise keyring enable --secret-file -; echo $?").endswith("3")
    assert finds_the_secret(debian, PASSWORD)
    with Desktop(debian, PASSWORD) as desktop:
        assert desktop.run(f"echo {PASSWORD} | mortise keyring enable --secret-file -; echo $?").endswith("0")
        desktop.terminal.sendline("mortise keyring disable")
        desktop.terminal.answer("login keyring: ", PASSWORD).answer("Repeat it: ", PASSWORD).shell()
        assert desktop.run("mortise ls") == ""
    debian.stop_agent()
    assert finds_the_secret(debian, PASSWORD)


def test_the_keyrings_password_is_never_tried_on_a_locked_vault(debian):
    with Desktop(debian, PASSWORD) as desktop:
        desktop.run(STORE)
        debian.alice.run("passwd", secret=PASSWORD, new=NEW)
        desktop.terminal.sendline(f"mortise lock; echo {PASSWORD} | mortise keyring enable --secret-file -")
        desktop.terminal.expect_exact("The vault is locked.")
        assert "now opens with the vault" in desktop.terminal.answer("Password: ", NEW).shell()


def test_someone_who_has_only_ever_tapped_needs_no_password_and_a_backup_carries_the_secret(debian, plug_key):
    key = plug_key()
    debian.alice.add("fido2")
    debian.tie()
    with Desktop(debian) as desktop:
        assert "from your next login" in desktop.run("mortise keyring enable")
    with Desktop(debian) as desktop:
        desktop.run(f"{STORE}; mortise backup backup")
    debian.root.run("destroy", "--yes", "--user", "alice")
    debian.alice.run("restore", debian.folder / "home/alice/backup", secret=debian.recovery_key, new=PASSWORD)
    key.control("unplug")
    assert finds_the_secret(debian, PASSWORD)


def test_without_the_daemon_enable_says_so_and_stores_nothing(debian):
    debian.alice.run("unlock", secret=PASSWORD)
    result = debian.run(debian.folder / "mortise", "keyring", "enable", user="alice")
    assert result.returncode == 7 and "gnome-keyring-daemon --start" in result.stdout
    assert debian.alice.run("ls").stdout == b""
