"""Life with a real chip, which is not always there, free, quick or ours alone."""

import os
import signal
import subprocess
import time

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, RELEASE, finish, need_root, wait_until
from EndToEnd.tpm.tpm_rig import refusal

NEW_PASSWORD = "a brand new password"


def findings(home, level):
    """What `doctor` says at that level, each finding with its hint."""
    found = home.json("doctor", status=None)["findings"]
    return " ".join(f"{each['message']} {each['hint']}" for each in found if each["level"] == level)


def expect_nothing_lost(home):
    status = home.json("status")
    assert (status["state"], status["reason"], status["deviceKey"]) == ("locked", None, "tpm")
    assert home.factor("pin")["triesLeft"] == 3
    home.run("unlock", "--with", "pin", secret=PIN)
    assert home.get("mail") == b"hunter2"


def absent(chip, tap):
    chip.stop()
    return chip.start


def not_started(chip, tap):
    chip.stop()
    chip.start(started=False)
    return lambda: chip.tool("startup", "--clear")


def disabled(chip, tap):
    chip.tool("hierarchycontrol", "-C", "p", "shEnable", "clear")
    return lambda: chip.tool("hierarchycontrol", "-C", "p", "shEnable", "set")


def in_failure_mode(chip, tap):
    tap.meddle = lambda command: refusal(0x101)
    return lambda: setattr(tap, "meddle", chip.exchange)


@pytest.mark.parametrize(
    ("fault", "words"),
    [(absent, "is absent"), (not_started, "tpm2_startup"), (disabled, "disabled"), (in_failure_mode, "failure mode")],
)
def test_rule_26_a_fault_has_its_own_words_destroys_nothing_and_passes(bound, new_home, chip, tap, fault, words):
    empty = new_home()
    empty.environment["MORTISE_TPM"] = tap.tcti
    mend = fault(chip, tap)
    for is_fresh in (False, True):
        if is_fresh:
            bound.run("agent", "stop")
        assert words in "{message} {hint}".format(**bound.fails("unavailable", "unlock"))
        bound.fails("unavailable", "recover", secret=bound.recovery_key, new=NEW_PASSWORD)
        status = bound.json("status")
        assert (status["state"], status["deviceKey"]) == ("unavailable", "tpm")
    assert words in findings(bound, "problem") and words in findings(empty, "problem")
    assert "--software-key" in empty.fails("unavailable", "init")["hint"]
    assert empty.state() == "unenrolled" and empty.files("device") == {}
    mend()
    expect_nothing_lost(bound)
    empty.init()


def test_a_chip_that_stays_away_costs_no_descriptors(bound, chip):
    need_root("see an agent's descriptors")
    bound.run("agent", "stop")
    bound.environment["MORTISE_TPM"] = chip.tcti
    chip.stop()
    for _ in range(40):
        assert bound.state() == "unavailable"
    assert len(os.listdir(f"/proc/{bound.agent_pid()}/fd")) < 25


def test_an_unlocked_vault_serves_its_records_without_the_chip(bound, chip):
    bound.run("unlock", secret=PASSWORD)
    chip.stop()
    assert "absent" in bound.json("status")["reason"] and bound.get("mail") == b"hunter2"
    bound.run("lock")
    chip.start()
    expect_nothing_lost(bound)


@pytest.mark.slow
def test_an_unlock_at_a_chip_that_hangs_holds_up_no_read_and_no_lock(bound, chip):
    bound.run("unlock", secret=PASSWORD)
    chip.process.send_signal(signal.SIGSTOP)
    waiting = bound.start("unlock", "--with", "pin", secret=PIN)
    assert bound.get("mail") == b"hunter2"
    bound.run("lock")
    assert waiting.poll() is None
    assert b"no answer" in waiting.communicate()[1] and waiting.returncode == 7
    assert "too slow, or hangs" in findings(bound, "problem")
    chip.process.send_signal(signal.SIGCONT)
    expect_nothing_lost(bound)


@pytest.mark.slow
def test_a_slow_chip_works_and_is_named(bound, chip, tap):
    tap.meddle = lambda command: time.sleep(0.25) or chip.exchange(command)
    expect_nothing_lost(bound)
    assert "The TPM is slow" in findings(bound, "note")


def test_a_chip_that_is_busy_for_a_moment_is_waited_for(bound, chip, tap):
    codes = [0x922, 0x908, 0x90A, 0x920, 0x923, None] * 20
    tap.meddle = lambda command: refusal(code) if codes and (code := codes.pop(0)) else chip.exchange(command)
    bound.run("unlock", secret=PASSWORD)


@pytest.mark.slow
def test_rule_15_a_chip_that_stays_busy_costs_no_try(bound, chip, tap):
    tap.meddle = lambda command: refusal(0x922) if command[9] in (0x51, 0x53) else chip.exchange(command)
    assert "busy" in bound.fails("unavailable", "unlock", "--with", "pin", secret="000000")["message"]
    assert "busy" in findings(bound, "problem")
    tap.meddle = chip.exchange
    expect_nothing_lost(bound)


@pytest.mark.slow
@pytest.mark.parametrize("code", [0x18B, 0x101, 0x100])
def test_one_refusal_at_any_step_of_an_unlock_destroys_nothing(bound, chip, tap, code):
    for step in range(12):
        bound.run("agent", "stop")
        first = len(tap.traffic)
        tap.meddle = lambda command, at=first + step: (
            refusal(code) if len(tap.traffic) == at else chip.exchange(command)
        )
        assert bound.run("unlock", "--with", "pin", secret=PIN, status=None).returncode in (0, 7)
        tap.meddle = chip.exchange
        pin = bound.factor("pin")
        assert (pin["state"], pin["triesLeft"], bound.json("status")["reason"]) == ("ready", 3, None)


def test_another_programs_keys_are_waited_for_and_never_flushed(bound, chip):
    for _ in range(3):
        chip.tool("createprimary", "-G", "ecc")
    theirs = chip.loaded
    assert "busy" in bound.fails("unavailable", "unlock", "--with", "pin", secret=PIN)["message"]
    assert chip.loaded == theirs
    chip.tool("flushcontext", "--transient-object")
    expect_nothing_lost(bound)


def test_a_user_without_permission_is_told_the_choices(home, tap):
    need_root("be another user")
    home.environment["MORTISE_TPM"] = tap.as_character_device()
    home.programs = home.scratch
    for name in ("mortise", "mortised"):
        (home.scratch / name).write_bytes((RELEASE / name).read_bytes())
        (home.scratch / name).chmod(0o755)
    home.path.mkdir()
    os.chown(home.path, 61001, 61001)
    home.path.parent.chmod(0o755)
    as_user = {"user": 61001, "group": 61001, "extra_groups": []}

    error = home.fails("unavailable", "init", **as_user)
    assert "no permission" in error["message"]
    assert all(choice in error["hint"] for choice in ("system agent", "usermod", "--software-key"))
    assert b"no permission" in home.run("doctor", status=1, **as_user).stdout
    home.run("init", "--software-key", "--policy", home.policy(), new=PASSWORD, **as_user)
    assert home.json("status", **as_user)["deviceKey"] == "software"


@pytest.mark.parametrize("setting", ["no-such-kind:x", "device:/etc/hostname/x", "device:{file}"])
def test_a_setting_that_names_no_tpm_makes_no_vault(home, setting):
    file = home.file("not a TPM")
    home.environment["MORTISE_TPM"] = setting.format(file=file)
    assert home.environment["MORTISE_TPM"][:20] in home.fails("unavailable", "init", new=PASSWORD)["message"]
    assert home.state() == "unenrolled" and open(file).read() == "not a TPM"


def test_a_cleared_chip_is_survived_with_the_recovery_key(bound, chip):
    chip.tool("clear")
    error = bound.fails("unavailable", "unlock")
    assert "cleared" in error["message"] and "mortise recover" in error["hint"]
    assert "cleared" in findings(bound, "problem")
    bound.run("recover", secret=bound.recovery_key, new=NEW_PASSWORD)
    bound.run("factor", "add", "pin", secret=NEW_PASSWORD, new=PIN)
    bound.run("agent", "stop")
    expect_nothing_lost(bound)
    assert len(chip.indices) == 2


def test_a_vault_that_is_unlocked_when_its_chip_is_cleared_can_still_be_read(bound, chip):
    bound.run("unlock", secret=PASSWORD)
    chip.tool("clear")
    assert "cleared" in bound.json("status")["reason"] and bound.get("mail") == b"hunter2"
    bound.run("recover", secret=bound.recovery_key, new=NEW_PASSWORD)
    assert bound.json("status")["reason"] is None and bound.get("mail") == b"hunter2"


def test_a_storage_key_that_was_evicted_is_made_again(bound, chip):
    chip.tool("evictcontrol", "-c", "0x81000001")
    chip.tool("changeauth", "-c", "owner", "secret")
    assert "owner password" in bound.fails("unavailable", "unlock")["message"]
    chip.tool("changeauth", "-c", "owner", "-p", "secret")
    expect_nothing_lost(bound)


def test_a_storage_key_that_another_program_replaced_moves_aside(bound, chip):
    chip.tool("evictcontrol", "-c", "0x81000001")
    chip.tool("createprimary", "-G", "ecc", "-c", "key")
    chip.tool("evictcontrol", "-c", "key", "0x81000001")
    chip.tool("flushcontext", "--transient-object")
    bound.run("passwd", secret=PASSWORD, new=NEW_PASSWORD)
    bound.run("agent", "stop")
    expect_nothing_lost(bound)
    bound.run("destroy", "--yes")
    assert (chip.handles("persistent"), chip.indices, chip.lockout_counter) == (["0x81000001", "0x81004d52"], [], 0)


def test_an_index_in_the_anchors_place_counts_towards_the_lockout_only_once(bound, chip):
    for index in chip.indices:
        chip.tool("nvundefine", index)
        chip.tool("nvdefine", index, "--size=32", "-a", "authread|authwrite", "-p", "theirs")
    for _ in range(3):
        bound.run("agent", "stop")
        assert "older copy" in bound.json("status")["reason"]
    bound.run("unlock", secret=PASSWORD)
    assert chip.lockout_counter <= 1


def test_rule_15_a_pin_that_the_chip_was_sent_stays_charged_without_an_answer(bound, chip, tap):
    tap.meddle = lambda command: chip.exchange(command)[: 0 if command[9] == 0x51 else None]
    assert "may have been counted" in bound.fails("unavailable", "unlock", "--with", "pin", secret="000000")["message"]
    assert bound.factor("pin")["triesLeft"] == 2


def test_a_waiting_prompt_keeps_no_index_from_being_freed(bound, chip):
    waiting = bound.start("passwd", "--new-secret-file", "-", secret=PASSWORD, stdin=subprocess.PIPE)
    wait_until(lambda: b"proof by password" in bound.run("log").stdout)
    bound.run("factor", "remove", "pin", secret=PASSWORD)
    assert len(chip.indices) == 1 and waiting.poll() is None
    finish(waiting)


@pytest.mark.parametrize("code", [0x2C2, 0x2E1], ids=["attributes", "reserved bits"])
def test_rule_26_a_chip_that_cannot_count_misses_gets_no_pin(bound, chip, tap, code):
    bound.run("factor", "remove", "pin", secret=PASSWORD)
    tap.meddle = lambda command: refusal(code) if command[9] == 0x2A else chip.exchange(command)
    assert "cannot count" in bound.fails("unavailable", "factor", "add", "pin", secret=PASSWORD, new=PIN)["message"]


def test_doctor_leaves_an_unused_chip_as_it_was(home, chip, tap):
    home.run("doctor")
    assert chip.handles("persistent") + chip.indices + chip.loaded == [] and home.files("device") == {}
    chip.fill()
    assert "is full" in findings(home, "problem")


def test_rule_26_the_kernels_resource_manager_is_used_unasked(home, chip, tap):
    need_root("have a /dev of its own")
    terminal = tap.as_character_device().removeprefix("device:")
    del home.environment["MORTISE_TPM"]
    script = f'''
        mount -t tmpfs none /mnt && touch /mnt/null /mnt/urandom /mnt/tpmrm0
        mount --bind /dev/null /mnt/null && mount --bind /dev/urandom /mnt/urandom
        mount --bind {terminal} /mnt/tpmrm0 && mount --rbind /mnt /dev && exec "$@"'''
    private = ["unshare", "--mount", "--propagation=private", "sh", "-ec", script, "sh"]
    subprocess.run([*private, *home.command("status")], env=home.environment, check=True, capture_output=True)
    home.init()
    home.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    home.run("unlock", "--with", "pin", secret=PIN)
    assert '"/dev/tpmrm0"' in findings(home, "ok") and len(chip.indices) == 2


@pytest.mark.parametrize(
    ("options", "is_shared"),
    [
        (["-G", "rsa2048:aes128cfb", "-a", "0x30472"], True),
        (["-G", "ecc256:aes128cfb", "-a", "0x30072"], False),
        (["-G", "ecc256:aes128cfb", "-a", "0x30472", "-p", "theirs"], False),
    ],
    ids=["standard", "counts towards the lockout", "has a password"],
)
def test_another_programs_storage_key_is_used_if_it_will_do(home, chip, tap, options, is_shared):
    chip.tool("createprimary", *options, "-c", "key")
    chip.tool("evictcontrol", "-c", "key", "0x81000001")
    chip.tool("flushcontext", "--transient-object")
    home.init()
    home.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    home.run("agent", "stop")
    home.run("unlock", "--with", "pin", secret=PIN)
    assert chip.handles("persistent") == ["0x81000001"] + ([] if is_shared else ["0x81004d52"])
    assert chip.lockout_counter == 0


@pytest.mark.slow
def test_an_owner_password_stops_only_what_needs_a_new_index(bound, new_home, chip):
    empty = new_home()
    empty.environment["MORTISE_TPM"] = chip.tcti
    chip.tool("changeauth", "-c", "owner", "secret")
    assert "owner password" in empty.fails("unavailable", "init")["message"]
    assert "owner password" in bound.fails("unavailable", "factor", "add", "pin", secret=PASSWORD, new=PIN)["message"]
    assert "tpm2_changeauth" in findings(bound, "note") and "tpm2_changeauth" in findings(empty, "problem")
    bound.run("passwd", secret=PASSWORD, new=NEW_PASSWORD)
    bound.run("agent", "stop")
    expect_nothing_lost(bound)
    bound.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")

    bound.run("policy", "set", bound.policy(pinTries=5), secret=NEW_PASSWORD)
    assert b"keeps its old cost and limit" in bound.run("unlock", "--with", "pin", secret=PIN).stderr
    bound.run("factor", "remove", "pin", secret=NEW_PASSWORD)
    assert "1 index that nothing needs" in findings(bound, "note")
    chip.tool("changeauth", "-c", "owner", "-p", "secret")
    assert "nothing needs" not in findings(bound, "note")
    assert len(chip.indices) == 1 and chip.lockout_counter == 0


def test_a_full_chip_fails_that_enrolment_by_name_and_nothing_else(bound, new_home, chip):
    empty = new_home()
    empty.environment["MORTISE_TPM"] = chip.tcti
    assert "full" not in findings(bound, "note")
    theirs = chip.fill()
    before = chip.indices, bound.json("status")
    assert "is full" in bound.fails("unavailable", "factor", "add", "pin", secret=PASSWORD, new="112233")["message"]
    assert "is full" in empty.fails("unavailable", "init")["message"]
    assert "is full" in findings(bound, "note") and "is full" in findings(empty, "problem")
    assert (chip.indices, bound.json("status")) == before and chip.loaded == []
    bound.run("rotate", secret=PASSWORD)
    expect_nothing_lost(bound)

    chip.tool("nvundefine", theirs[0])
    assert "full" not in findings(bound, "note")
    bound.run("factor", "add", "pin", secret=PASSWORD, new="112233")


def test_rule_16_a_pin_whose_index_was_removed_is_lost_alone(bound, chip):
    for index in chip.indices:
        chip.tool("nvundefine", index)
    bound.fails("unavailable", "unlock", "--with", "pin", secret=PIN)
    assert bound.factor("pin")["state"] == "invalidated"
    bound.run("unlock", secret=PASSWORD)
    bound.run("agent", "stop")
    assert bound.json("status")["reason"] is None and len(chip.indices) == 1


@pytest.mark.parametrize("how", ["absent", "not in use", "working"])
def test_rule_26_a_vault_leaves_its_tpm_only_when_told_to(bound, chip, how):
    bound.run("agent", "stop")
    if how == "absent":
        chip.stop()
    if how == "not in use":
        bound.environment["MORTISE_TPM"] = "none"
    if how != "working":
        error = bound.fails("unavailable", "recover", secret=bound.recovery_key, new=NEW_PASSWORD)
        assert "--software-key" in error["hint"] and bound.json("status")["deviceKey"] == "tpm"
    result = bound.run("recover", "--software-key", secret=bound.recovery_key, new=NEW_PASSWORD)
    assert b"Device key: software" in result.stderr and bound.get("mail") == b"hunter2"

    # What the vault held is freed once the chip is to be had.
    bound.run("agent", "stop")
    if how == "absent":
        chip.start()
    bound.environment["MORTISE_TPM"] = chip.tcti
    bound.run("doctor")
    assert chip.indices == [] and bound.json("status")["deviceKey"] == "software"


def test_rule_9_destroy_needs_no_chip_and_frees_its_indices_later(bound, chip):
    chip.stop()
    bound.run("destroy", "--yes")
    assert bound.state() == "unenrolled" and bound.files("device/personal") == {}
    chip.start()
    bound.init()
    assert len(chip.indices) == 1


@pytest.mark.parametrize("name", ["personal/*.tpm", "tpm/ledger"])
def test_a_damaged_file_of_the_device_keys_loses_no_record(bound, name):
    bound.run("agent", "stop")
    [path] = bound.path.glob(f"device/{name}")
    contents = bytearray(path.read_bytes())
    contents[60] ^= 1
    path.write_bytes(contents)
    if name == "tpm/ledger":
        assert b"older copy" in bound.run("unlock", secret=PASSWORD).stderr
    else:
        bound.fails("damaged", "unlock")
        bound.run("recover", secret=bound.recovery_key, new=PASSWORD)
    bound.run("agent", "stop")
    assert bound.json("status")["reason"] is None
    bound.run("unlock", secret=PASSWORD)
    assert bound.get("mail") == b"hunter2"
