"""Logging in at SDDM and LightDM, and unlocking i3lock, by the keyboard and the key of one machine."""

import contextlib
import re

import pytest
from desktop import Desktop, Outcome
from laptop import BOBS_LOGIN, BY_PASSWORD, BY_TAP, INIT, PIN
from person import PASSWORD

KEYS_PIN = "271828"
TYPO = "correct horse batery"
PROFILES = "DEBIAN_FRONTEND=noninteractive pam-auth-update"
GREETERS = ["lightdm", "sddm"]


@pytest.fixture(scope="module")
def desktop(scratch, key):
    """Alice has a vault, and a tied key that takes a bare tap."""
    with contextlib.closing(Desktop(scratch, key.path)) as desktop:
        desktop.set_up()
        desktop.run("dpkg --install /mnt/mortise.deb; systemctl enable --now mortised")
        desktop.plug_key()
        alice = desktop.log_in("alice", BY_PASSWORD)
        desktop.recovery_key = re.search(r"(\w{4}-){13}\w{4}", alice.type(INIT, PASSWORD, PASSWORD))[0]
        with desktop.lending_key_to("alice"):
            alice.type("mortise factor add fido2", PASSWORD)
        desktop.run(f"mortise login enable alice; {PROFILES} --enable mortise")
        alice.type("mortise lock")
        desktop.log_out()
        yield desktop


@pytest.fixture(autouse=True)
def fresh_start(desktop, tmp_path):
    """Each test starts with the key plugged in, and leaves a picture of the screen in its temporary folder."""
    desktop.plug_key()
    yield
    desktop.photograph(tmp_path / "screen.png")


@pytest.fixture(params=[*GREETERS, "i3lock"])
def host(request, desktop):
    host = getattr(desktop, request.param)
    host.show()
    assert_locked(desktop)
    return host


def assert_locked(desktop):
    status = desktop.status()
    assert (status["state"], status["followingPaused"]) == ("locked", False)


def assert_gets_in(host, text):
    assert host.attempt(text) is Outcome.ADMITTED
    assert host.desktop.status()["state"] == "unlocked"


@contextlib.contextmanager
def expired_account(desktop):
    desktop.run("usermod --expiredate 1 alice")
    try:
        yield
    finally:
        desktop.run("usermod --expiredate '' alice")


class TestAKeyThatTakesATap:
    def test_a_tap_gets_in_and_unlocks_and_logging_out_locks(self, desktop, host, key):
        touches = key.stats()["touches"]
        assert_gets_in(host, "")
        assert key.stats()["touches"] == touches + 1
        desktop.end_session()
        assert_locked(desktop)

    def test_a_wrong_password_changes_nothing_and_the_right_one_unlocks(self, desktop, host):
        desktop.unplug_key()
        assert host.attempt(TYPO) is Outcome.REFUSED
        assert_locked(desktop)
        assert_gets_in(host, PASSWORD)
        desktop.end_session()
        assert_locked(desktop)

    # SDDM never answers a prompt that comes after a message, such as the one that asks for a touch.
    @pytest.mark.parametrize("host", ["sddm"], indirect=True)
    def test_the_password_gets_in_once_a_key_that_nobody_touches_has_given_up(self, host, key):
        key.control("touch", "off")
        try:
            assert_gets_in(host, PASSWORD)
        finally:
            key.control("touch", "on")

    # i3lock does not run the account lines.
    @pytest.mark.parametrize("host", GREETERS, indirect=True)
    def test_a_login_that_the_account_lines_refuse_leaves_the_vault_locked(self, desktop, host, key):
        touches = key.stats()["touches"]
        with expired_account(desktop):
            assert host.attempt("") is Outcome.REFUSED
            assert key.stats()["touches"] == touches + 1
            assert_locked(desktop)
            desktop.unplug_key()
            assert host.attempt(PASSWORD) is Outcome.REFUSED
            assert_locked(desktop)

    @pytest.mark.parametrize("text", ["", PASSWORD], ids=["tap", "password"])
    def test_sddm_unlocks_when_it_returns_to_a_running_session_but_not_when_it_refuses_to(self, desktop, text):
        desktop.sddm.switch_user()
        session = desktop.run("pgrep --exact xss-lock")
        if text:
            desktop.unplug_key()
            assert desktop.sddm.attempt(TYPO) is Outcome.REFUSED
        with expired_account(desktop):
            assert desktop.sddm.attempt(text) is Outcome.REFUSED
        refused = desktop.status()

        assert_gets_in(desktop.sddm, text)
        assert desktop.run("pgrep --exact xss-lock") == session
        assert (refused["state"], refused["followingPaused"]) == ("locked", False)


class TestTheSecondFactor:
    @pytest.fixture(scope="class", autouse=True)
    def profile(self, desktop):
        desktop.end_session()
        desktop.run(f"{PROFILES} --disable mortise --enable mortise-second-factor")
        yield
        desktop.run(f"{PROFILES} --disable mortise-second-factor --enable mortise")

    def test_without_the_key_the_console_asks_for_the_recovery_key(self, desktop):
        desktop.unplug_key()
        desktop.answer_login("alice", BY_PASSWORD, ("Recovery key[^\n]*: ", ""), ("Login incorrect", None))
        desktop.console.expect("laptop login: ")
        assert_locked(desktop)
        desktop.log_in("alice", BY_PASSWORD, ("Recovery key[^\n]*: ", desktop.recovery_key))
        desktop.log_out()

    def test_a_user_who_is_not_tied_logs_in_as_ever(self, desktop, key):
        blinks = key.stats()["blinks"]
        desktop.log_in("bob", ("Password: ", BOBS_LOGIN))
        desktop.log_out()
        desktop.lightdm.show()
        assert desktop.lightdm.attempt(BOBS_LOGIN, user="bob") is Outcome.ADMITTED
        assert key.stats()["blinks"] == blinks

    def test_it_takes_both_the_password_and_a_tap(self, desktop, host, key):
        assert host.attempt(TYPO) is Outcome.REFUSED
        assert_locked(desktop)

        desktop.unplug_key()
        # Only LightDM can show the prompt for the recovery key.
        assert host.attempt(PASSWORD) is (Outcome.ASKS_AGAIN if host is desktop.lightdm else Outcome.REFUSED)
        assert_locked(desktop)

        desktop.plug_key()
        touches = key.stats()["touches"]
        assert_gets_in(host, PASSWORD)
        assert key.stats()["touches"] == touches + 1


class TestAKeyWithAPIN:
    @pytest.fixture(scope="class", autouse=True)
    def pins(self, desktop, key):
        """The key is enrolled anew with its PIN, and the vault has a PIN of its own. Both are tied."""
        desktop.end_session()
        desktop.plug_key()
        alice = desktop.log_in("alice", BY_TAP)
        with desktop.lending_key_to("alice"):
            alice.type("mortise factor remove fido2", PASSWORD)
            key.control("set-pin", KEYS_PIN)
            alice.type("mortise factor add fido2", PASSWORD, KEYS_PIN)
        alice.type("mortise factor add pin", PASSWORD, PIN, PIN)
        desktop.run("mortise login enable alice")
        desktop.log_out()

    def test_the_password_and_its_typo_cost_no_try_and_it_is_asked_for_once(self, desktop, host, key):
        def tries():
            return key.stats()["pinRetries"], key.stats()["pinAttempts"], desktop.tries_left()

        untouched = (8, key.stats()["pinAttempts"], 10)
        assert (host.attempt(TYPO), tries()) == (Outcome.REFUSED, untouched)
        assert_locked(desktop)
        assert_gets_in(host, PASSWORD)
        assert tries() == untouched

    def test_the_keys_pin_gets_in(self, desktop, host, key):
        assert_gets_in(host, KEYS_PIN)
        assert (key.stats()["pinRetries"], desktop.tries_left()) == (8, 10)


def test_the_agent_has_not_crashed(desktop):
    log = desktop.run("journalctl --unit mortised")
    assert log.count("Started mortised") == 1 and not re.search("Failed|killed|dumped", log)
