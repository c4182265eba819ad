"""The credential helper, under real git and a server that demands a password."""

import base64
import functools
import http.server
import json
import shlex
import subprocess
import threading

import pytest

from EndToEnd.support.harness import PATIENCE
from EndToEnd.tools.fill_rig import SITE, helper, save


class Guarded(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(self.server.login.encode()).decode():
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def remote(vault):
    """A repository that only `remote.login` may read. `remote.fetch` says whether git could, and what it asked."""
    folder = vault.scratch
    environment = vault.environment | {"HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    git = functools.partial(subprocess.run, env=environment, cwd=folder, start_new_session=True, timeout=PATIENCE)
    helper = f"!{shlex.quote(str(vault.programs / 'mortise'))} git-credential"
    git(["git", "config", "--global", "credential.helper", helper], check=True)
    git(["git", "init", "--quiet", "--bare", "repo.git"], check=True)
    git(["git", "-C", "repo.git", "update-server-info"], check=True)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Guarded, directory=folder))
    server.login, server.url = "alice:s3cret", f"http://127.0.0.1:{server.server_port}"
    person, asked = folder / "person", folder / "asked"

    def fetch(typing=""):
        asked.write_text("")
        person.write_text(f'#!/bin/sh\necho "$1" >>{asked}\ncase $1 in User*) echo alice;; *) echo {typing};; esac\n')
        person.chmod(0o700)
        result = git(["git", "-c", f"core.askPass={person}", "ls-remote", f"{server.url}/repo.git"])
        return result.returncode == 0, bool(asked.read_text())

    server.fetch = fetch
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def records(vault):
    lines = vault.run("export", "--with", "recovery", secret=vault.recovery_key).stdout.splitlines()
    return {record["name"]: record["fields"] for record in map(json.loads, lines)}


def test_git_asks_once_and_again_only_after_the_password_is_refused(vault, remote):
    assert remote.fetch(typing="wrong") == (False, True) and records(vault) == {}
    assert remote.fetch(typing="s3cret") == (True, True)
    assert vault.get(f"git/127.0.0.1:{remote.server_port}/alice") == b"s3cret"
    stored = vault.files("vaults")
    assert remote.fetch() == (True, False) and vault.files("vaults") == stored
    remote.login = "alice:changed"
    assert remote.fetch() == (False, False) and records(vault) == {}
    assert remote.fetch(typing="changed") == (True, True)


def test_with_the_vault_locked_and_no_terminal_git_goes_on_to_ask(vault, remote):
    vault.run("lock")
    assert remote.fetch(typing="s3cret") == (True, True)
    assert helper(vault, "get", SITE, status=9) == ""


def test_git_uses_the_users_own_login_and_never_changes_it(vault, remote, capfd):
    save(vault, "mine", url=remote.url, username="alice", password="s3cret")
    before = records(vault)
    assert remote.fetch() == (True, False)
    remote.login = "alice:changed"
    assert remote.fetch() == (False, False) and records(vault) == before
    assert '"mine"' in capfd.readouterr().err


@pytest.mark.parametrize("url", ["www.example.org", "example.org:8443", "http://example.org"])
def test_git_gets_no_login_of_another_host_port_or_scheme(vault, url):
    save(vault, "mine", url=url, username="alice", password="s3cret")
    assert helper(vault, "get", SITE) == ""


def test_a_record_of_the_same_name_that_it_did_not_make_is_left_alone(vault):
    save(vault, "git/example.org/alice", username="alice", password="mine")
    before = records(vault)
    helper(vault, "store", SITE + "username=alice\npassword=mine\n")
    helper(vault, "store", SITE + "username=alice\npassword=token\n")
    assert helper(vault, "get", SITE) == "username=alice\npassword=token\n"
    assert list(records(vault)) == ["git/example.org/alice", "git/example.org/alice (2)"]
    helper(vault, "erase", SITE)
    assert records(vault) == before


def test_erasing_spares_a_newer_password_and_fields_that_the_user_added(vault):
    helper(vault, "store", SITE + "username=alice\npassword=new\n")
    vault.run("put", "git/example.org/alice", "notes", input=b"mine")
    helper(vault, "erase", SITE + "username=alice\npassword=old\n")
    assert vault.get("git/example.org/alice") == b"new"
    helper(vault, "erase", SITE + "username=alice\npassword=new\n")
    assert helper(vault, "get", SITE) == "" and vault.get("git/example.org/alice", "notes") == b"mine"


def test_a_token_comes_back_with_the_expiry_and_refresh_token_that_were_last_stored(vault):
    save(vault, "mine", url="example.org", username="a", password="one")
    for token in [
        "password=one\npassword_expiry_utc=9000000000\noauth_refresh_token=first\n",
        "password=one\npassword_expiry_utc=9000000001\noauth_refresh_token=first\n",
        "password=one\npassword_expiry_utc=9000000001\noauth_refresh_token=second\n",
        "password=two\n",
        "password=three\noauth_refresh_token=third\n",
    ]:
        helper(vault, "store", f"{SITE}username=a\n{token}")
        assert helper(vault, "get", SITE) == f"username=a\n{token}"
    helper(vault, "erase", SITE)
    assert list(records(vault)) == ["mine"]


def test_an_expired_token_is_not_given_but_can_be_refreshed(vault):
    details = "password_expiry_utc=1000000000\noauth_refresh_token=first\n"
    helper(vault, "store", f"{SITE}username=a\npassword=old\n{details}")
    assert helper(vault, "get", SITE) == f"username=a\n{details}"
    helper(vault, "store", f"{SITE}username=b\npassword=good\n")
    assert helper(vault, "get", SITE) == "username=b\npassword=good\n"


def test_users_paths_and_schemes_are_kept_apart(vault):
    contexts = [SITE + "username=a\n", SITE + "username=b\n", SITE + "path=x.git\nusername=a\n"]
    contexts += [SITE.replace("https", "http") + "username=a\n", SITE + f"path={'x' * 5000}\nusername=\n"]
    for number, context in enumerate(contexts):
        helper(vault, "store", f"{context}password= ={number} \n")
    for number, context in enumerate(contexts):
        assert helper(vault, "get", context).endswith(f"\npassword= ={number} \n")
    assert helper(vault, "get", SITE + "username=c\n") == ""


@pytest.mark.parametrize("field", ["username", "password"])
@pytest.mark.parametrize("ending", ["\n", "\r", "\0"])
def test_a_value_with_a_line_break_is_not_given_to_git(vault, field, ending):
    save(vault, "mine", **{"url": "example.org", "username": "a", "password": "b", field: f"x{ending}host=evil.test"})
    result = vault.run("git-credential", "get", input=SITE.encode())
    assert result.stdout == b"" and b"line break" in result.stderr and b"evil" not in result.stderr


def test_what_git_sends_cannot_forge_an_attribute_or_a_name(vault):
    helper(vault, "store", SITE + "username=a\x1b[2J\npassword=secret\n")
    assert vault.run("ls").stdout == b"git/example.org/a\\x1b[2J\n"
    save(vault, "mine", url="example.org", password="secret")
    for host in ["evil.test\rhost=example.org", "example.org\0.evil.test", "example.org/.evil.test", ""]:
        assert helper(vault, "get", f"protocol=https\nhost={host}\n") == ""
    before = records(vault)
    helper(vault, "store", SITE + "username=b\npassword=x\rhost=evil.test\n")
    assert records(vault) == before


def test_unknown_operations_and_attributes_are_ignored_and_an_empty_line_ends_the_input(vault):
    assert helper(vault, "capability", "") == ""
    helper(vault, "store", f"capability[]=x\n{SITE}username=a\npassword=b\nwwwauth[]=Basic\n\nhost=evil.test\n")
    with vault.start("git-credential", "get", stdin=subprocess.PIPE) as process:
        process.stdin.write(SITE.encode() + b"\n")
        process.stdin.flush()
        assert process.wait(PATIENCE) == 0 and process.stdout.read() == b"username=a\npassword=b\n"


def test_rule_27_what_git_replaces_or_erases_can_be_undone(vault):
    name, first = "git/example.org/a", "username=a\npassword=one\n"
    helper(vault, "store", SITE + first)
    helper(vault, "store", f"{SITE}username=a\npassword=two\n")
    vault.run("undo", name)
    assert helper(vault, "get", SITE) == first
    helper(vault, "erase", SITE)
    assert helper(vault, "get", SITE) == ""
    vault.run("undo", name)
    assert helper(vault, "get", SITE) == first
