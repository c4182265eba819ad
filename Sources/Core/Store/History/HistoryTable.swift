/// The former versions of records and documents. Each is the row that it had while it was current, with a time.
package struct HistoryTable {
    /// The row of a former version. A record's values stay in `fields`, and a document's file stays in its folder.
    package enum Version {
        case record(RecordTable.Row)
        case document(DocumentTable.Row)
    }

    /// How a version ended.
    package enum Ending: UInt8 {
        case replaced
        case removed
        /// Removed, and another item was then renamed to its name. This version and older ones do not belong to that item.
        case displaced
        /// Dropped from the history, but kept because it is the last in its slot, which a copy in progress may need.
        case lingering
    }

    package struct Entry {
        /// Rises with each entry. Nil for one that is not stored yet.
        var number: Int64?
        package var version: Version
        /// When it was replaced or removed, in seconds since 1970.
        package var time: Int64
        var ending: Ending

        package var tag: [UInt8] { record?.tag ?? document?.tag ?? [] }

        /// Nil for a version that is known to be damaged, or to have no file.
        var checksum: Int64? { record?.checksum ?? document?.checksum }

        package var record: RecordTable.Row? { if case .record(let row) = version { row } else { nil } }

        package var document: DocumentTable.Row? { if case .document(let row) = version { row } else { nil } }
    }

    static let schema = """
        CREATE TABLE history (
            number INTEGER PRIMARY KEY, record INTEGER, document BLOB, tag BLOB, name BLOB, key BLOB, retired BLOB,
            checksum INTEGER, time INTEGER, ending INTEGER);
        CREATE INDEX history_by_tag ON history (tag);
        CREATE INDEX history_removals ON history (time) WHERE ending
        """

    package let database: Database

    /// False in format 1.
    private var exists: Bool { get throws { try database.hasTable("history") } }

    /// The versions of one name, the newest first.
    func entries(tagged tag: [UInt8]) throws -> [Entry] { try exists ? entries(tagged: tag, beyond: 0) : [] }

    /// The versions of one name, without the newest `kept`.
    func entries(tagged tag: [UInt8], beyond kept: Int) throws -> [Entry] {
        try database.query(
            "SELECT * FROM history WHERE tag = ? AND ending != 3 ORDER BY number DESC LIMIT -1 OFFSET ?",
            [.blob(tag), .integer(Int64(kept))], read: Self.entry)
    }

    /// The lingering versions, which ``entries(tagged:)`` leaves out, the newest first.
    func lingering() throws -> [Entry] {
        guard try exists else { return [] }
        return try database.query(
            "SELECT * FROM history WHERE ending AND ending = 3 ORDER BY time DESC", read: Self.entry)
    }

    func lingering(tagged tag: [UInt8]) throws -> [Entry] { try lingering().filter { $0.tag == tag } }

    /// Visits every entry, the oldest first. `visit` may write. Returns false if a damaged page hid some.
    @discardableResult
    func forEachEntry(_ visit: (Entry) throws -> Void) throws -> Bool {
        guard try exists else { return true }
        var last: Int64 = 0
        while true {
            var batch: [Entry] = []
            let isWhole = try database.scan(
                "SELECT * FROM history WHERE number > ? ORDER BY number LIMIT 512", [.integer(last)]
            ) { batch.append(Self.entry($0)) }
            try batch.forEach(visit)
            guard let next = batch.last?.number else { return isWhole }
            guard isWhole, next > last else { return false }
            last = next
        }
    }

    /// The tags of items that were removed at or before `time`.
    func tags(removedBy time: Int64) throws -> Set<[UInt8]> {
        guard try exists else { return [] }
        return Set(
            try database.query("SELECT tag FROM history WHERE ending AND time <= ?", [.integer(time)]) { $0.blob(0) })
    }

    func tags(withMoreThan count: Int) throws -> [[UInt8]] {
        try database.query("SELECT tag FROM history GROUP BY tag HAVING count(*) > ?", [.integer(Int64(count))]) {
            $0.blob(0)
        }
    }

    /// The record IDs of former versions, as far as they can be read.
    func recordIDs() throws -> Set<Int64> {
        var ids = Set<Int64>()
        try forEachEntry { if let row = $0.record { ids.insert(row.id) } }
        return ids
    }

    /// Nil if a damaged page hides some.
    func documentIDs() throws -> [DocumentID]? {
        guard try exists else { return [] }
        return try database.tryQuery("SELECT document FROM history WHERE document NOT NULL") {
            DocumentID(bytes: $0.blob(0))
        }
    }

    /// How many entries the index has. Nil if it is damaged.
    package func count() throws -> Int? {
        guard try exists else { return 0 }
        return try Database.unlessMalformed { Int(try database.integer("SELECT count(*) FROM history")) }
    }

    /// Adds an entry, or replaces the one with its number.
    package func write(_ entry: Entry) throws {
        var values: [Database.Value] = [.optional(entry.number)]
        switch entry.version {
        case .record(let row):
            values += [.integer(row.id), .null, .blob(row.tag), .blob(row.name), .blob(row.key)]
            values += [.unlessEmpty(row.retired), .optional(row.checksum)]
        case .document(let row):
            values += [.null, .blob(row.id.bytes), .blob(row.tag), .blob(row.name), .blob(row.key)]
            values += [.unlessEmpty(row.retired), .optional(row.checksum)]
        }
        values += [.integer(entry.time), .integer(Int64(entry.ending.rawValue))]
        try database.run(
            Database.Write(sql: "INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values: values))
    }

    package func delete(_ entry: Entry) throws {
        try database.run("DELETE FROM history WHERE number = ?", .optional(entry.number))
    }

    /// Copies all that can be read, for a rebuild.
    func copy(to copy: HistoryTable) throws {
        guard try !forEachEntry(copy.write) else { return }
        try database.scan("SELECT * FROM history ORDER BY number DESC") { try copy.write(Self.entry($0)) }
    }

    private static func entry(_ row: Database.Row) -> Entry {
        let tag = row.blob(3)
        let name = row.blob(4)
        let key = row.blob(5)
        let retired = row.blob(6)
        let checksum = row.optionalInteger(7)
        let version: Version =
            if let id = row.optionalInteger(1) {
                .record(RecordTable.Row(id: id, tag: tag, name: name, key: key, retired: retired, checksum: checksum))
            } else {
                .document(
                    DocumentTable.Row(
                        number: 0, id: DocumentID(bytes: row.blob(2)), tag: tag, name: name, key: key, retired: retired,
                        checksum: checksum))
            }
        let ending = Ending(rawValue: UInt8(clamping: row.integer(9))) ?? .replaced
        return Entry(number: row.integer(0), version: version, time: row.integer(8), ending: ending)
    }
}
