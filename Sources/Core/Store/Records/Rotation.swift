extension Records {
    /// Re-encrypts every record under `newKeys`, and returns the names of the damaged ones.
    ///
    /// Only each record's head and name are re-encrypted. Its logins are rebuilt from its fields, so the old provider
    /// key is not needed. `check` is called for each record, and can throw to cancel.
    package func rotate(to newKeys: VaultKeys, check: () throws -> Void) throws -> [Name] {
        let next = RecordCipher(keys: newKeys)
        let logins = LoginIndex(table: table.logins, keys: newKeys.provider, random: next.random)
        let indexed = try table.count() ?? 0
        var taken = Set<Name>(minimumCapacity: indexed)
        var visited = 0
        var damaged: [Name] = []
        var writtenLogins = Set<Int64>()

        try table.rebuildingIndex {
            try table.rewrite { row, values, writes in
                try check()
                visited += 1
                guard var head = cipher.head(in: row) else {
                    let name = taken.claim(cipher.name(in: row))
                    damaged.append(name)
                    return writes.add(setAside(row, named: name, under: next).writing)
                }
                let formerName = head.name
                head.name = taken.claim(formerName)
                let (isSound, loginFields) = checkFields(values, of: head, row: row.id)
                if head.name != formerName || !isSound { damaged.append(head.name) }
                var moved = next.row(row.id, holding: head)
                moved.checksum =
                    isSound ? Checksum.ofRecord(row.id, head: moved.key, values: values) : Checksum.ofDamaged
                writes.add(moved.writing)
                for login in logins.rows(of: row.id, named: head.name, fields: loginFields) {
                    writes.add(login.writing)
                    writtenLogins.insert(login.id)
                }
            }
            // Only the old index knows of rows that a damaged page hides. This error starts a rebuild, which recovers them.
            guard visited >= indexed else { throw Database.malformed }
            try table.logins.deleteRows(except: writtenLogins)
        }
        return damaged.sorted()
    }

    /// Re-encrypts every former version under `newKeys`, and returns how many are damaged. Those are kept too.
    func rotateHistory(to newKeys: VaultKeys, check: () throws -> Void) throws -> Int {
        let next = Records(table, keys: newKeys)
        let indexed = try table.history.count()
        var visited = 0
        var damaged = 0
        let isWhole = try table.history.forEachEntry { entry in
            try check()
            visited += 1
            let version: HistoryTable.Version =
                switch entry.version {
                case .record(let row):
                    .record(try moved(row, to: cipher.name(in: row) ?? .forDamaged(), under: next.cipher))
                case .document(let row):
                    .document(
                        catalog.moved(
                            row, to: catalog.name(in: row) ?? .forDamaged(), under: next.catalog, isFormer: true))
                }
            if try history.write(entry, as: version) { damaged += 1 }
        }
        // This error makes the engine rebuild the database and rotate again.
        guard isWhole, visited == indexed else { throw Database.malformed }
        return damaged
    }

    /// Decrypts every field to check it, and returns those that logins use, or none if one of those is damaged.
    func checkFields(_ sealed: [[UInt8]], of head: RecordHead, row id: Int64) -> (
        isSound: Bool, loginFields: [Field]
    ) {
        var isSound = true
        var hasWholeLogin = true
        var fields: [Field] = []
        for (position, name) in head.fields.enumerated() {
            let value = position < sealed.count ? cipher.open(sealed[position], as: name, of: head, row: id) : nil
            if value == nil { isSound = false }
            guard SavedLogin.uses(name) else { continue }
            if let value { fields.append(Field(name: name, value: value)) } else { hasWholeLogin = false }
        }
        return (isSound, hasWholeLogin ? fields : [])
    }

    /// Keeps a damaged head unchanged, with the key that it needs, so that it can still be repaired.
    func setAside(_ row: RecordTable.Row, named name: Name, under next: RecordCipher) -> RecordTable.Row {
        var kept = next.row(row.id, named: name, key: row.key)
        kept.retired = cipher.keys.retire(
            row.retired, of: cipher.context(.retiredKey, row: row.id).object, under: next.keys)
        kept.checksum = Checksum.ofDamaged
        return kept
    }
}
