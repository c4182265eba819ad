import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct ProviderTests {
    private let bench: Bench

    /// "bank" is the second record and "shop" the third.
    init() throws {
        bench = try Bench()
        try bench.open()
        let fields = ["url": "bank.example", "username": "alice", "password": "s3cret", "notes": "a note"]
        try bench.vault.unlocked().revise(startingWith: "bank") { _, _ in
            [.write("bank", fields: fields.mapValues { Secret($0) })]
        }
        try bench.put("shop", "https://www.bank.example", field: "url")
    }

    private func fill(_ address: String = "https://bank.example", in other: Bench? = nil) throws -> (
        names: [String], isDamaged: Bool
    ) {
        let page = try #require(Origin(page: Secret(address)))
        let matches = try (other ?? bench).vault.unlocked().autofill.logins(for: page)
        return (matches.logins.map(\.name), matches.hasDamage)
    }

    private func rows() throws -> [LoginTable.Row] {
        try bench.vault.contents.withStorage { storage in try (1...20).flatMap(storage.store.records.logins.rows) }
    }

    @Test func rule25_theProviderKeyOpensLoginsAndNoOtherCiphertext() throws {
        let keys = try bench.keys
        let loot = try Loot(bench)
        let entries = try rows()
        let stolen = keys.provider.key.secret
        let generation = keys.generation
        let cipher = RecordCipher(keys: keys)
        let logins = LoginIndex(
            table: try bench.vault.contents.withStorage { $0.store.records.logins }, keys: keys.provider)

        // All that it opens, to the last byte.
        let plaintext = try #require(
            keys.provider.key.openPadded(entries[0].entry, in: logins.context(row: 2048, tag: entries[0].tag)))
        #expect(plaintext.text == "\0\0\0\u{4}bank\u{1}\0\0\0\u{5}alice\u{1}\0\0\0\u{6}s3cret\0\0\0\u{c}bank.example")

        // Each other ciphertext, in its true context, opens with its own key and not with this one in that key's place.
        let row = loot.rows[1]
        let head = try #require(cipher.head(in: row))
        let note = try #require(try bench.vault.contents.withStorage { try $0.store.records.value(of: row.id, at: 0) })
        var forged = head
        forged.key = try RecordKey(stolen)
        #expect(cipher.open(note, as: head.fields[0], of: head, row: row.id)?.text == "a note")
        #expect(cipher.open(note, as: head.fields[0], of: forged, row: row.id) == nil)
        let impostor = try VaultKeys(generation, account: AccountKey(stolen), index: IndexKey(stolen))
        try bench.vault.unlocked().document("scan").write { try $0.append(Secret("contents")) }
        let documents = try bench.vault.contents.withStorage { storage in
            var rows: [DocumentTable.Row] = []
            try storage.store.records.documents.forEachRow { rows.append($0) }
            return rows
        }
        let document = try #require(documents.first)
        let sealed: [(bytes: [UInt8], context: Context, key: any SymmetricKey)] = [
            (row.key, cipher.context(.recordKey, row: row.id), keys.account),
            (row.name, cipher.context(.recordName, row: row.id), keys.names),
            (document.key, generation.context(.documentKey, object: document.id.bytes), keys.account),
            (document.name, generation.context(.documentName, object: document.id.bytes), keys.names),
            (loot.header.keyring, generation.context(.keyring), keys.account),
            (
                try bench.vault.contents.withStorage { try $0.store.row().header },
                generation.headerContext(binding: loot.header.binding, protection: loot.header.protection),
                try HeaderKey(bench.device.real.open(loot.header.binding).headerKey)
            ),
        ]
        for (bytes, context, key) in sealed {
            #expect(key.open(bytes, in: context) != nil)
            #expect(keys.provider.key.open(bytes, in: context) == nil && impostor.names.open(bytes, in: context) == nil)
        }
    }

    @Test func rule8_rotationReplacesTheProviderKey() throws {
        let old = try bench.keys.provider.key
        let before = try rows()
        try bench.rotate()
        let new = try bench.keys.provider
        let after = try rows()
        #expect(new.key.secret.bytes != old.secret.bytes && before[0].tag != after[0].tag)
        let table = try bench.vault.contents.withStorage { $0.store.records.logins }
        #expect(
            LoginIndex(table: table, keys: ProviderKeys(generation: new.generation, key: old)).login(in: after[0])
                == nil)
        #expect(try !before.map(\.entry).contains(where: bench.folder.holds))
        #expect(try fill() == (["bank", "shop"], false))
    }

    @Test func rule6_aProviderGivesNothingAfterALock() throws {
        let provider = try bench.vault.unlocked().autofill
        let page = try #require(Origin(saved: Secret("bank.example")))
        try bench.vault.lock()
        try bench.open()
        expectFailure(.inputNeeded) { try provider.logins(for: page) }
    }

    @Test func rule25_loginsThatFormat1FiledFollowTodaysRulesFromTheFirstUnlock() throws {
        // Format 1 filed "shop" as it is filed without its rule, and did not file "campus".
        let bySite = try rows()[1]
        try bench.put("shop", "1", field: "login.uris.1.match")
        try bench.put("campus", "*.campus.example", field: "url")
        let keys = try bench.keys.provider
        try bench.vault.contents.withStorage { storage in
            let logins = LoginIndex(table: storage.store.records.logins, keys: keys)
            let shop = try #require(logins.login(in: bySite))
            let stored = try (3...9).flatMap(logins.table.rows)
            try storage.store.commit(expecting: keys.generation.keyID, writing: nil) { table in
                try table.logins.write(logins.row(stored[0].id, holding: shop, under: Array("bank.example".utf8)))
                try table.logins.deleteRows(of: PartID.record(of: stored[1].id))
            }
        }
        #expect(try fill().names == ["bank", "shop"] && fill("https://www.campus.example").names == [])

        try bench.storeInFormat1()
        try bench.open()
        #expect(try fill().names == ["bank"] && fill("https://www.bank.example").names == ["shop", "bank"])
        #expect(try fill("https://www.campus.example") == (["campus"], false))
    }

    @Test func aLoginFollowsItsRecord() throws {
        try bench.put("shop", "shop.example", field: "url")
        #expect(try fill().names == ["bank"] && fill("https://shop.example").names == ["shop"])
        try bench.put("shop", "no address", field: "url")
        let entry = try rows()[0].entry
        try bench.vault.unlocked().record("bank").remove()
        #expect(try rows().isEmpty)
        try bench.vault.purge(.record("bank"), proof: bench.proof)
        #expect(try !bench.folder.holds(entry))
    }

    @Test func everyAddressOfARecordIsFilledAndTheRecordComesOnce() throws {
        let addresses = [
            "url": "androidapp://shop", "url (2)": "https://www.bank.example", "url (10)": "https://bank.example/shop",
            "url (3)": "shop.example", "url of mine": "mine.example", "unfilled url (2)": "unfilled.example",
        ]
        for (field, address) in addresses { try bench.put("shop", address, field: field) }
        for _ in 1...2 {
            let page = try #require(Origin(page: Secret("https://bank.example")))
            let logins = try bench.vault.unlocked().autofill.logins(for: page).logins
            #expect(logins.map(\.url.text) == ["bank.example", "https://bank.example/shop"])
            #expect(try fill("https://shop.example").names == ["shop"])
            #expect(try fill("https://mine.example").names + fill("https://unfilled.example").names == [])
            try bench.rotate()
        }
        try bench.vault.unlocked().record("shop").remove()
        #expect(try rows().count == 1)
    }

    @Test func aLargePasswordIsNotCopiedForEveryAddress() throws {
        for number in 2...5 { try bench.put("shop", "shop\(number).example", field: "url (\(number))") }
        try bench.put("shop", String(repeating: "x", count: 600_000))
        #expect(try rows().count == 1 + 2 && fill().names == ["bank", "shop"])
    }

    @Test func rule8_rotationLeavesNoLoginUnderTheOldKey() throws {
        let entry = try rows()[0].entry
        try bench.damage("key", of: "records", where: "id = 2")
        try bench.open()
        try bench.rotate()
        #expect(try rows().count == 1 && !bench.folder.holds(entry))
    }

    @Test func rule7_aLoginIsWrittenOnlyWithItsRecord() throws {
        expectFailure(.cancelled) {
            try bench.vault.unlocked().writing { records in
                try records.set(
                    Name(normalizing: "url"), in: Name(normalizing: "new"), to: Secret("bank.example"), ifAbsent: false)
                throw MortiseError.overtakenByLock
            }
        }
        #expect(try fill().names == ["bank", "shop"])
    }

    @Test(arguments: [
        "UPDATE logins SET entry = x'00' WHERE id = 2048",
        "UPDATE logins SET entry = (SELECT entry FROM logins WHERE id = 3072) WHERE id = 2048",
    ])
    func rule2_aDamagedOrMovedLoginBlocksNothingAndRotationMendsIt(tampering: String) throws {
        try bench.withDatabase { try $0.execute(tampering) }
        try bench.open()
        #expect(try fill() == (["shop"], true) && bench.get("bank") == "s3cret")
        try bench.rotate()
        #expect(try fill() == (["bank", "shop"], false))
    }

    @Test func rule8_rotationKeepsALoginUnlessOneOfItsOwnFieldsIsDamaged() throws {
        for (position, left) in [(0, ["bank", "shop"]), (1, ["shop"])] {
            try bench.damage("value", of: "fields", where: part(position, of: 2))
            try bench.open()
            try bench.rotate()
            #expect(try fill().names == left)
        }
    }

    @Test func rule25_aTagFromAnotherListOffersNoWrongSiteAndLosesNoExactHost() throws {
        try bench.put("shop", "victim.github.io", field: "url")
        let shop = try bench.rowID(of: "shop")
        try bench.vault.unlocked().writing { records in
            // One list lacked github.io. In the other, the bank's own domain was a public suffix.
            for (id, name, url, site) in [
                (shop, "shop", "victim.github.io", "github.io"), (2, "bank", "www.bank.example", "www.bank.example"),
            ] {
                let login = SavedLogin(
                    storedName: Name(normalizing: name), username: nil, password: nil, url: Secret(url))
                let id = PartID.make(record: id, position: 0)
                try records.table.logins.write(records.logins.row(id, holding: login, under: Array(site.utf8)))
            }
        }
        #expect(
            try fill("https://attacker.github.io").names == [] && fill("https://victim.github.io").names == ["shop"])
        #expect(try fill("https://www.bank.example").names == ["bank"])
    }

    @Test func loginsComeBackFromABackup() throws {
        let other = try Bench(.empty)
        var backup = try bench.backUp()[...]
        try other.vault.restore(keyFrom: Person(bench.recoveryKey), asking: Person(newPassword)) { count in
            defer { backup = backup.dropFirst(count) }
            return Array(backup.prefix(count))
        }
        #expect(try fill(in: other) == (["bank", "shop"], false))
    }

    @Test func loginsComeAlongToAnotherAgent() throws {
        let other = try Bench(.empty)
        var (ticket, stream): (Secret?, ArraySlice<UInt8>) = (nil, [])
        try bench.vault.mover.surrender(
            proof: Proof(with: "password", asking: Person(password)), ticket: { ticket = $0 }, to: { stream += $0 },
            confirm: {})
        try other.vault.mover.adopt(ticket: #require(ticket), on: .software, leavingHardware: true, asking: Person()) {
            count in
            defer { stream = stream.dropFirst(count) }
            return Array(stream.prefix(count))
        }
        #expect(try fill(in: other) == (["bank", "shop"], false))
    }

    @Test func loginsOutliveTheKeyringThatHeldTheirKey() throws {
        try bench.damage("header", of: "vault")
        try bench.damage("rescue", of: "vault")
        try bench.recover(policy: .cheap())
        #expect(try fill() == (["bank", "shop"], false))
    }

    @Test func loginsAreCarriedIntoARebuiltDatabase() throws {
        let contents = try bench.vault.contents
        #expect(try contents.withStorage { _ in try contents.database.repair(after: Database.malformed) })
        #expect(try fill() == (["bank", "shop"], false))
    }
}
