extension Record {
    /// Its former versions, the newest first. Throws `notFound` if it has none and does not exist either.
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

    /// Brings a former version back, after a removal too. That is a change like any other, so it can be undone.
    public func undo(previous: Int = 1) throws {
        try vault.expireHistory()
        try vault.writing { records in
            let former = try records.read(records.formerRow(previous, of: name), named: name)
            try vault.contents.growing(records.table) { try records.replace(former) }
        }
    }

    /// Gives it another name, which its history follows. Throws `failed` if a record has that name.
    public func rename(to newName: String) throws { try vault.renameRecords([(name.text, newName)]) }
}

extension UnlockedVault {
    /// The names of removed records that can be brought back, and start with `prefix`, in order.
    public func deletedNames(startingWith prefix: String = "") throws -> [String] {
        let prefix = Name(normalizing: prefix).bytes
        return try readingHistory { records in
            try records.removals().compactMap { $0.record.flatMap(records.cipher.name) }
                .filter { $0.bytes.starts(with: prefix) }.sorted().map(\.text)
        }
    }

    /// Removes all these records, or none. Only a full disk has room for so few at a time that it takes several steps.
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
        // An authority knows no renaming, so it is told of the new records and the removals.
        try upstream.submit({ try $0.rename(pairs) }, in: self, keeping: { try commit { try $0.rename(pairs) } })
    }
}

extension Records {
    func formerVersions(of name: Name) throws -> [HistoryTable.Entry] {
        try table.history.entries(tagged: cipher.tag(of: name))
    }

    /// The same, but throws `notFound` for a name that is neither current nor kept.
    func knownVersions(of name: Name) throws -> [HistoryTable.Entry] {
        let entries = try formerVersions(of: name)
        if entries.isEmpty { _ = try find(name) }
        return entries
    }

    fileprivate func formerRow(_ number: Int, of name: Name) throws -> RecordTable.Row {
        guard let row = try knownVersions(of: name).version(number, of: "record", named: name).record else {
            throw Database.malformed
        }
        return row
    }

    /// The newest version of each record and document that has been removed, and has not come back.
    func removals() throws -> [HistoryTable.Entry] {
        try table.history.tags(removedBy: .max).filter { try !history.isCurrent($0) }
            .compactMap { try table.history.entries(tagged: $0).first }
    }

    fileprivate func rename(_ pairs: [(old: Name, new: Name)]) throws {
        // Everything is found before anything moves, since one pair's new name may be another's old one.
        let moves = try pairs.map { (pair: $0, row: try find($0.old)) }
        let vacated = Set(pairs.filter { $0.old != $0.new }.map(\.old))
        var taken = try Set(names().names).subtracting(vacated)
        for (_, new) in pairs where !taken.insert(new).inserted {
            throw MortiseError(
                .failed, "There is a record named \(new.text.quoted) already. Nothing was renamed.",
                remedy: .advice("Choose another name, or remove that record first."))
        }
        let histories = try pairs.map { try history.takeVersions(tagged: cipher.tag(of: $0.old)) }
        for (((old, new), row), former) in zip(moves, histories) {
            let record = try read(row, named: old).renamed(new)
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

    /// A former version's row with another name, or under other keys. Its values are checked, and stay as they are.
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
