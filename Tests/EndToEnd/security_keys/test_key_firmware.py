"""The habits of real keys' firmware, as the software key's named models have them."""

import contextlib
import subprocess
import sys

import pytest

from EndToEnd.security_keys.security_key_rig import KEY_PIN, enrol, opens
from EndToEnd.stored_format.released_samples import each
from EndToEnd.support.harness import PASSWORD, ROOT, SoftKey

ONE_SECRET = ["canokey-1.6", "solo-3"]
VERIFIED = {"factorOptions": {"fido2": {"uv": "required"}}}


@pytest.fixture
def vault(vault):
    vault.run("put", "mail", input=b"value")
    return vault


def keys(vault):
    return [factor for factor in vault.json("status")["factors"] if factor["kind"] == "fido2"]


def set_policy(vault, status=0, **policy):
    policy = vault.policy(**policy)
    return vault.run("policy", "set", policy, "--with", "recovery", secret=vault.recovery_key, status=status)


def replug(key):
    key.control("unplug")
    key.control("plug")


@pytest.mark.parametrize("firmware", ["standard", "pico-fido-8", "solo-4.1", *ONE_SECRET])
def test_a_key_enrols_with_two_touches_and_unlocks_with_one_after_a_replug(vault, plug_key, firmware):
    key = plug_key("--firmware", firmware, "--pin", KEY_PIN)
    enrol(vault, new=KEY_PIN)
    assert key.stats()["touches"] == 2
    replug(key)
    assert opens(vault, "fido2", KEY_PIN) and key.stats()["touches"] == 3
    assert keys(vault)[0]["uv"] == ("off" if firmware in ONE_SECRET else "required")


def test_a_strangers_pico_fido_gets_no_pin(vault, plug_key):
    own = plug_key("--firmware", "pico-fido-8", "--pin", KEY_PIN)
    enrol(vault, new=KEY_PIN)
    own.control("unplug")
    stranger = plug_key("--firmware", "pico-fido-8", "--pin", "3333")
    vault.fails("unavailable", "unlock", "--with", "fido2", secret=KEY_PIN)
    assert (stranger.stats()["pinAttempts"], stranger.stats()["blinks"]) == (0, 0)


@pytest.mark.parametrize("firmware", ONE_SECRET)
def test_a_key_with_one_secret_is_shown_for_what_it_is_and_satisfies_no_demand_for_verification(
    vault, plug_key, firmware
):
    plug_key("--firmware", firmware, "--pin", KEY_PIN)
    add = ["factor", "add", "fido2"]
    error = vault.fails("refused", *add, "--option", "uv=required", secret=PASSWORD, new=KEY_PIN)
    assert "without its PIN" in error["message"] and keys(vault) == []
    assert b"without its PIN" in vault.run(*add, secret=PASSWORD, new=KEY_PIN).stderr
    assert all(b"without its PIN" in vault.run(command).stdout for command in ["status", "doctor"])
    set_policy(vault, status=10, unlockWith=["fido2+password"], **VERIFIED)
    set_policy(vault, **VERIFIED)
    vault.fails("refused", "unlock", "--with", "fido2", secret=KEY_PIN)


def test_a_key_that_needs_no_touch_is_shown_for_what_it_is(vault, plug_key):
    plug_key("--firmware", "solo-4.1")
    enrol(vault)
    assert "without a touch" in keys(vault)[0]["reason"] and opens(vault, "fido2")


@pytest.mark.parametrize(("misses", "words"), [(3, "replug"), (8, "blocked for good")])
def test_a_solo_whose_pin_is_locked_is_not_called_reset(vault, plug_key, misses, words):
    key = plug_key("--firmware", "solo-4.1", "--pin", KEY_PIN)
    enrol(vault, new=KEY_PIN)
    for miss in range(misses):
        if miss % 3 == 0:
            replug(key)
        vault.fails("wrongSecret", "unlock", "--with", "fido2", secret="0000")
    assert words in vault.fails("wait", "unlock", "--with", "fido2", secret=KEY_PIN)["message"]


def test_a_key_that_demands_a_new_pin_says_so_and_is_sent_none(vault, plug_key):
    key = plug_key("--pin", KEY_PIN)
    enrol(vault, new=KEY_PIN)
    key.control("demand-new-pin")
    attempts = key.stats()["pinAttempts"]
    assert "new PIN" in vault.fails("wait", "unlock", "--with", "fido2", secret=KEY_PIN)["message"]
    assert key.stats()["pinAttempts"] == attempts
    key.control("set-pin 5555")
    assert opens(vault, "fido2", "5555")


def test_no_advice_goes_against_the_policy(vault, plug_key):
    plug_key()
    add = ["factor", "add", "fido2", "--option", "uv=required"]
    assert "uv=off" in vault.fails("refused", *add, secret=PASSWORD)["hint"]
    set_policy(vault, **VERIFIED)
    assert "uv=off" not in vault.fails("refused", *add, secret=PASSWORD)["hint"]


@pytest.fixture
def unmeasured(installed, sample):
    """A released vault, whose "pin-key" was enrolled with uv=required on what turns out to have one secret."""
    control = [sys.executable, ROOT / "Tests/SoftKey/softkey.py", "control", installed.key_sockets[1]]
    subprocess.run([*control, "firmware", "canokey-1.6"], check=True, stdout=subprocess.DEVNULL)
    [installed.recovery_key] = sample.ways["recovery"]
    return installed


def named(vault, label):
    return next(key for key in keys(vault) if key["label"] == label)


WITH_PIN_KEY = each(where=lambda entry: "pin-key" in entry["ways"])


@WITH_PIN_KEY
def test_an_older_enrolment_is_measured_at_its_next_use_and_then_satisfies_no_demand_for_verification(
    unmeasured, sample
):
    vault, unlock = unmeasured, ["unlock", "--with", "pin-key"]
    set_policy(vault, **VERIFIED)
    rotations = vault.run("log").stdout.count(b"rotated")
    assert b"without its PIN" in vault.run(*unlock, secret=sample.ways["pin-key"]).stderr
    assert vault.run("log").stdout.count(b"rotated") == rotations + 1
    vault.run("agent", "stop")
    assert (named(vault, "pin-key")["state"], named(vault, "pin-key")["uv"]) == ("forbidden", "off")
    vault.fails("refused", *unlock, secret=sample.ways["pin-key"])


@pytest.mark.slow
@WITH_PIN_KEY
def test_one_that_the_main_way_needs_works_with_a_warning_until_it_is_replaced(unmeasured, sample):
    vault, way = unmeasured, "pin-key+passcode"
    set_policy(vault, unlockWith=["fido2+passcode"], **VERIFIED)
    for _ in range(2):
        assert b"main way needs it" in vault.run("unlock", "--with", way, secret=sample.ways[way]).stderr
    assert named(vault, "pin-key")["state"] == "ready"

    rotations = vault.run("log").stdout.count(b"rotated")
    with contextlib.closing(SoftKey(vault.scratch / "better", "--pin", KEY_PIN)) as better:
        vault.run("agent", "stop")
        vault.environment["MORTISE_FIDO2_DEVICES"] = f"unix:{better.path}"
        enrol(vault, new=KEY_PIN)
    assert named(vault, "pin-key")["state"] == "forbidden"
    assert vault.run("log").stdout.count(b"rotated") == rotations + 1


@pytest.mark.slow
@WITH_PIN_KEY
def test_a_main_way_cannot_come_to_rest_on_one_that_has_been_measured(unmeasured, sample):
    unmeasured.run("unlock", "--with", "pin-key", secret=sample.ways["pin-key"])
    assert b"falls short" in set_policy(unmeasured, status=10, unlockWith=["fido2+passcode"], **VERIFIED).stderr
