"""Lists what a package's libraries make public, from the modules of its debug build."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

# The compiler adds these by itself, and not every version alike.
IMPLICIT = {"BitwiseCopyable", "Copyable", "Escapable", "SendableMetatype"}
TYPES = {"swift.class", "swift.enum", "swift.protocol", "swift.struct"}
# This library re-exports all the modules below it, and answers for their symbols.
UMBRELLA = "MortiseCore"
LAYERS = "Base System Crypto Policy Membership Engine Login Passwords Protocol Store Managed Importing"
REEXPORTED = [f"Mortise{layer}" for layer in LAYERS.split()]


class Entry(NamedTuple):
    """One thing that a caller may rely on. `scope` is a library, or a type within it."""

    scope: str
    text: str


def libraries(package: Path) -> list[str]:
    products = re.findall(r'\.library\(name: "(\w+)"', (package / "Package.swift").read_text())
    return [name for name in products if name not in REEXPORTED]


def extract(package: Path, build: Path, library: str, scratch: Path) -> list[Any]:
    output = scratch / library
    output.mkdir()
    target = json.loads(subprocess.check_output(["swiftc", "-print-target-info"]))["target"]["triple"]
    command = ["swift", "symbolgraph-extract", "-module-name", library, "-target", target, "-output-dir", str(output)]
    command += ["-I", str(build / "Modules"), "-module-cache-path", str(scratch / "cache"), "-skip-synthesized-members"]
    if library == UMBRELLA:
        command += [f"-experimental-allowed-reexported-modules={','.join(REEXPORTED)}"]
    for path in [*package.glob("Sources/CLibraries/*/module.modulemap"), *build.glob("C*.build/module.modulemap")]:
        command += ["-Xcc", f"-fmodule-map-file={path}"]
    subprocess.run(command, check=True)
    return [json.loads(path.read_bytes()) for path in output.iterdir()]


def declaration(symbol: Any) -> str:
    """Without the names that parameters have inside, which no caller sees."""
    text = ""
    for fragment in symbol["declarationFragments"]:
        if fragment["kind"] != "internalParam":
            text += fragment["spelling"]
        elif text.endswith(("(", ", ")):
            text += "_"
        else:
            text = text.rstrip()
    return " ".join(text.split())


def accessors(text: str) -> list[str]:
    """A property's getter and setter apart, so that how it is stored does not count, and a setter is an addition."""
    if found := re.fullmatch(r"(.*) \{ get set \}|((?:\S+ )*var [^{]*)", text):
        return [f"{found[1] or found[2]} {{ {accessor} }}" for accessor in ("get", "set")]
    return [re.sub(r"^((?:\S+ )*)let (.*)", r"\1var \2 { get }", text)]


def constraints(found: list[Any]) -> str:
    clauses = (f"{each['lhs']} {'==' if each['kind'] == 'sameType' else ':'} {each['rhs']}" for each in found)
    return f" (where {', '.join(sorted(clauses))})" if found else ""


def entries_in(library: str, graphs: list[Any], paths: dict[str, list[str]]) -> Iterator[Entry]:
    relations = [relation for graph in graphs for relation in graph["relationships"]]
    roles = {relation["source"]: "requires " for relation in relations if relation["kind"] == "requirementOf"}
    roles |= {relation["source"]: "default " for relation in relations if relation["kind"] == "defaultImplementationOf"}
    for symbol in (symbol for graph in graphs for symbol in graph["symbols"]):
        path, text = symbol["pathComponents"], declaration(symbol)
        if symbol["kind"]["identifier"] in TYPES:
            yield Entry(".".join([library, *path]), text)
            continue
        role = roles.get(symbol["identifier"]["precise"], "")
        where = constraints(symbol.get("swiftExtension", {}).get("constraints", []))
        yield from (Entry(".".join([library, *path[:-1]]), role + part + where) for part in accessors(text))
    for relation in relations:
        if relation["kind"] in ("conformsTo", "inheritsFrom"):
            name = paths.get(relation["target"], relation.get("targetFallback", "").split("."))[-1]
            # Another module's type has no name in the graph.
            scope = ".".join([library, *paths.get(relation["source"], [relation["source"]])])
            if name not in IMPLICIT:
                yield Entry(scope, f"is {name}{constraints(relation.get('swiftConstraints', []))}")


def built(package: Path, build: Path) -> set[Entry]:
    with tempfile.TemporaryDirectory() as scratch:
        graphs = {library: extract(package, build, library, Path(scratch)) for library in libraries(package)}
    symbols = (symbol for library in graphs.values() for graph in library for symbol in graph["symbols"])
    paths = {symbol["identifier"]["precise"]: symbol["pathComponents"] for symbol in symbols}
    return {entry for library in graphs for entry in entries_in(library, graphs[library], paths)}


def is_type(text: str) -> bool:
    return re.match(r"(\S+ )*(actor|class(?! func| var)|enum|protocol|struct) ", text) is not None


def written(entries: set[Entry]) -> str:
    lines = ["# The public Swift API. `make api` writes it, and `make lint` holds the libraries to it."]
    for scope in sorted({entry.scope for entry in entries}):
        texts = [entry.text for entry in entries if entry.scope == scope]
        texts.sort(key=lambda text: (not is_type(text), not text.startswith("is "), text))
        lines += ["", scope, *(f"    {text}" for text in texts)]
    return "\n".join(lines) + "\n"


def parsed(listing: str) -> set[Entry]:
    blocks = (block.splitlines() for block in listing.split("\n\n")[1:])
    return {Entry(scope, line.strip()) for scope, *lines in blocks for line in lines}
