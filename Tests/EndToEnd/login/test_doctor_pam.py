"""What `doctor` makes of PAM stacks."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from EndToEnd.support.harness import PASSWORD, ROOT, Home
from EndToEnd.support.machine_debian import Debian

LOGIN = "auth sufficient pam_mortise.so login"
SECOND = "auth required pam_mortise.so login recovery"
FOLLOW = "auth optional pam_mortise.so"
SESSION = "session optional pam_mortise.so"
CARRY = "password optional pam_mortise.so"
COMMON = "@include common-auth"
UNIX = "auth [success=1 default=ignore] pam_unix.so"
DENY, PERMIT = "auth requisite pam_deny.so", "auth required pam_permit.so"
KEYRING = "session optional pam_gnome_keyring.so auto_start"


@pytest.fixture(scope="module")
def shared_debian():
    with tempfile.TemporaryDirectory(prefix="mortise-") as folder:
        debian = Debian(Home(Path(folder) / "home"))
        try:
            debian.make("install")
            debian.start_agent()
            shutil.copytree(debian.stacks, debian.folder / "stock")
            yield debian
        finally:
            debian.close()


@pytest.fixture
def debian(shared_debian):
    shutil.rmtree(shared_debian.stacks)
    shutil.copytree(shared_debian.folder / "stock", shared_debian.stacks)
    return shared_debian


def examine(debian, lines=None, **files):
    """The findings about PAM, other than that all is well, once `lines` are the service "trial"."""
    for name, rows in ({"passwd": ["@include common-password", CARRY], "trial": lines} if lines else {}).items():
        files.setdefault(name, rows)
    for name, rows in files.items():
        (debian.stacks / name).write_bytes("".join(row + "\n" for row in rows).encode(errors="surrogateescape"))
    result = debian.alice.run("doctor", status=None)
    report = debian.alice.json("doctor", status=None)
    findings = [found for found in report["findings"] if "pam.d" in found["message"] and found["level"] != "ok"]
    # This is about Alice, and not about the stack.
    findings = [found for found in findings if "of tied users only" not in found["message"]]
    assert (result.returncode != 0) == any(found["level"] == "problem" for found in findings)
    return findings


def admits(debian, password):
    """Whether libpam itself lets Alice in through "trial"."""
    host = ["/usr/bin/python3", "-IS", debian.folder / "pam_login.py", "/etc/pam.d", "trial", "alice"]
    script = '"$@" --steps authenticate || true'
    return "PAM_SUCCESS" in debian.sh("sh", "-c", script, "sh", *host, input=password + "\n").stdout


def test_debians_stock_stacks_are_sound(debian):
    assert examine(debian) == []


def test_the_stacks_in_the_docs_are_sound(debian):
    pages = "".join((ROOT / "docs" / name).read_text() for name in ["login.md", "machine.md"])
    blocks = re.findall(r"^```\w*\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)
    stacks = [block for block in blocks if re.search(r"^(auth|session|password) .*pam_mortise", block, re.MULTILINE)]
    assert stacks
    for stack in stacks:
        findings = examine(debian, [line for line in stack.splitlines() if line != "…"])
        assert [found for found in findings if found["level"] == "problem"] == [], stack


SOUND = {
    "by hand": [LOGIN, COMMON, FOLLOW, SESSION, "@include common-session"],
    "a screen locker": [LOGIN + " with=fido2 timeout=5 debug", "auth include common-auth", FOLLOW],
    "a second factor": [COMMON, SECOND, FOLLOW],
    "a second factor that comes first": [SECOND + " skip_remote", COMMON, FOLLOW],
    "a substack": [LOGIN, "auth substack common-auth", FOLLOW],
    "a jump over a substack": [
        "auth [success=1 default=ignore] pam_mortise.so login",
        "auth substack common-auth",
        PERMIT,
    ],
    "a jump that is counted right": ["auth [success=2 default=ignore] pam_mortise.so login", COMMON, FOLLOW],
    "for one group only": ["auth [success=ignore default=1] pam_succeed_if.so user ingroup bob", LOGIN, COMMON],
    "continued": ["auth \\", "  sufficient pam_mortise.so \\  ", " login", COMMON],
    "odd spelling": ["-AUTH\t[ success = done  default = ignore ]pam_mortise.so login # wiht", COMMON],
    "commented out": ["# auth required pam_mortise.so", LOGIN, COMMON + " # \r"],
    "below the checks": ["auth requisite pam_nologin.so", LOGIN, COMMON],
    "the keyring": [COMMON, FOLLOW, SESSION + " keyring", KEYRING],
    "not interactive": [LOGIN, COMMON, "@include common-session-noninteractive"],
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_stack_has_no_finding_and_works(debian, name):
    assert examine(debian, SOUND[name]) == []
    # libpam seeks what a file takes in only in /etc/pam.d, which is why the trial is there.
    assert admits(debian, PASSWORD) and not admits(debian, "wrong")


# The stack, the line at fault, words of the finding, and words of its mend.
FAULTY = {
    "follow too early": ([FOLLOW, COMMON], 1, "above pam_unix.so (/etc/pam.d/common-auth:", "below"),
    "a gap in a continued line": (
        ["auth \\", "  # a remark", "sufficient pam_mortise.so login", COMMON],
        1,
        "1.7",
        "one",
    ),
    "a sign-in as the second factor": ([SECOND + " sign_in", COMMON], 1, "the same password", "below"),
    "follow sufficient": ([COMMON, "auth sufficient pam_mortise.so"], 2, "`sufficient`", "`optional`"),
    "follow required": ([COMMON, "auth required pam_mortise.so"], 2, "keep people out", "`optional`"),
    "follow cut off": (["auth sufficient pam_unix.so", FOLLOW, DENY], 2, "right password never", "take_password"),
    "login too late": ([COMMON, LOGIN], 2, "below pam_unix.so", "above"),
    "login unreachable": (["auth sufficient pam_unix.so", DENY, LOGIN], 3, "never be reached", "above pam_unix.so"),
    "second factor passed by": (["auth sufficient pam_unix.so", SECOND], 2, "without the second factor", "above"),
    "second factor for all": (
        ["auth [success=ok default=bad] pam_mortise.so login recovery"],
        1,
        "no tie",
        "`required`",
    ),
    "second factor in part": (
        ["auth [success=ok auth_err=bad default=ignore] pam_mortise.so login", COMMON],
        1,
        "absent key",
        "`required`",
    ),
    "remote both ways": ([SECOND + " allow_remote skip_remote", COMMON], 1, "overrules", "one of them"),
    "login optional": (["auth optional pam_mortise.so login", COMMON], 1, "logs nobody in", "`sufficient`"),
    "login jumps on failure": (["auth [default=2] pam_mortise.so login", COMMON], 1, "proved nothing", "`sufficient`"),
    "login above a check": ([LOGIN, "auth requisite pam_nologin.so", COMMON], 1, "pam_nologin.so", "below"),
    "login jumps short": (["auth [success=1 default=ignore] pam_mortise.so login", COMMON], 1, "pam_deny.so", "`suff"),
    "login jumps too far": (
        ["auth [success=9 default=ignore] pam_mortise.so login", COMMON],
        1,
        "past the end",
        "`suf",
    ),
    "follow miscounts a jump": ([UNIX, FOLLOW, DENY, PERMIT], 2, "lands on pam_deny.so (/etc/pam.d/trial:3)", "below"),
    "login miscounts a jump": ([UNIX, LOGIN, DENY, PERMIT], 2, "counts this login line", "above pam_unix.so"),
    "a jump lands on the last line": ([UNIX, DENY, FOLLOW], 3, "lands on the follow line", "pam_permit.so"),
    "session required": (["session required pam_mortise.so"], 1, "`required`", "`optional`"),
    "keyring too late": ([KEYRING, SESSION + " keyring"], 2, "pam_gnome_keyring.so", "above"),
    "password too early": ([CARRY, "@include common-password"], 1, "pam_unix.so", "below"),
    "missing module": (["auth sufficient /opt/pam_mortise.so login", COMMON], 1, "not installed", "make install"),
    "misspelt module": (["auth sufficient pam_mortice.so login", COMMON], 1, "pam_mortice.so", "pam_mortise.so"),
    "misspelt option": ([LOGIN + " alow_remote", COMMON], 1, '"alow_remote"', "`allow_remote`"),
    "misspelt value": (["", "auth sufficient \\", "pam_mortise.so login timeout=5s", COMMON], 2, "timeout=5s", "86400"),
    "option of another line": ([COMMON, FOLLOW + " with=pin"], 2, "login line's", "`login`"),
    "misspelt control": (["auth sufficent pam_mortise.so login", COMMON], 1, "cannot read", "`sufficient`"),
    "misspelt type": (["sesion optional pam_mortise.so"], 1, '"sesion"', "session"),
    "no control": ([COMMON, "auth pam_mortise.so"], 2, "no control", "`optional`"),
    "carriage return": ([LOGIN + "\r", COMMON], 1, "carriage return", "Unix line endings"),
    "missing file": ([LOGIN, "@include common-ath"], 2, "missing", "common-ath"),
    "a loop": ([LOGIN, "auth include trial", COMMON], 2, "leads back", "trial"),
    "hostile text": ([LOGIN + " \x1b[2J\udcff", COMMON], 1, "\\x1b[2J", "Take it out"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_named_once_with_its_place_and_mend(debian, name):
    lines, number, message, mend = FAULTY[name]
    [finding] = examine(debian, lines)
    assert finding["level"] == "problem" and finding["message"].startswith(f"/etc/pam.d/trial:{number}: ")
    assert message in finding["message"] and mend in finding["hint"]


@pytest.mark.parametrize("name", ["follow miscounts a jump", "login miscounts a jump", "a jump lands on the last line"])
def test_libpam_agrees_that_a_miscounted_jump_keeps_everyone_out(debian, name):
    examine(debian, FAULTY[name][0])
    assert not admits(debian, PASSWORD)


def test_a_service_that_refuses_everyone_on_purpose_is_no_fault_of_a_shared_file(debian):
    assert examine(debian, ["password required pam_deny.so", "@include passwd"]) == []


def test_sufficient_ends_only_the_substack_that_it_is_in(debian):
    [finding] = examine(debian, ["auth substack tap", COMMON], tap=[LOGIN])
    assert finding["message"].startswith("/etc/pam.d/tap:1: ") and "still asks" in finding["message"]
    assert examine(debian, ["auth include tap", COMMON], tap=[LOGIN]) == []


def test_what_works_but_is_likely_unmeant_is_a_note(debian):
    def note(lines, **files):
        [finding] = examine(debian, lines, **files)
        assert finding["level"] == "note"
        return finding["message"] + finding["hint"]

    assert SESSION in note([LOGIN, COMMON, "@include common-session"])
    assert CARRY in note([COMMON, FOLLOW], passwd=["@include common-password"])
    assert "`recovery`" in note([COMMON, "auth required pam_mortise.so login"])
    assert "finger" in note([FOLLOW + " take_password", "auth sufficient pam_fprintd.so", COMMON])
    assert "pam_sss.so" in note(["password sufficient pam_sss.so", "@include common-password", CARRY])
    assert "lands on this line" in note([UNIX, DENY, FOLLOW, PERMIT])


def test_a_fault_in_a_shared_file_is_named_once(debian):
    [finding] = examine(debian, [COMMON], **{"common-auth": [FOLLOW, UNIX, DENY, PERMIT, SESSION]})[:1]
    assert finding["message"].startswith("/etc/pam.d/common-auth:1: ")
    assert [found["level"] for found in examine(debian)].count("problem") == 1


def test_a_vendors_file_counts_unless_the_machine_has_its_own(debian):
    debian.sh("sh", "-c", "mkdir -p /usr/lib/pam.d && cat >/usr/lib/pam.d/vendor", input=f"{COMMON}\n{LOGIN}\n")
    try:
        [finding] = examine(debian)
        assert finding["message"].startswith("/usr/lib/pam.d/vendor:2: ")
        assert examine(debian, vendor=[COMMON]) == []
    finally:
        debian.sh("rm", "/usr/lib/pam.d/vendor")
