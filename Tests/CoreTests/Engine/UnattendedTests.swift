import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy

@Suite struct UnattendedTests {
    private static let unattended = #"{"way": "server", "unattended": true}"#
    private let bench: Bench

    init() throws {
        bench = try Bench()
        try bench.add("server")
        try bench.open()
        bench.server.derived.value = []
    }

    @Test func rule40_itIsNeverUsedUnaskedUnlessThePolicySaysSo() throws {
        expectFailure(.inputNeeded) { try bench.vault.unlockUnattended() }
        let person = Person(password, interactive: true)
        try bench.vault.unlock(asking: person)
        #expect(person.prompts == ["Password"])
        #expect(bench.server.derived.value == [])
        bench.expectOpens(with: "server")
    }

    @Test(arguments: [true, false]) func rule40_aLockHoldsAcrossRestartsUntilSomeoneUnlocks(isScreen: Bool) throws {
        try bench.setWays(#""*""#, Self.unattended)
        bench.stop()
        try bench.vault.unlockUnattended()
        if isScreen { try bench.vault.lockScreen() } else { try bench.vault.lock() }
        expectFailure(.inputNeeded) { try bench.vault.unlockUnattended() }
        try bench.rotate()
        bench.stop()
        expectFailure(.inputNeeded) { try bench.vault.unlockUnattended() }
        try bench.open()
        bench.stop()
        try bench.vault.unlockUnattended()
        #expect(try bench.get("mail") == "hunter2")
    }

    @Test func rule40_aNewPolicyDoesNotUndoALock() throws {
        try bench.vault.lock()
        try bench.setWays(#""*""#, Self.unattended)
        expectFailure(.inputNeeded) { try bench.vault.unlockUnattended() }
        #expect(
            try bench.vault.status().conditions == ["server by itself, but not until someone has unlocked the vault"])
    }

    @Test func aLockWinsOverAnUnattendedUnlockThatIsUnderWay() throws {
        try bench.setWays(#""*""#, Self.unattended)
        bench.server.whileDeriving.value = { [vault = try bench.vault] in vault.lock() }
        expectFailure(.cancelled) { try bench.vault.unlockUnattended() }
        bench.stop()
        expectFailure(.inputNeeded) { try bench.vault.unlockUnattended() }
    }

    @Test func rule40_itReleasesNoFreshKeyAlone() throws {
        try bench.setWays(#""*""#, #""server+password""#)
        try bench.open()
        try bench.vault.unlocked().createKey(named: "bank", lifetime: .fresh)
        expectFailure(.refused, "person") { try bench.vault.freshKey(named: "bank", with: "server", asking: Person()) }
        #expect(try bench.vault.freshKey(named: "bank", with: "server+password", asking: Person(password)).count == 32)
    }

    @Test func rule40_itIsNeverTiedAndAnOlderTieLogsNobodyIn() throws {
        let alice = Account(name: "alice", uid: 1000)
        #expect(try bench.vault.ties.tieEnrollments(to: alice) == [])
        let id = try bench.enrollment("server").id
        try bench.vault.headers.edit { $0.update(id) { $0.tie = alice } }
        for ways in [[], ["server"]] {
            expectFailure(.refused) { try bench.vault.logins.logIn(to: alice, ways: ways, asking: Person()) }
        }
        #expect(bench.server.derived.value == [])
    }

    @Test func aFactorThatNeedsAPersonCannotBeUnattended() throws {
        expectFailure(.refused, "needs a person") { try bench.setWays(#""*""#, #"{"way": "key", "unattended": true}"#) }
    }

    @Test func erasingLeavesNoMark() throws {
        try bench.setWays(#""*""#, Self.unattended)
        try bench.vault.eraser.destroy()
        #expect(try !bench.traces.contains("unattended"))
    }
}
