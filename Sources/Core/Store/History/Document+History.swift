extension Document {
    /// The former versions, the newest first. Throws `notFound` if the document has none and does not exist.
    public func history() throws -> [FormerVersion] {
        try vault.readingHistory { records in
            zip(1..., try formerVersions(in: records)).map { number, entry in
                FormerVersion(entry, number: number, size: entry.document.flatMap(records.catalog.head)?.size ?? 0)
            }
        }
    }

    /// Opens a former version. Version 1 is the one before the last change.
    public func open(previous: Int) throws -> DocumentReader {
        try vault.expireHistory()
        return try openVersion { try formerHead(previous, in: $0).head }
    }

    /// Restores a former version, even after a removal. This is a change like any other, so it can be undone.
    ///
    /// The version's file is not copied, so it takes no room.
    public func undo(previous: Int = 1) throws {
        let reader = try open(previous: previous)
        try send(reader, as: name) {
            try vault.commit(.essential) { records in
                let (head, checksum) = try formerHead(previous, in: records)
                guard head.id == reader.id else { throw MortiseError.changedMeanwhile }
                if try !records.catalog.set(head, checksum: checksum) {
                    try vault.contents.checkCount(of: records.table.documents)
                }
            }
        }
    }

    /// Renames the document together with its history. Throws `failed` if the name is taken.
    public func rename(to newName: String) throws {
        let new = try Name(newName, as: "new name")
        func move() throws { try vault.commit { try $0.catalog.rename(name, to: new) } }
        guard vault.upstream != nil else { return try move() }
        // The protocol has no rename, so the document is uploaded under the new name and the same write removes the old one.
        let reader = try open()
        try vault.reading { try $0.catalog.checkIsFree(new) }
        try send(reader, as: new, removing: name, then: move)
    }

    /// Calls `keep`. A managed vault first uploads the contents to its authority.
    private func send(
        _ reader: DocumentReader, as name: Name, removing former: Name? = nil, then keep: () throws -> Void
    ) throws {
        guard let upload = try vault.upstream?.beginUpload(of: name, in: vault) else { return try keep() }
        try reader.forEachPart { try $0.withExposedBytes(upload.append) }
        try upload.commit(removing: former, then: keep)
    }

    private func formerVersions(in records: Records) throws -> [HistoryTable.Entry] {
        let entries = try records.catalog.formerVersions(of: name).filter(vault.contents.documents.shouldHaveFile)
        if entries.isEmpty { try records.catalog.require(name) }
        return entries
    }

    private func formerHead(_ number: Int, in records: Records) throws -> (head: DocumentHead, checksum: Int64?) {
        let entry = try formerVersions(in: records).version(number, of: "document", named: name)
        guard let row = entry.document, let head = records.catalog.head(in: row), head.name == name else {
            throw MortiseError(damagedDocument: name, "the entry of that version does not decrypt")
        }
        return (head, row.fileChecksum)
    }
}

extension UnlockedVault {
    /// The removed documents that can be restored and whose names start with `prefix`, sorted by name.
    public func deletedDocuments(startingWith prefix: String = "") throws -> [Document.Entry] {
        let prefix = Name(normalizing: prefix).bytes
        return try readingHistory { records in
            try records.removals().filter(contents.documents.shouldHaveFile)
                .compactMap { $0.document.flatMap(records.catalog.head) }
                .filter { $0.name.bytes.starts(with: prefix) }.sorted { $0.name < $1.name }
                .map { Document.Entry(name: $0.name.text, size: $0.size) }
        }
    }
}

extension DocumentFolder {
    /// False for a version that was written while the folder was being copied, and so has no file in this copy.
    func shouldHaveFile(for entry: HistoryTable.Entry) throws -> Bool {
        guard let row = entry.document else { return false }
        return try row.checksum != nil || locate(row.id) != nil
    }
}
