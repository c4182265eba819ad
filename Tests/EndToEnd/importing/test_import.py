"""An import adds all or nothing, replaces nothing, and adds nothing twice."""

import contextlib
import json
import random
import resource
import sqlite3
import subprocess
import unicodedata

import pytest

from EndToEnd.importing.import_samples import counts, records, table, take
from EndToEnd.support.harness import PATIENCE, need_root, reopen, wait_until
from EndToEnd.support.leak_search import SIZES, found, memory
from EndToEnd.support.login_machine import Machine
from EndToEnd.support.system_agent_rig import start
from EndToEnd.tools.fill_rig import offered

MEBIBYTE = 1 << 20


def logins(*rows):
    return table([["title", "password"], *rows])


def many(count):
    return logins(*((f"site {number}", f"{number:0200}") for number in range(count)))


def passwords(vault):
    return {name: fields["password"] for name, fields in records(vault).items()}


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_export_then_import_gives_back_every_record_byte_for_byte(vault, new_home, seed):
    chance = random.Random(seed)
    pieces = ["a", "B", " ", "/", ".", " (2)", '"', "\\", ",", "é", "e\u0301", "🔑", "\u2028", "\ufeff", "base64"]
    pieces += ["name", "fields", "items", "url", "password"]

    def name():
        text = unicodedata.normalize("NFC", "".join(chance.choices(pieces, k=chance.randint(1, 3))))
        return text + "x" * (1024 - len(text.encode())) if chance.random() < 0.1 else text

    def value():
        text = "".join(chance.choices([*pieces, "\r\n", "\n", "\0", "\x1b", "\x7f", "\x85"], k=chance.randrange(9)))
        return chance.choice([b"", b"same", text.encode(), chance.randbytes(chance.randrange(40))])

    names = [name() for _ in range(40)]
    stored = {(chance.choice(names), name()): value() for _ in range(100)}
    stored |= {("twin", "password"): b"same", ("twin (2)", "password"): b"same"}
    stored |= {("large", "binary"): chance.randbytes(MEBIBYTE), ("large", "escaped"): bytes(MEBIBYTE)}
    for (record, field), contents in stored.items():
        vault.run("put", "--allow-empty", "--", record, field, input=contents)
    exported = vault.run("export", "--with", "recovery", secret=vault.recovery_key).stdout

    copy = new_home()
    copy.recovery_key = copy.init()
    count = len({record for record, _ in stored})
    assert counts(copy.json("import", "-", input=exported)) == (count, 0, 0, 0)
    assert {
        (record, field): contents if isinstance(contents, bytes) else contents.encode()
        for record, fields in records(copy).items()
        for field, contents in fields.items()
    } == stored
    assert counts(vault.json("import", "-", input=exported)) == (0, 0, count, 0)


def test_a_file_without_records_is_refused(vault):
    for file, words in [
        ("", "is empty"),
        (logins(), "no records"),
        ('{"encrypted": false, "items": []}', "no records"),
    ]:
        assert words in vault.fails("badInput", "import", "-", input=file.encode())["message"]


def test_a_binary_file_is_called_that(vault):
    for file in [random.Random(1).randbytes(5000), bytes(5000), (vault.programs / "pam_mortise.so").read_bytes()]:
        assert "is not text" in vault.fails("badInput", "import", "-", input=file)["message"]


def test_what_the_other_manager_would_not_fill_is_kept_and_is_not_filled(vault):
    groups = {"live": "Root/Work/Recycle Bin", "deleted": "Root/Recycle Bin/Old", "gelöscht": "Meine/Papierkorb"}
    rows = [[group, title, "me", "secret", "https://a.example"] for title, group in groups.items()]
    assert "In 2 records" in take(vault, table([["Group", "Title", "Username", "Password", "URL"], *rows]))["notes"][0]
    uris = [{"uri": "androidapp://b"}, {"match": 5, "uri": "https://a.example"}, {"uri": "b.example", "match": 0}]
    items = [
        {"name": "app", "login": {"uris": uris, "password": "5"}, "deletedDate": None},
        {"login": {"uris": [{"uri": "https://b.example"}]}, "deletedDate": "2024-01-02T03:04:05.000Z"},
    ]
    take(vault, json.dumps({"encrypted": False, "items": items}))
    assert offered(vault, "https://a.example") == ["Work/Recycle Bin/live"]
    assert offered(vault, "https://b.example") == ["app"]
    kept = {name: fields["unfilled url"] for name, fields in records(vault).items() if "unfilled url" in fields}
    assert kept == {"b.example": "https://b.example"} | dict.fromkeys(
        ["Recycle Bin/Old/deleted", "Meine/Papierkorb/gelöscht", "app"], "https://a.example"
    )


def test_a_clash_gets_another_name_and_a_second_import_adds_nothing(vault):
    for name in ("mail", "mail (3)"):
        vault.run("put", name, input=b"mine")
    rows = [("mail", "1"), ("mail", "2"), ("mail", "1"), ("mail (2)", "3"), ("shop", "4"), ("shop", "5")]
    rows += [("mail", "mine")]
    report = take(vault, logins(*rows))
    assert counts(report) == (5, 3, 1, 1)
    assert report["renamings"] == [
        {"line": 2, "name": "mail (4)"},
        {"line": 3, "name": "mail (5)"},
        {"line": 7, "name": "shop (2)"},
    ]
    vault.run("rotate", "--with", "recovery", secret=vault.recovery_key)
    for order in (rows, rows[::-1]):
        assert counts(take(vault, logins(*order))) == (0, 0, 6, 1)
    assert passwords(vault) == {
        "mail": "mine",
        "mail (2)": "3",
        "mail (3)": "mine",
        "mail (4)": "1",
        "mail (5)": "2",
        "shop": "4",
        "shop (2)": "5",
    }


def test_any_series_of_imports_loses_nothing_and_repeats_nothing(vault):
    chance = random.Random(3)
    titles = ["a", "a (2)", "a (3)", "a (2) (2)", "é", "e\u0301", "é" * 512, "é" * 511 + "x", "é" * 600, "a\nb", "a b"]
    before = {}
    for round in range(8):
        rows = [(chance.choice(titles), f"{chance.randrange(round + 2)}") for _ in range(12)]
        added, _, present, repeated = counts(take(vault, logins(*rows)))
        assert added + present + repeated == len(rows)
        assert take(vault, logins(*rows))["added"] == 0
        now = records(vault)
        assert len(now) == len(before) + added and all(now[name] == before[name] for name in before)
        for title, password in rows:
            title = unicodedata.normalize("NFC", title)
            assert any(
                fields["password"] == password
                and title in (name, name.rpartition(" (")[0], fields.get("original name"))
                for name, fields in now.items()
            )
        before = now


def test_a_title_that_cannot_be_a_name_is_mended_and_kept(vault):
    long = "é" * 600
    file = logins(("a\x1b[2J\nb", "1"), (long, "2"), (long + "!", "3"), ("", "4"), ("c\u202ed", "5"), ("c\u202ed", "6"))
    shown = vault.run("import", vault.file(file)).stderr.decode()
    assert "line 2: a [2J b" in shown and not {"\x1b", "\u202e"} & set(shown)
    assert records(vault) == {
        "a [2J b": {"password": "1", "original name": "a\x1b[2J\nb"},
        "é" * 504: {"password": "2", "original name": long},
        "é" * 504 + " (2)": {"password": "3", "original name": long + "!"},
        "untitled": {"password": "4"},
        "c\u202ed": {"password": "5"},
        "c\u202ed (2)": {"password": "6"},
    }


def test_many_rows_may_share_one_title(vault):
    file = logins(*(("same", number) for number in range(20_000)))
    report = take(vault, file)
    assert counts(report) == (20_000, 19_999, 0, 0) and len(report["renamings"]) == 100
    assert vault.get("same (20000)") == b"19999"
    assert counts(take(vault, file)) == (0, 0, 20_000, 0)


def test_a_dry_run_reports_what_the_import_then_does_and_writes_nothing(vault):
    vault.run("put", "mail", input=b"mine")
    file, before = logins(("mail", "1"), ("mail", "mine"), ("shop", "2")), vault.files("vaults")
    report = take(vault, file, "--dry-run")
    result = vault.run("import", "-", "--dry-run", input=file.encode())
    assert result.stdout == b"" and b"Would import 2 records" in result.stderr
    assert vault.files("vaults") == before
    assert report["dryRun"] and take(vault, file) == report | {"dryRun": False}


def test_a_locked_vault_imports_nothing(vault):
    vault.run("lock")
    vault.fails("inputNeeded", "import", vault.file(many(1)))


def test_a_slow_upload_holds_nobody_up_and_a_lock_ends_it(vault):
    with vault.start("import", "-", stdin=subprocess.PIPE) as command:
        # More than a pipe holds, so the agent has the start of it.
        command.stdin.write(many(2000).encode())
        command.stdin.flush()
        vault.run("put", "mail", input=b"mine")
        vault.run("lock")
        assert command.wait(PATIENCE) == 9
    assert passwords(vault) == {"mail": "mine"}


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["lock", "kill the command", "kill the agent"])
def test_rule_7_an_import_that_is_cut_short_while_it_writes_adds_nothing(vault, ending):
    vault.run("put", "mail", input=b"mine")
    size, next_file = vault.database.stat().st_size, vault.database.with_suffix(".db.new")
    with vault.start("import", vault.file(many(120_000))) as command:
        wait_until(lambda: next_file.exists() and next_file.stat().st_size > size + MEBIBYTE)
        if ending == "lock":
            vault.run("lock")
        elif ending == "kill the command":
            command.kill()
        else:
            vault.kill_agent()
        assert command.wait(PATIENCE) != 0
    reopen(vault)
    assert passwords(vault) == {"mail": "mine"}


def test_rule_7_an_import_that_fills_the_disk_adds_nothing(vault):
    vault.run("put", "mail", input=b"mine")
    resource.prlimit(vault.agent_pid(), resource.RLIMIT_FSIZE, (MEBIBYTE, MEBIBYTE))
    # The first fails as it commits, and the second, which is more than SQLite caches, on the way there.
    for rows in (5, 50):
        file = logins(*((number, "x" * MEBIBYTE) for number in range(rows)))
        assert "disk is full" in vault.fails("failed", "import", vault.file(file))["message"]
    assert passwords(vault) == {"mail": "mine"}


@pytest.mark.slow
def test_an_import_is_no_way_round_the_system_agents_quotas(home):
    machine = Machine(home)
    try:
        start(machine, vaultMiB=1, records=10)
        alice = machine.alice
        alice.init()
        for code, file, words in [
            ("failed", many(11).encode(), "10 records"),
            ("failed", logins(("large", "x" * MEBIBYTE)).encode(), "1 MiB"),
            ("badInput", bytes(64 * MEBIBYTE + 1), "64 MiB"),
        ]:
            assert words in alice.fails(code, "import", "-", input=file)["message"]
        assert alice.run("ls").stdout == b""
        assert alice.json("import", "-", input=many(10).encode())["added"] == 10
    finally:
        machine.stop_agent()


def test_no_two_imported_ciphertexts_share_a_nonce(vault):
    take(vault, many(1000))
    vault.run("agent", "stop")
    with contextlib.closing(sqlite3.connect(vault.database)) as database:
        query = "SELECT name FROM records UNION ALL SELECT key FROM records UNION ALL SELECT value FROM fields"
        nonces = [sealed[:24] for (sealed,) in database.execute(query)]
    assert len({nonce[start : start + 8] for nonce in nonces for start in (0, 8, 16)}) == 3 * 3000


@pytest.mark.parametrize("size", SIZES)
def test_rule_6_nothing_imported_is_left_in_a_file_or_a_locked_agent(vault, size):
    need_root("read the agent's memory")
    name, field, value = (SIZES[size][part] for part in ("name", "field", "value"))
    rows = table([["title", field, "password"], [name, value, value], [name, value, "other"]])
    line = f'{{"name": "{name}", "fields": {{"{field}": "{value}"}}}}'
    for file, status in [(rows, 0), (rows.encode("utf-16"), 0), (rows + '"', 2), (line, 0)]:
        vault.run("import", vault.file(file), status=status)
    vault.run("lock")
    secrets = {"name": name, "field": field, "stored field": field.lower(), "value": value}
    secrets = {part: text.encode() for part, text in secrets.items()} | {"wide value": value.encode("utf-16-le")}
    assert not found(secrets, memory(vault.agent_pid()) | vault.files())
