import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite(.withEachDeviceKey) struct OlderCopyTests {
    private let bench: Bench

    init() throws {
        bench = try Bench(.withPIN)
        try bench.add("key")
    }

    private var isFlagged: Bool { get throws { try bench.vault.status().reason == Header.olderCopyWarning } }

    /// Makes `steps` changes, and puts back the files from before them. Returns the newest files.
    @discardableResult
    private func rollBack(steps: Int = 1) throws -> Folder.Contents {
        let older = try bench.folder.contents()
        for _ in 1...steps { try bench.add("key") }
        let newest = try bench.folder.contents()
        try bench.putBack(older)
        return newest
    }

    @Test func rule20_aPersonalVaultIsNeverStale() throws {
        bench.clock.pass(20 * 365 * 86400)
        bench.expectOpens(with: "key")
        bench.clock.setWallClock(ahead: -40 * 365 * 86400)
        bench.clock.reboot(upFor: 1)
        bench.expectOpens(with: "key")
        #expect(try !isFlagged)
    }

    @Test(arguments: 1...3)
    func rule20_anOlderCopyWarns(steps: Int) throws {
        try rollBack(steps: steps)
        #expect(try isFlagged && bench.state == .locked && bench.events.value.last == .olderCopyFound)
        let person = Person(bench.recoveryKey)
        try bench.vault.unlock(with: "recovery", asking: person)
        #expect(person.told == [Header.olderCopyWarning])
    }

    @Test func rule20_anOlderCopyDropsQuickFactorsForGood() throws {
        try rollBack()
        expectFailure(.unavailable, "older copy") { try bench.unlock("pin", typing: pin) }
        bench.expectOpens(with: "recovery")
        #expect(try Loot(bench).enrollment("pin").wrapper == [])
    }

    @Test func rule20_anOlderCopyOpensOnlyWithAProofAndThenRotates() throws {
        let keyID = try bench.keyID
        try rollBack()
        expectFailure(.refused, "older copy") { try bench.unlock("key") }
        #expect(try bench.vault.status().ways == ["password", "recovery"])
        let person = Person(password, interactive: true)
        try bench.vault.unlock(asking: person)
        #expect(try person.prompts == ["Password"] && bench.keyID != keyID)
        bench.expectOpens(with: "key")
        #expect(try !isFlagged)
    }

    @Test func rule20_neitherAMissNorARestartClearsTheWarning() throws {
        try rollBack()
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: "wrong") }
        bench.stop()
        #expect(try isFlagged && bench.misses("password") == 1)
        expectFailure(.refused, "older copy") { try bench.unlock("key") }
    }

    @Test func rule20_aCopyFromBeforeAPINWasDestroyedDoesNotBringItBack() throws {
        try bench.setPolicy(.cheap(allowPIN, #""pinTries": 1"#))
        let older = try bench.folder.contents()
        expectFailure(.wrongSecret, "last try") { try bench.unlock("pin", typing: "000000") }
        try bench.putBack(older)
        expectFailure(.unavailable, "older copy") { try bench.unlock("pin", typing: pin) }
    }

    @Test func rule20_aCopyIsOlderEvenIfALaterChangeWasUndone() throws {
        let older = try bench.folder.contents()
        _ = try bench.vault.ties.tieEnrollments(to: Account(name: "alice", uid: 1000))
        _ = try bench.vault.ties.tieEnrollments(to: nil)
        try bench.putBack(older)
        #expect(try isFlagged)
    }

    @Test func rule20_aCopyThatIsPutUnderARunningVaultLocksIt() throws {
        let older = try bench.folder.contents()
        try bench.remove("key")
        try bench.open()
        try bench.folder.replace(with: older)
        expectFailure(.inputNeeded) { try bench.get("mail") }
        #expect(try isFlagged)
    }

    @Test func rule20_aCopyThatIsPutBackDuringATapStillNeedsAProof() throws {
        let folder = bench.folder
        let older = try bench.folder.contents()
        try bench.remove("pin")
        bench.key.whileDeriving.value = { try folder.replace(with: older) }
        expectFailure(.refused, "older copy") { try bench.unlock("key") }
        #expect(try isFlagged && bench.state == .locked)
    }

    @Test(arguments: [false, true])
    func rule20_theNewestCopyCanBePutBackUntilTheOlderIsOpened(afterAMiss: Bool) throws {
        let newest = try rollBack()
        #expect(try isFlagged)
        if afterAMiss { expectFailure(.wrongSecret) { try bench.unlock("password", typing: "wrong") } }
        try bench.putBack(newest)
        #expect(try !isFlagged && bench.status(of: "pin").state == .ready)
    }

    @Test func rule20_onceTheOlderCopyIsOpenedTheOtherIsTheOlder() throws {
        let newest = try rollBack()
        try bench.open()
        try bench.putBack(newest)
        #expect(try isFlagged)
    }

    @Test(arguments: 1...2)
    func rule20_aCrashBetweenCommitAndAnchorIsNoAlarm(changes: Int) throws {
        let older = try bench.folder.contents()
        bench.device.failing.value = [.setAnchor]
        for _ in 1...changes { try bench.rotate() }
        try bench.putBack(bench.folder.contents())
        bench.device.failing.value = []
        #expect(try !isFlagged && bench.status(of: "pin").state == .ready)
        try bench.putBack(older)
        #expect(try isFlagged, "Starting must have finished the anchor")
    }

    @Test func rule20_anAnchorThatWasWrittenThoughItsWriteFailedIsNoAlarm() throws {
        bench.device.failingLate.value = [.setAnchor]
        try bench.rotate()
        bench.device.failing.value = [.setAnchor]
        try bench.rotate()
        #expect(try !bench.vault.statusReader.isAnchored())
        try bench.putBack(bench.folder.contents())
        bench.device.failing.value = []
        bench.device.failingLate.value = []
        #expect(try !isFlagged && bench.vault.statusReader.isAnchored())
    }

    @Test func rule20_recordsAndCountersRaiseNoAlarmAndLeaveTheAnchorAlone() throws {
        let writes = bench.device.count(.setAnchor)
        expectFailure(.wrongSecret) { try bench.unlock("pin", typing: "000000") }
        try bench.open()
        try bench.put("bank", "other")
        bench.stop()
        #expect(try !isFlagged && bench.device.count(.setAnchor) == writes)
    }

    @Test func rule20_aMissingAnchorCountsAsAnOlderCopyEveryTime() throws {
        for bench in [bench, try Bench()] {
            for _ in 1...2 {
                if let chip = bench.chip {
                    try bench.ledgerFolder.replace(with: [:])
                    for index in try chip.handles("nv-index") { try chip.tool("nvundefine", index) }
                } else {
                    try bench.deviceFolder.remove("\(bench.header.binding.hex).anchor")
                }
                bench.stop()
                #expect(try bench.vault.status().reason == Header.olderCopyWarning)
                bench.expectOpens(with: "recovery")
                bench.stop()
                #expect(try bench.vault.status().reason == nil)
            }
        }
    }

    @Test func rule20_anAnchorThatCannotBeReadDropsNothing() throws {
        bench.stop()
        bench.device.failing.value = [.open]
        expectFailure(.unavailable, "busy") { try bench.unlock("key") }
        bench.device.failing.value = []
        #expect(try !isFlagged && bench.status(of: "pin").state == .ready)
    }

    @Test func rule22_anOlderCopyHasNoTies() throws {
        let alice = Account(name: "alice", uid: 1000)
        #expect(try bench.vault.ties.tieEnrollments(to: alice).count == 2)
        try rollBack()
        expectFailure(.refused, "older copy") { try bench.vault.ties.tieEnrollments(to: alice) }
        try bench.open()
        expectFailure(.refused, "tied") {
            _ = try bench.vault.logins.logIn(to: alice, ways: [], asking: Person())
        }
    }
}
