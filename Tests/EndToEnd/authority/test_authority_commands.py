"""`mortise-authority` as its administrator uses it."""

import contextlib
import io
import json
import re
import resource
import sqlite3
import stat
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pexpect
import pytest

from EndToEnd.authority.authority_device import Device, record
from EndToEnd.authority.authority_rig import Account, Certificates
from EndToEnd.support.harness import CHEAP, PASSWORD, PATIENCE, need_root, wait_until


def test_init_prints_the_key_alone_keeps_its_files_private_and_runs_once(new_authority):
    authority = new_authority()
    assert "init" in authority.run("device", "list", status=None).stderr.decode()
    assert not authority.data.exists()
    printed = authority.text("init")
    assert re.fullmatch(r"[0-9a-f]{64}\n", printed)
    authority.fails("failed", "init")
    assert authority.text("key") == printed != new_authority().text("init")
    authority.serve()
    for path in [authority.data, *authority.files()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert json.loads(authority.text("policy", "show")).get("maxOfflineAge", "14d") == "14d"


def test_mistakes_get_their_exit_status_and_change_nothing(idle_authority):
    authority, file = idle_authority, idle_authority.file
    authority.put("alice", "mail", b"hunter2")
    listings = [["user", "list"], ["policy", "show"], ["record", "ls", "alice"], ["doc", "ls", "alice"]]
    before = [authority.text(*listing) for listing in listings]
    for code, named, *arguments in [
        ("badInput", "frobnicate", "frobnicate"),
        ("badInput", "--frob", "device", "list", "--frob"),
        ("badInput", "", "user", "disable"),
        ("badInput", "", "user", "add", "a\nb", "--new-secret-file", file(PASSWORD)),
        ("badInput", "missing", "user", "add", "carol", "--new-secret-file", authority.scratch / "missing"),
        ("inputNeeded", "", "user", "add", "carol"),
        ("refused", "8", "user", "add", "carol", "--new-secret-file", file("short\n")),
        ("failed", "alice", "user", "add", "alice", "--new-secret-file", file(PASSWORD)),
        ("notFound", "carol", "user", "disable", "carol"),
        ("notFound", "carol", "user", "totp", "carol"),
        ("notFound", "carol", "record", "put", "carol", "mail", "--allow-empty"),
        ("notFound", "carol", "doc", "put", "carol", "scan", file("a scan")),
        ("badInput", "--allow-empty", "record", "put", "alice", "mail"),
        ("badInput", "--allow-empty", "doc", "put", "alice", "scan"),
        ("badInput", "--allow-empty", "doc", "put", "alice", "scan", file("")),
        ("notFound", "0 former versions", "record", "undo", "alice", "mail"),
        ("notFound", "bank", "record", "history", "alice", "bank"),
        ("notFound", "bank", "record", "purge", "alice", "bank"),
        ("badInput", "--previous", "record", "undo", "alice", "mail", "--previous", "0"),
        ("badInput", "--all", "record", "purge", "alice"),
        ("badInput", "--all", "doc", "purge", "alice", "scan", "--all"),
        ("notFound", "bank", "record", "rm", "alice", "bank"),
        ("notFound", "mail", "doc", "rm", "alice", "mail"),
        ("notFound", "0123456789abcdef", "device", "revoke", "0123456789abcdef"),
        ("badInput", "missing", "doc", "put", "alice", "scan", authority.scratch / "missing"),
        ("badInput", "", "record", "import", "alice", file('{"name": "good", "fields": {"password": "x"}}\n{"name"')),
        ("badInput", "maxOflineAge", "policy", "set", file('{"maxOflineAge": "1d"}')),
        ("badInput", "maxOfflineAge", "policy", "set", file('{"maxOfflineAge": "never"}')),
        ("badInput", "", "policy", "set", file('{"unlockWith": ["pin"]}')),
        ("badInput", "", "policy", "set", file("{")),
    ]:
        assert named in authority.fails(code, *arguments), arguments
    assert [authority.text(*listing) for listing in listings] == before


def test_serve_says_why_it_cannot(authority, tmp_path):
    ours, other = Certificates(tmp_path / "ours"), Certificates(tmp_path / "other")
    for named, *options in [
        ("--tls-key", "--tls-cert", ours.certificate),
        ("missing", "--tls-cert", tmp_path / "missing", "--tls-key", ours.key),
        ("key", "--tls-cert", ours.certificate, "--tls-key", other.key),
        ("--oidc-client", "--oidc-issuer", authority.url),
    ]:
        result = authority.run("serve", "--listen", "127.0.0.1:0", *options, status=None)
        assert result.returncode in (1, 2) and named in result.stderr.decode(), result
    taken = authority.url.removeprefix("http://")
    assert "in use" in authority.run("serve", "--listen", taken, status=1).stderr.decode()
    authority.fails("badInput", "serve", "--listen", "127.0.0.1:99999")


def test_plain_http_is_served_on_loopback_only(idle_authority):
    need_root("have a network of its own")
    # Should the guard fail, it listens where there is no network.
    command = ["unshare", "--net", *idle_authority.command("serve", "--listen", "0.0.0.0:8443")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode in (2, 10) and "--tls-cert" in result.stderr


def test_it_ends_cleanly_when_asked(authority):
    authority.enrol()
    authority.servers[0].process.terminate()
    assert authority.servers[0].process.wait(PATIENCE) == 0


def test_a_password_is_asked_for_twice_and_never_shown(authority):
    program, *arguments = map(str, authority.command("user", "add", "carol"))
    child = pexpect.spawn(program, arguments, env=authority.environment, timeout=PATIENCE, encoding="utf-8")
    child.logfile_read = io.StringIO()
    for _ in range(2):
        child.expect(": $")
        child.sendline(PASSWORD)
    child.expect(pexpect.EOF)
    shown = child.logfile_read.getvalue()
    assert child.wait() == 0 and PASSWORD not in shown
    authority.accounts["carol"] = Account("carol", PASSWORD, re.search(r"otpauth://\S+", shown)[0])
    authority.enrol("carol")


def test_a_name_stays_text_in_sql_and_in_the_uri(authority):
    name = "Zoë O'Neil\"; DROP TABLE accounts; --&secret=AAAA#?%s"
    authority.add_user(name)
    authority.put(name, name, b"hunter2")
    device = authority.enrol(name)
    assert device.sync()[0].account == name == authority.devices()[device.id]["account"]
    assert device.records == {name: {"password": b"hunter2"}}


def test_the_list_of_devices_shows_each_check_in(idle_authority):
    authority, calendar = idle_authority, idle_authority.fake_time()
    authority.serve()
    device = authority.enrol()

    def last_checked():
        return datetime.fromisoformat(authority.devices()[device.id]["lastChecked"]).timestamp()

    assert abs(last_checked() - time.time()) < PATIENCE
    calendar.turn(5000)
    checked = device.check_in().time
    wait_until(lambda: abs(last_checked() - checked) <= 1)
    assert re.search(rf"{device.id} +alice", authority.text("device", "list"))


def test_listings_and_imports(authority):
    export = "name,url,username,password\nmail,https://example.org,alice,hunter2\nbank,,alice,1234\n"
    authority.run("record", "import", "alice", authority.file(export))
    authority.run("doc", "put", "alice", "scan", authority.file("a scan"))
    assert authority.text("record", "ls", "alice").split() == ["bank", "mail"]
    assert "scan" in authority.text("doc", "ls", "alice") and authority.text("record", "ls", "bob") == ""
    device = authority.enrol()
    device.sync()
    assert device.records["mail"] == {"url": b"https://example.org", "username": b"alice", "password": b"hunter2"}
    assert device.documents == {"scan": b"a scan"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_from_a_windows_editor_reaches_devices_as_utf_8(authority, encoding):
    authority.run("policy", "set", authority.file('{\r\n"maxOfflineAge": "2h"\r\n}'.encode(encoding)))
    assert json.loads(authority.enrol().check_in().policy) == CHEAP | {"maxOfflineAge": "2h"}


def test_the_audit_log_tells_who_did_what_in_order_and_holds_no_secret(authority):

    def entries():
        [listed] = json.loads(authority.text("log", "--json")).values()
        return [json.dumps(entry) for entry in listed]

    def is_logged(action, *words):
        before = entries()
        action()
        wait_until(lambda: len(entries()) > len(before))
        after = entries()
        return after[: len(before)] == before and all(word in "".join(after[len(before) :]) for word in words)

    device = Device(authority, source="127.0.0.7")
    password, code = authority.credentials("alice")
    assert is_logged(lambda: device.sign_in("alice", "a mistyped password", code), "alice", "127.0.0.7")
    assert is_logged(lambda: device.sign_in("alice", password, code), "alice", "127.0.0.7", device.id)
    assert is_logged(lambda: device.write(record("mail", password="hunter2")), "alice", device.id)
    assert is_logged(lambda: authority.put("bob", "mail", b"hunter2"), "bob")
    assert is_logged(lambda: authority.set_policy(maxOfflineAge="1d"), "policy")
    assert is_logged(lambda: authority.run("device", "revoke", device.id), "revoke", device.id)
    assert is_logged(lambda: authority.run("user", "disable", "bob"), "disable", "bob")
    shown = authority.text("log") + authority.text("log", "--json")
    assert device.id in shown and not any(secret in shown for secret in [password, "mistyped", "hunter2"])


def test_a_host_name_cannot_steer_the_administrators_terminal(authority):
    device = Device(authority)
    device.host = "laptop\x1b[2J\nforged line"
    device.sign_in("alice", *authority.credentials("alice")).must_be("granted")
    for listing in [["device", "list"], ["log"]]:
        assert not re.search("\x1b|^forged", authority.text(*listing), re.MULTILINE)


def test_a_slip_does_not_pass_in_silence(idle_authority):
    authority = idle_authority
    for command in [["device", "list"], ["log"]]:
        authority.fails("notFound", *command, "--account", "alcie")
    authority.fails("badInput", "user", "add", "alice ", "--sso")
    said = authority.run("policy", "set", authority.file('{"unlockWith": ["*", "pim"], "signIn": "sso"}')).stderr
    assert b'"pim" is not built in' in said and b"--oidc-issuer" in said


def in_database(authority, statement):
    with contextlib.closing(sqlite3.connect(authority.data / "authority.db")) as database, database:
        return database.execute(statement).fetchall()


def test_a_later_schema_is_refused_and_left_as_it_is(idle_authority):
    authority = idle_authority
    assert in_database(authority, "SELECT number FROM settings WHERE name = 'schema'") == [(2,)]
    in_database(authority, "UPDATE settings SET number = 3 WHERE name = 'schema'")
    in_database(authority, "ALTER TABLE settings DROP COLUMN value")
    before = authority.files()
    for command in [["serve", "--listen", "127.0.0.1:0"], ["user", "disable", "alice"], ["device", "list"]]:
        assert "schema 3, from a newer Mortise" in authority.fails("unavailable", *command)
    assert authority.files() == before


def test_rule_31_a_later_encoding_is_refused_by_its_name(idle_authority):
    in_database(idle_authority, "UPDATE encodings SET version = 2 WHERE name = 'part'")
    assert 'version 2 of the encoding "part"' in idle_authority.fails("unavailable", "device", "list")


def test_rule_29_a_policy_file_changes_only_the_keys_that_it_gives(idle_authority):
    def change(**keys):
        return idle_authority.run("policy", "set", idle_authority.file(json.dumps(keys))).stderr.decode()

    def shown():
        return json.loads(idle_authority.text("policy", "show"))

    change(maxOfflineAge="12h", requireHardwareKey=True)
    before = shown()
    assert change(keepVersions=5).splitlines()[1:] == ["  keepVersions: 20 -> 5"]
    assert shown() == before | {"keepVersions": 5}
    assert 'maxOfflineAge: "12h" -> "14d"' in change(maxOfflineAge=None)
    assert "No policy key has changed" in change()
    assert shown()["requireHardwareKey"] is True


def test_an_import_is_read_in_the_encoding_that_is_named(authority):
    export = authority.file("name,url,username,password\nmail,,alice,пароль\n".encode("cp1251"))
    assert "--encoding" in authority.fails("badInput", "record", "import", "alice", export)
    authority.run("record", "import", "alice", export, "--encoding", "CP1251")
    device = authority.enrol()
    device.sync()
    assert device.records["mail"]["password"].decode() == "пароль"


def test_a_document_that_is_refused_half_way_leaves_nothing(idle_authority):
    in_database(idle_authority, f"UPDATE accounts SET bytes = {(64 << 30) - (2 << 20)}")
    assert "64 GiB" in idle_authority.fails("refused", "doc", "put", "alice", "scan", input=bytes(3 << 20))
    assert in_database(idle_authority, "SELECT upload FROM parts UNION SELECT tag FROM uploads") == []
    idle_authority.put_document("alice", "scan", bytes(2 << 20))


def test_commands_go_by_the_method_that_the_latest_server_offers(idle_authority, mock_provider):
    for options, method in [(mock_provider.options, "sso"), ([], "password")]:
        idle_authority.serve(*options)
        assert json.loads(idle_authority.text("policy", "show"))["signIn"] == method
    idle_authority.fails("notFound", "record", "put", "alcie", "mail", input=b"hunter2")


def test_a_server_without_the_memory_to_check_a_password_does_not_call_it_wrong(authority):
    pid = authority.servers[0].process.pid
    Device(authority).hello()
    used = int(Path(f"/proc/{pid}/status").read_text().split("VmData:")[1].split()[0]) << 10
    resource.prlimit(pid, resource.RLIMIT_DATA, (used + (32 << 20),) * 2)
    answer = Device(authority).sign_in("alice", *authority.credentials("alice"))
    assert "no memory" in answer.must_be("unavailable").message
