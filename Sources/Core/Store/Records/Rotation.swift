extension Records {
    /// Moves every record under `newKeys`, and returns the names of those that are damaged.
    ///
    /// Only a record's head and name are encrypted anew, and its logins are filed afresh from its fields, which needs no
    /// old provider key. `check` is called for each, and can abandon the work.
    package func rotate(to newKeys: VaultKeys, check: () throws -> Void) throws -> [Name] {
        let next = RecordCipher(keys: newKeys)
        let logins = Logins(table: table.logins, keys: newKeys.provider, random: next.random)
        let indexed = try table.count() ?? 0
        var taken = Set<Name>(minimumCapacity: indexed)
        var visited = 0
        var (damaged, filed): ([Name], Set<Int64>) = ([], [])

        /// A record that lost its name, or its name to a newer record, gets one by which it can be found.
        func claim(_ name: Name?) -> Name {
            if let name, taken.insert(name).inserted { return name }
            return .forDamaged()
        }

        try table.rebuildingIndex {
            try table.rewrite { row, values, writes in
                try check()
                visited += 1
                guard var head = cipher.head(in: row) else {
                    let name = claim(cipher.name(in: row))
                    damaged.append(name)
                    return writes.add(setAside(row, named: name, under: next).writing)
                }
                let formerName = head.name
                head.name = claim(formerName)
                let (isSound, loginFields) = examine(values, of: head, row: row.id)
                if head.name != formerName || !isSound { damaged.append(head.name) }
                var moved = next.row(row.id, holding: head)
                moved.checksum =
                    isSound ? Checksum.ofRecord(row.id, head: moved.key, values: values) : Checksum.ofDamaged
                writes.add(moved.writing)
                for login in logins.rows(of: row.id, named: head.name, fields: loginFields) {
                    writes.add(login.writing)
                    filed.insert(login.id)
                }
            }
            // Only the old index knows of a row that a damaged page hides. A rebuild brings it out, to be set aside.
            guard visited >= indexed else { throw Database.malformed }
            try table.logins.deleteRows(except: filed)
        }
        return damaged.sorted()
    }

    /// Moves every former version under `newKeys`, and returns how many it found damaged. Those are kept.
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
        // This has the database rebuilt, and the rotation made again.
        guard isWhole, visited == indexed else { throw Database.malformed }
        return damaged
    }

    /// Opens every field, and returns those that logins are made from: none if one of those is damaged.
    func examine(_ sealed: [[UInt8]], of head: RecordHead, row id: Int64) -> (
        isSound: Bool, loginFields: [Field]
    ) {
        var isSound = true
        var hasWholeLogin = true
        var fields: [Field] = []
        for (position, name) in head.fields.enumerated() {
            let value = position < sealed.count ? cipher.open(sealed[position], as: name, of: head, row: id) : nil
            if value == nil { isSound = false }
            guard Login.uses(name) else { continue }
            if let value { fields.append(Field(name: name, value: value)) } else { hasWholeLogin = false }
        }
        return (isSound, hasWholeLogin ? fields : [])
    }

    /// Keeps a head that does not open just as it is, with the key that it needs, so that it can still be repaired.
    func setAside(_ row: RecordTable.Row, named name: Name, under next: RecordCipher) -> RecordTable.Row {
        var kept = next.row(row.id, named: name, key: row.key)
        kept.retired = cipher.keys.retire(
            row.retired, of: cipher.context(.retiredKey, row: row.id).object, under: next.keys)
        kept.checksum = Checksum.ofDamaged
        return kept
    }
}
