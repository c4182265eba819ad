/// The rows of apps' items, all ciphertext, and the index by which they are found while the vault is locked.
struct AppItemTable {
    struct Row {
        /// When it was made, in microseconds since 1970. For a former version, the negative of when it ended.
        var id: Int64
        /// Its collection or, for a former version, its item.
        var parent: Int64
        var sealed: [UInt8]
        /// As for a record: the key that a damaged item needs, if a rotation has found one.
        var retired: [UInt8] = []
        var checksum: Int64

        var itemID: Int64 { id < 0 ? parent : id }

        var isIntact: Bool { checksum == Checksum.of(sealed, after: itemID) }
    }

    static let schema = """
        CREATE TABLE app_items (id INTEGER PRIMARY KEY, parent INTEGER, item BLOB, retired BLOB, checksum INTEGER);
        CREATE INDEX app_items_by_parent ON app_items (parent);
        CREATE TABLE app_index (digest INTEGER, item INTEGER, PRIMARY KEY (digest, item)) WITHOUT ROWID
        """

    let database: Database

    var isEmpty: Bool { get throws { try database.integer("SELECT id FROM app_items WHERE id > 0 LIMIT 1") == 0 } }

    func row(_ id: Int64) throws -> Row? {
        try database.query("SELECT * FROM app_items WHERE id = ?", [.integer(id)], read: Self.row).first
    }

    func parent(of id: Int64) throws -> Int64? {
        try database.query("SELECT parent FROM app_items WHERE id = ?", [.integer(id)]) { $0.integer(0) }.first
    }

    /// Every row's ID, with those of former versions first.
    func ids() throws -> [Int64] { try database.query("SELECT id FROM app_items ORDER BY id") { $0.integer(0) } }

    /// A collection's items, and before them an item's former versions, the newest first.
    func children(of parent: Int64) throws -> [Int64] {
        try database.query("SELECT id FROM app_items WHERE parent = ? ORDER BY id", [.integer(parent)]) {
            $0.integer(0)
        }
    }

    /// The former versions that ended at `time` or before.
    func formerIDs(endedBy time: Int64 = .max) throws -> [Int64] {
        try database.query("SELECT id FROM app_items WHERE id BETWEEN ? AND -1 ORDER BY id", [.integer(-time)]) {
            $0.integer(0)
        }
    }

    /// Visits every row. Returns false if a damaged page hid some.
    func forEachRow(_ visit: (Row) throws -> Void) throws -> Bool {
        try database.scan("SELECT * FROM app_items") { try visit(Self.row($0)) }
    }

    func nextID(at time: Int64) throws -> Int64 {
        max(time, try database.integer("SELECT max(id) FROM app_items") &+ 1, AppItem.loginCollection + 1)
    }

    func nextFormerID(at time: Int64) throws -> Int64 {
        min(-time, try database.integer("SELECT min(id) FROM app_items") &- 1, -1)
    }

    func write(_ row: Row) throws {
        try database.run(
            "INSERT OR REPLACE INTO app_items VALUES (?, ?, ?, ?, ?)", .integer(row.id), .integer(row.parent),
            .blob(row.sealed), .unlessEmpty(row.retired), .integer(row.checksum))
    }

    func delete(_ id: Int64) throws { try database.run("DELETE FROM app_items WHERE id = ?", .integer(id)) }

    /// Copies every row that can be read. The copy's index is made when its keys are next held.
    func copy(to copy: AppItemTable) throws {
        guard try !forEachRow(copy.write) else { return }
        _ = try database.scan("SELECT * FROM app_items ORDER BY id DESC") { try copy.write(Self.row($0)) }
    }

    /// The items that have every one of these digests, of which there must be one at least.
    func ids(indexedUnder digests: [Int64]) throws -> [Int64] {
        func ids(_ digest: Int64, limit: Int64) throws -> [Int64] {
            try database.query(
                "SELECT item FROM app_index WHERE digest = ? LIMIT ?", [.integer(digest), .integer(limit)]
            ) { $0.integer(0) }
        }
        // All of an app's items share some attributes, so this starts from a rare one.
        let common: Int64 = 32
        var candidates: [Int64]?
        for digest in digests where candidates == nil {
            if case let found = try ids(digest, limit: common), found.count < common { candidates = found }
        }
        return try (candidates ?? ids(digests[0], limit: .max)).filter { id in
            try digests.allSatisfy { digest in
                try !database.query(
                    "SELECT 1 FROM app_index WHERE digest = ? AND item = ?", [.integer(digest), .integer(id)]
                ) { _ in }.isEmpty
            }
        }
    }

    func index(_ id: Int64, under digest: Int64) throws {
        try database.run("INSERT OR IGNORE INTO app_index VALUES (?, ?)", .integer(digest), .integer(id))
    }

    func unindex(_ id: Int64, from digest: Int64) throws {
        try database.run("DELETE FROM app_index WHERE digest = ? AND item = ?", .integer(digest), .integer(id))
    }

    func clearIndex() throws { try database.run("DELETE FROM app_index WHERE 1") }

    private static func row(_ row: Database.Row) -> Row {
        Row(
            id: row.integer(0), parent: row.integer(1), sealed: row.blob(2), retired: row.blob(3),
            checksum: row.integer(4))
    }
}
