"""Reading each manager's export, however it was saved, and refusing what could be misread."""

import csv
import io
import json
import random
import zipfile

import pytest

from EndToEnd.importing.import_samples import SAMPLES, counts, records, table, take
from EndToEnd.support.harness import error_in

ROWS = [
    ["Folder", "Title", "Username", "Password", "URL", "Notes", "Member No"],
    ["Café", "Crème €", "007", " two spaces ", "https://a.example", 'a, b; c\td\n"e"\n\nf', "0012"],
    ["", "Sum", "1e5", "=1+1", "", "", ""],
    ["", "", "me", "'#\\", "https://b.example/in", "", ""],
]
RECORDS = {
    "Café/Crème €": {
        "username": "007",
        "password": " two spaces ",
        "url": "https://a.example",
        "notes": 'a, b; c\td\n"e"\n\nf',
        "member no": "0012",
    },
    "Sum": {"username": "1e5", "password": "=1+1"},
    "b.example": {"username": "me", "password": "'#\\", "url": "https://b.example/in"},
}
CLEAN = table(ROWS)
SAVED = {
    "BOM": CLEAN.encode("utf-8-sig"),
    **{name: CLEAN.encode(name) for name in ["utf-16", "utf-32"]},
    "UTF-16BE with a BOM": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "CRLF throughout": CLEAN.replace("\n", "\r\n"),
    "CRLF between rows": table(ROWS, lineterminator="\r\n"),
    "CR throughout": CLEAN.replace("\n", "\r"),
    "two CRs": table(ROWS, lineterminator="\r\r\n"),
    "semicolons": table(ROWS, delimiter=";"),
    "Excel's Unicode text": table(ROWS, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "sep=": "\ufeffsep=:\r\n" + table(ROWS, delimiter=":"),
    "all quoted": table(ROWS, quoting=csv.QUOTE_ALL),
    "upper-case headers": table([[cell.upper() for cell in ROWS[0]], *ROWS[1:]]),
    "spaces around headers": table([[f" {cell} " for cell in ROWS[0]], *ROWS[1:]]),
    "another order": table([row[::-1] for row in ROWS]),
    "a title": '"My passwords, 2024\n,,,,,,\n\nLogin,Notes\n' + CLEAN,
    "a Markdown fence": f"```csv\n{CLEAN}```\n\n",
    "blank rows": "\n" + table([ROWS[0], [], ROWS[1], [""] * 7, ["  "], *ROWS[2:], []]),
    "short rows": table([*ROWS[:2], ROWS[2][:4], ROWS[3][:5]]),
    "a trailing delimiter": table([[*row, ""] for row in ROWS]),
    "a trailing delimiter below the header": table([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "no last line ending": CLEAN[:-1],
    "DOS's end of file": CLEAN + "\x1a",
    "the header twice": table([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "decomposed names": CLEAN.replace("é", "e\u0301").replace("è", "e\u0300"),
}

START = 'title,username,password\nfine,me,"two\nlines"\n'
LINE = '{"name": "fine", "fields": {"password": "pw"}}\n'
REFUSED = {
    "an unclosed quote": (START + 'a,me,"hunter2\nb,me,pw\n', 4, "never closed"),
    "a quote that a later row closes": (START + 'a,me,"hunter2\nb,me,"pw"\n', 4, "still open"),
    "text after a quote": (START + 'a,me,"hunter2"x\n', 4, "after the closing quote"),
    "an unquoted delimiter": (START + "a,me,hunter2,more\n", 4, "4 cells"),
    "a stray CR": (START + "a,me,hunter2\rmore\n", 4, "carriage return"),
    "padding": ("title, username, password\na, me, hunter2\n", 2, "space after each delimiter"),
    "padding beside quotes": ('title, username, password\na,"me", hunter2\n', 2, "space after each delimiter"),
    "no header": ("\nmail,me,hunter2\n", 2, "header"),
    "a wider export after another": ("name,url,password\na,b,hunter2\nGroup,Title,Username,Password\n", 3, "header"),
    "another order after the first": (
        "title,username,password\na,me,pw\nname,password,username\n",
        3,
        "another header",
    ),
    "a row with another delimiter": ("title,username,password\na,me,pw\nb;me;hunter2\n", 3, "another delimiter"),
    "text after a Markdown fence": (f"```\n{START}```\nhunter2\n", 5, "Markdown fence"),
    "a record above the header": ("a,me,hunter2\n" + START, 1, "above the header"),
    "two encodings": (f"{START}é,me,pw\n".encode() + b"a,me,hunter2\xe9\n", 5, "not UTF-8"),
    "a code page": (START.encode() + b"a,me,hunter2\xe9\n", 4, "--encoding"),
    "UTF-16LE with no mark": (("\n" + START).encode("utf-16-le"), 1, "--encoding"),
    "UTF-16BE with no mark": (START.encode("utf-16-be"), 1, "--encoding"),
    "cut UTF-16": ((START + "a,me,hunter2").encode("utf-16")[:-1], 4, "UTF-16"),
    "a large value": (START + "a,me," + "hunter2" * 150_000, 4, "1 MiB"),
    "too many fields": ("title,password" + ",x" * 1000 + "\na" + ",hunter2" * 1001, 2, "1000 fields"),
    "cut JSON": (LINE + '{"name": "a", "fields": {"password": "hunter2', 2, "ends in the middle"),
    "half a surrogate pair": (LINE + '{"name": "a", "fields": {"password": "hunter2\\ud800"}}', 2, "escape"),
    "bad base64": (LINE + '{"name": "a", "fields": {"key": {"base64": "hunter2"}}}', 2, "base64"),
    "an unknown key": (LINE + '{"name": "a", "fields": {}, "hunter2": "x"}', 2, "not a record"),
    "deep JSON": ('{"items":\n' + "[" * 100_000, 2, "nested"),
}


def archive(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr(member, "contents")
    return file.getvalue()


@pytest.mark.parametrize("sample", SAMPLES)
def test_each_managers_export_gives_its_records_once(vault, sample):
    contents, expected = SAMPLES[sample]
    report = take(vault, contents)
    assert (report["format"], counts(report)) == (sample.partition(",")[0], (len(expected), 0, 0, 0))
    assert counts(take(vault, contents)) == (0, 0, len(expected), 0)
    assert records(vault) == expected


def test_a_file_gives_the_same_records_however_it_was_saved(vault):
    take(vault, CLEAN)
    assert records(vault) == RECORDS
    # A record is present only if its name and every field are the same.
    assert {way: counts(take(vault, file)) for way, file in SAVED.items()} == dict.fromkeys(SAVED, (0, 0, 3, 0))
    assert counts(take(vault, CLEAN.replace("0012", "12"))) == (1, 1, 2, 0)


@pytest.mark.parametrize(
    "encoding, password",
    [("cp1252", "crème€"), ("cp1251", "пароль"), ("shift_jis", "合言葉ｱ"), ("cp1255", "סוד"), ("utf-16be", "合é")],
)
def test_a_file_in_another_encoding_is_read_only_when_that_is_named(vault, encoding, password):
    file = vault.file(f"title,password\nmail,{password}".encode(encoding))
    assert "--encoding" in vault.fails("badInput", "import", file)["message"]
    vault.run("import", file, "--encoding", encoding)
    assert records(vault) == {"mail": {"password": password}}


def test_a_byte_order_mark_outranks_the_option_and_a_wrong_name_is_refused(vault):
    take(vault, SAVED["BOM"], "--encoding", "cp1251")
    assert records(vault) == RECORDS
    file = vault.file(START.encode() + b"a,me,\x81\n")
    for name, words in [
        ("cp1252", "Line 4"),
        ("utf8", "Line 4"),
        ("klingon", "no encoding"),
        ("utf8//IGNORE", "no enc"),
    ]:
        assert words in vault.fails("badInput", "import", file, "--encoding", name)["message"]


def test_each_guess_about_a_file_is_told(vault):
    assert take(vault, CLEAN)["notes"] == []
    guesses = {"CRLF throughout": "LF", "a title": "2 lines", "the header twice": "1 repeat"}
    for way, words in guesses.items():
        [note] = take(vault, SAVED[way])["notes"]
        assert words in note
    [note] = take(vault, CLEAN + "Total,3\n")["notes"]
    assert "1 row" in note and "line 8" in note


def test_a_header_inside_a_note_is_only_text(vault):
    note = "template:\ntitle,username,password,url\nend"
    take(vault, f'title,password,notes\na,1,"{note}"\nb,2,x\n')
    assert records(vault) == {"a": {"password": "1", "notes": note}, "b": {"password": "2", "notes": "x"}}


def test_line_breaks_in_values_are_exact_where_no_conversion_can_have_changed_them(vault):
    take(vault, 'title,notes\na,"1\r\n2\r3"\n')
    take(vault, 'title,notes\r\nb,"1\r\n2\n3"\r\n')
    assert records(vault) == {"a": {"notes": "1\r\n2\r3"}, "b": {"notes": "1\r\n2\n3"}}


def test_a_doubtful_file_is_refused_whole_with_its_line_and_cause_and_no_secret(vault):
    for case, (contents, line, cause) in REFUSED.items():
        result = vault.run("--json", "import", vault.file(contents), status=None)
        assert result.returncode == 2, case
        message = error_in(result, "badInput")["message"]
        assert message.startswith(f"Line {line} ") and cause in message, (case, message)
        assert b"hunter2" not in result.stdout + result.stderr
    assert records(vault) == {}


def test_a_file_of_another_kind_is_told_what_to_do(vault):
    files = [
        (json.dumps({"encrypted": True, "passwordProtected": True, "data": "2.AA|AA|AA"}), '".json"'),
        (json.dumps({"items": [{"name": "2.AA|AA|AA"}], "encrypted": True}), '".json"'),
        (bytes.fromhex("03d9a29a67fb4bb5") + bytes(100), "KeePassXC"),
        (archive("export.data"), "1Password"),
        (archive("xl/workbook.xml"), "CSV UTF-8"),
        (archive("passwords.csv"), "unzip"),
        (vault.run("backup", "-").stdout, "mortise restore"),
    ]
    for contents, advice in files:
        assert advice in vault.fails("badInput", "import", vault.file(contents))["hint"]
    for path in (vault.scratch, vault.scratch / "missing"):
        vault.fails("badInput", "import", path)


@pytest.mark.slow
def test_no_mangled_file_ends_the_agent(vault):
    chance, agent = random.Random(1), vault.agent_pid()
    files = [text.encode() for text, _ in SAMPLES.values()] + [LINE.encode() * 2, CLEAN.encode("utf-16")]
    outcomes = set()
    for _ in range(300):
        file = bytearray(chance.choice(files))
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(file) + 1)
            end = start + chance.choice([0, 1, 1, 9, len(file)])
            file[start:end] = chance.choices(b'"\\,;:\r\n\0{}[]u@/ \xff\xc3', k=chance.randrange(3))
        outcomes.add(vault.run("import", "-", "--dry-run", input=bytes(file), status=None).returncode)
    assert outcomes == {0, 2}
    assert vault.agent_pid() == agent
