/// Autofill's entries, all ciphertext: one for each web address of a record.
struct LoginTable {
    struct Row {
        /// A ``PartID``.
        var id: Int64
        /// A keyed hash of the site.
        var tag: Int64
        /// A ``SavedLogin``, sealed under the provider key.
        var entry: [UInt8]

        var writing: Database.Write {
            Database.Write(
                sql: "INSERT OR REPLACE INTO logins VALUES (?, ?, ?)",
                values: [.integer(id), .integer(tag), .blob(entry)])
        }
    }

    static let createTable = "CREATE TABLE logins (id INTEGER PRIMARY KEY, tag INTEGER, entry BLOB)"
    static let createIndex = "CREATE INDEX logins_by_tag ON logins (tag)"

    let database: Database

    /// Visits the rows with this tag. Returns false if a damaged page hid some.
    func forEachRow(tagged tag: Int64, _ visit: (Row) -> Void) throws -> Bool {
        try database.scan("SELECT id, tag, entry FROM logins WHERE tag = ?", [.integer(tag)]) { visit(Self.row($0)) }
    }

    /// A record's rows, or none if any is in a damaged page.
    func rows(of record: Int64) throws -> [Row] {
        try database.tryQuery(
            "SELECT id, tag, entry FROM logins WHERE id BETWEEN ? AND ?", PartID.bounds(of: record), read: Self.row)
            ?? []
    }

    func write(_ row: Row) throws { try database.run(row.writing) }

    func deleteRows(of record: Int64) throws {
        try database.run(
            Database.Write(sql: "DELETE FROM logins WHERE id BETWEEN ? AND ?", values: PartID.bounds(of: record)))
    }

    func deleteRows(except kept: Set<Int64>) throws {
        for id in try database.query("SELECT id FROM logins", read: { $0.integer(0) }) where !kept.contains(id) {
            try database.run("DELETE FROM logins WHERE id = ?", .integer(id))
        }
    }

    private static func row(_ row: Database.Row) -> Row {
        Row(id: row.integer(0), tag: row.integer(1), entry: row.blob(2))
    }
}
