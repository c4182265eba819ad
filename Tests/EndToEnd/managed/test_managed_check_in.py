"""Check-ins and revocation, over a network that cannot be trusted."""

import contextlib
import json
import os
import subprocess

import pytest
from nacl.signing import SigningKey

from EndToEnd.authority.authority_device import BINARY, Petition, counted, i64
from EndToEnd.authority.authority_rig import DAY, Certificates
from EndToEnd.managed.managed_rig import URL, joining
from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE, finish, need_root, wait_until
from EndToEnd.support.loopback_web import Proxy
from EndToEnd.support.machine_bus import Bus

PORTAL = b"<!doctype html><title>Guest network</title><h1>\x1b[2JYour access is revoked</h1>"


def false_answers(authority, network):
    """Ways to answer a check-in, by name. The network must have carried one already."""
    earlier = next(answer for endpoint, _, answer in network.traffic if endpoint == "check-in")
    sibling, revoked, forger = authority.enrol(), authority.enrol("bob"), SigningKey.generate()
    authority.run("device", "revoke", revoked.id)
    now = int(authority.now() * 1000)
    grant = counted("granted", "alice") + i64(now, now, 14 * DAY * 1000, 1 << 62) + counted("{}") + i64(0)

    def answer_to(device, request):
        petition = device.petition("check-in")
        petition.nonce = Petition.parse(request).nonce
        return 200, BINARY, device.send(petition).raw

    def altered(request, alter):
        return 200, BINARY, alter(network.forward("check-in", request)[2])

    def error(status):
        body = json.dumps({"error": {"code": "unenrolled", "message": "revoked", "hint": "revoked"}})
        return lambda _: (status, "application/json", body.encode())

    return {
        "a replay": lambda _: earlier,
        "a forged grant": lambda request: (200, BINARY, Petition.parse(request).answered(forger, grant)),
        "a forged revocation": lambda request: (
            200,
            BINARY,
            Petition.parse(request).answered(forger, counted("revoked")),
        ),
        "another device's grant, for this nonce": lambda request: answer_to(sibling, request),
        "another device's revocation, for this nonce": lambda request: answer_to(revoked, request),
        "a grant made into a revocation": lambda request: altered(request, lambda a: a.replace(b"granted", b"revoked")),
        "a grant cut short": lambda request: altered(request, lambda answer: answer[:-1]),
        "a grant with more after it": lambda request: altered(request, lambda answer: answer + b"\0"),
        "the request itself": lambda request: (200, BINARY, counted(request)),
        "nothing": lambda _: (200, BINARY, b""),
        "a flood": lambda _: (200, BINARY, bytes(8 << 20)),
        "a portal's page": lambda _: (200, "text/html", PORTAL),
        "a portal's redirect": lambda _: (307, "text/html", PORTAL, ("Location", f"{authority.url}/v1/check-in")),
        **{f"status {status}": error(status) for status in [401, 403, 404, 410, 500, 503, 511]},
    }


@pytest.mark.parametrize("state", ["unlocked", "stale"])
def test_rule_21_no_false_answer_renews_or_revokes(laptop, authority, network, state):
    laptop.join().run("check-in")
    answers = false_answers(authority, network)
    network.disconnect()
    if state == "stale":
        laptop.clocks.sleep(14 * DAY)

    def standing():
        return [laptop.status()[key] for key in ["state", "lastChecked", "expiresAt"]]

    before = standing()
    assert before[0] == state
    for name, answer in answers.items():
        network.meddle = lambda _, request, answer=answer: answer(request)
        result = laptop.run("check-in", status=None)
        assert (result.returncode, standing()) == (7, before), name
        assert b"revoked" not in result.stderr and b"\x1b" not in result.stderr, name
    network.connect()
    laptop.run("check-in")
    laptop.expect_usable()


def test_rule_21_an_older_policy_renews_nothing_and_revokes_nothing(laptop, authority, network):
    laptop.join()
    authority.run("backup", backup := authority.scratch / "backup")
    authority.set_policy(maxOfflineAge="1d")
    laptop.run("check-in")
    authority.restore(backup)
    laptop.clocks.sleep(DAY)
    assert "older policy" in laptop.fails("refused", "check-in")["message"]
    laptop.expect_stale("offline")
    authority.set_policy(maxOfflineAge="1d")
    laptop.expect_a_check_in_to_mend_it()


@pytest.mark.parametrize("command", [["check-in"], ["sync"], ["put", "mail"]], ids=" ".join)
def test_rule_9_revocation_while_unlocked_drops_the_keys_and_erases_the_vault(laptop, authority, command):
    authority.put_document("alice", "scan", b"a scan")
    with laptop.join().viewing("scan") as viewer:
        authority.run("user", "disable", "alice")
        assert "revoked" in laptop.fails("unenrolled", *command, input=b"late")["message"]
        assert viewer.wait(PATIENCE) == 0
    assert laptop.files("device") == {}
    assert sum(map(len, laptop.files("vaults").values())) < 512
    laptop.run("agent", "stop")
    status = laptop.status()
    assert status["state"] == "unenrolled" and "revoked" in status["reason"] and status["factors"] == []
    laptop.fails("unenrolled", "unlock", secret=PASSWORD)
    laptop.fails("unenrolled", "fill", URL)

    authority.run("user", "enable", "alice")
    laptop.sign_in()
    assert laptop.get("mail") == b"alice's secret" and laptop.status()["reason"] is None


def test_the_agent_checks_in_at_its_start_and_again_after_a_failure(laptop, authority, network):
    laptop.join()
    network.disconnect()
    asked = len(network.endpoints)
    laptop.clocks.sleep(14 * DAY)
    wait_until(lambda: len(network.endpoints) > asked)
    assert laptop.state() == "stale"
    network.connect()
    wait_until(lambda: laptop.state() == "locked")

    authority.run("user", "disable", "alice")
    laptop.clocks.start()
    wait_until(lambda: laptop.files("device") == {})


@pytest.mark.slow
def test_the_agent_checks_in_at_a_quarter_of_the_window_and_fetches_what_is_new(laptop, authority):
    laptop.join(maxOfflineAge="12s")
    authority.put("alice", "note", b"new")
    wait_until(lambda: laptop.names() == ["mail", "note"])


def test_the_agent_checks_in_on_resume(laptop, authority):
    with contextlib.ExitStack() as stack:
        bus = Bus(laptop)
        stack.callback(bus.stop)
        bus.start()
        bus.start_logind()
        laptop.join()
        bus.await_agent()
        bus.prepare_for_sleep(True)
        wait_until(lambda: laptop.state() == "locked")
        authority.run("user", "disable", "alice")
        bus.prepare_for_sleep(False)
        wait_until(lambda: laptop.files("device") == {})


def test_rule_18_an_authority_that_hangs_holds_up_no_unlock_read_or_lock(laptop, network):
    laptop.join()
    network.hang()
    asked = len(network.endpoints)
    check_in, sync = laptop.start("check-in"), laptop.start("sync")
    wait_until(lambda: {"check-in", "sync"} <= set(network.endpoints[asked:]))
    laptop.expect_usable()
    assert sync.poll() is None
    laptop.run("lock")
    assert finish(sync).returncode != 0
    laptop.expect_usable()
    assert check_in.poll() is None
    laptop.run("agent", "stop")
    assert finish(check_in).returncode != 0


def test_a_certificate_must_be_trusted_and_name_the_server(laptop, authority, tmp_path):
    ours, misnamed = Certificates(tmp_path / "ours"), Certificates(tmp_path / "misnamed", "DNS:other.test")
    credentials = authority.credentials("alice")
    for served, trusted in [(ours, None), (ours, misnamed), (misnamed, misnamed)]:
        authority.restart(*served.options)
        laptop.environment |= {"SSL_CERT_FILE": trusted.ca} if trusted else {}
        error = laptop.fails("unavailable", *joining(authority.url, authority), secret=credentials)
        assert "certificate" in error["message"]
        laptop.run("agent", "stop")
    authority.restart(*ours.options)
    laptop.environment["SSL_CERT_FILE"] = ours.ca
    laptop.run(*joining(authority.url, authority), secret=credentials)
    assert laptop.get("mail") == b"alice's secret"


def test_the_systems_proxy_is_used_unless_the_host_is_exempt(laptop, authority, tmp_path):
    certificates = Certificates(tmp_path / "tls")
    server = authority.serve(*certificates.options)
    with contextlib.closing(Proxy(server.port)) as proxy:
        laptop.environment |= {"SSL_CERT_FILE": certificates.ca, "https_proxy": proxy.url}
        laptop.run(*joining(server.url, authority), secret=authority.credentials("alice"))
        assert set(proxy.targets) == {f"127.0.0.1:{server.port}"}
        laptop.run("agent", "stop")
        proxy.targets.clear()
        laptop.environment["no_proxy"] = "127.0.0.1"
        laptop.run("check-in")
        assert proxy.targets == []


def test_plain_http_is_spoken_on_loopback_only(home, model_authority):
    need_root("have a network of its own")
    # Should the guard fail, the agent has no network to send anything on.
    with subprocess.Popen(["unshare", "--net", RELEASE / "mortised"], env=home.environment) as agent:
        try:
            wait_until(home.agent_pid)
            for url in ["http://authority.test", "http://127.0.0.1@authority.test", "ftp://127.0.0.1", os.devnull]:
                home.fails("badInput", *joining(url, model_authority), secret=[PASSWORD, "000000"])
        finally:
            agent.kill()


@pytest.mark.parametrize("first", [None, "check-in", "sync", "put"])
@pytest.mark.parametrize("is_in_step", [True, False])
def test_a_reset_after_a_restore_erases_no_only_copy_even_after_later_writes(laptop, authority, is_in_step, first):
    laptop.join()
    if not is_in_step:
        # The device's own write then lies above a change that it has not fetched.
        authority.put("alice", "unseen", b"kept")
    backup = authority.scratch / "backup"
    authority.run("backup", backup)
    laptop.run("put", "only", input=b"the only copy")
    authority.restore(backup)
    authority.put("alice", "later", b"a later write")
    if first == "check-in":
        laptop.run("check-in")
    elif first:
        assert (
            "lost" in laptop.fails("failed", *{"sync": ["sync"], "put": ["put", "new"]}[first], input=b"x")["message"]
        )
    laptop.run("lock")

    credentials = authority.credentials("alice")
    assert "--yes" in laptop.fails("failed", "sign-in", "--reset", secret=credentials)["hint"]
    assert "only copy" in laptop.status()["reason"]
    laptop.unlock()
    assert laptop.get("only") == b"the only copy"
    laptop.run("sign-in", "--reset", "--yes", secret=credentials)
    assert "later" in laptop.names() and "only" not in laptop.names()


@pytest.mark.slow
def test_a_reset_to_another_authority_takes_a_yes_if_the_former_is_gone(laptop, network, new_authority):
    laptop.join()
    network.disconnect()
    other = new_authority().init().populate()
    other.serve()
    moving, credentials = ["sign-in", "--reset", *joining(other.url, other)[1:]], other.credentials("alice")
    assert "only copy" in laptop.fails("failed", *moving, secret=credentials)["message"]
    laptop.run(*moving, "--yes", secret=credentials)
