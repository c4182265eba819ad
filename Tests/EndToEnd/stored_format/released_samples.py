"""The samples in Tests/Released: putting one in place, opening it, and checking that it is whole."""

import contextlib
import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import pytest

from EndToEnd.documents.document_rig import get, listed
from EndToEnd.plugins.passkey_rig import attend
from EndToEnd.stored_format.released_rig import (
    RELEASED,
    SSH_KEYS,
    answer_as,
    belongings,
    clock_set_to,
    copy_privately,
    manifest,
    serving,
    summary,
)

MANIFESTS = {path.parent.name: manifest(path.parent.name) for path in sorted(RELEASED.glob("*/manifest.json"))}


@dataclass
class Sample:
    version: str
    name: str

    def __post_init__(self):
        manifest = MANIFESTS[self.version]
        self.folder = RELEASED / self.version / self.name
        vault = manifest["backups"].get(self.name, self.name)
        self.entry = manifest["vaults"][vault]
        self.belongings = RELEASED / self.version / vault / "belongings"
        self.contents = manifest["contents"][self.entry["contents"]]
        self.logins = manifest["logins"][self.entry["contents"]]
        self.ways = self.entry["ways"]

    def part(self, name):
        return self.folder / name / self.entry["slot"]

    def install(self, home, slot="personal"):
        for name in ["vaults", "device"]:
            copy_privately(self.folder / name, home.path / name)
            (home.path / name / self.entry["slot"]).rename(home.path / name / slot)


def each(sort="vaults", where=lambda entry: True, versions=MANIFESTS):
    samples = [Sample(version, name) for version in versions for name in MANIFESTS[version][sort]]
    chosen = [sample for sample in samples if where(sample.entry)]
    assert chosen
    return pytest.mark.parametrize("sample", chosen, ids=lambda sample: f"{sample.version}/{sample.name}")


def on_its_day(home, sample):
    """If anything in the sample can expire, it is opened on the day after it was made."""
    if "madeAt" not in sample.entry:
        return contextlib.nullcontext()
    return clock_set_to(datetime.fromisoformat(sample.entry["madeAt"]) + timedelta(days=1), home)


@contextlib.contextmanager
def at_hand(home, sample):
    """Gives `home` the sample's day, and its factors."""
    with on_its_day(home, sample), contextlib.ExitStack() as stack:
        if sample.belongings.exists():
            copy_privately(sample.belongings, home.scratch / "belongings")
            stack.enter_context(belongings(home))
        yield home


@pytest.fixture
def installed(sample, home, new_chip, new_authority):
    """`home`, with a copy of the sample and of all that it needs."""
    sample.install(home)
    with contextlib.ExitStack() as surroundings:
        surroundings.enter_context(at_hand(home, sample))
        if (sample.folder / "swtpm").exists():
            chip = new_chip()
            chip.stop()
            copy_privately(sample.folder / "swtpm", chip.folder / "state")
            chip.start()
            home.chip = chip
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


def without_ssh_keys(records):
    """A manifest has those apart from the other records."""
    return {name: fields for name, fields in records.items() if not name.startswith(SSH_KEYS)}


def contents_of(home, proof):
    lines = map(json.loads, home.run("export", "--with", proof[0], secret=proof[1]).stdout.splitlines())
    sizes = listed(home)
    found = summary({}, {name: get(home, name) for name in sizes})
    assert sizes == {name: document["size"] for name, document in found["documents"].items()}
    return found | {"records": without_ssh_keys({line["name"]: line["fields"] for line in lines})}


def expect_contents(home, sample, contents, proof):
    assert contents_of(home, proof) == contents
    ssh_keys = [SSH_KEYS + key["name"] for key in sample.entry.get("ssh", [])]
    assert sorted(home.json("ls")["names"]) == sorted([*contents["records"], *ssh_keys])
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
