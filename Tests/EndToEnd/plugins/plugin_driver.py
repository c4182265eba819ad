"""Installs a bundled plugin, and speaks to one directly where a test must see or time what `mortise` hides."""

import base64
import subprocess
from dataclasses import dataclass, field

from EndToEnd.plugins import plugin_rig
from EndToEnd.plugins.plugin_rig import encoded
from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE


def install(home, kind):
    return plugin_rig.install(home, RELEASE / f"mortise-factor-{kind}", kind)


def flags(options):
    return [word for key, value in options.items() for word in ("--option", f"{key}={value}")]


def add(home, kind, answers=None, status=0, **options):
    return home.run("factor", "add", kind, *flags(options), secret=PASSWORD, new=answers, status=status)


def unlock(home, kind, answers=None, status=0):
    """Unlocks a locked vault, checks the state that this leaves, and returns what the person was told."""
    home.run("lock")
    result = home.run("unlock", "--with", kind, secret=answers, status=status)
    assert home.state() == ("unlocked" if status == 0 else "locked")
    return result.stderr.decode()


@dataclass
class Transcript:
    """What a plugin sent: the words in order, and the last value of each."""

    words: list = field(default_factory=list)
    values: dict = field(default_factory=dict)


def begin(home, kind, operation, state=None, python=(), **options):
    process = subprocess.Popen(
        [*python, RELEASE / f"mortise-factor-{kind}", operation],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={name: home.environment[name] for name in ("PATH", "HOME")},
        cwd="/",
        start_new_session=True,
        text=True,
    )
    lines = [f"option {key} {encoded(value)}" for key, value in options.items()]
    lines += [f"state {encoded(state)}"] if state else []
    print("protocol 1", *lines, "go", sep="\n", file=process.stdin, flush=True)
    return process


def converse(home, kind, operation, answer=None, **arguments):
    """Runs one operation. `answer` is called at each prompt; without it, prompts are cancelled."""
    transcript = Transcript()
    with begin(home, kind, operation, **arguments) as process:
        for line in process.stdout:
            word, _, value = line.strip().rpartition(" ")
            transcript.words.append(word or value)
            if word and operation != "describe":
                transcript.values[word] = base64.b64decode(value)
            if word.startswith("ask"):
                print(f"answer {encoded(answer())}" if answer else "cancel", file=process.stdin, flush=True)
        assert process.wait(PATIENCE) == 0
    return transcript
