"""The man pages, and completion at a real terminal in each shell."""

import re
import subprocess

import pexpect
import pytest

from EndToEnd.support.harness import EXIT_CODES, PATIENCE, RELEASE, ROOT

SHARE = RELEASE / "share"
PAGES = ["man1/mortise.1", "man1/mortise-authority.1", "man3/libmortise.3", "man8/mortised.8", "man8/pam_mortise.8"]
PAGES += ["man1/mortise-desktop.1"]
# Each takes the completions from where `make install` would put them.
SHELLS = {
    "bash": ("bash --norc", f"for file in {SHARE}/bash-completion/completions/*; do . $file; done"),
    "zsh": ("zsh --no-rcs", f"fpath+=({SHARE}/zsh/site-functions); autoload compinit; compinit -u -D"),
    "fish": ("fish --no-config", f"set fish_complete_path {SHARE}/fish/vendor_completions.d"),
}
# What is typed before Tab, and what it becomes.
COMPLETIONS = {
    "mortise unl": "mortise unlock",
    "mortise fac\tk": "mortise factor kinds",
    "mortise help pol\tsh": "mortise help policy show",
    "mortise --json doc ge": "mortise --json doc get",
    "mortise get mail --cl": "mortise get mail --clip",
    "mortise ls --cl": "mortise ls --cl",
    "mortise import pass": "mortise import passwords.csv",
    "mortise get pass": "mortise get pass",
    "mortise doc put pass": "mortise doc put pass",
    "mortise doc put name pass": "mortise doc put name passwords.csv",
    "mortise restore --secret-file a pass": "mortise restore --secret-file a passwords.csv",
    "mortise unlock --secret-file pass": "mortise unlock --secret-file passwords.csv",
    "mortise unlock --secret-file=pass": "mortise unlock --secret-file=passwords.csv",
    "mortise unlock --with pass": "mortise unlock --with pass",
    "mortise git-credential er": "mortise git-credential erase",
    "mortise login enable nobod": "mortise login enable nobody",
    "mortise run --env A:url=b -- sha512s": "mortise run --env A:url=b -- sha512sum",
    "mortise-authority --data fol": "mortise-authority --data folder/",
    "mortise-authority --data user dev\tr": "mortise-authority --data user device revoke",
    "mortise-authority --data d serve --tls-c": "mortise-authority --data d serve --tls-cert",
}


def typeset(page):
    command = ["groff", "-man", "-t", "-ww", "-Kutf8", "-Tutf8", "-P-cbou", "-rLL=500n", SHARE / "man" / page]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("page", PAGES)
def test_a_man_page_is_well_formed(page):
    text = typeset(page)
    assert re.search(r"NAME\n +\S+(, \S+)* - \w", text) and "SEE ALSO" in text and not re.search("@[A-Z]+@", text)


@pytest.mark.parametrize(("program", "module"), [("mortise", "CLI"), ("mortise-authority", "Authority")])
def test_a_man_page_has_every_command_and_option_in_the_source(program, module):
    source = "".join(path.read_text() for path in (ROOT / "Sources/Host" / module / "Commands").glob("*.swift"))
    source += (ROOT / "Sources/Host/Terminal/Arguments/Option.swift").read_text()
    commands = re.findall(r'= Command\(\s*synopsis: "([^"]+)"', source.replace("…", "..."))
    options = re.findall(r'(?:case \w+ = |Option\(\s*)"(--[a-z-]+)"', source)
    assert len(commands) > 20 and len(options) > 10
    text = typeset(f"man1/{program}.1")
    assert [name for name in commands if not re.search(rf"(?m)^   {re.escape(name)}( |$)", text)] == []
    assert [name for name in options if not re.search(rf"(?m)^       {name}( |$)", text)] == []


def test_the_pages_that_are_written_by_hand_keep_up():
    assert set(EXIT_CODES.values()) <= set(map(int, re.findall(r"(?m)^ +(\d+)   \w", typeset("man1/mortise.1"))))
    table = (ROOT / "docs/login.md").read_text().split("### Options")[1].split("\n#")[0]
    options = re.findall(r"(?m)^\| `(\w+)", table)
    section = typeset("man8/pam_mortise.8").split("OPTIONS")[1].split("RETURN VALUES")[0]
    assert options and options == re.findall(r"\n\n {7}([a-z_]+)", section)


def press_tab(shell, folder, lines, **variables):
    """Types each line, then Tab and Enter. The programs in `folder`/bin must print "finished-0"."""
    # Where fish finds none, it starts to make completions from all man pages.
    (folder / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
    command, set_up = SHELLS[shell]
    environment = variables | {
        "PATH": f"{folder}/bin:/usr/bin",
        "HOME": str(folder),
        "TERM": "xterm",
        "LANG": "C.UTF-8",
    }
    with pexpect.spawn(command, cwd=folder, env=environment, timeout=PATIENCE, dimensions=(24, 500)) as terminal:
        terminal.delaybeforesend = None
        terminal.sendline(f"{set_up}; echo finished-$PWD")
        terminal.expect("finished-/")
        for typed in lines:
            terminal.send(f"{typed}\t\n".encode())
            terminal.expect("finished-0")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_and_runs_nothing_but_a_listing(shell, tmp_path):
    (tmp_path / "passwords.csv").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "folio").touch()
    # These stand in for the programs, and note how they are run.
    (tmp_path / "bin").mkdir()
    for name in ("mortise", "mortise-authority"):
        script = f'case "$*" in *"ls --if-unlocked"*) exit;; esac; echo {name} "$@" >> {tmp_path}/ran; echo finished-$?'
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    press_tab(shell, tmp_path, COMPLETIONS)
    # zsh ends an option with "=" and takes back a folder's slash.
    ran = [line.rstrip("=/") for line in (tmp_path / "ran").read_text().splitlines()]
    assert ran == [line.rstrip("/") for line in COMPLETIONS.values()]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_offers_names_as_text_and_only_while_the_vault_is_unlocked(shell, vault, tmp_path):
    names = {
        "get wo": "work/mail",
        "show two\\ w": "two words",
        "rm a": "a $(touch hit) `touch hit`; * ~ {x,y} !! #",
        "edit 'b": 'b\'s "c" \\n $HOME !x',
        'get "c': 'c\'s "c" \\n $HOME !x `touch hit`',
        "get me@ex": "me@example.org",
        "get git/https://h": "git/https://host:8/a=b",
        "get é:ü": "é:über",
        "doc get wo": "work/scan 1.pdf",
    }
    for typed, name in names.items():
        vault.run(*(["doc"] if typed.startswith("doc") else []), "put", name, input=b"value")
    program = tmp_path / "bin/mortise"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\ncase "$*" in *"ls --if-unlocked"*) exec {RELEASE}/mortise "$@";; esac\n'
        f'for last; do :; done; printf "%s\\n" "$last" >> {tmp_path}/ran; echo finished-$?\n'
    )
    program.chmod(0o755)

    press_tab(shell, tmp_path, [f"mortise {typed}" for typed in names], **vault.environment)
    for step in (["lock"], ["agent", "stop"]):
        vault.run(*step)
        press_tab(shell, tmp_path, ["mortise get wo"], **vault.environment)
    assert (tmp_path / "ran").read_text().splitlines() == [*names.values(), "wo", "wo"]
    assert not (tmp_path / "hit").exists() and vault.agent_pid() is None
