import MortiseTerminal
import Testing

@testable import MortiseAuthority

@Suite struct AuthorityCommandTests {
    @Test(arguments: [
        (["policy"], "`policy` goes on with: set, show."), (["key", "--data="], "--data takes DIR."),
        (["log", "--json", "--json"], "--json is given twice."),
        (["key", "--json"], "It does not take --json. Usage: mortise-authority --data DIR key"),
        (["user", "pin", "a"], "ISSUER is missing. Usage: mortise-authority --data DIR user pin NAME ISSUER SUBJECT"),
    ])
    func aUsageErrorIsInTheAuthoritysWords(words: [String], message: String) throws {
        let failure = #expect(throws: ArgumentParser.Failure.self) { try parser.parse(words) }
        #expect(Help.error(for: try #require(failure)).message == message)
    }
}
