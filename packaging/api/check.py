"""Compares the libraries' public API with docs/api.txt, and with the last release's.

It exits 1 if callers would break, and 2 for additions.
"""

import argparse
import re
import sys
from pathlib import Path

from listing import Entry, built, parsed, written


def harm(added: Entry, promised: set[Entry], present: set[Entry]) -> str | None:
    """How a new entry breaks code that compiled before, if it does."""
    before = [entry.text for entry in promised if entry.scope == added.scope]
    if added.text.startswith("case ") and before and not any("@nonexhaustive" in text for text in before):
        return "a new case, which a caller's switch lacks"
    if added.text.startswith("is ") and any("protocol" in text.split() for text in before):
        return "a new demand on conforming types"
    if added.text.startswith("requires ") and before:
        default = Entry(added.scope, added.text.replace("requires", "default", 1))
        return None if default in present else "a new requirement with no default"
    return None


def differences(promised: set[Entry], present: set[Entry]) -> dict[Entry, str | None]:
    changes = {entry: harm(entry, promised, present) for entry in present - promised}
    return changes | {entry: "removed or changed" for entry in promised - present}


def name_of(entry: Entry) -> str:
    """What a changelog would call it: a type by its name, and a member with its type, as in `Vault.init`."""
    _, *types = entry.scope.split(".")
    member = re.search(r"\b(?:(?:func|var|case|typealias) (\w+)|(init|subscript)\b)", entry.text)
    return ".".join([*types, member[1] or member[2]] if member else types)


def unannounced_breaks(package: Path, present: set[Entry]) -> list[Entry]:
    """What breaks a caller of the last release, and is not named in the changelog's unreleased part."""
    released = parsed((package / "packaging/api/released.txt").read_text())
    unreleased = (package / "CHANGELOG.md").read_text().partition("## Unreleased")[2].partition("\n## ")[0]
    # A name among the new features or the fixes announces no break.
    named = set(re.findall(r"`([\w.]+)`", re.split(r"\n### (?:New|Fixed)", unreleased)[0]))
    # Naming a type that is gone covers its members.
    gone = {entry.scope for entry in released} - {entry.scope for entry in present}
    return sorted(
        entry
        for entry, reason in differences(released, present).items()
        if reason and (entry.scope.partition(".")[2] if entry.scope in gone else name_of(entry)) not in named
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the listing anew, whatever has changed")
    parser.add_argument("--scratch-path", default=".build", help="as it was given to `swift build`, in the package")
    parser.add_argument("package", type=Path, help="a package that `swift build` has built")
    arguments = parser.parse_args()
    package = arguments.package.resolve()
    listing = package / "docs/api.txt"
    promised, present = parsed(listing.read_text()), built(package, package / arguments.scratch_path / "debug")

    changes = differences(promised, present)
    for entry, reason in sorted(changes.items()):
        print(f"{f'BREAKS ({reason})' if reason else 'new'}: {entry.scope}: {entry.text}")

    if arguments.update:
        listing.write_text(written(present))
        return 0
    if any(changes.values()):
        print("This breaks code that uses the listed API. Keep what was there, and add beside it.", file=sys.stderr)
        return 1
    if breaks := unannounced_breaks(package, present):
        for entry in breaks:
            print(f"BREAKS the last release: {entry.scope}: {entry.text}")
        print("Put it back, or name it in CHANGELOG.md with the step that an upgrade takes.", file=sys.stderr)
        return 1
    if changes:
        print("The API has grown. If that is to be promised for good, run `make api` and commit.", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
