"""A plugin as an ordinary factor, and the protocol as the host speaks it."""

import base64
import os
import pwd
import re

import pytest

from EndToEnd.plugins.plugin_rig import TOKEN, VARIABLES, Puppet, at_terminal, encoded, install, log, proven, unlocks
from EndToEnd.support.harness import PASSWORD, PIN, need_root
from EndToEnd.support.leak_search import found, memory

BUILT_IN = ["password", "recovery"]
GUESSABLE = {"strength": "guessable", "prompt": "Code"}
WRONG_PIN = "000000"


@pytest.fixture
def stick(vault):
    """The folder that holds the enrolled token."""
    folder = vault.scratch / "stick"
    folder.mkdir()
    install(vault, TOKEN, "token")
    proven(vault, "factor", "add", "token", "--option", f"folder={folder}")
    return folder


def test_a_shell_plugin_is_found_without_a_restart_and_enrols_and_unlocks(vault):
    agent, add = vault.agent_pid(), ["factor", "add", "token", "--option", f"folder={vault.scratch}"]
    vault.run("put", "mail", input=b"kept")
    proven(vault, *add, code="unavailable")
    install(vault, TOKEN, "token")
    proven(vault, *add)
    assert vault.factor("token")["label"] == "Token"
    assert unlocks(vault, "token") and vault.get("mail") == b"kept"
    assert vault.agent_pid() == agent


def test_a_token_survives_a_rotation_while_it_and_its_plugin_are_absent(vault, stick):
    vault.run("put", "mail", input=b"kept")
    drawer = stick.rename(vault.scratch / "drawer")
    assert "Bring it back" in vault.fails("unavailable", "unlock", "--with", "token")["message"]
    proven(vault, "rotate")
    (vault.path / "factors/mortise-factor-token").unlink()
    vault.run("agent", "stop")
    proven(vault, "rotate")
    drawer.rename(stick)
    install(vault, TOKEN, "token")
    assert unlocks(vault, "token") and vault.get("mail") == b"kept"


def test_a_way_of_token_and_password_needs_both(vault, stick):
    proven(vault, "policy", "set", vault.policy(unlockWith=["token+password"]))
    assert unlocks(vault, "token+password", PASSWORD)
    vault.run("lock")
    vault.fails("refused", "unlock", "--with", "token")
    vault.fails("refused", "unlock", "--with", "password", secret=PASSWORD)
    vault.fails("wrongSecret", "unlock", secret="not the password")
    [token] = stick.iterdir()
    token.write_bytes(os.urandom(32))
    vault.fails("wrongSecret", "unlock", secret=PASSWORD)
    token.unlink()
    vault.fails("unavailable", "unlock", secret=PASSWORD)
    assert vault.state() == "locked"


def test_a_token_alone_is_no_proof(vault, stick):
    vault.fails("refused", "rotate", "--with", "token")


def test_the_host_sends_exactly_what_the_protocol_lists(vault):
    puppet = Puppet(vault).enrol("--option", "b=two words=é\n", "--option", "a=")
    with at_terminal(vault, "unlock") as terminal:
        terminal.ends()
    proven(vault, "factor", "remove", "puppet")
    user = f"user {encoded(pwd.getpwuid(os.geteuid()).pw_name)}\n"
    features = "features new-state new-secret presence ask-once ask-choice show-url show-qr\n"
    nobody, somebody = "interactive no\n", "interactive yes\n"
    assert puppet.noted("request", "describe") == [["protocol 1\n", "vault -\n", user, features, nobody, "go\n"]]
    [enroll], [state] = puppet.noted("request", "enroll"), puppet.noted("state")
    assert re.fullmatch(b"[0-9a-f]{32}", base64.b64decode(enroll[1].removeprefix("vault ")))
    greeting, value = ["protocol 1\n", enroll[1], user, features], encoded("two words=é\n")
    assert enroll == [*greeting, nobody, "option a -\n", f"option b {value}\n", "go\n"]
    stored = f"state {state}\n"
    uses = [(nobody, stored, "purpose test\n"), (somebody, stored, "purpose unlock\n")]
    for operation, requests in {"derive": uses, "probe": [(nobody, stored)], "forget": [(nobody, stored)]}.items():
        assert set(map(tuple, puppet.noted("request", operation))) == {(*greeting, *each, "go\n") for each in requests}
        assert set(map(tuple, puppet.noted("arguments", operation))) == {(operation,)}


def test_a_plugin_inherits_nothing_but_five_variables_and_three_pipes(vault):
    vault.run("agent", "stop")
    vault.environment["LD_LIBRARY_PATH"] = "/nowhere"
    puppet = Puppet(vault).enrol()
    assert [set(environment) for environment in puppet.noted("environment")] == [VARIABLES] * 3
    assert puppet.noted("descriptors") == [[0, 1, 2]] * 3
    assert puppet.noted("folder") == ["/"] * 3
    assert puppet.noted("leads") == [True] * 3


def test_an_option_whose_name_would_forge_a_line_is_refused(vault):
    puppet = Puppet(vault)
    for name in ["a -\ngo\nb", "a b", "a\rb", "a\tb", "é", ""]:
        proven(vault, "factor", "add", "puppet", "--option", f"{name}=value", code="badInput")
        vault.fails("badInput", "plugin", "check", "puppet", "--option", f"{name}=value")
    assert not puppet.noted("request", "enroll")


def test_an_option_too_long_for_a_line_is_refused(vault):
    puppet = Puppet(vault)
    add = ["factor", "add", "puppet", "--option", "long=" + "x" * 100_000, "--with", "recovery"]
    assert vault.run(*add, secret=vault.recovery_key, status=None).returncode == 2
    assert not puppet.noted("request", "enroll")


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        ("absent", "unavailable"),
        ("error", "unavailable"),
        ("unheard-of", "unavailable"),
        ("rejected", "wrongSecret"),
        ("blocked", "wait"),
        ("cancelled", "cancelled"),
    ],
)
def test_each_reason_has_its_exit_code_and_keeps_the_enrolment(vault, reason, code):
    puppet = Puppet(vault).enrol()
    vault.run("lock")
    puppet.script(derive=[["fail", reason, "The cause."]])
    assert "[puppet] The cause." in vault.fails(code, "unlock", "--with", "puppet")["message"]
    assert vault.state() == "locked"
    puppet.script()
    assert unlocks(vault, "puppet")


def test_invalidated_from_derive_destroys_that_enrolment_and_the_next_unlock_rotates(vault):
    puppet, _ = Puppet(vault).enrol(), Puppet(vault, "spare").enrol()
    vault.run("lock")
    puppet.script(derive=[["fail", "invalidated", "It was reset."]])
    vault.fails("unavailable", "unlock", "--with", "puppet")
    assert vault.factor("puppet")["state"] == "invalidated"
    assert "It was reset." in vault.factor("puppet")["reason"]
    puppet.script()
    vault.fails("unavailable", "unlock", "--with", "puppet")
    assert "keys rotated" not in log(vault)
    assert unlocks(vault, "spare")
    assert "keys rotated" in log(vault)


@pytest.mark.parametrize("operation", ["describe", "probe", "enroll"])
def test_invalidated_from_another_operation_destroys_nothing(vault, operation):
    puppet = Puppet(vault).enrol()
    puppet.upgrade(**{operation: [["fail", "invalidated", "It was reset."]]})
    if operation == "enroll":
        proven(vault, "factor", "add", "puppet", code="unavailable")
    else:
        with at_terminal(vault, "unlock") as terminal:
            terminal.answer("Password", PASSWORD).ends()
    assert puppet.noted("request", operation)
    puppet.upgrade()
    assert unlocks(vault, "puppet")


def test_an_unknown_prompt_is_unsupported_and_other_unknown_lines_are_ignored(vault):
    noise = [["send", line] for line in ["", "later", "later a b c d e", "done-not", "failure error -", "é \x00"]]
    puppet = Puppet(vault, describe=noise, enroll=noise, derive=[*noise, ["ask", "ask-colour", "Which?"]]).enrol()
    assert unlocks(vault, "puppet")
    assert puppet.noted("reply") == ["unsupported\n"] * 2


def test_a_line_may_have_128_kibibytes_and_no_more(vault):
    puppet = Puppet(vault, derive=[["send", "x" * (128 << 10)]]).enrol()
    puppet.script(derive=[["send", "x" * ((128 << 10) + 1)]])
    assert "128 KiB" in vault.fails("unavailable", "unlock", "--with", "puppet")["message"]


def test_a_state_as_long_as_a_line_allows_comes_back_whole(vault):
    puppet = Puppet(vault, padding=95 << 10).enrol()
    vault.run("agent", "stop")
    assert unlocks(vault, "puppet")
    assert puppet.noted("request", "derive")[-1][-3].split()[1] == puppet.noted("state")[0]


def test_a_hidden_answer_is_normalised_and_replayed_to_the_test_unlock(vault):
    puppet = Puppet(vault, prompt="Word").enrol(new=" cafe\u0301 ")
    assert puppet.noted("reply") == [f"answer {encoded(' café ')}\n"] * 2
    vault.fails("inputNeeded", "unlock", "--with", "puppet")


def test_a_guessable_plugin_needs_the_policy_that_a_pin_needs(vault):
    proven(vault, "policy", "set", vault.policy(allowSoftwarePIN=False))
    puppet = Puppet(vault, **GUESSABLE)
    proven(vault, "factor", "add", "puppet", new=PIN, code="refused")
    assert not puppet.noted("request", "enroll")


def test_a_guessable_plugin_is_counted_and_delayed_and_is_no_proof(vault):
    puppet = Puppet(vault, **GUESSABLE).enrol(new=PIN)
    vault.fails("refused", "rotate", "--with", "puppet", secret=PIN)
    for reason, code, left in [
        ("absent", "unavailable", 10),
        ("cancelled", "cancelled", 10),
        ("rejected", "wrongSecret", 9),
    ]:
        puppet.script(derive=[["ask", "ask-secret", "Code"], ["fail", reason, "No."]])
        vault.fails(code, "unlock", "--with", "puppet", secret=PIN)
        assert vault.factor("puppet")["triesLeft"] == left
    puppet.script()
    assert unlocks(vault, "puppet", PIN) and vault.factor("puppet")["triesLeft"] == 10
    for _ in range(3):
        vault.fails("wrongSecret", "unlock", "--with", "puppet", secret=WRONG_PIN)
    puppet.script()
    vault.fails("wait", "unlock", "--with", "puppet", secret=PIN)
    assert not puppet.noted("request", "derive")


def test_a_guessable_plugin_alone_is_destroyed_at_its_last_miss(vault):
    proven(vault, "policy", "set", vault.policy(allowSoftwarePIN=True, pinTries=2))
    puppet = Puppet(vault, **GUESSABLE).enrol(new=PIN)
    for _ in range(2):
        vault.fails("wrongSecret", "unlock", "--with", "puppet", secret=WRONG_PIN)
    vault.fails("unavailable", "unlock", "--with", "puppet", secret=PIN)
    assert vault.factor("puppet")["state"] == "invalidated"
    assert unlocks(vault, "password", PASSWORD)
    assert puppet.forgotten() == puppet.noted("state")


def test_a_guessable_enrolment_stays_counted_when_its_plugin_turns_strong(vault):
    puppet = Puppet(vault, **GUESSABLE).enrol(new=PIN)
    puppet.upgrade(strength="strong")
    vault.fails("wrongSecret", "unlock", "--with", "puppet", secret=WRONG_PIN)
    assert puppet.noted("request", "describe")
    assert vault.factor("puppet")["triesLeft"] == 9


def test_a_strong_enrolment_stays_uncounted_when_its_plugin_turns_guessable(vault):
    puppet = Puppet(vault).enrol()
    [secret] = set(puppet.noted("secret"))
    answer = [["send", f"secret {base64.b64encode(bytes.fromhex(secret)).decode()}"], ["send", "done"], ["exit", 0]]
    puppet.upgrade(strength="guessable", derive=answer)
    assert unlocks(vault, "puppet") and puppet.noted("request", "describe")
    puppet.script(strength="guessable", derive=[["fail", "rejected", "No."]])
    vault.fails("wrongSecret", "unlock", "--with", "puppet")
    assert vault.factor("puppet")["triesLeft"] is None


@pytest.mark.parametrize(
    "script",
    [{"length": 31}, {"flaw": "changes"}, {"derive": [["exit", 1]]}, {"strength": "guessable"}],
    ids=["short", "unstable", "crashing", "empty"],
)
def test_an_unusable_secret_is_refused_at_enrolment_and_forgotten(vault, script):
    puppet = Puppet(vault, **script)
    proven(vault, "factor", "add", "puppet", code="unavailable")
    assert vault.kinds() == BUILT_IN
    assert len(puppet.forgotten()) == 1 and puppet.forgotten() == puppet.noted("state")


def test_an_enrolment_that_gives_a_state_but_a_garbled_secret_is_forgotten(vault):
    state = encoded("a slot on the device")
    puppet = Puppet(vault, enroll=[["send", f"secret !\nstate {state}\ndone"], ["exit", 0]])
    proven(vault, "factor", "add", "puppet", code="unavailable")
    assert puppet.forgotten() == [state]


def test_removing_and_destroying_forget_each_enrolment_once(vault):
    puppet = Puppet(vault).enrol("--label", "First").enrol("--label", "Second")
    states = puppet.noted("state")
    proven(vault, "rotate")
    assert puppet.forgotten() == []
    proven(vault, "factor", "remove", "First")
    assert puppet.forgotten() == states[:1]
    vault.run("destroy", "--yes")
    assert puppet.forgotten() == states


def test_replacing_a_guessable_enrolment_forgets_the_old_one(vault):
    puppet = Puppet(vault, **GUESSABLE).enrol(new=PIN).enrol(new="135792")
    assert puppet.forgotten() == puppet.noted("state")[:1]
    assert unlocks(vault, "puppet", "135792")


def test_twenty_plugins_are_not_run_by_get_status_or_a_password_unlock(vault):
    puppets = [Puppet(vault, f"kind{number}") for number in range(20)]
    puppets[0].enrol().script()
    vault.run("put", "mail", input=b"kept")
    vault.run("agent", "stop")
    vault.run("status")
    vault.run("unlock", secret=PASSWORD)
    assert unlocks(vault, "password", PASSWORD) and vault.get("mail") == b"kept"
    assert [puppet.kind for puppet in puppets if puppet.noted("pid")] == []
    vault.run("factor", "kinds")
    assert all(puppet.noted("pid") for puppet in puppets)


def test_neither_a_locked_agent_nor_its_files_hold_a_plugins_secret_or_answer(vault):
    need_root("read the agent's memory")
    answer = "kD3rbSq6y-Ro7jZu0iPf5"
    puppet = Puppet(vault, prompt="Word", prints_secret="base64")
    for step in (lambda: puppet.enrol(new=answer), lambda: unlocks(vault, "puppet", answer)):
        step()
        vault.run("lock")
        secrets = {"secret": bytes.fromhex(puppet.noted("secret")[0]), "answer": answer.encode()}
        secrets |= {f"{name} in base64": base64.b64encode(value) for name, value in secrets.items()}
        places = memory(vault.agent_pid()) | vault.files("vaults") | vault.files("log")
        assert not found(secrets, places)
        assert found({"its path": bytes(puppet.path)}, places)


def test_rule_15_a_guessable_plugin_gets_one_guess_a_charge_and_enter_alone_costs_nothing(vault):
    puppet = Puppet(vault, strength="guessable", prompt="Code").enrol(new=PIN)
    vault.fails("badInput", "unlock", "--with", "puppet", secret="")
    assert vault.factor("puppet")["triesLeft"] == 10
    puppet.script(derive=[["ask", "ask-secret", "Code"]])
    vault.fails("wrongSecret", "unlock", "--with", "puppet", secret=["000000", PIN])
    assert vault.factor("puppet")["triesLeft"] == 9


def test_a_state_that_another_enrolment_shares_is_not_forgotten(vault):
    same = [["send", f"secret {encoded('s' * 32)}\nstate {encoded('slot 9')}\ndone"], ["exit", 0]]
    puppet = Puppet(vault, enroll=same, derive=same).enrol("--label", "one").enrol("--label", "two")
    proven(vault, "factor", "remove", "two")
    puppet.script(derive=[["exit", 1]])
    proven(vault, "factor", "add", "puppet", code="unavailable")
    assert puppet.forgotten() == []
    proven(vault, "factor", "remove", "one")
    assert puppet.forgotten() == [encoded("slot 9")]


def test_rule_6_a_key_that_a_probe_prints_is_not_logged(vault):
    key = encoded("Key 0123456789 of thirty-two bytes")
    Puppet(vault, probe=[["print", f"+ key={key}"]]).enrol()
    vault.run("doctor")
    assert "+ key=***" in log(vault) and key[:16] not in log(vault)
