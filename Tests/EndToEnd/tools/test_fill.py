"""Autofill, and the socket that serves nothing else."""

import base64
import contextlib
import json
import re
import struct

import pytest

from EndToEnd.support.agent_wire import DONE, FAILURE, connect, outcome, request
from EndToEnd.support.harness import PASSWORD, ROOT
from EndToEnd.tools.fill_rig import helper, offered, save

DATA, REFUSED = 21, 10


def ask(home, data):
    """The frames with which the fill socket answers, after its greeting."""
    with connect(home, "fill.sock") as client, client.makefile("rb") as stream:
        client.sendall(data)
        frames = []
        while not frames or frames[-1][0] not in (DONE, FAILURE):
            frames.append(stream.read(struct.unpack(">I", stream.read(4))[0]))
    return frames[1:]


def test_rule_25_a_fill_gives_name_username_password_and_url_and_no_more(vault):
    save(vault, "mail", url="example.org\n", username="alice", password=" 007 ", notes="private", totp="GEZDGNBV")
    save(vault, "other", url="example.org", password=b"\xff")
    assert vault.json("fill", "https://example.org/login") == {
        "matches": [
            {"name": "mail", "username": "alice", "password": " 007 ", "url": "example.org"},
            {
                "name": "other",
                "username": None,
                "password": {"base64": base64.b64encode(b"\xff").decode()},
                "url": "example.org",
            },
        ]
    }


def test_rule_25_a_login_for_one_github_page_is_not_offered_on_another(vault):
    save(vault, "victim", url="https://victim.github.io", password="secret")
    assert offered(vault, "https://victim.github.io/") == ["victim"]
    for page in [
        "https://attacker.github.io",
        "https://victim.github.io@attacker.github.io",
        "http://victim.github.io",
    ]:
        assert vault.json("fill", page) == {"matches": []}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_one_line_goes_to_fill_git_and_run_without_its_ending_and_get_stays_exact(vault, ending):
    save(vault, "mail", url="example.org" + ending, username="alice" + ending, password=" pw " + ending)
    save(vault, "key", url="key.example", password=f"a{ending}b{ending}")
    [mail], [key] = (vault.json("fill", f"https://{host}")["matches"] for host in ["example.org", "key.example"])
    assert (mail["username"], mail["password"], key["password"]) == ("alice", " pw ", f"a{ending}b{ending}")
    asked = "protocol=https\nhost=example.org\nusername=alice\n"
    assert helper(vault, "get", asked) == "username=alice\npassword= pw \n"
    helper(vault, "store", asked + "password= pw \n")
    assert vault.run("ls").stdout == b"key\nmail\n"
    shown = vault.run("run", "--env", "A=mail", "--env", "B=key", "--", "sh", "-c", 'printf %s "$A|$B"').stdout
    assert shown.decode() == f" pw |a{ending}b{ending}"
    assert vault.get("mail").decode() == " pw " + ending


def test_a_login_that_lacks_only_a_scheme_is_pointed_out_to_a_plain_page(vault):
    save(vault, "router", url="192.0.2.1", password="pw")
    save(vault, "secure", url="https://192.0.2.1", password="pw")
    result = vault.run("fill", "--json", "http://192.0.2.1/")
    assert json.loads(result.stdout) == {"matches": []}
    for told in [result.stderr, vault.run("git-credential", "get", input=b"protocol=http\nhost=192.0.2.1\n").stderr]:
        assert b'"router"' in told and b"no scheme" in told and b"secure" not in told
    assert vault.run("fill", "http://192.0.2.2/").stderr == vault.run("fill", "https://192.0.2.1/").stderr == b""


def test_rule_25_a_wildcard_stands_for_the_hosts_under_it_within_one_site(vault):
    urls = {"a": "*.example.org", "b": "*://*.eu.example.org/*", "c": "http://*.example.org/in", "d": "*.github.io"}
    for name, url in urls.items():
        save(vault, name, url=url, password="pw")
    pages = ["https://x.eu.example.org", "https://example.org", "http://x.example.org", "https://x.github.io"]
    assert [offered(vault, page) for page in pages] == [["a", "b", "c"], ["a", "c"], ["c"], []]
    assert helper(vault, "get", "protocol=https\nhost=example.org\n") == ""


def test_rule_25_a_command_is_no_web_address(vault):
    commands = [
        "ssh me@example.org",
        "ssh -p 22 me@example.org",
        "ssh\u00a0me@example.org",
        "https://ssh me@example.org",
    ]
    for number, command in enumerate(commands):
        save(vault, str(number), url=command, password="shell")
    assert offered(vault, "https://example.org") == []
    assert helper(vault, "get", "protocol=https\nhost=example.org\n") == ""


def test_exact_hosts_come_first(vault):
    for name, url in {"a": "example.org", "b": "www.example.org", "c": "www.example.org:8443", "d": "x.org"}.items():
        save(vault, name, url=url)
    assert offered(vault, "https://www.example.org:8443") == ["c", "b", "a"]


def test_a_page_without_a_scheme_is_refused_and_one_of_another_scheme_gets_nothing(vault):
    save(vault, "mail", url="example.org")
    vault.fails("badInput", "fill", "example.org")
    assert offered(vault, "ftp://example.org") == []


def test_a_fill_starts_the_agent_and_needs_the_vault_unlocked(vault, new_home):
    vault.run("agent", "stop")
    assert not (vault.path / "fill.sock").exists()
    vault.fails("inputNeeded", "fill", "https://example.org")
    new_home().fails("unenrolled", "fill", "https://example.org")


def test_rule_25_the_fill_socket_refuses_every_other_operation(vault):
    save(vault, "mail", url="example.org", password="secret", notes="private")
    source = (ROOT / "Sources/Host/Wire/Operations.swift").read_text()
    cases = re.findall(r"^ +case (.+)", source[source.index("enum Operation") : source.index("enum Argument")], re.M)
    operations = {case.split(" = ")[-1].strip('"') for line in cases for case in line.split(", ")}
    assert {"fill", "get", "lock", "stop", "git-get", "destroy"} <= operations
    arguments = [(b"name", b"mail"), (b"field", b"notes"), (b"confirmed", b""), (b"url", b"https://example.org")]
    for operation in operations - {"fill"}:
        [frame] = ask(vault, request(operation.encode(), arguments=arguments))
        assert frame[:2] == bytes([FAILURE, REFUSED]) and b"only a fill" in frame, operation
    data, done = ask(vault, request(b"fill", arguments=arguments))
    assert (data[0], done[0]) == (DATA, DONE) and b"private" not in data
    assert json.loads(data[5:])["matches"][0]["password"] == "secret"
    assert outcome(vault, request(b"fill", arguments=arguments))[:2] == bytes([FAILURE, REFUSED])


def test_rule_6_a_crowd_at_the_fill_socket_keeps_no_lock_out(vault):
    with contextlib.ExitStack() as stack:
        for _ in range(400):
            assert stack.enter_context(connect(vault, "fill.sock")).recv(1)
        vault.run("lock")
    assert vault.state() == "locked"


def test_a_listing_shows_no_password_and_its_text_is_inert(vault, terminal):
    save(vault, "mail\u202e", url="example.org/\x1b[2J", username="a\nb\t\x1b]0;x\x07", password="\x1b[1msecret")
    line = ["mail\\xe2\\x80\\xae", "a\\x0ab\\x09\\x1b]0;x\\x07", "example.org/\\x1b[2J"]
    assert vault.run("fill", "https://example.org").stdout.decode() == "\t".join(line) + "\n"
    vault.run("lock")
    shown = terminal("fill", "https://example.org").answer("Password", PASSWORD).ends()
    assert shown.split()[-3:] == line
    shown = terminal("fill", "--json", "https://example.org").ends()
    assert "secret" in shown and "\x1b" not in shown and "\u202e" not in shown


def test_the_fill_socket_is_all_that_a_sandbox_needs(vault, new_home):
    save(vault, "mail", url="\ufeffexample.org\r\n")
    sandbox = new_home()
    sandbox.path.mkdir()
    (sandbox.path / "fill.sock").symlink_to(vault.path / "fill.sock")
    assert offered(sandbox, "https://example.org") == ["mail"]
    assert [path.name for path in sandbox.path.iterdir()] == ["fill.sock"]
