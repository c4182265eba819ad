/// The rows of documents, all ciphertext but for their IDs.
package struct DocumentTable {
    package struct Row {
        var number: Int64
        package var id: DocumentID
        /// A keyed hash of the name. Empty if the row lay in a bad page.
        package var tag: [UInt8] = []
        package var name: [UInt8] = []
        /// A ``DocumentHead``, sealed under the account key.
        package var key: [UInt8] = []
        /// Empty, unless the row was set aside: then the account key that it was last sealed under.
        var retired: [UInt8] = []
        /// The exclusive or of two ``Checksum``s: the file's, and that of `id` and `key`. Nil where none is known.
        var checksum: Int64?

        /// What the file's checksum must be, if this row is sound. `key` must be set first.
        var fileChecksum: Int64? {
            get { checksum.map { $0 ^ ownChecksum } }
            set { checksum = newValue.map { $0 ^ ownChecksum } }
        }

        private var ownChecksum: Int64 { Checksum.of(key, after: Checksum.of(id.bytes, after: 0)) }
    }

    // The index repeats the ID, so that a bad page of rows does not part files from the vault.
    static let schema = """
        CREATE TABLE documents (
            number INTEGER PRIMARY KEY, id BLOB NOT NULL, tag BLOB NOT NULL, name BLOB NOT NULL, key BLOB NOT NULL,
            retired BLOB, checksum INTEGER);
        CREATE INDEX documents_by_tag ON documents (tag, id);
        CREATE TABLE discarded (id BLOB NOT NULL)
        """

    package let database: Database

    /// Format 1 has no such tables until its first document.
    package var exists: Bool {
        get throws { try database.integer("SELECT count(*) FROM sqlite_master WHERE name = 'documents'") > 0 }
    }

    /// Nil also where the index is damaged, so a miss is no proof that there is no such row.
    package func row(tagged tag: [UInt8]) throws -> Row? {
        try Database.unlessMalformed {
            try database.query(
                "SELECT * FROM documents WHERE tag = ? ORDER BY number DESC", [.blob(tag)], read: Self.row)
        }?.first
    }

    /// Visits every row, the newest first, and one that lies in a bad page as an empty one. False if there is such a page.
    @discardableResult
    func forEachRow(_ visit: (Row) throws -> Void) throws -> Bool {
        guard try exists else { return true }
        var ids: [Int64: DocumentID] = [:]
        func scan(_ sql: StaticString) throws -> Bool {
            try Database.unlessMalformed {
                try database.query(sql) { ids[$0.integer(0)] = DocumentID(bytes: $0.blob(1)) }
            } != nil
        }
        var isWhole = try scan("SELECT number, id FROM documents INDEXED BY documents_by_tag ORDER BY tag")
        if try !scan("SELECT number, id FROM documents NOT INDEXED") {
            isWhole = false
            _ = try scan("SELECT number, id FROM documents NOT INDEXED ORDER BY number DESC")
        }
        var scanned: [Int64: Row]?
        for (number, id) in ids.sorted(by: { $0.key > $1.key }) {
            let row = try Database.unlessMalformed {
                try database.query("SELECT * FROM documents WHERE number = ?", [.integer(number)], read: Self.row)
            }?.first
            isWhole = isWhole && row != nil
            if row == nil, scanned == nil { scanned = try scanRows() }
            try visit(row ?? scanned?[number] ?? Row(number: number, id: id))
        }
        return isWhole
    }

    /// Finds even those that a damaged key above them hides from a look-up.
    private func scanRows() throws -> [Int64: Row] {
        var rows: [Int64: Row] = [:]
        _ = try Database.unlessMalformed {
            try database.query("SELECT * FROM documents NOT INDEXED") { rows[$0.integer(0)] = Self.row($0) }
        }
        return rows
    }

    /// The current versions. Nil if a bad page hides some.
    func ids() throws -> [DocumentID]? {
        try Database.unlessMalformed {
            try database.query("SELECT id FROM documents NOT INDEXED") { DocumentID(bytes: $0.blob(0)) }
        }
    }

    package func count() throws -> Int { try exists ? Int(database.integer("SELECT count(*) FROM documents")) : 0 }

    /// The same by the rows themselves, and not by their index.
    func countRows() throws -> Int { try database.query("SELECT id FROM documents NOT INDEXED") { _ in }.count }

    /// It skips ahead at random, so that a new row does not take the number of one that damage hides.
    func nextNumber() throws -> Int64 {
        let step = Int64.random(in: 1...1 << 24)
        let highest = try database.integer("SELECT max(number) FROM documents")
        guard highest <= .max - step else { throw Database.malformed }
        return highest + step
    }

    package func write(_ row: Row) throws {
        try database.run(
            "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?, ?)", .integer(row.number), .blob(row.id.bytes),
            .blob(row.tag), .blob(row.name), .blob(row.key), .unlessEmpty(row.retired), .optional(row.checksum))
    }

    package func delete(_ row: Row) throws {
        try database.run("DELETE FROM documents WHERE number = ?", .integer(row.number))
    }

    /// The versions that commits have replaced or removed, and whose files a crash may have left behind.
    /// Nil if they lie in a bad page.
    package func discarded() throws -> [DocumentID]? {
        guard try exists else { return [] }
        return try Database.unlessMalformed {
            try database.query("SELECT id FROM discarded") { DocumentID(bytes: $0.blob(0)) }
        }
    }

    func setDiscarded(_ ids: [DocumentID]) throws {
        try database.run("DELETE FROM discarded")
        for id in ids { try database.run("INSERT INTO discarded VALUES (?)", .blob(id.bytes)) }
    }

    /// Copies all that can be read, for a rebuild.
    func copy(to copy: DocumentTable) throws {
        try forEachRow(copy.write)
        try copy.setDiscarded(discarded() ?? [])
    }

    private static func row(_ row: Database.Row) -> Row {
        Row(
            number: row.integer(0), id: DocumentID(bytes: row.blob(1)), tag: row.blob(2), name: row.blob(3),
            key: row.blob(4), retired: row.blob(5), checksum: row.optionalInteger(6))
    }
}

extension RecordTable {
    /// The documents of the same database, and of the same transaction.
    package var documents: DocumentTable { DocumentTable(database: database) }
}
