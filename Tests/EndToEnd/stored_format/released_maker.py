"""Makes a set of samples for Tests/Released with the programs in .build/release. It takes root.

    PYTHONPATH=Tests /usr/bin/python3 -m EndToEnd.stored_format.released_maker NEW-FOLDER

The manifest says what was put in, never what was read back.
"""

import contextlib
import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from EndToEnd.authority.authority_rig import Authority
from EndToEnd.documents.document_rig import CHUNK, contents
from EndToEnd.managed.managed_rig import BOOT_ID, joining
from EndToEnd.plugins.chromium import Chromium, Tab
from EndToEnd.plugins.passkey_rig import attend
from EndToEnd.plugins.pkcs11_rig import CARD_PIN, SOFTHSM
from EndToEnd.plugins.plugin_driver import flags
from EndToEnd.stored_format.released_rig import ADDRESS, HERE, KEY_PIN, asked_of_passkey, belongings, serving, summary
from EndToEnd.support.harness import CHEAP, PIN, Home
from EndToEnd.support.login_machine import ACCOUNTS, PASSCODE, Machine
from EndToEnd.tpm.tpm_rig import Chip

SCRATCH = Path("/media")
CLONE_NEWNS, CLONE_NEWUTS = 0x20000, 0x4000000
# So that on any day when the tests run, the managed vault's window has ended.
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
# Decomposed, so that it opens nothing unless it is still normalised the same way.
PASSWORD = "corre\u0301ct horse \u212b"
WRONG_PIN = "000000"

MAIL = {"username": b"alice", "password": b"hunter2", "url": b"https://mail.example.org/inbox"}
BRIEF = {"records": {"mail": MAIL}, "documents": {"note": b"A short document.\n"}}
FULL = {
    "records": {
        "mail": MAIL,
        "caf\u00e9/\u65e5\u672c\u8a9e \U0001f511": {"cl\u00e9": "\u00fcber e\u0301".encode()},
        " \"odd\" 'name' \\ % ../*": {"a field, = spaced": b" two\r\nlines\n"},
        "binary": {"key": bytes(range(256)), "empty": b"", "fills its padding": b"x" * 28},
        "shop": {
            "password": b"\xff\x00",
            "url": "B\u00fccher.example.".encode(),
            "url (2)": b"http://[2001:db8::1]:81",
        },
        "router": {"username": b"admin", "url": b"http://192.0.2.1"},
    },
    "documents": {"empty": b"", "mail": b"Named as a record is.", "scans/\u00e9t\u00e9.bin": contents(2 * CHUNK + 5)},
}
BRIEF_LOGINS = {"https://www.example.org": "mail"}
FULL_LOGINS = BRIEF_LOGINS | {
    "https://www.xn--bcher-kva.example": "shop",
    "http://[2001:db8::1]": "shop",
    "http://192.0.2.1": "router",
}


def become_anonymous():
    """Gives this process a host name, a boot ID and a scratch folder that say nothing of the machine."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWUTS) != 0:
        sys.exit("It takes root to make the samples.")
    socket.sethostname("sample")
    subprocess.run(["mount", "-n", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-n", "-t", "tmpfs", "-o", "mode=755", "scratch", SCRATCH], check=True)
    (SCRATCH / "boot").write_text(f"{uuid.uuid4()}\n")
    subprocess.run(["mount", "-n", "--bind", SCRATCH / "boot", BOOT_ID], check=True)


def store(home, records, documents):
    for name, fields in records.items():
        for field, value in fields.items():
            home.run("put", name, field, "--allow-empty", input=value)
    for name, data in documents.items():
        home.run("doc", "put", name, "--allow-empty", input=data)


def keep(home, folder):
    for part in ["vaults", "device"]:
        shutil.copytree(home.path / part, folder / part)


def factor(kind, label, **status):
    return {"kind": kind, "label": label, "state": "ready", "triesLeft": None} | status


def entry(policy, factors, ways, **more):
    """`ways` has the lines of the secret file for each. The first is a proof."""
    usual = {"slot": "personal", "deviceKey": "software", "contents": "brief"}
    return usual | {"policy": CHEAP | policy, "factors": factors, "ways": ways} | more


def make_login(home, folder):
    """A system agent's vault with typed factors and a tie. Its agent is killed, so the last changes are in the log."""
    policy = {"unlockWith": ["*", "password+pin"], "allowSoftwarePIN": True, "idleLock": "15m"}
    with contextlib.closing(Machine(home)) as machine:
        machine.start_agent()
        alice = machine.alice
        key = alice.init(new=PASSWORD, **policy)
        alice.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
        machine.tie()
        store(alice, **FULL)
        alice.run("rotate", secret=PASSWORD)
        (folder.parent / "vault.backup").write_bytes(alice.run("backup", "-").stdout)
        for _ in range(2):
            alice.fails("wrongSecret", "unlock", "--with", "pin", secret=WRONG_PIN)
    keep(home, folder)
    return entry(
        policy,
        [factor("password", "Password"), factor("recovery", "Recovery key"), factor("pin", "PIN", triesLeft=8)],
        {"password": [PASSWORD], "pin": [PIN], "password+pin": [PASSWORD, PIN], "recovery": [key]},
        slot=f"{ACCOUNTS['alice']}-alice",
        contents="full",
        tie=["alice", ACCOUNTS["alice"]],
    )


def enrol_passkey(home):
    """Returns what the passkey is asked, and its answer."""
    with contextlib.closing(Chromium(SCRATCH / "chromium")) as browser:
        tab, passkey = Tab(browser), {}
        tab.add_authenticator()

        def visit(url):
            passkey.update(asked_of_passkey(url))
            assert tab.visit(url) == "done"

        adding = ["factor", "add", "webauthn", "--label", "passkey", *flags({"browser": "none"})]
        assert attend(home, visit, *adding, secret=PASSCODE).returncode == 0
        output = tab.evaluate(f"""navigator.credentials.get({{publicKey: {{
                challenge: new Uint8Array(32), userVerification: "required",
                extensions: {{prf: {{eval: {{first: Uint8Array.fromHex("{passkey["salt"]}")}}}}}},
            }}}}).then((answer) => new Uint8Array(answer.getClientExtensionResults().prf.results.first).toHex())""")
    return passkey | {"output": output}


def fill_pockets(home, folder):
    def run(*command):
        subprocess.run(command, env=home.environment, cwd=folder, check=True, capture_output=True)

    for name in ["keyfile", "emptied"]:
        (folder / name).write_bytes(os.urandom(32))
    run("age-keygen", "--output", "age-identity")
    run("softhsm2-util", "--init-token", "--free", "--label", "Card", "--pin", CARD_PIN, "--so-pin", "12345678")
    generate = ["pkcs11-tool", "--module", SOFTHSM, "--token-label", "Card", "--pin", CARD_PIN, "--keypairgen"]
    run(*generate, "--key-type", "rsa:2048", "--id", "01", "--usage-decrypt")
    run(*generate, "--key-type", "EC:prime256v1", "--id", "02", "--usage-derive")


def make_strong(home, folder):
    """A passcode and every strong factor. One was invalidated last of all, so a rotation is due."""
    policy = {"signIn": "sso", "unlockWith": ["*", "fido2+passcode"]}
    card = {"module": f"{HERE}/softhsm.so"}
    enrolments = {
        "tap-key": ("fido2", {"uv": "off"}, []),
        "pin-key": ("fido2", {"uv": "required"}, [KEY_PIN]),
        "stick": ("keyfile", {"path": f"{HERE}/keyfile"}, []),
        "identity": ("age", {"identity": f"{HERE}/age-identity"}, []),
        "rsa-card": ("pkcs11", card | {"id": "01"}, [CARD_PIN]),
        "ec-card": ("pkcs11", card | {"id": "02"}, [CARD_PIN]),
    }
    with belongings(home) as things:
        fill_pockets(home, things)
        key = home.init(new=PASSCODE, **policy)
        store(home, **BRIEF)
        second_key = home.key_sockets[1]
        for label, (kind, options, answers) in enrolments.items():
            # With both keys new, either could win the touch that chooses.
            hidden = second_key.rename(second_key.with_name("hidden")) if label == "tap-key" else None
            home.run("factor", "add", kind, "--label", label, *flags(options), secret=PASSCODE, new=answers)
            if hidden:
                hidden.rename(second_key)
        passkey = enrol_passkey(home)
        home.run("factor", "add", "keyfile", "--label", "lost", *flags({"path": f"{HERE}/emptied"}), secret=PASSCODE)
        (things / "emptied").write_bytes(b"")
        home.fails("unavailable", "unlock", "--with", "lost")
        home.run("agent", "stop")
    (things / "emptied").unlink()
    keep(home, folder)
    shutil.copytree(things, folder / "belongings", ignore=shutil.ignore_patterns("*.lock"))
    factors = [factor("passcode", "Passcode"), factor("recovery", "Recovery key")]
    factors += [factor(kind, label) for label, (kind, _, _) in enrolments.items()]
    factors += [factor("webauthn", "passkey"), factor("keyfile", "lost", state="invalidated")]
    ways = {"passcode": [PASSCODE], "recovery": [key], "passkey": [], "pin-key+passcode": [KEY_PIN, PASSCODE]}
    ways |= {label: answers for label, (_, _, answers) in enrolments.items()}
    return entry(policy, factors, ways, passkey=passkey)


def make_tpm(home, folder):
    """A PIN with one miss, which the chip has counted too."""
    policy, chip = {"pinTries": 3, "requireHardwareKey": True}, Chip(SCRATCH / "chip")
    try:
        home.environment["MORTISE_TPM"] = chip.tcti
        key = home.init(new=PASSWORD, **policy)
        home.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
        store(home, **BRIEF)
        home.fails("wrongSecret", "unlock", "--with", "pin", secret=WRONG_PIN)
        home.run("agent", "stop")
        chip.tool("shutdown", "--clear")
    finally:
        chip.stop()
    keep(home, folder)
    shutil.copytree(chip.folder / "state", folder / "swtpm", ignore=shutil.ignore_patterns(".lock"))
    factors = [factor("password", "Password"), factor("recovery", "Recovery key"), factor("pin", "PIN", triesLeft=2)]
    return entry(policy, factors, {"password": [PASSWORD], "pin": [PIN], "recovery": [key]}, deviceKey="tpm")


def make_managed(home, folder):
    """It has a record from the authority, and a document of its own writing."""
    policy, authority = {"maxOfflineAge": "7d"}, Authority(SCRATCH / "authority")
    calendar = authority.fake_time()
    calendar.set(int(LONG_AGO.timestamp() - time.time()))
    home.environment |= calendar.environment
    authority.init().set_policy(**policy)
    account = authority.add_user("alice", PASSWORD)
    for field, value in MAIL.items():
        authority.put("alice", "mail", value, field)
    try:
        # The certificates must be of that day too.
        with mock.patch.dict(os.environ, calendar.environment), serving(authority, home):
            home.run(*joining(ADDRESS, authority), secret=authority.credentials("alice"))
            store(home, {}, BRIEF["documents"])
            home.run("agent", "stop")
    finally:
        authority.stop()
    keep(home, folder)
    (folder / "authority").mkdir()
    shutil.copy(authority.data / "secret", folder / "authority")
    authority.run("backup", folder / "authority/authority.db")
    return entry(
        policy,
        [factor("password", "Password", triesLeft=10)],
        {"password": [PASSWORD]},
        authority={"key": authority.key, "account": account.name, "uri": account.uri},
    )


def main(folder):
    if folder.exists():
        sys.exit(f"{folder} exists. Released samples are never made again: name a new folder.")
    become_anonymous()
    folder.mkdir(parents=True)
    vaults = {}
    for name, make in {"login": make_login, "strong": make_strong, "tpm": make_tpm, "managed": make_managed}.items():
        home = Home(SCRATCH / name)
        try:
            vaults[name] = make(home, folder / name)
        finally:
            home.kill_agent()
    manifest = {
        "vaults": vaults,
        "backups": {"vault.backup": "login"},
        "contents": {"brief": summary(**BRIEF), "full": summary(**FULL)},
        "logins": {"brief": BRIEF_LOGINS, "full": FULL_LOGINS},
    }
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
