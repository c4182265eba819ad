"""How released_maker.py makes each vault. Each function fills a folder, and returns its entry in the manifest."""

import contextlib
import functools
import os
import shutil
import subprocess
import time
from pathlib import Path
from unittest import mock

from EndToEnd.authority.authority_rig import Authority
from EndToEnd.managed.managed_rig import joining
from EndToEnd.plugins.chromium import Chromium, Tab
from EndToEnd.plugins.passkey_rig import attend
from EndToEnd.plugins.pkcs11_rig import CARD_PIN, SOFTHSM
from EndToEnd.plugins.plugin_driver import flags
from EndToEnd.plugins.plugin_rig import proven
from EndToEnd.stored_format import released_stock as stock
from EndToEnd.stored_format.released_rig import (
    ADDRESS,
    HERE,
    KEY_PIN,
    LONG_AGO,
    RELEASED,
    asked_of_passkey,
    belongings,
    clock_set_to,
    copy_privately,
    manifest,
    serving,
)
from EndToEnd.stored_format.released_stock import BRIEF, FULL, MAIL, PASSWORD, WRONG_PIN, entry, factor, keep, store
from EndToEnd.support.harness import PIN
from EndToEnd.support.login_machine import ACCOUNTS, PASSCODE, Machine
from EndToEnd.tpm.tpm_rig import Chip

SCRATCH = Path("/media")
# By label: the kind, its options, and the answers that it takes.
KEYS_AND_STICK = {
    "tap-key": ("fido2", {"uv": "off"}, []),
    "verifying-key": ("fido2", {"uv": "required"}, [KEY_PIN]),
    "stick": ("keyfile", {"path": f"{HERE}/keyfile"}, []),
}


def long_ago(make):
    @functools.wraps(make)
    def make_then(home, folder):
        with clock_set_to(LONG_AGO, home):
            return make(home, folder)

    return make_then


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
        {"recovery": [key], "password": [PASSWORD], "pin": [PIN], "password+pin": [PASSWORD, PIN]},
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


def enrol(home, enrolments, baseline):
    second_key = home.key_sockets[1]
    for label, (kind, options, answers) in enrolments.items():
        # With both keys new, either could win the touch that chooses.
        hidden = second_key.rename(second_key.with_name("hidden")) if label == "tap-key" else None
        home.run("factor", "add", kind, "--label", label, *flags(options), secret=baseline, new=answers)
        if hidden:
            hidden.rename(second_key)


def make_strong(home, folder):
    """A passcode and every strong factor. One was invalidated last of all, so a rotation is due."""
    policy = {"signIn": "sso", "unlockWith": ["*", "fido2+passcode"]}
    card = {"module": f"{HERE}/softhsm.so"}
    enrolments = KEYS_AND_STICK | {
        "identity": ("age", {"identity": f"{HERE}/age-identity"}, []),
        "rsa-card": ("pkcs11", card | {"id": "01"}, [CARD_PIN]),
        "ec-card": ("pkcs11", card | {"id": "02"}, [CARD_PIN]),
    }
    with belongings(home) as things:
        fill_pockets(home, things)
        key = home.init(new=PASSCODE, **policy)
        store(home, **BRIEF)
        enrol(home, enrolments, PASSCODE)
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
    ways = {"recovery": [key], "passcode": [PASSCODE], "passkey": [], "verifying-key+passcode": [KEY_PIN, PASSCODE]}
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
    return entry(policy, factors, {"recovery": [key], "password": [PASSWORD], "pin": [PIN]}, deviceKey="tpm")


@long_ago
def make_managed(home, folder):
    """It has its own record and its group's from the authority, wrote the rest, and has followed a new key."""
    policy, authority = {"maxOfflineAge": "7d"}, Authority(SCRATCH / "authority")
    calendar = authority.fake_time()
    calendar.set(int(LONG_AGO.timestamp() - time.time()))
    authority.init().set_policy(**policy)
    account = authority.add_user("alice", PASSWORD)
    for field, value in MAIL.items():
        authority.put("alice", "mail", value, field)
    authority.add_group("eng", "alice", idleLock="7m")
    authority.share("eng", "db", stock.SHARED["shared/eng/db"]["password"])
    first_key = authority.key
    try:
        # The certificates must be of that day too.
        with mock.patch.dict(os.environ, calendar.environment), serving(authority, home):
            home.run(*joining(ADDRESS, authority), secret=authority.credentials("alice"))
            store(home, {}, BRIEF["documents"])
            keys = {"notes": stock.create_key(home, "notes", "unlocked")}
            apps = stock.store_apps_secrets(home)
            apps_key = home.run("key", "get", "mortise/apps").stdout.hex()
            keys["mortise/apps"] = {"lifetime": "session", "key": apps_key, "usedBy": ["apps' secrets"]}
            authority.rotate_key()
            home.run("check-in")
            home.run("agent", "stop")
    finally:
        authority.stop()
    keep(home, folder)
    (folder / "authority").mkdir()
    shutil.copy(authority.data / "secret", folder / "authority")
    authority.run("backup", folder / "authority/authority.db")
    known = {"key": authority.key, "account": account.name, "uri": account.uri}
    return entry(
        policy | {"idleLock": "7m"},
        [factor("password", "Password", triesLeft=10)],
        {"password": [PASSWORD]},
        contents="shared",
        authority=known | {"schema": 2, "formerKeys": [first_key], "groups": ["eng"]},
        keys=keys,
        # The tests open this vault on their own day, by when the former versions have expired.
        apps=apps["apps"],
    )


@long_ago
def make_everyday(home, folder):
    """All that a vault can hold beside records and documents. Its backup is made while it is locked."""
    home.recovery_key = home.init(new=PASSWORD)
    store(home, **BRIEF)
    held = stock.store_keys(home) | stock.store_apps_secrets(home)
    held |= {"former": stock.store_history(home), "ssh": stock.store_ssh_key(home)}
    held["folder"], folders_key = stock.store_folder(home)
    held["keys"] |= folders_key
    for words in ["lock", "agent stop"]:
        home.run(*words.split())
    (folder.parent / "locked.backup").write_bytes(home.run("backup", "-").stdout)
    assert home.state() == "locked"
    home.run("agent", "stop")
    keep(home, folder)
    factors = [factor("password", "Password"), factor("recovery", "Recovery key")]
    ways = {"recovery": [home.recovery_key], "password": [PASSWORD]}
    return entry({}, factors, ways, contents="everyday", madeAt=LONG_AGO.isoformat(), **held)


@long_ago
def make_ways(home, folder):
    """Each sort of way that format 2 brought, and a backup that the spare ways open."""
    any_two, timed = {"any": 2, "of": ["fido2", "fido2", "keyfile"]}, {"way": "rolling", "within": "1000d"}
    policy = {"unlockWith": ["password", any_two, timed], "recoverWith": ["fido2+fido2", "rolling"]}
    enrolments = KEYS_AND_STICK | {"token": ("rolling", {"token": f"{HERE}/token"}, [])}
    with belongings(home) as things:
        (things / "keyfile").write_bytes(os.urandom(32))
        home.recovery_key = home.init(new=PASSWORD)
        store(home, **BRIEF)
        enrol(home, enrolments, PASSWORD)
        proven(home, "policy", "set", home.policy(**policy))
        # The password starts the time limit, and the token moves on to another state.
        for way, secret in [("password", PASSWORD), ("token", None)]:
            home.run("lock")
            home.run("unlock", "--with", way, secret=secret)
        (folder.parent / "spares.backup").write_bytes(home.run("backup", "-").stdout)
        home.run("agent", "stop")
    keep(home, folder)
    shutil.copytree(things, folder / "belongings", ignore=shutil.ignore_patterns("card"))
    factors = [factor("password", "Password"), factor("recovery", "Recovery key")]
    factors += [factor(kind, label) for label, (kind, _, _) in enrolments.items()]
    ways = {"recovery": [home.recovery_key], "token": [], "tap-key+verifying-key": [KEY_PIN]}
    ways |= {"tap-key+stick": [], "verifying-key+stick": [KEY_PIN], "password": [PASSWORD]}
    spare_ways = {"fido2+fido2": [KEY_PIN], "rolling": []}
    return entry(policy, factors, ways, madeAt=LONG_AGO.isoformat(), timedWay="token", spareWays=spare_ways)


def make_migrated(home, folder):
    """Format 1's `login`, changed but not rotated, so that it keeps that format's wrappers and ciphertext."""
    former = manifest("1")["vaults"]["login"]
    with contextlib.closing(Machine(home)) as machine:
        for part in ["vaults", "device"]:
            copy_privately(RELEASED / "1/login" / part, home.path / part)
        machine.start_agent()
        machine.alice.run("unlock", secret=former["ways"]["password"])
        store(machine.alice, {"router": {"username": b"root"}}, stock.CHANGES["documents"])
    keep(home, folder)
    history = {
        "records": {"router": [stock.former_record("replaced", **FULL["records"]["router"])]},
        "documents": {"mail": [stock.former_document("replaced", FULL["documents"]["mail"])]},
    }
    ways = {"recovery": former["ways"]["recovery"]} | former["ways"]
    return former | {"contents": "changed", "ways": ways, "former": history}


MAKERS = [make_login, make_strong, make_tpm, make_managed, make_everyday, make_ways, make_migrated]
