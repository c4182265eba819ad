"""The part of a man page that describes the commands."""

import itertools
import re

from command_table import Command, Option, Program


def commands(program: Program) -> str:
    lines = []
    for heading, group in itertools.groupby(program.commands, lambda command: command.heading):
        lines.append(f".SH {heading.upper() or 'COMMANDS'}")
        for command in group:
            lines += _command(program, command)
    return "\n".join(lines)


def common_options(program: Program) -> str:
    return "\n".join(_options(program.common_options))


def _command(program: Program, command: Command) -> list[str]:
    lines = [f'.SS "{_escape(command.synopsis)}"', _prose(command.summary + ".")]
    for paragraph in command.paragraphs:
        lines += _verbatim(paragraph.splitlines()) if paragraph.startswith(" ") else [".PP", _prose(paragraph)]
    lines += _options(program.own_options(command))
    if command.examples:
        lines += [".PP", "Examples:", *_verbatim([f"  {line}" for line in command.examples])]
    return lines


def _options(options: list[Option]) -> list[str]:
    lines = []
    for option in options:
        value = rf" \fI{_escape(option.value)}\fR" if option.value else ""
        lines += [".TP", rf"\fB{_escape(option.name)}\fR{value}", _prose(option.summary + ".")]
    return lines


def _verbatim(lines: list[str]) -> list[str]:
    return [".PP", ".EX", *map(_escape, lines), ".EE"]


def _prose(text: str) -> str:
    return re.sub("`([^`]*)`", r"\\fB\1\\fR", _escape(text))


def _escape(text: str) -> str:
    """Left alone, these would be typeset as look-alikes that a shell does not understand."""
    spellings = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha", "…": "..."}
    return re.sub(r"(?m)^\.", r"\\&.", text.translate(str.maketrans(spellings)))
