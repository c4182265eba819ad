/// The rows of records and of their fields, all ciphertext.
package struct RecordTable {
    package struct Row {
        package var id: Int64
        /// A keyed hash of the name.
        package var tag: [UInt8]
        package var name: [UInt8]
        /// A ``RecordHead``, sealed under the account key.
        package var key: [UInt8]
        /// Empty unless a rotation found `key` damaged. Then it holds the old account key, sealed, to allow a repair.
        var retired: [UInt8] = []
        /// A ``Checksum`` of `key` and the values, if one is known.
        var checksum: Int64?

        var writing: Database.Write {
            Database.Write(
                sql: "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)",
                values: [.integer(id), .blob(tag), .blob(name), .blob(key), .unlessEmpty(retired), .optional(checksum)])
        }
    }

    static let createIndex = "CREATE INDEX records_by_tag ON records (tag)"

    /// The placeholder values of a former version with no fields. Without a row in `fields`, a new record would reuse its ID.
    static let noValues: [[UInt8]] = [[]]

    private static var keyTags: [Database.Value] {
        [.blob(Name.keyTagPrefix), .blob(Name.keyTagPrefix + [UInt8](repeating: 0xff, count: keyBytes))]
    }

    package let database: Database

    // The other tables, on the same connection and so in the same transaction.
    package var documents: DocumentTable { DocumentTable(database: database) }
    package var history: HistoryTable { HistoryTable(database: database) }
    var appItems: AppItemTable { AppItemTable(database: database) }
    var lineage: Lineage { Lineage(database: database) }
    var logins: LoginTable { LoginTable(database: database) }
    var notes: NotesTable { NotesTable(database: database) }

    /// Also nil if the index is damaged, so nil does not prove that the row is absent.
    package func row(tagged tag: [UInt8]) throws -> Row? {
        try database.tryQuery(
            "SELECT * FROM records WHERE tag = ? ORDER BY id DESC LIMIT 1", [.blob(tag)], read: Self.row)?.first
    }

    /// Visits every row, the newest first. Rows that only a search of damaged pages finds come last.
    ///
    /// A row in a damaged page, or one that its page no longer counts, is visited as an empty row.
    func forEachRow(_ visit: (Row) throws -> Void) throws {
        let indexed = try count()
        var limit = Int64.max
        var visited = Set<Int64>(minimumCapacity: indexed ?? 0)
        while let rows = try rows(below: limit), rows.last?.id ?? .min < limit {
            guard let last = rows.last else {
                if let indexed, visited.count >= indexed { return }
                break
            }
            for row in rows {
                visited.insert(row.id)
                try visit(row)
            }
            limit = last.id
        }
        try rows(besides: visited).forEach(visit)
    }

    /// How many rows the index has. Nil if it is damaged.
    package func count() throws -> Int? {
        try Database.unlessMalformed { Int(try database.integer("SELECT count(*) FROM records")) }
    }

    /// The rows of named keys, as the index lists them.
    func keyRows() throws -> [Row] {
        try database.query("SELECT * FROM records WHERE tag BETWEEN ? AND ?", Self.keyTags, read: Self.row)
    }

    /// How many of the rows in ``count()`` are named keys. Damage may hide some.
    package func keyCount() throws -> Int {
        try database.tryQuery("SELECT count(*) FROM records WHERE tag BETWEEN ? AND ?", Self.keyTags) {
            Int($0.integer(0))
        }?.first ?? 0
    }

    /// An unused record ID. IDs that still have fields, for a former version or a row that damage hides, are not reused.
    package func nextID() throws -> Int64 {
        let highest = try database.integer("SELECT max(id) FROM records")
        guard 0..<PartID.records.upperBound - 1 ~= highest else { throw Database.malformed }
        let field = try Database.unlessMalformed { try database.integer("SELECT max(id) FROM fields") } ?? 0
        // Only damage gives a field so large an ID, and it must not use up all the record IDs.
        return max(highest, field < .max / 2 ? PartID.record(of: field) : 0) + 1
    }

    package func write(_ row: Row) throws { try database.run(row.writing) }

    package func value(of id: Int64, at position: Int) throws -> [UInt8]? {
        let part = PartID.make(record: id, position: position)
        return try database.tryQuery("SELECT value FROM fields WHERE id = ?", [.integer(part)]) { $0.blob(0) }?.first
    }

    /// A record's values by their position, with an empty one for each gap.
    package func values(of id: Int64) throws -> [[UInt8]] {
        var values: [[UInt8]] = []
        _ = try database.query("SELECT id, value FROM fields WHERE id BETWEEN ? AND ?", PartID.bounds(of: id)) { row in
            while values.count < PartID.position(of: row.integer(0)) { values.append([]) }
            values.append(row.blob(1))
        }
        return values
    }

    /// Each record's ID, head and checksum, in the order of the IDs.
    func headCursor() throws -> Database.Cursor {
        try database.cursor("SELECT id, key, checksum FROM records ORDER BY id")
    }

    /// Each value's ID and the value, in the order of the IDs.
    func valueCursor() throws -> Database.Cursor { try database.cursor("SELECT * FROM fields ORDER BY id") }

    /// Copies every field that can be read.
    func copyReadableValues(to copy: RecordTable) throws {
        var done: Int64 = 0
        func copyRows(_ sql: StaticString, _ bounds: [Database.Value], advancing: Bool) throws -> Bool {
            try database.scan(sql, bounds) { row in
                try copy.database.run(
                    "INSERT OR IGNORE INTO fields VALUES (?, ?)", .integer(row.integer(0)), .blob(row.blob(1)))
                if advancing { done = max(done, row.integer(0)) }
            }
        }
        while try !copyRows("SELECT id, value FROM fields WHERE id > ? ORDER BY id", [.integer(done)], advancing: true)
        {
            // A damaged page is in the way. Jump further and further until past it, then read backwards from there.
            let leaps = (0..<62).map { done &+ (1 << $0) }.filter { $0 > done }
            let landing = try leaps.first { id in
                try database.scan("SELECT id FROM fields WHERE id > ? ORDER BY id LIMIT 1", [.integer(id)]) { _ in }
            }
            guard let landing else { return }
            _ = try copyRows(
                "SELECT id, value FROM fields WHERE id > ? AND id <= ? ORDER BY id DESC",
                [.integer(done), .integer(landing)], advancing: false)
            done = landing
        }
    }

    func writeValues(_ values: [[UInt8]], of id: Int64) throws {
        guard PartID.records ~= id else { throw Database.malformed }
        func part(_ position: Int) -> Database.Value { .integer(PartID.make(record: id, position: position)) }
        // Four rows a statement, since starting a statement costs as much as inserting a row.
        let grouped = values.count / 4 * 4
        for first in stride(from: 0, to: grouped, by: 4) {
            try database.run(
                "INSERT OR REPLACE INTO fields VALUES (?, ?), (?, ?), (?, ?), (?, ?)", part(first),
                .blob(values[first]),
                part(first + 1), .blob(values[first + 1]), part(first + 2), .blob(values[first + 2]), part(first + 3),
                .blob(values[first + 3]))
        }
        for position in grouped..<values.count {
            try database.run("INSERT OR REPLACE INTO fields VALUES (?, ?)", part(position), .blob(values[position]))
        }
    }

    func deleteValues(of id: Int64) throws {
        try database.run(
            Database.Write(sql: "DELETE FROM fields WHERE id BETWEEN ? AND ?", values: PartID.bounds(of: id)))
    }

    /// Deletes a record's row and its logins. Its values stay, for its former version.
    func deleteRow(_ id: Int64) throws {
        try logins.deleteRows(of: id)
        try database.run("DELETE FROM records WHERE id = ?", .integer(id))
    }

    /// Runs `body`, which changes every tag, without the indexes. Building them afterwards is much faster.
    func rebuildingIndex(_ body: () throws -> Void) throws {
        try database.execute("DROP INDEX IF EXISTS records_by_tag; DROP INDEX IF EXISTS logins_by_tag")
        try body()
        try database.execute("\(Self.createIndex); \(LoginTable.createIndex)")
    }

    /// The next batch of rows, the newest first. Nil if a damaged page is in the way.
    func rows(below limit: Int64) throws -> [Row]? {
        try database.tryQuery(
            "SELECT * FROM records WHERE id < ? ORDER BY id DESC LIMIT 512", [.integer(limit)], read: Self.row)
    }

    /// The rows of a damaged table that are not in `visited`, the newest first.
    ///
    /// A scan finds rows that a damaged interior page hides from a look-up, and a look-up finds rows past a damaged leaf.
    private func rows(besides visited: Set<Int64>) throws -> [Row] {
        var scanned: [Int64: Row] = [:]
        var ids = Set<Int64>()
        let hasRows = try database.scan("SELECT * FROM records NOT INDEXED") {
            if !visited.contains($0.integer(0)) { scanned[$0.integer(0)] = Self.row($0) }
        }
        let hasIndex = try database.scan("SELECT id FROM records ORDER BY tag") { ids.insert($0.integer(0)) }
        let hasFields = try database.scan("SELECT id FROM fields") { ids.insert(PartID.record(of: $0.integer(0))) }
        // If all three B-trees are damaged, nothing says what is lost. Row 0, which no record has, represents that loss.
        if !hasRows, !hasIndex, !hasFields { ids.insert(0) }
        // A former version has fields too.
        ids.subtract(try history.recordIDs())
        return try ids.union(scanned.keys).subtracting(visited).sorted(by: >).map { id in
            try scanned[id] ?? row(id) ?? Row(id: id, tag: [], name: [], key: [])
        }
    }

    func row(_ id: Int64) throws -> Row? {
        try database.tryQuery("SELECT * FROM records WHERE id = ?", [.integer(id)], read: Self.row)?.first
    }

    private static func row(_ row: Database.Row) -> Row {
        Row(
            id: row.integer(0), tag: row.blob(1), name: row.blob(2), key: row.blob(3), retired: row.blob(4),
            checksum: row.optionalInteger(5))
    }
}
