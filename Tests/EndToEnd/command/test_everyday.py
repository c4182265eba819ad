"""`show`, `find`, `edit` and removing a field, and the slips that must cost nothing."""

import subprocess
from pathlib import Path

import pytest

from EndToEnd.support.harness import PASSWORD, finish, wait_until

OWN = "mortise/login-keyring"


@pytest.fixture
def vault(vault):
    for field, value in {"password": "hunter2", "username": "Zoë", "url": "https://Example.org"}.items():
        vault.run("put", "mail", field, input=value.encode())
    return vault


def use_editor(vault, script):
    """Makes EDITOR a shell script, which gets the file as $1."""
    editor = Path(vault.file(f"#!/bin/sh\n{script}\n"))
    editor.chmod(0o755)
    vault.environment["EDITOR"] = str(editor)


@pytest.mark.parametrize("put", [["put"], ["doc", "put"]], ids=" ".join)
def test_rule_27_empty_input_stores_nothing_unless_it_is_allowed(vault, put):
    get = [*put[:-1], "get"]
    vault.run(*put, "bank", input=b"value")
    for name in ("bank", "new"):
        assert "--allow-empty" in vault.fails("badInput", *put, name)["hint"]
    assert vault.run(*get, "bank").stdout == b"value"
    vault.run(*get, "new", status=11)
    vault.run(*put, "bank", "--allow-empty")
    assert vault.run(*get, "bank").stdout == b""


def test_an_empty_file_is_a_document_but_an_empty_pipe_is_not(vault):
    vault.run("doc", "put", "scan", vault.file(""))
    vault.fails("badInput", "doc", "put", "other", "/dev/stdin")
    assert vault.json("doc", "ls")["documents"] == [{"name": "scan", "size": 0}]


def test_show_hides_all_but_the_username_and_the_url(vault):
    vault.run("put", "mail", "notes", input=b"one\nurl  \x1b[2Jtwo\n")
    vault.run("put", "mail", "key", input=b"\xff")
    fields = {"key": None, "notes": None, "password": None, "url": "https://Example.org", "username": "Zoë"}
    assert vault.json("show", "mail") == {"name": "mail", "fields": fields}
    assert vault.run("show", "mail").stdout.decode().splitlines() == [
        f"{field:10}{value or '(hidden)'}" for field, value in fields.items()
    ]
    revealed = vault.json("show", "mail", "--reveal")["fields"]
    assert (revealed["password"], revealed["key"]) == ("hunter2", {"base64": "/w=="})
    assert (
        b"notes     one\n          url  \\x1b[2Jtwo\npassword  hunter2\n"
        in vault.run("show", "mail", "--reveal").stdout
    )
    vault.fails("notFound", "show", "other")


def test_find_searches_names_usernames_and_urls_in_any_case_and_nothing_else(vault):
    vault.run("put", "Straße/ПОЧТА", "notes", input=b"example")
    vault.run("put", "binary", "url", input=b"\xffneedle")
    found = {
        "MAI": ["mail"],
        "ZOE\u0308": ["mail"],
        "example": ["mail"],
        "STRASSE/почта": ["Straße/ПОЧТА"],
        "needle": ["binary"],
        "hunter": [],
        ".*": [],
    }
    assert {text: vault.json("find", text)["names"] for text in found} == found
    assert vault.run("find", "i").stdout == b"binary\nmail\n"


def test_rm_of_a_field_leaves_the_rest_and_the_last_one_takes_the_record(vault):
    vault.run("put", "mail2", input=b"value")
    vault.fails("notFound", "rm", "mail", "notes")
    vault.run("rm", "mail", "username")
    assert list(vault.json("show", "mail")["fields"]) == ["password", "url"]
    vault.run("rm", "mail", "url")
    assert vault.get("mail") == b"hunter2"
    vault.run("rm", "mail", "password")
    assert vault.json("ls")["names"] == ["mail2"]


@pytest.mark.parametrize(
    ("old", "script", "new"),
    [
        (b"hunter2", 'sed -i s/2/3/ "$1"', b"hunter3"),
        (b"hunter2", 'echo changed > "$1"', b"changed"),
        (b"one\ntwo", 'echo >> "$1"', b"one\ntwo"),
        (b"one\n", 'echo two >> "$1"', b"one\ntwo\n"),
        (b"x" * (1 << 20), 'sed -i s/x/y/ "$1"', b"y" + b"x" * ((1 << 20) - 1)),
        (None, 'echo new >> "$1"', b"new"),
    ],
    ids=["saved by renaming", "line ending added", "only a line ending added", "lines", "largest", "new field"],
)
def test_edit_stores_what_the_editor_saved(vault, old, script, new):
    if old:
        vault.run("put", "mail", "notes", input=old)
    use_editor(vault, script)
    vault.run("edit", "mail", "notes")
    assert (vault.get("mail", "notes"), vault.get("mail")) == (new, b"hunter2")


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ('echo half > "$1"; exit 3', "failed"),
        ('echo half > "$1"; kill -9 $$', "failed"),
        (': > "$1"', "badInput"),
        ('echo > "$1"', "badInput"),
        ('rm "$1"', "badInput"),
        ('head -c 2000000 /dev/zero > "$1"', "badInput"),
    ],
)
def test_rule_27_an_editor_that_fails_or_empties_the_value_changes_nothing(vault, script, code):
    use_editor(vault, script)
    vault.fails(code, "edit", "mail")
    assert vault.get("mail") == b"hunter2"


def test_rule_6_the_editors_folder_is_private_in_memory_and_goes_even_if_the_command_is_killed(vault):
    note = vault.scratch / "path"
    use_editor(vault, f'cp "$1" "$1~"; echo "$1" > {note}.new; mv {note}.new {note}; read -r line')
    with vault.start("edit", "mail", stdin=subprocess.PIPE) as edit:
        wait_until(note.exists)
        folder = Path(note.read_text().strip()).parent
        assert folder.stat().st_mode & 0o077 == 0
        assert subprocess.check_output(["stat", "-fc%T", folder]) == b"tmpfs\n"
        edit.kill()
        wait_until(lambda: not folder.exists())
    finish(vault.start("edit", "mail"))
    assert not Path(note.read_text().strip()).parent.exists()


def test_an_edit_outlasts_a_lock_and_a_mistyped_password(vault, terminal):
    use_editor(vault, f'echo changed > "$1"; {vault.programs}/mortise lock')
    terminal("edit", "mail").answer("Password", "not the password").answer("Password", PASSWORD).ends()
    assert vault.get("mail") == b"changed"


def test_an_edit_that_cannot_be_stored_waits_until_it_can(vault, terminal):
    gone = vault.scratch / "gone"
    use_editor(vault, f'echo changed > "$1"; mv {vault.database} {gone}')
    edit = terminal("edit", "mail").awaits("Press Enter to try again, or Ctrl-C to give the edit up")
    gone.rename(vault.database)
    edit.child.sendline("")
    edit.answer("Password", PASSWORD).ends()
    assert vault.get("mail") == b"changed"


def test_rule_6_vim_keeps_nothing_of_the_value_in_the_home_folder(vault):
    user = vault.scratch / "user"
    (user / "undo").mkdir(parents=True)
    (user / ".vimrc").write_text("set undofile undodir=~/undo backup backupdir=~ directory=~\n")
    vault.environment |= {
        "HOME": str(user),
        "VISUAL": "vim --not-a-term -c 'normal ccchanged' -c wq",
        "EDITOR": "false",
    }
    vault.run("edit", "mail")
    assert vault.get("mail") == b"changed"
    assert [path.name for path in user.rglob("*") if path.is_file()] == [".vimrc"]


def test_rule_27_mortises_own_records_change_only_by_force(vault):
    vault.run("put", OWN, "--force", input=b"secret")
    use_editor(vault, 'echo changed > "$1"')
    for line in (["put", OWN], ["put", OWN, "--generate"], ["rm", OWN], ["rm", OWN, "password"], ["edit", OWN]):
        assert "--force" in vault.fails("refused", *line, input=b"slip")["hint"]
    assert vault.get(OWN) == b"secret"
    vault.run("rm", OWN, "--force")
    vault.run("get", OWN, status=11)


def test_a_listing_for_completion_never_prompts_or_starts_an_agent(vault, terminal):
    assert vault.run("ls", "--if-unlocked").stdout == b"mail\n"
    vault.run("lock")
    assert terminal("ls", "--if-unlocked").ends() == ""
    vault.run("agent", "stop")
    assert terminal("doc", "ls", "--if-unlocked").ends() == ""
    assert vault.agent_pid() is None
