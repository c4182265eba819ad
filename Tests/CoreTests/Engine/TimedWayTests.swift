import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy

@Suite struct TimedWayTests {
    private static let day = 86400
    private let bench: Bench

    init() throws {
        bench = try Bench(.withPIN)
        let policy = try Policy.cheap(allowPIN, #""unlockWith": ["*", {"way": "pin", "within": "3d"}]"#)
        try bench.vault.setPolicy(policy, proof: Proof(asking: Person(password)))
    }

    private func expectExpired(sourceLocation: SourceLocation = #_sourceLocation) {
        let person = Person(pin)
        expectFailure(.refused, "within 72 hours", sourceLocation: sourceLocation) {
            try bench.vault.unlock(with: "pin", asking: person)
        }
        #expect(person.prompts == [], sourceLocation: sourceLocation)
    }

    @Test func itWorksUntilTheLimitAndAgainAfterThePassword() throws {
        bench.clock.pass(3 * Self.day - 1)
        bench.expectOpens(with: "pin", typing: pin)
        bench.clock.pass(1)
        #expect(try bench.status(of: "pin").state == .waiting)
        expectExpired()
        try bench.open()
        expectExpired()
        let person = Person(password, interactive: true)
        try bench.vault.unlock(asking: person)
        #expect(person.prompts == ["Password"])
        #expect(try bench.status(of: "pin").state == .ready)
        bench.expectOpens(with: "pin", typing: pin)
    }

    @Test func aLimitThatPassesDuringThePromptReleasesNothing() throws {
        let person = Person(pin) { [clock = bench.clock] in clock.pass(3 * Self.day) }
        expectFailure(.refused) { try bench.vault.unlock(with: "pin", asking: person) }
        #expect(try bench.state == .locked)
    }

    @Test func neitherARebootNorTheClockGivesTimeBack() throws {
        bench.clock.pass(2 * Self.day)
        bench.stop()
        bench.clock.reboot(upFor: 10)
        bench.clock.setWallClock(ahead: -2 * Self.day)
        expectExpired()
        bench.clock.setWallClock(ahead: 2 * Self.day)
        expectExpired()
    }

    @Test func aWrongPasswordRestartsNothing() throws {
        bench.clock.pass(3 * Self.day)
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: "wrong") }
        expectExpired()
    }

    @Test func aNewPasswordCountsAsItsUse() throws {
        bench.clock.pass(3 * Self.day)
        try bench.recover()
        bench.expectOpens(with: "pin", typing: pin)
    }

    @Test func keepingTheTimeWritesNoAnchor() throws {
        let anchors = bench.device.count(.setAnchor)
        bench.expectOpens(with: "password", typing: password)
        bench.clock.pass(Self.day)
        bench.expectOpens(with: "pin", typing: pin)
        #expect(bench.device.count(.setAnchor) == anchors)
    }
}
