import MortiseTerminal
import Testing

@Suite struct ArgumentParserTests {
    private static let way = Option("--with", "WAY", "A way")
    private static let force = Option("--force", nil, "A flag")
    private static let env = Option("--env", "VAR", "A variable", isRepeatable: true)
    private static let commands = [
        Command(synopsis: "put NAME [FIELD]", summary: "", options: [way, force, env]) { _ in },
        Command(synopsis: "vaults", summary: "") { _ in },
        Command(synopsis: "vaults assign VAULT", summary: "") { _ in },
        Command(synopsis: "doc get NAME", summary: "", streams: true) { _ in },
        Command(synopsis: "doc open NAME -- CMD…", summary: "") { _ in },
        Command(synopsis: "helper get|store", summary: "") { _ in },
    ]

    private func parse(_ line: String, isStrict: Bool = false) throws(ArgumentParser.Failure) -> ArgumentParser.Action {
        try ArgumentParser(Self.commands, commonOptions: [.json], isStrict: isStrict)
            .parse(line.split(separator: " ").map(String.init))
    }

    private func invocation(_ line: String) throws -> Invocation? {
        if case .run(_, let invocation) = try parse(line) { invocation } else { nil }
    }

    private func outcome(_ line: String, isStrict: Bool = false) -> String {
        do {
            return switch try parse(line, isStrict: isStrict) {
            case .run(let command, _): "run \(command.name)"
            case .showVersion: "version"
            case .showHelp(let command): "help \(command.name)"
            case .listCommands(let word): "list \(word ?? "all")"
            case .nothing: "nothing"
            }
        } catch {
            return switch error {
            case .unknownOption(let name): "unknown \(name)"
            case .badValue(let option): "bad value \(option.name)"
            case .unknownCommand(let word): "unknown \(word)"
            case .incompleteCommand(let word, let choices): "\(word) needs \(choices.joined(separator: "|"))"
            case .strayOption(let option, _): "stray \(option.name)"
            case .repeatedOption(let option, _): "repeated \(option.name)"
            case .surplusOperand: "surplus"
            case .missingOperand(let operand, _): "missing \(operand)"
            case .missingChild: "missing child"
            }
        }
    }

    @Test(arguments: [
        ("put a", "run put"), ("vaults", "run vaults"), ("vaults assign v", "run vaults assign"),
        ("helper get", "run helper"), ("--json doc open a -- less", "run doc open"),
        ("", "list all"), ("help", "list all"), ("doc -h", "list doc"), ("--json", "nothing"),
        ("help doc get", "help doc get"), ("put --help", "help put"), ("nonsense --version", "version"),
    ])
    func aValidLineSelectsItsAction(line: String, expected: String) { #expect(outcome(line) == expected) }

    @Test(arguments: [
        ("pu", "unknown pu"), ("help nonsense", "unknown nonsense"), ("doc", "doc needs get|open"),
        ("put a --colour=red", "unknown --colour"), ("put a --with", "bad value --with"),
        ("put a --force=yes", "bad value --force"), ("vaults --force", "stray --force"),
        ("doc get a --json", "stray --json"), ("put a --with x --with y", "repeated --with"),
        ("put a b secret", "surplus"), ("put", "missing NAME"), ("doc open a less", "missing child"),
        ("doc open -- less", "missing NAME"),
    ])
    func anInvalidLineNamesItsFault(line: String, expected: String) { #expect(outcome(line) == expected) }

    @Test(arguments: [
        ("put a --force --force", "repeated --force"), ("put a --with=", "bad value --with"),
        ("put --with -- a", "bad value --with"),
    ])
    func onlyAStrictParserRefuses(line: String, expected: String) {
        #expect(outcome(line) == "run put")
        #expect(outcome(line, isStrict: true) == expected)
    }

    @Test func optionsMayStandAnywhereAndTakeTheirValueEitherWay() throws {
        let line = try #require(try invocation("--with pin put --env=A=1 - --force --env B"))
        #expect(line[0] == "-" && line[optional: 1] == nil)
        #expect(line[Self.way] == "pin" && line[Self.force] == "" && !line.has(.json))
        #expect(line.values(of: Self.env) == ["A=1", "B"])
    }

    @Test func everyWordAfterTwoDashesIsAnOperand() throws {
        let line = try #require(try invocation("put -- --force --"))
        #expect(line[0] == "--force" && line[1] == "--" && !line.has(Self.force))
    }

    @Test(arguments: [("doc open a -- less -f -- x", "a"), ("doc open -- -a -- less -f -- x", "-a")])
    func aChildGetsItsWordsUntouched(words: String, name: String) throws {
        let line = try #require(try invocation(words))
        #expect(line[0] == name && line.childWords == ["less", "-f", "--", "x"])
    }
}
