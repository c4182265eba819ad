"""Compares the libraries' public API with docs/api.txt. It exits 1 if callers would break, and 2 for additions."""

import argparse
import sys
from pathlib import Path

from listing import Entry, built, parsed, written


def harm(added: Entry, promised: set[Entry], present: set[Entry]) -> str | None:
    """How a new entry breaks code that compiled before, if it does."""
    before = [entry.text for entry in promised if entry.scope == added.scope]
    if added.text.startswith("case ") and before:
        return "a new case, which a caller's switch lacks"
    if added.text.startswith("is ") and any("protocol" in text.split() for text in before):
        return "a new demand on conforming types"
    if added.text.startswith("requires ") and before:
        default = Entry(added.scope, added.text.replace("requires", "default", 1))
        return None if default in present else "a new requirement with no default"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the listing anew, whatever has changed")
    parser.add_argument("--scratch-path", default=".build", help="as it was given to `swift build`, in the package")
    parser.add_argument("package", type=Path, help="a package that `swift build` has built")
    arguments = parser.parse_args()
    package = arguments.package.resolve()
    listing = package / "docs/api.txt"
    promised, present = parsed(listing.read_text()), built(package, package / arguments.scratch_path / "debug")

    changes = {entry: harm(entry, promised, present) for entry in present - promised}
    changes |= {entry: "removed or changed" for entry in promised - present}
    for entry, reason in sorted(changes.items()):
        print(f"{f'BREAKS ({reason})' if reason else 'new'}: {entry.scope}: {entry.text}")

    if arguments.update:
        listing.write_text(written(present))
        return 0
    if any(changes.values()):
        print("This breaks code that uses the released API. Keep what was there, and add beside it.", file=sys.stderr)
        return 1
    if changes:
        print("The API has grown. If that is to be promised for good, run `make api` and commit.", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
