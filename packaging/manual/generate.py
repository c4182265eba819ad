"""Writes the man pages and completions of the built programs: generate.py PROGRAMS OUTPUT

OUTPUT is laid out like /usr/share.
"""

import sys
from pathlib import Path

import completion
import roff
from command_table import Program

TEMPLATES = Path(__file__).parent / "templates"


def fill(template: str, output: Path, **parts: str) -> None:
    text = (TEMPLATES / template).read_text(encoding="utf-8")
    for name, part in parts.items():
        text = text.replace(f"@{name}@", part)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")


def main(programs: Path, share: Path) -> None:
    for name in ("mortise", "mortise-authority"):
        program = Program(programs / name)
        sections = {"COMMANDS": roff.commands(program), "OPTIONS": roff.common_options(program)}
        fill(f"{name}.1", share / f"man/man1/{name}.1", VERSION=program.version, **sections)
        for template, path, table in [
            ("completion.bash", f"bash-completion/completions/{name}", completion.bash),
            ("completion.zsh", f"zsh/site-functions/_{name}", completion.zsh),
            ("completion.fish", f"fish/vendor_completions.d/{name}.fish", completion.fish),
        ]:
            # Only the command has a vault whose names can be offered.
            names = (TEMPLATES / template).with_stem("names").read_text(encoding="utf-8") if name == "mortise" else ""
            valued = completion.valued_options(program)
            fill(template, share / path, NAME=name, NAMES=names, VALUED=valued, TABLE=table(program))
    for page in ("libmortise.3", "mortise-desktop.1", "mortised.8", "pam_mortise.8"):
        fill(page, share / f"man/man{page[-1]}" / page, VERSION=program.version)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
