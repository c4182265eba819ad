import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct HistoryTests {
    private let bench: Bench
    private var vault: UnlockedVault { get throws { try bench.vault.unlocked() } }
    private var mail: Record { get throws { try vault.record("mail") } }
    private var deed: Document { get throws { try vault.document("deed") } }
    private var files: Int { bench.folder["documents"].names.count }

    init() throws {
        bench = try Bench()
        try bench.open()
    }

    private func formerValues(of name: String = "mail") throws -> [String] {
        let record = try vault.record(name)
        return try record.history().map { try record.field("password", previous: $0.number).text }
    }

    private func formerTexts(of name: String = "deed") throws -> [String] {
        let document = try vault.document(name)
        return try document.history().map { try document.open(previous: $0.number).text }
    }

    @Test func rule27_aReplacementCanBeUndoneAndSoCanTheUndo() throws {
        try bench.put("mail", "slip")
        #expect(try mail.history().map(\.change) == [.replaced] && mail.history().map(\.fields) == [["password"]])
        try mail.undo()
        #expect(try bench.get("mail") == "hunter2" && formerValues() == ["slip", "hunter2"])
        try mail.undo()
        #expect(try bench.get("mail") == "slip")
        expectFailure(.notFound, "only 3") { try mail.undo(previous: 4) }
        expectFailure(.badInput) { try mail.undo(previous: 0) }
        expectFailure(.notFound, "no record") { try vault.record("never").history() }
    }

    @Test func rule27_aRenameOntoARemovedNameAndBackLeavesItsHistoryThere() throws {
        try mail.remove()
        for value in ["one", "two"] { try bench.put("other", value) }
        try vault.record("other").rename(to: "mail")
        #expect(try formerValues() == ["one", "hunter2"])
        try mail.rename(to: "other")
        #expect(try formerValues(of: "other") == ["one"] && vault.deletedNames() == ["mail"])
        try mail.undo()
        #expect(try bench.get("mail") == "hunter2")
    }

    @Test func rule27_aRenameOntoARemovedNamePushesNoneOfItsVersionsOut() throws {
        try bench.put(document: "deed", "removed")
        try deed.remove()
        for number in 1...4 { try bench.put(document: "other", "\(number)") }
        try vault.document("other").rename(to: "deed")
        try bench.put(document: "deed", "5")
        try bench.rotate()
        #expect(try formerTexts() == ["4", "3", "2", "removed"])
    }

    @Test func rule28_aFormerVersionWhoseFileIsMissingIsDamagedAndNoOtherTakesItsNumber() throws {
        for text in ["one", "two"] { try bench.put(document: "deed", text) }
        let before = bench.folder["documents"].names
        try bench.put(document: "deed", "three")
        let earlier = Secret(copying: try bench.backUp().prefix(BackupOrigin.length))
        for name in Set(bench.folder["documents"].names).subtracting(before) {
            try bench.folder["documents"].remove(name)
        }
        expectFailure(.damaged) { try deed.open(previous: 1) }
        #expect(try bench.vault.backUp { _ in }.damage != nil)
        try bench.vault.purge(.all, proof: bench.proof)
        #expect(try bench.vault.backups.relation(toBackupStartingWith: earlier) == .diverged)
    }

    @Test func rule8_aRotationReportsADamagedFormerVersionAndKeepsTheBackupsThatHaveIt() throws {
        try mail.remove()
        let earlier = Secret(copying: try bench.backUp().prefix(BackupOrigin.length))
        try bench.damage("value", of: "fields", where: part(of: 1))
        let person = Person(bench.recoveryKey)
        try bench.vault.rotate(proof: Proof(with: "recovery", asking: person))
        #expect(
            try person.wasTold("1 former version")
                && bench.vault.backups.relation(toBackupStartingWith: earlier) == .diverged)
    }

    @Test func rule27_aRemovalIsInNoListingAndCanBeUndone() throws {
        try mail.remove()
        #expect(try bench.names() == [] && vault.deletedNames() == ["mail"] && bench.vault.contents.recordCount() == 0)
        expectFailure(.notFound) { try bench.get("mail") }
        try bench.put("bank", "takes no ID of a former version")
        try mail.undo()
        #expect(try bench.get("mail") == "hunter2" && vault.deletedNames() == [])
    }

    @Test func rule27_theOldestVersionMakesWayAndTheSameValueAddsNone() throws {
        try bench.setPolicy(.cheap(#""keepVersions": 3"#))
        for value in ["a", "b", "c", "d", "d", "d", "d"] { try bench.put("mail", value) }
        #expect(try formerValues() == ["c", "b", "a"])
        try bench.setPolicy(.cheap(#""keepVersions": 1"#))
        #expect(try formerValues() == ["c"])
        #expect(try bench.withDatabase { try $0.integer("SELECT count(*) FROM fields") } == 2)
    }

    @Test func aPolicyThatKeepsNothingLeavesNothingInAnyFile() throws {
        try bench.setPolicy(.cheap(#""keepVersions": 0"#))
        try bench.put(document: "deed", "text")
        let sealed = try bench.read("value", of: "fields")
        try bench.open()
        try mail.remove()
        try deed.remove()
        #expect(try vault.deletedNames() == [] && files == 0)
        #expect(try !bench.folder.contents().values.contains { $0.holds(sealed) })
    }

    @Test func rule27_whatWasRemovedExpiresButWhatCameBackKeepsItsHistory() throws {
        try bench.put("bank", "value")
        try bench.put(document: "deed", "text")
        try vault.removeRecords(["bank", "mail"])
        try deed.remove()
        try mail.undo()
        bench.clock.pass(90 * 86400 - 1)
        try bench.open()
        #expect(try vault.deletedNames() == ["bank"] && vault.deletedDocuments().map(\.name) == ["deed"])
        bench.clock.pass(1)
        try bench.open()
        #expect(try files == 0 && vault.deletedNames() == [] && formerValues() == ["hunter2"])
    }

    @Test func rule27_formerVersionsRotate() throws {
        try bench.put("mail", "second")
        for text in ["first", "second"] { try bench.put(document: "deed", text) }
        let old = try bench.keys
        try bench.rotate()
        #expect(try formerValues() == ["hunter2"] && formerTexts() == ["first"])
        try bench.vault.contents.withStorage { storage in
            let records = Records(storage.store.records, keys: old)
            let history = storage.store.records.history
            #expect(try history.count() == 2)
            try history.forEachEntry { entry in
                #expect(entry.record.flatMap(records.cipher.name) == nil)
                #expect(entry.document.flatMap(records.catalog.name) == nil)
            }
        }
    }

    @Test func rule8_aDocumentThatIsWrittenAfterARotationHasANewKey() throws {
        func key() throws -> [UInt8] {
            try vault.reading { try $0.catalog.head(named: Name(normalizing: "deed")) }.key.secret.bytes
        }
        try bench.put(document: "deed", "before")
        let before = try key()
        try bench.rotate()
        try bench.put(document: "deed", "after")
        #expect(try key() != before)
        try deed.undo()
        try bench.put(document: "deed", "after an undo")
        #expect(try key() != before)
    }

    @Test func rule27_aPurgeTakesAProofLeavesTheValueAndLeavesNoTraceOfTheRest() throws {
        let sealed = try bench.read("value", of: "fields")
        try bench.open()
        try bench.put("mail", "second")
        for text in ["first", "second"] { try bench.put(document: "deed", text) }
        expectFailure(.wrongSecret) { try bench.vault.purge(.all, proof: Proof(asking: Person("wrong"))) }
        #expect(try bench.vault.purge(.record("mail"), proof: bench.proof) == 1)
        #expect(try !bench.folder.contents().values.contains { $0.holds(sealed) })
        #expect(try bench.get("mail") == "second" && formerValues() == [] && formerTexts() == ["first"])
        #expect(try bench.vault.purge(.all, proof: bench.proof) == 1)
        #expect(try bench.get(document: "deed") == "second" && files == 1)
        expectFailure(.notFound) { try bench.vault.purge(.document("mail"), proof: bench.proof) }
    }

    @Test func aPurgeGivesTheRoomBack() throws {
        for letter in "abcd" { try bench.put("mail", String(repeating: letter, count: 500_000)) }
        try mail.remove()
        try bench.vault.purge(.all, proof: bench.proof)
        #expect(try bench.folder.read("vault.db").count < 500_000)
    }

    @Test func aRenamingTakesTheHistoryAlongAndAddsNoVersion() throws {
        try bench.put("gone", "of another record")
        try bench.put("mail", "second")
        try vault.record("gone").remove()
        try bench.put("taken", "value")
        expectFailure(.failed, "already") { try mail.rename(to: "taken") }
        try mail.rename(to: "gone")
        #expect(try bench.names() == ["gone", "taken"] && vault.deletedNames() == [])
        #expect(try bench.get("gone") == "second" && formerValues(of: "gone") == ["hunter2", "of another record"])

        try vault.renameRecords([("gone", "taken"), ("taken", "last")])
        #expect(try bench.get("taken") == "second" && bench.get("last") == "value" && formerValues(of: "last") == [])
    }

    @Test func rule27_aDocumentKeepsThreeVersionsAndAnUndoCopiesNoFile() throws {
        for number in 1...5 { try bench.put(document: "deed", "version \(number)") }
        #expect(try formerTexts() == ["version 4", "version 3", "version 2"] && files == 4)
        try deed.undo(previous: 3)
        #expect(try bench.get(document: "deed") == "version 2" && files == 4)
        try deed.rename(to: "title")
        #expect(try formerTexts(of: "title") == ["version 5", "version 4", "version 3"])
        try vault.document("title").remove()
        try vault.document("title").undo()
        try bench.vault.purge(.all, proof: bench.proof)
        #expect(try bench.get(document: "title") == "version 2" && files == 1 && vault.strayFiles() == [])
    }

    @Test func aRecordWithNoFieldsLendsItsIDToNoOther() throws {
        try vault.revise(startingWith: "") { _, _ in [.write("bare", fields: [:]), .remove("bare")] }
        try bench.put("bank", "value")
        try vault.record("bank").remove()
        try bench.vault.purge(.record("bare"), proof: bench.proof)
        #expect(try formerValues(of: "bank") == ["value"])
    }

    @Test func rule27_anUndoMendsADamagedRecord() throws {
        try bench.put("mail", "second")
        try bench.damage("value", of: "fields", where: part(of: 2))
        try bench.open()
        try mail.undo()
        #expect(try bench.get("mail") == "hunter2")
        _ = try bench.backUp()
    }

    @Test func aNameInTheLogOpensAfterARotationButOnlyInItsOwnVault() throws {
        let token = try vault.logToken(for: "bank")
        #expect(try token != vault.logToken(for: "bank"))
        try bench.rotate()
        #expect(try vault.name(forLogToken: token) == "bank" && vault.name(forLogToken: "zz") == nil)
        let other = try Bench(.sso)
        try other.open()
        #expect(try other.vault.unlocked().name(forLogToken: token) == nil)
    }
}
