"""The tables in the completion scripts.

The scripts run the program only to list names with `--if-unlocked`, so Tab never prompts or starts an agent.
"""

from shlex import quote

from command_table import Command, Option, Program

# What can be offered for a value, by the name that help gives it.
KINDS = {"FILE": "file", "KIND|PATH": "file", "DIR": "folder", "USER": "user"}
# The operands of `mortise` that name something in the vault.
STORED = {"NAME", "PREFIX", "OLD", "NEW"}
# The commands that also take the name of something that was removed.
FOR_REMOVED = {"history", "undo", "purge"}
NAME_KINDS = ["records", "records+deleted", "documents", "documents+deleted"]
ZSH_ACTIONS = {"file": "_files", "folder": "_files -/", "user": "_users", "text": "( )"}
ZSH_ACTIONS |= {kind: f"{{_mortise_names {kind}}}" for kind in NAME_KINDS}
FISH_FLAGS = {
    "file": "-F",
    "folder": "-f -a '(__fish_complete_directories)'",
    "user": "-f -a '(__fish_complete_users)'",
    "text": "-f",
}
FISH_FLAGS |= {kind: f"-f -a '(__mortise_names {kind})'" for kind in NAME_KINDS}


def _kind(value: str) -> str:
    """A kind from KINDS, "text" where nothing can be offered, or the choices themselves: "get|store|erase"."""
    return value if value.islower() else KINDS.get(value.strip("[]"), "text")


def _operands(program: Program, command: Command) -> list[str]:
    """The command's operands, with one of NAME_KINDS in place of each that names something in the vault."""
    kind = "documents" if command.words[0] == "doc" else "records"
    if command.words[-1] in FOR_REMOVED:
        kind += "+deleted"
    return [kind if program.name == "mortise" and name.strip("[]") in STORED else name for name in command.operands]


def valued_options(program: Program) -> str:
    return " ".join(option.name for option in program.options if option.value)


def bash(program: Program) -> str:
    def table(name: str, entries: dict[str, list[str]]) -> str:
        rows = "".join(f"        [{quote(key)}]={quote(' '.join(words))}\n" for key, words in entries.items())
        return f"    local -A {name}=(\n{rows}    )"

    def key(name: str) -> str:
        return f"{program.name} {name}".strip()

    commands = {key(command.name): command for command in program.commands}
    options = {name: [option.name for option in program.own_options(command)] for name, command in commands.items()}
    operands = {name: list(map(_kind, _operands(program, command))) for name, command in commands.items()}
    return "\n".join(
        [
            table("menus", {key(start): list(menu) for start, menu in program.menus.items()}),
            table("options", options),
            table("operands", operands),
            table("values", {option.name: [_kind(option.value)] for option in program.options if option.value}),
            table("children", {name: ["program"] for name, command in commands.items() if command.starts_child}),
            f"    local common={quote(' '.join(option.name for option in program.common_options))}",
        ]
    )


def zsh(program: Program) -> str:
    def value(name: str) -> str:
        kind = _kind(name)
        action = ZSH_ACTIONS.get(kind) or f"({kind.replace('|', ' ')})"
        return ":" + name.replace(":", r"\:") + ":" + action

    def option(option: Option) -> str:
        repeat = "*" if option.summary.endswith("may be repeated") else ""
        summary = "[" + option.summary.replace("]", r"\]") + "]"
        return repeat + option.name + ("=" + summary + value(option.value) if option.value else summary)

    def arm(name: str, specs: list[str], first: str = "") -> str:
        specs = [*map(option, program.common_options), *[":command: " for _ in name.split()], *specs]
        pattern = quote(f"{name} ") + "*" if name else "''"
        return f"{pattern})\n{first}    _arguments -S {' '.join(map(quote, specs))}\n    ;;"

    arms = []
    # The first pattern that fits wins, so `vaults assign` goes before `vaults`.
    for command in sorted(program.commands, key=lambda command: -len(command.words)):
        specs = [*map(option, program.own_options(command)), *map(value, _operands(program, command))]
        if below := program.menus.get(command.name):
            specs.append(f":command:({' '.join(below)})")
        child = "    (( dashes )) && { shift dashes words; (( CURRENT -= dashes )); _normal; return }\n"
        arms.append(arm(command.name, specs, child if command.starts_child else ""))
    for start, menu in program.menus.items():
        entries = " ".join(quote(f"{word}:{summary}") for word, summary in menu.items())
        arms.append(arm(start, [":command:{_describe command menu}"], f"    menu=({entries})\n"))
    return "\n".join(arms)


def fish(program: Program) -> str:
    def line(condition: str, flags: str) -> str:
        return f"complete -c {program.name} -n {quote(f'__{program.name}_{condition}'.strip())} {flags}"

    def value(name: str) -> str:
        kind = _kind(name)
        return FISH_FLAGS.get(kind) or f"-f -a {quote(kind.replace('|', ' '))}"

    def option(option: Option) -> str:
        form = "-l" if option.name.startswith("--") else "-s"
        flags = f"{form} {option.name.lstrip('-')} -d {quote(option.summary)}"
        return f"{flags} -r {value(option.value)}" if option.value else flags

    lines = [line("in", option(each)) for each in program.common_options]
    for start, menu in program.menus.items():
        lines += [line(f"at 0 {start}", f"-a {word} -d {quote(summary)}") for word, summary in menu.items()]
    for command in program.commands:
        lines += [line(f"in {command.name}", option(each)) for each in program.own_options(command)]
        for index, name in enumerate(_operands(program, command)):
            lines.append(line(f"at {index} {command.name}", value(name)))
        if command.starts_child:
            lines.append(line(f"in {command.name}", f"-a '(__{program.name}_child)'"))
    return "\n".join(lines)
