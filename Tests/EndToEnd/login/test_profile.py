"""The pam-auth-update profile, through Debian's own pam-auth-update, su and passwd."""

import pytest

from EndToEnd.support.harness import PASSWORD, PIN, ROOT
from EndToEnd.support.machine_debian import Debian


@pytest.fixture
def debian(home):
    """Mortise is installed, and its agent runs."""
    debian = Debian(home)
    debian.stock = shared_files(debian)
    debian.make("install")
    debian.start_agent()
    yield debian
    debian.close()


@pytest.fixture
def enabled(debian):
    debian.sh("pam-auth-update", "--enable", "mortise")
    return debian


def shared_files(debian):
    return {path.name: path.read_text() for path in debian.stacks.glob("common-*") if not path.suffix}


def lines(debian, name):
    rows = (debian.stacks / name).read_text().splitlines()
    return [" ".join(row.split()[1:]) for row in rows if row.strip() and not row.startswith("#")]


def su(debian, *answers, command="mortise get mail", user="alice", status=0):
    """Alice becomes `user`."""
    typed = "".join(answer + "\n" for answer in answers)
    return debian.sh("su", user, "-c", f"/usr/local/bin/{command}", uid=debian.alice.uid, input=typed, status=status)


def give_alice_mail(debian, pin=False):
    debian.recovery_key = debian.give_alice_a_vault(pin=pin)
    debian.alice.run("unlock", secret=PASSWORD)
    debian.alice.run("put", "mail", input=b"letter")
    debian.alice.run("lock")


def test_the_profile_is_off_until_it_is_enabled(debian):
    debian.sh("pam-auth-update", "--package")
    assert shared_files(debian) == debian.stock

    debian.sh("pam-auth-update", "--enable", "mortise")
    assert lines(debian, "common-auth") == [
        "[success=3 default=ignore] pam_mortise.so login",
        "optional pam_mortise.so take_password",
        "[success=1 default=ignore] pam_unix.so nullok try_first_pass",
        "requisite pam_deny.so",
        "required pam_permit.so",
    ]
    assert "optional pam_mortise.so" in lines(debian, "common-session")
    assert lines(debian, "common-password")[-1] == "optional pam_mortise.so"
    for name in ["common-account", "common-session-noninteractive"]:
        assert shared_files(debian)[name] == debian.stock[name]
    findings = debian.alice.json("doctor")["findings"]
    assert [finding["level"] for finding in findings if "pam.d" in finding["message"]] == ["ok"]

    debian.sh("pam-auth-update", "--disable", "mortise")
    assert shared_files(debian) == debian.stock


@pytest.mark.slow
def test_one_password_prompt_logs_in_and_unlocks(enabled):
    give_alice_mail(enabled)
    su(enabled, "not the password", status=1)
    assert enabled.alice.state == "locked" and not enabled.alice.is_following_paused
    result = su(enabled, PASSWORD)
    assert (result.stdout, result.stderr.strip()) == ("letter", "Password:")


def test_a_tap_logs_in_and_unlocks(enabled, plug_key):
    key = plug_key()
    give_alice_mail(enabled)
    enabled.alice.add("fido2")
    su(enabled, status=1)
    enabled.tie()
    touches = key.stats()["touches"]
    result = su(enabled)
    assert result.stdout.endswith("letter") and "Password" not in result.stderr
    assert key.stats()["touches"] == touches + 1


@pytest.mark.slow
def test_a_wrong_pin_leads_on_to_the_password(enabled):
    give_alice_mail(enabled, pin=True)
    su(enabled, "000000", "not the password", status=1)
    assert su(enabled, "000000", PASSWORD).stdout.endswith("letter")
    assert su(enabled, PIN).stdout.endswith("letter")


@pytest.mark.slow
def test_rule_23_the_password_and_nothing_else_logs_in_with_no_vault_or_no_agent(enabled):
    for stop in (lambda: None, enabled.stop_agent):
        stop()
        su(enabled, "not the password", command="mortise --version", status=1)
        assert su(enabled, PASSWORD, command="mortise --version").stderr.strip() == "Password:"


def test_uninstalling_puts_the_stock_stacks_back(enabled):
    enabled.make("uninstall")
    assert shared_files(enabled) == enabled.stock
    assert enabled.sh("find", "/usr/local", "/usr/share/pam-configs", "-type", "f", "-name", "*mortise*").stdout == ""
    assert enabled.sh("sh", "-c", "find /usr/lib/*/security -name 'pam_mortise*'").stdout == ""
    enabled.sh("su", "alice", "-c", "true", uid=enabled.bob.uid, input=PASSWORD + "\n")


def test_rule_23_uninstalling_keeps_a_module_that_a_stack_still_needs(enabled):
    with open(enabled.stacks / "su", "a") as file:
        file.write("account required pam_mortise.so\n")
    enabled.stop_agent()
    assert "/etc/pam.d/su:" in enabled.make("uninstall").stderr
    enabled.sh("su", "alice", "-c", "true", uid=enabled.bob.uid, input=PASSWORD + "\n")


@pytest.mark.slow
def test_the_second_profile_demands_a_tied_factor_after_the_password(debian, plug_key):
    def doctor():
        return [
            found["message"]
            for found in debian.alice.json("doctor", status=None)["findings"]
            if "pam.d" in found["message"]
        ]

    key = plug_key()
    give_alice_mail(debian)
    debian.alice.add("fido2")
    debian.sh("pam-auth-update", "--enable", "mortise-second-factor")
    assert lines(debian, "common-auth")[-2:] == ["requisite pam_mortise.so login recovery", "optional pam_mortise.so"]
    assert su(debian, PASSWORD).stdout == "letter" and "password alone logs you in" in doctor()[1]

    debian.tie()
    [verdict] = doctor()
    assert "right order" in verdict and "second factor" in verdict
    su(debian, status=1)
    assert su(debian, PASSWORD).stdout.endswith("letter")
    key.control("unplug")
    assert "Recovery key" in su(debian, PASSWORD, status=1).stderr
    debian.alice.run("factor", "remove", "fido2", secret=PASSWORD)
    assert len(doctor()) == 1 and su(debian, PASSWORD, debian.recovery_key).stdout.endswith("letter")
    assert b"root shell" in debian.alice.run("factor", "add", "recovery", secret=PASSWORD).stderr
    assert "none of yours can log in" in doctor()[1]
    assert b"login disable" in debian.root.run("login", "enable", "alice").stderr

    debian.make("uninstall")
    assert shared_files(debian) == debian.stock


@pytest.mark.parametrize("module", ["pam_sss.so", "pam_systemd_home.so", "pam_krb5.so"])
def test_the_profile_sorts_above_those_of_directories(debian, module):
    for profile in (ROOT / ".build/unpacked/usr/share/pam-configs").iterdir():
        if module in profile.read_text():
            debian.sh("cp", profile, "/usr/share/pam-configs")
    debian.sh("pam-auth-update", "--enable", "mortise")
    auth = lines(debian, "common-auth")
    assert auth[:2] == ["[success=4 default=ignore] pam_mortise.so login", "optional pam_mortise.so take_password"]
    assert any(module in line for line in auth[2:4])
    assert "problem" not in [found["level"] for found in debian.alice.json("doctor")["findings"]]
