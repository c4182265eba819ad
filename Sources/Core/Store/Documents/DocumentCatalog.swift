/// Finds, reads and writes the entries of documents. It lives for one database access, and touches no file.
package struct DocumentCatalog {
    package typealias Row = DocumentTable.Row

    package let table: DocumentTable
    package let keys: VaultKeys
    package let history: History

    /// The name and size of every intact document entry, sorted by name, and a report of the damaged ones.
    func entries() throws -> (sound: [(name: Name, size: Int)], damage: DamageReport) {
        var sound: [(name: Name, size: Int)] = []
        var damage = DamageReport()
        var taken = Set<Name>()
        let isWhole = try table.forEachRow { row in
            // A name appears twice only if damage hid a document and another was stored under its name.
            if let head = head(in: row), taken.insert(head.name).inserted {
                return sound.append((head.name, head.size))
            }
            if let name = name(in: row) { damage.documents.append(name) } else { damage.unnamedDocuments += 1 }
        }
        // Both the table and its index list every row, so rows can go unseen only if both are damaged.
        if !isWhole, damage.count == 0, try table.ids() == nil { damage.unnamedDocuments = 1 }
        return (sound.sorted { $0.name < $1.name }, damage)
    }

    package func head(named name: Name) throws -> DocumentHead {
        guard let head = head(in: try find(name)), head.name == name else {
            throw MortiseError(damagedDocument: name, "its entry does not decrypt")
        }
        return head
    }

    /// Throws unless there is an entry with that name, even a damaged one.
    package func require(_ name: Name) throws { _ = try find(name) }

    /// Whether a document has or had this name. It checks only the indexes, which is enough for a hint.
    func hasOrHad(_ name: Name) -> Bool {
        (try? table.row(tagged: tag(of: name))) != nil || (try? formerVersions(of: name).first) != nil
    }

    /// The slot and key for a document's next version. After a rotation both are new, so that an old account key cannot
    /// read anything written later.
    func slot(forNextVersionOf name: Name) throws -> (slot: [UInt8], key: DocumentKey) {
        guard let head = try indexedRow(named: name).flatMap(head), head.origin == keys.generation.keyID else {
            return (.random(count: identifierBytes), DocumentKey())
        }
        return (head.id.slot, head.key)
    }

    /// Makes a version the current one, and returns whether it replaces another.
    @discardableResult
    func set(_ head: DocumentHead, checksum: Int64?) throws -> Bool {
        let old = try indexedRow(named: head.name)
        try table.write(row(old?.number ?? table.nextNumber(), holding: head, checksum: checksum))
        if let old { try retire(old, named: head.name, as: .replaced) }
        return old != nil
    }

    /// Moves an entry to the history, even a damaged one.
    package func remove(_ name: Name) throws {
        let row = try find(name)
        try table.delete(row)
        try retire(row, named: name, as: .removed)
    }

    func rename(_ name: Name, to new: Name) throws {
        _ = try head(named: name)
        try checkIsFree(new)
        try table.write(moved(find(name), to: new, under: self, isFormer: false))
        try history.addVersions(history.takeVersions(tagged: tag(of: name)), tagged: tag(of: new)) { version in
            guard case .document(let row) = version else { return version }
            return .document(moved(row, to: new, under: self, isFormer: true))
        }
    }

    func checkIsFree(_ name: Name) throws {
        do { try require(name) } catch let error as MortiseError where error.code == .notFound { return }
        throw MortiseError(renamingOnto: name, "document")
    }

    func formerVersions(of name: Name) throws -> [HistoryTable.Entry] {
        try history.table.history.entries(tagged: tag(of: name))
    }

    func lingeringVersions(of name: Name) throws -> [HistoryTable.Entry] {
        try history.table.history.lingering(tagged: tag(of: name))
    }

    /// Re-encrypts every entry under `newKeys`, and returns the names of the damaged ones. No file is touched.
    package func rotate(to newKeys: VaultKeys, check: () throws -> Void) throws -> [Name] {
        let next = DocumentCatalog(table: table, keys: newKeys, history: history)
        var taken = Set<Name>()
        var damaged: [Name] = []
        let isWhole = try table.forEachRow { row in
            try check()
            let name = taken.claim(self.name(in: row))
            if head(in: row)?.name != name { damaged.append(name) }
            try table.write(moved(row, to: name, under: next, isFormer: false))
        }
        // This error makes the engine rebuild the database and rotate again.
        guard isWhole, try table.discarded() != nil else { throw Database.malformed }
        return damaged.sorted()
    }

    /// Re-encrypts a row with another name, or under other keys.
    func moved(_ row: Row, to name: Name, under next: DocumentCatalog, isFormer: Bool) -> Row {
        guard var head = head(in: row) else {
            // A damaged head is kept unchanged, with the key that it needs, so that it can still be repaired.
            var kept = next.row(row.number, row.id, named: name, key: row.key)
            kept.retired = keys.retire(row.retired, of: row.id.bytes, under: next.keys)
            kept.checksum = isFormer ? nil : Checksum.ofDamaged
            return kept
        }
        head.name = name
        return next.row(row.number, holding: head, checksum: row.fileChecksum)
    }

    private func retire(_ row: Row, named name: Name, as ending: HistoryTable.Ending) throws {
        var former = row
        former.tag = tag(of: name)
        // Without its checksum, a damaged version that was replaced or removed does not make later backups partial.
        if head(in: row) == nil {
            former.checksum = nil
            try history.table.lineage.forget()
        }
        try history.keep(.document(former), as: ending)
    }

    package func indexedRow(named name: Name) throws -> Row? {
        try table.row(tagged: tag(of: name)).flatMap { self.name(in: $0) == name ? $0 : nil }
    }

    private func find(_ name: Name) throws -> Row {
        if let row = try table.row(tagged: tag(of: name)), self.name(in: row) ?? name == name { return row }
        // Damage must not look like a document that never existed, so after a miss every name is checked.
        var found: Row?
        let isWhole = try table.forEachRow { if found == nil, self.name(in: $0) == name { found = $0 } }
        if let found { return found }
        guard isWhole else { throw Database.malformed }
        throw MortiseError(
            .notFound, "There is no document named \(name.text.quoted).", remedy: .listDocuments, cause: .noSuchDocument
        )
    }

    private func tag(of name: Name) -> [UInt8] {
        Purpose.documentTag.digest(keys.index, of: name.bytes)
    }

    private func row(_ number: Int64, _ id: DocumentID, named name: Name, key: [UInt8]) -> Row {
        let sealed = keys.names.sealPadded(Secret(copying: name.bytes), in: context(.documentName, id))
        return Row(number: number, id: id, tag: tag(of: name), name: sealed, key: key)
    }

    /// `checksum` is the file's checksum.
    package func row(_ number: Int64, holding head: DocumentHead, checksum: Int64?) -> Row {
        var row = row(number, head.id, named: head.name, key: head.sealed(under: keys))
        row.fileChecksum = checksum
        return row
    }

    /// The row's name from its head or, if that is damaged, from the index.
    package func name(in row: Row) -> Name? {
        head(in: row)?.name
            ?? keys.names.openPadded(row.name, in: context(.documentName, row.id))?
            .withExposedBytes { Name(stored: Array($0)) }
    }

    package func head(in row: Row) -> DocumentHead? { DocumentHead(opening: row.key, of: row.id, with: keys) }

    private func context(_ purpose: Purpose, _ id: DocumentID) -> Context {
        keys.generation.context(purpose, object: id.bytes)
    }
}
