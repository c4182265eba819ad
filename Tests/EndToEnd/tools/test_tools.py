"""`run`, one-time codes, new passwords, and the recipes of docs/tools.md."""

import re
import resource
import signal
import subprocess
import sys
import time

import pytest

from EndToEnd.support.harness import PATIENCE, ROOT, finish
from EndToEnd.tools.fill_rig import save

KEY = "JBSWY3DPEHPK3PXP"


def test_run_gives_one_child_the_exact_values_and_returns_its_status(vault):
    save(vault, "a=b:c", password=b" x\n\xff=", username="alice")
    vault.environment["TOKEN"] = "old"
    script = 'printf "%s|%s|" "$TOKEN" "$WHO"; cat; exit 42'
    variables = ["--env", "TOKEN=a=b:c", "--env=WHO:username=a=b:c"]
    result = vault.run("run", *variables, "--", "sh", "-c", script, input=b"input", status=42)
    assert (result.stdout, result.stderr) == (b" x\n\xff=|alice|input", b"")
    vault.run("run", *variables, "--", "sh", "-c", "kill -TERM $$", status=143)
    vault.run("run", *variables, "--", "no-such-program", status=127)


@pytest.mark.parametrize(
    "variable, status",
    [("B=none", 11), ("B:none=a", 11), ("B:zero=a", 2), ("B:large=a", 2), ("A=a", 2), ("1=a", 2), ("=a", 2), ("B", 2)],
)
def test_run_starts_nothing_unless_every_secret_can_be_given(vault, variable, status):
    save(vault, "a", password="secret", zero="x\0y", large="x" * (128 << 10))
    assert vault.run("run", "--env", "A=a", "--env", variable, "--", "echo", "started", status=status).stdout == b""


def test_run_starts_nothing_while_the_vault_is_locked(vault):
    vault.run("lock")
    assert vault.run("run", "--env", "A=a", "--", "echo", "started", status=9).stdout == b""


def without_glibc_signals(report):
    """glibc's posix_spawn leaves signals 32 and 33 ignored, in `run` and in whatever started the tests.

    They are its own, and no program can use them.
    """
    return re.sub(rb"(?<=SigIgn:\t)\w+", lambda mask: b"%x" % (int(mask[0], 16) & ~(0b11 << 31)), report)


@pytest.mark.parametrize("ignored", [[], [signal.SIGINT, signal.SIGQUIT, signal.SIGHUP]], ids=["plain", "nohup &"])
def test_the_child_is_as_if_the_shell_had_started_it(vault, ignored):
    save(vault, "a", password="secret")
    report = "grep -E '^(Umask|SigIgn|SigBlk)' /proc/self/status; grep core /proc/self/limits; ls /proc/self/fd"
    dumpable = f"{sys.executable} -c 'import ctypes; print(ctypes.CDLL(None).prctl(3))'"
    command = ["sh", "-c", f"{report}; {dumpable}"]
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]

    def prepare():
        resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    options = {"umask": 0o027, "preexec_fn": prepare}
    direct = subprocess.check_output(command, env=vault.environment, **options)
    shown = vault.run("run", "--env", "A=a", "--", *command, **options).stdout
    assert without_glibc_signals(shown) == without_glibc_signals(direct)


@pytest.mark.parametrize(
    "stored, options",
    [
        ("\ufeffjbsw y3dp ehpk 3pxp\n", ["--totp"]),
        (f"otpauth://totp/A:b?secret={KEY}&algorithm=SHA256&digits=8&period=60", ["--totp=sha256", "-d8", "-s60"]),
        (f"otpauth://totp/A:b?algorithm=SHA512&digits=7&secret={KEY}", ["--totp=sha512", "-d7"]),
        (f"otpauth://totp/Who?:me?secret={KEY}", ["--totp"]),
        (f"{KEY}%3D%3D", ["--totp"]),
        (f"otpauth://totp/a?secret={KEY}&amp;digits=8&#38;period=60", ["--totp", "-d8", "-s60"]),
        (f"otpauth://totp/a?secret={KEY}&issuer=C#&digits=8", ["--totp", "-d8"]),
    ],
)
def test_a_code_is_the_one_that_oathtool_gives(vault, stored, options):
    save(vault, "mail", totp=stored)
    start = int(time.time())
    codes = {vault.get("mail", "totp", "--code"), vault.get("mail", "--code")}
    seconds = range(start, int(time.time()) + 1)
    assert codes <= {subprocess.check_output(["oathtool", *options, "-b", f"-N@{now}", KEY]) for now in seconds}


def test_text_that_would_give_a_wrong_code_gives_none(vault):
    address = f"otpauth://totp/a?secret={KEY}"
    too_short = ["274 635", "secret", KEY[:-1], address[:-1]]
    more_than_a_key = [
        f"key={KEY}",
        f"key {KEY}",
        f"Mail\n{KEY}",
        f"{address}&issuer=a\\u0026digits=8",
        f"{address}&secret={KEY[::-1]}",
    ]
    for text in too_short + more_than_a_key:
        save(vault, "mail", totp=text)
        assert vault.run("get", "mail", "--code", status=2).stdout == b"", text


def test_a_field_that_is_no_key_gives_no_code_and_is_not_shown(vault):
    save(vault, "mail", totp="hunter1!")
    result = vault.run("get", "mail", "--code", status=2)
    assert result.stdout == b"" and b"hunter" not in result.stderr
    save(vault, "mail", password="correct horse battery")
    assert vault.run("get", "mail", "password", "--code", status=2).stdout == b""


def test_generating_reads_nothing_and_prints_nothing(vault):
    with vault.start("put", "mail", "--generate", stdin=subprocess.PIPE) as process:
        assert process.wait(PATIENCE) == 0 and finish(process).stdout == b""
    assert re.fullmatch(rb"[A-Za-z0-9_.@#%+=-]{24}", vault.get("mail"))
    vault.run("put", "card", "pin", "--generate", "--length", "6", "--alphabet", "0-9")
    assert re.fullmatch(rb"\d{6}", vault.get("card", "pin"))
    vault.fails("badInput", "put", "card", "--length", "6")
    vault.fails("badInput", "put", "card", "--generate", "--length", "0")


def test_generating_loses_no_earlier_value(vault):
    save(vault, "mail", password="first")
    vault.fails("failed", "put", "mail", "--generate", "--if-absent")
    assert b'"previous-password"' in vault.run("put", "mail", "--generate").stderr
    second = vault.get("mail")
    assert b'"previous-password"' in vault.run("put", "mail", "--generate").stderr
    assert [vault.get("mail", field) for field in ["previous-password", "previous-password-2"]] == [second, b"first"]
    assert vault.get("mail") not in (b"first", second)


def recipe(vault, heading, before="", after="", under=()):
    """Runs the commands that docs/tools.md gives under a heading."""
    script = (ROOT / "docs/tools.md").read_text().split(f"## {heading}\n")[1].split("```sh\n")[1].split("```")[0]
    environment = vault.environment | {"PATH": f"{vault.programs}:{vault.environment['PATH']}"}
    command = [*under, "bash", "-eo", "pipefail", "-c", f"{before}\n{script}\n{after}"]
    return subprocess.check_output(command, env=environment, cwd=vault.scratch, timeout=PATIENCE, text=True)


def test_the_recipe_for_age_works(vault):
    assert recipe(vault, "age", before="echo plans >plans.txt") == "plans\n"


def test_the_recipe_for_ssh_works(vault):
    before = "ssh-keygen -q -t ed25519 -N '' -f id_ed25519"
    loaded = recipe(vault, "SSH", before=before, after="ssh-add -L", under=["ssh-agent"])
    assert loaded == (vault.scratch / "id_ed25519.pub").read_text()
