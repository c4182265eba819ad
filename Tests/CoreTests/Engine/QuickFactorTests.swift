import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

/// Quick factors are destroyed by misses. The baseline never is.
@Suite(.withEachDeviceKey) struct QuickFactorTests {
    @Test(arguments: ["", "12345", "12345a", "123 456", "\u{661}\u{662}\u{663}\u{664}\u{665}\u{666}"])
    func rule13_aPINHasSixDigitsOrMore(bad: String) throws {
        expectFailure(.refused, "6 digits") { try Bench().add("pin", typing: bad) }
    }

    @Test(arguments: ["pin", "quiz", "passcode"] as [Kind])
    func rule13_aQuickFactorNeedsHardwareUnlessThePolicyAllowsSoftware(kind: Kind) throws {
        let bench = try Bench()
        let person = Person()
        try bench.setPolicy(.cheap())
        guard bench.chip == nil else {
            return #expect(try bench.add(kind, typing: kind == "pin" ? pin : passcode).triesLeft == 10)
        }
        expectFailure(.refused, "allowSoftwarePIN") {
            try bench.vault.addFactor(kind, proof: Proof(asking: person), asking: person)
        }
        #expect(person.prompts == [])
    }

    @Test func rule13_aSoftwarePINStopsWorkingOnceThePolicyNoLongerAllowsIt() throws {
        let bench = try Bench(.withPIN)
        try bench.setPolicy(.cheap())
        guard bench.chip == nil else { return bench.expectOpens(with: "pin", typing: pin) }
        expectFailure(.refused, "allowSoftwarePIN") { try bench.unlock("pin", typing: pin) }
        #expect(try bench.status(of: "pin").state == .forbidden && bench.enrollment("pin").wrapper == [])
    }

    @Test func rule13_theTenthMissDestroysOnlyThatWrapper() throws {
        let bench = try Bench(.withPIN)
        let before = try bench.header
        for left in (0...9).reversed() {
            #expect(try bench.status(of: "pin").state == .ready)
            expectFailure(.wrongSecret, left == 0 ? "last try" : "\(left) tr") {
                try bench.unlock("pin", typing: "000000")
            }
            #expect(try bench.status(of: "pin").triesLeft == left)
            bench.clock.pass(3600)
        }
        let after = try Loot(bench).header
        #expect(after.enrollments.prefix(2) == before.enrollments.prefix(2))
        #expect(after.enrollments[2].wrapper + after.enrollments[2].salt == [])
        #expect(bench.device.kept.value == 1)
        expectFailure(.unavailable, "10 times") { try bench.unlock("pin", typing: pin) }
        bench.expectOpens(with: "password", typing: password)
        #expect(try bench.keyID != before.generation.keyID)
    }

    @Test func rule13_theRightPINOnTheLastTryRestoresAllTen() throws {
        let bench = try Bench(.withPIN)
        try bench.charge("pin", times: 9)
        bench.clock.pass(3600)
        bench.expectOpens(with: "pin", typing: pin)
        #expect(try bench.status(of: "pin").triesLeft == 10)
    }

    @Test func rule13_aKillDuringTheLastTrySavesNothing() throws {
        let bench = try Bench(.withPIN)
        try bench.charge("pin", times: 10)
        bench.stop()
        #expect(try bench.status(of: "pin").state == .invalidated)
        #expect(try Loot(bench).enrollment("pin").wrapper == [])
    }

    @Test func rule13_aLowerLimitHoldsAtOnceForEveryQuickFactor() throws {
        let bench = try Bench(.withPIN)
        try bench.add("quiz", typing: "answer")
        try bench.charge("pin", times: 2)
        try bench.setPolicy(.cheap(allowPIN, #""pinTries": 1"#))
        #expect(try bench.status(of: "pin").state == .invalidated)
        expectFailure(.wrongSecret, "last try") { try bench.unlock("quiz", typing: "wrong") }
        #expect(bench.quiz.forgotten.value == [1])
    }

    @Test func rule13_aDestroyedPINCanBeEnrolledAgain() throws {
        let bench = try Bench(.withPIN)
        try bench.charge("pin", times: 10)
        bench.stop()
        #expect(try bench.add("pin", typing: "246802").triesLeft == 10)
        bench.expectOpens(with: "pin", typing: "246802")
    }

    @Test(arguments: ["nine char", "1234567890123", String(repeating: "e\u{301}", count: 9)])
    func rule14_aPasscodeHasTenCharactersAndNotDigitsAlone(bad: String) throws {
        expectFailure(.refused, "passcode") { try Bench(.sso).add("passcode", typing: bad) }
    }

    @Test func rule14_thePolicySetsTheMinimum() throws {
        let sso = try Bench(.sso)
        let bench = try Bench()
        try sso.add("passcode", typing: "ten chars!")
        try sso.setPolicy(.cheap(#""minPasscodeLength": 11"#))
        expectFailure(.refused, "11 characters") { try sso.add("passcode", typing: "ten chars!") }
        try bench.setPolicy(.cheap(#""minPasswordLength": 20"#))
        expectFailure(.refused, "20 characters") { try bench.add("password", typing: newPassword) }
    }

    @Test(arguments: [true, false])
    func rule14_theBaselineIsDelayedAndNeverDestroyed(isSSO: Bool) throws {
        let bench = try Bench(isSSO ? .sso : .standard)
        let kind: Kind = isSSO ? "passcode" : "password"
        try bench.charge(kind, times: 100)
        bench.clock.pass(3600)
        expectFailure(.wrongSecret, "60 minutes") { try bench.unlock("\(kind)", typing: "wrong") }
        #expect(try bench.status(of: kind).state == .waiting && bench.status(of: kind).triesLeft == nil)
        bench.clock.pass(3600)
        bench.expectOpens(with: "\(kind)", typing: isSSO ? passcode : password)
    }

    @Test func rule14_theBaselineHasNoHardwareRetryLimit() throws {
        let bench = try Bench()
        try bench.setPolicy(.cheap(allowPIN, #""pinTries": 4"#))
        try bench.add("password", typing: newPassword)
        try bench.add("pin", typing: pin)
        #expect(bench.device.limits.value == [nil, 4])
    }
}
