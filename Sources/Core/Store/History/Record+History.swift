extension Record {
    /// The former versions, the newest first. Throws `notFound` if the record has none and does not exist.
    public func history() throws -> [FormerVersion] {
        try vault.readingHistory { records in
            zip(1..., try records.knownVersions(of: name)).map { number, entry in
                FormerVersion(entry, number: number, fields: entry.record.flatMap(records.cipher.head)?.fields ?? [])
            }
        }
    }

    /// The value that a field had in a former version. Version 1 is the one before the last change.
    public func field(_ field: String, previous: Int) throws -> Secret {
        let field = try Name(field, as: "field's name")
        return try vault.readingHistory { try $0.value(of: field, in: $0.formerRow(previous, of: name), named: name) }
    }

    /// Restores a former version, even after a removal. This is a change like any other, so it can be undone.
    public func undo(previous: Int = 1) throws {
        try vault.expireHistory()
        try vault.storing { try $0.replace($0.read($0.formerRow(previous, of: name), named: name)) }
    }

    /// Renames the record together with its history. Throws `failed` if the name is taken.
    public func rename(to newName: String) throws { try vault.renameRecords([(name.text, newName)]) }
}

extension UnlockedVault {
    /// The names of removed records that can be restored and that start with `prefix`, sorted.
    public func deletedNames(startingWith prefix: String = "") throws -> [String] {
        let prefix = Name(normalizing: prefix).bytes
        return try readingHistory { records in
            try records.removals().compactMap { $0.record.flatMap(records.cipher.name) }
                .filter { !$0.isOfKey && $0.bytes.starts(with: prefix) }.sorted().map(\.text)
        }
    }

    /// Removes all these records, or none. Only on a full disk is the work split into several transactions.
    package func removeRecords(_ names: [String]) throws {
        let stored = try names.map { try Name($0, as: "record's name") }
        do { try writing(.essential) { try stored.forEach($0.remove) } } catch let error as MortiseError
            where error.cause == .diskFull && names.count > 1 && upstream == nil
        {
            try removeRecords(Array(names[..<(names.count / 2)]))
            do { try removeRecords(Array(names[(names.count / 2)...])) } catch let error as MortiseError
                where error.cause == .diskFull
            {
                throw MortiseError(.failed, "The disk is full, and only some records were removed.", remedy: .freeSpace)
            }
        }
    }

    /// Renames all these records, or none.
    package func renameRecords(_ pairs: [(old: String, new: String)]) throws {
        let pairs = try pairs.map {
            (old: try Name($0.old, as: "record's name"), new: try Name($0.new, as: "new name"))
        }
        guard let upstream else { return try commit { try $0.rename(pairs) } }
        // The protocol has no rename, so the authority is sent the new records and the removals.
        try upstream.submit(
            { try $0.rename(pairs) }, in: self, isLong: false, keeping: { try commit { try $0.rename(pairs) } })
    }
}

extension Records {
    /// A record's former versions, the newest first. Throws `notFound` if the name is neither current nor in the history.
    func knownVersions(of name: Name) throws -> [HistoryTable.Entry] {
        let entries = try table.history.entries(tagged: cipher.tag(of: name))
        if entries.isEmpty { _ = try find(name) }
        return entries
    }

    fileprivate func formerRow(_ number: Int, of name: Name) throws -> RecordTable.Row {
        guard let row = try knownVersions(of: name).version(number, of: "record", named: name).record else {
            throw Database.malformed
        }
        return row
    }

    /// The newest version of each record and document that was removed and not restored.
    func removals() throws -> [HistoryTable.Entry] {
        try table.history.tags(removedBy: .max).filter { try !history.isCurrent($0) }
            .compactMap { try table.history.entries(tagged: $0).first }
    }

    fileprivate func rename(_ pairs: [(old: Name, new: Name)]) throws {
        // Everything is found before anything moves, since one pair's new name may be another's old one.
        let moves = try pairs.map { (pair: $0, row: try find($0.old)) }
        let vacated = Set(pairs.filter { $0.old != $0.new }.map(\.old))
        var taken = try Set(names().names).subtracting(vacated)
        for (_, new) in pairs where !taken.insert(new).inserted { throw MortiseError(renamingOnto: new, "record") }
        let histories = try pairs.map { try history.takeVersions(tagged: cipher.tag(of: $0.old)) }
        for (((old, new), row), former) in zip(moves, histories) {
            var record = try read(row, named: old)
            record.storedName = new
            try changeRecorder?.note(.record(new, fields: record.values))
            if !taken.contains(old) { try changeRecorder?.note(.recordRemoved(old)) }
            try table.deleteRow(row.id)
            try store(record, row: row.id)
            try history.addVersions(former, tagged: cipher.tag(of: new)) { version in
                guard case .record(let row) = version else { return version }
                return .record(try moved(row, to: new, under: cipher))
            }
        }
    }

    /// Re-encrypts a former version's row with another name, or under other keys. Its values are checked, and not changed.
    func moved(_ row: RecordTable.Row, to name: Name, under next: RecordCipher) throws -> RecordTable.Row {
        guard var head = cipher.head(in: row) else {
            var kept = setAside(row, named: name, under: next)
            kept.checksum = nil
            return kept
        }
        head.name = name
        let values = try table.values(of: row.id)
        var moved = next.row(row.id, holding: head)
        let isSound = cipher.open(values, of: head, row: row.id) != nil
        moved.checksum = isSound ? Checksum.ofRecord(row.id, head: moved.key, values: values) : nil
        return moved
    }
}
