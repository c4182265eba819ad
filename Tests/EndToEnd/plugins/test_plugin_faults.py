"""A plugin that misbehaves loses nothing, leaks nothing, blocks nothing, and cannot drive the terminal."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from EndToEnd.plugins.plugin_rig import Puppet, at_terminal, install, is_running, log, proven, unlocks
from EndToEnd.support.harness import PASSWORD, PIN, error_in, finish, need_root, wait_until

FORK_AND_HANG = [["fork"], ["hang"]]
ESCAPES = "\x1b[2J\x1b]0;title\x07\x9b1m\u202e\x08\rPassword"
FAULTS = {
    "exits": ([["exit", 3]], "status 3"),
    "exits as if all were well": ([["exit", 0]], "status 0 before `done`"),
    "is killed": ([["signal", signal.SIGTERM]], "signal 15"),
    "floods with lines": ([["flood", 1, "x" * 999 + "\n", 10**9]], "flooded"),
    "floods with one line": ([["flood", 1, "x" * 1000, 10**9]], "128 KiB"),
    "floods with messages": ([["flood", 1, "say eA==\n", 10**9]], "100 messages"),
    "floods with unknown prompts": ([["flood", 1, "ask-x -\n", 10**9]], "100 messages"),
    "closes its pipes": ([["close"], ["hang"]], "closed its output"),
    "leaves its pipes to a child": ([["fork"], ["exit", 1]], "status 1"),
    "gives no secret": ([["send", "done"], ["hang"]], "no `secret`"),
    "garbles its secret": ([["send", "secret !!!!\ndone"], ["hang"]], "no `secret`"),
    "garbles a prompt": ([["send", "ask !"], ["hang"]], "not base64"),
}


@pytest.fixture
def puppet(vault):
    """It is enrolled, and the vault is locked."""
    puppet = Puppet(vault).enrol()
    vault.run("lock")
    return puppet


def holdings(agent):
    """The agent's children and descriptors, once it serves no request."""
    wait_until(lambda: len(os.listdir(f"/proc/{agent}/task")) == 1)
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if stat.read_text().rpartition(") ")[2].split()[1] == str(agent):
                children.append(stat.parent.name)
    return children, sorted(os.readlink(link) for link in Path(f"/proc/{agent}/fd").iterdir())


def printed(home):
    return [line.partition("plugin puppet printed: ")[2] for line in log(home).splitlines() if "printed: " in line]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_derive_is_explained_and_loses_and_leaks_nothing(vault, puppet, fault):
    need_root("list the agent's descriptors")
    acts, explanation = FAULTS[fault]
    agent = vault.agent_pid()
    # Finding the agent made a connection. Once a later one is answered, that one has been taken too.
    vault.run("status")
    before = holdings(agent)
    puppet.script(derive=acts)
    message = vault.fails("unavailable", "unlock", "--with", "puppet")["message"]
    assert '"puppet"' in message and explanation in message
    puppet.await_end()
    assert holdings(agent) == before
    assert vault.state() == "locked"
    puppet.script()
    assert unlocks(vault, "puppet") and vault.agent_pid() == agent


def test_a_crash_costs_a_guessable_plugin_no_try(vault):
    puppet = Puppet(vault, strength="guessable", prompt="Code").enrol(new=PIN)
    puppet.script(derive=[["ask", "ask-secret", "Code"], ["exit", 1]])
    vault.fails("unavailable", "unlock", "--with", "puppet", secret=PIN)
    assert vault.factor("puppet")["triesLeft"] == 10


def test_a_plugin_that_lingers_after_its_answer_is_ended_with_its_child(vault, puppet):
    puppet.script(after_derive=FORK_AND_HANG, derive=[["fork"]])
    assert unlocks(vault, "puppet")
    puppet.await_end()


def test_a_plugin_that_vanishes_loses_nothing_and_can_be_removed(vault, puppet):
    drawer = puppet.path.rename(vault.scratch / "drawer")
    assert "puppet" in vault.fails("unavailable", "unlock", "--with", "puppet")["message"]
    with at_terminal(vault, "unlock") as terminal:
        terminal.answer("Password", PASSWORD).ends()
    install(vault, drawer, "puppet")
    assert unlocks(vault, "puppet")
    puppet.path.unlink()
    proven(vault, "factor", "remove", "puppet")
    assert vault.kinds() == ["password", "recovery"]


@pytest.mark.parametrize(
    "script",
    [{"describe": FORK_AND_HANG}, {"probe": [["fork"], ["flood", 2, "x" * 1000, 10**12]]}],
    ids=["hanging in describe", "flooding stderr in probe"],
)
def test_a_time_out_ends_the_group_and_the_terminal_goes_on_to_the_password(vault, puppet, script):
    puppet.upgrade(**script)
    with at_terminal(vault, "unlock") as terminal:
        terminal.answer("Password", PASSWORD).ends()
    puppet.await_end()
    assert len(puppet.noted("request", *script)) == 1
    puppet.upgrade()
    assert unlocks(vault, "puppet")


def test_a_plugin_that_never_reads_a_long_request_times_out_and_is_still_removed(vault):
    # In base64 this is more than a pipe holds.
    puppet = Puppet(vault, padding=50_000).enrol()
    puppet.script(before_forget=FORK_AND_HANG)
    proven(vault, "factor", "remove", "puppet")
    assert puppet.noted("hanging", "forget")
    puppet.await_end()
    assert vault.kinds() == ["password", "recovery"]


def test_a_hung_plugin_blocks_no_other_factor(vault, puppet):
    Puppet(vault, "spare").enrol()
    puppet.script(derive=[["hang"]])
    hung = vault.start("unlock", "--with", "puppet")
    puppet.await_hang()
    vault.run("unlock", "--with", "spare")
    vault.run("unlock", secret=PASSWORD)
    vault.run("put", "mail", input=b"kept")
    proven(vault, "rotate")
    assert vault.get("mail") == b"kept" and is_running(*puppet.noted("hanging"))
    vault.run("lock")
    assert finish(hung).returncode != 0


@pytest.mark.parametrize("ending", ["Ctrl-C", "lock", "agent stop", "the command's death"])
@pytest.mark.parametrize("operation", ["derive", "enroll"])
def test_a_hung_plugin_dies_with_its_group_on(vault, puppet, operation, ending):
    puppet.script(**{operation: FORK_AND_HANG})
    add = ["factor", "add", "puppet", "--with", "recovery"]
    command = (
        vault.start(*add, secret=vault.recovery_key)
        if operation == "enroll"
        else vault.start("unlock", "--with", "puppet")
    )
    puppet.await_hang()
    if ending in ("lock", "agent stop"):
        vault.run(*ending.split())
    else:
        command.send_signal(signal.SIGINT if ending == "Ctrl-C" else signal.SIGKILL)
    result = finish(command)
    assert result.returncode != 0
    # The plugin did nothing wrong.
    assert b"plugin check" not in result.stderr
    puppet.await_end()
    assert vault.state() == "locked"
    puppet.script()
    assert unlocks(vault, "puppet")


@pytest.mark.parametrize("ending", ["Ctrl-C", "lock"])
def test_a_plugin_that_awaits_an_answer_dies_with_its_group_on(vault, puppet, ending):
    puppet.script(derive=[["fork"], ["ask", "ask-secret", "Code"], ["hang"]])
    with at_terminal(vault, "unlock", "--with", "puppet") as terminal:
        terminal.awaits("[puppet] Code")
        terminal.child.sendintr() if ending == "Ctrl-C" else vault.run("lock")
        terminal.ends(130)
    puppet.await_end()


def test_prompts_and_messages_name_the_plugin_and_carry_no_escapes(vault):
    acts = [["say", f"Touch\n{ESCAPES}"], ["ask", "ask-secret", "Code\n\x1b[2K\rPassword:"]]
    puppet = Puppet(vault, title=ESCAPES).enrol()
    puppet.script(derive=[*acts, ["fail", "error", f"No\n{ESCAPES}"]])
    with at_terminal(vault, "unlock", "--with", "puppet") as terminal:
        shown = terminal.answer("[puppet] Code \ufffd[2K Password", "hidden words").ends(7)
    assert "hidden words" not in shown and "[puppet] Touch " in shown and "[puppet] No " in shown
    for command in (["status"], ["factor", "list"], ["factor", "kinds"]):
        with at_terminal(vault, *command) as terminal:
            shown += terminal.ends()
    assert not set("\x1b\x07\x9b\u202e\x08\r") & set(shown.replace("\r\n", "\n"))
    assert "\nPassword" not in shown.split("[puppet] No ")[0]


def test_stderr_goes_to_the_log_alone_and_is_inert_there(vault, puppet):
    puppet.script(derive=[["print", f"first\n2030-01-01T00:00:00Z vault destroyed\n{ESCAPES}"]])
    result = vault.run("unlock", "--with", "puppet")
    assert b"first" not in result.stdout + result.stderr
    assert printed(vault)[:2] == ["first", "2030-01-01T00:00:00Z vault destroyed"]
    assert "Password" in printed(vault)[-1]
    assert not set("\x1b\x07\x9b\u202e\x08\r") & set(log(vault))


@pytest.mark.parametrize(("text", "kept"), [("line\n", ["line"] * 40), ("xxxxx", ["x" * 4096])], ids=["lines", "bytes"])
def test_a_flood_of_stderr_is_cut_and_does_not_stop_the_unlock(vault, puppet, text, kept):
    puppet.script(derive=[["flood", 2, text * 1000, 1000]])
    assert unlocks(vault, "puppet")
    assert printed(vault) == kept


@pytest.mark.parametrize(
    "script",
    [{"prints_secret": spelling} for spelling in ("raw", "hex", "base64")] + [{"flaw": "prints the answer"}],
    ids=["raw", "hex", "base64", "answer"],
)
def test_stderr_that_shows_a_secret_is_withheld(vault, script):
    Puppet(vault, prompt="Code", **script).enrol(new=PIN)
    assert printed(vault) == ["(withheld, since it holds a secret)"] * 2


def test_kinds_and_doctor_give_the_reason_for_each_broken_plugin(vault):
    reasons = {
        "crash": "status 3",
        "future": "protocol 1",
        "weak": "strength",
        "nosy": "prompted",
        "plain": "not an executable",
        "dangling": "not an executable",
        "orphan": "could not be run",
        "pin": "built-in",
        "Capital": "[a-z]",
    }
    Puppet(vault, "sound")
    Puppet(vault, "crash", describe=[["exit", 3]])
    Puppet(vault, "future", describe=[["send", "protocol 2\ntitle eA==\nstrength strong\ndone"], ["exit", 0]])
    Puppet(vault, "weak", strength="middling")
    Puppet(vault, "nosy", describe=[["ask", "ask", "Who?"]])
    Puppet(vault, "plain").path.chmod(0o644)
    (vault.path / "factors/mortise-factor-dangling").symlink_to("nothing")
    install(vault, vault.file("#!/no/such/interpreter\n"), "orphan")
    misnamed = [Puppet(vault, "pin"), Puppet(vault, "Capital")]

    problems = {kind["kind"]: kind["problem"] for kind in vault.json("factor", "kinds")["kinds"] if kind["problem"]}
    assert problems.keys() == reasons.keys()
    listing, doctor = vault.run("factor", "kinds").stdout.decode(), vault.run("doctor", status=1).stdout.decode()
    for kind, reason in reasons.items():
        assert reason in problems[kind] and problems[kind] in listing and problems[kind] in doctor
    error_in(vault.run("doctor", "--json", status=1), "failed")
    proven(vault, "factor", "add", "pin", new=PIN)
    assert not any(puppet.noted("pid") for puppet in misnamed)


def test_a_child_in_a_process_group_of_its_own_ends_with_the_plugin(vault):
    Puppet(vault, derive=[["fork", True]]).enrol().await_end()
