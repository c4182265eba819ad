"""The sweeps of test_faults.py for the remaining operations, and then the limits that take long to reach.

Only `make test-faults` runs them.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess

import pytest

from EndToEnd.agent import test_limits_of_the_fleet as fleet_limits
from EndToEnd.agent.test_limits import LEAN, MIB, assert_refused
from EndToEnd.agent.test_limits_of_vaults import lean, lean_and_proven
from EndToEnd.desktop.desktop_rig import ROOT_PATH, refused
from EndToEnd.disks import test_disks
from EndToEnd.faults import fault_apps
from EndToEnd.faults.fault_facts import apps, document_history, history, named_keys
from EndToEnd.faults.fault_rig import NEW, SCAN, furnish, large_import, lines, plain, proven
from EndToEnd.faults.fault_volumes import FolderStage, Volume
from EndToEnd.folders.folder_rig import is_encrypted, prove, states
from EndToEnd.managed.managed_rig import peak_mebibytes
from EndToEnd.plugins.plugin_rig import Puppet
from EndToEnd.support.agent_wire import DONE, outcome, request
from EndToEnd.support.harness import EXIT_CODES, PASSWORD, PIN

CREDENTIAL = b"protocol=https\nhost=example.org\nusername=alice\npassword=hunter2\n"


@pytest.fixture
def device_key():
    return "software"


@pytest.fixture
def edited(stage):
    """Its records and its document have a former version each, and two of the records share a prefix."""
    home = stage.home
    home.run("import", home.file(lines(**{"work/chat": "one", "work/wiki": "two"})))
    for name in ["mail", "work/chat", "work/wiki"]:
        home.run("put", name, input=f"the second of {name}".encode())
    home.run("doc", "put", "scan", input=SCAN[::-1])
    return stage


def test_a_large_import_keeps_what_was_only_in_the_log_whichever_write_fails(sweep, stage):
    stage.home.run("put", "mail", input=b"only in the log")
    # An agent that is stopped in good order empties the log.
    stage.halt()
    sweep(stage, large_import(stage), fails_every_write=True, more_facts=lambda: history(stage.home, "mail"))


# Each command, and the names whose history it changes.
OF_RECORDS = {
    "put": (plain("put", "mail", input=b"the third"), ["mail"]),
    "rm": (plain("rm", "mail"), ["mail"]),
    "rm of a field": (plain("rm", "mail", "url"), ["mail"]),
    "rm -r": (plain("rm", "-r", "work/"), ["work/chat", "work/wiki"]),
    "mv": (plain("mv", "mail", "post"), ["mail", "post"]),
    "mv -r": (plain("mv", "-r", "work/", "old/"), ["work/chat", "work/wiki", "old/chat", "old/wiki"]),
    "undo": (plain("undo", "mail"), ["mail"]),
    "purge": (proven("purge", "mail"), ["mail", "work/chat"]),
}
OF_DOCUMENTS = {
    "put": plain("doc", "put", "scan", input=b"the third"),
    "rm": plain("doc", "rm", "scan"),
    "mv": plain("doc", "mv", "scan", "passport"),
    "undo": plain("doc", "undo", "scan"),
    "purge": proven("doc", "purge", "scan"),
}


@pytest.mark.parametrize("name", OF_RECORDS)
def test_rule_27_a_record_and_its_history_change_together(sweep, edited, name):
    command, names = OF_RECORDS[name]
    sweep(edited, command, more_facts=lambda: history(edited.home, *names))


@pytest.mark.parametrize("name", OF_DOCUMENTS)
def test_rule_27_a_document_and_its_history_change_together(sweep, edited, name):
    sweep(edited, OF_DOCUMENTS[name], more_facts=lambda: document_history(edited.home, "scan", "passport"))


def test_purging_all(sweep, edited):
    home = edited.home
    home.run("rm", "bank")
    sweep(
        edited,
        proven("purge", "--all"),
        more_facts=lambda: history(home, "mail", "bank") | document_history(home, "scan"),
    )


def test_generating_a_password(sweep, edited):
    def records():
        """Each run makes another password, so its shape stands for it."""
        exported = edited.prove("export").stdout
        return {"records": re.sub(rb'"\d{40}"', b'"forty digits"', exported)} | history(edited.home, "mail")

    sweep(edited, plain("put", "mail", "--generate", "--length", "40", "--alphabet", "digits"), more_facts=records)


def test_git_store(sweep, stage):
    sweep(stage, plain("git-credential", "store", input=CREDENTIAL))


def test_git_erase(sweep, stage):
    stage.home.run("git-credential", "store", input=CREDENTIAL)
    sweep(stage, plain("git-credential", "erase", input=CREDENTIAL))


def test_factor_rename(sweep, stage):
    stage.prove("factor", "add", "pin", "--label", "Old", new=PIN)
    sweep(stage, plain("factor", "rename", "Old", "New"), secrets=[("pin", PIN)])


def test_key_create(sweep, stage):
    sweep(stage, plain("key", "create", "notes", "--lifetime", "session"), more_facts=lambda: named_keys(stage.home))


def test_a_key_that_a_program_makes_by_asking_for_it(sweep, stage):
    def ask(stage):
        result = fault_apps.call(stage.home, b"get-key", [(b"name", b"notes"), (b"lifetime", b"session")])
        # A sweep reads what was printed as text, and this is the key.
        result.stdout = b""
        return result

    sweep(stage, ask, more_facts=lambda: named_keys(stage.home))


@pytest.fixture
def key(stage):
    stage.home.run("key", "create", "notes", "--lifetime", "session")
    return stage.home.run("key", "get", "notes").stdout


def test_key_rm(sweep, stage, key):
    sweep(stage, proven("key", "rm", "notes"), more_facts=lambda: named_keys(stage.home, [key]))


def test_key_undo(sweep, stage, key):
    stage.prove("key", "rm", "notes")
    sweep(stage, proven("key", "undo", "notes"), more_facts=lambda: named_keys(stage.home, [key]))


def test_storing_the_first_secret_of_an_app(sweep, stage):
    sweep(stage, lambda stage: fault_apps.store(stage.home, b"first"), more_facts=lambda: apps(stage.home))


@pytest.fixture
def item(stage):
    """The ID of an app's item that has a former version."""
    assert [fault_apps.store(stage.home, secret).returncode for secret in [b"first", b"second"]] == [0, 0]
    [item] = fault_apps.search(stage.home)
    return item


def test_replacing_an_apps_secret(sweep, stage, item):
    sweep(stage, lambda stage: fault_apps.store(stage.home, b"third"), more_facts=lambda: apps(stage.home))


def test_removing_an_apps_secret(sweep, stage, item):
    def remove(stage):
        return fault_apps.call(stage.home, b"remove-app", [(b"item", item)])

    sweep(stage, remove, more_facts=lambda: apps(stage.home))


def test_desktop_undo(sweep, stage, item):
    [former] = stage.home.json("desktop", "history")["versions"]
    sweep(stage, plain("desktop", "undo", former["version"]), more_facts=lambda: apps(stage.home))


@pytest.fixture
def ssh_key(stage):
    path = stage.home.scratch / "laptop"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


def test_ssh_add(sweep, stage, ssh_key):
    home = stage.home

    def records():
        """Each run encodes the private key with another random number, so its public half stands for it."""

        def public_half(match):
            os.chmod(path := home.file(json.loads(match[0])), 0o600)
            return subprocess.check_output(["ssh-keygen", "-y", "-f", path])

        return {"records": re.sub(rb'"-----BEGIN[^"]*"', public_half, stage.prove("export").stdout)}

    sweep(
        stage,
        plain("ssh", "add", ssh_key, "--confirm"),
        more_facts=records,
        is_resumable=True,
    )


def test_ssh_rm(sweep, stage, ssh_key):
    stage.home.run("ssh", "add", ssh_key)
    sweep(stage, plain("ssh", "rm", "laptop"), more_facts=lambda: history(stage.home, "mortise/ssh/laptop"))


def with_only_the_keys_changed(before, after):
    return before | {fact: after[fact] for fact in ["keys", "removed keys"]}


def test_rule_37_disk_enroll(sweep, stage):
    volume = Volume(stage)
    sweep(
        stage,
        proven("disk", "enroll", volume.path, "--key-file", volume.key_file),
        more_facts=volume.facts,
        between=lambda before, after: [with_only_the_keys_changed(before, after)],
        is_resumable=True,
    )


def test_rule_37_disk_remove(sweep, stage):
    volume = Volume(stage)
    stage.prove("disk", "enroll", volume.path, "--key-file", volume.key_file)
    sweep(
        stage,
        proven("disk", "remove", volume.path),
        more_facts=volume.facts,
        # The keyslot goes before its key.
        between=lambda before, after: [with_only_the_keys_changed(after, before)],
        is_resumable=True,
    )


@pytest.fixture
def beside_ext4(home, fault_library, new_disk):
    with contextlib.closing(FolderStage(home, fault_library, new_disk)) as stage:
        yield furnish(stage)


def test_rule_37_folder_create(sweep, beside_ext4):
    stage = beside_ext4
    sweep(
        stage,
        proven("folder", "create", stage.folder),
        more_facts=stage.facts,
        between=lambda before, after: [with_only_the_keys_changed(before, after)],
        is_resumable=True,
    )


def test_rule_37_folder_recover(sweep, beside_ext4, new_home):
    stage, other = beside_ext4, new_home()
    key = other.init()
    other.run("folder", "create", stage.folder, "--with", "recovery", secret=key)
    (stage.folder / "letter").touch()
    other.run("agent", "stop")

    def listed_without_its_key(before, after):
        """The list comes first, so that a lock closes the folder. `doctor` then says to run the command again."""
        lack = {"problems": [f'The vault lacks the key of "{stage.folder}".'], "keys": before["keys"]}
        return [before | lack | {"folders": ["locked"]}, after | lack]

    recover = plain("folder", "recover", stage.folder, secret=key)
    sweep(stage, recover, more_facts=stage.facts, between=listed_without_its_key, is_resumable=True)


def test_rule_37_folder_unlock_after_a_move(sweep, beside_ext4):
    stage = beside_ext4
    stage.prove("folder", "create", first := stage.ext4.directory("First"))
    (first / "letter").touch()
    stage.home.run("lock")
    first.rename(stage.folder)
    sweep(stage, plain("folder", "unlock", stage.folder), more_facts=stage.facts)


def test_following_the_accounts_new_password(sweep, system):
    def carry(stage):
        arguments = [(b"user", b"root"), (b"password", PASSWORD.encode()), (b"new-password", NEW.encode())]
        return fault_apps.call(stage.home, b"carry", arguments)

    passwords = [("password", NEW), ("password", PASSWORD)]
    sweep(furnish(system), carry, is_unlocked=False, secrets=passwords, failures=[EXIT_CODES["refused"]])


def test_rule_22_login_disable(sweep, system):
    system.disk.folders.append(system.home.path / "ties")
    furnish(system).prove("factor", "add", "pin", new=PIN)
    system.home.run("login", "enable", "root")
    sweep(system, plain("login", "disable", "root"))


def test_vaults_assign(sweep, system):
    furnish(system).halt()
    system.machine.set_accounts({"renamed": 0})
    names = sorted(path.name for path in system.home.files("device"))

    def owners():
        folders = sorted((system.home.path / "device").iterdir())
        return {"device files": [[folder.name for folder in folders if (folder / name).exists()] for name in names]}

    def partly_moved(before, after):
        """The device key's files move one by one, and before the vault."""
        places = [["0-root"], ["0-renamed", "0-root"], ["0-renamed"]]
        states = [before | {"device files": list(each)} for each in itertools.product(places, repeat=len(names))]
        return [state for state in states if state != before]

    assign = plain("vaults", "assign", "0-root", "renamed")
    sweep(system, assign, is_unlocked=False, more_facts=owners, between=partly_moved, is_resumable=True)


# Limits, as in agent/test_limits.py.


def test_a_vault_has_1000_named_keys(vault):
    for number in range(999):
        assert outcome(vault, request(b"create-key", 2, [(b"name", b"%d" % number)]))[0] == DONE
    lean(vault, "key", "create", "last", status=0)
    assert_refused(lean(vault, "key", "create", "another"), "1000 named keys", "refused")
    assert len(vault.json("key", "ls")["keys"]) == 1000


def test_a_vault_has_64_folders(disk, vault):
    for number in range(64):
        prove(vault, "folder", "create", disk.directory(str(number)))
    assert_refused(lean_and_proven(vault, "folder", "create", last := disk.directory("64")), "64 folders", "refused")
    assert not is_encrypted(last) and list(states(vault).values()) == ["unlocked"] * 64


def test_a_disks_key_file_holds_8_mib(vault):
    volume, largest = test_disks.Volume(vault), b"k" * 8 * MIB
    volume.cryptsetup(
        "luksAddKey", "-q", "--key-file", volume.key_file, "--new-keyfile", vault.file(largest), *test_disks.QUICK
    )
    enroll = ["disk", "enroll", volume.path, "--key-file"]
    assert_refused(lean_and_proven(vault, *enroll, vault.file(largest + b"k")), "8 MiB")
    lean_and_proven(vault, *enroll, vault.file(largest), status=0)


def test_the_account_key_is_split_2048_times(vault):
    for kind, count in [("a", 15), ("b", 3)]:
        puppet = Puppet(vault, kind)
        for _ in range(count):
            puppet.enrol()
    # 1,365 + 455 + 2 * 105 + 4 * 3 splits, and one each for the other ways and the recovery key.
    ways = ["a+a+a+a", "a+a+a", "a+a", "a+a+password", "b+b", "b+b+a", "b+b+password", "b+b+a+password"]
    ways += ["password", "a", "b", "a+b", "a+password"]
    refusal = lean_and_proven(vault, "policy", "set", vault.policy(unlockWith=[*ways, "b+password"]))
    assert_refused(refusal, "2048 combinations", "refused")
    lean_and_proven(vault, "policy", "set", vault.policy(unlockWith=ways), status=0)
    lean(vault, "unlock", "--with", "a+a+a+a", status=0)


def test_past_32768_sessions_each_client_gets_one(desktop):
    def open_session(app):
        return app.call(ROOT_PATH, "Service.OpenSession", "sv", "plain", ("s", ""))[1]

    for count in [2048] * 15 + [2046, 2]:
        app = desktop.app()
        for _ in range(count):
            open_session(app)
    with refused("LimitsExceeded"):
        open_session(app)
    open_session(late := desktop.app())
    with refused("LimitsExceeded"):
        open_session(late)
    assert peak_mebibytes(desktop.service.pid) < LEAN


def test_an_authority_has_256_signing_keys(idle_authority):
    for _ in range(255):
        assert fleet_limits.lean(idle_authority, "key", "rotate").returncode == 0
    assert_refused(fleet_limits.lean(idle_authority, "key", "rotate"), "256 signing keys", "refused")
    assert len(idle_authority.json("key", "list")["keys"]) == 256
