"""A system agent that a test starts itself, with the quotas it wants, and clients that stall at it."""

import contextlib
import json
import os
import select
import socket

import pytest

from EndToEnd.support.login_machine import Machine


@pytest.fixture(name="machine")
def idle_machine(home):
    """In a file that imports this, `machine` has no agent yet, and no vault."""
    machine = Machine(home)
    yield machine
    machine.stop_agent()


def start(machine, **quotas):
    machine.stop_agent()
    (machine.folder / "etc/mortise").mkdir(exist_ok=True)
    (machine.folder / "etc/mortise/agent.json").write_text(json.dumps({"quotas": quotas}))
    machine.start_agent()


@contextlib.contextmanager
def stalled(machine, user, count, data):
    """Clients of `user` that send as much of `data` as fits, and then neither write nor read."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(count)]
        os.seteuid(user.uid)
        try:
            for client in clients:
                client.connect(str(machine.socket))
        finally:
            os.seteuid(0)
        unsent = {client: memoryview(data) for client in clients if data}
        while unsent and (ready := select.select([], list(unsent), [], 1)[1]):
            for client in ready:
                unsent[client] = unsent[client][client.send(unsent[client], socket.MSG_DONTWAIT) :]
                if not unsent[client]:
                    del unsent[client]
        yield clients
