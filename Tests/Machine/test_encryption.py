"""Homes, folders, a disk and the keyring on a whole machine. Each test goes on from where the one before it ended."""

import contextlib
import json
import re

import pytest
from laptop import BY_PASSWORD, BY_TAP, INIT, Laptop
from person import PASSWORD

AUTHORITY = "mortise-authority --data /root/authority"
PASSPHRASE = "the disk's own"
SOFTWARE = ["cryptsetup-bin", "dmsetup", "e2fsprogs", "f2fs-tools", "procps", "dbus-user-session", "libsecret-tools"]
VOLUME = "/dev/loop7"
ATTACH = f"/lib/systemd/systemd-cryptsetup attach data {VOLUME} - headless"


@pytest.fixture(scope="module")
def laptop(scratch, key):
    with contextlib.closing(Laptop(scratch, key.path, SOFTWARE)) as laptop:
        laptop.set_up()
        laptop.run("dpkg --install /mnt/mortise.deb /mnt/mortise-authority.deb; systemctl enable --now mortised")
        laptop.run("DEBIAN_FRONTEND=noninteractive pam-auth-update --enable mortise")
        laptop.plug_key()
        alice = laptop.log_in("alice", BY_PASSWORD)
        alice.type(f"{INIT} --recovery-file /tmp/recovery-key", PASSWORD, PASSWORD)
        with laptop.lending_key_to("alice"):
            alice.type("mortise factor add fido2", PASSWORD)
        laptop.run("mortise login enable alice")
        yield laptop


def encrypt_home(laptop, user):
    laptop.run(f"echo 'Dear {user}' | sudo -u {user} tee /home/{user}/letter")
    laptop.run(f"echo 'echo \"first program: $(cat letter)\"' >> /home/{user}/.profile")
    laptop.log_out()
    laptop.wait_until(f"! pgrep -u {user}")
    laptop.run(f"echo {PASSWORD} | mortise folder create --home {user} --secret-file -")


def is_ciphertext(laptop, folder):
    names = laptop.run(f"ls -A {folder}").split()
    return bool(names) and all(len(name) > 40 for name in names) and not laptop.holds(f"cat {folder}/* 2>/dev/null")


def test_the_command_that_a_refusal_gives_turns_the_feature_on(laptop):
    refusal = laptop.person.type("mkdir /tmp/Private && mortise folder create /tmp/Private", status=7)
    laptop.run(re.search(r"`sudo (tune2fs .*)`", refusal)[1])
    laptop.person.type("mortise folder create /tmp/Private && echo secret > /tmp/Private/note", PASSWORD)
    laptop.person.type("mortise lock")
    assert is_ciphertext(laptop, "/tmp/Private")
    laptop.person.type("mortise unlock --with password && cat /tmp/Private/note", PASSWORD)


def test_a_folder_on_f2fs_is_found_again_where_it_is_mounted_next(laptop):
    laptop.run("""
        truncate --size 128M /root/stick; mkfs.f2fs -q -O encrypt /root/stick
        mkdir /media/one /media/two; mount -o loop /root/stick /media/one; chown alice: /media/one
    """)
    alice = laptop.person
    alice.type("mkdir /media/one/Taxes && echo sums > /media/one/Taxes/return")
    alice.type("mortise folder create /media/one/Taxes --move && mortise lock", PASSWORD)
    assert is_ciphertext(laptop, "/media/one/Taxes")
    laptop.run("umount /media/one; mount -o loop /root/stick /media/two")
    assert "sums" in alice.type("mortise unlock --with password && cat /media/two/Taxes/return", PASSWORD)

    laptop.run("umount /media/two; mount -o loop,ro /root/stick /media/one")
    assert is_ciphertext(laptop, "/media/one/Taxes")
    alice.type("mortise lock; mortise folder recover /media/one/Taxes --secret-file /tmp/recovery-key")
    assert laptop.run("cat /media/one/Taxes/return") == "sums"
    alice.type("mortise unlock --with password", PASSWORD)
    laptop.run("umount /media/one")


def test_systemd_cryptsetup_opens_a_volume_with_the_vault_and_then_with_a_tap(laptop, key):
    laptop.run(f"""
        truncate --size 32M /root/volume; modprobe loop; losetup {VOLUME} /root/volume
        printf %s "{PASSPHRASE}" > /tmp/passphrase
        cryptsetup luksFormat --batch-mode --pbkdf pbkdf2 --pbkdf-force-iterations 1000 {VOLUME} /tmp/passphrase
        cryptsetup open --key-file /tmp/passphrase {VOLUME} data
        echo plain text > /dev/mapper/data; cryptsetup close data
    """)
    laptop.run(ATTACH, status=1)
    laptop.person.type(f"sudo mortise disk enroll {VOLUME} --key-file /tmp/passphrase", PASSWORD)
    laptop.run(f"echo data {VOLUME} none noauto,headless > /etc/crypttab; systemctl daemon-reload")
    read = "systemctl start systemd-cryptsetup@data; head -n 1 /dev/mapper/data; systemctl stop systemd-cryptsetup@data"
    assert laptop.run(read) == "plain text"

    laptop.person.type("mortise lock")
    touches = key.stats()["touches"]
    assert laptop.run(read) == "plain text"
    assert (key.stats()["touches"], laptop.status()["state"]) == (touches + 1, "locked")


def test_a_tap_logs_in_to_an_encrypted_home_which_is_ciphertext_after_the_logout(laptop):
    encrypt_home(laptop, "alice")
    assert is_ciphertext(laptop, "/home/alice")
    for _ in range(2):
        alice = laptop.log_in("alice", BY_TAP, ("first program: Dear alice", None))
        laptop.run("systemctl restart mortised")
        assert "Dear alice" in alice.type("cat letter && test -s .mortise-vault.backup")
        laptop.log_out()
        laptop.wait_until("sudo -u alice mortise folder ls | grep -E '^locked +/home/alice'")
        assert is_ciphertext(laptop, "/home/alice")


def test_the_home_opens_after_a_reboot(laptop):
    laptop.reboot()
    assert is_ciphertext(laptop, "/home/alice")
    alice = laptop.log_in("alice", BY_PASSWORD, ("first program: Dear alice", None))
    assert "/home/alice" in alice.type("mortise doctor")
    laptop.log_out()


def test_a_tap_opens_the_keyring_which_systemd_starts_from_inside_the_home(laptop):
    laptop.plug_key()
    laptop.log_in("alice", BY_TAP).type(
        "mortise desktop enable && printf hunter2 | secret-tool store --label=Mail name mail"
    )
    laptop.log_out()
    laptop.wait_until("! pgrep -u alice")
    alice = laptop.log_in("alice", BY_TAP)
    assert "hunter2" in alice.type("secret-tool lookup name mail")
    alice.type("systemctl --user is-active mortise-desktop && mortise doctor")
    laptop.log_out()


def test_a_revoked_devices_home_stays_shut(laptop):
    pinned = laptop.run(f"{AUTHORITY} init")
    laptop.run(f"{AUTHORITY} policy set /mnt/policy.json; echo bob:{PASSWORD} | chpasswd")
    secret = re.search(r"secret=(\w+)", laptop.run(f"echo {PASSWORD} | {AUTHORITY} user add bob --new-secret-file -"))[
        1
    ]
    laptop.run(f"systemd-run --unit authority {AUTHORITY} serve --listen 127.0.0.1:8000")
    laptop.wait_until("journalctl --unit authority | grep -q Listening")
    bob = laptop.log_in("bob", BY_PASSWORD)
    bob.type(f"printf '%s\\n' '{PASSWORD}' $(oathtool --totp --base32 {secret}) > sign-in")
    bob.type(f"mortise init --authority http://127.0.0.1:8000 --authority-key {pinned} --secret-file sign-in")
    encrypt_home(laptop, "bob")
    laptop.log_in("bob", BY_PASSWORD, ("first program: Dear bob", None))
    laptop.log_out()

    laptop.run(f"{AUTHORITY} device revoke {laptop.status('bob')['device']}")
    laptop.run("sudo -u bob mortise check-in", status=6)
    laptop.answer_login("bob", BY_PASSWORD, ("Your home folder is locked", None))
    assert is_ciphertext(laptop, "/home/bob")

    [key] = json.loads(laptop.run(f"{AUTHORITY} named-key ls bob --json"))["keys"]
    laptop.run(f"{AUTHORITY} named-key get bob {key['name']} > /root/key")
    laptop.run("mortise folder recover /home/bob --key-file /root/key")
    assert laptop.run("cat /home/bob/letter") == "Dear bob"
