/// What the account key wraps for one version of a document.
struct DocumentHead: Sendable {
    var id = DocumentID()
    var key = DocumentKey()
    var name: Name
    var size = 0

    /// What its file is bound to. No rotation changes that: each version has one key, so its ID is the key's too.
    func context(inVault vaultID: [UInt8]) -> Secret {
        Context(purpose: .document, vaultID: vaultID, keyID: id.bytes, object: id.bytes)
            .encoded(algorithm: "Cobblestone-256")
    }
}

/// Finds, reads and writes the entries of documents. It lives for one visit to the database, and touches no file.
struct Catalog {
    typealias Row = DocumentTable.Row

    let table: DocumentTable
    let keys: VaultKeys

    /// The name and size of every document whose entry is sound, in order, and an account of the rest.
    func entries() throws -> (sound: [(name: Name, size: Int)], damage: Damage) {
        var (sound, damage): ([(name: Name, size: Int)], Damage) = ([], Damage())
        var taken = Set<Name>()
        let isWhole = try table.forEachRow { row in
            // A name comes twice only if damage hid a document and another took its name.
            if let head = head(in: row), taken.insert(head.name).inserted {
                return sound.append((head.name, head.size))
            }
            if let name = name(in: row) { damage.documents.append(name) } else { damage.unnamedDocuments += 1 }
        }
        // Which rows there are shows in either tree, so only with both damaged can some go unseen.
        if !isWhole, damage.isEmpty, try Database.unlessMalformed(table.countRows) == nil {
            damage.unnamedDocuments = 1
        }
        return (sound.sorted { $0.name < $1.name }, damage)
    }

    func head(named name: Name) throws -> DocumentHead {
        guard let head = head(in: try find(name)), head.name == name else {
            throw MortiseError(damagedDocument: name, "its entry does not decrypt")
        }
        return head
    }

    /// Throws unless there is an entry of that name, sound or not.
    func require(_ name: Name) throws { _ = try find(name) }

    /// Asks only the index, which is enough for a hint.
    func seemsToHave(_ name: Name) -> Bool { (try? table.row(tagged: tag(of: name))) != nil }

    /// Enters a version, and returns the one that it replaces.
    func set(_ head: DocumentHead) throws -> DocumentID? {
        let old = try table.row(tagged: tag(of: head.name)).flatMap { name(in: $0) == head.name ? $0 : nil }
        try table.write(row(old?.number ?? table.nextNumber(), holding: head))
        return old.flatMap(ownFile)
    }

    /// Removes an entry, even a damaged one, and returns the version that it named.
    func remove(_ name: Name) throws -> DocumentID? {
        let row = try find(name)
        try table.delete(row)
        return ownFile(of: row)
    }

    /// Moves every entry under `newKeys`, and returns the names of those that are damaged. No file is touched.
    func rotate(to newKeys: VaultKeys, check: () throws -> Void) throws -> [Name] {
        let next = Catalog(table: table, keys: newKeys)
        var (taken, damaged): (Set<Name>, [Name]) = ([], [])
        let isWhole = try table.forEachRow { row in
            try check()
            let (head, known) = (head(in: row), name(in: row))
            let name = known.flatMap { taken.insert($0).inserted ? $0 : nil } ?? .forDamaged()
            if head?.name != name { damaged.append(name) }
            guard var head else {
                // It stays just as it is, with the key that it needs, so that it can still be repaired.
                var kept = next.row(row.number, row.id, named: name, key: row.key)
                kept.retired = keys.retire(row.retired, of: row.id.bytes, under: newKeys)
                return try table.write(kept)
            }
            head.name = name
            try table.write(next.row(row.number, holding: head))
        }
        // This has the database rebuilt, and the rotation made again.
        guard isWhole, try table.discarded() != nil else { throw Database.malformed }
        return damaged.sorted()
    }

    /// A damaged row may point at another's file, which must not be deleted with it.
    private func ownFile(of row: Row) -> DocumentID? {
        if head(in: row) != nil { return row.id }
        var isShared = false
        let isWhole = try? table.forEachRow { isShared = isShared || $0.id == row.id }
        return isWhole == true && !isShared ? row.id : nil
    }

    private func find(_ name: Name) throws -> Row {
        if let row = try table.row(tagged: tag(of: name)), self.name(in: row) ?? name == name { return row }
        // Damage must not pass for a document that was never there, so a miss is checked against every name.
        var found: Row?
        let isWhole = try table.forEachRow { if found == nil, self.name(in: $0) == name { found = $0 } }
        if let found { return found }
        guard isWhole else { throw Database.malformed }
        throw MortiseError(.notFound, "There is no document named \(name.text.quoted).", remedy: .listDocuments)
    }

    private func tag(of name: Name) -> [UInt8] {
        Purpose.documentTag.digest(keys.index.secret, Secret(copying: name.bytes))
    }

    private func row(_ number: Int64, _ id: DocumentID, named name: Name, key: [UInt8]) -> Row {
        let sealed = keys.names.sealPadded(Secret(copying: name.bytes), in: context(.documentName, id))
        return Row(number: number, id: id, tag: tag(of: name), name: sealed, key: key)
    }

    private func row(_ number: Int64, holding head: DocumentHead) -> Row {
        let plaintext = ByteWriter.secret { writer in
            writer.secret(head.key.secret)
            writer.bytes(head.name.bytes)
            writer.i64(Int64(head.size))
        }
        let sealed = keys.account.sealPadded(plaintext, in: context(.documentKey, head.id))
        return row(number, head.id, named: head.name, key: sealed)
    }

    /// The row's name from its head or, if that is damaged, from the index.
    private func name(in row: Row) -> Name? {
        head(in: row)?.name
            ?? keys.names.openPadded(row.name, in: context(.documentName, row.id))?
            .withExposedBytes { Name(stored: Array($0)) }
    }

    private func head(in row: Row) -> DocumentHead? {
        guard let plaintext = keys.account.openPadded(row.key, in: context(.documentKey, row.id)) else { return nil }
        let head = try? ByteReader.decode(plaintext) {
            DocumentHead(
                id: row.id, key: try DocumentKey($0.secret()), name: Name(stored: try $0.bytes()),
                size: Int(try $0.i64()))
        }
        return head.flatMap { 0...Cobblestone.longest ~= $0.size ? $0 : nil }
    }

    private func context(_ purpose: Purpose, _ id: DocumentID) -> Context {
        keys.generation.context(purpose, object: id.bytes)
    }
}
