/// Autofill's entries, all ciphertext: one for each record that has a web address.
struct LoginTable {
    struct Row {
        /// Its record's.
        var id: Int64
        /// A keyed hash of the site.
        var tag: Int64
        /// A ``Login``, sealed under the provider key.
        var entry: [UInt8]
    }

    static let createTable = "CREATE TABLE logins (id INTEGER PRIMARY KEY, tag INTEGER NOT NULL, entry BLOB NOT NULL)"
    static let createIndex = "CREATE INDEX logins_by_tag ON logins (tag)"

    let database: Database

    /// False if a bad page kept some rows from being visited.
    func forEachRow(tagged tag: Int64, _ visit: (Row) -> Void) throws -> Bool {
        try Database.unlessMalformed {
            try database.query("SELECT id, tag, entry FROM logins WHERE tag = ?", [.integer(tag)]) {
                visit(Self.row($0))
            }
        } != nil
    }

    /// Nil also where it lies in a bad page.
    func row(_ id: Int64) throws -> Row? {
        try Database.unlessMalformed {
            try database.query("SELECT id, tag, entry FROM logins WHERE id = ?", [.integer(id)], read: Self.row)
        }?.first
    }

    func write(_ row: Row) throws {
        try database.run(
            "INSERT OR REPLACE INTO logins VALUES (?, ?, ?)", .integer(row.id), .integer(row.tag), .blob(row.entry))
    }

    func delete(_ id: Int64) throws { try database.run("DELETE FROM logins WHERE id = ?", .integer(id)) }

    /// Leaves an empty table with no index, for use within ``RecordTable/rebuildingIndex(_:)``.
    func startAfresh() throws { try database.execute("DROP TABLE IF EXISTS logins; \(Self.createTable)") }

    private static func row(_ row: Database.Row) -> Row {
        Row(id: row.integer(0), tag: row.integer(1), entry: row.blob(2))
    }
}
