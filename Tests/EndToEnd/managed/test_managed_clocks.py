"""The offline window under clocks that are set, sleep, reboots and older copies. It is ten days here."""

import shutil
import signal

import pytest

from EndToEnd.authority.authority_rig import DAY, HOUR
from EndToEnd.managed.managed_rig import URL, peak_mebibytes
from EndToEnd.support.harness import PASSWORD, PATIENCE, PIN, wait_until

WINDOW = 10 * DAY
# More than any test takes, and less than a clock may be corrected by.
MARGIN = 240


def take_offline(laptop, **policy):
    laptop.clocks.start()
    laptop.join(maxOfflineAge="10d", **policy).network.disconnect()
    return laptop


@pytest.fixture
def offline(laptop):
    return take_offline(laptop)


def test_rule_19_a_clock_set_forward_ends_the_window_and_setting_it_back_does_not_reopen_it(offline):
    offline.clocks.wall.set(WINDOW - MARGIN)
    assert offline.get("mail") == b"alice's secret"
    offline.clocks.wall.set(WINDOW)
    offline.run("get", "mail", status=5)
    offline.expect_stale("offline")
    offline.clocks.wall.set(0)
    offline.clocks.reboot()
    offline.fails("reconnect", "unlock", secret=PASSWORD)
    offline.expect_a_check_in_to_mend_it()


def test_rule_19_a_clock_set_back_more_than_five_minutes_is_named_and_stays_stale(offline):
    offline.clocks.wall.set(-MARGIN)
    assert offline.get("mail") == b"alice's secret"
    offline.clocks.wall.set(-300 - MARGIN)
    assert "check-in" in offline.expect_stale("clock")["hint"]
    offline.clocks.wall.set(0)
    offline.clocks.start()
    offline.expect_stale("clock")
    offline.expect_a_check_in_to_mend_it()


@pytest.mark.parametrize("between", ["nothing", "a reboot"])
def test_rule_19_small_steps_back_add_up(offline, between):
    states = []
    for _ in range(8):
        offline.clocks.reboot(wall=-100) if between == "a reboot" else offline.clocks.wall.turn(-100)
        states.append(offline.state())
    assert "stale" not in states[:2] and states[-1] == "stale"
    offline.expect_stale("clock")


def test_rule_19_a_clock_that_is_held_still_gains_nothing(offline):
    for _ in range(9):
        offline.clocks.sleep(DAY, wall=0)
        assert offline.state() == "locked"
    offline.clocks.sleep(DAY, wall=0)
    offline.expect_stale("offline")


def test_rule_19_a_time_zone_changes_nothing(offline):
    offline.clocks.sleep(WINDOW - HOUR)
    expiry = offline.status()["expiresAt"]
    for offline.environment["TZ"] in ["EAST-14", "WEST+12"]:
        offline.clocks.reboot()
        assert (offline.state(), offline.status()["expiresAt"]) == ("locked", expiry)
    offline.clocks.sleep(HOUR)
    offline.expect_stale("offline")


@pytest.mark.slow
def test_rule_19_sleep_counts_unlocks_warn_in_the_last_fifth_and_renew_nothing(offline):
    checked = offline.status()["lastChecked"]
    offline.clocks.sleep(8 * DAY - MARGIN)
    assert b"expires" not in offline.unlock().stderr
    offline.clocks.sleep(MARGIN)
    assert b"expires" in offline.unlock().stderr
    offline.clocks.sleep(2 * DAY - MARGIN)
    offline.expect_usable()
    offline.clocks.sleep(MARGIN)
    assert "check-in" in offline.expect_stale("offline")["hint"]
    assert offline.status()["lastChecked"] == checked
    offline.expect_a_check_in_to_mend_it()


def test_rule_19_time_switched_off_counts(offline):
    offline.clocks.reboot(wall=WINDOW - MARGIN)
    offline.expect_usable()
    offline.clocks.reboot(wall=MARGIN)
    offline.expect_stale("offline")


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["shut down", "power cut"])
def test_rule_19_uptime_adds_up_across_reboots_whatever_the_wall_clock_says(offline, how):
    for _ in range(3):
        offline.clocks.reboot(uptime=3 * DAY, how=how)
        offline.unlock() if how == signal.SIGKILL else wait_until(lambda: offline.state() == "locked")
    offline.clocks.reboot(uptime=DAY - MARGIN, how=how)
    offline.expect_usable()
    offline.clocks.reboot(uptime=MARGIN, how=how)
    offline.expect_stale("offline")


@pytest.mark.slow
def test_rule_19_a_clock_set_back_while_switched_off_is_caught(offline):
    offline.clocks.sleep(5 * DAY)
    offline.unlock()
    offline.clocks.reboot(wall=-DAY, how=signal.SIGKILL)
    offline.expect_stale("clock")


@pytest.mark.slow
def test_rule_19_the_tpms_clock_counts_across_a_reboot(tap, chip, laptop):
    take_offline(laptop).clocks.reboot()
    laptop.expect_usable()
    laptop.clocks.stop()
    chip.tool("setclock", (WINDOW + HOUR) * 1000)
    laptop.clocks.reboot()
    laptop.expect_stale("offline")
    laptop.expect_a_check_in_to_mend_it()


@pytest.mark.slow
def test_a_device_whose_clock_was_always_wrong_gets_its_whole_window_and_no_more(laptop):
    laptop.clocks.wall.set(-400 * DAY)
    take_offline(laptop).clocks.reboot(wall=WINDOW - MARGIN)
    laptop.expect_usable()
    laptop.clocks.sleep(MARGIN)
    laptop.expect_stale("offline")


@pytest.mark.slow
@pytest.mark.parametrize("since", ["a check-in", "time offline"])
@pytest.mark.parametrize("device_key", ["software", "tpm"])
def test_rule_19_an_older_copy_forces_a_check_in(home, device_key, since, request):
    if device_key == "tpm":
        request.getfixturevalue("tap")
    laptop = take_offline(request.getfixturevalue("laptop"))
    # A TPM exposes an older copy of the device's folder too.
    folders = [home.path / name for name in (["vaults", "device"] if device_key == "tpm" else ["vaults"])]
    laptop.clocks.stop()
    for folder in folders:
        shutil.copytree(folder, home.scratch / folder.name)
    laptop.clocks.start()
    if since == "a check-in":
        laptop.network.connect()
        laptop.run("check-in")
        laptop.network.disconnect()
    else:
        laptop.clocks.sleep(9 * DAY)
        laptop.unlock()
    laptop.clocks.stop()
    for folder in folders:
        shutil.rmtree(folder)
        shutil.copytree(home.scratch / folder.name, folder)
    laptop.clocks.wall.set(0)
    for _ in range(2):
        laptop.clocks.reboot()
        assert "check-in" in laptop.expect_stale("older copy")["hint"]
    laptop.expect_a_check_in_to_mend_it()


@pytest.mark.slow
def test_rule_18_a_stale_vault_asks_for_nothing_stretches_nothing_and_wakes_no_key(laptop, plug_key, terminal):
    key = plug_key()
    take_offline(laptop, unlockWith=["password", "pin", "fido2", "recovery"], allowSoftwarePIN=True)
    recovery_key = laptop.run("factor", "add", "recovery", secret=PASSWORD).stdout.decode().strip()
    laptop.run("factor", "add", "fido2", secret=PASSWORD)
    laptop.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    laptop.clocks.sleep(WINDOW)
    before = key.stats(), laptop.status()["factors"]

    for way, secret in [("password", "wrong"), ("pin", "000000"), ("recovery", recovery_key), ("fido2", None)]:
        laptop.fails("reconnect", "unlock", "--with", way, secret=secret)
    assert "offline" in laptop.fails("reconnect", "fill", URL)["message"]
    uses = [["unlock"], ["get", "mail"], ["put", "mail"], ["ls"], ["fill", URL], ["doc", "ls"], ["export"], ["rotate"]]
    for command in [*uses, ["factor", "add", "fido2"], ["factor", "remove", "pin"], ["passwd"]]:
        shown = terminal(*command).ends(5)
        assert "Touch" not in shown and ": \r\n" not in shown, shown
    assert (key.stats(), laptop.status()["factors"]) == before
    assert peak_mebibytes(laptop.agent_pid()) < 64

    laptop.expect_a_check_in_to_mend_it()
    assert peak_mebibytes(laptop.agent_pid()) >= 64


def test_rule_18_a_window_that_ends_during_a_prompt_releases_nothing(offline, terminal):
    offline.run("lock")
    session = terminal("get", "mail").awaits("Password")
    offline.clocks.wall.turn(WINDOW)
    session.child.sendline(PASSWORD)
    assert "alice's secret" not in session.ends(5)


def test_an_unlocked_vault_goes_stale_on_time_unprompted(laptop, authority, network):
    authority.put_document("alice", "scan", b"a scan")
    with laptop.join().viewing("scan") as viewer:
        authority.set_policy(maxOfflineAge="2s")
        laptop.run("check-in", status=None)
        network.disconnect()
        assert viewer.wait(PATIENCE) == 0
    laptop.expect_stale("offline")


@pytest.mark.slow
def test_sign_in_every_sends_the_user_to_a_sign_in_that_no_check_in_replaces(idle_authority, request):
    calendar = idle_authority.fake_time()
    laptop = take_offline(request.getfixturevalue("laptop"), signInEvery="3d")
    calendar.turn(3 * DAY)
    laptop.clocks.sleep(3 * DAY)
    assert "sign-in" in laptop.expect_stale("sign in")["hint"]
    laptop.network.connect()
    laptop.fails("reconnect", "check-in")
    laptop.expect_stale("sign in")
    laptop.sign_in()
    laptop.expect_usable()
    laptop.run("sync")
