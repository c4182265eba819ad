"""Former versions, renaming, and the log of who changed what."""

import re
import subprocess
from pathlib import Path

import pytest

from EndToEnd.support.harness import PASSWORD, PIN

OWN = "mortise/login-keyring"
both_sorts = pytest.mark.parametrize("sort", [[], ["doc"]], ids=["record", "document"])


def store(vault, sort, name, *values):
    for value in values:
        vault.run(*sort, "put", name, input=value)


def names(vault, sort=(), *options):
    return [line.split("\t")[0] for line in vault.run(*sort, "ls", *options).stdout.decode().splitlines()]


def former(vault, sort, name):
    """Each former version's value and change, newest first."""
    return [
        (vault.run(*sort, "get", name, "--previous", str(version["version"])).stdout, version["change"])
        for version in vault.json(*sort, "history", name)["versions"]
    ]


def log(vault):
    return [event["message"] for event in vault.json("log")["events"]]


@both_sorts
def test_rule_27_a_replacement_can_be_undone_and_so_can_the_undo(vault, sort):
    store(vault, sort, "bank", b"first", b"second", b"third")
    assert former(vault, sort, "bank") == [(b"second", "replaced"), (b"first", "replaced")]
    for options, value in [([], b"second"), ([], b"third"), (["--previous", "3"], b"second")]:
        vault.run(*sort, "undo", "bank", *options)
        assert vault.run(*sort, "get", "bank").stdout == value
    vault.fails("notFound", *sort, "undo", "bank", "--previous", "99")
    for number in ("0", "-1", "one", ""):
        vault.fails("badInput", *sort, "undo", "bank", "--previous", number)
    for command in ("history", "undo"):
        vault.fails("notFound", *sort, command, "other")


@both_sorts
def test_rule_27_what_is_removed_is_listed_only_on_request_and_comes_back(vault, sort):
    store(vault, sort, "bank", b"value")
    vault.run(*sort, "rm", "bank")
    assert (names(vault, sort), names(vault, sort, "--deleted"), names(vault, sort, "--deleted", "x")) == (
        [],
        ["bank"],
        [],
    )
    assert former(vault, sort, "bank") == [(b"value", "removed")]
    assert vault.run("export", secret=PASSWORD).stdout == b""
    vault.run(*sort, "undo", "bank")
    assert (names(vault, sort), names(vault, sort, "--deleted")) == (["bank"], [])


def test_history_names_fields_and_shows_no_value(vault):
    vault.run("put", "mail", input=b"hunter2")
    vault.run("put", "mail", "totp", input=b"JBSWY3DPEHPK3PXP")
    vault.run("rm", "mail", "totp")
    newest, oldest = vault.json("history", "mail")["versions"]
    assert newest == {"version": 1, "time": newest["time"], "change": "replaced", "fields": ["password", "totp"]}
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", newest["time"]) and oldest["fields"] == ["password"]
    assert (
        vault.run("history", "mail").stdout.decode().splitlines()[0] == f"1  {newest['time']}  replaced  password, totp"
    )
    assert re.fullmatch(rb"\d{6}\n", vault.get("mail", "--code", "--previous", "1"))


@both_sorts
def test_purge_takes_a_proof_and_leaves_the_present_value(vault, sort):
    store(vault, sort, "bank", b"old", b"new")
    store(vault, sort, "shop", b"old", b"new")
    vault.fails("inputNeeded", *sort, "purge", "bank")
    vault.run("lock")
    assert vault.json(*sort, "purge", "bank", secret=PASSWORD) == {"purged": 1}
    assert vault.state() == "locked"
    vault.run("unlock", secret=PASSWORD)
    assert (former(vault, sort, "bank"), len(former(vault, sort, "shop"))) == ([], 1)
    for words in ([], ["shop", "--all"]):
        vault.fails("badInput", "purge", *words, secret=PASSWORD)
    vault.run(*sort, "rm", "shop")
    assert vault.json("purge", "--all", secret=PASSWORD) == {"purged": 2}
    assert (names(vault, sort, "--deleted"), vault.run(*sort, "get", "bank").stdout) == ([], b"new")


@both_sorts
def test_mv_takes_the_history_along_and_replaces_nothing(vault, sort):
    store(vault, sort, "old", b"first", b"second")
    store(vault, sort, "taken", b"other")
    vault.fails("failed", *sort, "mv", "old", "taken")
    vault.fails("notFound", *sort, "mv", "missing", "new")
    vault.run(*sort, "mv", "old", "new")
    assert (names(vault, sort), names(vault, sort, "--deleted")) == (["new", "taken"], [])
    assert former(vault, sort, "new") == [(b"first", "replaced")]


def test_a_prefix_is_moved_or_removed_whole_or_not_at_all(vault):
    for name in ("café/a", "café/b/c", "cafés", "job/b/c"):
        vault.run("put", name, input=name.encode())
    vault.fails("failed", "mv", "-r", "café/", "job/")
    assert vault.json("mv", "-r", "cafe\u0301/", "work/") == {"records": 2}
    assert vault.get("work/b/c") == "café/b/c".encode()
    for line in (["rm", "-r", ""], ["mv", "-r", "", "x"], ["rm", "-r", "work/", "cafés"]):
        vault.fails("badInput", *line)
    vault.fails("notFound", "rm", "-r", "nothing/")
    assert vault.json("rm", "-r", "work/") == {"records": 2}
    assert (names(vault), names(vault, [], "--deleted")) == (["cafés", "job/b/c"], ["work/a", "work/b/c"])


def test_rule_27_mortises_own_records_are_not_moved_undone_or_swept_away(vault):
    for value in (b"old", b"secret"):
        vault.run("put", OWN, "--force", input=value)
    vault.run("put", "mail", input=b"value")
    for line in (f"mv {OWN} x", "mv mail mortise/x", f"undo {OWN}", "rm -r mortise/", "mv -r ma mortise/"):
        vault.fails("refused", *line.split())
    vault.run("rm", "-r", "m")
    assert (names(vault), vault.get(OWN)) == ([OWN], b"secret")


def test_mv_into_a_folder_keeps_the_name_and_rm_names_what_a_prefix_also_took(vault):
    for name in ("old/mail", "workshop"):
        vault.run("put", name, input=b"value")
    vault.run("mv", "old/mail", "work/")
    assert names(vault, []) == ["work/mail", "workshop"]
    assert b'also matched "workshop"' in vault.run("rm", "-r", "work").stderr


def test_on_a_full_disk_many_records_can_be_removed(small_disk):
    disk = small_disk
    disk.init()
    disk.run("import", disk.file("".join(f'{{"name": "work/{n}", "fields": {{"a": "b"}}}}\n' for n in range(300))))
    disk.run("lock")
    disk.fill()
    disk.run("unlock", secret=PASSWORD)
    disk.run("rm", "-r", "work/")
    assert names(disk, []) == [] and len(names(disk, [], "--deleted")) == 300


def test_on_a_full_disk_rm_works_and_purge_frees_space(small_disk):
    disk = small_disk
    disk.init()
    for name, field in [("mail", "password"), ("mail", "notes"), ("shop", "password"), ("work/a", "password")]:
        disk.run("put", name, field, input=b"value")
    disk.run("doc", "put", "scan", input=bytes(300_000))
    disk.fill()
    disk.fails("failed", "doc", "put", "other", input=bytes(100_000))
    for line in ("rm mail notes", "rm shop", "rm -r work/", "doc rm scan"):
        disk.run(*line.split())
        disk.fill()
    assert former(disk, [], "shop") == [(b"value", "removed")]
    disk.run("purge", "--all", secret=PASSWORD)
    disk.run("doc", "put", "other", input=bytes(100_000))


def test_a_factor_is_renamed_only_while_unlocked(vault):
    pin = vault.json("factor", "add", "pin", secret=PASSWORD, new=PIN)["factor"]
    assert vault.json("factor", "rename", "PIN", "Short one")["factor"] == pin | {"label": "Short one"}
    vault.run("lock")
    vault.fails("inputNeeded", "factor", "rename", pin["id"], "Other")
    vault.run("unlock", "--with", "Short one", secret=PIN)
    assert f"unlock by pin, with pin {pin['id']}" in log(vault)


def test_the_log_says_which_program_changed_what_and_shows_names_only_while_unlocked(vault):
    script = vault.scratch / "deploy.sh"
    script.write_text(
        """#!/bin/sh -e
        printf value | "$1" put 'tax office' pin; "$1" mv 'tax office' revenue; "$1" rm revenue; "$1" undo revenue
        printf value | "$1" doc put deeds; "$1" doc rm deeds
        printf 'protocol=https\\nhost=forge.example\\nusername=u\\npassword=p\\n' | "$1" git-credential store
        "$1" lock"""
    )
    script.chmod(0o755)
    subprocess.run([script, vault.programs / "mortise"], env=vault.environment, check=True)
    secret_names = re.compile("tax office|revenue|deeds|forge")
    assert not secret_names.search(str(log(vault)) + str(vault.files("log")))

    vault.run("rotate", secret=PASSWORD)
    vault.run("unlock", secret=PASSWORD)
    parent = Path("/proc/self/comm").read_text().strip()
    shown = [re.sub(rf'^"deploy.sh" \(pid \d+, under "{parent}"\) ', "it ", line) for line in log(vault)]
    first = shown.index('it wrote the field "pin" of the record "tax office"')
    assert shown[first + 1 : first + 8] == [
        'it renamed the record "tax office" to "revenue"',
        'it removed the record "revenue"',
        'it brought back version 1 of the record "revenue"',
        'it wrote the document "deeds"',
        'it removed the document "deeds"',
        f'it wrote the record "{vault.json("ls", "git")["names"][0]}" for git',
        "locked",
    ]


def test_no_number_of_writes_pushes_an_unlock_out_of_the_log(vault):
    for _ in range(150):
        vault.run("put", "n" * 1024, "f" * 1024, input=b"value")
    shown = log(vault)
    assert shown[0] == "vault created" and sum("wrote" in line for line in shown) < 150
    vault.run("destroy", "--yes")
    assert not any("wrote" in line for line in log(vault))
