"""Metrics, the audit log's size, removing an account, and the room that an account may take."""

import contextlib
import os
import re
import sqlite3
import subprocess
import urllib.request
from datetime import UTC, datetime

from EndToEnd.authority.authority_device import PAGE, Device, exchange, record
from EndToEnd.authority.authority_rig import DAY, UNPACKED
from EndToEnd.authority.test_authority_sso import sign_in
from EndToEnd.support.harness import PATIENCE, ROOT


def metrics(server):
    [url] = re.findall(r"Metrics are at (\S+)", server.log.read_text())
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE) as response:
        return response.read().decode()


def events(authority, *options):
    return [entry["event"] for entry in authority.json("log", *options)["events"]]


def test_metrics_pass_promtool_count_truly_and_name_nobody(authority):
    server = authority.serve("--metrics-listen", "127.0.0.1:0")
    authority.add_group('eng"} 1', "alice")
    device, lost = authority.enrol(), authority.enrol("bob")
    authority.run("device", "revoke", lost.id)
    authority.rotate_key()
    for _ in range(3):
        device.check_in()
    Device(authority).check_in().must_be("reconnect")
    page = metrics(server)
    subprocess.run([UNPACKED / "usr/bin/promtool", "check", "metrics"], input=page.encode(), check=True)
    values = dict(line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#"))
    assert all(name.startswith("mortise_") for name in values)
    assert not any(name in page for name in ["alice", "bob", 'eng"', device.id, "laptop"])
    expected = {
        "healthy": "1",
        'requests_total{endpoint="check-in",status="200"}': "3",
        'requests_total{endpoint="check-in",status="403"}': "1",
        'request_duration_seconds_count{endpoint="check-in"}': "4",
        'devices{state="active"}': "1",
        'devices{state="revoked"}': "1",
        "devices_on_old_key": "1",
        'devices_not_seen{time="7d"}': "0",
        'accounts{state="enabled"}': "2",
        "groups": "1",
    }
    assert {name: values["mortise_" + name] for name in expected} == expected
    assert exchange(server.url, "GET", "/metrics")[0] == 404


def test_the_guides_alerts_are_valid_and_name_metrics_that_exist(idle_authority):
    [rules] = re.findall(r"```yaml\n(groups:.*?)```", (ROOT / "docs/authority.md").read_text(), re.S)
    subprocess.run([UNPACKED / "usr/bin/promtool", "check", "rules", idle_authority.file(rules)], check=True)
    served = set(re.findall(r"# TYPE (\w+)", metrics(idle_authority.serve("--metrics-listen", "127.0.0.1:0"))))
    assert set(re.findall(r"mortise_\w+", rules)) <= served
    assert set(re.findall(r"^\| `(mortise_\w+)", (ROOT / "docs/authority.md").read_text(), re.M)) == served


def test_the_log_is_read_from_a_time_and_trimmed_up_to_one(authority):
    calendar = authority.fake_time()
    calendar.turn(10 * DAY)
    authority.run("user", "disable", "bob")
    calendar.turn(DAY)
    middle = datetime.fromtimestamp(authority.now() - 5 * DAY, UTC)
    for time in ["7d", middle.date().isoformat(), middle.isoformat()]:
        assert events(authority, "--since", time) == ["account disabled"]
    assert events(authority, "--since", "1h") == [] and len(events(authority)) > 1
    authority.run("log", "trim", "--before", "7d")
    assert events(authority) == ["account disabled", "log trimmed"]


def test_devices_are_listed_by_when_they_were_last_seen(idle_authority):
    calendar = idle_authority.fake_time()
    idle_authority.serve()
    away, present = idle_authority.enrol(), idle_authority.enrol("bob")
    calendar.turn(8 * DAY)
    present.check_in()
    [listed] = idle_authority.devices("--not-seen", "7d").values()
    assert (listed["id"], listed["version"], listed["deviceKey"], listed["factors"]) == (away.id, "0.1.0", None, None)


def test_strangers_failed_sign_ins_take_a_bounded_part_of_the_log(authority, mock_provider):
    authority.restart(*mock_provider.options)
    sign_in(authority, "bob").must_be("wrongSecret")
    for number in range(230):
        stranger = Device(authority, source=f"127.0.0.{2 + number // 25}")
        stranger.redeem(f"nobody{number}", b"no ticket").must_be("wrongSecret")
    failures = [entry["account"] for entry in authority.json("log")["events"] if entry["event"] == "sign-in failed"]
    assert failures == ["bob", *(f"nobody{number}" for number in range(30, 230))]


def test_a_removed_account_leaves_nothing_but_its_revocations(authority):
    authority.put("bob", "mail", b"bob's")
    authority.add_group("eng", "alice")
    for value in [b"former", b"present"]:
        authority.put("alice", "mail", value)
        authority.put_document("alice", "scan", value)
    device = authority.enrol()
    device.upload(b"unfinished")
    authority.run("user", "rm", "alice", "--yes")
    assert [user["name"] for user in authority.json("user", "list")["users"]] == ["bob"]
    assert authority.json("group", "list")["groups"][0]["members"] == []
    assert events(authority, "--account", "alice")[-1] == "account removed"
    assert authority.devices()[device.id]["account"] == "alice"

    authority.add_user("alice")
    device.check_in().must_be("revoked")
    successor = authority.enrol()
    successor.sync()
    assert successor.records == successor.documents == {} and authority.text("record", "ls", "bob") == "mail\n"
    authority.fails("notFound", "record", "undo", "alice", "mail")


def test_a_removed_accounts_rows_are_gone(authority):
    for value in [b"former", b"present"]:
        authority.put_document("alice", "scan", value)
    authority.enrol().upload(b"unfinished")
    authority.run("user", "rm", "alice", "--yes")
    with contextlib.closing(sqlite3.connect(authority.data / "authority.db")) as database:
        for table in ["items", "versions", "uploads", "parts", "heads"]:
            assert database.execute(f"SELECT * FROM {table}").fetchall() == []


def test_an_account_grows_only_to_its_quota_and_can_always_shrink(authority):
    authority.restart("--account-quota", "2")
    device = authority.enrol()
    device.put_document("first", bytes(PAGE + PAGE // 2)).must_be("granted")
    assert "2 MiB" in device.upload_part(os.urandom(16), 0, bytes(PAGE)).must_be("refused").message
    device.write(record("large", password=bytes(PAGE))).must_be("refused")
    authority.enrol("bob").put_document("first", bytes(PAGE)).must_be("granted")
    authority.run("doc", "rm", "alice", "first")
    authority.run("doc", "purge", "alice", "first")
    device.put_document("second", bytes(PAGE)).must_be("granted")
    device.upload(bytes(PAGE - 100))
    device.write(record("small", password=bytes(1000))).must_be("refused")


def test_the_schemas_page_has_every_table_and_column(idle_authority):
    sections = re.findall(
        r"^### `(\w+)`\n(.*?)(?=^#|\Z)", (ROOT / "docs/authority-database.md").read_text(), re.S | re.M
    )
    described = {
        table: {name for cell in re.findall(r"^\| (`.*?) \|", text, re.M) for name in re.findall(r"`(\w+)`", cell)}
        for table, text in sections
    }
    with contextlib.closing(sqlite3.connect(idle_authority.data / "authority.db")) as database:
        tables = [name for [name] in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        assert described == {
            table: {row[1] for row in database.execute(f"PRAGMA table_info({table})")} for table in tables
        }
