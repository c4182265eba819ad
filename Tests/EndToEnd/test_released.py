"""What any released Mortise has stored still opens. Tests/Released/README.md describes the samples."""

import contextlib
import copy
import json
from dataclasses import dataclass
from functools import partial

import pytest
from authority_rig import Account
from document_rig import get, listed
from harness import PASSWORD
from login_machine import VERDICT, Machine
from passkey_rig import attend
from Reader import read_backup, read_vault, recovery_key, rescue_vault, typed
from released_rig import RELEASED, answer_as, belongings, copy_privately, manifest, serving, summary

MANIFESTS = {path.parent.name: manifest(path.parent.name) for path in sorted(RELEASED.glob("*/manifest.json"))}
TYPED_KINDS = {"password", "passcode", "pin"}


@dataclass
class Sample:
    version: str
    name: str

    def __post_init__(self):
        manifest = MANIFESTS[self.version]
        self.folder = RELEASED / self.version / self.name
        self.entry = manifest["vaults"][manifest["backups"].get(self.name, self.name)]
        self.contents = manifest["contents"][self.entry["contents"]]
        self.logins = manifest["logins"][self.entry["contents"]]
        self.ways = self.entry["ways"]

    def part(self, name):
        return self.folder / name / self.entry["slot"]

    def install(self, home, slot="personal"):
        for name in ["vaults", "device"]:
            copy_privately(self.folder / name, home.path / name)
            (home.path / name / self.entry["slot"]).rename(home.path / name / slot)


def each(sort="vaults", where=lambda entry: True):
    samples = [Sample(version, name) for version, manifest in MANIFESTS.items() for name in manifest[sort]]
    chosen = [sample for sample in samples if where(sample.entry)]
    assert chosen
    return pytest.mark.parametrize("sample", chosen, ids=lambda sample: f"{sample.version}/{sample.name}")


@pytest.fixture
def installed(sample, home, new_chip, new_authority):
    """`home`, with a copy of the sample and of all that it needs."""
    sample.install(home)
    with contextlib.ExitStack() as surroundings:
        if (sample.folder / "belongings").exists():
            copy_privately(sample.folder / "belongings", home.scratch / "belongings")
            surroundings.enter_context(belongings(home))
        if (sample.folder / "swtpm").exists():
            chip = new_chip()
            chip.stop()
            copy_privately(sample.folder / "swtpm", chip.folder / "state")
            chip.start()
            home.environment["MORTISE_TPM"] = chip.tcti
        if (sample.folder / "authority").exists():
            home.authority = new_authority()
            copy_privately(sample.folder / "authority", home.authority.data)
            home.proxy = surroundings.enter_context(serving(home.authority, home))
        yield home


def unlock(home, sample, way):
    home.run("lock")
    visit = partial(answer_as, sample.entry.get("passkey"))
    result = attend(home, visit, "unlock", "--with", way, secret=sample.ways[way])
    assert result.returncode == 0, (way, result)
    assert home.state() == "unlocked"


def contents_of(home, proof):
    lines = map(json.loads, home.run("export", "--with", proof[0], secret=proof[1]).stdout.splitlines())
    sizes = listed(home)
    found = summary({}, {name: get(home, name) for name in sizes})
    assert sizes == {name: document["size"] for name, document in found["documents"].items()}
    return found | {"records": {line["name"]: line["fields"] for line in lines}}


def expect_contents(home, sample, contents, proof):
    assert contents_of(home, proof) == contents
    assert sorted(home.json("ls")["names"]) == sorted(contents["records"])
    # Only this finds a record by its tag.
    for name, fields in contents["records"].items():
        field = min(fields)
        assert summary({name: {field: home.get(name, field)}}, {})["records"][name][field] == fields[field]
    for page, name in sample.logins.items():
        [match], fields = home.json("fill", page)["matches"], contents["records"][name]
        assert (match["name"], match["username"], match["password"]) == (
            name,
            fields.get("username"),
            fields.get("password"),
        )
    assert sample.entry["policy"].items() <= home.json("policy", "show").items()


def change_and_rotate(home, sample, proof):
    """Returns what the vault should now hold."""
    contents, added = copy.deepcopy(sample.contents), summary({"new": {"password": b"new"}}, {"new": b"new"})
    removed = min(contents["documents"])
    home.run("put", "new", input=b"new")
    home.run("put", "mail", input=b"changed")
    home.run("doc", "put", "new", input=b"new")
    home.run("doc", "rm", removed)
    home.run("rotate", "--with", proof[0], secret=proof[1])
    home.run("agent", "stop")
    contents["records"]["mail"]["password"] = "changed"
    del contents["documents"][removed]
    return {sort: contents[sort] | added[sort] for sort in contents}


@each()
def test_a_released_vault_opens_by_every_way_before_and_after_a_change_and_a_rotation(installed, sample):
    home, proof = installed, next(iter(sample.ways.items()))
    if "authority" in sample.entry:
        home.run("check-in")
    status = home.json("status")
    assert (status["state"], status["reason"], status["deviceKey"]) == ("locked", None, sample.entry["deviceKey"])
    for found, expected in zip(status["factors"], sample.entry["factors"], strict=True):
        assert expected.items() <= found.items()

    for way in sample.ways:
        unlock(home, sample, way)
        assert home.get("mail") == sample.contents["records"]["mail"]["password"].encode()
    expect_contents(home, sample, sample.contents, proof)

    changed = change_and_rotate(home, sample, proof)
    for way in sample.ways:
        unlock(home, sample, way)
        assert home.get("mail") == b"changed"
    expect_contents(home, sample, changed, proof)


@each("backups")
def test_a_released_backup_restores_to_a_vault_that_can_be_changed_and_rotated(home, sample):
    proof = "recovery", sample.ways["recovery"]
    home.run("restore", sample.folder, secret=proof[1], new=PASSWORD)
    expect_contents(home, sample, sample.contents, proof)
    changed = change_and_rotate(home, sample, proof)
    home.run("unlock", secret=PASSWORD)
    expect_contents(home, sample, changed, proof)


@each(where=lambda entry: "recovery" in entry["ways"] and not entry["policy"].get("requireHardwareKey"))
def test_a_released_vault_is_recovered_without_its_device_key(home, sample):
    copy_privately(sample.part("vaults"), home.path / "vaults/personal")
    home.run("recover", secret=sample.ways["recovery"], new=PASSWORD)
    expect_contents(home, sample, sample.contents, ("recovery", sample.ways["recovery"]))


@each(where=lambda entry: "tie" in entry)
def test_a_released_tie_still_logs_in(home, sample):
    name, uid = sample.entry["tie"]
    with contextlib.closing(Machine(home)) as machine:
        sample.install(home, sample.entry["slot"])
        machine.set_accounts({"root": 0, name: uid})
        machine.start_agent()
        assert machine.log_in(VERDICT, *sample.ways["pin"], user=name).result == "PAM_SUCCESS"


@each(where=lambda entry: "authority" in entry)
def test_a_released_managed_vault_is_stale_until_it_checks_in(installed, sample):
    installed.proxy.tunnel = lambda _: None
    installed.fails("reconnect", "unlock", secret=sample.ways["password"])
    del installed.proxy.tunnel
    installed.run("check-in")
    unlock(installed, sample, "password")


@each(where=lambda entry: "authority" in entry)
def test_a_released_authority_signs_in_a_new_device_and_serves_its_data(installed, sample):
    authority, known = installed.authority, sample.entry["authority"]
    assert authority.text("key").strip() == known["key"]
    authority.accounts[known["account"]] = Account(known["account"], *sample.ways["password"], known["uri"])
    installed.run("sign-in", "--reset", secret=authority.credentials(known["account"]))
    expect_contents(installed, sample, sample.contents, ("password", sample.ways["password"]))
    assert sorted(device["revoked"] for device in authority.devices().values()) == [False, True]


def expect_read(found, sample):
    assert summary(found.contents.records, found.contents.documents) == sample.contents
    assert sample.entry["policy"].items() <= json.loads(found.policy).items()


@each(where=lambda entry: entry["deviceKey"] == "software")
def test_the_independent_reader_opens_a_released_vault_by_each_secret_that_it_can_be_given(sample):
    ways = [
        dict(zip(way.split("+"), map(typed, lines), strict=True))
        for way, lines in sample.ways.items()
        if set(way.split("+")) <= TYPED_KINDS
    ]
    if passkey := sample.entry.get("passkey"):
        ways.append({"webauthn": bytes.fromhex(passkey["output"])})
    assert ways
    for secrets in ways:
        vault = read_vault(sample.part("vaults"), sample.part("device"), secrets)
        expect_read(vault, sample)
        assert vault.is_current
        assert sorted(login.name for login in vault.logins) == sorted(sample.logins.values())
    for found, expected in zip(vault.header.enrolments, sample.entry["factors"], strict=True):
        assert (found.kind, found.label) == (expected["kind"], expected["label"])
        assert (found.loss is not None) == (expected["state"] == "invalidated")
        if found.kind == "pin":
            assert found.misses == json.loads(vault.policy)["pinTries"] - expected["triesLeft"]
            assert found.tie == tuple(sample.entry["tie"])


@each(where=lambda entry: "recovery" in entry["ways"])
def test_the_independent_reader_opens_a_released_vault_by_the_recovery_key_alone(sample):
    expect_read(rescue_vault(sample.part("vaults"), recovery_key(*sample.ways["recovery"])), sample)


@each("backups")
def test_the_independent_reader_opens_a_released_backup(sample):
    expect_read(read_backup(sample.folder.read_bytes(), recovery_key(*sample.ways["recovery"])), sample)
