"""Takes one operation through a fault at each call that changes a file, and judges what is left.

With MORTISE_FAULTS=all every point is tried, and otherwise a few. MORTISE_SEED picks those, and each point's faults.
"""

import collections
import os
import random
import re
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from EndToEnd.faults.fault_stages import key_id
from EndToEnd.faults.faulty_disk import FULL_DISK, KILL, LASTING, PASSING, SHORT

IS_WHOLE = os.environ.get("MORTISE_FAULTS") == "all"
SEED = os.environ.get("MORTISE_SEED", "1")

NAMES_THE_CAUSE = re.compile(r"\bdisk\b|No space left|Input/output error|Read-only file system")
DENIES_A_CHANGE = re.compile(r"Nothing was changed|was not made|left as it is|stays as it was")
# A change stands even if the anchor cannot follow it. `doctor` says so until the next change or start.
UNANCHORED = "The device key has not recorded the last change"


def some(chance, items, count):
    return items if IS_WHOLE else chance.sample(items, min(count, len(items)))


def is_repeat(calls, point):
    """A new database is written page by page before it takes its name. Two of those writes stand for the rest."""
    call, name = calls[point]
    return call == "write" and name in ("vault.db.new", "unfinished.db") and calls[:point][-2:] == [(call, name)] * 2


@dataclass
class Operation:
    command: Callable
    # How it ends when the disk is sound.
    status: int = 0
    is_unlocked: bool = True
    # Ways and their secrets. Which is the first to work tells before from after.
    secrets: Sequence = ()
    # Gives the states in which it may stop by design, from those before and after.
    between: Callable = lambda before, after: []
    # Whether the next unlock rotates, as looking at the vault then does.
    is_rotation_due: bool = False
    # Gives what else tells before from after, once the vault has been looked at.
    more_facts: Callable = dict
    # The statuses with which it reports a failing disk.
    failures: Sequence = (1, 7)
    # Whether each write of a new database is made to fail, and not only the first two in a row.
    fails_every_write: bool = False
    # Whether the same command must finish the job from each of the states `between`.
    is_resumable: bool = False


def differences(seen, expected):
    facts = [fact for fact in seen | expected if seen.get(fact) != expected.get(fact)]
    return {fact: repr(seen.get(fact))[:200] for fact in facts}


class Sweep:
    """`findings` says what went wrong, `counts` what was tried, and `calls` what the agent does with no fault."""

    def __init__(self, stage, operation, name):
        self.stage, self.operation, self.chance = stage, operation, random.Random(f"{SEED} {name}")
        self.counts, self.findings = collections.Counter(), []
        self.calls, self._points, self._cuts = [], [], []
        # What a restart has shown of each image, and the belongings that go with each state.
        self._seen, self._belongings = {}, []
        for home in stage.homes:
            home.kill_agent(signal.SIGTERM)
        self._start, stage.key_id = stage.image(), next(filter(None, map(key_id, stage.homes)), None)

    def rehearse(self):
        """Runs it with no fault, to learn its calls, what a power cut could leave at each, and how it should end."""
        stage = self.stage

        def note_cuts(cuts, point):
            assert not stage.disk.has_changed_unasked(), f"a call after {self.calls[:point][-1:]} escaped the library"
            images = stage.disk.after_power_cuts(self.chance)
            for loss, image in images.items():
                image = stage.with_outside(image)
                if all(image != other for *_, other in cuts):
                    cuts.append((point, loss, image))
            return cuts

        def note(call, path):
            self.calls.append((call, os.path.basename(path)))
            if not is_repeat(self.calls, len(self.calls) - 1):
                note_cuts(self._cuts, len(self.calls) - 1)
            return 0

        self._set_up()
        with stage.disk.meddling(note):
            self._result = result = stage.perform(self.operation.command)
        assert result.returncode == self.operation.status, result
        last_cuts = note_cuts([], len(self.calls))
        self._points = [
            point
            for point in range(len(self.calls))
            if self.operation.fails_every_write or not is_repeat(self.calls, point)
        ]
        self.counts["fault points"] = len(self._points)

        self._after, self._before = self._learn(stage.image(), result.stdout), self._learn(self._start, b"")
        assert self._before != self._after, "the operation changes nothing that is looked at"
        assert not self._after.get("problems") and isinstance(self._after.get("records", b""), bytes), self._after
        self._between = self.operation.between(self._before, self._after)
        for _, loss, image in last_cuts:
            self._restart(f"a power cut after success that loses {loss}", image, result, [self._after])

    def cut_the_power(self):
        """A cut that loses nothing is also what a kill at that point leaves."""
        for point, loss, image in some(self.chance, self._cuts, 1):
            case = f"a power cut before {point} {self.calls[point]} that loses {loss}"
            self._restart(case, image, self._result, [self._before, self._after, *self._between])

    def fail_the_calls(self):
        trials = [(point, fault) for point in self._points for fault in self._faults(*self.calls[point])]
        for point, fault in some(self.chance, trials, 1):
            self._try(point, fault)

    def fill_the_disk_in_the_last_writes_before(self, last_call, count):
        """The first write that a full disk strikes is cut short."""
        end = [call for call, _ in self.calls].index(last_call)
        writes = [point for point in range(end) if self.calls[point] == ("write", "vault.db")]
        assert len(writes) >= count, self.calls
        for point in writes[-count:]:
            self._try(point, FULL_DISK)

    def _faults(self, call, name):
        """Every call fails in some way. A sync decides what lasts, and one of the log is a commit, so they get more."""
        passing, lasting = ([fault for fault in sort if fault.can_strike(call)] for sort in (PASSING, LASTING))
        if call != "sync":
            return [self.chance.choice(passing + lasting)]
        return [KILL, *(passing + lasting if name == "vault.db" else [self.chance.choice(passing + lasting)])]

    def _set_up(self):
        self.stage.boot(self._start)
        self.stage.disk.follow()
        self.stage.wake()
        if self.operation.is_unlocked:
            self.stage.prove("unlock")

    def _look(self, printed):
        seen = self.stage.look(printed, self.operation.secrets) | self.operation.more_facts()
        return seen | {"has its first key": None} if self.operation.is_rotation_due else seen

    def _learn(self, image, printed):
        self.stage.boot(image)
        state = self._seen[hash((frozenset(image.items()), printed))] = self._look(printed)
        self._belongings.append((state, self.stage.belongings()))
        return state

    def _expect(self, case, seen, allowed):
        if seen not in allowed:
            nearest = min(allowed, key=lambda state: len(differences(seen, state)))
            which = "before" if nearest == self._before else "after" if nearest == self._after else "between"
            self.findings.append(f"{case}: it differs from the state {which} in {differences(seen, nearest)}")

    def _restart(self, case, image, result, allowed):
        key = hash((frozenset(image.items()), result.stdout))
        if key not in self._seen:
            self.counts["restarts"] += 1
            self.stage.boot(image)
            self._seen[key] = self._look(result.stdout)
            self._expect_no_litter(case, self._seen[key])
            if self.operation.is_resumable and self._seen[key] in self._between:
                self._resume(case)
        self._expect(case, self._seen[key], allowed)

    def _expect_no_litter(self, case, seen):
        for expected in [belongings for state, belongings in self._belongings if state == seen]:
            # An agent clears up in the background as it starts.
            for _ in range(100):
                if (found := self.stage.belongings()) == expected:
                    break
                time.sleep(0.005)
            else:
                self.findings.append(f"{case}: it keeps {found - expected}, and lacks {expected - found}")

    def _try(self, point, fault):
        stage, calls = self.stage, []

        def strike(call, path):
            calls.append((call, os.path.basename(path)))
            return fault.answer(call, is_first=len(calls) == point + 1) if len(calls) > point else 0

        self._set_up()
        agents = stage.agents()
        with stage.disk.meddling(strike):
            result = stage.perform(self.operation.command)
        if len(calls) <= point:
            # How many pages a change takes can depend on its random bytes.
            return
        self.counts["kills" if fault is KILL else "failed calls"] += 1
        case = f"{fault.name} at {point} {calls[point]}, exit {result.returncode} {result.stderr[-200:]}"
        if fault is not KILL and stage.agents() != agents:
            self.findings.append(f"{case}: the agent died")
        allowed = self._promised_by(result, fault, case)

        # The sweep of power cuts has had what a kill leaves.
        images = {} if fault is KILL else {"a restart": stage.with_outside(stage.disk.as_it_is())}
        seen = self._look(result.stdout)
        if fault is not KILL and "problems" in seen:
            seen["problems"] = [problem for problem in seen["problems"] if not problem.startswith(UNANCHORED)]
        if b"may yet show" in result.stderr and "has its first key" in seen:
            # That is read from the files, and so as a restart would find it. The restarts below judge it.
            guesses = (seen | {"has its first key": state.get("has its first key")} for state in allowed)
            seen = next((guess for guess in guesses if guess in allowed), seen)
        self._expect(f"{case}, then use", seen, allowed)
        # A write that fails leaves less behind than its sync does, so this is left to that.
        if calls[point][0] != "write":
            # The agent may have acted on something that it can read, but that is not yet on the disk.
            images["use and a power cut"] = stage.with_outside(stage.disk.as_synced())
            if seen == self._before:
                self._repeat(case)
        for name, image in images.items():
            self._restart(f"{case}, then {name}", image, result, allowed)

    def _promised_by(self, result, fault, case):
        """The states that would make what the command said true."""
        said = result.stderr.decode()
        # An unlock succeeds even so, since the old state still works.
        if result.returncode == 0 and "was not stored" in said and NAMES_THE_CAUSE.search(said):
            return [self._before, *[self._after] * ("may yet show" in said)]
        if result.returncode == self.operation.status and (
            result.returncode == 0 or said == self._result.stderr.decode()
        ):
            return [self._after]
        if fault.error == SHORT:
            self.findings.append(f"{case}: a short write is no failure")
        elif fault is not KILL and not (result.returncode in self.operation.failures and NAMES_THE_CAUSE.search(said)):
            self.findings.append(f"{case}: that is not the cause")
        if DENIES_A_CHANGE.search(said):
            # A job that is half done is a change.
            return [self._before, *self._between * (not self.operation.is_resumable)]
        return [self._before, *self._between, self._after]

    def _repeat(self, case):
        again = self.stage.perform(self.operation.command)
        if again.returncode != self.operation.status:
            return self.findings.append(f"{case}: a second try gives {again.returncode} {again.stderr}")
        image = self.stage.with_outside(self.stage.disk.as_synced())
        self._restart(f"{case}, then a second try and a power cut", image, again, [self._after])

    def _resume(self, case):
        self.counts["resumptions"] += 1
        again = self.stage.perform(self.operation.command)
        if again.returncode != self.operation.status:
            return self.findings.append(f"{case}: a second try gives {again.returncode} {again.stderr}")
        self._expect(f"{case}, then a second try", self._look(again.stdout), [self._after])
