"""Which sessions hold a vault open, and the tickets of hosts that authenticate in a child."""

import contextlib
import os
import signal

import pytest

from EndToEnd.support.harness import PASSWORD, wait_until
from EndToEnd.support.login_machine import ACCOUNTS, FOLLOWING, Machine

PERMISSIVE = ["auth required pam_permit.so", "session [default=ok] MORTISE"]


@pytest.fixture
def machine(home):
    with contextlib.closing(Machine(home)) as machine:
        machine.start_agent()
        machine.recovery_key = machine.give_alice_a_vault()
        machine.stack(FOLLOWING)
        yield machine


def unlock(machine):
    machine.alice.run("unlock", "--with", "recovery", secret=machine.recovery_key)


def open_session(host, service="test", user="alice", **options):
    handle = host.start(service, user, "", **options)
    host.step(handle, "open_session")
    return handle


def test_the_vault_locks_when_the_last_of_one_processs_sessions_is_closed(machine):
    host = machine.host()
    first, second, third = host.log_in(), open_session(host), open_session(host)
    for handle in [first, first, third]:
        host.step(handle, "close_session")
        assert machine.alice.state == "unlocked"
    host.step(second, "close_session")
    assert machine.alice.state == "locked"


def test_the_vault_locks_unasked_when_the_last_host_is_killed(machine):
    hosts = [machine.host(), machine.host()]
    for host in hosts * 2:
        open_session(host)
    unlock(machine)
    hosts[0].kill()
    assert machine.alice.state == "unlocked"
    hosts[1].kill()
    # No request is made, since one would itself look for ended sessions.
    log = machine.home.path / f"log/{machine.alice.uid}-alice.log"
    wait_until(lambda: log.read_text().endswith("Z locked\n"))


def test_a_session_outlasts_its_hosts_children_and_descriptors_and_a_child_can_close_it(machine):
    host = machine.host()
    handle = host.log_in()
    host.step_in_child(handle, "reinitialize_cred")
    host.close_descriptors()
    assert machine.alice.state == "unlocked"
    host.step_in_child(handle, "close_session")
    assert machine.alice.state == "locked"


BACKGROUND = [
    *({"service": name} for name in ["cron", "atd", "systemd-user", "sudo", "sudo-i", "polkit-1", "runuser"]),
    {"tty": "cron"},
    *({"variables": [f"XDG_SESSION_CLASS={name}"]} for name in ["background", "greeter", "manager-early"]),
]


def test_cron_and_its_like_neither_hold_the_vault_open_nor_lock_it(machine):
    host = machine.host()
    for sort in BACKGROUND:
        machine.stack(FOLLOWING, sort.get("service", "test"))
        job = open_session(host, **sort)
        unlock(machine)
        host.step(open_session(host, **sort), "close_session")
        assert machine.alice.state == "unlocked", sort
        host.step(open_session(host, variables=["XDG_SESSION_CLASS=user"]), "close_session")
        assert machine.alice.state == "locked", sort
        host.step(job, "close_session")
    host.log_in("cron")
    assert machine.alice.state == "locked"


def test_sessions_outlive_the_agent_unless_their_hosts_die_meanwhile(machine):
    first, second, third = machine.host(), machine.host(), machine.host()
    handles = [open_session(host) for host in [first, second, third]]
    machine.stop_agent()
    third.kill()
    machine.start_agent()
    unlock(machine)
    first.step(handles[0], "close_session")
    assert machine.alice.state == "unlocked"
    second.kill()
    assert machine.alice.state == "locked"


def test_a_session_that_began_while_no_agent_ran_still_locks_as_it_closes(machine):
    machine.stop_agent()
    host = machine.host()
    handle = open_session(host)
    machine.start_agent()
    unlock(machine)
    host.step(handle, "close_session")
    assert machine.alice.state == "locked"


def test_a_session_counts_for_a_vault_that_is_made_during_it(machine):
    host = machine.host()
    first, second = open_session(host, user="bob"), open_session(host, user="bob")
    machine.bob.init()
    machine.stop_agent()
    machine.start_agent()
    machine.bob.run("unlock", secret=PASSWORD)
    host.step(first, "close_session")
    assert machine.bob.state == "unlocked"
    host.step(second, "close_session")
    assert machine.bob.state == "locked"


def test_logins_of_a_user_with_no_vault_leave_no_file_and_no_descriptor(machine):
    def holdings():
        return sorted(machine.home.path.rglob("*")), len(os.listdir(f"/proc/{machine.agent.pid}/fd"))

    machine.stack(PERMISSIVE, "bare")
    files, descriptors = holdings()
    host = machine.host()
    for _ in range(50):
        host.log_in(user="bob")
    handle = host.start("bare", "bob", "")
    assert [host.step(handle, step) for step in ["open_session", "close_session"]] == [
        ["open_session: PAM_IGNORE"],
        ["close_session: PAM_IGNORE"],
    ]
    assert holdings()[0] == files
    host.kill()
    wait_until(lambda: holdings()[1] <= descriptors)


def test_an_unprivileged_host_neither_holds_nor_ends_another_users_sessions(machine):
    bobs, roots = machine.host(ACCOUNTS["bob"]), machine.host()
    unlock(machine)
    bobs.step(open_session(bobs), "close_session")
    assert machine.alice.state == "unlocked"
    open_session(bobs)
    roots.step(open_session(roots), "close_session")
    assert machine.alice.state == "locked"


def test_a_users_own_programs_get_few_sessions_and_cannot_crowd_out_a_login(machine):
    own, roots = machine.host(ACCOUNTS["alice"]), machine.host()
    descriptors = len(os.listdir(f"/proc/{machine.agent.pid}/fd"))
    for _ in range(200):
        open_session(own)
    assert len(os.listdir(f"/proc/{machine.agent.pid}/fd")) < descriptors + 100
    roots.log_in()
    own.kill()
    assert machine.alice.state == "unlocked"


def test_a_login_that_came_and_went_while_the_agent_hung_leaves_the_vault_locked(machine):
    stack = [line.replace("MORTISE", "MORTISE timeout=1") for line in FOLLOWING]
    machine.agent.send_signal(signal.SIGSTOP)
    assert machine.log_in(stack, PASSWORD, steps="authenticate,open_session").is_in
    machine.agent.send_signal(signal.SIGCONT)
    wait_until(lambda: b"follow" in machine.alice.run("log").stdout)
    assert machine.alice.state == "locked"


def ticket_from(host, answer=PASSWORD):
    handle = host.start("test", "alice", answer)
    host.step_in_child(handle, "authenticate")
    [variable] = host.variables(handle)
    return handle, variable


@pytest.mark.parametrize("step", ["setcred", "open_session"])
def test_a_ticket_carries_a_password_out_of_a_child_once_and_leaves_the_environment(machine, step):
    host = machine.host()
    handle, ticket = ticket_from(host)
    assert PASSWORD not in ticket and machine.alice.state == "locked"
    host.step(handle, step)
    assert (machine.alice.state, host.variables(handle)) == ("unlocked", [])
    machine.alice.run("lock")
    host.step(host.start("test", "alice", "", variables=[ticket]), step)
    assert machine.alice.state == "locked"


def test_a_ticket_serves_no_other_user_and_no_other_caller(machine):
    machine.bob.init()
    machine.bob.run("lock")
    roots, own = machine.host(), machine.host(ACCOUNTS["alice"])
    handle, ticket = ticket_from(roots)
    open_session(roots, user="bob", variables=[ticket])
    open_session(own, variables=[ticket])
    assert (machine.alice.state, machine.bob.state) == ("locked", "locked")
    roots.step(handle, "open_session")
    assert machine.alice.state == "unlocked"


def test_rule_23_the_tickets_of_failed_logins_do_not_pile_up(machine):
    host = machine.host()
    oldest, _ = ticket_from(host)
    for _ in range(32):
        ticket_from(host, "a guess")
    newest, _ = ticket_from(host)
    host.step(oldest, "setcred")
    assert machine.alice.state == "locked"
    host.step(newest, "setcred")
    assert machine.alice.state == "unlocked"
