"""The passkey plugin, in Chromium with virtual authenticators: through `mortise`, and alone over its pipes."""

import base64
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from EndToEnd.plugins.chromium import Chromium, Tab
from EndToEnd.plugins.passkey_rig import ANSWER, attend, post, request, url_in
from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE, error_in, wait_until

PLUGIN = RELEASE / "mortise-factor-webauthn"
ADD = ["factor", "add", "webauthn", "--option", "browser=none"]
UNLOCK = ["unlock", "--with", "webauthn"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        (pytest.fail if "CI" in os.environ else pytest.skip)("It takes Chromium to test passkeys.")
    with contextlib.closing(Chromium(tmp_path_factory.mktemp("chromium"))) as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with contextlib.closing(Tab(browser)) as tab:
        yield tab


@pytest.fixture
def vault(vault):
    (vault.path / "factors").mkdir(mode=0o700, exist_ok=True)
    shutil.copy(PLUGIN, vault.path / "factors")
    return vault


@pytest.fixture
def passkey(vault, tab):
    """The authenticator whose passkey is enrolled in `vault`, which holds a record and is locked."""
    authenticator = tab.add_authenticator()
    vault.run("put", "mail", input=b"hunter2")
    added = attend(vault, tab.visit, *ADD, secret=PASSWORD)
    assert (added.returncode, added.pages) == (0, ["done", "done"]), added
    vault.run("lock")
    return authenticator


def connect(url, address="127.0.0.1"):
    return socket.create_connection((address, urlsplit(url).port), timeout=5)


def listeners(url):
    """The addresses on which the URL's port is held, as the kernel lists them."""
    tables = [path for name in ("tcp", "tcp6") if (path := Path("/proc/net", name)).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()]
    return {row[1][:-5] for row in rows if row[3] == "0A" and row[1].endswith(f":{urlsplit(url).port:04X}")}


class Operation:
    """The plugin, run as the host runs it."""

    def __init__(self, name, state=None, browser="none", user="alice", environment=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([PLUGIN, name], env={"PATH": os.defpath} | (environment or {}), **pipes)
        lines = {"vault": b"v", "user": user.encode()}
        lines |= {"option browser": browser.encode()} if state is None else {"state": state}
        words = "".join(f"{key} {base64.b64encode(value).decode() or '-'}\n" for key, value in lines.items())
        self.process.stdin.write(f"protocol 1\n{words}go\n".encode())
        self.process.stdin.flush()

    def url(self):
        word, text = self.process.stdout.readline().split()
        assert word == b"say"
        return url_in(base64.b64decode(text).decode())

    def result(self):
        """The remaining lines, as in {"secret": …, "state": …} or {"fail absent": …}."""
        self.process.wait(PATIENCE)
        lines = [line.decode().rpartition(" ") for line in self.process.stdout.read().splitlines()]
        return {words: base64.b64decode(value) for words, _, value in lines if words}


@pytest.fixture
def run():
    with contextlib.ExitStack() as cleanup:

        def start(*arguments, **options):
            operation = Operation(*arguments, **options)
            cleanup.enter_context(operation.process)
            return operation

        yield start


def enrolled(run, **options):
    """The state of an enrolment that was answered with ANSWER."""
    operation = run("enroll", **options)
    assert post(operation.url()) == 200
    return operation.result()["state"]


@pytest.fixture
def desktop(tmp_path):
    """The environment of a Wayland session whose `systemd-run` only notes its arguments, in the file `opened`."""
    with socket.socket(socket.AF_UNIX) as compositor, contextlib.chdir(tmp_path):
        compositor.bind("wayland-0")
    program(tmp_path / "systemd-run", f'echo "$@" > {tmp_path}/opening; /bin/mv {tmp_path}/opening {tmp_path}/opened')
    return {"PATH": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.mark.slow
def test_a_passkey_unlocks_the_vault_before_and_after_a_rotation(vault, tab, passkey):
    for _ in range(2):
        assert vault.state() == "locked"
        unlocked = attend(vault, tab.visit, *UNLOCK)
        assert (unlocked.returncode, unlocked.pages) == (0, ["done"]), unlocked
        assert vault.get("mail") == b"hunter2"
        assert b"http://" not in vault.run("rotate", secret=PASSWORD).stderr
        vault.run("lock")


def test_an_authenticator_without_prf_is_refused_by_name(vault, tab):
    tab.add_authenticator(hasPrf=False)
    refused = attend(vault, tab.visit, "--json", *ADD, secret=PASSWORD)
    assert "PRF" in error_in(refused, "unavailable")["message"]
    assert refused.pages == ["failed"] and "PRF" in tab.text()
    assert "webauthn" not in vault.kinds()


@pytest.mark.slow
def test_another_authenticator_opens_nothing_and_costs_nothing(vault, browser, tab, passkey):
    with contextlib.closing(Tab(browser)) as other:
        other.add_authenticator()
        refused = attend(vault, other.visit, "--json", *UNLOCK)
    assert "no suitable passkey" in error_in(refused, "unavailable")["message"]
    assert vault.state() == "locked"
    assert attend(vault, tab.visit, *UNLOCK).returncode == 0


@pytest.mark.slow
def test_a_posted_wrong_output_opens_nothing(vault, tab, passkey):
    credential = base64.b64decode(tab.credentials(passkey)[0]["credentialId"]).hex()
    refused = attend(vault, lambda url: post(url, ANSWER | {"credential": credential}), "--json", *UNLOCK)
    assert refused.pages == [200]
    error_in(refused, "wrongSecret")
    assert vault.state() == "locked"


@pytest.mark.slow
def test_cancel_on_the_page_cancels_the_command_and_keeps_the_enrolment(vault, tab, passkey):
    cancelled = attend(vault, lambda url: tab.visit(url, "cancel"), *UNLOCK)
    assert (cancelled.returncode, cancelled.pages) == (130, ["ended"])
    assert vault.factor("webauthn")["state"] == "ready"


@pytest.mark.slow
def test_the_conformance_kit_passes(home, tab):
    tab.add_authenticator()
    checked = attend(home, tab.visit, "plugin", "check", PLUGIN, "--option", "browser=none")
    assert checked.returncode == 0, checked
    # The last page is the kit's try at enrolling the same authenticator twice.
    assert set(checked.pages[:-1]) == {"done"} and checked.pages[-1] == "failed"


@pytest.mark.parametrize(
    ("options", "assertions"),
    [({}, 0), ({"transport": "usb", "hasPrf": False, "hasHmacSecret": True}, 1)],
    ids=["at creation", "only at assertion"],
)
def test_the_secret_is_the_prf_output_for_the_stored_salt_whenever_it_is_given(run, tab, options, assertions):
    authenticator = tab.add_authenticator(**options)
    enroll = run("enroll")
    tab.open(enroll.url())
    tab.evaluate("""var asked = 0, get = navigator.credentials.get.bind(navigator.credentials);
        navigator.credentials.get = (options) => (asked++, get(options))""")
    tab.press("continue")
    assert tab.reach("done", "failed") == "done"
    assert tab.evaluate("asked") == assertions
    made = enroll.result()

    salt = list(bytes.fromhex(json.loads(made["state"])["salt"]))
    credential = list(base64.b64decode(tab.credentials(authenticator)[0]["credentialId"]))
    output = tab.evaluate(f"""get({{publicKey: {{challenge: new Uint8Array(32), userVerification: "required",
        allowCredentials: [{{type: "public-key", id: new Uint8Array({credential})}}],
        extensions: {{prf: {{eval: {{first: new Uint8Array({salt})}}}}}}}}}})
        .then((answer) => new Uint8Array(answer.getClientExtensionResults().prf.results.first).join())""")
    assert made["secret"] == bytes(map(int, output.split(",")))

    derive = run("derive", made["state"])
    assert tab.visit(derive.url()) == "done"
    assert derive.result() == {"secret": made["secret"]}


@pytest.mark.slow
def test_an_unverified_user_gets_no_secret(run, tab):
    authenticator = tab.add_authenticator()
    enroll = run("enroll")
    tab.visit(enroll.url())
    state = enroll.result()["state"]

    tab.call("WebAuthn.setResponseOverrideBits", authenticatorId=authenticator, isBadUV=True)
    derive = run("derive", state)
    assert tab.visit(derive.url()) == "failed"
    assert b"did not verify" in derive.result()["fail error"]

    tab.call("WebAuthn.setResponseOverrideBits", authenticatorId=authenticator)
    tab.call("WebAuthn.setUserVerified", authenticatorId=authenticator, isUserVerified=False)
    derive = run("derive", state)
    assert tab.visit(derive.url()) == "failed"
    assert list(derive.result()) == ["fail absent"]


def test_a_browser_without_prf_is_refused_before_a_passkey_is_made(run, tab):
    authenticator = tab.add_authenticator()
    enroll = run("enroll")
    tab.open(enroll.url())
    tab.evaluate("PublicKeyCredential.getClientCapabilities = async () => ({'extension:prf': false})")
    tab.press("continue")
    assert b"browser lacks WebAuthn's PRF" in enroll.result()["fail error"]
    assert tab.credentials(authenticator) == []


def test_the_page_names_the_user_and_expires_when_the_host_goes_away(run, tab):
    enroll = run("enroll", user='<b>"zoë" $salt')
    tab.open(url := enroll.url())
    assert 'Add a passkey\n\nMortise vault of <b>"zoë" $salt' in tab.text()
    enroll.process.stdin.close()
    assert list(enroll.result()) == ["fail cancelled"]
    tab.reach("ended")
    assert "expired" in tab.text() and "Continue" not in tab.text()
    assert not listeners(url)


def test_the_page_survives_a_reload_and_only_the_newest_tab_is_live(run, browser, tab):
    enroll = run("enroll")
    tab.open(url := enroll.url())
    with contextlib.closing(Tab(browser)) as newer:
        newer.add_authenticator()
        newer.open(url)
        tab.reach("ended")
        assert newer.visit(url) == "done"
    assert "secret" in enroll.result()


def test_the_port_is_held_on_loopback_alone_and_only_until_the_answer(run):
    enroll = run("enroll")
    url = enroll.url()
    interfaces = Path("/proc/net/if_inet6")
    has_ipv6 = interfaces.exists() and "0" * 31 + "1" in interfaces.read_text()
    assert listeners(url) == {"0100007F"} | ({"0" * 24 + "01000000"} if has_ipv6 else set())
    assert post(url) == 200
    enroll.result()
    assert not listeners(url)
    with pytest.raises(ConnectionRefusedError):
        post(url)


def test_the_page_is_confined_and_never_cached(run):
    headers = request(run("enroll").url(), Origin=None).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")


def test_a_wrong_token_host_or_origin_neither_succeeds_nor_ends_the_ceremony(run):
    enroll = run("enroll")
    used = enroll.url()
    assert post(used) == 200
    derive = run("derive", enroll.result()["state"])
    url = derive.url()
    port = urlsplit(url).port
    root = f"http://localhost:{port}"
    wrong = [ANSWER | {"output": "00" * 32}, {"refusal": "cancelled"}]

    for address in [f"{root}/", root + urlsplit(used).path, url[:-2] + "/", url + "../"]:
        assert [request(address).status, *(post(address, answer) for answer in wrong)] == [404] * 3
    hosts = [f"127.0.0.1:{port}", f"example.test:{port}", "localhost"]
    origins = ["null", "http://localhost", f"https://localhost:{port}", f"{root}0", "http://example.test"]
    for headers in [{"Host": host} for host in hosts] + [{"Origin": origin} for origin in origins]:
        assert [request(url, **headers).status, *(post(url, answer, **headers) for answer in wrong)] == [403] * 3
    assert post(url, wrong[0], Origin=None) == 403

    assert post(url) == 200
    assert derive.result() == {"secret": bytes.fromhex(ANSWER["output"])}


def test_malformed_slow_and_idle_requests_neither_end_nor_block_the_ceremony(run):
    derive = run("derive", enrolled(run))
    url = derive.url()
    changes = [{"output": "5a" * 31}, {"output": 5}, {"credential": "beef"}, {"transports": "\x1b"}]
    for answer in [[], {"refusal": "invalidated"}, {"refusal": []}, *(ANSWER | change for change in changes)]:
        assert post(url, answer) == 400
    for body in [b"", b"\xff", b"[" * 50_000]:
        assert request(url + "answer", "POST", body).status == 400
    heads = [b"Content-Length: -1", b"Content-Length: 99999999", b"Host: a\r\nHost: b", b"colonless"]
    for data in [b"\xff\r\n\r\n", b"x" * 65_537, *(b"POST / HTTP/1.1\r\n%s\r\n\r\n" % head for head in heads)]:
        with connect(url) as client:
            client.sendall(data)
            assert client.recv(12) == b"HTTP/1.1 400"
    with contextlib.ExitStack() as held:
        clients = [held.enter_context(connect(url)) for _ in range(100)]
        clients[-1].sendall(b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        assert clients[0].recv(1) == b""
        assert post(url) == 200
        assert derive.result() == {"secret": bytes.fromhex(ANSWER["output"])}


def test_an_unanswered_page_is_given_up_as_absent():
    script = f"""import sys; sys.path.insert(0, {str(PLUGIN)!r})
import ceremony, plugin
try:
    ceremony.Ceremony(plugin.Request(), "00").run(open_browser=False, timeout=0.1)
except plugin.Failure as failure:
    print(failure.reason)"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.wait(PATIENCE)
        assert process.stdout.read().endswith(b"\nabsent\n")


def test_a_damaged_state_or_a_bad_option_fails_with_no_page(run):
    state = enrolled(run)
    for damaged in [b"", state[:-1], state.replace(b"c0ffee", b"c0ffef"), state.replace(b": 1,", b": 2,")]:
        assert list(run("derive", damaged).result()) == ["fail error"]
    assert b"auto or none" in run("enroll", browser="lynx").result()["fail error"]


def test_the_probe_succeeds_only_in_a_graphical_session(run, desktop, tmp_path):
    state = enrolled(run)
    assert list(run("probe", state).result()) == ["fail absent"]
    assert run("probe", state, environment=desktop).result() == {}
    (tmp_path / "wayland-0").unlink()
    for script, result in [("exit 0", []), ("exit 3", ["fail absent"]), ("exec /bin/sleep 99", ["fail absent"])]:
        program(tmp_path / "systemctl", script)
        assert list(run("probe", state, environment=desktop).result()) == result
    assert not (tmp_path / "opened").exists()


def test_the_browser_is_opened_through_a_private_file_with_no_token_in_argv(run, tab, desktop, tmp_path):
    tab.add_authenticator()
    enroll = run("enroll", browser="auto", environment=desktop)
    url = enroll.url()
    wait_until((tmp_path / "opened").exists)
    arguments = (tmp_path / "opened").read_text()
    assert urlsplit(url).path.strip("/") not in arguments
    signpost = Path(arguments.split()[-1])
    assert signpost.stat().st_mode & 0o077 == 0
    assert tab.visit(signpost.as_uri()) == "done"
    assert "secret" in enroll.result()
    assert not signpost.exists()


def test_browser_none_is_remembered_and_a_missing_opener_is_harmless(run, desktop, tmp_path):
    derive = run("derive", enrolled(run, environment=desktop), environment=desktop)
    url = derive.url()
    assert request(url).status == 200
    assert not list(tmp_path.glob("*.html"))
    (tmp_path / "systemd-run").unlink()
    assert enrolled(run, browser="auto", environment=desktop)
