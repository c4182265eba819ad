"""Rule 29: no policy gets weaker because a file leaves a key out."""

import json

import pytest

from EndToEnd.support.harness import PASSWORD

NEW = "a different password"
STRICT = {"idleLock": "15m", "minPasswordLength": 12, "pinTries": 3, "factorOptions": {"fido2": {"uv": "required"}}}


@pytest.fixture
def strict(home):
    home.recovery_key = home.init(**STRICT)
    return home


def set_policy(home, text):
    return home.run("policy", "set", "-", input=text.encode(), secret=PASSWORD).stderr.decode().splitlines()


def test_rule_29_policy_set_changes_only_the_keys_that_it_is_given_and_prints_them(strict):
    before = strict.json("policy", "show")
    told = set_policy(strict, '{"keepVersions": 5, "pinTries": null, "idleLock": "15m"}')
    explanation = "Each of these opens the vault:"
    assert told[:3] == ["pinTries: 3 -> 10", "keepVersions: 20 -> 5", explanation]
    assert set_policy(strict, "{}")[:2] == ["No policy key has changed.", explanation]
    strict.run("agent", "stop")
    assert strict.json("policy", "show") == before | {"keepVersions": 5, "pinTries": 10}


def test_rule_29_options_for_one_kind_leave_the_others(strict):
    def options_after(given):
        set_policy(strict, json.dumps({"factorOptions": given}))
        return strict.json("policy", "show")["factorOptions"]

    assert options_after({"token": {"a": "1"}}) == {"fido2": {"uv": "required"}, "token": {"a": "1"}}
    assert options_after({"token": {"b": "2"}, "fido2": None}) == {"token": {"a": "1", "b": "2"}}
    assert options_after({"token": {"a": None}}) == {"token": {"b": "2"}}
    assert options_after(None) == {}


def test_a_policy_that_ends_former_versions_says_how_many(strict):
    for value in (b"one", b"two", b"three"):
        strict.run("put", "mail", input=value)
    assert "2 former versions expired under the new policy." in set_policy(strict, '{"keepVersions": 0}')


def test_a_bad_policy_file_is_refused_before_a_secret_is_asked_for(strict):
    for command in [["policy", "set"], ["recover", "--policy"]]:
        assert "pintries" in strict.fails("badInput", *command, strict.file('{"pintries": null}'))["message"]


@pytest.mark.parametrize("case", ["recover here", "recover elsewhere", "restore"])
def test_rule_29_a_policy_file_for_recover_or_restore_leaves_the_other_keys(strict, new_home, case):
    before = strict.json("policy", "show")
    home, command = strict if case == "recover here" else new_home(), ["recover"]
    if case == "recover elsewhere":
        strict.copy("vaults", to=home)
    if case == "restore":
        strict.run("backup", backup := strict.scratch / "backup")
        command = ["restore", backup]
    home.run(*command, "--policy", home.file('{"pinTries": 5}'), secret=strict.recovery_key, new=NEW)
    assert home.json("policy", "show") == before | {"pinTries": 5}


def test_rule_29_a_policy_file_for_init_lies_over_the_policy_of_the_machine(machine):
    machine.stop_agent()
    (machine.folder / "etc/mortise").mkdir(exist_ok=True)
    (machine.folder / "etc/mortise/agent.json").write_text(json.dumps({"policy": STRICT}))
    machine.start_agent()
    bob = machine.bob
    bob.run("init", "--policy", bob.policy(pinTries=5), new=PASSWORD)
    assert (STRICT | {"pinTries": 5}).items() <= json.loads(bob.run("policy", "show").stdout).items()


def test_invalid_json_is_refused_by_its_line(vault):
    policy = vault.file('{\n  "pinTries": 5,\n  "idleLock": 15m\n}\n')
    assert "line 3" in vault.fails("badInput", "policy", "set", policy, secret=PASSWORD)["message"]
