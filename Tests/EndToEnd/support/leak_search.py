"""Looks for secrets where none may be left: in files, and in a process's memory."""

import os
from pathlib import Path

from EndToEnd.support.harness import wait_until

# Swift keeps a string of up to 15 bytes inline, where a wiping allocator never sees it, so both sizes are tried.
SIZES = {
    "short": {
        "name": "nQ7zvKw2x",
        "field": "fJ4qmZy8t",
        "value": "vX9kpWd3r",
        "missing name": "mB6hjYc5s",
        "password": "pG2wzRn7k",
        "new password": "qT8dxLv4m",
        "wrong password": "wH5cfNz9j",
        "PIN": "739182645",
        "key PIN": "kD3rbSq6y",
    },
    "long": {
        "name": "nQ7zvKw2x-Ue4iTb0aLm9-record-Zr5oCy1g",
        "field": "fJ4qmZy8t-Ao6sVn3eHk2-field-Wd7uPx0b",
        "value": "vX9kpWd3r-Ig1lFa8oMc5-" * 5000,
        "missing name": "mB6hjYc5s-Ek0tQw7uDz4-nothing-Ov2nRa9f",
        "password": "pG2wzRn7k-Yb5mJe1iXs8-first-Cu3hLo6d",
        "new password": "qT8dxLv4m-Ni9gKr2aBw6-second-Ef0yMz7p",
        "wrong password": "wH5cfNz9j-Sa3vGo8eTq1-neither-Ul4bIk2x",
        "PIN": "73918264550928371646152839470817",
        "key PIN": "kD3rbSq6y-Ro7jZu0iPf5-token-Ha8wEm1c",
    },
}


def found(secrets, places):
    """Which secrets are where. Either end counts, since freeing a block overwrites only the start of it."""
    return {
        f"{name} in {place}"
        for name, secret in secrets.items()
        for place, contents in places.items()
        if any(part in contents for part in {secret[:14], secret[-14:]})
    }


def memory(pid):
    """Every readable mapping, once no request is being served."""
    wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) == 1)
    mappings = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, permissions, _, _, _, *name = line.split(maxsplit=5)
            # The kernel's own pages cannot be read this way.
            if permissions.startswith("r") and not line.endswith(("[vvar]", "[vvar_vclock]", "[vsyscall]")):
                start, end = (int(address, 16) for address in addresses.split("-"))
                mappings[" ".join([addresses, *name])] = os.pread(file.fileno(), end - start, start)
    return mappings
