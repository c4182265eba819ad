"""`mortise plugin check` passes sound plugins, and names the one thing that is wrong with a faulty one."""

import json
import os
import signal

import pytest

from EndToEnd.plugins.plugin_rig import TOKEN, Puppet, encoded, is_running
from EndToEnd.support.harness import PIN, finish, wait_until

GUESSABLE = {"strength": "guessable", "prompt": "Code"}
# The script, the check that it must fail, and a word of the advice.
FLAWS = {
    "a secret that changes": ({"flaw": "changes"}, "stable secret", "randomness"),
    "a secret that repeats": ({"flaw": "repeats"}, "unique secret", "salt"),
    "a short secret": ({"length": 31}, "secret length", "32"),
    "a raw secret in the state": ({"stores_secret": "raw"}, "private secret", "state"),
    "a hex secret in the state": ({"stores_secret": "hex"}, "private secret", "state"),
    "a base64 secret in the state": ({"stores_secret": "base64"}, "private secret", "state"),
    "a PIN in the state": (GUESSABLE | {"stores_secret": "base64"}, "private secret", "state"),
    "a secret on stderr": ({"prints_secret": "hex"}, "private secret", "log"),
    "a prompt in probe": ({"probe": [["ask", "ask-secret", "Code"]]}, "quiet probe", "`derive`"),
    "a message in probe": ({"probe": [["say", "Touch it."]]}, "quiet probe", "`derive`"),
    "going on after cancel": ({"prompt": "Code", "flaw": "goes on after cancel"}, "cancel", "fail cancelled"),
    "asking again after cancel": ({"prompt": "Code", "flaw": "asks again after cancel"}, "cancel", "fail cancelled"),
    "a crash on damaged state": ({"flaw": "crashes on damaged state"}, "damaged state", "fail error"),
    "a crash on unknown lines": ({"flaw": "crashes on unknown lines"}, "unknown lines", "Skip"),
    "a crash in forget": ({"forget": [["exit", 1]]}, "forget", "`done`"),
    "a prompt in plain text": ({"describe": [["send", "say Your phrase"]]}, "well-formed lines", "base64"),
    "wrapped base64": ({"derive": [["send", "x-note " + "A" * 76 + "\nAAAA"]]}, "well-formed lines", "-w0"),
    "a hang": ({"probe": [["fork"], ["hang"]]}, "no hang", "time-out"),
}


def check(home, *arguments, status=0, **options):
    """The findings, by the name of their check."""
    report = json.loads(home.run("plugin", "check", *arguments, "--json", status=status, **options).stdout)
    return {finding["message"].partition(":")[0]: finding for finding in report["findings"]}


def having(level, findings):
    return {name for name, finding in findings.items() if finding["level"] == level}


@pytest.mark.parametrize("flaw", FLAWS)
def test_the_kit_names_its_own_check_and_the_mend_for(home, flaw):
    script, name, advice = FLAWS[flaw]
    puppet = Puppet(home, **script)
    findings = check(home, "puppet", secret=PIN, status=1)
    assert having("problem", findings) == {name}
    assert advice in findings[name]["hint"]
    puppet.await_end()


def test_the_plain_report_says_what_the_json_one_does_and_shows_no_secret(home):
    puppet = Puppet(home, length=31, prints_secret="hex")
    findings = check(home, "puppet", status=1)
    result = home.run("plugin", "check", "puppet", status=1)
    report = result.stdout.decode()
    assert having("problem", findings) == {"secret length", "private secret"}
    assert all(finding["message"] in report and (finding["hint"] or "") in report for finding in findings.values())
    assert not any(secret in report + result.stderr.decode() for secret in puppet.noted("secret"))


def test_the_shell_plugin_passes_by_its_path_with_no_agent_and_no_vault(home):
    findings = check(home, f"./{TOKEN.name}", "--option", f"folder={home.scratch}", cwd=TOKEN.parent)
    assert findings.keys() - having("ok", findings) == {"cancel", "wrong secret", "one enrolment per device"}
    assert not list(home.scratch.glob("token.*"))
    assert home.agent_pid() is None


@pytest.mark.parametrize("strength", ["strong", "guessable"])
def test_a_sound_plugin_passes_and_is_sent_no_wrong_pin(home, strength):
    puppet = Puppet(home, strength=strength, prompt="Code")
    findings = check(home, "puppet", secret=PIN)
    assert findings.keys() - having("ok", findings) - {"unique secret", "one enrolment per device"} == {"wrong secret"}
    assert set(puppet.noted("reply")) == {f"answer {encoded(PIN)}\n", "cancel\n"}
    assert sorted(puppet.forgotten()) == sorted(puppet.noted("state"))


def test_one_wrong_pin_is_sent_when_asked_for_and_then_the_right_one(home):
    puppet = Puppet(home, **GUESSABLE)
    assert "wrong secret" in having("ok", check(home, "puppet", "--try-wrong-secret", secret=PIN))
    answers = [reply for reply in puppet.noted("reply", "derive") if reply != "cancel\n"]
    right = f"answer {encoded(PIN)}\n"
    assert len(answers) - answers.count(right) == 1 and answers[-1] == right


def test_a_plugin_that_takes_any_pin_fails_once_a_wrong_one_is_tried(home):
    Puppet(home, prompt="Code", flaw="ignores the answer")
    findings = check(home, "puppet", "--try-wrong-secret", secret=PIN, status=1)
    assert having("problem", findings) == {"wrong secret"}


def test_a_plugin_that_will_not_enrol_is_quoted_and_passes_nothing_after(home):
    findings = check(home, TOKEN, status=1)
    assert having("problem", findings) == {"enroll"} and having("ok", findings) == {"describe"}
    assert "Give the option 'folder'" in findings["enroll"]["message"]


def test_the_kit_refuses_what_is_no_plugin(home):
    home.fails("unavailable", "plugin", "check", "nothing")
    home.fails("badInput", "plugin", "check", home.scratch / "nothing")
    assert "chmod" in home.fails("badInput", "plugin", "check", home.file("text"))["hint"]


def test_ctrl_c_ends_the_plugin_under_test_and_its_enrolment_is_forgotten(home):
    puppet = Puppet(home, derive=[["fork"], ["hang"]])
    command = home.start("plugin", "check", "puppet")
    puppet.await_hang()
    [checker] = set(puppet.noted("parent"))
    os.killpg(command.pid, signal.SIGINT)
    assert finish(command).returncode in (130, -signal.SIGINT)
    wait_until(lambda: not is_running(checker))
    puppet.await_end()
    assert puppet.forgotten() == puppet.noted("state")


def test_an_answer_is_not_given_to_another_prompt_that_has_a_line_of_its_own(home):
    puppet = Puppet(home, enroll=[["ask", "ask-secret", "Admin PIN"]], derive=[["ask", "ask-secret", "User PIN"]])
    check(home, "puppet", secret=["admin", PIN], status=None)
    assert set(puppet.noted("reply", "derive")) == {f"answer {encoded(PIN)}\n", "cancel\n"}


def test_an_answer_that_the_device_rejects_is_not_sent_again(home):
    puppet = Puppet(home, derive=[["ask", "ask-secret", "PIN"], ["fail", "rejected", "Wrong."]])
    check(home, "puppet", "--try-wrong-secret", secret=PIN, status=1)
    assert len(puppet.noted("reply")) == 1
