import Foundation
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseImporting
@testable import MortiseStore

/// Damage to the database's own structure, which hides rows instead of altering them.
@Suite struct BadPageTests {
    private static let names = (100..<800).map { "site \($0)" }

    private let bench: Bench

    init() throws {
        bench = try Bench()
        try bench.open()
        var batch = ImportBatch(limit: 1 << 20)
        for name in Self.names { try batch.add(name, fields: [("password", Secret("for " + name))], line: 1) }
        _ = try bench.vault.unlocked().importRecords(batch, isDryRun: false) {}
    }

    /// Changes the page that holds a value of a row in the middle of the vault.
    private func changePage(
        holding column: String, of table: String, where row: String, _ change: (inout ArraySlice<UInt8>) -> Void
    ) throws {
        let value = try bench.read(column, of: table, where: row)
        var file = try bench.folder.read("vault.db")
        let size = Int(file[16]) << 8
        // A page that was split may have left a stale copy in another.
        for start in stride(from: 0, to: file.count, by: size)
        where file[start] == 0x0d && Array(file[start..<start + size]).holds(value) {
            change(&file[start..<start + size])
        }
        try bench.folder.write(file, to: "vault.db")
        try bench.open()
    }

    private func zero(_ page: inout ArraySlice<UInt8>) { for index in page.indices { page[index] = 0 } }

    /// Expects every record to be right or to be refused as damaged, and a rotation to lose none of either sort.
    private func expectOnlyThatPageIsLost() throws {
        func sound() -> [String] { Self.names.filter { (try? bench.get($0)) == "for " + $0 } }
        let before = sound()
        #expect(50..<Self.names.count ~= before.count)
        for name in Set(Self.names).subtracting(before).sorted().prefix(2) {
            expectFailure(.damaged) { try bench.get(name) }
        }
        expectFailure(.damaged) { try bench.backUp() }
        try bench.rotate()
        try bench.vault.contents.checkDatabase()
        #expect(try sound() == before && bench.vault.contents.recordCount() == Self.names.count + 1)
    }

    @Test func rule8_aBadPageOfRecordsCostsOnlyThose() throws {
        try changePage(holding: "key", of: "records", where: "id = 100", zero)
        expectFailure(.damaged) { try bench.vault.contents.checkDatabase() }
        try expectOnlyThatPageIsLost()
    }

    @Test func rule8_aBadPageOfFieldsCostsOnlyTheirRecords() throws {
        try changePage(holding: "value", of: "fields", where: part(of: 100), zero)
        try expectOnlyThatPageIsLost()
    }

    @Test func rule8_aRowThatItsPageNoLongerCountsDoesNotVanish() throws {
        try changePage(holding: "key", of: "records", where: "id = 100") { $0[$0.startIndex + 4] -= 1 }
        expectFailure(.damaged) { try bench.names() }
        try expectOnlyThatPageIsLost()
    }

    @Test func rule8_aNewRecordDoesNotTakeThePlaceOfAHiddenOne() throws {
        try changePage(holding: "key", of: "records", where: "id = \(Self.names.count + 1)") {
            $0[$0.startIndex + 4] -= 1
        }
        try bench.put("new", "value")
        try bench.rotate()
        #expect(try bench.vault.contents.recordCount() == Self.names.count + 2 && bench.get("new") == "value")
    }

    private func changeFile(_ change: (inout [UInt8], _ pageBytes: Int) -> Void) throws {
        bench.stop()
        // Opening format 1 would migrate it.
        if try bench.folder.read("vault.db")[63] > 1 { bench.settle() }
        var file = try bench.folder.read("vault.db")
        change(&file, Int(file[16]) << 8)
        try bench.folder.write(file, to: "vault.db")
    }

    @Test func aDocumentsFolderThatCannotBeListedStopsNoUnlock() throws {
        bench.stop()
        try FileManager.default.createSymbolicLink(
            atPath: bench.folder["documents"].path, withDestinationPath: "documents")
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func rule8_withTheRootOfEveryTreeLostTheVaultDoesNotPassForEmpty() throws {
        try changeFile { file, page in zero(&file[2 * page..<5 * page]) }
        try bench.open()
        expectFailure(.damaged) { try bench.names() }
        try bench.rotate()
        #expect(try bench.vault.contents.recordCount() == 1 && !bench.read("retired", of: "records").isEmpty)
    }

    @Test(arguments: [1, 6] as [UInt8]) func aFirstPageThatHidesTablesIsRefused(listing count: UInt8) throws {
        try bench.vault.unlocked().document("scan").write { _ in }
        try changeFile { file, _ in file[104] = count }
        expectFailure(.damaged) { try bench.open() }
    }

    /// Adds a page to the file, as a list of free pages that names only pages beyond its end.
    private func spoilFreeList(of file: inout [UInt8], pageBytes: Int, faults: Int) {
        func words(_ values: [Int]) -> [UInt8] {
            values.flatMap { value in [24, 16, 8, 0].map { UInt8(truncatingIfNeeded: value >> $0) } }
        }
        let page = file.count / pageBytes + 1
        let list = words([0, faults] + (1...faults).map { page + $0 })
        file += list + [UInt8](repeating: 0, count: pageBytes - list.count)
        file[28..<40] = words([page, page, faults + 1])[...]
    }

    @Test func aBadFreeListBesideAFirstDocumentsDraftCostsNothing() throws {
        let documents = bench.folder["documents"].path
        try bench.useTablesOfFormat1()
        try changeFile { file, page in spoilFreeList(of: &file, pageBytes: page, faults: 1) }
        try FileManager.default.createDirectory(atPath: documents, withIntermediateDirectories: true)
        try bench.folder.write([0], to: "documents/\([UInt8].random(count: identifierBytes).hex).draft")
        try bench.open()
        try bench.rotate()
        #expect(try Self.names.allSatisfy { try bench.get($0) == "for " + $0 })
        #expect(try FileManager.default.contentsOfDirectory(atPath: documents).isEmpty)
    }

    @Test(arguments: [1, 99, 100, 200]) func aBadFreeListDoesNotCoverForHiddenTables(faults: Int) throws {
        try bench.vault.unlocked().document("scan").write { _ in }
        try bench.useTablesOfFormat1()
        try changeFile { file, page in
            spoilFreeList(of: &file, pageBytes: page, faults: faults)
            file[104] = 4
        }
        let documents = bench.folder["documents"].path
        for name in try FileManager.default.contentsOfDirectory(atPath: documents) {
            try FileManager.default.moveItem(atPath: "\(documents)/\(name)", toPath: "\(documents)/\(name).draft")
        }
        expectFailure(.damaged) { try bench.open() }
    }

    @Test func rule8_aFirstPageFromBeforeADocumentHidesNothing() throws {
        var former: ArraySlice<UInt8> = []
        try changeFile { file, page in former = file[..<page] }
        try bench.open()
        try bench.put(document: "scan", "contents")
        try changeFile { file, page in file[..<page] = former }
        try bench.open()
        #expect(try bench.get(document: "scan") == "contents")
    }

    @Test func aRecordWhoseIDHasChangedIsDamagedAndNotAbsent() throws {
        let key = try bench.read("tag", of: "records", where: "id = 1")
        try changePage(holding: "key", of: "records", where: "id = 1") { page in
            // The first row lies last. Before its tag are its ID and the types of its columns.
            guard let tag = page.firstRange(of: key), let id = page[..<tag.lowerBound].lastIndex(of: 1) else { return }
            page[id] = 0
        }
        expectFailure(.damaged) { try bench.get("mail") }
    }

    /// An inner page's keys say which page to look in. With all of them wrong, a look-up misses without an error.
    private func mislead(_ table: String, toStartWith bits: UInt8) throws {
        let root = try bench.withDatabase { database in
            try database.execute(
                "CREATE TEMP VIEW wanted AS SELECT rootpage FROM sqlite_master WHERE name = '\(table)'")
            return try database.integer("SELECT * FROM wanted")
        }
        var file = try bench.folder.read("vault.db")
        let start = Int(root - 1) * (Int(file[16]) << 8)
        func number(at offset: Int) -> Int { Int(file[start + offset]) << 8 | Int(file[start + offset + 1]) }
        try #require(file[start] == 0x05)
        for cell in 0..<number(at: 3) {
            let key = start + number(at: 12 + 2 * cell) + 4
            file[key] = file[key] & 0x80 | bits
        }
        try bench.folder.write(file, to: "vault.db")
        try bench.open()
    }

    @Test(arguments: ["records", "fields"], [0, 0x7f] as [UInt8])
    func rule8_wrongKeysInAnInnerPageCostNoRecord(of table: String, firstByte: UInt8) throws {
        try mislead(table, toStartWith: firstByte)
        try bench.rotate()
        try bench.vault.contents.checkDatabase()
        #expect(try Self.names.allSatisfy { try bench.get($0) == "for " + $0 })
        #expect(try bench.vault.contents.recordCount() == Self.names.count + 1)
    }

    @Test func rule8_wrongKeysInAnInnerPageCostNoDocument() throws {
        let names = (1...12).map { String(repeating: "n", count: 500) + "\($0)" }
        for name in names { try bench.vault.unlocked().document(name).write { try $0.append(Secret(name)) } }
        try mislead("documents", toStartWith: 0x7f)
        try bench.rotate()
        #expect(try names.map { try bench.vault.unlocked().document($0).open().read(at: 0, upTo: .max).text } == names)
    }

    @Test func rule8_aNewDocumentDoesNotTakeThePlaceOfAHiddenOne() throws {
        func store(_ name: String) throws { try bench.vault.unlocked().document(name).write { _ in } }
        try ["first", "hidden"].forEach(store)
        try changePage(holding: "key", of: "documents", where: "1") { $0[$0.startIndex + 4] -= 1 }
        try store("new")
        try bench.rotate()
        #expect(try bench.vault.contents.documentCount() == 3 && bench.vault.unlocked().strayFiles().isEmpty)
    }
}
