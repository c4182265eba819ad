"""The authority's limits that take many password hashes, or much time, to reach. `make test-fleet` runs these."""

import re
import shutil
import signal
import socket
import ssl

from EndToEnd.authority.authority_device import Device
from EndToEnd.authority.authority_rig import Certificates, misses_until_refused
from EndToEnd.support.harness import PATIENCE, wait_until


def test_an_address_is_limited_whatever_accounts_it_tries_and_whatever_it_claims_to_be(authority):
    guesser = Device(authority, source="127.0.0.2")
    assert misses_until_refused(guesser, [f"user{number}" for number in range(200)]) >= 30
    authority.restart()
    credentials = authority.credentials("alice")
    guesser.sign_in("alice", *credentials, headers={"X-Forwarded-For": "127.0.0.9"}).must_be("wait")
    Device(authority, source="127.0.0.3").sign_in("alice", *credentials).must_be("granted")


def test_the_limit_does_not_tell_which_accounts_exist(authority):
    known = misses_until_refused(Device(authority, source="127.0.0.2"), ["alice"] * 25)
    assert misses_until_refused(Device(authority, source="127.0.0.3"), ["nobody"] * 25) == known


def test_a_success_clears_the_accounts_misses(authority):
    limit = misses_until_refused(Device(authority, source="127.0.0.2"), ["bob"] * 25)
    device = Device(authority, source="127.0.0.3")
    for _ in range(limit - 1):
        device.sign_in("alice", "not the password", "000000").must_be("wrongSecret")
    authority.enrol()
    assert misses_until_refused(Device(authority, source="127.0.0.4"), ["alice"] * 25) == limit


def test_a_silent_client_is_dropped(authority):
    with socket.create_connection(("127.0.0.1", authority.servers[0].port), 2 * PATIENCE) as client:
        client.sendall(b"POST /v1/hello HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n")
        assert client.recv(1) == b""


def test_behind_a_trusted_proxy_the_address_is_the_one_that_it_adds(idle_authority):
    idle_authority.serve("--trusted-proxy", "127.0.0.2")
    for source, forwarded in [("127.0.0.2", "127.0.0.4, 127.0.0.5"), ("127.0.0.3", "127.0.0.6")]:
        Device(idle_authority, source).sign_in("alice", "wrong", "000000", headers={"X-Forwarded-For": forwarded})
    assert re.findall(r"127\.0\.0\.\d", idle_authority.text("log")) == ["127.0.0.5", "127.0.0.3"]


def test_a_renewed_certificate_is_served_after_a_hang_up_and_a_bad_one_is_not(idle_authority, tmp_path):
    first, second = Certificates(tmp_path / "first"), Certificates(tmp_path / "second")
    server = idle_authority.serve(*first.options)
    for source, target, said, trusted in [
        (second.certificate, first.certificate, "old certificate", first),
        (second.key, first.key, "again", second),
    ]:
        shutil.copy(source, target)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda said=said: said in server.log.read_text())
        Device(idle_authority, tls=ssl.create_default_context(cafile=trusted.ca)).hello()
