"""Vaults that come to the system agent from a personal one, and that outlive their accounts."""

import os
import shutil

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, RELEASE, SoftKey
from EndToEnd.support.login_machine import ACCOUNTS, VERDICT, User
from EndToEnd.support.system_agent_rig import idle_machine  # noqa: F401

NEW_PASSWORD = "a brand new password"


class Alice(User):
    """Alice with no MORTISE_HOME, on a machine whose system agent is at the usual socket once it is installed."""

    def __init__(self, machine):
        super().__init__(machine, ACCOUNTS["alice"])
        self.machine, self.folder = machine, machine.folder / "alice"
        self.folder.mkdir()
        os.chown(self.folder, self.uid, self.uid)
        shutil.copy(RELEASE / "mortised", machine.folder)
        self.environment = self.environment | {"HOME": str(self.folder)}
        del self.environment["MORTISE_HOME"]

    def command(self, *arguments, **options):
        return self.machine.inside(*super().command(*arguments, **options), uid=self.uid)

    def run(self, *arguments, **options):
        return super(User, self).run(*arguments, **options)

    def install_system_agent(self):
        self.run("agent", "stop")
        self.machine.start_agent()
        (self.machine.folder / "run/mortise").mkdir(mode=0o755, exist_ok=True)
        (self.machine.folder / "run/mortise/agent.sock").symlink_to(self.machine.socket)

    @property
    def personal_files(self):
        return sorted(
            path.name for folder in ("vaults", "device") for path in self.folder.glob(f".local/*/mortise/{folder}/*/*")
        )


@pytest.fixture
def alice(machine):
    alice = Alice(machine)
    yield alice
    (machine.folder / "run/mortise/agent.sock").unlink(missing_ok=True)
    alice.run("agent", "stop")


def furnish(alice, **policy):
    alice.recovery_key = alice.init(allowSoftwarePIN=True, **policy)
    alice.run("put", "mail", input=b"hunter2")
    alice.run("put", "large", "key", input=bytes(range(256)) * 4096)


def test_adopt_moves_the_records_and_the_strong_factors_and_erases_the_rest(machine, alice):
    key = SoftKey(machine.home.key_sockets[0])
    try:
        os.chmod(key.path, 0o666)
        furnish(alice)
        alice.add("fido2")
        alice.add("pin", PIN)
        records = alice.run("export", secret=PASSWORD).stdout
        backup = alice.folder / "backup"
        alice.run("backup", backup)
        alice.install_system_agent()
        assert b"mortise adopt" in alice.run("get", "mail", status=6).stderr
        assert b"mortise adopt" in alice.run("status").stderr

        before = key.stats()
        result = alice.run("adopt", secret=PASSWORD)
        assert b'"PIN" could not come along' in result.stderr and key.stats() == before
        assert alice.personal_files == [] and not list(alice.folder.rglob("agent.sock"))
        assert alice.get("mail") == b"hunter2" and alice.run("export", secret=PASSWORD).stdout == records
        assert [(each["kind"], each["login"]) for each in alice.json("status")["factors"]] == [
            ("password", False),
            ("recovery", False),
            ("fido2", False),
        ]
        for way, secret in [("fido2", None), ("recovery", alice.recovery_key)]:
            alice.run("unlock", "--with", way, secret=secret)
        # It is the same vault, so its backup may be replaced.
        alice.run("backup", backup)

        assert not machine.log_in(VERDICT).is_in and b"login enable" in alice.run("doctor").stdout
        assert b"A bare tap" in machine.root.run("login", "enable", "alice").stderr
        assert machine.log_in(VERDICT).is_in
    finally:
        key.close()


def test_adopt_by_the_recovery_key_asks_for_a_new_password(alice):
    furnish(alice)
    alice.install_system_agent()
    alice.run("adopt", "--with", "recovery", secret=alice.recovery_key, new=NEW_PASSWORD)
    alice.run("unlock", secret=NEW_PASSWORD)
    assert alice.kinds() == ["password", "recovery"] and alice.get("mail") == b"hunter2"


@pytest.mark.slow
def test_rule_11_an_adoption_that_fails_leaves_the_personal_vault_whole(alice):
    assert "no personal vault" in alice.fails("unenrolled", "adopt", secret=PASSWORD)["message"]
    furnish(alice)
    alice.add("pin", PIN)
    assert "No agent answers" in alice.fails("unavailable", "adopt", secret=PASSWORD)["message"]
    alice.install_system_agent()
    files = alice.personal_files
    alice.fails("wrongSecret", "adopt", secret="not the password")
    alice.fails("refused", "adopt", "--with", "pin", secret=PIN)
    alice.fails("refused", "adopt", "--with", "recovery", secret=alice.recovery_key, new="short")
    assert alice.state == "unenrolled" and alice.personal_files == files

    alice.init(new=NEW_PASSWORD)
    assert "already" in alice.fails("failed", "adopt", secret=PASSWORD)["message"]
    alice.run("destroy", "--yes", secret=NEW_PASSWORD)
    alice.run("adopt", secret=PASSWORD)
    assert alice.get("mail") == b"hunter2"


def test_rule_26_adopt_leaves_a_tpm_only_when_told_to(alice, chip):
    for path in (chip.folder.parent, chip.folder, chip.path, chip.path.with_suffix(".ctrl")):
        path.chmod(0o777)
    alice.environment["MORTISE_TPM"] = chip.tcti
    furnish(alice)
    alice.install_system_agent()
    assert "--software-key" in alice.fails("unavailable", "adopt", secret=PASSWORD)["hint"]
    alice.run("adopt", "--software-key", secret=PASSWORD)
    assert alice.json("status")["deviceKey"] == "software" and chip.indices == []


def listed(machine):
    return [(each["vault"], each["accountExists"]) for each in machine.root.json("vaults")["vaults"]]


@pytest.mark.parametrize("heir", [{}, {"alice": 61003}, {"carol": 61001}], ids=["none", "same name", "same UID"])
def test_rule_22_a_deleted_accounts_vault_serves_nobody_and_root_can_destroy_it(machine, heir):
    machine.start_agent()
    machine.give_alice_a_vault(pin=True)
    machine.bob.init()
    assert listed(machine) == [("61001-alice", True), ("61002-bob", True)]
    machine.bob.fails("refused", "vaults")

    machine.set_accounts({"root": 0, "bob": 61002} | heir)
    for name, uid in heir.items():
        assert User(machine, uid).state == "unenrolled"
        assert not machine.log_in(VERDICT, PIN, user=name).is_in
    assert listed(machine) == [("61001-alice", False), ("61002-bob", True)]
    machine.bob.run("destroy", "--yes", "--user", "61001-alice", status=2)
    machine.root.run("login", "disable", "alice")
    machine.root.fails("badInput", "destroy", "--user", "alice")
    machine.root.run("destroy", "--yes", "--user", "alice")
    assert listed(machine) == [("61002-bob", True)] and machine.home.files("device/61001-alice") == {}


def test_a_name_means_the_present_account_and_a_vault_can_be_named_itself(machine):
    machine.start_agent()
    for uid in (61001, 61003, 61004):
        machine.set_accounts({"root": 0, "alice": uid})
        User(machine, uid).init()
    machine.root.run("destroy", "--yes", "--user", "alice")
    assert "61001-alice, 61003-alice" in machine.root.fails("badInput", "destroy", "--yes", "--user", "alice")["hint"]
    machine.root.run("destroy", "--yes", "--user", "61003-alice")
    assert listed(machine) == [("61001-alice", False)]
