"""Choices, links, codes and one-time answers, through each sort of client; and what a plugin is told."""

import signal
import subprocess
import sys
import time

import pytest

from EndToEnd.plugins.plugin_rig import Puppet, at_terminal, encoded, proven, scan, set_ways
from EndToEnd.support.harness import PASSWORD, PIN, RELEASE, ROOT, finish, wait_until
from EndToEnd.support.login_machine import VERDICT

LINK = "https://phone.example/approve?request=" + "0123456789" * 300
CODE = "otpauth://totp/Example?secret=JBSWY3DPEHPK3PXP"
CHOICE = "[puppet] Which phone (1: Work, 2: Home)"
EVERYTHING = [
    ["send", f"show-url {encoded(LINK)}"],
    ["send", f"show-qr {encoded(CODE)}"],
    ["send", f"ask-choice {encoded('Which phone')} {encoded('Work')} {encoded('Home')}"],
    ["listen"],
    ["ask", "ask-once", "Code"],
]
REPLIES = [f"answer {encoded('Home')}\n", f"answer {encoded(PIN)}\n"]


@pytest.fixture
def puppet(vault):
    puppet = Puppet(vault).enrol()
    puppet.script(derive=EVERYTHING)
    vault.run("lock")
    return puppet


def test_at_a_terminal(vault, puppet):
    with at_terminal(vault, "unlock") as terminal:
        for answer in ("3", "2"):
            terminal.child.expect_exact(f"{CHOICE}: ")
            terminal.child.sendline(answer)
        shown = terminal.answer("[puppet] Code", PIN).ends()
    assert f"\n{LINK}\r\n" in shown and "must be one of these" in shown and PIN not in shown
    assert scan(shown, vault.scratch) == CODE
    assert puppet.noted("reply") == REPLIES


def test_in_a_script(vault, puppet):
    told = vault.run("unlock", "--with", "puppet", secret=["Home", PIN]).stderr.decode()
    assert {LINK, CODE} <= set(told.splitlines()) and "█" not in told
    assert puppet.noted("reply") == REPLIES
    assert "Work, Home" in vault.fails("badInput", "unlock", "--with", "puppet", secret=["Car", "Home", PIN])["message"]


def test_through_libmortise(vault, puppet):
    environment = vault.environment | {"LD_LIBRARY_PATH": str(RELEASE), "PYTHONWARNINGS": "ignore"}
    result = subprocess.run(
        [sys.executable, ROOT / "examples/libmortise/key.py"],
        input=f"2\n{PIN}\n",
        env=environment,
        capture_output=True,
        text=True,
        start_new_session=True,
        check=True,
    )
    assert LINK in result.stderr.splitlines() and scan(result.stderr, vault.scratch) == CODE
    assert "(1: Work, 2: Home)" in result.stdout and puppet.noted("reply") == REPLIES


def test_through_pam(machine):
    puppet = Puppet(machine.home)
    machine.alice.add("puppet")
    machine.tie()
    puppet.script(derive=EVERYTHING)
    outcome = machine.log_in(VERDICT, "Home", PIN)
    assert outcome.is_in and any(line.endswith(LINK) for line in outcome.lines)
    assert scan("\n".join(line[line.find("█") :] for line in outcome.lines), machine.folder) == CODE
    assert puppet.noted("reply") == REPLIES
    assert {"purpose login\n", "interactive yes\n"} <= set(puppet.noted("request", "derive")[0])


def test_at_a_login_a_second_prompt_never_gets_the_first_ones_answer(machine):
    puppet = Puppet(machine.home)
    machine.alice.add("puppet")
    machine.tie()
    puppet.script(derive=[["ask", "ask-secret", "PIN"], ["ask", "ask-secret", "Second PIN"]])
    assert machine.log_in(VERDICT, "1111", "2222").is_in
    assert puppet.noted("reply") == [f"answer {encoded(pin)}\n" for pin in ("1111", "2222")]


def test_on_the_desktop(session, vault, puppet):
    opened = session.folder / "opened"
    (session.folder / "xdg-open").write_text(f'#!/bin/sh\necho "$1" >>{opened}\n')
    (session.folder / "xdg-open").chmod(0o755)
    vault.environment |= {"PATH": f"{session.folder}:{vault.environment['PATH']}", "DISPLAY": "nowhere"}
    session.start()
    unlocking = vault.start("unlock")
    window = session.window()
    assert "(1: Work, 2: Home)" in window.text
    wait_until(lambda: opened.exists() and len(opened.read_text().split()) == 2)
    [picture] = set(opened.read_text().split()) - {LINK}
    subprocess.run(["rsvg-convert", "-o", (drawn := session.folder / "code.png"), picture], check=True)
    assert subprocess.check_output(["zbarimg", "-q", "--raw", "--nodbus", drawn], text=True).strip() == CODE
    window.answer("2")
    session.window().answer(PIN)
    assert finish(unlocking).returncode == 0 and puppet.noted("reply") == REPLIES
    wait_until(lambda: not list((session.folder / "run").glob("*.svg")))


def test_a_long_link_in_a_message_is_whole(vault, puppet):
    puppet.script(derive=[["say", f"Open {LINK} now."]])
    assert f"Open {LINK} now.".encode() in vault.run("unlock", "--with", "puppet").stderr


@pytest.mark.parametrize(
    "line",
    [f"show-url {encoded('https://a.example/' + chr(27))}", f"show-qr {encoded('x' * 2954)}", "ask-choice UQ=="],
    ids=["control character", "too long", "no option"],
)
def test_what_cannot_be_shown_whole_is_the_plugins_fault(vault, puppet, line):
    puppet.script(derive=[["send", line]])
    assert 'The plugin "puppet" sent' in vault.fails("unavailable", "unlock", "--with", "puppet")["message"]


def test_a_plugin_is_told_the_features_the_purpose_and_the_other_enrolments(vault):
    puppet = Puppet(vault).enrol()
    [state] = puppet.noted("state")
    puppet.enrol()
    assert [line for line in puppet.noted("request", "enroll")[1] if "existing" in line] == [f"existing {state}\n"]
    set_ways(vault, "puppet+password")
    vault.run("unlock", secret=PASSWORD)
    vault.run("rotate", secret=PASSWORD)
    requests = puppet.noted("request", "derive")
    purposes = [line.split()[1] for request in requests for line in request if line.startswith("purpose ")]
    assert purposes == ["test", "test", "unlock", "proof"]
    features = "features new-state new-secret presence ask-once ask-choice show-url show-qr\n"
    assert all({features, "interactive no\n"} <= set(request) for request in requests)


def test_the_test_unlock_and_the_kit_send_no_answer_to_another_prompt(vault):
    puppet = Puppet(vault, enroll=[["ask", "ask-secret", "Admin PIN"]], derive=[["ask", "ask-secret", "User PIN"]])
    proven(vault, "factor", "add", "puppet", new="admin", code="inputNeeded")
    vault.fails("inputNeeded", "plugin", "check", "puppet", secret="admin")
    assert set(puppet.noted("reply", "derive")) == {"cancel\n"}


@pytest.mark.parametrize("how", ["ctrl-c", "lock", "agent stop"])
def test_a_cancelled_plugin_gets_sigterm_and_time_to_withdraw(vault, puppet, how):
    puppet.script(derive=[["on sigterm", 0.3], ["hang"]])
    unlocking = vault.start("unlock", "--with", "puppet")
    puppet.await_hang()
    unlocking.send_signal(signal.SIGINT) if how == "ctrl-c" else vault.run(*how.split())
    assert finish(unlocking).returncode != 0
    puppet.await_end()
    assert puppet.noted("terminated") == puppet.noted("withdrawn") == [True]


def test_one_that_takes_longer_is_killed(vault, puppet):
    puppet.script(derive=[["on sigterm", 600], ["hang"]])
    unlocking = vault.start("unlock", "--with", "puppet")
    puppet.await_hang()
    start = time.monotonic()
    vault.run("lock")
    puppet.await_end()
    assert time.monotonic() - start >= 1 and finish(unlocking).returncode == 130
    assert puppet.noted("terminated") and not puppet.noted("withdrawn")


def test_an_enrolment_whose_plugin_is_missing_is_not_ready(vault, puppet):
    puppet.path.rename(away := vault.scratch / "away")
    assert vault.factor("puppet")["state"] == "unavailable" and "installed" in vault.factor("puppet")["reason"]
    away.rename(puppet.path)
    assert vault.factor("puppet")["state"] == "ready"


def test_rule_40_a_plugin_that_needs_no_person_is_not_tied(machine):
    puppet = Puppet(machine.home, describe=[["send", "presence none"]])
    machine.alice.add("puppet")
    machine.tie()
    puppet.script()
    assert machine.alice.factor("puppet")["login"] is False
    assert not machine.log_in(VERDICT).is_in and not puppet.noted("request", "derive")
