"""What a stage's look leaves out, for the sweeps of operations that change it. Each needs an unlocked vault."""

import json
import re

from EndToEnd.faults.fault_apps import secrets_of_apps
from EndToEnd.faults.fault_stages import outcome


def listed(home, member, *words):
    """The list that a command prints. A failure stands in for it, since that too is a state to be judged."""
    printed = outcome(home.run(*words, "--json", status=None))
    return json.loads(printed)[member] if isinstance(printed, bytes) else [{"name": repr(printed)}]


def history(home, *names, command=()):
    """The former versions of these names, without their times, which differ from one run to the next."""

    def versions(name):
        return [
            (each.get("change", each), outcome(home.run(*command, "get", name, "--previous", str(number), status=None)))
            for number, each in enumerate(listed(home, "versions", *command, "history", name), 1)
        ]

    removed = outcome(home.run(*command, "ls", "--deleted", status=None))
    return {f"removed {command}": removed} | {f"history of {name}": versions(name) for name in names}


def document_history(home, *names):
    return history(home, *names, command=["doc"])


def named_keys(home, known=()):
    """A key that is not among the `known` ones is another in each run, as is a folder's key's name."""

    def describe(key):
        value = outcome(home.run("key", "get", key["name"], status=None))
        return key | {"value": "new" if value not in known and len(value) == 32 else value}

    keys = {"keys": [describe(key) for key in listed(home, "keys", "key", "ls")]}
    keys["removed keys"] = listed(home, "keys", "key", "ls", "--deleted")
    return {fact: re.sub("folder/[0-9a-f]+", "folder/", repr(value)) for fact, value in keys.items()}


def apps(home):
    former = [(each.get("change"), each.get("label", each)) for each in listed(home, "versions", "desktop", "history")]
    return {"apps' secrets": secrets_of_apps(home), "apps' former secrets": former}
