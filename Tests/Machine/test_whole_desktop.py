"""One laptop as its owner meets it, from `apt install` to a restore on the next one.

Each test goes on from where the one before it ended. Pictures of the screen are left in .build/screenshots.
"""

import contextlib
import re

import pytest
from person import PASSWORD
from xfce_laptop import ON_SCREEN, RECOVERY_KEY, TYPE_BACK, XfceLaptop

SSH_PASSPHRASE = "open sesame"
INSTALL = "sudo apt-get install --quiet=2 --no-install-recommends /mnt/mortise.deb"
STACKS = "cd /etc/pam.d; sha256sum common-auth common-session common-password"
INHIBITORS = "busctl call org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager ListInhibitors"
SUDO = ("password for alice", PASSWORD)
PROOF = ("Password", PASSWORD)
NEW_PASSWORD = [("New password", PASSWORD), ("Repeat", PASSWORD)]
EVERYTHING = (
    "clear; cat letter; secret-tool lookup name mail | cat; echo;"
    " ssh -o BatchMode=yes -o StrictHostKeyChecking=no -q localhost echo in by ssh"
)


def step(title, answer=""):
    """A question of `mortise setup`, and its answer."""
    return f"\n{title}\n.*Go ahead", answer


@pytest.fixture(scope="module")
def laptop(scratch, key):
    """Alice has used it for a while: she has a file, a secret in gnome-keyring, and an SSH key with a passphrase."""
    with contextlib.closing(XfceLaptop(scratch, key.path)) as laptop:
        laptop.set_up()
        laptop.run_as_alice(f"""
            echo Dear Alice > letter
            mkdir -m 700 .ssh; ssh-keygen -q -t ed25519 -N "{SSH_PASSPHRASE}" -f .ssh/id_ed25519
            cp .ssh/id_ed25519.pub .ssh/authorized_keys
        """)
        laptop.with_gnome_keyring("printf hunter2 | secret-tool store --label=Mail name mail")
        laptop.show_greeter()
        laptop.greet(PASSWORD)
        yield laptop


def assert_everything_is_open(laptop):
    """`type` fails at any question, and a prompt on the screen would hold the command up."""
    assert laptop.status()["state"] == "unlocked"
    assert re.search(r"Dear Alice\s+hunter2\s+in by ssh", laptop.type(EVERYTHING))


def test_the_package_and_setup_are_all_that_it_takes(laptop):
    laptop.type(INSTALL, SUDO)
    laptop.plug_key()
    shown = laptop.type(
        "sudo -k; clear; mortise setup",
        *[step("System agent"), SUDO, step("Vault"), *NEW_PASSWORD, TYPE_BACK, step("Security key"), PROOF],
        *[step("Spare key"), step("Login"), PROOF, step("Keyring"), step("SSH keys"), ("Passphrase", SSH_PASSPHRASE)],
        *[step("Backups"), step("Home folder", "y")],
    )
    laptop.screenshot("setup")
    laptop.recovery_key = RECOVERY_KEY.search(shown)[0]
    assert all(found in shown for found in ["/dev/tpmrm0", "1 plugged in", "ext4, which can encrypt", "XFCE"])
    assert shown.count("That login worked, and unlocked") == 2
    assert laptop.status()["deviceKey"] == "tpm"
    assert_everything_is_open(laptop)


def test_the_home_is_encrypted_on_another_console_after_the_logout(laptop):
    laptop.log_out_of_desktop()
    laptop.switch_to_console(10)
    laptop.await_on_screen("Password:", console=10)
    laptop.enter("a typo")
    laptop.await_on_screen("Wrong password.*Password:", console=10)
    laptop.enter(PASSWORD)
    laptop.wait_until("! systemctl is-active mortise-home-alice")
    laptop.screenshot("home-encrypted")
    assert laptop.holds("grep -aq 'is encrypted' /dev/vcs10")


def test_after_a_reboot_one_tap_at_the_greeter_opens_everything(laptop, key):
    laptop.reboot()
    assert not laptop.holds("test -e /home/alice/letter")
    laptop.plug_key()
    laptop.show_greeter()
    touches = key.stats()["touches"]
    laptop.greet()
    assert_everything_is_open(laptop)
    assert key.stats()["touches"] == touches + 1
    laptop.type("mortise doctor | cut -c -110")
    laptop.screenshot("everything-open")
    assert "Home folder: done" in laptop.type("mortise doctor >/dev/null && mortise setup", step("Spare key"))


@pytest.mark.parametrize("cause", ["screen lock", "sleep"])
def test_a_lock_takes_the_ssh_key_out_but_leaves_the_home_and_a_tap_ends_it(laptop, key, cause):
    touches = key.stats()["touches"]
    key.control("touch", "off")
    if cause == "sleep":
        laptop.wait_until(f"{INHIBITORS} | grep 'Removing SSH keys'")
        laptop.sleep()
        assert "inhibitor timeout" not in laptop.run("journalctl --boot --unit systemd-logind")
        assert laptop.status()["state"] == "locked"
    laptop.run("loginctl lock-sessions")
    laptop.wait_until("sudo -u alice mortise status --json | grep -q '\"locked\"'")
    laptop.wait_until("! SSH_AUTH_SOCK=/run/user/1000/mortise-desktop/ssh-agent ssh-add -l")
    assert laptop.run("cat /home/alice/letter") == "Dear Alice"
    laptop.wake_locker()
    laptop.screenshot("locked")
    key.control("touch", "on")
    laptop.await_unlocked_screen()
    assert_everything_is_open(laptop)
    assert key.stats()["touches"] == touches + 1


def test_with_the_key_lost_the_password_opens_everything_and_setup_enrols_another(laptop, key):
    laptop.unplug_key()
    laptop.log_out_of_desktop()
    laptop.greet(PASSWORD)
    assert_everything_is_open(laptop)

    laptop.type("mortise factor remove fido2", PROOF)
    key.control("reset")
    laptop.plug_key()
    laptop.type("mortise setup", step("Security key"), PROOF, step("Spare key"), step("Login"), SUDO)
    assert "uid=0" in laptop.type("sudo -k id")


def test_with_the_tpm_cleared_the_recovery_key_brings_back_the_home_the_vault_and_the_tap(laptop):
    laptop.run("tpm2_clear")
    laptop.reboot()
    laptop.plug_key()
    laptop.show_greeter()
    laptop.enter("alice")
    laptop.await_greeter("Prompt greeter")
    laptop.screenshot("tpm-cleared")

    laptop.switch_to_console(3)
    for prompt, answer in [
        *[("login:", "alice"), ("text console.*Password:", PASSWORD), ("Recovery key[^:]*:", laptop.recovery_key)],
        *[(r"Run .mortise recover.*\$", "mortise recover"), ("Recovery key[^:]*:", laptop.recovery_key)],
        *[("New password:", PASSWORD), ("Repeat[^:]*:", PASSWORD), (r"is recovered.*\$", "exit")],
    ]:
        laptop.await_on_screen(prompt, console=3)
        laptop.enter(answer)
    laptop.wait_until("! pgrep -u alice")
    laptop.show_greeter()
    laptop.greet(PASSWORD)
    laptop.type("mortise setup", step("Spare key"), step("Login"), SUDO)
    assert_everything_is_open(laptop)
    assert "uid=0" in laptop.type("sudo -k id")


def test_setup_restores_the_backups_on_a_second_machine_and_can_be_undone(laptop, key, scratch):
    laptop.run_as_alice("XDG_RUNTIME_DIR=/run/user/1000 systemctl --user start mortise-backup")
    files = laptop.run("tar -cC /home/alice letter .ssh/authorized_keys mortise-backups | base64")
    laptop.close()
    (scratch / "second").mkdir()
    with contextlib.closing(XfceLaptop(scratch / "second", key.path)) as second:
        second.set_up()
        (second.shared / "files").write_text(files)
        second.run_as_alice("base64 -d /mnt/files | tar -x")
        stacks = second.run(STACKS)
        second.show_greeter()
        second.greet(PASSWORD)
        second.type(INSTALL, SUDO)
        second.plug_key()
        second.type(
            "clear; mortise setup",
            *[step("System agent"), step("Restore"), ("Recovery key", laptop.recovery_key), *NEW_PASSWORD],
            *[step("Security key"), PROOF, step("Spare key"), step("Login"), PROOF, step("Keyring")],
            *[step("Backups"), step("Home folder")],
        )
        assert_everything_is_open(second)
        second.screenshot("second-machine")

        second.log_out_of_desktop()
        second.greet()
        second.type(
            "mortise setup --undo",
            step("Backups"),
            step("Keyring"),
            (ON_SCREEN, PASSWORD),
            step("Tap to log in"),
            step("Login"),
        )
        assert second.run(STACKS) == stacks
        assert "hunter2" in second.type("secret-tool lookup name mail | cat")
