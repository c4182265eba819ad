import Foundation
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite(.withEachDeviceKey) struct StoreTests {
    @Test func rule7_aChangeThatFailsHalfwayLeavesHeaderAndRecordsAsTheyWere() throws {
        let bench = try Bench()
        try bench.open()
        try bench.put("bank", "other")
        try bench.withDatabase {
            // A rotation takes the newest record first, and the header last.
            try $0.execute("CREATE TRIGGER stop BEFORE INSERT ON vault BEGIN SELECT RAISE(ABORT, 'stop'); END")
        }
        let before = try Loot(bench)
        expectFailure(.damaged) { try bench.rotate() }
        let after = try Loot(bench)
        #expect(after.header == before.header && after.rows.map(\.key) == before.rows.map(\.key))
        bench.expectOpens(with: "recovery")
    }

    @Test func rule7_oneProcessHoldsAVault() throws {
        let bench = try Bench()
        try bench.open()
        expectFailure(.unavailable, "Another process") { try bench.makeVault() }
        bench.expectOpens(with: "recovery")
    }

    @Test func rule7_aWriteChecksTheKeyIDAsItCommits() throws {
        let bench = try Bench()
        try bench.open()
        try bench.vault.contents.withStorage { try $0.store.records.database.run("UPDATE vault SET key_id = x'00'") }
        expectFailure(.failed, "meanwhile") { try bench.put("bank", "other") }
        expectFailure(.failed, "meanwhile") { try bench.rotate() }
        #expect(try bench.names() == ["mail"])
    }

    @Test func rule7_aChangeThatAnotherOvertookIsNotMade() throws {
        let bench = try Bench()
        let slow = Person(pin) { try bench.setPolicy(.cheap()) }
        expectFailure(.failed, "meanwhile") { try bench.vault.addFactor("pin", proof: bench.proof, asking: slow) }
        #expect(try bench.kinds == ["password", "recovery"])
    }

    @Test func rule7_aRotationDuringAPromptSpoilsNoUnlock() throws {
        let bench = try Bench()
        try bench.vault.unlock(asking: Person(password, meanwhile: bench.rotate))
        try bench.put("bank", "other")
        bench.stop()
        try bench.open()
        #expect(try bench.names() == ["bank", "mail"])
    }

    @Test func rule7_aFactorThatIsRemovedDuringItsPromptOpensNothing() throws {
        let bench = try Bench(.withPIN)
        let person = Person(pin) { try bench.remove("pin") }
        expectFailure(.failed, "meanwhile") { try bench.vault.unlock(with: "pin", asking: person) }
        #expect(try bench.state == .locked)
    }

    @Test func rule7_whatAnEnrolmentHoldsOutsideIsReleasedOnlyAfterTheCommit() throws {
        let bench = try Bench()
        try bench.add("quiz", typing: "answer")
        let folder = bench.folder
        let atRelease = Shared<Folder.Contents>([:])
        bench.device.before(next: .keep) { atRelease.value = try folder.contents() }
        try bench.remove("quiz")
        #expect(bench.quiz.forgotten.value == [1] && bench.device.kept.value == 1)
        try bench.putBack(atRelease.value)
        #expect(try bench.kinds == ["password", "recovery"])
    }

    @Test func rule7_aFailedReplacementReleasesTheNewAndKeepsTheOld() throws {
        let bench = try Bench()
        try bench.add("quiz", typing: "answer")
        let traces = try bench.traces
        bench.quiz[2] = .crashing
        bench.device.kept.value = nil
        expectFailure(.unavailable) { try bench.add("quiz", typing: "another") }
        #expect(try bench.quiz.forgotten.value == [2] && bench.device.kept.value == 2 && bench.traces == traces)
        bench.expectOpens(with: "quiz", typing: "answer")
    }

    @Test func rule7_aWriteSurvivesACrash() throws {
        let bench = try Bench()
        try bench.open()
        try bench.put("bank", "other")
        try bench.putBack(bench.folder.contents())
        try bench.open()
        #expect(try bench.get("bank") == "other")
    }

    /// In a process of its own, since the limit on the size of files holds for every thread.
    @Test func rule7_aFullDiskStopsNewDataButNoUnlockOrLock() async {
        await #expect(processExitsWith: .success) { try StoreTests.fillTheDisk() }
    }

    private static func fillTheDisk() throws {
        let bench = try Bench()
        try bench.open()
        var before = rlimit()
        getrlimit(__rlimit_resource_t(RLIMIT_FSIZE.rawValue), &before)
        var limit = before
        limit.rlim_cur = rlim_t(try #require(bench.folder.contents().values.map(\.count).max()))
        signal(SIGXFSZ, SIG_IGN)
        setrlimit(__rlimit_resource_t(RLIMIT_FSIZE.rawValue), &limit)
        defer { setrlimit(__rlimit_resource_t(RLIMIT_FSIZE.rawValue), &before) }

        let error = expectFailure(.failed, "full") {
            for number in 1...1000 { try bench.put("record \(number)", String(repeating: "x", count: 500)) }
        }
        #expect(error?.remedy == .freeSpace)
        let names = try bench.names()
        try bench.vault.lock()
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: "wrong") }
        for _ in 1...4 { bench.expectOpens(with: "password", typing: password) }
        #expect(try bench.names() == names)
    }

    @Test func aNewerFormatIsLeftAlone() throws {
        let bench = try Bench()
        try bench.withDatabase { try $0.execute("PRAGMA user_version = \(Schema.version + 1)") }
        let before = try bench.folder.contents()["vault.db"]
        #expect(expectFailure(.unavailable, "newer") { try bench.open() }?.remedy == .upgrade)
        expectFailure(.unavailable, "newer") { try bench.recover() }
        #expect(try bench.folder.contents()["vault.db"] == before)
    }

    @Test(arguments: [0, 50, 4096, 8192])
    func aDatabaseThatIsCutShortIsDamagedAndNeverReplaced(length: Int) throws {
        let bench = try Bench()
        let whole = try #require(bench.folder.contents()["vault.db"])
        try bench.folder.write(Array(whole.prefix(length)), to: "vault.db")
        #expect(expectFailure(.damaged) { try bench.open() }?.remedy == .restoreBackup)
        expectFailure(.failed, "already") { try bench.provision(.cheap()) }
        #expect(try bench.state == .unavailable)
    }
}
