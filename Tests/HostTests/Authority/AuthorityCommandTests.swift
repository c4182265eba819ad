import MortiseTerminal
import Testing

@testable import MortiseAuthority

@Suite struct AuthorityCommandTests {
    @Test(arguments: [
        (["policy"], "`policy` goes on with: set, show."), (["key", "--data="], "--data takes DIR."),
        (["log", "--json", "--json"], "--json is given twice."),
        (["key", "--json"], "It does not take --json. Usage: mortise-authority --data DIR key"),
        (
            ["record", "rm", "--group", "eng"],
            "NAME is missing. Usage: mortise-authority --data DIR record rm ACCOUNT NAME"
        ),
        (["user", "pin", "a"], "ISSUER is missing. Usage: mortise-authority --data DIR user pin NAME ISSUER SUBJECT"),
    ])
    func aUsageErrorIsInTheAuthoritysWords(words: [String], message: String) throws {
        let failure = #expect(throws: ArgumentParser.Failure.self) { try parser.parse(words) }
        #expect(Help.error(for: try #require(failure)).message == message)
    }

    @Test(
        arguments: [
            ("7d", 1_000_000 - 7 * 86400), ("1970-01-02", 86400), ("1970-01-02T01:00:00Z", 90000),
            ("1970-01-02t01:00:00.5z", 90000.5), ("1970-01-02 03:30:00+02:30", 90000),
            ("1970-01-01T23:00:00-02:00", 90000),
        ] as [(String, Double)])
    func aTimeIsADurationADateOrRFC3339(text: String, seconds: Double) {
        #expect(Duration(moment: text, now: .seconds(1_000_000)) == .seconds(seconds))
    }

    @Test(arguments: [
        "", "7", "-7d", "yesterday", "2027-02-30", "2027-1-1", "2027-01-01T09:00:00", "2027-01-01T09:00:00+25:00",
        "2027-01-01T24:00:00Z", "2027-01-01T09:00:00.1e9Z", "2027-01-01T09:00:00Zulu", "2147483647-01-01T00:00:00Z",
    ])
    func anyOtherTimeIsRefused(text: String) { #expect(Duration(moment: text, now: .zero) == nil) }
}
