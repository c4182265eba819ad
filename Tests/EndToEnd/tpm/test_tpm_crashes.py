"""The agent or the chip is killed around a command to the chip. `make test-faults` does it more often."""

import collections
import random
import threading

import pytest

from EndToEnd.faults.fault_sweep import IS_WHOLE, SEED
from EndToEnd.support.harness import PASSWORD, PIN, finish, wait_until

pytestmark = pytest.mark.slow

KILLS = 160 if IS_WHOLE else 16


class Life:
    """Knows what the vault must be. Each operation returns its command, and the indices that it then needs."""

    def __init__(self, home):
        self.home, self.key, self.pin = home, home.recovery_key, PIN

    def start(self, *words, **options):
        return self.home.start(*words, "--with", "recovery", secret=self.key, **options)

    def check(self, *pins):
        """Expects a current vault that opens with one of these PINs."""
        status = self.home.json("status")
        assert status["reason"] is None and status["state"] in ("locked", "unlocked")
        for pin in pins:
            if self.home.run("unlock", "--with", "pin", secret=pin, status=None).returncode == 0:
                self.pin = pin
                assert self.home.get("mail") == b"hunter2"
                return 2
        pytest.fail("no PIN opens the vault")

    def enrol(self, turn):
        new = f"{turn:06}"
        return self.start("factor", "add", "pin", new=new), lambda done: self.check(new, *[] if done else [self.pin])

    def rotate(self, turn):
        return self.start("rotate"), lambda done: self.check(self.pin)

    def unlock(self, turn):
        self.home.run("agent", "stop")
        self.home.run("lock")
        return self.home.start("unlock", "--with", "pin", secret=self.pin), lambda done: self.check(self.pin)

    def provision(self, turn):
        self.home.run("destroy", "--yes", status=None)

        def check(done):
            if not done and self.home.state() == "unenrolled":
                return 0
            assert b"older copy" not in self.home.run("unlock", secret=PASSWORD).stderr
            return 1

        return self.home.start("init", "--policy", self.home.policy(), new=PASSWORD), check


OPERATIONS = [Life.enrol, Life.rotate, Life.unlock, Life.provision]


@pytest.mark.parametrize("victim", ["agent", "chip"])
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.__name__)
def test_a_kill_gives_no_false_rollback_no_lost_vault_and_no_leak(bound, chip, tap, operation, victim):
    life, chance = Life(bound), random.Random(f"{SEED} {operation.__name__} {victim}")

    def run(turn, fatal_command=None, pause=None):
        """Kills at that command: before the chip has it, or `pause` seconds after it has answered."""
        ready, killing, seen, timers = threading.Event(), threading.Lock(), [], []

        def kill():
            with killing:
                bound.kill_agent() if victim == "agent" else chip.stop()

        def meddle(command):
            ready.wait()
            seen.append(command)
            if len(seen) == fatal_command and pause is None:
                kill()
            response = chip.exchange(command)
            if len(seen) == fatal_command and pause == 0:
                kill()
                return b""
            if len(seen) == fatal_command and pause:
                timers.append(threading.Timer(pause, kill))
                timers[0].start()
            return response

        process, check = operation(life, turn)
        tap.meddle = meddle
        ready.set()
        result = finish(process)
        for timer in timers:
            timer.join()
        with killing:
            tap.meddle = chip.exchange
        return result, check, len(seen)

    result, check, commands = run(0)
    assert result.returncode == 0 and check(True)

    outcomes, turn = collections.Counter(), 0
    while outcomes.total() < max(2, KILLS // (2 * len(OPERATIONS))):
        turn += 1
        fatal_command = chance.randint(1, commands)
        result, check, seen = run(turn, fatal_command, chance.choice([None, 0, chance.uniform(0, 0.004)]))
        assert result.returncode in (0, 7), result
        if chip.process.poll() is not None:
            chip.start()
        if seen >= fatal_command:
            outcomes["acknowledged" if result.returncode == 0 else "cut short"] += 1
        needed = check(result.returncode == 0)
        # An agent that has had no occasion to use the chip again clears up when it starts.
        bound.run("agent", "stop")
        assert bound.json("status")["reason"] is None
        wait_until(lambda needed=needed: (len(chip.indices), chip.loaded) == (needed, []))

    print(dict(outcomes))
    assert chip.lockout_counter == 0
