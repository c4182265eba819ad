"""The authority's routes and its check-ins, as the independent device sees them."""

import http.client
import json
import os
import ssl
import time
from dataclasses import replace

import pytest
from nacl.signing import SigningKey

from EndToEnd.authority.authority_api import ENDPOINTS, check_response, operations
from EndToEnd.authority.authority_device import Device, exchange, record
from EndToEnd.authority.authority_rig import DAY, Certificates
from EndToEnd.support.harness import CHEAP

DATA_REQUESTS = {
    "sync": lambda device: device.page([0, 0, 0, 0]),
    "upload": lambda device: device.upload_part(os.urandom(16), 0, b"part"),
    "write": lambda device: device.write(record("mail", password="changed")),
}


def verdicts(device):
    return {device.check_in().verdict} | {ask(device).verdict for ask in DATA_REQUESTS.values()}


def test_every_described_operation_succeeds(idle_authority, mock_provider):
    idle_authority.serve(*mock_provider.options)
    device = Device(idle_authority)
    invitation = device.invite("alice")
    statuses = {
        "hello": device.ask("hello").status,
        "invite": invitation.status,
        "sign-in": device.redeem("alice", invitation.ticket).status,
        "check-in": device.check_in().status,
        **{endpoint: ask(device).status for endpoint, ask in DATA_REQUESTS.items()},
        "leave": device.ask("leave").status,
    }
    seen = {("POST", f"/v1/{endpoint}"): status for endpoint, status in statuses.items()}
    seen["GET", "/healthz"] = exchange(device.url, "GET", "/healthz")[0]
    assert seen == dict.fromkeys(operations(), 200)


def test_other_paths_and_methods_are_refused(authority):
    for path in ["/", "/v1", "/v1/", "/v2/hello", "/v1/hello/", "/v1/../healthz", "/v1/%ff%22%0a", "/v1/HELLO"]:
        assert exchange(authority.url, "POST", path, b"")[0] == 404, path
    for described, path in operations():
        for method in {"GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"} - {described}:
            assert exchange(authority.url, method, path)[0] == 405, (method, path)


@pytest.mark.parametrize(
    "response",
    [(418, "application/json", b"{}"), (200, "text/html", b""), (400, "application/json", b'{"error": {}}')],
)
def test_the_check_against_the_description_can_fail(response):
    with pytest.raises(Exception, match="not described|required"):
        check_response("POST", "/v1/hello", *response)


def test_a_petition_that_does_not_verify_gets_nothing_signed(authority):
    device = authority.enrol()
    for endpoint in ENDPOINTS:
        petition = device.petition(endpoint)
        good = petition.signed(device.key)
        for request in [
            b"",
            good[:-1],
            good + b"\0",
            good[:-70] + bytes([good[-70] ^ 1]) + good[-69:],
            b"\0\0\0\2" + good[4:],
            b"\0\0\0\1\xff\xff\xff\xff" + good[8:],
            petition.signed(SigningKey.generate()),
            replace(petition, nonce=b"short").signed(device.key),
            replace(petition, endpoint="check-in" if endpoint == "hello" else "hello").signed(device.key),
        ]:
            assert device.post(endpoint, request)[:2] == (400, "application/json"), (endpoint, request)
    device.check_in().must_be("granted")


def test_a_petition_for_another_authority_is_answered_only_for_hello(authority):
    device = authority.enrol()
    device.pinned = os.urandom(32)
    answers = {endpoint: device.ask(endpoint).verdict for endpoint in ENDPOINTS}
    assert answers == dict.fromkeys(ENDPOINTS, "refused") | {"hello": "informed"}
    assert not authority.devices()[device.id]["revoked"]


def test_a_body_that_does_not_open_is_refused(authority):
    device = authority.enrol()
    for endpoint in ["sign-in", *DATA_REQUESTS]:
        for body in [b"", os.urandom(200)]:
            device.ask(endpoint, body).must_be("badInput")
    for endpoint in DATA_REQUESTS:
        device.ask_sealed(endpoint, b"\xff" * 7).must_be("badInput")


def test_a_check_in_carries_the_time_the_policy_and_the_newest_revision(authority):
    start = time.time()
    device = authority.enrol()
    first = device.check_in().must_be("granted")
    assert start - 1 <= first.signed_in_at <= first.time <= time.time()
    assert (first.account, first.window, first.revision, json.loads(first.policy)) == ("alice", 14 * DAY, 0, CHEAP)

    authority.set_policy(maxOfflineAge="90s")
    authority.put("alice", "mail", b"hunter2")
    second = device.check_in().must_be("granted")
    assert second.window == 90 and json.loads(second.policy)["maxOfflineAge"] == "90s"
    assert second.policy_version > first.policy_version and second.signed_in_at == first.signed_in_at
    assert second.revision == device.sync()[-1].next[1] > 0


def test_rule_21_an_unknown_device_is_refused_and_never_revoked(authority):
    stranger = Device(authority)
    assert verdicts(stranger) == {"reconnect"}
    assert "sign-in --reset" in stranger.check_in().advice
    assert authority.devices() == {}


def test_rule_21_a_revoked_device_hears_so_before_anything_else(authority):
    lost, kept = authority.enrol(), authority.enrol()
    authority.put("alice", "mail", b"hunter2")
    authority.run("device", "revoke", lost.id)
    assert verdicts(lost) == {"revoked"}
    lost.ask("sync", b"no body that opens").must_be("revoked")
    lost.sign_in("alice", *authority.credentials("alice")).must_be("revoked")
    kept.sync()
    assert kept.records == {"mail": {"password": b"hunter2"}}
    assert {name: row["revoked"] for name, row in authority.devices().items()} == {lost.id: True, kept.id: False}


def test_disabling_an_account_revokes_its_every_device_for_good(authority):
    first, second, bobs = authority.enrol(), authority.enrol(), authority.enrol("bob")
    authority.run("user", "disable", "alice")
    assert verdicts(first) == verdicts(second) == {"revoked"}
    assert verdicts(bobs) == {"granted"}
    authority.run("user", "enable", "alice")
    assert verdicts(first) == {"revoked"} and authority.devices()[second.id]["revoked"]
    authority.enrol().check_in().must_be("granted")


def test_a_device_can_leave_and_a_revocation_outlives_the_server(authority):
    leaving, staying = authority.enrol(), authority.enrol()
    leaving.ask("leave").must_be("revoked")
    authority.restart()
    assert (leaving.check_in().verdict, staying.check_in().verdict) == ("revoked", "granted")


def test_data_is_refused_while_a_sign_in_is_overdue(idle_authority):
    authority, calendar = idle_authority, idle_authority.fake_time()
    authority.set_policy(signInEvery="1d")
    authority.serve()
    device = authority.enrol()
    calendar.turn(DAY + 1)
    overdue = device.check_in().must_be("granted")
    assert overdue.time - overdue.signed_in_at > DAY
    assert {ask(device).verdict for ask in DATA_REQUESTS.values()} == {"reconnect"}
    renewed = device.sign_in("alice", *authority.credentials("alice"), enrol=False).must_be("granted")
    assert renewed.signed_in_at >= overdue.time
    assert verdicts(device) == {"granted"}


def test_it_serves_tls_with_the_given_certificate_and_nothing_else_there(idle_authority, tmp_path):
    certificates = Certificates(tmp_path / "tls")
    server = idle_authority.serve(*certificates.options)
    assert server.url.startswith("https://")
    device = idle_authority.enrol(tls=ssl.create_default_context(cafile=certificates.ca))
    assert verdicts(device) == {"granted"}
    with pytest.raises((OSError, http.client.HTTPException)):
        exchange(server.url.replace("https", "http"), "GET", "/healthz")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_before_version_1_2_is_refused(idle_authority, tmp_path):
    certificates = Certificates(tmp_path / "tls")
    server = idle_authority.serve(*certificates.options)
    old = ssl.create_default_context(cafile=certificates.ca)
    old.set_ciphers("ALL:@SECLEVEL=0")
    old.minimum_version, old.maximum_version = ssl.TLSVersion.TLSv1, ssl.TLSVersion.TLSv1_1
    with pytest.raises((ssl.SSLError, ConnectionError)):
        exchange(server.url, "GET", "/healthz", tls=old)
