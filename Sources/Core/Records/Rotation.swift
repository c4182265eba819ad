extension Records {
    /// Moves every record under `newKeys`, and returns the names of those that are damaged.
    ///
    /// Only a record's head and name are encrypted anew, and its login is filed afresh from its fields, which needs no
    /// old provider key. `check` is called for each, and can abandon the work.
    func rotate(to newKeys: VaultKeys, check: () throws -> Void) throws -> [Name] {
        let next = RecordCipher(keys: newKeys)
        let logins = Logins(table: table.logins, keys: newKeys.provider)
        var taken = Set<Name>(minimumCapacity: try table.count() ?? 0)
        var damaged: [Name] = []

        /// A record that lost its name, or its name to a newer record, gets one by which it can be found.
        func claim(_ name: Name?) -> Name {
            if let name, taken.insert(name).inserted { return name }
            return .forDamaged()
        }

        try table.rebuildingIndex {
            try table.logins.startAfresh()
            try table.forEachRow { row in
                try check()
                guard var head = cipher.head(in: row) else {
                    let name = claim(cipher.name(in: row))
                    damaged.append(name)
                    return try table.write(setAside(row, named: name, under: next))
                }
                let formerName = head.name
                head.name = claim(formerName)
                let (isSound, login) = examine(head, row: row.id)
                if head.name != formerName || !isSound { damaged.append(head.name) }
                try table.write(next.row(row.id, holding: head))
                try logins.add(login, row: row.id)
            }
        }
        return damaged.sorted()
    }

    /// Keeps a head that does not open just as it is, with the key that it needs, so that it can still be repaired.
    private func setAside(_ row: RecordTable.Row, named name: Name, under next: RecordCipher) -> RecordTable.Row {
        var kept = next.row(row.id, named: name, key: row.key)
        kept.retired = cipher.keys.retire(
            row.retired, of: cipher.context(.retiredKey, row: row.id).object, under: next.keys)
        return kept
    }
}
