"""The check of the public Swift API, on a small package that the real compiler builds."""

import subprocess
import sys

import pytest

from EndToEnd.support.harness import ROOT

BASE = "public struct Moved {}"
RELEASED = """@_exported import MortiseBase
public func gone() {}
public func hidden() {}
public func relabelled(to name: String) {}
public func retyped(_ count: Int) {}
public func nowThrows() {}
public func lostDefault(count: Int = 1) {}
public func renamedInside(of name: String) {}
public struct Fixed { public var count = 0 }
public struct Computed { public let count = 0 }
public struct Unsendable: Sendable {}
public enum Grown { case one }
@nonexhaustive public enum Open { case first }
public protocol Demanding {}
public protocol Refined {}
public protocol Settable { var count: Int { get } }
public protocol Undefaulted { func act() }
extension Undefaulted { public func act() {} }
public protocol Generous {}
"""
BREAKS = {
    "public func gone() {}": ("", "MortiseCore: func gone()"),
    "public func hidden": ("package func hidden", "MortiseCore: func hidden()"),
    "(to name": ("(as name", "MortiseCore: func relabelled(to: String)"),
    "_ count: Int": ("_ count: UInt", "MortiseCore: func retyped(_: Int)"),
    "nowThrows()": ("nowThrows() throws", "MortiseCore: func nowThrows()"),
    "Int = 1": ("Int", "MortiseCore: func lostDefault(count: Int = 1)"),
    "public var count = 0": ("public let count = 0", "MortiseCore.Fixed: var count: Int { set }"),
    ": Sendable": ("", "MortiseCore.Unsendable: is Sendable"),
    "case one": ("case one, two", "MortiseCore.Grown: case two"),
    "Demanding {}": ("Demanding { func more() }", "MortiseCore.Demanding: requires func more()"),
    "Refined {}": ("Refined: Sendable {}", "MortiseCore.Refined: is Sendable"),
    "{ get }": ("{ get set }", "MortiseCore.Settable: requires var count: Int { set }"),
    "extension Undefaulted { public func act() {} }": ("", "MortiseCore.Undefaulted: default func act()"),
    "@_exported ": ("", "MortiseCore.Moved: struct Moved"),
}


class Package:
    def __init__(self, folder):
        self.folder, self.modules, self.listing = folder, folder / ".build/debug/Modules", folder / "docs/api.txt"
        self.modules.mkdir(parents=True)
        self.listing.parent.mkdir()
        self.listing.touch()
        (folder / "Package.swift").write_text('.library(name: "MortiseCore", targets: ["MortiseCore"])')
        self.build(BASE, "MortiseBase")
        self.build(RELEASED)
        assert self.check("--update").returncode == 0
        (folder / "packaging/api").mkdir(parents=True)
        (folder / "packaging/api/released.txt").write_text(self.listing.read_text())
        (folder / "CHANGELOG.md").write_text("## Unreleased\n\n## 0.1.0\n\nIt has `gone`.\n")

    def build(self, source, module="MortiseCore"):
        command = ["swiftc", "-", "-emit-module", "-module-name", module, "-package-name", "Mortise", "-I", "."]
        subprocess.run(command, input=source, text=True, cwd=self.modules, check=True)

    def check(self, *options):
        command = [sys.executable, "-B", ROOT / "packaging/api/check.py", *options, self.folder]
        return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return Package(tmp_path_factory.mktemp("package"))


@pytest.mark.slow
def test_each_sort_of_break_is_named_and_nothing_else(package):
    source = RELEASED
    for old, (new, _) in BREAKS.items():
        source = source.replace(old, new, 1)
    package.build(source)
    result = package.check()
    named = {line.split("): ", 1)[1] for line in result.stdout.splitlines() if line.startswith("BREAKS")}
    assert result.returncode == 1
    assert named - {"MortiseCore.Refined: protocol Refined"} == {entry for _, entry in BREAKS.values()}


def test_what_no_caller_can_see_passes(package):
    source = RELEASED.replace("of name", "of other").replace("let count = 0", "var count: Int { 0 }")
    package.build(source + "package func inside() {}\n@_spi(Agent) public func forTheAgent() {}")
    result = package.check()
    assert (result.returncode, result.stdout) == (0, "")


def test_an_addition_asks_for_the_listing_to_be_updated(package):
    source = RELEASED.replace("Generous {}", "Generous { func more() }\nextension Generous { public func more() {} }")
    source = source.replace("let count", "var count").replace("case first", "case first, second")
    package.build(source + "public enum New { case one }\npublic protocol Fresh: Sendable { func act() }")
    result = package.check()
    assert result.returncode == 2 and "make api" in result.stderr
    assert "new: MortiseCore.Generous: requires func more()" in result.stdout


@pytest.mark.slow
def test_a_break_that_is_written_into_the_listing_passes_only_if_the_changelog_names_it(tmp_path):
    package = Package(tmp_path)
    package.build(RELEASED.replace("public func gone() {}", "").replace("case one", "case one, two"))
    assert package.check("--update").returncode == 0
    both = "`gone` and `Grown.two`"
    for named, status in [("", 1), ("`gone`", 1), ("`gone` and `Grown`", 1), (f"### Fixed\n{both}", 1), (both, 0)]:
        (tmp_path / "CHANGELOG.md").write_text(f"## Unreleased\n\n{named}\n\n## 0.1.0\n\n`gone`, `Grown.two`\n")
        assert package.check().returncode == status, named
