"""As test_limits.py, for the authority's groups, reports, receipts and metrics."""

import contextlib
import http.client
import os
import re
import select
import subprocess
from urllib.parse import urlsplit

from EndToEnd.agent.test_limits import KIB, LEAN, TIB, assert_refused, capped
from EndToEnd.authority.authority_device import counted, i64, record, u32
from EndToEnd.managed.managed_rig import joining, peak_mebibytes
from EndToEnd.support.harness import PATIENCE

# Only a device whose nonce starts so can send a report.
LEVEL_2 = b"mortise\2"


def lean(authority, *arguments):
    options = {"env": authority.environment, "timeout": PATIENCE, "preexec_fn": capped(LEAN)}
    return subprocess.run(authority.command(*arguments), capture_output=True, **options)


def test_a_groups_name_holds_255_bytes(idle_authority):
    assert_refused(lean(idle_authority, "group", "add", "x" * 256), "255 bytes")
    assert lean(idle_authority, "group", "add", "x" * 255).returncode == 0


def test_a_write_has_256_receipts(authority):
    device, change = authority.enrol(), record("mail", password="hunter2")
    receipt = device.write(record("first", password="x")).must_be("granted").receipt
    assert device.write(change, receipts=[receipt] * 257).status == 400
    device.write(change, receipts=[receipt] * 256).must_be("granted")


def test_a_report_holds_4_kib(authority):
    device = authority.enrol()

    def check_in(size):
        petition = device.petition("check-in")
        petition.nonce = LEVEL_2 + petition.nonce[len(LEVEL_2) :]
        report = counted(str(size), "software") + u32(0) + b"\0\0"
        body = i64(0) + u32(0) + counted(report.ljust(size, b"\0"))
        return device.post("check-in", petition.signed(device.key, body))[0]

    assert (check_in(4 * KIB), check_in(4 * KIB + 1)) == (200, 400)
    assert authority.devices()[device.id]["version"] == str(4 * KIB)
    # The sign-in's derivation took 64.
    assert peak_mebibytes(authority.servers[0].process.pid) < 64 + LEAN


def test_a_huge_file_in_place_of_a_vaults_address_is_not_read_whole(laptop, authority, network):
    laptop.run(*joining(network.url, authority), secret=authority.credentials("alice"))
    laptop.run("agent", "stop")
    [address] = laptop.path.glob("vaults/*/authority")
    os.truncate(address, TIB)
    assert laptop.json("status")["state"] == "locked" and peak_mebibytes(laptop.agent_pid()) < LEAN


def test_the_metrics_take_32_connections_and_8_from_one_address(idle_authority):
    server = idle_authority.serve("--metrics-listen", "127.0.0.1:0")
    place = urlsplit(*re.findall(r"Metrics are at (\S+)", server.log.read_text()))
    with contextlib.ExitStack() as stack:

        def connect(host, is_silent=False):
            """An answer shows that the server has counted it and those before it, and it stays open afterwards."""
            client = http.client.HTTPConnection(place.netloc, timeout=PATIENCE, source_address=(f"127.0.0.{host}", 0))
            stack.callback(client.close)
            client.connect()
            if not is_silent:
                client.request("GET", place.path)
                assert client.getresponse().read()
            return client.sock

        def closed(clients, patience=0):
            return select.select(clients, [], [], patience)[0]

        # An answer moves a time-out, and threads finish theirs in any order. So those that must go first ask nothing.
        first = [connect(2, is_silent=number < 2) for number in range(8)]
        assert closed(first) == []
        ninth = connect(2)
        assert closed(first, PATIENCE) == first[:1]
        clients = [*first[1:], ninth, *(connect(3 + number // 8) for number in range(24))]
        assert closed(clients) == []
        connect(6)
        assert closed(clients, PATIENCE) == clients[:1]
    assert peak_mebibytes(server.process.pid) < LEAN
