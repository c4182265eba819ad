import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

@Suite struct RecordTests {
    private let bench: Bench

    init() throws {
        bench = try Bench()
        try bench.open()
    }

    @Test func severalFieldsChangeTogetherOrNotAtAll() throws {
        let bench = try Bench()
        try bench.open()
        let mail = try bench.vault.unlocked().record("mail")
        let tooLarge = Secret(copying: [UInt8](repeating: 0, count: Limits.fieldBytes + 1))
        #expect(failure { try mail.update(["username": Secret("me"), "notes": tooLarge]) } == .badInput)
        #expect(try mail.fieldNames() == ["password"])
        try mail.update(["username": Secret("me"), "url": Secret("example.org"), "password": nil])
        #expect(try mail.fieldNames() == ["url", "username"] && mail.history().count == 1)
        try mail.update(["username": nil, "url": nil])
        #expect(try bench.vault.unlocked().deletedNames() == ["mail"])
    }

    @Test func randomWritesRemovalsAndRotationsAgreeWithADictionary() throws {
        var random = SeededRandom(seed: 1)
        var model = ["mail": ["password": Array("hunter2".utf8)]]
        for _ in 1...80 {
            let name = "record \(random.number(below: 6))"
            let field = "field \(random.number(below: 3))"
            let record = try bench.vault.unlocked().record(name)
            switch random.number(below: 8) {
            case 0: try bench.rotate()
            case 1: #expect(failure(of: record.remove) == (model.removeValue(forKey: name) == nil ? .notFound : nil))
            default:
                let value = random.bytes(random.number(below: 100))
                try record.set(field, to: Secret(copying: value))
                model[name, default: [:]][field] = value
            }
        }
        var exported: [String: [String: [UInt8]]] = [:]
        try bench.vault.contents.export(proof: bench.proof) { record in
            for (field, value) in record.fields { exported[record.name, default: [:]][field] = value.bytes }
        }
        #expect(exported == model)
        #expect(try bench.vault.unlocked().names(startingWith: "rec") == Array(model.keys.sorted().dropFirst()))
    }

    @Test func whatIsMissingIsNotFound() {
        expectFailure(.notFound, "bank") { try bench.get("bank") }
        expectFailure(.notFound, "notes") { try bench.get("mail", field: "notes") }
    }

    @Test func ifAbsentKeepsAValue() throws {
        let record = try bench.vault.unlocked().record("mail")
        expectFailure(.failed, "already") { try record.set("password", to: Secret("changed"), ifAbsent: true) }
        try record.set("notes", to: Secret(""), ifAbsent: true)
        #expect(try record.fieldNames() == ["notes", "password"] && bench.get("mail") == "hunter2")
    }

    @Test func aFieldHoldsOneMebibyte() throws {
        try bench.put("large", String(repeating: "x", count: 1 << 20))
        expectFailure(.badInput) { try bench.put("large", String(repeating: "y", count: 1 << 20 + 1)) }
        #expect(try bench.get("large").utf8.count == 1 << 20)
    }

    @Test func aNameIsBoundedTextWithoutControls() throws {
        for name in ["", "a\nb", "a\0", "\u{1b}[2J", "\u{85}", String(repeating: "x", count: 1025)] {
            expectFailure(.badInput, "record's name") { try bench.put(name, "value") }
            expectFailure(.badInput, "field's name") { try bench.put("mail", "value", field: name) }
        }
        try bench.put(String(repeating: "e\u{301}", count: 512), "value")
        #expect(try bench.names().map(\.utf8.count) == [4, 1024])
    }

    @Test func namesAreNormalised() throws {
        try bench.put("cafe\u{301}", "value", field: "cl\u{e9}")
        #expect(try bench.get("caf\u{e9}", field: "cle\u{301}") == "value")
        let names = try bench.vault.unlocked().names(startingWith: "cafe\u{301}")
        #expect(names.map { Array($0.utf8) } == [Array("caf\u{e9}".utf8)])
    }

    @Test func aPurgedRecordIsInNoFile() throws {
        try bench.put("bank", "other")
        let head = try #require(Loot(bench).rows.last).key
        #expect(try bench.folder.holds(head))
        try bench.vault.unlocked().record("bank").remove()
        try bench.vault.purge(.record("bank"), proof: bench.proof)
        #expect(try !bench.folder.holds(head))
    }

    @Test func concurrentWritesToOneRecordAllLast() throws {
        let record = try bench.vault.unlocked().record("shared")
        let writes = (1...8).map { number in Background { try record.set("field \(number)", to: Secret("value")) } }
        try bench.rotate()
        for write in writes { try write.value() }
        #expect(try record.fieldNames().count == 8)
    }
}
