"""The module as a guest in other programs: what it links and leaves behind, and how it bears a broken agent."""

import contextlib
import itertools
import os
import random
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from EndToEnd.login.login_impostor import DONE, Impostor, failure, field, frame, grant, hello, notice, prompt
from EndToEnd.support.harness import PASSWORD, PIN, RELEASE, wait_until
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOW, FOLLOWING, HOSTS_SCRIPT, SESSION, VERDICT, Machine

UNAVAILABLE = ["authenticate: PAM_AUTHINFO_UNAVAIL"]


@pytest.fixture
def machine(home):
    machine = Machine(home)
    machine.tie_without_an_agent()
    return machine


def agent_that_sends(machine, *parts, uid=0):
    return Impostor(machine.socket, lambda: parts, uid)


def pause(seconds):
    return lambda _: time.sleep(seconds)


def hang_up(connection):
    connection.shutdown(socket.SHUT_WR)


def odd_host(machine, habit, stack):
    script = shutil.copy(HOSTS_SCRIPT, machine.folder)
    return machine.inside("/usr/bin/python3", script, habit, machine.stack(stack))


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout.splitlines()


def test_the_module_links_only_libc_and_libpam_and_exports_only_its_entry_points():
    module = RELEASE / "pam_mortise.so"
    dynamic = output("readelf", "--dynamic", module)
    assert {line.split()[-1] for line in dynamic if "(NEEDED)" in line} == {"[libc.so.6]", "[libpam.so.0]"}
    assert not [line for line in dynamic if "PATH)" in line]
    exports = {line.split()[-1] for line in output("nm", "--dynamic", "--defined-only", module)}
    calls = ["authenticate", "setcred", "open_session", "close_session", "acct_mgmt", "chauthtok"]
    assert exports == {f"pam_sm_{name}" for name in calls}
    imports = {line.split()[-1].split("@")[0] for line in output("nm", "--dynamic", "--undefined-only", module)}
    assert "pam_get_item" in imports
    # Embedded Swift allocates with posix_memalign, and traps if that fails.
    assert not imports & {"getenv", "secure_getenv", "signal", "sigaction", "fork", "posix_memalign"}


def test_repeated_logins_leave_no_handler_descriptor_or_mapping_in_the_host(machine):
    stack = ["auth required MORTISE login"]
    with agent_that_sends(machine, hello(), notice("Touch."), prompt("PIN"), DONE):
        lines = output(*odd_host(machine, "repeats_itself", stack))
    assert lines == ["Touch.", "authenticate: PAM_SUCCESS", "setcred: PAM_SUCCESS"] * 300


VALGRIND = "valgrind -q --leak-check=full --errors-for-leak-kinds=definite,indirect --error-exitcode=9".split()
# valgrind translates the module anew at each load, so a thousand take it minutes. A leak shows in the first few.
CHECKED_CYCLES = int(os.environ.get("MORTISE_LOAD_CYCLES", "140"))


@pytest.mark.slow
@pytest.mark.parametrize(("checker", "cycles"), [([], 1000), (VALGRIND, CHECKED_CYCLES)], ids=["plain", "valgrind"])
def test_load_cycles_with_conversations_that_fail_or_return_nothing_end_well(machine, checker, cycles):
    host, tokens = machine.folder / "cycles", machine.folder / "tokens.so"
    output("gcc", "-o", host, Path(__file__).with_name("login_cycles.c"), "-lpam")
    output(
        "gcc", "-shared", "-fPIC", "-Wl,-z,nodelete", "-o", tokens, Path(__file__).with_name("login_tokens.c"), "-lpam"
    )
    stack = ["auth required MORTISE login", f"auth optional {tokens}", FOLLOW, SESSION + " keyring"]
    stack += [f"password required {tokens}", "password optional MORTISE"]
    stack += ["account required MORTISE", "account required pam_permit.so"]

    def reply(connection):
        if b"login" in connection.recv(4096):
            connection.sendall(notice("Touch.") + prompt("PIN"))
        connection.sendall(notice("Hello.") + next(verdicts))

    verdicts = itertools.cycle([grant("secret"), DONE, failure(3), grant("secret"), failure(6), b"\0\0\0\1?", DONE])
    with Impostor(machine.socket, lambda: [hello(), reply]) as agent:
        command = machine.inside(*checker, host, machine.stack(stack), str(cycles))
        result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    denials, answered, *unanswered = map(int, result.stdout.split())
    assert answered > 0 and unanswered == [0, 0, 0] and len(agent.heard) > 4 * cycles
    assert 0 < denials < cycles


def test_nothing_is_sent_to_an_agent_that_is_not_roots(machine):
    with agent_that_sends(machine, hello(), DONE, uid=ACCOUNTS["alice"]) as agent:
        for uid in [0, ACCOUNTS["alice"]]:
            machine.socket.chmod(0o666)
            outcome = machine.log_in(VERDICT, uid=uid)
            assert outcome.lines == UNAVAILABLE and "not root's" in outcome.log
        assert machine.log_in(FOLLOWING, PASSWORD, steps="authenticate,setcred").is_in
    assert agent.heard == [b""] * 3


RUBBISH = {
    "nothing": [],
    "no hello": [DONE],
    "another version": [hello(2), DONE],
    "two hellos": [hello(), hello(), DONE],
    "an empty frame": [hello(), field(b""), DONE],
    "a huge frame": [hello(), b"\xff\xff\xff\xff", DONE],
    "half a done": [hello(), DONE[:-1]],
    "a done with no result": [hello(), frame(22)],
    "a done with a tail": [hello(), frame(22, field(""), b"x")],
    "a result that is no secret": [hello(), frame(22, field("yes"))],
    "an endless ticket": [hello(), grant("x" * 65)],
    "a ticket with a NUL": [hello(), grant("a\0b")],
    "a text longer than its frame": [hello(), frame(17, b"\xff\xff\xff\xff"), DONE],
    "a prompt for a new factor": [hello(), frame(18, b"\1\1", field("New PIN")), DONE],
    "a pull": [hello(), frame(20), DONE],
    "a failure with code 0": [hello(), failure(0), DONE],
    "noise": [hello(), random.Random(1).randbytes(4096)],
}


def test_rule_23_an_agent_that_sends_rubbish_lets_nobody_in(machine):
    for name, parts in RUBBISH.items():
        with agent_that_sends(machine, *parts, hang_up):
            assert machine.log_in(VERDICT, PIN).lines == UNAVAILABLE, name
    with agent_that_sends(machine, hello(), DONE, hang_up):
        assert machine.log_in(VERDICT).is_in


def test_the_follow_line_answers_no_prompt_of_the_agents(machine):
    with agent_that_sends(machine, hello(), prompt("PIN"), DONE):
        outcome = machine.log_in(FOLLOWING, PASSWORD, PIN, steps="authenticate,setcred")
    assert outcome.lines == ["Password: ", "authenticate: PAM_SUCCESS", "setcred: PAM_SUCCESS"]


def test_an_agent_that_stops_listening_raises_no_signal_in_the_host(machine):
    def stop_listening(connection):
        connection.recv(4096)
        connection.shutdown(socket.SHUT_RD)

    with agent_that_sends(machine, stop_listening, hello(), prompt("PIN")):
        assert machine.log_in(VERDICT, PIN).lines == ["PIN: ", *UNAVAILABLE]


@pytest.mark.parametrize(
    "parts",
    [[notice("Wait.")], [prompt("PIN")], [notice("Wait."), pause(0.4)]],
    ids=["notices", "prompts", "slow notices"],
)
def test_an_agent_that_never_stops_does_not_hold_the_login(machine, parts):
    with Impostor(machine.socket, lambda: itertools.chain([hello()], itertools.cycle(parts))):
        outcome = machine.log_in(VERDICT + " timeout=1", *[PIN] * 1000)
    assert outcome.result == "PAM_AUTHINFO_UNAVAIL" and len(outcome.lines) <= 64 and outcome.seconds < 10


def test_the_timeout_bounds_a_frame_that_comes_byte_by_byte(machine):
    parts = [part for byte in DONE for part in [bytes([byte]), pause(0.3)]]
    with agent_that_sends(machine, hello(), *parts):
        assert machine.log_in(VERDICT + " timeout=1").lines == UNAVAILABLE


@pytest.mark.parametrize("authenticate", ["step", "step_in_child"])
def test_rule_23_a_hung_agent_costs_a_login_one_time_out_and_not_one_for_each_line(machine, authenticate):
    machine.stack(
        [line.replace("MORTISE", "MORTISE timeout=2") for line in ["auth optional MORTISE login", *FOLLOWING]]
    )
    # It never answers the first request, and the others well within the time-out.
    scripts = itertools.chain([[hello()]], itertools.repeat([hello(), pause(1), notice("Waited for."), DONE]))
    with Impostor(machine.socket, lambda: next(scripts)), contextlib.closing(machine):
        host = machine.host()
        handle = host.start("test", "alice", PASSWORD)
        assert getattr(host, authenticate)(handle, "authenticate")[-1] == "authenticate: PAM_SUCCESS"
        assert host.step(handle, "open_session") == ["open_session: PAM_SUCCESS"]
        assert host.variables(handle) == []
        wait_until(lambda: "Waited for." in host.step(host.start("test", "alice", ""), "open_session"))


def test_the_timeout_bounds_connecting(machine):
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as queued:
        listener.bind(str(machine.socket))
        listener.listen(0)
        queued.connect(str(machine.socket))
        outcome = machine.log_in(VERDICT + " timeout=1")
    assert outcome.lines == UNAVAILABLE and 1 <= outcome.seconds < 6


def test_the_timeout_does_not_count_the_persons_time(machine):
    host = ["/usr/bin/python3", machine.folder / "pam_login.py", machine.stack(VERDICT + " timeout=1"), "test", "alice"]
    with (
        agent_that_sends(machine, hello(), prompt("PIN"), DONE),
        subprocess.Popen(machine.inside(*host), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as login,
    ):
        assert login.stdout.readline() == "PIN: \n"
        time.sleep(1.2)
        assert "authenticate: PAM_SUCCESS" in login.communicate(PIN + "\n")[0]


@pytest.mark.slow
def test_by_default_a_silent_agent_gets_ten_seconds_and_a_touch_gets_longer(machine):
    silent = machine.socket.with_name("silent.sock")
    with (
        agent_that_sends(machine, hello(), notice("Touch."), pause(10.5), DONE),
        Impostor(silent, lambda: [hello()]),
        ThreadPoolExecutor() as pool,
    ):
        touch = pool.submit(machine.log_in, VERDICT, service="touch")
        outcome = machine.log_in(f"{VERDICT} socket={silent}")
        assert outcome.lines == UNAVAILABLE and 10 <= outcome.seconds < 20
        assert touch.result().is_in


def test_signals_to_the_host_do_not_cut_a_wait_short(machine):
    with agent_that_sends(machine, hello(), pause(0.3), DONE):
        assert output(*odd_host(machine, "is_often_interrupted", VERDICT)) == ["authenticate: PAM_SUCCESS"]


def test_a_host_may_refuse_messages_but_a_prompt_needs_an_answer(machine):
    with agent_that_sends(machine, hello(), notice("Touch."), DONE):
        assert output(*odd_host(machine, "refuses_messages", VERDICT)) == ["authenticate: PAM_SUCCESS"]
    with agent_that_sends(machine, hello(), prompt("PIN"), DONE):
        assert output(*odd_host(machine, "answers_with_null", VERDICT)) == UNAVAILABLE


def test_messages_are_shown_as_plain_text_within_the_limit_of_pam(machine):
    with agent_that_sends(machine, hello(), notice("100%s%n\x1b[2J\0!"), notice("é" * 1000), DONE):
        assert machine.log_in(VERDICT).lines[:2] == ["100%s%n [2J !", "é" * 255]


def test_only_this_machines_own_addresses_count_as_local(machine):
    local = ["", "localhost", "127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"]
    remote = ["192.0.2.7", "localhost.example.org", "127.0.0.1.example.org", "::2", "::ffff:192.0.2.7"]
    with agent_that_sends(machine, hello(), DONE) as agent:
        assert [host for host in local + remote if machine.log_in(VERDICT, options=["--rhost", host]).is_in] == local
    assert len(agent.heard) == len(local)


def test_a_bad_option_is_logged_and_skipped(machine):
    options = ["timeout=0", "timeout=-1", "timeout=", "timeout=" + "9" * 40, "nonsense"]
    with agent_that_sends(machine, hello(), DONE):
        outcome = machine.log_in(" ".join([VERDICT, *options]))
        assert outcome.is_in and outcome.log.count("bad option") == len(options)
        for path in ["", os.path.relpath(machine.socket), machine.socket.with_name("x" * 200)]:
            assert machine.log_in(f"{VERDICT} socket={path}").lines == UNAVAILABLE


def test_without_a_login_of_its_own_the_login_line_leaves_setcred_to_the_modules_below(machine):
    outcome = machine.log_in(["auth sufficient MORTISE login", "auth required pam_deny.so"], steps="setcred")
    assert outcome.lines == ["setcred: PAM_CRED_ERR"]


def test_a_password_is_not_tried_for_a_user_who_did_not_type_it(machine):
    with agent_that_sends(machine, hello(), DONE) as agent:
        host = odd_host(machine, "turns_to_another_user", FOLLOWING)
        result = subprocess.run(host, input=PASSWORD + "\n", capture_output=True, text=True, timeout=60)
    assert result.stdout.splitlines()[1:] == ["authenticate: PAM_SUCCESS", "open_session: PAM_SUCCESS"]
    [request] = agent.heard
    assert b"bob" in request and PASSWORD.encode() not in request


def test_a_password_is_dropped_when_a_later_try_gets_in_without_one(machine):
    # This module fails the first time and succeeds the second, as a fingerprint reader might.
    flag = machine.folder / "tried"
    reader = f"auth sufficient pam_exec.so quiet /bin/sh -c [test -e {flag} || ! touch {flag}]"
    stack = ["auth sufficient MORTISE login", reader, *FOLLOWING]
    with agent_that_sends(machine, hello(), failure(10)) as agent:
        assert machine.log_in(stack, "a typo", steps="authenticate,open_session", options=["--tries=2"]).is_in
    assert len(agent.heard) == 3 and not any(b"a typo" in request for request in agent.heard)


def memory(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            start, end = (int(number, 16) for number in span.split("-"))
            if rights.startswith("rw"):
                yield os.pread(file.fileno(), end - start, start)


@pytest.mark.parametrize(
    ("stack", "steps"),
    [
        (FOLLOWING, {"authenticate": True, "setcred": False}),
        (FOLLOWING, {"authenticate": True, "end": False}),
        (VERDICT, {"authenticate": False}),
    ],
    ids=["followed", "confirmed at the end", "answered"],
)
def test_rule_6_no_secret_stays_in_the_hosts_memory(machine, stack, steps):
    secret = os.urandom(200).hex()
    # The middle, since the allocator overwrites the ends of what is freed.
    trace = secret[100:300].encode()
    machine.set_accounts(ACCOUNTS, password=secret)
    (machine.folder / "pam.d/answer").write_text(secret)
    host = odd_host(machine, "waits_to_be_searched", stack)
    with (
        agent_that_sends(machine, hello(), *[prompt("PIN")] * (stack == VERDICT), DONE) as agent,
        subprocess.Popen(host, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as login,
    ):
        for step, is_held in steps.items():
            print(step, file=login.stdin, flush=True)
            assert login.stdout.readline() in (f"{step}: PAM_SUCCESS\n", "ended\n")
            assert any(trace in region for region in memory(login.pid)) == is_held, step
    assert any(trace in request for request in agent.heard)
