"""As test_limits.py, for the limits of keys, folders, policies, match rules and plugins."""

import contextlib
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest

from EndToEnd.agent.test_limits import KIB, LEAN, MIB, TIB, assert_refused, capped
from EndToEnd.folders.folder_rig import SEAL, is_encrypted, is_readable, make_folder
from EndToEnd.managed.managed_rig import peak_mebibytes
from EndToEnd.plugins.plugin_rig import Puppet, encoded
from EndToEnd.support.agent_wire import DONE, FAILURE, connect, request
from EndToEnd.support.harness import EXIT_CODES, reopen
from EndToEnd.tools.fill_rig import offered, save


def lean(vault, *arguments, **options):
    """Runs a command under the cap, and holds the agent to its peak."""
    result = vault.run(*arguments, preexec_fn=capped(LEAN), **{"status": None} | options)
    assert peak_mebibytes(vault.agent_pid()) < LEAN
    return result


def lean_and_proven(vault, *arguments, **options):
    return lean(vault, *arguments, "--with", "recovery", secret=vault.recovery_key, **options)


def test_a_keys_name_holds_255_bytes(vault):
    assert_refused(lean(vault, "key", "create", "é" * 128), "255 bytes")
    # Decomposed, this takes 382 bytes.
    lean(vault, "key", "create", "e\u0301" * 127 + "x", status=0)
    assert [key["name"] for key in vault.json("key", "ls")["keys"]] == ["é" * 127 + "x"]


@pytest.mark.parametrize("operation", [b"watch", b"follow-vault"])
def test_256_programs_wait_for_a_lock(vault, operation):
    with contextlib.ExitStack() as stack:

        def wait():
            client = stack.enter_context(connect(vault))
            client.sendall(request(operation, 2))
            with client.makefile("rb") as stream:
                return [stream.read(struct.unpack(">I", stream.read(4))[0]) for _ in range(2)][1]

        assert [wait()[0] for _ in range(256)] == [DONE] * 256
        assert wait()[:2] == bytes([FAILURE, EXIT_CODES["unavailable"]])
        lean(vault, "lock", status=0)


def test_a_tree_that_is_moved_is_256_directories_deep(disk, vault):
    top = disk.directory("Deep")
    (deepest := top / ("d/" * 257)).mkdir(parents=True)
    assert_refused(lean_and_proven(vault, "folder", "create", top, "--move"), "256 directories deep")
    assert not is_encrypted(top) and vault.json("key", "ls")["keys"] == []
    deepest.rmdir()
    lean_and_proven(vault, "folder", "create", top, "--move", status=0)
    assert is_encrypted(deepest.parent)


def test_a_huge_list_of_folders_is_not_read_whole_and_is_made_again(disk, vault):
    folder = make_folder(vault, disk)
    vault.run("agent", "stop")
    os.truncate(vault.path / "folders/personal", TIB)
    assert json.loads(lean(vault, "folder", "ls", "--json").stdout)["folders"] == []
    reopen(vault)
    assert is_readable(folder) and (vault.path / "folders/personal").stat().st_size < MIB


def test_a_huge_list_of_mounts_is_not_read_whole(disk, vault):
    (table := vault.scratch / "mountinfo").write_bytes(Path("/proc/self/mountinfo").read_bytes())
    os.truncate(table, TIB)
    in_its_place = ["unshare", "--mount", "sh", "-c", 'mount -n --bind "$0" /proc/$$/mountinfo && exec "$@"', table]
    create = ["folder", "create", folder := disk.directory("Private"), "--with", "recovery"]
    command = vault.command(*create, secret=vault.recovery_key)
    subprocess.run([*in_its_place, *command], env=vault.environment, preexec_fn=capped(2 * LEAN), check=True)
    assert is_encrypted(folder)


def test_a_seal_past_1_kib_counts_as_absent(disk, vault, new_home):
    folder = make_folder(vault, disk)
    vault.run("agent", "stop")
    os.setxattr(folder, SEAL, os.getxattr(folder, SEAL).ljust(KIB + 1, b"\0"))
    assert_refused(lean(new_home(), "folder", "recover", folder, secret=vault.recovery_key), "no copy", "unavailable")


def test_an_ssh_keys_file_holds_64_kib(vault):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", (path := vault.scratch / "key")], check=True)
    key = path.read_bytes()
    assert_refused(lean(vault, "ssh", "add", vault.file(key.rjust(64 * KIB + 1, b"\n"))), "not a private key")
    lean(vault, "ssh", "add", vault.file(key.rjust(64 * KIB, b"\n")), status=0)


def kinds(count, prefix="kind"):
    return [f"{prefix}{number}" for number in range(count)]


def standing_for(count):
    """Any 4 of 8 kinds are 70 plain ways."""
    thresholds = [{"any": 4, "of": kinds(8, f"set{number}kind")} for number in range(count // 70)]
    return {"unlockWith": ["password", *thresholds, *kinds(count % 70 - 1)]}


POLICIES = {
    "kept versions": (1000, "1000", lambda n: {"keepVersions": n}),
    "a threshold's kinds": (8, "8 items", lambda n: {"unlockWith": ["*", {"any": 2, "of": kinds(n)}]}),
    "plain ways": (1024, "1024 plain ways", standing_for),
    "spare ways": (64, "64 items", lambda n: {"recoverWith": kinds(n)}),
}


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_is_taken_at_a_limit_and_refused_past_it(vault, name):
    most, words, make = POLICIES[name]
    assert_refused(lean_and_proven(vault, "policy", "set", vault.policy(**make(most + 1))), words)
    lean_and_proven(vault, "policy", "set", vault.policy(**make(most)), status=0)


def save_pattern(vault, name, pattern):
    save(vault, name, password="hunter2", url=pattern, **{"login.uris.1.match": "4"})


def test_a_pattern_and_its_address_hold_8_kib(vault):
    site = r"^https://example\.org/"
    for size in [8 * KIB, 8 * KIB + 1]:
        save_pattern(vault, str(size), f"{site}(?#".ljust(size - 1, "x") + ")")
    assert offered(vault, "https://example.org/".ljust(8 * KIB, "x")) == [str(8 * KIB)]
    assert offered(vault, "https://example.org/".ljust(8 * KIB + 1, "x")) == []
    assert peak_mebibytes(vault.agent_pid()) < LEAN


def test_a_match_that_takes_too_many_steps_is_given_up(vault):
    # Each further letter doubles the steps in which the first branch fails, before the second one matches.
    save_pattern(vault, "slow", r"^https://example\.org/(?:(?:a+)+[bc]|a+!)")
    assert offered(vault, f"https://example.org/{'a' * 14}!") == ["slow"]
    assert offered(vault, f"https://example.org/{'a' * 18}!") == []


def choice_of(count):
    return [["send", " ".join(["ask-choice", *map(encoded, ["Which", *kinds(count)])])], ["listen"]]


SHOWN = {
    "a link": (8192, lambda n: [["send", f"show-url {encoded('https://a.example/'.ljust(n, 'x'))}"]]),
    "a QR code": (2953, lambda n: [["send", f"show-qr {encoded('x' * n)}"]]),
    "a choice": (32, choice_of),
}


@pytest.mark.parametrize("name", SHOWN)
def test_what_a_plugin_shows_is_taken_at_a_limit_and_refused_past_it(vault, name):
    (most, make), puppet = SHOWN[name], Puppet(vault).enrol()
    puppet.script(derive=make(most + 1))
    assert_refused(lean(vault, "unlock", "--with", "puppet", secret="32"), f"1 to {most} ", "unavailable")
    puppet.script(derive=make(most))
    lean(vault, "unlock", "--with", "puppet", secret="32", status=0)


def test_a_plugins_message_is_cut_after_8192_characters(vault):
    Puppet(vault).enrol().script(derive=[["say", "é" * 8192], ["say", "ü" * 8193]])
    shown = lean(vault, "unlock", "--with", "puppet", status=0).stderr.decode()
    assert "é" * 8192 + "\n" in shown and " " + "ü" * 8192 + "…\n" in shown


def test_an_option_of_a_choice_is_cut_after_100_characters(vault, terminal):
    line = " ".join(["ask-choice", *map(encoded, ["Which", "x" * 100, "y" * 101])])
    Puppet(vault).enrol().script(derive=[["send", line], ["listen"]])
    terminal("unlock", "--with", "puppet").child.expect_exact(f"1: {'x' * 100}, 2: {'y' * 100}…")
