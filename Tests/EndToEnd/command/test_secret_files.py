"""How `--secret-file` and `--new-secret-file` are read."""

import subprocess
import unicodedata

import pytest

from EndToEnd.support.harness import PASSWORD, PATIENCE, PIN

FORMS = {
    "LF": f"{PASSWORD}\n".encode(),
    "CRLF": f"{PASSWORD}\r\n".encode(),
    "no final newline": PASSWORD.encode(),
    "BOM": f"\ufeff{PASSWORD}\r\n".encode(),
    "UTF-16LE": f"\ufeff{PASSWORD}\r\n".encode("utf-16-le"),
    "UTF-16BE": f"\ufeff{PASSWORD}".encode("utf-16-be"),
    "surplus lines": f"{PASSWORD}\nmore\n".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_read_however_an_editor_saved_it(vault, form):
    vault.run("lock")
    vault.run("unlock", "--secret-file", vault.file(FORMS[form]))
    assert vault.state() == "unlocked"


def test_a_new_secret_loses_its_bom_and_line_ending_too(home):
    password = "pässwörd 🔑 \u010a"
    file = home.file(f"\ufeff{password}\r\n".encode("utf-16-le"))
    home.run("init", "--policy", home.policy(), "--new-secret-file", file)
    home.run("unlock", secret=password)


def test_spaces_are_kept(home):
    home.init(new=f" {PASSWORD}\t ")
    home.fails("wrongSecret", "unlock", secret=f"{PASSWORD}\t ")
    home.fails("wrongSecret", "unlock", secret=f" {PASSWORD}\t")
    home.run("unlock", secret=f" {PASSWORD}\t ")


def test_only_one_line_ending_is_dropped(vault):
    vault.fails("wrongSecret", "unlock", secret=f"{PASSWORD}\r\r")


def test_a_dash_is_standard_input_which_need_not_end(vault):
    with vault.start("unlock", "--secret-file", "-", stdin=subprocess.PIPE) as command:
        command.stdin.write(f"{PASSWORD}\n".encode())
        command.stdin.flush()
        assert command.wait(PATIENCE) == 0


def test_standard_input_can_hold_the_proof_and_then_the_new_secret(vault):
    vault.run("passwd", "--secret-file", "-", "--new-secret-file", "-", input=f"{PASSWORD}\nthe next one\n".encode())
    vault.run("unlock", secret="the next one")


@pytest.mark.parametrize(
    "contents, code",
    [
        (b"", "inputNeeded"),
        ("\ufeff".encode(), "inputNeeded"),
        (b"\n", "badInput"),
        (b"letters\n", "badInput"),
        (b"\xff\x80123456\n", "badInput"),
        (b"1" * 1025 + b"\n", "badInput"),
    ],
    ids=["empty", "BOM alone", "blank line", "letters", "not UTF-8", "too long"],
)
def test_a_missing_or_impossible_line_costs_no_try(vault, contents, code):
    vault.run("factor", "add", "pin", "--with", "recovery", secret=vault.recovery_key, new=PIN)
    vault.fails(code, "unlock", "--with", "pin", "--secret-file", vault.file(contents))
    assert vault.factor("pin")["triesLeft"] == 10


def test_a_secret_is_not_cut_at_a_nul(vault):
    assert vault.run("unlock", secret=f"{PASSWORD}\0more", status=None).returncode in (2, 3)


def test_composed_and_decomposed_secrets_are_the_same_but_look_alikes_are_not(home):
    password = "ﬁancée à Ångström 한글"
    home.init(new=unicodedata.normalize("NFD", password))
    home.run("unlock", secret=unicodedata.normalize("NFC", password))
    home.fails("wrongSecret", "unlock", secret=unicodedata.normalize("NFKC", password))
