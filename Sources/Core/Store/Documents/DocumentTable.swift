/// The rows of documents, all ciphertext but for their IDs.
package struct DocumentTable {
    package struct Row {
        var number: Int64
        package var id: DocumentID
        /// A keyed hash of the name. Empty if the row is in a damaged page.
        package var tag: [UInt8] = []
        package var name: [UInt8] = []
        /// A ``DocumentHead``, sealed under the account key.
        package var key: [UInt8] = []
        /// Empty unless a rotation found `key` damaged. Then it holds the old account key, sealed, to allow a repair.
        var retired: [UInt8] = []
        /// The XOR of the file's ``Checksum`` and that of `id` and `key`, if it is known.
        var checksum: Int64?

        /// The checksum that the file must have if this row is intact. Set `key` first.
        var fileChecksum: Int64? {
            get { checksum.map { $0 ^ ownChecksum } }
            set { checksum = newValue.map { $0 ^ ownChecksum } }
        }

        private var ownChecksum: Int64 { Checksum.of(key, after: Checksum.of(id.bytes, after: 0)) }
    }

    // The index repeats the ID, so that the files can still be found if a page of rows is damaged.
    static let schema = """
        CREATE TABLE documents (
            number INTEGER PRIMARY KEY, id BLOB NOT NULL, tag BLOB NOT NULL, name BLOB NOT NULL, key BLOB NOT NULL,
            retired BLOB, checksum INTEGER);
        CREATE INDEX documents_by_tag ON documents (tag, id);
        CREATE TABLE discarded (id BLOB NOT NULL)
        """

    package let database: Database

    /// Format 1 has no such tables until its first document.
    package var exists: Bool { get throws { try database.hasTable("documents") } }

    /// Also nil if the index is damaged, so nil does not prove that the row is absent.
    package func row(tagged tag: [UInt8]) throws -> Row? {
        try database.tryQuery(
            "SELECT * FROM documents WHERE tag = ? ORDER BY number DESC", [.blob(tag)], read: Self.row)?.first
    }

    /// Visits every row, the newest first. A row in a damaged page is visited as an empty one, and the result is then false.
    @discardableResult
    func forEachRow(_ visit: (Row) throws -> Void) throws -> Bool {
        guard try exists else { return true }
        var ids: [Int64: DocumentID] = [:]
        func scan(_ sql: StaticString) throws -> Bool {
            try database.scan(sql) { ids[$0.integer(0)] = DocumentID(bytes: $0.blob(1)) }
        }
        var isWhole = try scan("SELECT number, id FROM documents INDEXED BY documents_by_tag ORDER BY tag")
        if try !scan("SELECT number, id FROM documents NOT INDEXED") {
            isWhole = false
            _ = try scan("SELECT number, id FROM documents NOT INDEXED ORDER BY number DESC")
        }
        var scanned: [Int64: Row]?
        for (number, id) in ids.sorted(by: { $0.key > $1.key }) {
            let row = try database.tryQuery(
                "SELECT * FROM documents WHERE number = ?", [.integer(number)], read: Self.row)?.first
            isWhole = isWhole && row != nil
            if row == nil, scanned == nil { scanned = try scanRows() }
            try visit(row ?? scanned?[number] ?? Row(number: number, id: id))
        }
        return isWhole
    }

    /// A full scan, which also finds rows that a damaged interior page hides from a look-up.
    private func scanRows() throws -> [Int64: Row] {
        var rows: [Int64: Row] = [:]
        try database.scan("SELECT * FROM documents NOT INDEXED") { rows[$0.integer(0)] = Self.row($0) }
        return rows
    }

    /// The IDs of the current versions. Nil if a damaged page hides some.
    func ids() throws -> [DocumentID]? {
        try database.tryQuery("SELECT id FROM documents NOT INDEXED") { DocumentID(bytes: $0.blob(0)) }
    }

    package func count() throws -> Int { try exists ? Int(database.integer("SELECT count(*) FROM documents")) : 0 }

    /// Skips ahead by a random step, so that a new row does not reuse the number of one that damage hides.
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

    /// The dropped versions whose files a crash may have left behind. Nil if the list is in a damaged page.
    package func discarded() throws -> [DocumentID]? {
        try exists ? database.tryQuery("SELECT id FROM discarded") { DocumentID(bytes: $0.blob(0)) } : []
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
