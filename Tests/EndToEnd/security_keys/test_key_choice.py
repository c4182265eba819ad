"""Several keys, late keys and faulty keys, through the `mortise` command."""

import os

import pytest

from EndToEnd.security_keys.security_key_rig import KEY_PIN, enrol, opens
from EndToEnd.support.harness import PASSWORD, error_in, finish, wait_until


@pytest.fixture
def home(home):
    """It has a third port, for a stranger's key."""
    home.key_sockets.append(home.scratch / "key3")
    home.environment["MORTISE_FIDO2_DEVICES"] += f",unix:{home.key_sockets[-1]}"
    return home


@pytest.fixture
def vault(vault):
    vault.run("put", "mail", input=b"value")
    return vault


def enrol_two(vault, plug_key, pins=(None, None)):
    keys = []
    for label, pin in zip(["Daily", "Spare"], pins, strict=True):
        keys.append(plug_key(*["--pin", pin] if pin else []))
        enrol(vault, "--label", label, new=pin)
    vault.run("lock")
    return keys


def counts(keys, name):
    return [key.stats()[name] for key in keys]


@pytest.mark.slow
@pytest.mark.parametrize("chosen", [0, 1])
def test_one_touch_of_either_key_unlocks_and_a_strangers_key_stays_dark(vault, plug_key, chosen):
    keys = enrol_two(vault, plug_key)
    stranger = plug_key("--pin", KEY_PIN)
    touches = counts(keys, "touches")
    for key in keys:
        key.control("touch off")
    unlock = vault.start("unlock", "--with", "fido2")
    wait_until(lambda: all(counts(keys, "waiting")))
    keys[chosen].control("touch on")
    result = finish(unlock)
    assert (result.returncode, result.stderr.count(b"Touch")) == (0, 1)
    assert vault.get("mail") == b"value"
    touches[chosen] += 1
    assert counts(keys, "touches") == touches
    wait_until(lambda: not any(counts(keys, "waiting")))
    assert (stranger.stats()["blinks"], stranger.stats()["pinAttempts"]) == (0, 0)


@pytest.mark.slow
def test_each_keys_pin_goes_to_it_alone_with_one_touch(vault, plug_key, terminal):
    keys = [*enrol_two(vault, plug_key, ["1111", "2222"]), plug_key("--pin", "3333")]
    touches = counts(keys, "touches")
    terminal("unlock").answer("Security key PIN (Daily)", "1111").ends()
    terminal("unlock").answer("Security key PIN (Daily)", "").answer("Security key PIN (Spare)", "2222").ends()
    terminal("unlock").answer("Security key PIN (Daily)", "").answer("Security key PIN (Spare)", "").answer(
        "Password", PASSWORD
    ).ends()
    assert opens(vault, "fido2", "1111") and opens(vault, "Spare", "2222")
    keys[0].control("unplug")
    assert opens(vault, "fido2", "2222")
    assert counts(keys, "touches") == [touches[0] + 2, touches[1] + 3, 0]
    assert counts(keys, "pinRetries") == [8, 8, 8]


def test_each_miss_shows_the_keys_own_tries_and_only_a_blocked_key_is_a_wait(vault, plug_key, terminal):
    key = plug_key("--pin", KEY_PIN)
    enrol(vault, new=KEY_PIN)
    key.control("pin-tries 5")

    def message(code, pin):
        return vault.fails(code, "unlock", "--with", "fido2", secret=pin)["message"]

    assert "4 PIN tries left" in message("wrongSecret", "0000")
    prompt = terminal("unlock", "--with", "fido2").awaits("Security key PIN")
    assert "4 PIN tries left" in prompt.shown
    prompt.child.sendline("0000")
    assert "3 PIN tries left" in prompt.ends(3)
    assert "replug" in message("wrongSecret", "0000")
    assert "replug" in message("wait", KEY_PIN)
    key.control("unplug")
    key.control("plug")
    assert "1 PIN try left" in message("wrongSecret", "0000")
    assert "last try" in message("wrongSecret", "0000")
    assert "blocked for good" in message("wait", KEY_PIN)
    assert vault.factor("fido2")["state"] == "ready"


@pytest.mark.slow
def test_every_fault_has_words_of_its_own_and_loses_nothing(vault, plug_key):
    key = plug_key("--pin", KEY_PIN)
    enrol(vault, "--option", "uv=off")
    messages = []

    def unlock_says(words):
        messages.append(vault.fails("unavailable", "unlock", "--with", "fido2")["message"])
        assert words in messages[-1]
        assert vault.factor("fido2")["state"] == "ready"

    key.control("unplug")
    unlock_says("No security key")
    for options, words in [(["--no-hmac-secret"], "hmac-secret"), (["--model", "other"], "Another")]:
        other = plug_key(*options)
        unlock_says(words)
        other.control("unplug")
    key.control("plug")
    key.control("always-uv on")
    unlock_says("alwaysUv")
    key.control("always-uv off")
    key.control("hang")
    unlock_says("does not answer")
    key.control("unplug")
    key.control("plug")
    assert opens(vault, "fido2")
    key.control("reset")
    unlock_says("reset")
    key.control("misbehave any-credential")
    unlock_says("reset")
    assert len(set(messages)) == len(messages)


def test_a_key_without_hmac_secret_is_not_enrolled(vault, plug_key):
    key = plug_key("--no-hmac-secret")
    assert "hmac-secret" in vault.fails("unavailable", "factor", "add", "fido2", secret=PASSWORD)["message"]
    assert key.stats()["blinks"] == 0


def test_the_other_modes_secret_under_the_right_flag_opens_nothing_and_loses_nothing(vault, plug_key):
    key = plug_key("--pin", KEY_PIN)
    enrol(vault, new=KEY_PIN)
    key.control("misbehave other-secret")
    vault.fails("wrongSecret", "unlock", "--with", "fido2", secret=KEY_PIN)
    key.control("misbehave none")
    assert opens(vault, "fido2", KEY_PIN)


def test_a_blocked_fingerprint_falls_back_to_the_keys_pin_which_unblocks_it(vault, plug_key):
    key = plug_key("--fingerprint", "--pin", KEY_PIN)
    enrol(vault)
    key.control("block-finger")
    assert b"fingerprint reader is blocked" in vault.run("unlock", "--with", "fido2", secret=KEY_PIN).stderr
    assert opens(vault, "fido2")


@pytest.mark.parametrize("options, setting", [(["--cred-protect"], "off"), ([], "strict")])
def test_a_key_that_defeats_the_probe_is_enrolled_and_unlocks_with_one_line(vault, plug_key, options, setting):
    key = plug_key("--pin", KEY_PIN, *options)
    key.control(f"always-uv {setting}")
    enrol(vault, new=KEY_PIN)
    stranger = plug_key("--pin", "3333")
    stranger.control("touch off")
    assert opens(vault, "fido2", KEY_PIN)
    assert stranger.stats()["pinAttempts"] == 0


def test_a_key_that_is_plugged_in_after_the_prompt_is_noticed(vault, plug_key, terminal):
    add = terminal("factor", "add", "fido2").answer("Password", PASSWORD)
    add.child.expect("Plug in the new key")
    key = plug_key()
    add.ends()

    vault.run("policy", "set", vault.policy(unlockWith=["fido2+password", "fido2"]), secret=PASSWORD)
    key.control("unplug")
    named = terminal("unlock", "--with", "fido2")
    named.child.expect("Plug in the enrolled key")
    key.control("plug")
    named.ends()

    key.control("unplug")
    main = terminal("unlock")
    main.child.expect("Plug in the enrolled key")
    key.control("plug")
    main.answer("Password", PASSWORD).ends()


@pytest.mark.slow
def test_no_key_is_waited_for_by_a_script_or_where_the_password_will_do(vault, plug_key, terminal):
    key = plug_key()
    enrol(vault)
    key.control("unplug")
    plug_key()
    assert vault.run("unlock", "--with", "fido2", "--json", status=7).stderr == b""
    assert "key" not in terminal("unlock").answer("Password", PASSWORD).ends()
    vault.run("policy", "set", vault.policy(unlockWith=["fido2+password", "password"]), secret=PASSWORD)
    assert "Plug in" not in terminal("unlock").answer("Password", PASSWORD).ends()


@pytest.mark.parametrize("ending", ["lock", "interrupt"])
@pytest.mark.parametrize("awaited", ["Plug in", "Touch"])
def test_a_wait_for_either_of_two_keys_can_be_ended_and_leaves_both_usable(vault, plug_key, terminal, ending, awaited):
    keys = enrol_two(vault, plug_key)
    for key in keys:
        key.control("touch off" if awaited == "Touch" else "unplug")
    unlock = terminal("unlock", "--with", "fido2")
    unlock.child.expect(awaited)
    wait_until(lambda: awaited != "Touch" or all(counts(keys, "waiting")))
    if ending == "lock":
        vault.run("lock")
    else:
        unlock.child.sendintr()
    unlock.ends(130)
    wait_until(lambda: counts(keys, "cancels") == [int(awaited == "Touch")] * 2)
    for key, label in zip(keys, ["Daily", "Spare"], strict=True):
        key.control("touch on" if awaited == "Touch" else "plug")
        assert opens(vault, label)


def test_a_second_request_ends_while_the_first_goes_on_waiting(vault, plug_key, terminal):
    key = plug_key()
    enrol(vault)
    key.control("touch off")
    first = vault.start("unlock", "--with", "fido2")
    wait_until(lambda: key.stats()["waiting"])
    assert "busy" in vault.fails("unavailable", "unlock", "--with", "fido2")["message"]
    terminal("unlock").answer("Password", PASSWORD).ends()
    assert key.stats()["waiting"] and key.stats()["cancels"] == 0
    key.control("touch on")
    assert finish(first).returncode == 0


def test_a_request_straight_after_an_interrupted_one_finds_the_key_free(vault, plug_key):
    key = plug_key()
    enrol(vault)
    key.control("touch off")
    first = vault.start("unlock", "--with", "fido2")
    wait_until(lambda: key.stats()["waiting"])
    # By now it has waited so long that others do not queue behind it.
    vault.fails("unavailable", "unlock", "--with", "fido2")
    first.kill()
    second = vault.start("unlock", "--with", "fido2")
    assert b"Touch" in second.stderr.readline()
    key.control("touch on")
    assert finish(second).returncode == 0
    finish(first)


@pytest.mark.slow
def test_the_agent_keeps_no_thread_or_descriptor_of_an_unlock(vault, plug_key):
    keys = enrol_two(vault, plug_key)
    stranger = plug_key()
    vault.run("agent", "stop")
    vault.run("unlock", secret=PASSWORD)
    pid = vault.agent_pid()

    def holdings():
        return [len(os.listdir(f"/proc/{pid}/{what}")) for what in ["fd", "task"]]

    before = holdings()
    keys[0].control("touch off")
    for way in ["fido2", "Spare"] * 5:
        vault.run("unlock", "--with", way)
    for key in [*keys, stranger]:
        key.control("unplug")
        vault.fails("unavailable", "unlock", "--with", "Daily")
    wait_until(lambda: all(now <= then for now, then in zip(holdings(), before, strict=True)))


def test_pulling_out_every_key_that_blinks_ends_the_wait(vault, plug_key):
    keys = enrol_two(vault, plug_key)
    for key in keys:
        key.control("touch off")
    unlock = vault.start("unlock", "--with", "fido2", "--json")
    wait_until(lambda: all(counts(keys, "waiting")))
    for key in keys:
        key.control("unplug")
    assert "unplugged" in error_in(finish(unlock), "unavailable")["message"]
