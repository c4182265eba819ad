"""What a TPM adds: a vault that cannot be copied, a limit that cannot be reset, and a bus that tells nothing."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, need_root
from EndToEnd.support.login_machine import Machine
from EndToEnd.tpm.tpm_by_hand import Reader, Thief

NEW_PASSWORD = "a brand new password"


def snapshot(home):
    """Returns what puts back all of the home's files as they are now."""
    home.run("agent", "stop")
    copy = shutil.copytree(home.path, home.scratch / "snapshot", dirs_exist_ok=True)

    def restore():
        home.run("agent", "stop")
        shutil.rmtree(home.path)
        shutil.copytree(copy, home.path)

    return restore


def test_rule_26_status_says_that_the_tpm_keeps_the_key_and_the_limit(home, tap):
    assert home.json("status")["deviceKey"] == "tpm"
    made = home.run("init", "--policy", home.policy(requireHardwareKey=True), new=PASSWORD)
    assert b"Device key: TPM" in made.stderr
    status = home.json("status")
    assert (status["deviceKey"], status["retryLimit"]) == ("tpm", "hardware")
    assert b"clock shows" in home.run("doctor").stdout


def test_the_tpm_library_is_loaded_only_when_it_is_used(vault, new_home, chip):
    def has_library(home):
        with open(f"/proc/{home.agent_pid()}/maps") as maps:
            return "libtss2" in maps.read()

    need_root("read an agent's memory map")
    other = new_home()
    other.environment["MORTISE_TPM"] = chip.tcti
    other.run("status")
    assert not has_library(vault) and not has_library(other)
    other.init()
    assert has_library(other)


@pytest.mark.parametrize("has_storage_key", [False, True])
def test_rule_3_every_file_beside_another_tpm_fails_before_any_prompt(bound, new_home, new_chip, has_storage_key):
    other, other_chip = new_home(), new_chip()
    if has_storage_key:
        other_chip.tool("createprimary", "-c", "key")
        other_chip.tool("evictcontrol", "-c", "key", "0x81000001")
        other_chip.tool("flushcontext", "--transient-object")
    other.environment["MORTISE_TPM"] = other_chip.tcti
    bound.copy("", to=other)
    # With a prompt, these would fail for want of an answer.
    for way in ("password", "pin"):
        assert "mortise recover" in other.fails("unavailable", "unlock", "--with", way)["hint"]
    assert other.state() == "unavailable"

    recovered = other.run("recover", secret=bound.recovery_key, new=NEW_PASSWORD)
    assert b"dropped: pin" in recovered.stderr and other.get("mail") == b"hunter2"
    other.run("agent", "stop")
    other.run("unlock", secret=NEW_PASSWORD)
    assert other.json("status")["deviceKey"] == "tpm" and other_chip.lockout_counter == 0
    other.run("destroy", "--yes")
    assert other_chip.indices == [] and other.files("device") == {}
    bound.run("unlock", "--with", "pin", secret=PIN)


def test_rule_13_restoring_the_files_after_each_wrong_pin_gains_no_guess(bound, chip):
    restore = snapshot(bound)
    for words in ("2 tries left", "1 try left", "last try"):
        assert words in bound.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")["message"]
        restore()
    bound.fails("unavailable", "unlock", "--with", "pin", secret=PIN)
    bound.run("unlock", secret=PASSWORD)
    assert bound.get("mail") == b"hunter2" and chip.lockout_counter == 0


@pytest.mark.slow
def test_rule_13_the_limit_holds_against_the_chips_owner_with_tpm2_tools(bound, chip):
    thief = Thief(bound, chip)
    index, in_policy = thief.enrolments["pin"].index, ("-p", "session:policy")
    stretched, secret, message = thief.stretch("pin", PIN)
    # The tools can do it with the right PIN, so what stops them below is the limit.
    thief.present("pin", secret)
    assert thief.opens("pin", stretched, thief.bind("pin", message, *in_policy))
    assert b"0x12f" in thief.bind("pin", message, works=False).lower()

    for wrong in ("000000", "111111", "222222"):
        assert b"0x9a2" in thief.present("pin", thief.stretch("pin", wrong)[1], works=False).lower()
    fresh = bytes(7) + b"\3"
    chip.tool("nvwrite", index, "-C", "o", "-i-", input=fresh, works=False)
    chip.tool("nvwrite", index, "-P", f"hex:{secret.hex()}", "-i-", input=fresh, works=False)
    chip.tool("dictionarylockout", "--clear-lockout")
    chip.stop()
    chip.start()
    assert b"0x12f" in thief.present("pin", secret, works=False).lower()
    assert "no more tries" in bound.fails("unavailable", "unlock", "--with", "pin", secret=PIN)["message"]

    # The index has gone with the wrapper. One of the thief's own, at its number, does not open the key.
    chip.tool("nvdefine", index, "-s", 8, "-a", "0x0206008a", "-p", f"hex:{secret.hex()}")
    chip.tool("nvwrite", index, "-C", "o", "-i-", input=fresh)
    thief.present("pin", secret)
    assert b"0x99d" in thief.bind("pin", message, *in_policy, works=False).lower()
    bound.run("unlock", secret=PASSWORD)
    assert chip.lockout_counter == 0


def test_rule_6_no_secret_crosses_the_bus(bound, chip, tap):
    for way, secret in [("password", PASSWORD), ("pin", PIN)]:
        bound.run("agent", "stop")
        bound.run("unlock", "--with", way, secret=secret)
    capture = b"".join(command + response for command, response in tap.traffic)

    thief = Thief(bound, chip)
    secrets = [PASSWORD.encode(), PIN.encode(), b"hunter2", bound.recovery_key.encode()]
    secrets += [thief.sealed_secret, thief.header_key, anchor_secret(bound)]
    for kind, typed, authority in [("password", PASSWORD, ()), ("pin", PIN, ("-p", "session:policy"))]:
        stretched, secret, message = thief.stretch(kind, typed)
        if authority:
            thief.present(kind, secret)
        result = thief.bind(kind, message, *authority)
        assert thief.opens(kind, stretched, result)
        secrets += [stretched, secret, message, result, thief.enrolments[kind].private[-32:]]
        # The capture is of this very key: its public part is there.
        assert thief.enrolments[kind].public in capture
    assert [secret for secret in secrets if secret[:12] in capture] == []


def anchor_secret(home):
    ledger = Reader((home.path / "device/tpm/ledger").read_bytes())
    assert ledger.u32() == 1
    _storage_key = ledger.u32(), ledger.bytes(), ledger.bytes()
    ledger.list(lambda: (ledger.u32(), ledger.bytes(), ledger.bytes(), ledger.take(1)))
    secret = ledger.optional(lambda: (ledger.u32(), ledger.bytes(), ledger.bytes(), ledger.bytes()))[3]
    assert len(secret) == 32
    return secret


def test_an_answer_that_is_altered_on_the_bus_opens_nothing_and_costs_nothing(bound, chip, tap):
    def flip(command):
        response = chip.exchange(command)
        return response[:20] + bytes([response[20] ^ 1]) + response[21:] if command[9] == 0x55 else response

    tap.meddle = flip
    bound.fails("unavailable", "unlock", "--with", "pin", secret=PIN)
    assert bound.factor("pin")["triesLeft"] == 3


@pytest.mark.parametrize("is_fresh", [False, True], ids=["running agent", "fresh agent"])
def test_an_unlock_sends_few_commands_and_writes_nothing(bound, chip, tap, is_fresh):
    for way, secret, most in [("password", PASSWORD, 8), ("pin", PIN, 12)]:
        bound.run(*["agent", "stop"] if is_fresh else ["lock"])
        with tap.listening() as commands:
            bound.run("unlock", "--with", way, secret=secret)
        assert "HMAC" in commands and len(commands) <= most, commands
        assert not {"NV_Extend", "NV_Write"} & set(commands) and chip.loaded == []
    with tap.listening() as commands:
        bound.run("put", "bank", input=b"other")
        assert bound.get("mail") == b"hunter2"
    assert commands == []


def test_a_change_is_one_write_to_the_anchor(bound, tap):
    with tap.listening() as commands:
        bound.run("rotate", secret=PASSWORD)
    assert [name for name in commands if name.startswith("NV_") and name != "NV_Read"] == ["NV_Extend"]


def test_a_character_device_serves_as_well(bound, chip, tap):
    bound.run("agent", "stop")
    bound.environment["MORTISE_TPM"] = tap.as_character_device()
    bound.run("unlock", "--with", "pin", secret=PIN)
    bound.run("passwd", secret=PASSWORD, new=NEW_PASSWORD)
    assert bound.get("mail") == b"hunter2" and chip.loaded == []


def test_one_command_moves_a_software_vault_onto_the_tpm(vault, chip, plug_key):
    key = plug_key()
    vault.run("put", "mail", input=b"hunter2")
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    assert "none is in use" in vault.fails("unavailable", "rebind", secret=PASSWORD)["message"]
    vault.run("agent", "stop")
    vault.environment["MORTISE_TPM"] = chip.tcti
    assert vault.json("status")["deviceKey"] == "software" and b"mortise rebind" in vault.run("doctor").stdout

    before = key.stats()
    vault.run("rebind", secret=PASSWORD)
    assert key.stats() == before and not list(vault.path.glob("device/*/*.key"))
    for way, secret in [("fido2", None), ("password", PASSWORD), ("recovery", vault.recovery_key)]:
        vault.run("agent", "stop")
        vault.run("unlock", "--with", way, secret=secret)
    assert vault.get("mail") == b"hunter2" and vault.json("status")["deviceKey"] == "tpm"


def test_rule_26_a_backup_of_a_tpm_vault_becomes_a_software_vault_only_when_told_to(bound, new_home):
    backup, other = bound.scratch / "backup", new_home()
    bound.run("unlock", secret=PASSWORD)
    bound.run("backup", backup)
    error = other.fails("unavailable", "restore", backup, secret=bound.recovery_key, new=PASSWORD)
    assert "--software-key" in error["hint"] and other.state() == "unenrolled"
    other.run("restore", backup, "--software-key", secret=bound.recovery_key, new=PASSWORD)
    assert other.get("mail") == b"hunter2"


def test_rule_9_removing_a_pin_and_destroying_free_what_they_held(bound, chip):
    assert len(chip.indices) == 2
    bound.run("factor", "add", "pin", secret=PASSWORD, new="112233")
    assert len(chip.indices) == 2
    bound.run("factor", "remove", "pin", secret=PASSWORD)
    assert len(chip.indices) == 1
    bound.run("destroy", "--yes")
    assert chip.indices + chip.loaded == [] and bound.files("device") == {}
    assert chip.handles("persistent") == ["0x81000001"]


def live_a_life(home, name):
    """Everything that a vault does with a chip. Any disturbance fails a command, or shows as an older copy."""
    key = home.init(new=f"password of {name}")
    for turn in range(3):
        pin = f"{turn:06}"
        home.run("factor", "add", "pin", "--with", "recovery", secret=key, new=pin)
        assert "9 tries" in home.fails("wrongSecret", "unlock", "--with", "pin", secret="999999")["message"]
        home.run("unlock", "--with", "pin", secret=pin)
        home.run("rotate", secret=f"password of {name}")
    return key


@pytest.mark.slow
def test_agents_that_share_a_chip_never_disturb_each_other(new_home, chip):
    homes = [new_home() for _ in range(3)]
    for home in homes:
        home.environment["MORTISE_TPM"] = chip.tcti
    with ThreadPoolExecutor() as pool:
        list(pool.map(live_a_life, homes, "abc"))
    assert len(chip.indices) == 6 and chip.loaded == []
    homes[0].run("destroy", "--yes")
    for home in homes[1:]:
        home.run("agent", "stop")
        home.run("unlock", "--with", "pin", secret="000002")
    assert len(chip.indices) == 4


@pytest.mark.slow
def test_users_of_one_agent_never_disturb_each_other(home, chip):
    machine = Machine(home)
    home.environment["MORTISE_TPM"] = chip.tcti
    machine.start_agent()
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(live_a_life, [machine.alice, machine.bob], ["alice", "bob"]))
        assert len(chip.indices) == 3

        alices = home.path / "vaults/61001-alice"
        machine.stop_agent()
        shutil.copytree(alices, home.scratch / "older")
        machine.start_agent()
        machine.alice.run("rotate", secret="password of alice")
        machine.stop_agent()
        shutil.rmtree(alices)
        shutil.copytree(home.scratch / "older", alices)
        machine.start_agent()
        assert "older copy" in machine.alice.json("status")["reason"]
        machine.alice.run("destroy", "--yes", secret="password of alice")

        machine.stop_agent()
        machine.start_agent()
        machine.bob.run("unlock", "--with", "pin", secret="000002")
        assert len(chip.indices) == 2
    finally:
        machine.stop_agent()
