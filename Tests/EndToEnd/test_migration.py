"""Rule 31: the first unlock migrates a released vault, whatever the factor, and whatever the disk does meanwhile.

`make test-faults` tries every point at which a file changes, and otherwise a few are tried.
"""

import contextlib
import random
import shutil
import sqlite3
import tempfile
from pathlib import Path

import pytest
from fault_stages import Stage
from fault_sweep import SEED, some
from faulty_disk import KILL, LASTING, PASSING
from harness import PASSWORD
from Reader import read_vault, typed
from released_samples import Sample, each, expect_contents, unlock

VAULTS = [Sample("1", name) for name in ["login", "strong", "tpm", "managed"]]


def header_format(home, sample):
    """Only a software device key lets a reader open the header. Otherwise the rescue shows it."""
    if "authority" in sample.entry:
        secrets = {"password": typed(*sample.ways["password"])}
        return read_vault(home.database.parent, home.path / "device/personal", secrets).header.format
    with tempfile.TemporaryDirectory() as folder:
        for path in home.database.parent.glob("vault.db*"):
            Path(folder, path.name).write_bytes(path.read_bytes())
        with contextlib.closing(sqlite3.connect(f"{folder}/vault.db")) as database:
            return database.execute("SELECT rescue FROM vault").fetchone()[0][0] or 1


def make_fresh(home, sample):
    """Has a managed vault check in, and then keeps its agent from doing so again by itself."""
    if "authority" in sample.entry:
        home.run("check-in")
        home.proxy.tunnel = lambda _: None
        home.run("agent", "stop")


def expect_whole(home, sample):
    status = home.json("status")
    assert status["reason"] is None
    found = [(factor["kind"], factor["label"], factor["state"]) for factor in status["factors"]]
    assert found == [(factor["kind"], factor["label"], factor["state"]) for factor in sample.entry["factors"]]
    for way in sample.ways:
        unlock(home, sample, way)
    expect_contents(home, sample, sample.contents, next(iter(sample.ways.items())))
    assert header_format(home, sample) == 2


@pytest.mark.parametrize(
    ("sample", "way"),
    [pytest.param(sample, way, id=f"{sample.name}/{way}") for sample in VAULTS for way in sample.ways],
)
def test_rule_31_any_one_way_migrates_a_released_vault(installed, sample, way):
    make_fresh(installed, sample)
    assert installed.json("status")["reason"] is None
    assert header_format(installed, sample) == 1
    unlock(installed, sample, way)
    installed.kill_agent()
    assert header_format(installed, sample) == 2
    assert installed.json("status")["reason"] is None
    unlock(installed, sample, next((other for other in sample.ways if other != way), way))
    assert installed.get("mail") == sample.contents["records"]["mail"]["password"].encode()


@pytest.fixture
def stage(installed, sample, fault_library):
    make_fresh(installed, sample)
    with contextlib.closing(Stage(installed, fault_library)) as stage:
        if sample.entry["deviceKey"] == "tpm":
            stage.plug_in(installed.chip)
        yield stage


@each()
def test_rule_31_a_released_vault_is_whole_after_a_fault_at_any_step_of_its_migration(stage, sample, record_property):
    home, disk, start = stage.home, stage.disk, stage.image()
    chance = random.Random(f"{SEED} {sample.name}")
    way, secret = next(iter(sample.ways.items()))
    calls, images = [], []

    def unlock_for_the_first_time(meddle):
        stage.boot(start)
        disk.follow()
        with disk.meddling(meddle):
            return home.run("unlock", "--with", way, secret=secret, status=None)

    def note(call, _path):
        calls.append(call)
        cuts = map(stage.with_outside, disk.after_power_cuts(chance).values())
        images.extend(image for image in cuts if image not in images)
        return 0

    assert unlock_for_the_first_time(note).returncode == 0
    # A power cut that loses nothing is also what a kill at that point leaves.
    for image in (cuts := some(chance, images, 2)):
        stage.boot(image)
        expect_whole(home, sample)

    # A sync decides what lasts, so that is where the agent is really killed.
    trials = [(point, KILL) for point, call in enumerate(calls) if call == "sync"]
    for point, call in enumerate(calls):
        trials.append((point, chance.choice([fault for fault in PASSING + LASTING if fault.can_strike(call)])))
    for point, fault in (faults := some(chance, trials, 2)):
        seen = []

        def strike(call, _path, point=point, fault=fault, seen=seen):
            seen.append(call)
            return fault.answer(call, is_first=len(seen) == point + 1) if len(seen) > point else 0

        unlock_for_the_first_time(strike)
        expect_whole(home, sample)
    record_property("tally", {"fault points": len(calls), "restarts": len(cuts), "failed calls": len(faults)})


@each(where=lambda entry: "recovery" in entry["ways"])
@pytest.mark.parametrize("fault", LASTING[:2], ids=lambda fault: fault.name)
def test_rule_31_a_migration_that_cannot_be_written_stops_no_unlock(stage, sample, fault):
    home = stage.home
    stage.disk.follow()
    home.run("status")
    with stage.disk.meddling(lambda call, _path: fault.answer(call, is_first=False)):
        unlock(home, sample, "recovery")
        assert home.get("mail") == sample.contents["records"]["mail"]["password"].encode()
    assert header_format(home, sample) == 1
    expect_whole(home, sample)


def test_rule_7_a_released_vault_opens_by_its_password_on_a_full_disk(small_disk):
    sample = Sample("1", "login")
    sample.install(small_disk)
    # Git keeps the log's bytes, but not the room that the agent keeps in it.
    small_disk.run("status")
    small_disk.run("agent", "stop")
    small_disk.fill()
    for _ in range(3):
        small_disk.fails("wrongSecret", "unlock", secret=PASSWORD)
        small_disk.run("unlock", secret=sample.ways["password"])
        assert small_disk.get("mail") == sample.contents["records"]["mail"]["password"].encode()
        small_disk.run("agent", "stop")
        small_disk.fill()
    assert small_disk.json("status")["reason"] is None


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
