import Testing

@testable import MortiseCore
@testable import MortisePolicy

@Suite struct WayEntryTests {
    private static let enrolled: [Policy.Enrolled] = [
        ("password", .guessable), ("pin", .guessable), ("fido2", .strong), ("fido2", .strong), ("tang", .strong),
    ]

    private func policy(_ entries: String) throws -> Policy {
        let policy = try Policy(json: #"{"unlockWith": [\#(entries)]}"#.utf8)
        try policy.checkWays()
        return policy
    }

    @Test(arguments: [
        (#""*", "fido2+fido2""#, ["password", "pin", "tang", "fido2+fido2"]),
        (#""*", "fido2+fido2+fido2""#, ["password", "pin", "tang"]),
        (#""*", "fido2+password""#, ["password", "pin", "fido2", "tang", "fido2+password"]),
        (#""*", {"any": 2, "of": ["password", "fido2", "fido2"]}"#, ["pin", "tang", "password+fido2", "fido2+fido2"]),
        (
            #"{"way": "pin", "within": "3d"}, {"way": "tang", "unattended": true}, "*""#,
            ["pin", "tang", "password", "fido2"]
        ),
    ])
    func eachEntryStandsForItsPlainWaysAndIsStoredAsItWas(entries: String, ways: [String]) throws {
        let policy = try policy(entries)
        #expect(policy.ways(among: Self.enrolled).map(\.description) == ways)
        #expect(try Policy(stored: Array(policy.json.utf8)) == policy)
    }

    @Test func anyFourOfEightCountsAsOneEntry() throws {
        let kinds = (1...8).map { "k\($0)" }
        #expect(try policy(#""password", {"any": 4, "of": \#(kinds)}"#).unlockWith.flatMap(\.ways).count == 71)
    }

    @Test func aWayWithAConditionIsNeverTheMainWay() throws {
        let timed = #"{"way": "password", "within": "1d"}"#
        #expect(try policy(timed + #", "password+fido2""#).mainWay { _ in .strong } == Way(["password", "fido2"]))
        expectFailure(.badInput, "no way that holds") { try policy(timed + #", "*""#).mainWay { _ in .strong } }
    }

    @Test func theLongestLimitOfAWayHolds() throws {
        let policy = try policy(
            #""*", {"way": "tang", "within": "1h", "unattended": true}, {"way": "tang", "within": "2h"}"#)
        #expect(policy.timeLimit(of: Way(["tang"])) == .seconds(7200))
        #expect(policy.timeLimit(of: Way(["tang"]), isUnattended: true) == .seconds(3600))
    }

    @Test(arguments: [
        (#"{"any": 1, "of": ["a", "b"]}"#, "from 2 to 4"),
        (#"{"any": 5, "of": ["a", "b", "c", "d", "e"]}"#, "from 2 to 4"),
        (#"{"any": 3, "of": ["a", "b"]}"#, "3 to 8 items"), (#"{"any": 2, "of": ["a+b", "c"]}"#, "list of kinds"),
        (#"{"any": 2, "of": ["password", "password"]}"#, "only one"),
        (#"{"any": 2, "of": ["a", "recovery"]}"#, "recovery key"),
        (#"{"any": 2, "of": ["a", "b"], "within": "1d"}"#, "not like"), (#"{"within": "1d"}"#, "not like"),
        (#"{"way": "pin", "witin": "1d"}"#, "witin"), (#"{"way": "pin", "within": "never"}"#, "a time"),
        (#"{"way": "*", "within": "1d"}"#, "kinds joined"), (#"{"way": "recovery", "within": "1d"}"#, "condition"),
        (#"{"way": "tang", "unattended": "yes"}"#, "true or false"),
    ])
    func aBadEntryIsRefusedWithItsCause(entry: String, cause: String) {
        expectFailure(.badInput, cause) { try policy(#""password", "# + entry) }
    }

    @Test func aDeviceOfTheFirstReleaseGetsNoWayThatItCannotRestrict() throws {
        let policy = try policy(
            #""*", "fido2+fido2", {"way": "pin", "within": "1d"}, {"any": 2, "of": ["age", "tang", "tang"]}, "card+age""#
        )
        let plain = policy.withPlainWays(mainWay: Way(["password"]))
        #expect(plain.unlockWith.flatMap(\.ways).map(\.description) == ["password", "age+tang", "card+age"])
    }
}
