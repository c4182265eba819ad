"""Rule 28 under tar, rsync and cp, while the agent runs. `make test-faults` makes 50 copies."""

import contextlib
import itertools
import json
import random
import re
import shutil
import subprocess
import threading
import time

import pytest

from EndToEnd.documents.document_rig import contents, get, listed
from EndToEnd.faults.fault_sweep import IS_WHOLE, SEED
from EndToEnd.support.harness import PASSWORD, reopen, wait_until

COPIES = 50 if IS_WHOLE else 4
BYTES_A_SECOND = 3 << 20
NEW = "a different password"


def version(number):
    return b"%8d" % number + contents(200_000 + number % 7 * 30_000, seed=number)


class Writer(threading.Thread):
    """Changes a vault round after round. `done` is the last round that was acknowledged whole."""

    def __init__(self, home):
        super().__init__(daemon=True)
        self.home, self.done, self.is_wanted, self.failure = home, 0, True, None

    def write(self, number):
        self.home.run("put", f"round/{number:06}", input=b"%d" % number * 500)
        self.home.run("put", "counter", input=b"%d" % number)
        self.home.run("doc", "put", "rewritten", input=version(number))
        self.home.run("doc", "put", f"passing/{number}", input=version(number)[:100])
        if number > 3:
            self.home.run("doc", "rm", f"passing/{number - 3}")
        if number % 25 == 0:
            self.home.run("rotate", "--with", "recovery", secret=self.home.recovery_key)

    def run(self):
        try:
            for number in itertools.takewhile(lambda _: self.is_wanted, itertools.count(1)):
                self.write(number)
                self.done = number
                # Unchecked, the vault would grow so fast that each copy took longer than the last.
                time.sleep(0.15)
        except AssertionError as failure:
            self.failure = failure

    def close(self):
        self.is_wanted = False
        self.join()
        assert not self.failure


def with_tar(source, target):
    # It ends with 1 where a file changed or went as it was read.
    # Given several paths, it takes any two files that have had the same inode for links, unless it is told not to.
    reading = ["tar", "-C", source, "--warning=none", "--hard-dereference", "-c", "vaults", "device"]
    with (
        subprocess.Popen(reading, stdout=subprocess.PIPE) as reader,
        subprocess.Popen(["tar", "-C", target, "-x"], stdin=subprocess.PIPE) as writer,
    ):
        while piece := reader.stdout.read(1 << 15):
            writer.stdin.write(piece)
            time.sleep(len(piece) / BYTES_A_SECOND)
    assert reader.returncode in (0, 1) and writer.returncode == 0


def with_rsync(source, target):
    command = ["rsync", "-a", f"--bwlimit={BYTES_A_SECOND >> 10}", source / "vaults", source / "device", target]
    # It ends with 24 where a file went before it was read.
    assert subprocess.run(command, capture_output=True).returncode in (0, 24)


def expect_a_whole_state(copy, since):
    rounds = [int(name.removeprefix("round/")) for name in copy.json("ls", "round/")["names"]]
    assert rounds == list(range(1, len(rounds) + 1)) and len(rounds) >= since
    assert len(rounds) - int(copy.get("counter")) in (0, 1)
    assert len(copy.json("ls", "filler/")["names"]) == 1500
    documents = {name: get(copy, name) for name in listed(copy)}
    rewritten = documents.pop("rewritten")
    assert rewritten == version(int(rewritten[:8])) and int(rewritten[:8]) >= since
    assert documents.pop("kept") == version(0)
    assert all(data == version(int(name.removeprefix("passing/")))[:100] for name, data in documents.items())
    copy.run("backup", copy.scratch / "backup")


def test_rule_28_a_copy_that_caught_a_version_under_both_its_names_opens(vault, new_home):
    """A version gets its own name just before the next one takes its slot, and a tool can read both in between."""
    vault.run("doc", "put", "rewritten", input=version(1))
    documents = vault.database.with_name("documents")
    [slot] = documents.iterdir()
    vault.run("doc", "put", "rewritten", input=version(2))
    [former] = set(documents.iterdir()) - {slot}
    copy = new_home()
    copy.path.mkdir(mode=0o700)
    with_tar(vault.path, copy.path)
    shutil.copyfile(former, copy.path / slot.relative_to(vault.path))

    copy.run("unlock", secret=PASSWORD)
    assert get(copy, "rewritten") == version(1)
    copy.run("doc", "put", "rewritten", input=version(3))
    assert get(copy, "rewritten") == version(3) and get(copy, "rewritten", "--previous", 1) == version(1)
    copy.run("backup", copy.scratch / "backup")


def test_rule_28_a_copy_in_which_tar_took_a_file_for_a_link_has_the_version_before(vault, new_home):
    vault.run("doc", "put", "rewritten", input=version(1))
    [slot] = vault.database.with_name("documents").iterdir()
    vault.run("doc", "put", "rewritten", input=version(2))
    copy = new_home()
    copy.path.mkdir(mode=0o700)
    with_tar(vault.path, copy.path)
    (link := copy.path / slot.relative_to(vault.path)).unlink()
    link.hardlink_to(copy.file(contents(5000)))

    assert b"rewritten" in copy.run("unlock", secret=PASSWORD).stderr
    assert get(copy, "rewritten") == version(1)


@pytest.mark.slow
def test_rule_28_a_slow_copy_under_writes_holds_a_whole_recent_state(vault, new_home, record_property):
    chance = random.Random(SEED)
    filler = ({"name": f"filler/{number}", "fields": {"password": "x" * 900}} for number in range(1500))
    vault.run("import", vault.file("".join(json.dumps(record) + "\n" for record in filler)))
    vault.run("doc", "put", "kept", input=version(0))
    copies = []
    with contextlib.closing(Writer(vault)) as writer:
        writer.start()
        wait_until(lambda: writer.done)
        for tool in itertools.islice(itertools.cycle([with_tar, with_rsync]), COPIES):
            copy, since = new_home(), writer.done
            copy.path.mkdir(mode=0o700)
            tool(vault.path, copy.path)
            copies.append((copy, since))
    assert writer.done > copies[0][1], "nothing was written during the copies"

    for copy, since in copies:
        if chance.random() < 0.5:
            copy.run("unlock", secret=PASSWORD)
        else:
            shutil.rmtree(copy.path / "device")
            copy.run("recover", secret=vault.recovery_key, new=NEW)
        expect_a_whole_state(copy, since)
        copy.kill_agent()
        shutil.rmtree(copy.path)
    record_property("tally", {"throttled copies": len(copies)})


def follow_advice(home, password):
    """Runs the command that each refusal names, until the vault gives its data."""
    words = ["get", "mail"]
    for _ in range(3):
        secrets = {"unlock": {"secret": password}, "recover": {"secret": home.recovery_key, "new": password}}
        result = home.run(*words, **secrets.get(words[0], {}), status=None)
        if result.returncode == 0:
            return
        words = re.search(r"`mortise ([^`]+)`", result.stderr.decode())[1].split()
    pytest.fail(f"The advice leads nowhere: {result.stderr}")


@pytest.mark.parametrize("tool", [["rsync", "-a"], ["rsync", "-a", "--delete"], ["cp", "-a"]], ids=" ".join)
@pytest.mark.parametrize("folders", [["vaults"], ["vaults", "device"]], ids="+".join)
@pytest.mark.parametrize("since", ["writes", "passwd"])
def test_rule_28_a_copy_that_is_put_back_under_the_agent_loses_no_later_write(vault, tool, folders, since):
    vault.run("put", "mail", input=b"in the copy")
    vault.run("doc", "put", "scan", input=b"in the copy")
    (saved := vault.scratch / "saved").mkdir()
    subprocess.run(["cp", "-a", *(vault.path / folder for folder in folders), saved], check=True)
    vault.run("put", "mail", input=b"after the copy")
    vault.run("doc", "put", "scan", input=b"after the copy")
    if since == "passwd":
        vault.run("passwd", secret=PASSWORD, new=NEW)
    agent = vault.agent_pid()

    subprocess.run([*tool, *(saved / folder for folder in folders), vault.path], check=True)
    follow_advice(vault, PASSWORD)
    assert (vault.get("mail"), get(vault, "scan")) == (b"in the copy", b"in the copy")
    vault.run("put", "bank", input=b"acknowledged")
    vault.run("doc", "put", "deed", input=b"acknowledged")
    assert vault.agent_pid() == agent

    vault.kill_agent()
    reopen(vault)
    assert (vault.get("bank"), get(vault, "deed")) == (b"acknowledged", b"acknowledged")
    vault.run("doctor")


def test_rule_28_the_database_alone_has_every_record(vault, new_home):
    for number in range(20):
        vault.run("put", f"record{number}", input=b"value")
    copy = new_home()
    copy.database.parent.mkdir(mode=0o700, parents=True)
    for folder in copy.database.parents[1:3]:
        folder.chmod(0o700)
    shutil.copy(vault.database, copy.database)
    assert "mortise recover" in copy.fails("unavailable", "unlock", secret=PASSWORD)["hint"]
    copy.run("recover", secret=vault.recovery_key, new=NEW)
    assert len(copy.json("ls")["names"]) == 20
