import Foundation
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

/// What a file backup tool gets, which reads each file at another moment.
@Suite struct FolderCopyTests {
    private let bench: Bench
    private var documents: Folder { bench.folder["documents"] }

    init() throws {
        bench = try Bench()
        try bench.open()
        try bench.put(document: "deed", "version 0")
    }

    private func rewrite(times: Int) throws {
        for number in 1...times { try bench.put(document: "deed", "version \(number)") }
    }

    private func putBack(database: [UInt8], files: Folder.Contents) throws {
        try bench.putBack(["vault.db": database])
        try documents.replace(with: files)
        try bench.open()
    }

    /// Those of the files with these names that are still there.
    private func read(_ names: [String]) throws -> Folder.Contents {
        try documents.contents().filter { names.contains($0.key) }
    }

    private func expectSound(sourceLocation: SourceLocation = #_sourceLocation) throws {
        #expect(try bench.vault.backUp { _ in }.damage == nil, sourceLocation: sourceLocation)
        try bench.put(document: "deed", "afterwards")
        #expect(try bench.get(document: "deed") == "afterwards", sourceLocation: sourceLocation)
    }

    @Test func rule28_aSlowReadOfTheDatabaseGivesAStateThatWasCommittedSinceItBegan() throws {
        let file = try #require(FileHandle(forReadingAtPath: bench.folder["vault.db"].path))
        var (copy, written): ([UInt8], Int) = ([], 0)
        while let piece = try file.read(upToCount: 30_000), !piece.isEmpty {
            copy += piece
            for _ in 1...3 where written < 60 {
                written += 1
                try bench.put("record \(100 + written)", String(repeating: "x", count: 3000))
            }
        }
        try putBack(database: copy, files: documents.contents())
        try bench.vault.contents.checkDatabase()
        let names = try bench.names().dropFirst()
        #expect(!names.isEmpty && names.elementsEqual(names.indices.map { "record \(100 + $0)" }))
        try expectSound()
    }

    @Test(arguments: [1, 3, 9])
    func rule28_documentsThatAreReadAfterTheDatabaseOpen(rewrites: Int) throws {
        let database = try bench.folder.read("vault.db")
        try rewrite(times: rewrites)
        try putBack(database: database, files: documents.contents())
        #expect(try bench.get(document: "deed") == "version \(rewrites > 3 ? rewrites : 0)")
        try expectSound()
    }

    @Test(arguments: [1, 3, 9])
    func rule28_documentsThatAreReadBeforeTheDatabaseOpen(rewrites: Int) throws {
        let files = try documents.contents()
        try rewrite(times: rewrites)
        try bench.put(document: "later", "text")
        try putBack(database: bench.folder.read("vault.db"), files: files)
        #expect(try bench.get(document: "deed") == "version 0")
        #expect(try bench.vault.unlocked().documents().map(\.name) == ["deed"])
        try expectSound()
    }

    @Test func rule28_aListingThatIsLongOutOfDateStillLeadsToAWholeVersion() throws {
        let database = try bench.folder.read("vault.db")
        let names = documents.names
        try rewrite(times: 9)
        try putBack(database: database, files: read(names))
        #expect(try bench.get(document: "deed") == "version 9")
    }

    @Test(arguments: [2, 9], [true, false])
    func rule28_aRotationDuringTheCopyCostsNoDocument(rewrites: Int, isDatabaseFirst: Bool) throws {
        var database = try bench.folder.read("vault.db")
        var files = try documents.contents()
        try bench.rotate()
        try rewrite(times: rewrites)
        #expect(try bench.vault.unlocked().document("deed").history().count == min(rewrites, 3))
        if isDatabaseFirst { files = try documents.contents() } else { database = try bench.folder.read("vault.db") }
        try putBack(database: database, files: files)
        #expect(try bench.get(document: "deed") == "version 0")
    }

    @Test(arguments: [true, false]) func theLastVersionOfASlotGoesAfterADayOrAtAPurge(isPurged: Bool) throws {
        try bench.rotate()
        try rewrite(times: 5)
        try #require(documents.names.count == 5)
        if isPurged {
            #expect(try bench.vault.purge(.document("deed"), proof: bench.proof) == 3)
        } else {
            bench.clock.pass(86400)
            try bench.open()
        }
        #expect(documents.names.count == (isPurged ? 1 : 4))
    }

    @Test func rule28_aDocumentWhoseSlotAPurgeEmptiedIsFoundUnderItsOwnName() throws {
        try rewrite(times: 1)
        try bench.vault.unlocked().document("deed").undo()
        try bench.vault.purge(.all, proof: bench.proof)
        try bench.put(document: "later", "text")
        let files = try documents.contents()
        try rewrite(times: 1)
        try putBack(database: bench.folder.read("vault.db"), files: files)
        #expect(try bench.get(document: "deed") == "version 0")
        try expectSound()
    }

    @Test func rule27_documentsComeBackWhenTheirFilesDo() throws {
        let files = try documents.contents()
        try putBack(database: bench.folder.read("vault.db"), files: [:])
        try documents.replace(with: files)
        try bench.vault.unlocked().document("deed").undo()
        #expect(try bench.get(document: "deed") == "version 0")
    }

    @Test(arguments: [true, false])
    func rule28_aCopyThatIsPutBackUnderARunningVaultLosesNoLaterWrite(byRenaming: Bool) throws {
        let copy = Data(try bench.folder.read("vault.db"))
        let path = bench.folder["vault.db"].path
        try bench.put("mail", "rolled back")
        try copy.write(to: URL(filePath: path), options: byRenaming ? .atomic : [])
        // As `cp -a` and `rsync -a` do.
        try FileManager.default.setAttributes([.modificationDate: Date(timeIntervalSinceNow: -60)], ofItemAtPath: path)
        expectFailure(.inputNeeded) { try bench.put("bank", "not acknowledged") }
        try bench.open()
        try bench.put("bank", "acknowledged")
        bench.expectOpens(with: "recovery")
        #expect(try bench.get("bank") == "acknowledged")
    }
}
