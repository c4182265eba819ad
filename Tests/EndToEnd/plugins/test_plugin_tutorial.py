"""The tutorial's factors against their mocks, what `plugin new` writes, and the plugins of 0.1.0."""

import os
import re
import signal
import subprocess
import urllib.request

import pytest

from EndToEnd.plugins.plugin_rig import Puppet, example_mock, install, proven, set_ways, unlocks
from EndToEnd.support.harness import PASSWORD, PIN, RELEASE, ROOT, finish
from Reader import read_vault, typed

RELEASED = ROOT / "Tests/Released/plugins"
ROLLING, PHONE = (ROOT / f"examples/{name}/mortise-factor-{name}" for name in ("rolling", "phone"))


def passed(home, *arguments, **options):
    """Runs the kit, which must succeed, and returns the checks that passed."""
    findings = home.json("plugin", "check", *arguments, **options)["findings"]
    return {finding["message"].partition(":")[0] for finding in findings if finding["level"] == "ok"}


@pytest.mark.parametrize("plugin", [ROLLING, PHONE])
def test_it_is_under_60_lines(plugin):
    assert len(plugin.read_text().splitlines()) < 60


@pytest.fixture
def token(vault):
    install(vault, ROLLING, "rolling")
    with example_mock("rolling", vault.scratch / "token"):
        yield ["--option", f"token={vault.scratch}/token"]


@pytest.mark.slow
def test_the_rolling_token_conforms_and_rolls(vault, token):
    assert {"new state", "termination", "one enrolment per device"} <= passed(vault, "rolling", *token)
    proven(vault, "factor", "add", "rolling", *token)
    states = set()
    for _ in range(3):
        assert unlocks(vault, "rolling")
        vault.run("agent", "stop")
        header = read_vault(vault.database.parent, vault.path / "device/personal", {"password": typed(PASSWORD)}).header
        states |= {enrolment.state for enrolment in header.enrolments if enrolment.kind == "rolling"}
    assert len(states) == 3
    together = [vault.start("unlock", "--with", "rolling") for _ in range(6)]
    assert [finish(each).returncode for each in together] == [0] * 6 and unlocks(vault, "rolling")


def test_a_trace_shows_the_lines_and_no_secret(vault):
    puppet = Puppet(vault, prompt="PIN")
    trace = vault.run("plugin", "check", "puppet", "--trace", secret=PIN).stderr.decode()
    assert "  plugin: ask-secret UElO  (PIN)\n  host:   answer ********\n  plugin: secret ********\n" in trace
    assert set(re.findall(r": +(?:secret|answer) (\S+)", trace)) == {"********"} and puppet.noted("secret")


@pytest.fixture
def phone(vault):
    install(vault, PHONE, "phone")
    with example_mock("phone", "0") as (url, mock):
        mock.options = ["--option", f"url={url}"]
        yield mock


def link_of(process):
    return next(line for line in process.stderr if line.startswith(b"http")).decode().strip()


@pytest.mark.slow
def test_the_phone_approves_by_a_link_or_a_code_and_a_request_is_withdrawn(vault, phone):
    proven(vault, "factor", "add", "phone", *phone.options, new=["With a code", "100001"])
    vault.fails("wrongSecret", "unlock", "--with", "phone", secret=["2", "100001"])
    assert unlocks(vault, "phone", ["2", "100002"])

    unlocking = vault.start("unlock", "--with", "phone", secret="1")
    urllib.request.urlopen(link_of(unlocking)).close()
    assert finish(unlocking).returncode == 0 and phone.stdout.readline() == "Approved.\n"

    unlocking = vault.start("unlock", "--with", "phone", secret="1")
    link_of(unlocking)
    unlocking.send_signal(signal.SIGINT)
    assert phone.stdout.readline() == "Withdrawn.\n" and finish(unlocking).returncode != 0


@pytest.mark.slow
def test_the_phone_conforms(vault, phone):
    codes = [str(100000 + number) for number in range(5)]
    assert {"cancel", "wrong secret"} <= passed(
        vault, "phone", *phone.options, "--try-wrong-secret", secret=["2", *codes]
    )


@pytest.mark.parametrize("language", ["python", "sh"])
def test_a_new_plugin_passes_its_test_and_unlocks(vault, language):
    vault.run("plugin", "new", "my-device", "--language", language, cwd=vault.scratch)
    environment = vault.environment | {"PATH": f"{RELEASE}:{os.defpath}"}
    subprocess.run(["./test"], cwd=vault.scratch / "my-device", env=environment, check=True)
    plugin = vault.scratch / "my-device/mortise-factor-my-device"
    install(vault, plugin, "my-device")
    device = ["--option", f"device={vault.file(os.urandom(32))}"]
    proven(vault, "factor", "add", "my-device", *device)
    assert unlocks(vault, "my-device")
    assert "already" in proven(vault, "factor", "add", "my-device", *device, code="unavailable")["message"]

    plugin.write_text("mine")
    vault.fails("failed", "plugin", "new", "my-device", "--language", language, cwd=vault.scratch)
    assert plugin.read_text() == "mine"


@pytest.mark.parametrize(
    "words", [["../up"], ["Token"], ["pin"], ["a", "--language", "c"], ["a", "--language", "swift", "--source", "/"]]
)
def test_a_bad_name_language_or_source_writes_nothing(home, words):
    home.fails("badInput", "plugin", "new", *words, cwd=home.scratch)
    assert list(home.scratch.iterdir()) == []


@pytest.mark.parametrize(("kind", "option"), [("keyfile", "path"), ("token", "folder")])
def test_a_plugin_of_the_first_release_conforms_and_unlocks(vault, kind, option):
    install(vault, RELEASED / f"mortise-factor-{kind}", kind)
    options = ["--option", f"{option}={vault.file(os.urandom(32)) if option == 'path' else vault.scratch}"]
    assert "stable secret" in passed(vault, kind, *options)
    proven(vault, "factor", "add", kind, *options)
    assert unlocks(vault, kind)


@pytest.mark.parametrize("strength", ["strong", "guessable"])
def test_one_that_prompts_still_takes_one_line(vault, strength):
    puppet = Puppet(vault, program=RELEASED / "puppet.py", prompt="Phrase", strength=strength)
    assert "cancel" in passed(vault, "puppet", secret="open sesame")
    puppet.enrol(new="open sesame")
    assert unlocks(vault, "puppet", "open sesame")


class TestOptionsOfTheMainWay:
    @pytest.fixture
    def made(self, home):
        install(home, RELEASED / "mortise-factor-keyfile", "keyfile")
        home.key = home.file(os.urandom(32))
        policy = home.policy(unlockWith=["keyfile+password"])
        result = home.run("init", "--policy", policy, "--option", f"path={home.key}", new=PASSWORD)
        home.recovery_key = result.stdout.decode().strip()
        home.run("put", "mail", input=b"value")
        return home

    @pytest.mark.parametrize("is_fixed", [False, True])
    @pytest.mark.parametrize("how", ["restore", "recover here", "recover a copy"])
    def test_a_new_file_takes_the_place_of_a_lost_one(self, made, new_home, how, is_fixed):
        set_ways(made, "keyfile+password", factorOptions={"keyfile": {"path": made.key}} if is_fixed else {})
        made.run("backup", backup := made.scratch / "backup")
        os.remove(made.key)
        other = made if how == "recover here" else new_home()
        install(other, RELEASED / "mortise-factor-keyfile", "keyfile")
        if how == "recover a copy":
            made.copy("vaults", to=other)
        command = ["restore", backup] if how == "restore" else ["recover"]
        option = f"keyfile.path={other.file(os.urandom(32))}"
        told = other.run(*command, "--option", option, secret=made.recovery_key, new=PASSWORD).stderr
        assert (b"The policy will require path=" in told) == is_fixed
        assert unlocks(other, "keyfile+password", PASSWORD) and other.get("mail") == b"value"

    def test_an_option_that_nothing_takes_is_refused(self, home):
        assert "takes no options" in home.fails("badInput", "init", "--option", "a=b", new=PASSWORD)["message"]
        assert home.state() == "unenrolled"
