"""Help, versions, status, and what goes to which stream."""

import re
import subprocess

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, finish

COMMANDS = [
    *["init", "unlock", "lock", "status", "put", "get", "ls", "rm", "passwd", "rotate", "export", "backup", "restore"],
    *["recover", "destroy", "doctor", "log", "factor add", "factor remove", "factor list", "factor kinds"],
    *["policy show", "policy set", "login enable", "login disable", "agent stop"],
]


def listed_commands(home):
    return set(re.findall(r"^  ((?!mortise)[a-z-]+(?: [a-z]+)?) ", home.run("--help").stdout.decode(), re.MULTILINE))


def test_help_lists_every_command_and_starts_no_agent(home):
    assert listed_commands(home) >= set(COMMANDS)
    assert not home.path.exists()


def test_the_help_of_every_command_has_an_example_of_it(home):
    for command in listed_commands(home) | set(COMMANDS):
        result = home.run(*command.split(), "--help")
        assert f"mortise {command}" in result.stdout.decode().partition("Examples:")[2]
        assert result.stderr == b""
        assert home.run("help", *command.split()).stdout == result.stdout


def test_a_mistyped_command_gets_a_suggestion(home):
    assert b"`unlock`" in home.run("unlokc", status=2).stderr


def test_both_programs_give_the_same_version(home):
    version = home.json("--version")["version"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert home.run("--version").stdout.decode() == f"mortise {version}\n"
    assert subprocess.check_output([home.programs / "mortised", "--version"], text=True) == f"mortised {version}\n"


def test_status_has_its_fields_with_no_vault(home):
    expected = {"state": "unenrolled", "deviceKey": "software", "factors": []}
    expected |= dict.fromkeys(["reason", "lastChecked", "lastSynchronized", "expiresAt"])
    assert expected.items() <= home.json("status").items()


def test_status_describes_the_vault_and_each_factor(vault):
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    assert vault.state() == "unlocked"
    vault.run("lock")
    expected = {"state": "locked", "deviceKey": "software"}
    expected |= dict.fromkeys(["reason", "lastChecked", "lastSynchronized", "expiresAt"])
    assert expected.items() <= vault.json("status").items()

    pin = {"kind": "pin", "label": "PIN", "state": "ready", "triesLeft": 10, "retryAfter": None, "login": False}
    assert pin.items() <= vault.factor("pin").items()
    assert re.fullmatch("[0-9a-f]{6}", vault.factor("pin")["id"])
    assert vault.factor("password")["triesLeft"] is None
    assert vault.json("factor", "list")["factors"] == vault.json("status")["factors"]
    assert b"software" in vault.run("status").stdout


def test_init_prints_the_recovery_key_alone_and_says_that_there_is_no_revocation(home):
    result = home.run("init", "--policy", home.policy(), new=PASSWORD)
    assert re.fullmatch(rb"[0-9A-Z]{4}(-[0-9A-Z]{4})+\n", result.stdout)
    assert b"no remote revocation" in result.stderr
    assert result.stdout.strip() not in result.stderr
    assert home.state() == "unlocked"


def test_init_with_the_default_policy_gives_the_recovery_key_in_json(home):
    document = home.json("init", new=PASSWORD)
    assert list(document) == ["recoveryKey"]
    home.run("unlock", "--with", "recovery", secret=document["recoveryKey"])
    assert home.json("policy", "show") == {
        "signIn": "password",
        "unlockWith": ["*"],
        "factorOptions": {},
        "idleLock": "never",
        "pinTries": 10,
        "allowSoftwarePIN": False,
        "requireHardwareKey": False,
        "minPasswordLength": 8,
        "minPasscodeLength": 10,
        "kdf": "calibrated",
        "keepVersions": 20,
        "keepDeleted": "90d",
        "recoverWith": [],
    }


def changes(vault):
    proof = ["--with", "recovery", "--secret-file", vault.file(vault.recovery_key)]
    return [
        ["put", "mail", "--allow-empty"],
        ["rm", "mail"],
        ["backup", vault.scratch / "backup"],
        ["factor", "add", "pin", *proof, "--new-secret-file", vault.file(PIN)],
        ["factor", "remove", "pin", *proof],
        ["passwd", *proof, "--new-secret-file", vault.file(PASSWORD)],
        ["rotate", *proof],
        ["policy", "set", vault.policy(), *proof],
        ["lock"],
        ["unlock", *proof],
        ["destroy", "--yes"],
        ["agent", "stop"],
    ]


def test_a_command_with_no_data_prints_nothing_on_standard_output(vault):
    for line in changes(vault):
        assert vault.run(*line).stdout == b"", line


def test_every_command_prints_one_document_with_json(vault):
    reports = ["status", "ls", "doctor", "log", "policy show", "factor list", "factor kinds", "--help"]
    for line in [*map(str.split, reports), *changes(vault)]:
        assert "error" not in vault.json(*line).keys(), line


def test_without_json_a_failure_and_its_hint_go_to_standard_error(home):
    error, result = home.fails("unenrolled", "ls"), home.run("ls", status=6)
    assert result.stdout == b""
    assert result.stderr.decode() == f"mortise: {error['message']}\n{error['hint']}\n"


def test_factor_kinds_lists_the_built_in_ones(home):
    kinds = {kind["kind"] for kind in home.json("factor", "kinds")["kinds"]}
    assert kinds == {"password", "pin", "passcode", "recovery", "fido2"}


@pytest.mark.parametrize("line", ["get mail", "ls", "export", "backup -", "status"])
def test_output_that_cannot_be_written_is_a_failure(vault, line):
    vault.run("put", "mail", input=b"value")
    with open("/dev/full", "wb") as full:
        result = finish(vault.start(*line.split(), secret=PASSWORD if line == "export" else None, stdout=full))
    assert result.returncode == 1
    assert b"No space left" in result.stderr
