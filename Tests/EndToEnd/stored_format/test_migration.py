"""Rule 31: a released vault is migrated by any factor, whatever the disk does meanwhile.

Opening it migrates the database, and the first unlock the header. `make test-faults` tries every point at which a file
changes, and otherwise a few are tried.
"""

import collections
import contextlib
import os
import random
import shutil
from functools import partial
from pathlib import Path

import pytest

from EndToEnd.faults.fault_stages import Stage
from EndToEnd.faults.fault_sweep import SEED, is_repeat, some
from EndToEnd.faults.faulty_disk import KILL, LASTING, PASSING
from EndToEnd.stored_format.released_rig import summary
from EndToEnd.stored_format.released_samples import Sample, each, expect_contents, unlock
from EndToEnd.support.harness import PASSWORD
from Reader import copy_of_database, recovery_key, rescue_vault
from Reader.database import format_of
from Reader.vault import open_header

VAULTS = [Sample("1", name) for name in ["login", "strong", "tpm", "managed"]]
each_of_format_1 = partial(each, versions=["1"])


def formats(home, sample):
    """Those of the database and the header. Where a reader cannot open the header, the rescue shows its format."""
    with copy_of_database(home.database.parent) as database:
        if sample.entry["deviceKey"] == "software":
            return format_of(database), open_header(database, home.path / "device/personal")[0].format
        return format_of(database), database.execute("SELECT rescue FROM vault").fetchone()[0][0] or 1


def check_in(home, sample, **options):
    """A managed sample is stale until then."""
    if "authority" in sample.entry:
        home.run("check-in", **options)


def expect_mail(home, sample):
    assert home.get("mail") == sample.contents["records"]["mail"]["password"].encode()


def expect_whole(home, sample):
    check_in(home, sample)
    status = home.json("status")
    assert status["reason"] is None
    found = [(factor["kind"], factor["label"], factor["state"]) for factor in status["factors"]]
    assert found == [(factor["kind"], factor["label"], factor["state"]) for factor in sample.entry["factors"]]
    for way in sample.ways:
        unlock(home, sample, way)
    expect_contents(home, sample, sample.contents, next(iter(sample.ways.items())))
    home.kill_agent()
    assert formats(home, sample) == (2, 2)


@pytest.mark.parametrize(
    ("sample", "way"),
    [pytest.param(sample, way, id=f"{sample.name}/{way}") for sample in VAULTS for way in sample.ways],
)
def test_rule_31_any_one_way_migrates_a_released_vault(installed, sample, way):
    assert formats(installed, sample) == (1, 1)
    check_in(installed, sample)
    assert installed.json("status")["reason"] is None
    assert formats(installed, sample) == (2, 1)
    assert not installed.database.with_name("vault.db-wal").exists()
    unlock(installed, sample, way)
    installed.kill_agent()
    assert formats(installed, sample) == (2, 2)
    assert installed.json("status")["reason"] is None
    unlock(installed, sample, next((other for other in sample.ways if other != way), way))
    expect_mail(installed, sample)


def sweep(stage, name, command, expect, step):
    """Takes `command` through faults, and calls `expect` after each. Returns the steps that were seen, and a tally.

    `step` tells how far the files have got. A sample of the faults has some from each step.
    """
    disk, start = stage.disk, stage.image()
    chance = random.Random(f"{SEED} {name}")
    calls, seen = [], []
    cuts, faults = collections.defaultdict(list), collections.defaultdict(list)

    def perform(meddle):
        stage.boot(start)
        disk.follow()
        with disk.meddling(meddle):
            return command()

    def note(call, path):
        point = len(calls)
        calls.append((call, Path(path).name))
        if is_repeat(calls, point):
            return 0
        now = step()
        for image in map(stage.with_outside, disk.after_power_cuts(chance).values()):
            if image not in seen:
                seen.append(image)
                cuts[now].append(image)
        # A cut that loses nothing is what a kill leaves. A sync decides what lasts, so a real kill comes there.
        failure = chance.choice([fault for fault in PASSING + LASTING if fault.can_strike(call)])
        faults[now] += [(point, fault) for fault in [failure, *[KILL] * (call == "sync")]]
        return 0

    assert perform(note).returncode == 0
    tally = collections.Counter({"fault points": sum(not is_repeat(calls, point) for point in range(len(calls)))})
    for image in [image for images in cuts.values() for image in some(chance, images, 1)]:
        stage.boot(image)
        expect()
        tally["restarts"] += 1
    for point, fault in [trial for trials in faults.values() for trial in some(chance, trials, 1)]:
        made = []

        def strike(call, _path, point=point, fault=fault, made=made):
            made.append(call)
            return fault.answer(call, is_first=len(made) == point + 1) if len(made) > point else 0

        perform(strike)
        expect()
        tally["kills" if fault is KILL else "failed calls"] += 1
    return list(faults), dict(tally)


@pytest.fixture
def stage(installed, sample, fault_library):
    with contextlib.closing(Stage(installed, fault_library)) as stage:
        if sample.entry["deviceKey"] == "tpm":
            stage.plug_in(installed.chip)
        yield stage


@pytest.mark.slow
@each_of_format_1()
def test_rule_31_a_released_vault_is_whole_after_a_fault_at_any_step_of_its_migration(stage, sample, record_property):
    home = stage.home
    way, secret = next(iter(sample.ways.items()))

    def unlock_for_the_first_time():
        check_in(home, sample, status=None)
        return home.run("unlock", "--with", way, secret=secret, status=None)

    steps, tally = sweep(
        stage, sample.name, unlock_for_the_first_time, lambda: expect_whole(home, sample), lambda: formats(home, sample)
    )
    assert steps == [(1, 1), (2, 1), (2, 2)]
    record_property("tally", tally)


@each_of_format_1("backups")
def test_rule_31_a_fault_in_restoring_a_released_backup_leaves_all_of_it_or_nothing(
    home, sample, fault_library, record_property
):
    proof = "recovery", sample.ways["recovery"]

    def restore(**options):
        return home.run("restore", sample.folder, secret=proof[1], new=PASSWORD, **options)

    def expect_all_or_nothing():
        if home.state() == "unenrolled":
            restore()
        home.run("unlock", secret=PASSWORD)
        expect_contents(home, sample, sample.contents, proof)

    with contextlib.closing(Stage(home, fault_library)) as stage:
        steps, tally = sweep(stage, "backup", lambda: restore(status=None), expect_all_or_nothing, home.database.exists)
    assert steps == [False, True]
    record_property("tally", tally)


@each_of_format_1(where=lambda entry: "recovery" in entry["ways"])
@pytest.mark.parametrize("fault", LASTING[:2], ids=lambda fault: fault.name)
@pytest.mark.parametrize("database_format", [1, 2])
def test_rule_31_a_migration_that_cannot_be_written_stops_no_unlock(stage, sample, fault, database_format):
    home = stage.home
    stage.disk.follow()
    if database_format == 2:
        home.run("status")
    with stage.disk.meddling(lambda call, _path: fault.answer(call, is_first=False)):
        unlock(home, sample, "recovery")
        expect_mail(home, sample)
    assert formats(home, sample) == (database_format, 1)
    expect_whole(home, sample)


@pytest.fixture
def cramped(small_disk, sample):
    """The sample on a small disk. Git keeps the log's bytes, but not the room that the agent kept in it."""
    sample.install(small_disk)
    with open(small_disk.database.with_name("vault.db-wal"), "r+b") as log:
        os.posix_fallocate(log.fileno(), 0, os.fstat(log.fileno()).st_size + (32 << 10))
    return small_disk


@pytest.mark.parametrize(
    ("sample", "way"), [(Sample("1", "login"), "password"), (Sample("1", "strong"), "passcode")], ids=["short", "long"]
)
def test_rule_7_a_released_vault_opens_by_its_baseline_on_a_full_disk_whatever_its_header(cramped, sample, way):
    for _ in range(3):
        cramped.fill()
        cramped.fails("wrongSecret", "unlock", secret=PASSWORD)
        cramped.run("unlock", secret=sample.ways[way])
        expect_mail(cramped, sample)
        cramped.run("agent", "stop")
    assert formats(cramped, sample)[0] == 1
    (cramped.path / "filler").unlink()
    assert cramped.json("status")["reason"] is None
    cramped.run("unlock", secret=sample.ways[way])
    expect_contents(cramped, sample, sample.contents, (way, sample.ways[way]))
    assert formats(cramped, sample) == (2, 2)


@pytest.mark.parametrize("sample", [Sample("1", "login")], ids=["login"])
def test_rule_31_a_released_vault_opens_by_a_strong_factor_on_a_disk_that_is_mounted_read_only(cramped, sample):
    # The agent's socket and log need a disk that can be written.
    vaults = cramped.inside / "vaults"
    cramped.mount("--bind", "-o", "ro", vaults, vaults)
    unlock(cramped, sample, "recovery")
    expect_contents(cramped, sample, sample.contents, ("recovery", sample.ways["recovery"]))
    assert formats(cramped, sample) == (1, 1)
    cramped.mount("-o", "remount,bind,rw", vaults)
    unlock(cramped, sample, "password")
    assert formats(cramped, sample) == (2, 2)


@each_of_format_1(where=lambda entry: "recovery" in entry["ways"] and not entry["policy"].get("requireHardwareKey"))
@pytest.mark.parametrize("is_read_only", [True, False])
def test_rule_28_a_released_vault_is_backed_up_before_its_first_unlock(stage, sample, new_home, is_read_only):
    proof, backup = ("recovery", sample.ways["recovery"]), stage.home.scratch / "backup"
    stage.disk.follow()
    with stage.disk.meddling(lambda call, _path: LASTING[1].answer(call, is_first=False) if is_read_only else 0):
        stage.home.run("backup", backup)
    assert formats(stage.home, sample) == (1 if is_read_only else 2, 1)
    other = new_home()
    other.run("restore", backup, "--software-key", secret=proof[1], new=PASSWORD)
    expect_contents(other, sample, sample.contents, proof)


@each_of_format_1(where=lambda entry: "recovery" in entry["ways"])
def test_the_independent_reader_opens_a_migrated_vault(installed, sample):
    unlock(installed, sample, "recovery")
    installed.run("agent", "stop")
    found = rescue_vault(installed.database.parent, recovery_key(*sample.ways["recovery"]))
    assert (found.format, summary(found.contents.records, found.contents.documents)) == (2, sample.contents)


@pytest.mark.parametrize("sample", [Sample("1", "strong")], ids=["strong"])
@pytest.mark.parametrize("was_unlocked", [True, False])
def test_rule_30_a_released_vault_keeps_its_strong_factors_once_it_was_unlocked(installed, sample, was_unlocked):
    if was_unlocked:
        unlock(installed, sample, "passcode")
    installed.run("agent", "stop")
    shutil.rmtree(installed.path / "device")
    told = installed.run("recover", secret=sample.ways["recovery"], new=sample.ways["passcode"]).stderr.decode()
    assert all(kind in told for kind in ["fido2", "keyfile", "age", "pkcs11", "webauthn"])
    assert ("will be dropped" in told, "are kept" in told) == (not was_unlocked, was_unlocked)
    for way in sample.ways if was_unlocked else ["passcode", "recovery"]:
        unlock(installed, sample, way)
    expect_contents(installed, sample, sample.contents, ("recovery", sample.ways["recovery"]))
