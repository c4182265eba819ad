import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

private struct FakeResourceLimits: ResourceLimits {
    var records = 3
    var bytes = 512 << 10
    /// What whoever waits for a turn is told.
    var notice: String?

    func checkGrowth(to size: Int, by growth: Int) throws {
        guard size <= bytes else { throw MortiseError(overQuota: "There is no room.", "vaultMiB") }
    }

    func inTurn<Result>(
        memoryMiB: Int, passes: Int, waiting: (_ notice: String?) throws -> Void, _ body: () throws -> Result
    ) throws -> Result {
        if let notice { for words in [notice, nil] { try waiting(words) } }
        return try body()
    }
}

@Suite struct ResourceLimitsTests {
    private let bench: Bench

    init() throws { bench = try Bench() }

    private func start(under resourceLimits: FakeResourceLimits = FakeResourceLimits()) throws {
        bench.stop()
        bench.resourceLimits = resourceLimits
        try bench.open()
    }

    private func store(_ name: String, bytes: Int) throws {
        try bench.vault.unlocked().document(name).write { try $0.append(.random(count: bytes)) }
    }

    @Test func aRecordPastTheCountIsRefusedButOneThatIsThereCanChange() throws {
        try start()
        for name in ["a", "b"] { try bench.put(name, "first") }
        expectFailure(.failed, "quota of 3 records") { try bench.put("c", "first") }
        try bench.put("b", "second")
        try bench.vault.unlocked().record("a").remove()
        try bench.put("c", "first")
        #expect(try bench.names() == ["b", "c", "mail"])
    }

    @Test func aDocumentPastTheCountIsRefusedAndLeavesNoFile() throws {
        try start()
        for name in ["a", "b", "c", "c"] { try store(name, bytes: 1) }
        expectFailure(.failed, "quota of 3 documents") { try store("d", bytes: 1) }
        // The fourth is the former version of "c".
        #expect(bench.folder["documents"].names.count == 4)
    }

    @Test func recordsAndDocumentsShareTheRoomAndWhatIsRefusedTakesNone() throws {
        let large = String(repeating: "x", count: 300_000)
        try start()
        try store("scan", bytes: 300_000)
        expectFailure(.failed, "no room") { try store("second", bytes: 300_000) }
        expectFailure(.failed, "no room") { try bench.put("large", large) }
        try bench.vault.unlocked().document("scan").remove()
        expectFailure(.failed, "no room") { try bench.put("large", large) }
        try bench.vault.purge(.document("scan"), proof: bench.proof)
        try bench.put("large", large)
        #expect(try bench.get("large") == large)
    }

    @Test func rule7_aVaultPastItsQuotaStillUnlocksAndRotates() throws {
        try start(under: FakeResourceLimits(records: 0, bytes: 0))
        try bench.rotate()
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func rule15_aGuessThatIsGivenUpWhileItWaitsForItsTurnCostsNothing() throws {
        try start(under: FakeResourceLimits(notice: "Others are ahead."))
        let patient = Person("wrong password")
        let leaving = Person("wrong password")
        leaving.onSay = { [unowned leaving] in leaving.isCancelled = true }
        expectFailure(.cancelled) { try bench.vault.unlock(with: "password", asking: leaving) }
        #expect(try leaving.wasTold("Others are ahead.") && bench.misses("password") == 0)
        expectFailure(.wrongSecret) { try bench.vault.unlock(with: "password", asking: patient) }
        #expect(try bench.misses("password") == 1)
    }
}
