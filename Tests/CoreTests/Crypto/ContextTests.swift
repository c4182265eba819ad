import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortiseStore

/// A ciphertext opens only where it was made.
@Suite struct ContextTests {
    private let context = Context(purpose: .field, vaultID: [1], keyID: [2], object: [3], field: [4])

    @Test func rule2_everyPartOfTheContextMatters() {
        let key = RecordKey()
        let sealed = key.seal(Secret("value"), in: context)
        #expect(key.open(sealed, in: context)?.text == "value")
        let changes: [(inout Context) -> Void] = [
            { $0.purpose = .recordName }, { $0.vaultID = [9] }, { $0.keyID = [9] }, { $0.object = [9] },
            { $0.field = [9] }, { ($0.object, $0.field) = ([3, 4], []) }, { ($0.vaultID, $0.keyID) = ([2], [1]) },
        ]
        for (index, change) in changes.enumerated() {
            var other = context
            change(&other)
            #expect(key.open(sealed, in: other) == nil, "change \(index)")
        }
    }

    @Test func rule2_theContextHoldsTheFormatVersionAndTheAlgorithm() {
        let expected = "\0\0\0\u{7}mortise\0\0\0\u{1}\0\0\0\u{3}AES\0\0\0\u{5}field"
        let parts: [UInt8] = [0, 0, 0, 1, 1, 0, 0, 0, 1, 2, 0, 0, 0, 1, 3, 0, 0, 0, 1, 4]
        #expect(context.encoded(algorithm: "AES").bytes == Array(expected.utf8) + parts)
    }

    @Test func rule2_everyByteOfACiphertextIsAuthenticated() {
        let key = RecordKey()
        let sealed = key.seal(Secret("value"), in: context)
        #expect(sealed != key.seal(Secret("value"), in: context))
        for index in sealed.indices {
            #expect(key.open(sealed.flipped(at: index), in: context) == nil)
            #expect(key.open(Array(sealed[..<index]), in: context) == nil)
        }
    }

    @Test func rule2_aWrapperAuthenticatesItsKindItsCostAndItsVault() throws {
        let pair = KeyPair(seed: .random())
        let generation = Generation()
        var enrollment = Enrollment(id: "aaaaaa", kind: "pin", kdfParameters: .floor, label: "PIN")
        enrollment.wrapper = try Wrapper(shares: ["pin": .random()])
            .sealed(to: pair.publicKey, for: enrollment, in: generation)
        #expect(try Wrapper.open(enrollment, with: pair, in: generation)?.shares.count == 1)

        let changes: [(inout Enrollment, inout Generation) -> Void] = [
            { one, _ in one.kind = "password" }, { one, _ in one.id = "bbbbbb" },
            { one, _ in one.kdfParameters?.passes += 1 }, { one, _ in one.kdfParameters?.memoryMiB += 1 },
            { one, _ in one.kdfParameters = nil }, { one, _ in one.salt = one.salt.flipped() },
            { one, _ in one.options = ["uv": "required"] }, { $1.vaultID = $1.vaultID.flipped() },
            { $1.keyID = $1.keyID.flipped() },
        ]
        for change in changes {
            var enrollment = enrollment
            var generation = generation
            change(&enrollment, &generation)
            expectFailure(.damaged) { try Wrapper.open(enrollment, with: pair, in: generation) }
        }
    }

    @Test func rule2_aValueMovedBetweenFieldsFails() throws {
        let bench = try Bench()
        try bench.open()
        try bench.put("mail", "alice", field: "username")
        let mail = try bench.rowID(of: "mail")
        let value = try bench.read("value", of: "fields", where: part(0, of: mail))
        try bench.write(value, to: "value", of: "fields", where: part(1, of: mail))
        try bench.open()
        expectFailure(.damaged, "username") { try bench.get("mail", field: "username") }
        #expect(try bench.get("mail") == "hunter2")
    }

    @Test(arguments: [["value"], ["key"], ["value", "key"], ["value", "key", "name"]])
    func rule2_aValueMovedBetweenRecordsFails(columns: [String]) throws {
        let bench = try Bench()
        try bench.open()
        try bench.put("bank", "other")
        for column in columns {
            let (table, from, to) =
                column == "value" ? ("fields", part(of: 1), part(of: 2)) : ("records", "id = 1", "id = 2")
            try bench.write(bench.read(column, of: table, where: from), to: column, of: table, where: to)
        }
        try bench.open()
        expectFailure(.damaged, "bank") { try bench.get("bank") }
    }

    @Test func rule2_aTagMovedBetweenRecordsLeadsToNoOtherValue() throws {
        let bench = try Bench()
        try bench.open()
        try bench.put("bank", "other")
        try bench.write(bench.read("tag", of: "records", where: "id = 1"), to: "tag", of: "records", where: "id = 2")
        try bench.open()
        #expect(try [bench.get("mail"), bench.get("bank")] == ["hunter2", "other"])
    }

    @Test func rule2_aFieldsEarlierValueCannotBePutBack() throws {
        let bench = try Bench()
        let earlier = try bench.read("value", of: "fields")
        try bench.open()
        try bench.put("mail", "changed")
        try bench.write(earlier, to: "value", of: "fields")
        try bench.open()
        expectFailure(.damaged) { try bench.get("mail") }
    }

    @Test func rule2_aDroppedFieldIsMissed() throws {
        let bench = try Bench()
        try bench.withDatabase { try $0.run("DELETE FROM fields") }
        try bench.open()
        expectFailure(.damaged) { try bench.get("mail") }
    }

    @Test func rule2_aRecordMovedBetweenVaultsFails() throws {
        let bench = try Bench()
        let other = try Bench(.sso)
        for (column, table) in [("value", "fields"), ("key", "records"), ("name", "records")] {
            try bench.write(other.read(column, of: table), to: column, of: table)
        }
        try bench.open()
        expectFailure(.damaged) { try bench.get("mail") }
    }

    @Test func rule2_aRecordFailsInAnotherVaultEvenUnderTheSameKeys() throws {
        let keys = try VaultKeys(vaultID: [1])
        let twin = try VaultKeys(
            Generation(vaultID: [2], keyID: keys.generation.keyID), account: keys.account, index: keys.index)
        let field = Name(normalizing: "password")
        let head = RecordHead(name: Name(normalizing: "mail"), fields: [field])
        let row = RecordCipher(keys: keys).row(1, holding: head)
        let value = RecordCipher(keys: keys).seal(Secret("value"), as: field, of: head, row: 1)
        let opened = [keys, twin].map(RecordCipher.init).map { cipher in
            [
                cipher.head(in: row) != nil, cipher.name(in: row) != nil,
                cipher.open(value, as: field, of: head, row: 1) != nil,
            ]
        }
        #expect(opened == [[true, true, true], [false, false, false]])
    }

    @Test func rule2_aHeaderMovedBetweenVaultsOfOneDeviceFails() throws {
        let bench = try Bench()
        let other = try Bench(.empty, beside: bench)
        try other.provision(.cheap())
        for column in ["header", "binding"] {
            try bench.write(other.read(column, of: "vault"), to: column, of: "vault")
        }
        expectFailure(.damaged, "header") { try bench.unlock("password", typing: password) }
    }

    @Test func rule2_namesFieldNamesAndLabelsAreEncryptedToo() throws {
        let bench = try Bench()
        try bench.add("key", label: "a telling label")
        try bench.vault.addFactor("recovery", label: "in the freezer", proof: bench.proof, asking: Person())
        try bench.unlock("key")
        try bench.put("a telling name", "a telling value", field: "a telling field")
        #expect(try bench.folder.holds(Array("CREATE TABLE records".utf8)))
        for words in ["a telling", "freezer"] { #expect(try !bench.folder.holds(Array(words.utf8))) }
    }

    @Test func rule2_theNameIndexIsKeyed() throws {
        #expect(try Bench().read("tag", of: "records") != Bench(.sso).read("tag", of: "records"))
    }

    @Test func paddingHidesAShortValuesLength() {
        let key = RecordKey()
        let values = (0...28).map { Secret(copying: [UInt8](repeating: 0, count: $0)) }
        let sealed = values.map { key.sealPadded($0, in: context) }
        #expect(Set(sealed.map(\.count)).count == 1)
        #expect(sealed.map { key.openPadded($0, in: context)?.count } == values.map(\.count))
    }
}
