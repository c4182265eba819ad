import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

/// Holds a transaction open, since the quota is checked inside it.
private struct HoldingAllowance: ResourceLimits {
    let records = Int.max
    /// Called at each check, with how much the vault has grown.
    let onGrowth: @Sendable (Int) throws -> Void

    func checkGrowth(to size: Int, by growth: Int) throws { try onGrowth(growth) }

    func inTurn<Result>(
        memoryMiB: Int, passes: Int, waiting: (_ notice: String?) throws -> Void, _ body: () throws -> Result
    ) throws -> Result { try body() }
}

@Suite struct ReadsDuringWritesTests {
    private let bench: Bench

    init() throws { bench = try Bench(managedBy: tenDays) }

    @Test func readsGoOnWhileASyncOfSeveralPagesIsApplied() throws {
        let gate = Gate()
        bench.stop()
        // A page that is only spooled grows the vault by less than this.
        bench.resourceLimits = HoldingAllowance { if $0 > 100_000 { try gate.hold() } }
        let open = try bench.vault.unlock(asking: Person(password))
        for name in ["a", "b", "mail"] { bench.authority.put(name, String(repeating: "x", count: 60_000)) }
        let sync = Background { try open.sync() }
        try gate.waitForArrival()
        #expect(try bench.get("mail") == "hunter2" && bench.names() == ["mail"])
        gate.open()
        _ = try sync.value()
        #expect(try bench.get("mail").count == 60_000 && bench.names() == ["a", "b", "mail"])
    }

    @Test func readsGoOnDuringTheTrialRunOfALongWrite() throws {
        let gate = Gate()
        let open = try bench.vault.unlock(asking: Person(password))
        let write = Background {
            try open.writing(isLong: true) { records in
                try records.remove(Name("mail", as: "name"))
                try gate.hold()
            }
        }
        try gate.waitForArrival()
        #expect(try bench.get("mail") == "hunter2")
        gate.open()
        try write.value()
        #expect(try bench.names().isEmpty)
    }
}
