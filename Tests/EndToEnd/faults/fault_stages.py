"""Vaults on a faulty disk, which can be put back as they were, and looked at as their owner would."""

import collections
import contextlib
import json
import os
import re
import sqlite3
import struct

from EndToEnd.faults.faulty_disk import Disk, lay_out, photograph
from EndToEnd.support.harness import Home, wait_until
from Reader import Malformed, copy_of_database

RECOVERY_KEY = re.compile(r"(?:\w{4}[- ]){13}\w{4}")
# Files that mean nothing, and that the next change of their sort replaces.
SCRAPS = re.compile(r"\.new$|/unfinished\.db|/damaged-\d+\.db-wal$|/sync$|/tpm/(?!ledger)|/folders/")


def key_id(home):
    """The ID of the account key, by which alone a rotation shows."""
    for path in home.path.glob("vaults/*/vault.db"):
        with contextlib.suppress(Malformed, sqlite3.DatabaseError), copy_of_database(path.parent) as database:
            return database.execute("SELECT key_id FROM vault").fetchone()


def outcome(result):
    """What a command printed, or how it failed."""
    return result.stdout if result.returncode == 0 else (result.returncode, result.stderr.decode())


class Stage:
    """A personal agent's home. `outside` are the folders of its TPM and its tokens, which lose nothing."""

    def __init__(self, home, library, others=()):
        self.home, self.homes = home, [home, *others]
        self.chip, self.outside = None, []
        # What the vault has before the operation.
        self.recovery_key, self.key_id = None, None
        for each in self.homes:
            each.path.mkdir(mode=0o700, exist_ok=True)
        self.disk = Disk(library, home.scratch / "disk", [each.path for each in self.homes])
        for each in self.homes:
            each.environment |= self.disk.environment

    def close(self):
        self.halt()
        self.disk.close()

    def plug_in(self, chip):
        self.halt()
        self.chip = chip
        self.outside.append(chip.folder / "state")
        self.home.environment["MORTISE_TPM"] = chip.tcti

    def prove(self, *words, **options):
        return self.home.run(*words, "--with", "recovery", secret=self.recovery_key, **options)

    def wake(self):
        """Has the agent running, and done with all that it does unasked. Returns the vault's status."""
        return self.home.json("status")

    def halt(self):
        for home in self.homes:
            home.kill_agent()

    def agents(self):
        return [home.agent_pid() for home in self.homes]

    def perform(self, command):
        return command(self)

    def image(self):
        return photograph(self.disk.folders + self.outside)

    def with_outside(self, image):
        return image | photograph(self.outside)

    def boot(self, image):
        self.halt()
        self.disk.forget()
        if self.chip:
            self.chip.stop()
        lay_out(image, self.disk.folders + self.outside)
        if self.chip:
            self.chip.start()

    def look(self, printed=b"", secrets=()):
        """All that the owner can see. `secrets` are the ways to try, each with a secret or None."""
        return self._look(self.home, self.wake(), printed, secrets)

    def belongings(self):
        """The files, with their random names masked, and how many indices the TPM holds."""
        # It opens none, since the agent may be clearing them away.
        paths = [f"{folder}/{name}" for top in self.disk.folders for folder, _, names in os.walk(top) for name in names]
        files = collections.Counter(
            re.sub("^.*?/(?=home)|[0-9a-f]{32,}", "", path) for path in paths if not SCRAPS.search(path)
        )
        if self.chip:
            list_indices = struct.pack(">HIIIII", 0x8001, 22, 0x17A, 1, 0x01000000, 64)
            files["NV indices"] = int.from_bytes(self.chip.exchange(list_indices)[15:19])
        return +files

    def _look(self, home, status, printed, secrets):
        seen = {"state": status["state"].replace("unlocked", "locked"), "reason": status["reason"]}
        if status["state"] in ("unenrolled", "unavailable", "stale"):
            return seen
        facts = ("kind", "label", "state", "triesLeft", "login")
        seen["factors"] = sorted([factor[fact] for fact in facts] for factor in status["factors"])
        seen["device key"], seen["has its first key"] = status["deviceKey"], key_id(home) == self.key_id
        seen["policy"] = outcome(home.run("policy", "show", status=None))
        keys = dict(zip(["printed"], RECOVERY_KEY.findall(printed.decode()), strict=False)) | {
            "first": self.recovery_key
        }
        for name, key in keys.items():
            if key and home.run("unlock", "--with", "recovery", secret=key, status=None).returncode == 0:
                seen["opened by"] = name
                seen["records"] = outcome(home.run("export", "--with", "recovery", secret=key, status=None))
                break
        seen["documents"] = listing = outcome(home.run("doc", "ls", "--json", status=None))
        for document in json.loads(listing)["documents"] if isinstance(listing, bytes) else []:
            seen[f"document {document['name']}"] = outcome(home.run("doc", "get", document["name"], status=None))
        findings = home.json("doctor", status=None)["findings"]
        seen["problems"] = [finding["message"] for finding in findings if finding["level"] == "problem"]
        works = (
            each
            for each in secrets
            if home.run("unlock", "--with", each[0], secret=each[1], status=None).returncode == 0
        )
        return seen | {"first secret that works": next(works, None)}


class ManagedStage(Stage):
    """Its authority can be reached only by the command under test, so that no check-in of the agent's own gets in."""

    def __init__(self, laptop, library):
        super().__init__(laptop, library)
        # The agent tries to check in again within seconds, so that is let through only where it is the operation.
        self.network, self.refused = laptop.network, {"check-in"}

    def wake(self):
        self.network.disconnect()
        is_running, asked = self.home.agent_pid(), len(self.network.endpoints)
        status = super().wake()
        if status["state"] in ("locked", "stale") and not is_running:
            wait_until(lambda: len(self.network.endpoints) > asked)
        return status

    def perform(self, command):
        forward = self.network.forward
        self.network.meddle = lambda endpoint, body: None if endpoint in self.refused else forward(endpoint, body)
        try:
            return command(self)
        finally:
            self.network.disconnect()


class Insider(Home):
    """Root on a machine with a system agent, with a personal agent as well."""

    def __init__(self, home, machine):
        self.__dict__ |= home.__dict__
        self.machine = machine

    def command(self, *arguments, **secrets):
        words = super().command(*arguments, **secrets)
        return self.machine.inside(*words) if arguments[0] == "adopt" else words


class SystemStage(Stage):
    """`home` is root's view of a system agent, and `personal` that of its own agent."""

    def __init__(self, machine, personal, library):
        self.machine, self.personal = machine, Insider(personal, machine)
        super().__init__(machine.home, library, [self.personal])
        (machine.folder / "run/mortise").mkdir()
        (machine.folder / "run/mortise/agent.sock").symlink_to(machine.socket)

    def wake(self):
        if not self.home.agent_pid():
            self.machine.stop_agent()
            self.machine.start_agent()
        return super().wake()

    def halt(self):
        self.machine.stop_agent()
        super().halt()

    def agents(self):
        # `adopt` stops the personal one.
        return [self.home.agent_pid()]

    def look(self, printed=b"", secrets=()):
        personal = self._look(self.personal, self.personal.json("status"), printed, secrets)
        return super().look(printed, secrets) | {f"personal {fact}": value for fact, value in personal.items()}
