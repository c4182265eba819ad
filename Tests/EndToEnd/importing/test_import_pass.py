"""Importing a pass or gopass store, through a real gpg."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from EndToEnd.importing.import_samples import counts, records
from EndToEnd.support.harness import PATIENCE
from EndToEnd.support.leak_search import found
from EndToEnd.tools.fill_rig import offered

ADDRESS = "otpauth://totp/a?secret=JBSWY3DPEHPK3PXP"
KEY = "-----BEGIN KEY-----\nType: 4\n\nAAAA\n-----END KEY-----\n"
PROSE = "user:ann\nThe door is blue.\n  url: https://not.example\n"
ENTRIES = {
    "mail": (" two words \n", {"password": " two words "}),
    "no ending": ("pw", {"password": "pw"}),
    "-empty": ("", {"password": ""}),
    "web/café": (
        f"pw\r\nLogin: ann\r\nURL: https://a.example\r\nPIN: 0: 7\r\n{ADDRESS}\r\n",
        {"password": "pw", "username": "ann", "url": "https://a.example", "PIN": "0: 7", "totp": ADDRESS},
    ),
    "web/prose": ("pw\n" + PROSE, {"password": "pw", "username": "ann", "notes": PROSE}),
    "a.example/root": ("pw\nhostname: a.example\n", {"password": "pw", "hostname": "a.example"}),
    "code": (ADDRESS + "\n", {"totp": ADDRESS}),
    "key": (KEY, {"password": KEY}),
    "binary": (b"\0\xff\n" * 100_000, {"password": b"\0\xff\n" * 100_000}),
    "gopass/yaml": (
        f"pw\n---\nemail: 'a@b.example'\npin: \"007\"\notpauth: {ADDRESS[8:]}\n",
        {"password": "pw", "email": "a@b.example", "username": "a@b.example", "pin": "007", "totp": ADDRESS},
    ),
    "gopass/mime": ("GOPASS-SECRET-1.0\nPassword: pw\n", {"password": "pw"}),
    "gopass/link": ("gopass://mail\n", {"unresolved password": "gopass://mail"}),
}


class Store:
    def __init__(self, vault):
        self.environment = vault.environment
        self.path = vault.scratch / "store"
        self.path.mkdir()
        (self.path / ".gpg-id").write_text("store\n")

    def gpg(self, *arguments, input=b""):
        command = ["gpg", "--batch", "--quiet", *arguments]
        return subprocess.check_output(command, input=input, env=self.environment, timeout=PATIENCE)

    def insert(self, name, contents):
        file = self.path / f"{name}.gpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(
            self.gpg("-e", "-r", "store", input=contents.encode() if isinstance(contents, str) else contents)
        )


@pytest.fixture
def store(vault):
    # The path of gpg-agent's socket must be short.
    with tempfile.TemporaryDirectory() as keys:
        vault.environment["GNUPGHOME"] = keys
        store = Store(vault)
        try:
            store.gpg("--passphrase", "", "--quick-generate-key", "store", "future-default")
            yield store
        finally:
            subprocess.run(["gpgconf", "--homedir", keys, "--kill", "gpg-agent"], check=True)


def test_a_store_gives_its_records_once(vault, store):
    for name, (contents, _) in ENTRIES.items():
        store.insert(name, contents)
    assert vault.json("import", store.path, "--dry-run")["added"] == len(ENTRIES) and records(vault) == {}
    assert vault.json("import", store.path)["format"] == "pass store"
    assert records(vault) == {name: fields for name, (_, fields) in ENTRIES.items()}
    assert offered(vault, "https://a.example") == ["web/café"]
    assert counts(vault.json("import", f"{store.path}/")) == (0, 0, len(ENTRIES), 0)


def test_links_are_followed_and_what_is_no_entry_is_told(vault, store):
    for name in ["work/mail", ".git/stash", ".stversions/mail"]:
        store.insert(name, "pw\n")
    (store.path / "alias.gpg").symlink_to("work/mail.gpg")
    (store.path / "work/loop").symlink_to("..")
    (store.path / "README").write_text("text")
    [note] = vault.json("import", store.path)["notes"]
    assert "2 files or folders" in note and list(records(vault)) == ["alias", "work/mail"]
    (store.path / "work/loop").unlink()
    assert vault.json("import", store.path / "work")["added"] == 1 and vault.get("mail") == b"pw"


def test_a_store_that_cannot_be_read_whole_adds_nothing(vault, store):
    assert "no entries" in vault.fails("badInput", "import", store.path)["message"]
    store.insert("a", "pw\n")
    store.insert("b", bytes(3 << 20))
    assert '"b" is larger' in vault.fails("badInput", "import", store.path)["message"]
    (store.path / "b.gpg").write_bytes((store.path / "a.gpg").read_bytes()[:-3])
    assert 'decrypt the entry "b"' in vault.fails("badInput", "import", store.path)["message"]
    path, vault.environment["PATH"] = vault.environment["PATH"], str(vault.scratch)
    assert "gnupg" in vault.fails("unavailable", "import", store.path)["hint"]
    vault.environment["PATH"] = path
    (store.path / ".gpg-id").rename(store.path / ".age-recipients")
    assert "with age" in vault.fails("badInput", "import", store.path)["message"]
    (store.path / ".age-recipients").unlink()
    assert ".gpg-id" in vault.fails("badInput", "import", store.path)["message"]
    assert records(vault) == {}


def test_rule_6_no_entry_is_written_out_whatever_gpg_is_set_to_do(vault, store):
    secret = b"a password that is in no file"
    (store.path / "a.gpg").write_bytes(store.gpg("-e", "-r", "store", "--set-filename", "plain", input=secret))
    Path(vault.environment["GNUPGHOME"], "gpg.conf").write_text("use-embedded-filename\n")
    vault.run("import", "store", cwd=vault.scratch)
    assert vault.get("a") == secret
    beside = {path: path.read_bytes() for path in vault.scratch.rglob("*") if path.is_file()}
    assert not found({"password": secret}, vault.files() | beside)
