import MortiseTerminal
import Testing

@testable import MortiseCLI

@Suite struct CommandTableTests {
    private let commands = parser.commands(startingWith: nil)

    @Test func noTwoCommandsOrOptionsShareAName() {
        #expect(Set(commands.map(\.name)).count == commands.count)
        let options = commands.flatMap(\.options)
        #expect(options.allSatisfy { option in options.first { $0.name == option.name } == option })
    }

    @Test func everyCommandHasAPageWithAnExample() throws {
        for command in commands {
            guard case .showHelp(let found) = try parser.parse(["help"] + command.words) else {
                Issue.record("\(command.name) has no page")
                continue
            }
            #expect(Help.page(found).hasPrefix("Usage: mortise \(command.name)") && !found.examples.isEmpty)
        }
    }

    @Test func aSurplusOperandIsNeverRepeated() throws {
        let failure = #expect(throws: ArgumentParser.Failure.self) { try parser.parse(["put", "a", "b", "hunter2"]) }
        let error = Help.error(for: try #require(failure))
        #expect(error.code == .badInput && error.message == "Too many arguments. Usage: mortise put NAME [FIELD]")
        #expect(error.advice == "A secret is never an argument. Run `mortise help put`.")
    }

    @Test func aMisspeltCommandGetsASuggestion() {
        #expect(Help.error(for: .unknownCommand("unlok")).advice?.hasPrefix("Did you mean `unlock`?") == true)
        #expect(Help.error(for: .unknownCommand("zzzzzz")).advice == "`mortise --help` lists them all.")
    }
}
