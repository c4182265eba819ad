"""Whatever one user or one address does to the system agent or the authority, another is served."""

import contextlib
import http.client
import os
import resource
import select
import socket
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from EndToEnd.authority.authority_device import PAGE, Answer, Device, counted, i64, record
from EndToEnd.managed.managed_rig import URL, peak_mebibytes
from EndToEnd.support.agent_wire import request
from EndToEnd.support.harness import PASSWORD, PATIENCE, wait_until
from EndToEnd.support.login_machine import FOLLOWING
from EndToEnd.support.system_agent_rig import stalled

CROWD, ELSEWHERE = "127.0.0.2", "127.0.0.3"


@pytest.fixture(autouse=True)
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@contextlib.contextmanager
def crowd(machine, user, manner):
    """Its requests have large answers, and are too long to arrive a byte at a time."""
    requests = {
        machine.socket: request(b"get", arguments=[(b"name", b"large" * 200), (b"field", b"password")]),
        machine.socket.with_name("fill.sock"): request(b"fill", arguments=[(b"url", URL.encode() + b"/" * 1000)]),
    }
    assert set(requests) == {path for path in machine.home.path.iterdir() if path.is_socket()}
    places = [word for path, data in requests.items() for word in (path, data.hex())]
    command = [sys.executable, Path(__file__).with_name("misbehaving_clients.py"), manner, str(user.uid), *places]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"there\n"
        yield
        assert process.poll() is None


@pytest.mark.slow
def test_no_crowd_of_one_users_clients_starves_another_user(fleet):
    alice, bob = fleet.join("alice"), fleet.join("bob")
    alice.run("put", "large" * 200, input=bytes(PAGE))
    alice.run("put", "mail", input=b"x" * (PAGE // 2))
    for manner in ["idle", "a byte at a time", "never reading", "flooding"]:
        with crowd(fleet, alice, manner):
            bob.run("lock")
            bob.run("check-in")
            assert fleet.account("bob") == "PAM_SUCCESS", manner
            assert bob.state == "locked"
            bob.run("unlock", secret=PASSWORD)
            assert bob.get("mail") == b"bob's secret"
            assert bob.json("fill", URL)["matches"][0]["password"] == "bob's secret"
        wait_until(lambda: alice.run("status", status=None).returncode == 0)
    assert peak_mebibytes(fleet.clocks.pid) < 320
    assert fleet.log_in(FOLLOWING, PASSWORD, user="bob").is_in


def test_the_uids_that_have_no_account_share_one_users_connections(machine):
    with contextlib.ExitStack() as stack:
        strangers = [SimpleNamespace(uid=70000 + number) for number in range(5)]
        clients = [client for user in strangers for client in stack.enter_context(stalled(machine, user, 300, b""))]
        greetings = [client.recv(9, socket.MSG_WAITALL) for client in clients]
        assert len(set(greetings)) == 1
        # Those that came before the agent was crowded are not counted.
        wait_until(lambda: len(os.listdir(f"/proc/{machine.agent.pid}/task")) <= 2 * 320 + 1)
        refusals = [client.recv(4096) for client in clients if is_ready(client)]
        assert sum(b"too many requests" in refusal for refusal in refusals) >= len(clients) - 2 * 320 - 1
        machine.alice.run("unlock", secret=PASSWORD)


def is_ready(client):
    poll = select.poll()
    poll.register(client, select.POLLIN)
    return bool(poll.poll(0))


@pytest.fixture
def connect(idle_authority):
    """Opens a connection to the newest server from an address, and sends it something."""
    with contextlib.ExitStack() as stack:

        def connect(source, data=b""):
            address = "127.0.0.1", idle_authority.servers[-1].port
            client = stack.enter_context(socket.create_connection(address, PATIENCE, (source, 0)))
            with contextlib.suppress(ConnectionError):
                client.sendall(data)
            return client

        yield connect


def post(endpoint, body, length=None):
    head = f"POST /v1/{endpoint} HTTP/1.1\r\nHost: authority\r\nContent-Length: {length or len(body)}\r\n\r\n"
    return head.encode() + body


def response(client):
    with contextlib.closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        return response.status, response.read()


def assert_served(device):
    device.check_in().must_be("granted")
    device.sync()
    device.write(record("large", a=bytes(PAGE), b=bytes(PAGE), c=os.urandom(8))).must_be("granted")


@pytest.mark.parametrize(
    "start", [b"", b"POST /v1/che", post("write", b"x", 40_000_000)], ids=["idle", "in the headers", "in the body"]
)
def test_one_addresss_connections_displace_only_each_other(idle_authority, connect, start):
    # With so few files the server takes 256 connections in all.
    command = idle_authority.command
    idle_authority.command = lambda *arguments: ["prlimit", "--nofile=512", *command(*arguments)]
    idle_authority.serve()
    bob = idle_authority.enrol("bob", source=ELSEWHERE)
    check_in = post("check-in", bob.petition("check-in").signed(bob.key))
    oldest = connect(ELSEWHERE, check_in[:-1])
    clients = [connect(CROWD, start) for _ in range(300)]
    wait_until(lambda: sum(map(is_ready, clients)) >= 300 - 64)
    oldest.sendall(check_in[-1:])
    assert response(oldest)[0] == 200
    assert_served(bob)


def test_unfinished_bodies_hold_bounded_memory_and_leave_room_for_others(authority, connect):
    bob = authority.enrol("bob", source=ELSEWHERE)
    unfinished = post("write", bytes(30 * PAGE), 31 * PAGE)
    for _ in range(10):
        connect(CROWD, unfinished)
    assert_served(bob)
    assert peak_mebibytes(authority.servers[0].process.pid) < 256


def syncing(device):
    petition = device.petition("sync")
    return petition, device.seal(petition, i64(0, 0, 0, 0))


@pytest.mark.slow
def test_answers_that_are_never_read_hold_bounded_memory_and_leave_room_for_others(idle_authority, connect):
    # With more processors the server makes more answers at once, and each takes several copies.
    command, processors = idle_authority.command, ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    idle_authority.command = lambda *arguments: ["taskset", "--cpu-list", processors, *command(*arguments)]
    server = idle_authority.serve()
    alice, bob = idle_authority.enrol("alice"), idle_authority.enrol("bob", source=ELSEWHERE)
    alice.write(record("large", **{f"field{number}": bytes(PAGE) for number in range(8)})).must_be("granted")
    petition, body = syncing(alice)
    clients = [connect(CROWD, post("sync", petition.signed(alice.key, body))) for _ in range(30)]
    assert {client.recv(12, socket.MSG_WAITALL) for client in clients} == {b"HTTP/1.1 200", b"HTTP/1.1 503"}
    assert_served(bob)
    assert peak_mebibytes(server.process.pid) < 384


@contextlib.contextmanager
def holding_the_database(authority):
    """Whatever must write waits, so that a flood fills its queue however fast the server is."""
    with contextlib.closing(sqlite3.connect(authority.data / "authority.db", PATIENCE)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def overtakes(connect, flood, size, other, holding):
    """The answer to `other`, which asks while more of `flood` have come than may wait. Each is a device's request."""

    def send(device, petition, body):
        return connect(device.source, post(petition.endpoint, petition.signed(device.key, body)))

    with holding:
        clients = [send(*flood) for _ in range(size)]
        wait_until(lambda: any(map(is_ready, clients)))
        assert b"too busy" in response(next(filter(is_ready, clients)))[1]
        waiting = send(*other)
        other[0].hello()
    return Answer(response(waiting)[1], other[1], other[0].signer)


def claiming(device, account, *credential):
    petition = device.petition("sign-in")
    return device, petition, device.claim(petition, account, counted(*credential))


def test_one_accounts_flood_of_syncs_keeps_no_other_out(authority, connect):
    alice, bob = authority.enrol("alice", source=CROWD), authority.enrol("bob", source=CROWD)
    for name in ["alice", "bob"]:
        authority.put(name, "mail", b"hunter2")
    flood, other = (alice, *syncing(alice)), (bob, *syncing(bob))
    overtakes(connect, flood, 530, other, holding_the_database(authority)).must_be("granted")


def test_one_addresss_flood_of_sign_ins_keeps_no_other_out(authority, connect):
    flood = claiming(Device(authority, CROWD), "nobody", "password", "a guess", "000000")
    other = claiming(Device(authority, ELSEWHERE), "bob", "password", *authority.credentials("bob"))
    overtakes(connect, flood, 80, other, holding_the_database(authority)).must_be("granted")


def test_one_addresss_flood_of_calls_to_the_provider_keeps_no_other_out(idle_authority, mock_provider, connect):
    idle_authority.serve(*mock_provider.options)
    mock_provider.socket.listen(64)
    devices = [Device(idle_authority, source) for source in (CROWD, ELSEWHERE)]
    flood, other = (claiming(device, "alice", "ticket", device.invite("alice").ticket) for device in devices)
    respond, turn = mock_provider.respond, threading.Lock()

    def respond_in_turn(*arguments):
        with turn:
            return respond(*arguments)

    mock_provider.respond = respond_in_turn
    overtakes(connect, flood, 90, other, turn).must_be("granted")
