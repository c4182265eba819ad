import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseImporting
@testable import MortiseStore

@Suite struct ImportTests {
    private typealias Entry = (name: String, password: String)

    private let bench: Bench

    init() throws {
        bench = try Bench()
        try bench.open()
    }

    private func batch(_ entries: [Entry], limit: Int = 8 << 20) throws -> ImportBatch {
        var batch = ImportBatch(limit: limit)
        for (line, entry) in zip(1..., entries) {
            try batch.add(entry.name, fields: [("password", Secret(entry.password))], line: line)
        }
        return batch
    }

    @discardableResult
    private func add(_ entries: [Entry], isDryRun: Bool = false, check: () throws -> Void = {}) throws -> ImportSummary
    {
        try bench.vault.unlocked().importRecords(batch(entries), isDryRun: isDryRun, check: check)
    }

    @Test func aClashComesInUnderANumberAndReplacesNothing() throws {
        let summary = try add([("mail", "other"), ("mail (2)", "its own"), ("bank", "one"), ("bank", "two")])
        #expect(try bench.names() == ["bank", "bank (2)", "mail", "mail (2)", "mail (3)"])
        #expect(try bench.names().map { try bench.get($0) } == ["one", "two", "hunter2", "its own", "other"])
        #expect(summary.added == 4 && summary.renamed == 2)
        #expect(summary.renamings.map { "\($0.line) \($0.name)" } == ["1 mail (3)", "4 bank (2)"])
    }

    @Test func theSameFileAgainAddsNothing() throws {
        let entries: [Entry] = [("mail", "hunter2"), ("mail", "other"), ("mail", "other"), ("bank", "one")]
        let first = try add(entries)
        let second = try add(entries)
        #expect([first.added, first.present, first.repeated] == [2, 1, 1])
        #expect([second.added, second.present, second.repeated] == [0, 3, 1])
        #expect(try bench.names() == ["bank", "mail", "mail (2)"])
    }

    @Test func aFewEntriesArePlacedInALargeVaultAsInASmallOne() throws {
        let gap = ImportPlanner.longestGap
        try add((1...3 * gap).map { ("site \($0)", "filler") } + [("mail (2)", "second"), ("mail (\(gap))", "far")])
        let entries: [Entry] = [("mail", "hunter2"), ("mail", "far"), ("mail", "new"), ("bank", "one")]
        let summary = try add(entries)
        #expect([summary.added, summary.present] == [2, 2] && summary.renamings.map(\.name) == ["mail (3)"])
        #expect(try add(entries).present == 4)
    }

    @Test func aDryRunCountsAndStoresNothing() throws {
        #expect(try add([("mail", "other"), ("bank", "one")], isDryRun: true).added == 2)
        #expect(try bench.names() == ["mail"])
    }

    @Test func aNameThatMustBeCutToTakeANumberIsKeptInAField() throws {
        let long = String(repeating: "n", count: Limits.nameBytes)
        let renamed = try #require(add([(long, "one"), (long, "two")]).renamings.first).name
        #expect(try bench.get(renamed) == "two" && bench.get(renamed, field: ImportBatch.originalName) == long)
        #expect(try add([(long, "two")]).present == 1)
    }

    @Test(arguments: [["key"], ["key", "name"]])
    func rule8_aDamagedRecordKeepsItsNameAndTheFilesCopyComesInBesideIt(damaged columns: [String]) throws {
        for column in columns { try bench.damage(column, of: "records") }
        try bench.open()
        #expect(try add([("mail", "hunter2")]).renamings.map(\.name) == ["mail (2)"])
        expectFailure(.damaged) { try bench.get("mail") }
    }

    @Test func rule7_anImportThatIsAbandonedLeavesNoneOfItsRecords() throws {
        let entries = (1...30).map { ("site \($0)", String(repeating: "x", count: 30_000)) }
        var checks = 0
        expectFailure(.cancelled) {
            try add(entries) {
                checks += 1
                if checks == 3 { throw Person.backsOut }
            }
        }
        #expect(try bench.names() == ["mail"])
        #expect(try add(entries).added == 30)
    }

    @Test func anotherTargetIsGivenJustWhatItLacks() throws {
        var given: [String] = []
        let entries: [Entry] = [("mail", "hunter2"), ("mail", "other"), ("mail", "other")]
        let summary = try bench.vault.unlocked().reading { records in
            try batch(entries).place(in: records) { given += [$0.text] + $1.values.map(\.text) }
        }
        #expect(given == ["mail (2)", "other"] && [summary.added, summary.present, summary.repeated] == [1, 1, 1])
    }

    @Test func whatIsTooLargeIsRefusedByItsLine() throws {
        func refuse(_ words: String, count: Int, of size: Int) {
            let value = Secret(copying: [UInt8](repeating: 1, count: size))
            expectFailure(.badInput, "Line 7 " + words) {
                var batch = ImportBatch(limit: 2 << 20)
                try batch.add("large", fields: (1...count).map { ("field \($0)", value) }, line: 7)
            }
        }
        refuse("starts a record with more than 1000 fields", count: Limits.fieldsPerRecord + 1, of: 1)
        refuse("starts a record with a value of more than 1 MiB", count: 1, of: Limits.fieldBytes + 1)
        refuse("starts a record of more than 32 MiB", count: 33, of: Limits.fieldBytes)
        refuse("takes the records past the 2 MiB", count: 3, of: Limits.fieldBytes)
    }
}
