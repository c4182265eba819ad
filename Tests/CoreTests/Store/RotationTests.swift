import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

@Suite struct RotationTests {
    private let bench: Bench

    /// "bank" is the second of three records.
    init() throws {
        bench = try Bench()
        try bench.open()
        try bench.put("bank", "other")
        try bench.put("shop", "third")
    }

    private func damageBank(_ columns: String...) throws {
        for column in columns {
            let isValue = column == "value"
            try bench.damage(column, of: isValue ? "fields" : "records", where: isValue ? part(of: 2) : "id = 2")
        }
    }

    /// Rotates, and checks what holds whatever is damaged. Returns what the person was told.
    @discardableResult
    private func rotate(damaged: Int, sourceLocation: SourceLocation = #_sourceLocation) throws -> String {
        let person = Person(bench.recoveryKey)
        let keyID = try bench.keyID
        let count = try bench.vault.contents.recordCount()
        try bench.vault.rotate(proof: Proof(with: "recovery", asking: person))
        #expect(bench.events.value.last == .rotated(damagedRecords: damaged), sourceLocation: sourceLocation)
        bench.expectOpens(with: "recovery", sourceLocation: sourceLocation)
        #expect(try bench.keyID != keyID && bench.get("shop") == "third", sourceLocation: sourceLocation)
        #expect(try bench.names().count == count, sourceLocation: sourceLocation)
        return person.told.joined()
    }

    @Test func rule8_rotationReplacesTheAccountKeyAndTheIndexKey() throws {
        let old = try bench.keys
        let before = try Loot(bench)
        #expect(try rotate(damaged: 0) == "")
        let new = try bench.keys
        let after = try Loot(bench)
        #expect(new.account.secret.bytes != old.account.secret.bytes)
        #expect(new.index.secret.bytes != old.index.secret.bytes)
        #expect(Set(before.rows.map(\.tag)).isDisjoint(with: after.rows.map(\.tag)))
        #expect(try after.values(openedBy: old.account.secret) == [])
    }

    @Test func rule8_noFileKeepsWhatTheOldKeyOpened() throws {
        let heads = try Loot(bench).rows.map(\.key)
        #expect(try heads.allSatisfy(bench.folder.holds))
        try bench.rotate()
        #expect(try !heads.contains(where: bench.folder.holds))
    }

    @Test func rule8_anUnlockedVaultGoesOnUnderTheNewKey() throws {
        let record = try bench.vault.unlocked().record("bank")
        try bench.rotate()
        try record.set("password", to: Secret("changed"))
        #expect(try Loot(bench).values(openedBy: bench.keys.account.secret) == ["hunter2", "third", "changed"])
    }

    @Test func rule8_rotationReachesEveryRecordOfALargeVault() throws {
        try bench.vault.unlocked().writing { records in
            for number in 1...1100 {
                let name = Name(normalizing: "record \(number)")
                try records.insert(PlainRecord(storedName: name, values: [name: Secret("value")]))
            }
        }
        try rotate(damaged: 0)
        #expect(try bench.vault.unlocked().damage() == nil)
    }

    @Test func rule8_rotationReachesEveryRecordWhenLargeOnesCutItsBatchesShort() throws {
        let large = String(repeating: "x", count: 400_000)
        for number in 1...7 { try bench.put("large \(number)", large) }
        try rotate(damaged: 0)
        #expect(try bench.vault.unlocked().damage() == nil && bench.get("large 1") == large)
    }

    @Test(arguments: [0, 1])
    func rule8_rotationMissesADroppedField(position: Int) throws {
        try bench.put("bank", "alice", field: "username")
        let bank = try bench.rowID(of: "bank")
        try bench.withDatabase { try $0.execute("DELETE FROM fields WHERE \(part(position, of: bank))") }
        #expect(try rotate(damaged: 1).contains(#""bank""#))
    }

    @Test func rule8_removingARecordWhoseIDIsDamagedTakesNoOtherRecordsFields() throws {
        // Times 1,024, this would wrap round to the fields of "shop".
        try bench.withDatabase { try $0.execute("UPDATE records SET id = \(1 << 54 + 3) WHERE id = 2") }
        try bench.open()
        try bench.vault.unlocked().record("bank").remove()
        #expect(try bench.get("shop") == "third")
    }

    @Test(arguments: ["name", "tag"])
    func rule8_aDamagedNameOrTagIsMended(column: String) throws {
        try damageBank(column)
        try bench.open()
        #expect(try bench.get("bank") == "other")
        #expect(try rotate(damaged: 0) == "")
        try bench.put("bank", "alice", field: "username")
        #expect(try bench.names() == ["bank", "mail", "shop"] && bench.get("bank") == "other")
    }

    @Test(arguments: ["key", "value"])
    func rule8_aDamagedHeadOrFieldIsSetAsideAndReported(column: String) throws {
        try damageBank(column)
        for _ in 1...2 { #expect(try rotate(damaged: 1).contains(#""bank""#)) }
        expectFailure(.damaged, "bank") { try bench.get("bank") }
        try bench.vault.unlocked().record("bank").remove()
        try rotate(damaged: 0)
    }

    @Test func rule8_aRecordWithNeitherHeadNorNameGetsANameThatLasts() throws {
        try damageBank("key", "name")
        try bench.open()
        expectFailure(.damaged, "1 record") { try bench.names() }
        let told = try rotate(damaged: 1)
        let name = try #require(bench.names().first { $0.hasPrefix("damaged/") })
        #expect(told.contains(name))
        #expect(try rotate(damaged: 1).contains(name))
        expectFailure(.damaged) { try bench.get(name) }
    }

    @Test func rule8_aHeadThatWasSetAsideCanStillBeRepaired() throws {
        let old = try bench.keys
        try damageBank("key")
        for _ in 1...2 { try rotate(damaged: 1) }
        var row = try Loot(bench).rows[1]
        let context = RecordCipher(keys: try bench.keys).context(.retiredKey, row: row.id)
        let retired = try #require(try bench.keys.account.open(row.retired, in: context)).bytes
        #expect(retired.holds(old.generation.keyID) && retired.holds(old.account.secret.bytes))
        row.key = row.key.flipped()
        let head = try #require(RecordCipher(keys: old).head(in: row))
        #expect(try Loot(bench).values(openedBy: [head]) == ["other"])
    }

    @Test func rule8_aRecordThatDamageHidFromAWriteDoesNotVanish() throws {
        try damageBank("tag")
        try bench.open()
        try bench.put("bank", "changed")
        try bench.rotate()
        #expect(try bench.get("bank") == "changed")
        #expect(try bench.names().map { try bench.get($0) }.sorted() == ["changed", "hunter2", "other", "third"])
    }

    @Test func rule8_anExportAndABackupNameWhatTheyLeaveOut() throws {
        try damageBank("value")
        var exported: [String] = []
        expectFailure(.damaged, "bank") {
            try bench.vault.contents.export(proof: bench.proof) { exported.append($0.name) }
        }
        #expect(exported == ["mail", "shop"])
        try bench.open()
        expectFailure(.damaged, "bank") { try bench.backUp() }
    }
}
