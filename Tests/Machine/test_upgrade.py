"""From the packages of 0.1.0 to these, under systemd, while its programs still run.

Each test goes on from where the one before it ended. Alice has the system agent's vault, Bob a managed one, and Carol
a personal one.
"""

import contextlib
import json
import re
import shutil

import pytest
from container import BootedContainer
from debian_root import FIRST_RELEASE, fresh_root, package, satisfying
from person import PASSWORD

PACKAGES = ["mortise", "mortise-authority"]
SYSTEM = ["systemd", "dbus", "libpam-systemd", "login", "oathtool", "procps"]
AUTHORITY = "mortise-authority --data /var/lib/mortise-authority"
POLICY = json.dumps({"kdf": {"memoryMiB": 64, "passes": 3}})
WITH_PASSWORD = f"echo {PASSWORD} | mortise"
PERSONAL = "export MORTISE_HOME=~/vault;"
FILL = "printf hunter2 | mortise put mail; printf 'a passport' | mortise doc put passport"
READ = "{ mortise get mail; mortise doc get passport; } | cat"
FILLED = "hunter2a passport"


@pytest.fixture(scope="module")
def debian(scratch, key):
    old = [package(name, FIRST_RELEASE) for name in PACKAGES]
    new = [package(name) for name in PACKAGES]
    model = fresh_root(SYSTEM, [satisfying(old + new)])
    with contextlib.closing(BootedContainer(model, scratch / "root", [key.path.parent])) as debian:
        for folder, files in [("/old", old), ("/new", new)]:
            debian.path(folder).mkdir()
            for file in files:
                shutil.copy(file, debian.path(folder))
        # It has a network of its own, so its packages may restart their services.
        debian.run("rm /usr/sbin/policy-rc.d; dpkg --install /old/*.deb; systemctl start systemd-user-sessions")
        debian.run("sed -i /LOGIN_TIMEOUT/s/60/600/ /etc/login.defs; mkdir /etc/systemd/system/mortised.service.d")
        debian.write(
            "/etc/systemd/system/mortised.service.d/key.conf",
            f"[Service]\nEnvironment=MORTISE_FIDO2_DEVICES=unix:{key.path}\n",
        )
        debian.write("/etc/policy.json", POLICY)
        for user in ["alice", "bob", "carol"]:
            debian.run(f"useradd --create-home --shell /bin/bash {user}; echo {user}:{PASSWORD} | chpasswd")
        yield debian


def state(debian, user):
    return json.loads(debian.run_as(user, "mortise status --json"))["state"]


def log_in(greeter, user, prompt):
    greeter.terminal.sendline(user)
    greeter.terminal.expect(prompt)
    if prompt == "Password: ":
        greeter.terminal.sendline(PASSWORD)
    greeter.take_shell()
    return greeter


def test_the_first_release_fills_three_vaults(debian):
    assert debian.run("mortise --version") == "mortise 0.1.0\n"
    debian.run("systemctl enable --now mortised; pam-auth-update --enable mortise")
    init = f"{WITH_PASSWORD} init --policy /etc/policy.json --new-secret-file - > ~/recovery-key"
    debian.run_as("carol", f"{PERSONAL} {init}; {FILL}; mortise backup ~/old.backup")
    debian.run_as("alice", f"{init}; {FILL}; {WITH_PASSWORD} factor add fido2 --secret-file -; mortise lock")
    debian.run("mortise login enable alice")

    pinned = debian.run_as("mortise-authority", f"{AUTHORITY} init 2>/dev/null").strip()
    adding = f"{AUTHORITY} policy set /etc/policy.json; echo {PASSWORD} | {AUTHORITY} user add bob --new-secret-file -"
    secret = re.search(r"secret=(\w+)", debian.run_as("mortise-authority", adding))[1]
    debian.write("/etc/mortise-authority/options", "OPTIONS=--listen 127.0.0.1:8000\n")
    debian.run("systemctl enable --now mortise-authority")
    debian.wait_until("journalctl --unit mortise-authority | grep -q Listening")
    joining = f"mortise init --authority http://127.0.0.1:8000 --authority-key {pinned} --secret-file -"
    debian.run_as("bob", f"printf '%s\\n' '{PASSWORD}' $(oathtool --totp --base32 {secret}) | {joining}; {FILL}")
    debian.run_as("bob", "mortise lock")


def test_the_upgrade_leaves_greeters_a_session_and_a_personal_agent_with_the_old_code(debian):
    debian.greeters = [debian.greeter() for _ in range(2)]
    debian.session = log_in(debian.greeter(), "alice", "Touch")
    debian.run("dpkg --install /new/*.deb")
    assert debian.run("mortise --version") != "mortise 0.1.0\n"
    assert (
        debian.run("grep -l 'pam_mortise.so (deleted)' $(pgrep -x login | sed 's|.*|/proc/&/maps|') | wc -l") == "3\n"
    )
    assert "(deleted)" in debian.run("readlink /proc/$(pgrep -xu carol mortised)/exe")
    assert "(deleted)" not in debian.run("readlink /proc/$(pgrep -xu root mortised)/exe")


def test_an_old_personal_agent_is_read_from_but_never_written_through(debian):
    assert debian.run_as("carol", f"{PERSONAL} {READ}") == FILLED
    files = "cd /home/carol/vault/vaults; find . -type f | sort | xargs sha256sum"
    before = debian.run(files)
    for change in ["put mail", "rm mail", "doc put passport", "doc rm passport", "import -", "put new --generate"]:
        refusal = debian.run_as("carol", f"{PERSONAL} echo slip | mortise {change} || echo status $?")
        assert "mortise agent stop" in refusal and "status 7" in refusal
    assert debian.run(files) == before


def test_the_new_personal_agent_has_it_all_and_keeps_history(debian):
    debian.run_as("carol", f"{PERSONAL} mortise agent stop; {WITH_PASSWORD} unlock --secret-file -")
    debian.run_as("carol", f"{PERSONAL} echo slip | mortise put mail; mortise undo mail; mortise doctor")
    assert debian.run_as("carol", f"{PERSONAL} {READ}; mortise agent stop 2>/dev/null") == FILLED
    restore = f"{WITH_PASSWORD} restore ~/old.backup --secret-file ~/recovery-key --new-secret-file - 2>/dev/null"
    assert debian.run_as("carol", f"export MORTISE_HOME=~/restored; {restore}; {READ}") == FILLED


def test_a_tap_at_an_old_greeter_unlocks_and_the_last_old_session_locks(debian):
    assert state(debian, "alice") == "locked"
    alice = log_in(debian.greeters[0], "alice", "Touch")
    assert FILLED in alice.type(READ)
    alice.leave()
    assert state(debian, "alice") == "unlocked"
    debian.session.leave()
    assert state(debian, "alice") == "locked"


def test_a_password_at_an_old_greeter_unlocks_the_managed_vault_which_goes_on_syncing(debian):
    bob = log_in(debian.greeters[1], "bob", "Password: ")
    assert FILLED in bob.type(READ)
    bob.type("mortise check-in && printf changed | mortise put mail && mortise doctor")
    debian.run_as("mortise-authority", f"{AUTHORITY} record undo bob mail")
    assert FILLED in bob.type(f"mortise sync && {READ}")
    bob.leave()


def test_new_greeters_let_everyone_in_and_setup_finds_the_login_done(debian):
    for user, prompt in [("carol", "Password: "), ("bob", "Password: "), ("alice", "Touch")]:
        person = log_in(debian.greeter(), user, prompt)
        assert state(debian, user) == ("unenrolled" if user == "carol" else "unlocked")
    assert "Login: done" in person.type("mortise doctor && mortise setup --dry-run")
