"""The polkit rule, under Debian 13's systemd, logind, polkitd, pcscd and OpenSC. The reader and card are simulated."""

import contextlib
import json
import shlex

import pytest
from container import BootedContainer
from debian13 import debian13
from person import PASSWORD
from piv_card import PIN, PORT

UIDS = {"alice": 1000, "bob": 1001}
RULE = "/usr/share/polkit-1/rules.d/60-mortise.rules"
TIES = "/var/lib/mortise/ties"
AGENTS_GROUP = "/sys/fs/cgroup/system.slice/mortised.service"
UNLOCK = f"mortise lock; echo {PIN} | mortise unlock --with pkcs11 --secret-file - --json"
# It needs both of pcscd's actions: one to list the readers, and one to connect to the card.
READ_CARD = "opensc-tool --atr"
# `login` wants a terminal that was made inside the container. It closes that for a moment, so setsid holds it open.
LOG_IN = f"""
import pexpect, sys
login = pexpect.spawn("setsid --ctty --wait login alice", encoding="utf-8", logfile=sys.stdout, timeout=60)
for shown, typed in [('PIN for "Card": ', "{PIN}"), ("$ ", "mortise status --json"), ('"unlocked"', "exit")]:
    assert login.expect_exact([shown, "Password: ", '"locked"']) == 0
    login.sendline(typed)
login.expect(pexpect.EOF)
"""


@pytest.fixture(scope="module")
def machine(scratch):
    """Alice has enrolled the card."""
    with debian13(scratch, BootedContainer) as debian:
        # A pcscd that ended when idle would take the virtual reader with it.
        debian.run("sed -i 's/ --auto-exit//' /usr/lib/systemd/system/pcscd.service")
        debian.run("make --silent -C /src install; systemctl daemon-reload; systemctl start pcscd")
        debian.wait_until(f"ss --listening --tcp --numeric | grep -q :{PORT}")
        debian.run("systemd-run --unit=card python3 /src/Tests/Machine/piv_card.py")
        debian.wait_until(READ_CARD)
        debian.run("systemctl start mortised polkit systemd-logind systemd-user-sessions")
        for name, uid in UIDS.items():
            debian.run(f"useradd --create-home --uid {uid} {name}; echo {name}:{PASSWORD} | chpasswd")
        debian.run_as("alice", f"echo {PASSWORD} | mortise init --new-secret-file -")
        with session(debian, "alice"):
            debian.run_as("alice", f"echo {PASSWORD} >~/password; echo {PIN} >~/pin")
            debian.run_as("alice", "mortise factor add pkcs11 --secret-file ~/password --new-secret-file ~/pin")
        yield debian


@pytest.fixture
def debian(machine):
    yield machine
    machine.run("mortise login disable alice; journalctl --lines=20 --unit=pcscd --unit=polkit --no-pager")


@contextlib.contextmanager
def session(debian, user, seat="seat0"):
    """A session that pam_systemd opens. One on a seat is put in front."""
    unit = f"{user}-at-{seat}"
    place = f"--setenv=XDG_SESSION_CLASS=user --setenv=XDG_SESSION_TYPE=wayland --setenv=XDG_SEAT={seat}"
    debian.run(f"systemd-run --unit={unit} --service-type=exec --uid={user} -p PAMName=login {place} sleep infinity")
    group = debian.run(f"cat /proc/$(systemctl show --property=MainPID --value {unit})/cgroup")
    name = group.split("session-")[-1].removesuffix(".scope\n")
    try:
        if seat:
            debian.run(f"loginctl activate {name}")
        yield name
    finally:
        debian.run(f"loginctl terminate-session {name}")
        debian.wait_until(f"! loginctl show-session {name} >/dev/null 2>&1")


def unlocks(debian):
    """Alice's command is in no session, and only the plugin speaks to pcscd."""
    shown = debian.run_as("alice", f"{UNLOCK} || true")
    state = json.loads(debian.run_as("alice", "mortise status --json"))["state"]
    assert state == "unlocked" or "was not found" in shown
    return state == "unlocked"


def reads_card(debian, user, group):
    """Whether a process of that user's reaches the card, when root puts it in that control group."""
    enter = f"mkdir -p {shlex.quote(group)}; echo $$ >{shlex.quote(group)}/cgroup.procs"
    become = f"setpriv --reuid={user} --regid=nogroup --clear-groups"
    return "3b:80" in debian.run(f"{enter}; {become} {READ_CARD} || true")


def test_a_user_at_the_seat_unlocks_until_someone_else_is_in_front(debian):
    assert not unlocks(debian)
    with session(debian, "alice") as hers:
        assert unlocks(debian)
        with session(debian, "bob"):
            assert not unlocks(debian)
            debian.run(f"loginctl activate {hers}")
            assert unlocks(debian)
    assert not unlocks(debian)


def test_a_session_with_no_seat_is_not_enough_though_logind_calls_it_active(debian):
    with session(debian, "alice", seat="") as hers:
        assert debian.run(f"loginctl show-session --property=Active --value {hers}") == "yes\n"
        assert not unlocks(debian)


def test_a_tied_user_logs_in_with_the_card_before_there_is_any_session(debian):
    debian.run("pam-auth-update --enable mortise; mortise login enable alice")
    try:
        assert unlocks(debian)
        debian.run_as("alice", "mortise lock")
        assert debian.run("loginctl list-sessions --no-legend | grep -w user || true") == ""
        debian.run(f"python3 -c {shlex.quote(LOG_IN)}")
    finally:
        debian.run("pam-auth-update --disable mortise")
    debian.run("mortise login disable alice")
    assert not unlocks(debian)


def test_a_tie_serves_only_its_user_and_only_in_the_agents_unit(debian):
    debian.run("mortise login enable alice")
    assert reads_card(debian, "alice", AGENTS_GROUP)
    assert not reads_card(debian, "bob", AGENTS_GROUP)
    assert not reads_card(debian, "61999", AGENTS_GROUP)
    for group in ["mortised.service", "other/system.slice/mortised.service", "a\r0::/system.slice/mortised.service"]:
        assert not reads_card(debian, "alice", f"/sys/fs/cgroup/tests/{group}")


@pytest.mark.parametrize("tie", ["1001-carol", "1002-bob", "1001-bobby"])
def test_a_tie_with_only_the_name_or_the_uid_serves_nobody(debian, tie):
    debian.run(f"mortise login enable alice; touch {TIES}/{tie}")
    assert not reads_card(debian, "bob", AGENTS_GROUP)
    debian.run(f"mv {TIES}/{tie} {TIES}/1001-bob")
    assert reads_card(debian, "bob", AGENTS_GROUP)
    debian.run(f"rm {TIES}/1001-bob")


def test_the_rule_grants_no_other_action_and_takes_nothing_from_a_session(debian):
    debian.run("mortise login enable alice")
    ask = "setpriv --reuid=alice --regid=alice --clear-groups sh -c 'pkcheck --process $$ --action-id $0'"
    for action, status in [("org.debian.pcsc-lite.access_card", 0), ("org.freedesktop.login1.set-wall-message", 2)]:
        debian.run(f"echo $$ >{AGENTS_GROUP}/cgroup.procs; {ask} {action}", status)
    with session(debian, "bob") as his:
        assert reads_card(debian, "bob", f"/sys/fs/cgroup/user.slice/user-1001.slice/session-{his}.scope")


def test_without_the_rule_the_plugin_is_refused(debian):
    debian.run(f"mortise login enable alice; mv {RULE} /root/rule; systemctl reload polkit")
    try:
        with session(debian, "alice"):
            assert not unlocks(debian)
    finally:
        debian.run(f"mv /root/rule {RULE}; systemctl reload polkit")
    assert unlocks(debian)
