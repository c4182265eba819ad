"""A changed byte in any stored file gives the right data or a clear refusal. `make test-faults` tries many more."""

import json
import random
import re
from pathlib import Path

import pytest

from EndToEnd.authority.authority_rig import BULKY
from EndToEnd.faults.fault_sweep import IS_WHOLE, SEED
from EndToEnd.faults.faulty_disk import FOLDERS, lay_out, photograph
from EndToEnd.managed.managed_rig import joining, pass_only
from EndToEnd.support.harness import PASSWORD, PIN
from Reader.database import pages_and_log

pytestmark = pytest.mark.slow

PAGE = 4096
SCAN = bytes(range(256)) * 80
RECORDS = {"mail": "hunter2", "bank": "longer than a page " * 300, "shop": "swordfish"}
# 7 is for a format that seems newer, and for a device key that seems another's.
REFUSALS = (7, 8)


def places(name, contents, chance):
    """All of a small file. Of a large one, bytes that are in use, and in a database those that describe its pages."""
    used = [offset for offset, byte in enumerate(contents) if byte] or range(len(contents))
    if not IS_WHOLE:
        return chance.sample(used, min(len(used), 8 if name.endswith(".db") else 2))
    if len(contents) <= 128:
        return range(len(contents))
    offsets = {*range(32), len(contents) - 1, *chance.sample(used, min(len(used), 60))}
    if name.endswith(".db"):
        offsets |= {*range(120), *(page + offset for page in range(0, len(contents), PAGE) for offset in range(14))}
        # The last cell of each page has its length, its row's number and its columns' types in the clear.
        for page in range(PAGE, len(contents), PAGE):
            cell = page + int.from_bytes(contents[page + 5 : page + 7])
            offsets |= {*range(cell, min(cell + 10, len(contents)))}
    return sorted(offset for offset in offsets if offset < len(contents))


@pytest.fixture
def flip(request, record_property):
    def run(image, judge, only="", start=0):
        """Gives `judge` the image with one bit changed, from `start` on, in each file whose path matches `only`."""
        chance, findings, count = random.Random(f"{SEED} {request.node.name}"), [], 0
        assert judge(image) is True
        for path, contents in sorted(image.items()):
            for offset in places(path, contents[start:], chance) if contents and re.search(only, path) else []:
                offset += start
                changed, mask, count = bytearray(contents), 1 << chance.randrange(8), count + 1
                changed[offset] ^= mask
                try:
                    judge(image | {path: bytes(changed)})
                except AssertionError as failure:
                    findings.append(f"{Path(path).name} at {offset} ^ {mask}: {str(failure).splitlines()[0][:400]}")
        record_property("tally", {"flipped bytes": count})
        assert count
        if findings:
            pytest.fail("\n".join(findings), pytrace=False)

    return run


class Reader:
    """Knows what each command gave while the vault was sound."""

    def __init__(self, home, key, names=RECORDS, refusals=REFUSALS):
        self.home, self.key, self.refusals = home, key, refusals
        self.folders = [home.path / name for name in FOLDERS]
        self.commands = [("ls",), ("export",), ("doc", "ls"), ("doc", "get", "scan"), ("policy", "show")]
        self.commands += [("get", name) for name in names]
        self.truth = {words: self.run(words).stdout for words in self.commands}

    def run(self, words):
        proof = ["--with", "recovery"] if words[0] in ("unlock", "export") else []
        return self.home.run(*words, *proof, secret=self.key if proof else None, status=None)

    def expect_refusal(self, result):
        said = result.stderr.decode()
        assert result.returncode in self.refusals and said.count("\n") > 1, (result.args[1:3], result.returncode, said)

    def boot(self, image):
        self.home.kill_agent()
        lay_out(image, self.folders)
        self.home.run("status")
        return self.home.agent_pid()

    def judge(self, image):
        """Returns whether all could be read."""
        agent, is_whole = self.boot(image), True
        if (unlock := self.run(["unlock"])).returncode:
            self.expect_refusal(unlock)
        for words in [] if unlock.returncode else self.commands:
            result, truth = self.run(words), self.truth[words]
            if result.returncode == 0:
                assert result.stdout == truth, (words, result.stdout[:100])
                continue
            is_whole = False
            self.expect_refusal(result)
            # What comes with a refusal must be true as well.
            assert truth.startswith(result.stdout) or {*result.stdout.splitlines()} <= {*truth.splitlines()}, words
        self.home.run("doctor", status=None if is_whole else 1)
        assert self.home.agent_pid() == agent, "the agent died"
        return is_whole and not unlock.returncode

    def at_rest(self):
        self.home.run("agent", "stop")
        return photograph(self.folders)


def furnish(home):
    lines = [json.dumps({"name": name, "fields": {"password": value}}) + "\n" for name, value in RECORDS.items()]
    home.run("import", home.file("".join(lines)))
    home.run("doc", "put", "scan", input=SCAN)
    return Reader(home, home.recovery_key)


def test_a_personal_vault(flip, vault):
    reader = furnish(vault)
    flip(reader.at_rest(), reader.judge)


def test_the_log_of_an_agent_that_was_killed(flip, vault):
    """Damage there cannot be told from a power cut, so it can cost the last commits, but only as wholes."""
    reader, truths = furnish(vault), []
    vault.run("agent", "stop")
    reader.run(["unlock"])
    for words, value in [(["put", "mail"], b"second"), (["doc", "put", "other"], b"new"), (["put", "bank"], b"third")]:
        truths.append({each: reader.run(each).stdout for each in reader.commands})
        vault.run(*words, input=value)
    latest = {each: reader.run(each).stdout for each in reader.commands}
    vault.kill_agent()

    def judge(image):
        agent = reader.boot(image)
        assert reader.run(["unlock"]).returncode == 0
        seen = {each: reader.run(each).stdout for each in reader.commands}
        assert seen in [*truths, latest] and vault.agent_pid() == agent
        return seen == latest

    pages, _ = pages_and_log(vault.database.parent)
    flip(photograph(reader.folders), judge, only="db$", start=len(pages))


def test_a_tpms_files(flip, home, chip):
    home.environment["MORTISE_TPM"] = chip.tcti
    home.recovery_key = home.init()
    home.run("factor", "add", "pin", "--with", "recovery", secret=home.recovery_key, new=PIN)
    reader = furnish(home)
    image = reader.at_rest()
    chip.stop()
    state = photograph([chip.folder / "state"])
    chip.start()

    def judge(image):
        home.kill_agent()
        chip.stop()
        lay_out(state, [chip.folder / "state"])
        chip.start()
        return reader.judge(image)

    flip(image, judge, only="/device/")


def test_a_managed_vault(flip, laptop, authority, network):
    authority.put_document("alice", "scan", SCAN)
    authority.set_policy(unlockWith=["password", "recovery"])
    key = laptop.run(*joining(network.url, authority), secret=authority.credentials("alice")).stdout.decode().strip()
    network.disconnect()
    # A damaged anchor makes it stale.
    reader = Reader(laptop, key, ["mail"], refusals=(5, *REFUSALS))
    flip(reader.at_rest(), reader.judge, only="/authority$|anchor$|db$")


def test_an_unfinished_sync(flip, laptop, authority, network):
    authority.set_policy(unlockWith=["password", "recovery"])
    key = laptop.run(*joining(network.url, authority), secret=authority.credentials("alice")).stdout.decode().strip()
    authority.put_many("alice", BULKY)
    pass_only(network, 1, lambda *_: None)
    laptop.fails("unavailable", "sync")
    reader = Reader(laptop, key, [])
    image = reader.at_rest()
    network.connect()

    def judge(image):
        reader.boot(image)
        reader.run(["unlock"])
        laptop.run("sync")
        assert laptop.names() == ["mail", *BULKY] and laptop.get(min(BULKY)).decode() == BULKY[min(BULKY)]
        return True

    flip(image, judge, only="/sync$")


def test_a_backup(flip, vault):
    reader = furnish(vault)
    vault.run("backup", backup := vault.scratch / "backup")

    def judge(image):
        agent = reader.boot({})
        backup.write_bytes(image[str(backup)])
        result = vault.run("restore", backup, secret=vault.recovery_key, new=PASSWORD, status=None)
        assert vault.agent_pid() == agent, "the agent died"
        if result.returncode == 0:
            assert {words: reader.run(words).stdout for words in reader.commands} == reader.truth
            return True
        # Without its signature it is no backup, and a damaged wrapper cannot be told from another's key.
        assert result.returncode in (2, 3, *REFUSALS) and result.stderr.count(b"\n") > 1, result
        assert vault.state() == "unenrolled" and vault.files("device") | vault.files("vaults") == {}

    flip({str(backup): backup.read_bytes()}, judge)


def test_a_page_that_counts_too_few_rows_hides_none_in_silence(vault):
    reader, findings = furnish(vault), []
    image = reader.at_rest()
    whole = image[str(vault.database)]
    # The low byte of a page's count of cells. The first page starts with the file's header.
    for offset in [offset for offset in [104, *range(PAGE + 4, len(whole), PAGE)] if whole[offset]]:
        changed = whole[:offset] + bytes([whole[offset] & whole[offset] - 1]) + whole[offset + 1 :]
        try:
            reader.judge(image | {str(vault.database): changed})
        except AssertionError as failure:
            findings.append((offset, str(failure).splitlines()[0]))
    assert not findings, "\n".join(map(str, findings))
