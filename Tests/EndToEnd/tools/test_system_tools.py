"""Autofill, git, the clipboard and documents' shared memory under the system agent, where each user has a vault."""

import os
import shutil
import socket
import struct

import pytest

from EndToEnd.documents.document_rig import contents
from EndToEnd.support.agent_wire import DONE, FAILURE, request, sized
from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE
from EndToEnd.support.system_agent_rig import stalled
from EndToEnd.tools.clipboard_rig import soon
from EndToEnd.tools.fill_rig import SITE, helper, offered, save

SHARED, FILLED, EMPTIED = 24, 32, 33


@pytest.fixture
def alice(machine):
    machine.alice.run("unlock", secret=PASSWORD)
    return machine.alice


def test_rule_25_fill_and_git_serve_only_the_callers_own_vault(machine, alice):
    bob, page = machine.bob, "https://example.org"
    save(alice, "mail", url="example.org", username="alice", password="hers")
    bob.fails("unenrolled", "fill", page)
    machine.root.fails("unenrolled", "fill", page)
    bob.init()
    assert (offered(alice, page), offered(bob, page)) == (["mail"], [])

    assert helper(bob, "get", SITE) == ""
    helper(bob, "store", SITE + "username=bob\npassword=his\n")
    helper(alice, "erase", SITE + "username=bob\npassword=his\n")
    assert helper(alice, "get", SITE) == "username=alice\npassword=hers\n"

    alice.run("lock")
    alice.fails("inputNeeded", "fill", page)
    assert helper(alice, "get", SITE, status=9) == ""
    assert helper(bob, "get", SITE) == "username=bob\npassword=his\n"


def test_a_copy_lasts_until_its_own_users_lock(machine, alice, x11):
    shutil.copy(RELEASE / "mortised", machine.folder)
    (machine.folder / "mortised").chmod(0o755)
    alice.environment |= x11.environment
    save(alice, "mail", password="hers")
    alice.run("get", "mail", "--clip")
    machine.bob.init()
    machine.bob.run("lock")
    assert x11.paste() == b"hers"
    alice.run("lock")
    soon(lambda: x11.paste() == b"")


def next_frame(client):
    return client.recv(struct.unpack(">I", client.recv(4, socket.MSG_WAITALL))[0], socket.MSG_WAITALL)


@pytest.mark.parametrize("ending", ["done", "lock"])
@pytest.mark.parametrize("operation", [b"get-document", b"put-document"])
def test_a_client_that_keeps_its_window_keeps_none_of_the_agents_memory(machine, alice, operation, ending):
    alice.run("doc", "put", "a", input=contents(100_000))
    with stalled(machine, alice, 1, request(operation, arguments=[(b"name", b"a")])) as [client]:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", PATIENCE, 0))
        while next_frame(client)[0] != SHARED:
            continue
        [window] = socket.recv_fds(client, 1, 1)[1]
        with open(window, "rb"):
            if operation == b"get-document":
                assert next_frame(client)[0] == FILLED
                last = bytes([EMPTIED])
                # A client that could shrink it would crash the agent.
                with pytest.raises(OSError):
                    os.ftruncate(window, 0)
                assert (os.fstat(window).st_uid, os.fstat(window).st_mode & 0o777) == (0, 0o400)
            else:
                client.sendall(sized(struct.pack(">BI", FILLED, 100_000)))
                assert next_frame(client)[0] == EMPTIED
                last = struct.pack(">BI", FILLED, 0)
            assert os.fstat(window).st_blocks > 0
            alice.run("lock") if ending == "lock" else client.sendall(sized(last))
            while (kind := next_frame(client)[0]) not in (DONE, FAILURE):
                continue
            assert (kind, os.fstat(window).st_blocks) == (DONE if ending == "done" else FAILURE, 0)
