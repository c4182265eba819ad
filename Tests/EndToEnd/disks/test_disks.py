"""LUKS2 volumes, with Debian's cryptsetup and the token where that looks for it. No volume is mapped."""

import contextlib
import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pexpect
import pytest

from EndToEnd.folders.folder_rig import ALICE, PersonalUser, prove
from EndToEnd.support.harness import PASSWORD, PATIENCE, PIN, RELEASE, Home
from EndToEnd.support.login_machine import Machine
from EndToEnd.support.private_mounts import private_mounts

CRYPTSETUP = "/sbin/cryptsetup"
PASSPHRASE = b"the disk's own passphrase"
QUICK = ["--pbkdf", "pbkdf2", "--pbkdf-force-iterations", "1001"]
LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))


class Volume:
    def __init__(self, home, version="luks2"):
        self.home = home
        self.path = home.file(b"")
        os.truncate(self.path, 20 << 20)
        self.key_file = home.file(PASSPHRASE)
        self.cryptsetup("luksFormat", "-q", "--type", version, "--key-size", "256", "--key-file", self.key_file, *QUICK)

    def cryptsetup(self, *words, status=0, environment=None, **options):
        environment = self.home.environment if environment is None else environment
        command = [CRYPTSETUP, *words, self.path]
        result = subprocess.run(command, env=environment, capture_output=True, **{"input": b""} | options)
        assert status in (None, result.returncode), result
        return result

    def add_passphrase(self):
        command = [CRYPTSETUP, "luksAddKey", "-q", "--key-file", self.key_file, *QUICK, self.path, self.key_file]
        subprocess.run(command, check=True)

    @property
    def header(self):
        return json.loads(self.cryptsetup("luksDump", "--dump-json-metadata").stdout)

    def opens_by_token(self, **options):
        return self.cryptsetup("open", "--test-passphrase", "--token-only", status=None, **options).returncode == 0

    def check_passphrase(self):
        self.cryptsetup("open", "--test-passphrase", "--disable-external-tokens", "--key-file", self.key_file)

    def enroll(self, user, **options):
        return prove(user, "disk", "enroll", self.path, "--key-file", self.key_file, **options)


@pytest.fixture(autouse=True)
def token(home):
    """Lays the token over the system's libraries, for this test alone."""
    with private_mounts():
        layer = home.scratch / "layer"
        (layer / "cryptsetup").mkdir(parents=True)
        shutil.copy(RELEASE / "libcryptsetup-token-mortise.so", layer / "cryptsetup")
        for path in [home.path.parent, home.scratch, layer, *layer.rglob("*")]:
            path.chmod(0o755)
        subprocess.run(
            ["mount", "-n", "-t", "overlay", "-o", f"lowerdir={layer}:{LIBRARIES}", "overlay", LIBRARIES], check=True
        )
        yield


@pytest.fixture
def volume(vault):
    volume = Volume(vault)
    volume.enroll(vault)
    return volume


def test_rule_37_cryptsetup_accepts_the_token_and_the_disk_keeps_its_other_keyslots(vault, volume):
    assert volume.opens_by_token() and b"vault of UID: 0" in volume.cryptsetup("luksDump").stdout
    volume.check_passphrase()
    [key] = vault.json("key", "ls")["keys"]
    assert volume.path in key["usedBy"][0]
    prove(vault, "key", "rm", key["name"], status=10)
    secret = vault.run("key", "get", key["name"]).stdout
    volume.cryptsetup("open", "--test-passphrase", "--disable-external-tokens", "--key-file", "-", input=secret)
    assert b"enrolled already" in volume.enroll(vault, status=1).stderr

    vault.fails("wrongSecret", "disk", "remove", volume.path, secret="not the password")
    assert volume.opens_by_token()
    prove(vault, "disk", "remove", volume.path)
    assert (list(volume.header["keyslots"]), volume.header["tokens"], vault.json("key", "ls")["keys"]) == (
        ["0"],
        {},
        [],
    )
    volume.check_passphrase()
    prove(vault, "disk", "remove", volume.path, status=11)


def test_rule_37_the_last_keyslot_is_not_removed(vault, volume):
    subprocess.run([CRYPTSETUP, "luksKillSlot", "-q", volume.path, "0"], input=b"", check=True)
    prove(vault, "disk", "remove", volume.path, status=10)
    assert volume.opens_by_token()
    volume.cryptsetup("luksAddKey", "--token-only", *QUICK, input=PASSPHRASE + b"\n")
    prove(vault, "disk", "remove", volume.path)
    volume.check_passphrase()


def test_a_locked_vault_takes_a_tap_and_stays_locked(vault, volume, plug_key):
    vault.run("lock")
    assert not volume.opens_by_token()
    key = plug_key()
    prove(vault, "factor", "add", "fido2")
    touches = key.stats()["touches"]
    assert b"Touch" in volume.cryptsetup("open", "--test-passphrase", "--token-only").stderr
    assert key.stats()["touches"] == touches + 1 and vault.state() == "locked"


@pytest.mark.parametrize("answer", [PASSWORD, PIN])
def test_the_tokens_pin_is_the_vaults_pin_or_password(vault, volume, answer):
    prove(vault, "factor", "add", "pin", new=PIN)
    vault.run("lock")
    words = ["open", "--test-passphrase", "--token-only", volume.path]
    with pexpect.spawn(CRYPTSETUP, words, env=vault.environment, timeout=PATIENCE) as terminal:
        for typed in ["not the password", answer]:
            terminal.expect("Enter token.* PIN: ")
            terminal.waitnoecho()
            terminal.sendline(typed)
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0, terminal.before
    assert vault.run("log").stdout.count(b"wrong secret for p") == 1


def test_with_no_agent_the_passphrase_still_opens_it(vault, volume):
    vault.run("agent", "stop")
    assert not volume.opens_by_token()
    volume.cryptsetup("open", "--test-passphrase", input=PASSPHRASE)


@pytest.mark.parametrize("agent", ["personal", "system"])
def test_under_sudo_it_is_the_vault_of_the_user_who_enrolled_it(home, agent):
    with contextlib.ExitStack() as stack:
        if agent == "system":
            machine = stack.enter_context(contextlib.closing(Machine(home)))
            machine.start_agent()
        alice = machine.alice if agent == "system" else PersonalUser(home)
        sudo = Home(home.path)
        sudo.recovery_key = alice.init()
        sudo.environment["SUDO_UID"] = str(ALICE)
        volume = Volume(sudo)
        os.chmod(volume.path, 0o600)
        assert "sudo" in alice.fails("badInput", "disk", "enroll", volume.path)["hint"]
        volume.enroll(sudo)
        assert len(alice.json("key", "ls")["keys"]) == 1
        assert volume.opens_by_token(environment={})
        assert volume.opens_by_token(environment={"SUDO_UID": str(ALICE)})
        assert volume.opens_by_token(environment={"SUDO_UID": str(ALICE + 1)}) == (agent == "system")
        assert b'"cryptsetup"' in alice.run("log").stdout
        alice.run("lock")
        assert not volume.opens_by_token(environment={})
        prove(sudo, "disk", "remove", volume.path)
        assert volume.header["tokens"] == {}


def test_a_passphrase_that_an_editor_saved_or_that_is_typed_works(vault, terminal):
    for contents in [PASSPHRASE + b"\n", b"\xef\xbb\xbf" + PASSPHRASE + b"\r\n"]:
        volume = Volume(vault)
        prove(vault, "disk", "enroll", volume.path, "--key-file", vault.file(contents))
    volume = Volume(vault)
    enrolling = terminal("disk", "enroll", volume.path)
    enrolling.answer(f"Passphrase of {volume.path}", PASSPHRASE.decode()).answer("Password", PASSWORD).ends()
    assert volume.opens_by_token()


@pytest.mark.slow
def test_bad_input_changes_nothing(vault):
    volume, full = Volume(vault), Volume(vault)
    for _ in range(31):
        full.add_passphrase()
    for path, key_file, code, words in [
        (vault.scratch / "missing", volume.key_file, "badInput", "no device"),
        (vault.file(bytes(4096)), volume.key_file, "badInput", "not a LUKS volume"),
        (Volume(vault, "luks1").path, volume.key_file, "badInput", "LUKS1"),
        (full.path, volume.key_file, "badInput", "no free keyslot"),
        (volume.path, vault.file("wrong"), "wrongSecret", "does not open"),
        (volume.path, vault.file(""), "wrongSecret", "does not open"),
    ]:
        before = Path(path).exists() and Path(path).read_bytes()
        assert words in vault.fails(code, "disk", "enroll", path, "--key-file", key_file, secret=PASSWORD)["message"]
        assert before == (Path(path).exists() and Path(path).read_bytes())
    assert vault.json("key", "ls") == vault.json("key", "ls", "--deleted") == {"keys": []}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["enroll", "remove"])
def test_rule_37_an_interruption_leaves_every_keyslot_working_and_the_same_command_ends_it(vault, command):
    """Each run of cryptsetup that writes is killed at each of its writes in turn, and the command with it."""
    interruptions = 0
    (vault.scratch / "bin").mkdir()
    wrapper = vault.scratch / "bin/cryptsetup"
    for action in {"enroll": ["luksAddKey", "token"], "remove": ["luksKillSlot", "token"]}[command]:
        for number in range(1, 100):
            volume = Volume(vault)
            if command == "remove":
                volume.enroll(vault)
            words = ["disk", command, volume.path, *(["--key-file", volume.key_file] if command == "enroll" else [])]
            wrapper.write_text(
                f'#!/bin/sh\n[ "$1" = {action} ] || exec {CRYPTSETUP} "$@"\n'
                f"strace -o /dev/null --inject=write,fsync:signal=KILL:when={number} "
                f'{CRYPTSETUP} "$@" || kill -9 $PPID\n'
            )
            wrapper.chmod(0o755)
            vault.environment["PATH"] = f"{wrapper.parent}:{os.defpath}"
            was_killed = prove(vault, *words, status=None).returncode != 0
            vault.environment["PATH"] = os.defpath
            volume.check_passphrase()
            assert not was_killed or prove(vault, *words, status=None).returncode in (0, 1)
            header, count = volume.header, int(command == "enroll")
            assert (len(header["keyslots"]), len(header["tokens"]), volume.opens_by_token()) == (
                1 + count,
                count,
                bool(count),
            )
            os.unlink(volume.path)
            if not was_killed:
                break
            interruptions += 1
    assert interruptions >= 6


def test_rule_37_two_vaults_with_one_uid_leave_each_others_keyslots_alone(vault, volume, new_home):
    other = new_home()
    other.recovery_key = other.init()
    prove(other, "disk", "remove", volume.path, status=11)
    volume.enroll(other)
    assert volume.opens_by_token() and volume.opens_by_token(environment=other.environment)
    prove(other, "disk", "remove", volume.path)
    assert volume.opens_by_token() and len(volume.header["keyslots"]) == 2 and len(volume.header["tokens"]) == 1


def test_removing_takes_the_keyslot_of_an_enrolment_that_was_interrupted(vault, volume):
    volume.cryptsetup("token", "remove", "--token-id", "0")
    prove(vault, "disk", "remove", volume.path)
    assert list(volume.header["keyslots"]) == ["0"]
