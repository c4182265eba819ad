"""Signing in with a password and a one-time code."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest

from EndToEnd.authority.authority_device import Device, counted
from EndToEnd.authority.authority_rig import DAY, STEP, misses_until_refused
from EndToEnd.support.harness import PASSWORD


def race(devices, credentials):
    """Has all sign in to alice's account at once, and returns their verdicts in order."""
    gate = threading.Barrier(len(devices))

    def sign_in(device):
        petition = device.petition("sign-in")
        body = device.claim(petition, "alice", counted("password", *credentials))
        gate.wait()
        return device.send(petition, body).verdict

    with ThreadPoolExecutor(len(devices)) as pool:
        return sorted(pool.map(sign_in, devices))


@pytest.fixture
def timed(idle_authority):
    """An authority with a calendar, at the start of a code's step."""
    idle_authority.fake_time().turn(STEP - int(idle_authority.now()) % STEP)
    idle_authority.serve()
    return idle_authority


def test_an_authenticator_app_can_sign_in_with_the_printed_uri(authority):
    uri = urlsplit(authority.accounts["alice"].uri)
    assert (uri.scheme, uri.netloc) == ("otpauth", "totp") and "alice" in uri.path
    assert len(authority.accounts["alice"].seed) >= 20
    code = subprocess.check_output(["oathtool", "--totp", "--base32", parse_qs(uri.query)["secret"][0]], text=True)
    device = Device(authority)
    assert device.hello().method == "password"
    assert device.sign_in("alice", PASSWORD, code.strip()).must_be("granted").account == "alice"
    assert list(authority.devices()) == [device.id]


@pytest.mark.slow
def test_a_wrong_password_code_or_account_all_look_alike_and_use_up_no_code(authority):
    device, (password, code) = Device(authority), authority.credentials("alice")
    answers = [
        device.sign_in("alice", password + " ", code),
        device.sign_in("alice", password, authority.accounts["alice"].code_at(0)),
        device.sign_in("alice", password, ""),
        device.sign_in("bob", password, code),
        device.sign_in("nobody", password, code),
        device.sign_in("alice' OR '1'='1", password, code),
    ]
    assert len({(answer.must_be("wrongSecret").message, answer.advice) for answer in answers}) == 1
    assert authority.devices() == {}
    device.sign_in("alice", password, code).must_be("granted")


def test_a_code_is_good_for_one_step_either_way(timed):
    step, alice = int(timed.now()) // STEP, timed.accounts["alice"]
    answers = [Device(timed).sign_in("alice", PASSWORD, alice.code_at(step + off)).verdict for off in [-2, 2, -1, 1]]
    assert answers == ["wrongSecret", "wrongSecret", "granted", "granted"]


def test_a_code_is_good_once_even_after_a_restart(authority):
    credentials = authority.credentials("alice")
    device = Device(authority)
    device.sign_in("alice", *credentials).must_be("granted")
    device.sign_in("alice", *credentials, enrol=False).must_be("wrongSecret")
    authority.restart()
    Device(authority).sign_in("alice", *credentials).must_be("wrongSecret")


def test_one_of_a_race_for_a_code_wins_even_across_servers(authority):
    devices = [Device(authority), Device(authority)]
    authority.serve()
    devices += [Device(authority), Device(authority)]
    assert race(devices, authority.credentials("alice")) == ["granted"] + 3 * ["wrongSecret"]
    assert len(authority.devices()) == 1


def test_a_sign_in_that_was_overheard_serves_no_other_device(authority):
    device, other = Device(authority), Device(authority)
    petition = device.petition("sign-in")
    body = device.claim(petition, "alice", counted("password", *authority.credentials("alice")))
    assert PASSWORD.encode() not in body
    other.ask("sign-in", body).must_be("badInput")
    device.send(petition, body).must_be("granted")


def test_signing_in_again_takes_a_known_device_of_that_account(authority):
    device, stranger = authority.enrol(), Device(authority)
    authority.put("bob", "mail", b"bob's")
    stranger.sign_in("alice", *authority.credentials("alice"), enrol=False).must_be("reconnect")
    for enrol in [False, True]:
        device.sign_in("bob", *authority.credentials("bob"), enrol=enrol).must_be("refused")
    assert device.sync()[0].account == "alice" and device.records == {}
    assert list(authority.devices()) == [device.id]


def test_a_disabled_account_is_told_so_only_after_right_credentials(authority):
    authority.run("user", "disable", "alice")
    device, (password, code) = Device(authority), authority.credentials("alice")
    unknown = device.sign_in("nobody", password, code)
    assert device.sign_in("alice", "not the password", code).must_be("wrongSecret").message == unknown.message
    assert "disabled" in device.sign_in("alice", password, code).must_be("refused").message
    assert authority.devices() == {}


def test_a_new_password_or_seed_replaces_the_old(authority):
    device, old = authority.enrol(), authority.credentials("alice")
    authority.set_password("alice", "une clé, décomposée: e\u0301")
    Device(authority).sign_in("alice", *old).must_be("wrongSecret")
    account = authority.accounts["alice"]
    account.uri, account.password = authority.text("user", "totp", "alice").strip(), "une clé, décomposée: \u00e9"
    Device(authority).sign_in("alice", account.password, old[1]).must_be("wrongSecret")
    authority.enrol()
    device.check_in().must_be("granted")


@pytest.mark.slow
def test_an_account_is_limited_from_any_address_across_restarts_and_not_for_ever(timed):
    enrolled, guesser = timed.enrol(), Device(timed, source="127.0.0.2")
    assert misses_until_refused(guesser, ["alice"] * 25) >= 5
    timed.restart()
    Device(timed, source="127.0.0.3").sign_in("alice", *timed.credentials("alice")).must_be("wait")
    timed.enrol("bob", source="127.0.0.2")
    enrolled.check_in().must_be("granted")
    timed.calendar.turn(DAY)
    timed.enrol()


def test_guesses_made_at_once_are_all_counted(authority):
    answers = race([Device(authority) for _ in range(24)], ["not the password", "000000"])
    assert set(answers) == {"wrongSecret", "wait"} and 5 <= answers.count("wrongSecret") <= 12
