"""A program's table of commands, read back from the help that it prints from that table.

This way no program needs a command or a flag, promised for good, that only its own build would use.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# A line of two columns, as `Table.text` lays it out.
ROW = re.compile(r"  (\S.*?)  +(\S.*)")
CHILD = " -- CMD…"


@dataclass(frozen=True)
class Option:
    name: str
    # What help calls its value. Empty if it takes none.
    value: str
    summary: str


@dataclass(frozen=True)
class Command:
    heading: str
    synopsis: str
    words: list[str]
    operands: list[str]
    summary: str
    paragraphs: list[str]
    options: list[Option]
    examples: list[str]

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def starts_child(self) -> bool:
        return self.synopsis.endswith(CHILD)


class Program:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.name, self.version = self._run("--version").split()
        self.commands: list[Command] = []
        for block in self._run("--help").split("\n\n"):
            lines = block.splitlines()
            heading = lines.pop(0)[:-1] if lines[0].endswith(":") else ""
            if heading != "Examples" and lines[0].startswith("  "):
                self.commands += [self._command(heading, *_columns(line)) for line in lines]
        if not self.commands:
            raise ValueError(f"The help of {self.name} lists no command.")

    @property
    def options(self) -> list[Option]:
        return list(dict.fromkeys(option for command in self.commands for option in command.options))

    @property
    def common_options(self) -> list[Option]:
        """Those that every command takes, which people also put ahead of it."""
        shared = [option for option in self.options if all(option in command.options for command in self.commands)]
        return [*shared, Option("--help", "", "Show help"), Option("--version", "", "Show the version")]

    def own_options(self, command: Command) -> list[Option]:
        return [option for option in command.options if option not in self.common_options]

    @property
    def menus(self) -> dict[str, dict[str, str]]:
        """For no word, and for each that is only the start of a command: the words that may follow, described."""
        menus = {"": {"help": "Show help"}}
        for command in self.commands:
            *family, last = command.words
            menu = menus.setdefault(" ".join(family), {})
            menu[last] = command.summary
            if family:
                menus[""][family[0]] = ", ".join(menu)
        return menus

    def _command(self, heading: str, synopsis: str, summary: str) -> Command:
        parts = synopsis.removesuffix(CHILD).split()
        words = [part for part in parts if re.fullmatch("[a-z-]+", part)]
        _usage, _summary, *blocks = self._run("help", *words).rstrip("\n").split("\n\n")
        paragraphs, options, examples = [], [], []
        for block in blocks:
            first, *lines = block.splitlines()
            if first == "Options:":
                for usage, meaning in map(_columns, lines):
                    name, _, value = usage.partition(" ")
                    options.append(Option(name, value, meaning))
            elif first == "Examples:":
                examples = [line.strip() for line in lines]
            else:
                paragraphs.append(block)
        return Command(heading, synopsis, words, parts[len(words) :], summary, paragraphs, options, examples)

    def _run(self, *arguments: str) -> str:
        return subprocess.check_output([self._path, *arguments], encoding="utf-8")


def _columns(line: str) -> tuple[str, str]:
    row = ROW.fullmatch(line)
    if not row:
        raise ValueError(f"This line of help should have two columns: {line!r}")
    return row[1], row[2]
