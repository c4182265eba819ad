"""One machine's life, from install to purge. Each test goes on from where the one before it ended."""

import contextlib
import re
import subprocess

import pytest
from debian_root import package
from laptop import BOBS_LOGIN, BY_PASSWORD, BY_TAP, INIT, PIN, SHELL_PROMPT, STATUS, Laptop
from person import PASSWORD
from virtual_machine import PACKAGES

STACKS = "cd /etc/pam.d; sha256sum *"
AUTHORITY = "sudo -u mortise-authority mortise-authority --data /var/lib/mortise-authority"


@pytest.fixture(scope="module")
def laptop(scratch, key):
    with contextlib.closing(Laptop(scratch, key.path)) as laptop:
        for name in PACKAGES:
            pack_next_version(name, scratch / name, laptop.shared / f"{name}-next.deb")
        laptop.set_up()
        laptop.stacks = laptop.run(STACKS)
        yield laptop


def pack_next_version(name, folder, to):
    subprocess.run(["dpkg-deb", "--raw-extract", package(name), folder], check=True)
    control = folder / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+next", control.read_text()))
    subprocess.run(["dpkg-deb", "-Znone", "--build", folder, to], check=True)


def test_installing_starts_nothing_and_changes_no_login(laptop):
    laptop.run("dpkg --install /mnt/mortise.deb /mnt/mortise-authority.deb")
    for unit in ("mortised", "mortise-authority"):
        assert laptop.run(f"systemctl is-enabled {unit}", status=1) == "disabled"
        assert laptop.pid_of(unit) == 0
    assert laptop.run(STACKS) == laptop.stacks
    laptop.run("test ! -e /var/lib/mortise; test ! -e /run/mortise")


def test_a_personal_agent_uses_the_tpm_once_udev_lets_it(laptop):
    alice = laptop.log_in("alice", BY_PASSWORD)
    assert "tss" in alice.type(INIT, status=7)
    alice.type("mortise agent stop")
    laptop.log_out()

    laptop.run("usermod --append --groups tss alice")
    alice = laptop.log_in("alice", BY_PASSWORD)
    alice.type(INIT, PASSWORD, PASSWORD)
    alice.type("mortise put mail", "hunter2")
    assert laptop.status()["deviceKey"] == "tpm"


def test_a_personal_agent_locks_when_the_last_session_ends(laptop):
    agent = laptop.run("pidof mortised")
    session = re.search(r"session-(\w+)\.scope", laptop.run(f"cat /proc/{agent}/cgroup"))[1]
    laptop.sit_down()
    laptop.log_out()
    laptop.settle()
    assert laptop.status()["state"] == "unlocked"

    laptop.stand_up()
    laptop.settle()
    assert laptop.status()["state"] == "locked"
    # The agent itself keeps logind from removing the session in which it was started.
    assert laptop.run(f"loginctl show-session {session} --property State --value") == "closing"
    assert laptop.run("pidof mortised") == agent
    laptop.log_in("alice", BY_PASSWORD).type("mortise unlock", PASSWORD)


def test_the_system_agent_starts_under_its_unit_and_adopts_the_vault(laptop):
    laptop.run("systemctl enable --now mortised")
    assert laptop.status()["state"] == "unenrolled"
    laptop.person.type("mortise adopt", PASSWORD)
    assert (laptop.status()["state"], laptop.status()["deviceKey"]) == ("unlocked", "tpm")


def test_it_enrols_a_pin_a_plugin_and_a_key_that_is_plugged_in_later(laptop, key):
    laptop.plug_key()
    laptop.sit_down()
    laptop.enter("mortise factor add fido2")
    laptop.await_on_screen("Password:")
    laptop.enter(PASSWORD)
    laptop.await_on_screen(SHELL_PROMPT)
    assert "Enrolled" in laptop.run("cat /dev/vcs1")
    assert key.stats()["touches"] >= 2
    laptop.stand_up()

    alice = laptop.person
    alice.type("mortise factor add pin", PASSWORD, PIN, PIN)
    laptop.run("mortise login enable alice")

    laptop.run("install -D -t /etc/mortise/factors /usr/share/doc/mortise/examples/keyfile/mortise-factor-keyfile")
    alice.type("head -c 64 /dev/urandom > key")
    alice.type("mortise factor add keyfile --option path=$PWD/key", PASSWORD)
    alice.type("mortise lock && mortise unlock --with keyfile && mortise factor remove keyfile", PASSWORD)


def test_a_user_who_is_not_at_the_screen_cannot_make_the_key_blink(laptop, key):
    laptop.run(f"useradd --create-home --shell /bin/bash carol; echo carol:{PASSWORD} | chpasswd")
    laptop.sit_down()
    laptop.run("sudo -u alice test -w /dev/hidraw0; sudo -u carol test ! -w /dev/hidraw0")
    laptop.log_out()
    carol = laptop.log_in("carol", BY_PASSWORD)
    carol.type(INIT, PASSWORD, PASSWORD)
    blinks = key.stats()["blinks"]
    assert "/dev/hidraw0" in carol.type("mortise factor add fido2", PASSWORD, status=7)
    assert key.stats()["blinks"] == blinks
    laptop.stand_up()


def test_deleting_an_account_removes_its_tie(laptop):
    ties = "ls /var/lib/mortise/ties"
    before = laptop.run(ties)
    assert "alice" in before
    laptop.person.type("mortise factor add pin", PASSWORD, PIN, PIN)
    laptop.run("mortise login enable carol")
    assert "carol" in laptop.run(ties)

    uid = laptop.run("id -u carol").strip()
    laptop.log_out()
    laptop.wait_until("! loginctl show-user carol")
    laptop.run("userdel carol")
    laptop.settle()
    assert set(laptop.run(ties).split()) - set(before.split()) == {f"orphaned-{uid}-carol"}
    laptop.run("mortise destroy --yes --user carol")
    laptop.log_in("alice", BY_PASSWORD)


def test_a_tap_logs_in_and_unlocks_and_logging_out_locks(laptop):
    laptop.run("DEBIAN_FRONTEND=noninteractive pam-auth-update --enable mortise")
    laptop.person.type("mortise lock")
    laptop.log_out()
    alice = laptop.log_in("alice", BY_TAP)
    assert laptop.status()["state"] == "unlocked"
    assert "hunter2" in alice.type("mortise get mail")
    assert "uid=0" in alice.type("sudo id")
    alice.type("mortise doctor")
    laptop.log_out()
    assert laptop.status()["state"] == "locked"


def test_a_viewer_reads_a_document_from_inside_the_sandbox(laptop):
    alice = laptop.log_in("alice", BY_TAP)
    alice.type("echo a passport | mortise doc put passport.txt")
    assert "a passport" in alice.type("mortise doc open passport.txt -- cat")
    assert "a passport" in alice.type("mortise doc open passport.txt --named -- cat")


def test_logind_locks_the_vault_with_the_screen(laptop):
    assert laptop.status()["state"] == "unlocked"
    laptop.run("loginctl lock-sessions")
    laptop.wait_until(f"sudo -u alice {STATUS} | grep -q '\"locked\"'")


def test_logind_locks_the_vault_before_a_sleep(laptop):
    with laptop.lending_key_to("alice"):
        laptop.person.type("mortise unlock")
    assert re.search(r"mortised +sleep .* delay", laptop.run("systemd-inhibit --list"))
    laptop.sleep()
    assert laptop.status()["state"] == "locked"
    assert "inhibitor timeout" not in laptop.run("journalctl --unit systemd-logind")
    laptop.wait_until("systemd-inhibit --list | grep -q mortised")


def test_rule_15_misses_outlive_a_reboot_and_the_pin_then_logs_in(laptop):
    for _ in range(2):
        laptop.person.type("mortise unlock --with pin", "000000", status=3)
    assert (laptop.tries_left(), laptop.misses_in_the_chip()) == (8, [2])

    laptop.reboot()
    assert laptop.status()["state"] == "locked"
    assert (laptop.tries_left(), laptop.misses_in_the_chip()) == (8, [2])
    alice = laptop.log_in("alice", ("PIN[^\n]*: ", PIN))
    assert "hunter2" in alice.type("mortise get mail")
    assert (laptop.tries_left(), laptop.misses_in_the_chip()) == (10, [0])
    laptop.log_out()


def test_the_system_agent_checks_in_with_the_authority_under_its_unit(laptop):
    pinned = laptop.run(f"{AUTHORITY} init")
    laptop.run(f"{AUTHORITY} policy set /mnt/policy.json")
    uri = laptop.run(f"echo {PASSWORD} | {AUTHORITY} user add bob --new-secret-file -")
    laptop.run(f"printf sesame | {AUTHORITY} record put bob vpn")
    laptop.run("""
        cd /etc/mortise-authority
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem -out chain.pem \
            -subj /CN=localhost -addext subjectAltName=DNS:localhost
        chgrp mortise-authority key.pem; chmod 640 key.pem
        cp chain.pem /usr/local/share/ca-certificates/authority.crt; update-ca-certificates
        echo "OPTIONS=--listen [::]:443 --tls-cert $PWD/chain.pem --tls-key $PWD/key.pem" > options
        systemctl enable --now mortise-authority
    """)
    laptop.wait_until("journalctl --unit mortise-authority | grep -q Listening")

    bob = laptop.log_in("bob", ("Password: ", BOBS_LOGIN))
    secret = re.search(r"secret=(\w+)", uri)[1]
    bob.type(f"printf '%s\\n' '{PASSWORD}' $(oathtool --totp --base32 {secret}) > sign-in")
    bob.type(f"mortise init --authority https://localhost --authority-key {pinned} --secret-file sign-in")
    assert "sesame" in bob.type("mortise get vpn")
    before = laptop.status("bob")["lastChecked"]
    laptop.run("systemctl reload mortise-authority; sleep 1")
    bob.type("mortise check-in")
    assert laptop.status("bob")["lastChecked"] > before
    laptop.log_out()


def test_an_upgrade_restarts_both_services_and_a_tap_still_logs_in(laptop):
    before = {unit: laptop.pid_of(unit) for unit in ("mortised", "mortise-authority")}
    stacks, checked = laptop.run(STACKS), laptop.status("bob")["lastChecked"]
    laptop.run("dpkg --install /mnt/mortise-next.deb /mnt/mortise-authority-next.deb")
    for unit, pid in before.items():
        assert laptop.pid_of(unit) not in (0, pid)
        assert laptop.run(f"systemctl is-enabled {unit}") == "enabled"
    assert laptop.run(STACKS) == stacks
    # The agent checks in by itself when it starts.
    laptop.wait_until(f"sudo -u bob {STATUS} | grep -qv {checked}")

    laptop.plug_key()
    assert "hunter2" in laptop.log_in("alice", BY_TAP).type("mortise get mail")
    laptop.log_out()
    laptop.unplug_key()


def test_no_service_has_crashed(laptop):
    log = laptop.run("journalctl --unit mortised --unit mortise-authority")
    assert log.count("Started mortised") == 3 and not re.search("Failed|killed|dumped", log)


def test_removing_and_purging_leave_logins_working_and_vaults_in_place(laptop):
    laptop.run("dpkg --remove mortise mortise-authority")
    assert laptop.run("cat /proc/[0-9]*/comm 2>/dev/null | grep -c mortise", status=1) == "0"
    assert laptop.run(STACKS) == laptop.stacks
    laptop.log_in("alice", BY_PASSWORD)
    laptop.log_out()

    laptop.run("dpkg --purge mortise mortise-authority")
    assert laptop.run("find /etc/systemd -name 'mortise*'") == ""
    laptop.run("dpkg --install /mnt/mortise-next.deb; systemctl start mortised")
    laptop.plug_key()
    assert "hunter2" in laptop.log_in("alice", BY_PASSWORD).type("mortise get mail")
