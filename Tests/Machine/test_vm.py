"""One machine's life, from install to purge. Each test goes on from where the one before it ended."""

import contextlib
import json
import re
import shutil
import subprocess

import pytest
from debian_root import package
from person import PASSWORD
from virtual_machine import PACKAGES, VirtualMachine

PIN = "480617"
BOBS_LOGIN = "bob at the laptop"
STACKS = "cd /etc/pam.d; sha256sum *"
AUTHORITY = "sudo -u mortise-authority mortise-authority --data /var/lib/mortise-authority"
STATUS = "mortise status --json"
BY_PASSWORD = ("Password: ", PASSWORD)
BY_TAP = ("Touch your security key", None)
# Calibrating under emulation would only find the floor, slowly.
POLICY = json.dumps({"kdf": {"memoryMiB": 64, "passes": 3}})


class Laptop(VirtualMachine):
    def plug_key(self):
        self.run("systemd-run --unit key python3 /mnt/uhid.py /dev/virtio-ports/key")
        self.wait_until("udevadm info /dev/hidraw0 | grep -q ID_FIDO_TOKEN=1")

    def unplug_key(self):
        self.run("systemctl stop key; udevadm settle; test ! -e /dev/hidraw0")

    def log_in(self, user, *steps):
        """Logs in at the console. Each step is what `login` must show, and what to type then, if anything."""
        self.console.sendline(user)
        for shown, typed in steps:
            self.console.expect(shown)
            if typed:
                self.console.sendline(typed)
        self.person.take_shell()
        return self.person

    def log_out(self):
        self.console.sendline("exit")
        self.console.expect("laptop login: ")

    def reboot(self):
        self.run("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
        self.await_boot()

    def status(self, user="alice"):
        return json.loads(self.run(f"setpriv --reset-env --reuid {user} --regid {user} --init-groups {STATUS}"))

    def tries_left(self):
        [pin] = [factor for factor in self.status()["factors"] if factor["kind"] == "pin"]
        return pin["triesLeft"]

    def misses_in_the_chip(self):
        """The counts in the TPM's retry limits, as a client other than Mortise reads them."""
        indices = re.findall(r"(?ms)^(0x\w+):.*?attributes:.*?value: (\w+)", self.run("tpm2_nvreadpublic"))
        limits = [index for index, attributes in indices if int(attributes, 16) & 0xF0 == 0x80]
        return [int(self.run(f"tpm2_nvread -C o -s 4 {index} | od -An --endian=big -tu4")) for index in limits]

    def pid_of(self, unit):
        return int(self.run(f"systemctl show --property MainPID --value {unit}"))


@pytest.fixture(scope="module")
def laptop(scratch, key):
    with contextlib.closing(Laptop(scratch, key.path)) as laptop:
        for name in PACKAGES:
            shutil.copy(package(name), laptop.shared / f"{name}.deb")
            pack_next_version(name, scratch / name, laptop.shared / f"{name}-next.deb")
        (laptop.shared / "policy.json").write_text(POLICY)
        laptop.await_boot()
        for user, password in [("alice", PASSWORD), ("bob", BOBS_LOGIN)]:
            laptop.run(f"useradd --create-home --shell /bin/bash --groups sudo {user}")
            laptop.run(f"echo {user}:{password} | chpasswd")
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
    init = "mortise init --policy /mnt/policy.json"
    alice = laptop.log_in("alice", BY_PASSWORD)
    assert "tss" in alice.type(init, status=7)
    alice.type("mortise agent stop")
    laptop.log_out()

    laptop.run("usermod --append --groups tss alice")
    alice = laptop.log_in("alice", BY_PASSWORD)
    alice.type(init, PASSWORD, PASSWORD)
    alice.type("mortise put mail", "hunter2")
    assert laptop.status()["deviceKey"] == "tpm"


def test_the_system_agent_starts_under_its_unit_and_adopts_the_vault(laptop):
    laptop.run("systemctl enable --now mortised")
    assert laptop.status()["state"] == "unenrolled"
    laptop.person.type("mortise adopt", PASSWORD)
    assert (laptop.status()["state"], laptop.status()["deviceKey"]) == ("unlocked", "tpm")


def test_it_enrols_a_pin_a_plugin_and_a_key_that_is_plugged_in_later(laptop, key):
    laptop.plug_key()
    alice = laptop.person
    alice.type("mortise factor add fido2", PASSWORD)
    assert json.loads(key.control("stats"))["touches"] >= 2
    alice.type("mortise factor add pin", PASSWORD, PIN, PIN)
    laptop.run("mortise login enable alice")

    laptop.run("install -D -t /etc/mortise/factors /usr/share/doc/mortise/examples/keyfile/mortise-factor-keyfile")
    alice.type("head -c 64 /dev/urandom > key")
    alice.type("mortise factor add keyfile --option path=$PWD/key", PASSWORD)
    alice.type("mortise lock && mortise unlock --with keyfile && mortise factor remove keyfile", PASSWORD)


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
    laptop.person.type("mortise unlock")
    assert re.search(r"mortised +sleep .* delay", laptop.run("systemd-inhibit --list"))
    # The kernel then freezes every process and comes straight back, so only logind can have told the agent.
    laptop.run("echo freezer > /sys/power/pm_test; echo 0 > /sys/module/suspend/parameters/pm_test_delay")
    laptop.run("systemctl suspend")
    laptop.wait_until("journalctl --unit systemd-suspend | grep -q Finished")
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
