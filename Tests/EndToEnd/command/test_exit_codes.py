"""Each failure has its exit code, and with `--json` one error document with a message and a hint."""

import signal
import socket

import pytest

from EndToEnd.support.harness import PASSWORD, PATIENCE, PIN, error_in, finish

NEW = "a different password"
NEED_A_VAULT = ["unlock", "put a", "ls", "rm a", "factor add pin", "factor remove pin", "passwd", "rotate", "recover"]
NEED_A_PROOF = ["factor add recovery", "factor remove pin", "passwd", "rotate"]


def test_init_over_a_vault_fails_and_changes_nothing(vault):
    before = vault.files("vaults")
    vault.fails("failed", "init", new=NEW)
    assert vault.files("vaults") == before


def test_restore_over_a_vault_fails(vault):
    vault.run("backup", vault.scratch / "backup")
    vault.fails("failed", "restore", vault.scratch / "backup", secret=vault.recovery_key, new=NEW)


def test_put_if_absent_over_a_value_fails(vault):
    vault.run("put", "mail", input=b"first")
    vault.fails("failed", "put", "mail", "--if-absent", input=b"second")


@pytest.mark.parametrize(
    "line",
    ["", "frobnicate", "factor", "factor frob", "status --frob", "status extra", "rm", "unlock --with", "lock --yes"]
    + ["unlock --with pin --with pin", "put a b c", "factor add fido2 --option uv", "get a", "export", "backup -"],
)
def test_bad_usage_is_bad_input(vault, line):
    vault.fails("badInput", *line.split())


def test_a_secret_given_as_an_argument_is_not_repeated(home):
    assert b"hunter2" not in home.run("put", "mail", "password", "hunter2", status=2).stderr


def test_a_file_that_cannot_be_read_is_bad_input(vault, new_home):
    for path in (vault.scratch / "missing", vault.scratch):
        assert str(path) in vault.fails("badInput", "unlock", "--secret-file", path)["message"]
        assert str(path) in vault.fails("badInput", "policy", "set", path, secret=PASSWORD)["message"]
        assert str(path) in new_home().fails("badInput", "restore", path)["message"]


@pytest.mark.parametrize(
    "policy, named",
    [
        ("", ""),
        ("{", ""),
        ("[]", ""),
        ("[" * 50_000, ""),
        ('{"idleLok": "1h"}', "idleLok"),
        ('{"idleLock": "soon"}', "idleLock"),
        ('{"idleLock": "99999999999999999999d"}', "idleLock"),
        ('{"pinTries": 0}', "pinTries"),
        ('{"pinTries": 11}', "pinTries"),
        ('{"pinTries": "3"}', "pinTries"),
        ('{"signIn": "magic"}', "signIn"),
        ('{"unlockWith": "password"}', "unlockWith"),
        ('{"unlockWith": ["fido2"]}', ""),
        ('{"kdf": {"memoryMiB": 8, "passes": 3}}', "memoryMiB"),
        ('{"kdf": {"memoryMiB": 64, "passes": 1}}', "passes"),
        ('{"kdf": {"memoryMiB": 64, "passes": 3, "lanes": 2}}', "lanes"),
    ],
    ids=lambda text: text[:50],
)
def test_a_bad_policy_is_bad_input_that_names_the_key(home, policy, named):
    assert named in home.fails("badInput", "init", "--policy", home.file(policy), new=PASSWORD)["message"]
    assert home.state() == "unenrolled"


def test_an_ambiguous_name_is_bad_input_that_lists_the_ids(vault, plug_key):
    for label in ("Blue", "Red"):
        plug_key()
        vault.run("factor", "add", "fido2", "--label", label, secret=PASSWORD)
    hint = vault.fails("badInput", "factor", "remove", "fido2", secret=PASSWORD)["hint"]
    assert vault.factor("Blue")["id"] in hint and vault.factor("Red")["id"] in hint


def test_a_recovery_key_with_a_bad_checksum_is_bad_input(vault):
    mistyped = ("1" if vault.recovery_key[0] == "0" else "0") + vault.recovery_key[1:]
    assert "checksum" in vault.fails("badInput", "unlock", "--with", "recovery", secret=mistyped)["message"]


def test_a_wrong_password_is_a_wrong_secret(vault):
    vault.fails("wrongSecret", "unlock", secret="not the password")


def test_another_vaults_recovery_key_is_a_wrong_secret(vault, new_home):
    key = new_home().init()
    vault.fails("wrongSecret", "unlock", "--with", "recovery", secret=key)
    hint = vault.fails("wrongSecret", "recover", secret=key, new=NEW)["hint"]
    assert "newest recovery key" in hint and "--with" not in hint


def test_after_three_misses_even_the_right_password_must_wait(vault):
    for _ in range(3):
        vault.fails("wrongSecret", "unlock", secret="not the password")
    vault.kill_agent()
    vault.fails("wait", "unlock", secret=PASSWORD)
    factor = vault.factor("password")
    assert factor["state"] == "waiting" and 1 <= factor["retryAfter"] <= 5
    vault.run("unlock", "--with", "recovery", secret=vault.recovery_key)


def test_a_blocked_security_key_is_a_wait(vault, plug_key):
    plug_key("--pin", "9182")
    vault.run("factor", "add", "fido2", secret=PASSWORD, new="9182")
    for _ in range(2):
        vault.fails("wrongSecret", "unlock", "--with", "fido2", secret="0000")
    assert vault.run("unlock", "--with", "fido2", secret="0000", status=None).returncode in (3, 4)
    vault.fails("wait", "unlock", "--with", "fido2", secret="9182")


@pytest.mark.parametrize("line", [*NEED_A_VAULT, "unlock --with pin", "destroy --yes", "destroy", "policy show"])
def test_with_no_vault_a_command_is_unenrolled(home, line):
    assert "mortise init" in home.fails("unenrolled", *line.split())["hint"]


def test_a_factor_that_is_not_enrolled_is_unavailable(vault):
    vault.fails("unavailable", "unlock", "--with", "pin", secret=PIN)
    vault.fails("unavailable", "factor", "remove", "pin", secret=PASSWORD)


def test_a_factor_that_is_absent_is_unavailable(vault):
    vault.fails("unavailable", "factor", "add", "fido2", secret=PASSWORD)


@pytest.mark.parametrize("fault", ["empty-secret", "wrong-uv", "bad-signature"])
def test_a_broken_security_key_is_unavailable_and_stays_enrolled(vault, plug_key, fault):
    key = plug_key()
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    key.control(f"misbehave {fault}")
    vault.fails("unavailable", "unlock", "--with", "fido2")
    key.control("misbehave none")
    vault.run("unlock", "--with", "fido2")


def test_another_devices_vault_is_unavailable_before_any_prompt(vault, new_home):
    other = new_home()
    vault.copy("vaults", to=other)
    for line in ["unlock", "unlock --with pin", "ls", "put a", "rotate"]:
        assert "mortise recover" in other.fails("unavailable", *line.split())["hint"]
    status = other.json("status")
    assert status["state"] == "unavailable" and status["reason"]


def test_an_agent_that_does_not_answer_is_unavailable(home):
    home.path.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home.path / "agent.sock"))
        listener.listen()
        listener.settimeout(PATIENCE)
        command = home.start("status", "--json")
        for _ in range(5):
            listener.accept()[0].close()
        error_in(finish(command), "unavailable")

        # One that was only on its way out is replaced.
        command = home.start("status", "--json")
        connection, _ = listener.accept()
    connection.close()
    assert finish(command).returncode == 0


def test_damage_is_reported_before_anything_about_a_factor(vault):
    vault.run("agent", "stop")
    vault.database.write_bytes(b"not a database" * 1000)
    for line in [*NEED_A_VAULT, "unlock --with pin"]:
        vault.fails("damaged", *line.split())


def test_a_locked_vault_needs_input(vault):
    vault.run("lock")
    for line in [["put", "a"], ["ls"], ["rm", "a"], ["mv", "a", "b"], ["history", "a"], ["undo", "a"]]:
        assert "mortise unlock" in vault.fails("inputNeeded", *line)["hint"]
    assert vault.run("get", "a", status=9).stdout == b""


def test_a_prompt_with_nobody_to_ask_needs_input(vault, new_home):
    assert "--secret-file" in vault.fails("inputNeeded", "unlock", input=PASSWORD.encode())["hint"]
    assert "--new-secret-file" in vault.fails("inputNeeded", "passwd", secret=PASSWORD)["hint"]
    assert "--new-secret-file" in new_home().fails("inputNeeded", "init")["hint"]


def test_a_proof_is_needed_even_while_unlocked_and_a_pin_is_none(vault):
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    for line in [*map(str.split, NEED_A_PROOF), ["policy", "set", vault.policy(allowSoftwarePIN=True)]]:
        vault.fails("inputNeeded", *line)
        vault.fails("refused", *line, "--with", "pin", secret=PIN)
    assert vault.run("export", status=9).stdout == b""
    assert vault.run("export", "--with", "pin", secret=PIN, status=10).stdout == b""


def test_a_short_new_secret_is_refused(vault, new_home):
    new_home().fails("refused", "init", new="1234567")
    vault.fails("refused", "passwd", secret=PASSWORD, new="é" * 7)
    vault.fails("refused", "factor", "add", "pin", secret=PASSWORD, new="12345")


def test_a_software_pin_is_refused_by_default_before_any_prompt(home):
    home.init()
    assert "allowSoftwarePIN" in str(home.fails("refused", "factor", "add", "pin"))


def test_a_way_that_is_not_listed_is_refused(vault):
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    vault.fails("refused", "unlock", "--with", "pin+password", secret=[PIN, PASSWORD])


@pytest.mark.parametrize("kind", ["password", "recovery"])
def test_removing_the_baseline_or_the_recovery_key_is_refused(vault, kind):
    vault.fails("refused", "factor", "remove", kind, secret=PASSWORD)
    assert vault.kinds() == ["password", "recovery"]


def test_a_missing_record_or_field_is_not_found(vault):
    vault.run("put", "mail", input=b"x")
    vault.fails("notFound", "rm", "bank")
    assert vault.run("get", "bank", status=11).stdout == b""
    assert vault.run("get", "mail", "username", status=11).stdout == b""


def test_an_interrupt_is_cancelled(vault, plug_key):
    plug_key().control("touch off")
    command = vault.start("factor", "add", "fido2", "--json", secret=PASSWORD)
    assert b"Touch" in command.stderr.readline()
    command.send_signal(signal.SIGINT)
    error_in(finish(command), "cancelled")
    assert vault.kinds() == ["password", "recovery"]
