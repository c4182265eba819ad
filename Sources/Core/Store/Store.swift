/// The one row that holds the header.
struct HeaderRow: Sendable {
    var generation: Generation
    /// Which kind of device key to ask. Nil if that is damaged.
    var protection: DeviceProtection?
    var binding: [UInt8]
    /// A ``Header``, sealed under the device key.
    var header: [UInt8]
    /// A ``Rescue``. It repeats part of the header, so that either can stand in for the other.
    var rescue: [UInt8]
}

/// The vault's database: its format, its transactions and its header. It sees only ciphertext.
final class Store: Sendable {
    /// The version of the schema, which is the database's `user_version`.
    static let format = 1

    /// "MRTS".
    private static let applicationID: Int64 = 0x4d52_5453

    /// Records' tables have no constraints: with any, SQLite first copies each page that a write touches.
    private static let schema = """
        PRAGMA application_id = \(applicationID);
        PRAGMA user_version = \(Store.format);
        CREATE TABLE vault (
            id INTEGER PRIMARY KEY CHECK (id = 1), vault_id BLOB NOT NULL, key_id BLOB NOT NULL,
            binding BLOB NOT NULL, device BLOB NOT NULL, header BLOB NOT NULL, rescue BLOB NOT NULL);
        CREATE TABLE records (id INTEGER PRIMARY KEY, tag BLOB, name BLOB, key BLOB, retired BLOB);
        CREATE TABLE fields (id INTEGER PRIMARY KEY, value BLOB);
        \(RecordTable.createIndex);
        \(LoginTable.createTable);
        \(LoginTable.createIndex);
        """

    let path: String
    private let database: Database

    var records: RecordTable { RecordTable(database: database) }

    var hasMoved: Bool { database.hasMoved }

    /// Writes a complete database to a new file. A failure leaves a file that the caller must discard.
    static func build(at path: String, row: HeaderRow, fill: (RecordTable) throws -> Void) throws {
        try Files.remove(path)
        try Files.touch(path)
        let database = try Database(path: path)
        try database.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL")
        try database.transaction {
            try database.execute(schema)
            try write(row, to: database)
            try fill(RecordTable(database: database))
        }
        try database.execute("PRAGMA journal_mode = WAL")
    }

    /// The header alone, even of a database that is too damaged to use, or cannot be written.
    static func row(at path: String) throws -> HeaderRow { try Store(reading: path).row() }

    convenience init(path: String) throws {
        try self.init(reading: path)
        // Where the log cannot be opened for writing, SQLite would go on with reading alone, and never try again.
        try database.execute("BEGIN IMMEDIATE; ROLLBACK")
        try checkNoTableIsHidden()
        reserveLog()
        // A process that was killed may have left a commit, or this very file, in the kernel's cache alone.
        database.isInDoubt = (try? Descriptor(path: log).sync()) == nil || (try? Files.syncFolder(holding: path)) == nil
    }

    private init(reading path: String) throws {
        // SQLite takes a file with next to nothing in it for a new database, and would throw its log away.
        guard try Files.size(of: path) ?? 0 >= 512 else { throw Database.ruined }
        self.path = path
        database = try Database(path: path)
        try database.keepLog()
        let application = try Database.unlessMalformed { [database] in
            try database.execute(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")
            return try database.integer("PRAGMA application_id")
        }
        guard application == Self.applicationID else { throw Database.ruined }
        let version = try database.integer("PRAGMA user_version")
        guard version <= Store.format else {
            throw MortiseError(newerFormat: Int(version), of: "vault", readingUpTo: Store.format)
        }
        guard version == Store.format else { throw Database.ruined }
        try database.execute(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY"
        )
        // The kernel caches the file anyway, and can take that memory back.
        try database.execute("PRAGMA cache_size = -256")
    }

    /// A first page that counts too few tables would have what those hold pass for never stored.
    private func checkNoTableIsHidden() throws {
        let tables = Set(
            try database.query("SELECT name FROM sqlite_master") { String(decoding: $0.blob(0), as: UTF8.self) })
        let files = try? Files.names(in: VaultFolder(path: Files.parent(of: path)).documents)
        let hasFields = tables.contains("fields")
        if hasFields, tables.contains("documents") || files == [] { return }
        // A wrong free list can be the only sign of a first page from before the first document. That is no reason to
        // refuse a vault with drafts alone, since no draft was ever reported as stored.
        let hasOnlyDrafts = files?.allSatisfy(DocumentFolder.isDraft) == true
        guard try database.hasSoundSchema(ignoringFreeList: hasFields && hasOnlyDrafts) else { throw Database.ruined }
    }

    func row() throws -> HeaderRow {
        let rows = try database.query("SELECT vault_id, key_id, binding, header, rescue, device FROM vault") {
            HeaderRow(
                generation: Generation(vaultID: $0.blob(0), keyID: $0.blob(1)),
                protection: DeviceProtection(rawValue: String(decoding: $0.blob(5), as: UTF8.self)),
                binding: $0.blob(2), header: $0.blob(3),
                rescue: $0.blob(4))
        }
        guard let row = rows.first else {
            throw MortiseError(.damaged, "The vault's header is missing.", remedy: .restoreBackup)
        }
        return row
    }

    /// Runs `body` and writes `row`, if there is one, in one transaction, provided that the key is still `keyID`.
    func commit(expecting keyID: [UInt8], writing row: HeaderRow?, _ body: (RecordTable) throws -> Void) throws {
        func attempt() throws {
            var isCommitting = false
            do {
                try database.transaction {
                    let stored = try database.query("SELECT key_id FROM vault") { $0.blob(0) }
                    guard stored == [keyID] else { throw MortiseError.changedMeanwhile }
                    try body(records)
                    if let row { try Self.write(row, to: database) }
                    try database.claimSpace()
                    isCommitting = true
                }
            } catch  where isCommitting {
                // SQLite has rolled back, but the log may hold the whole commit, which a restart would play.
                database.isInDoubt = true
                throw isCertain() ? error : MortiseError(inDoubtAfter: MortiseError(error))
            }
        }
        do { try attempt() } catch let error as MortiseError where error == Database.diskFull {
            // Starting the log again reuses the space that it holds, which is always enough for the header.
            try database.execute("PRAGMA wal_checkpoint(RESTART)")
            try attempt()
        }
    }

    /// Whether a restart would find what is read now. Until then, nothing outside the database may be changed to match.
    ///
    /// It ends a doubt if the disk allows, with a commit of nothing, which takes the place of a failed one in the log.
    func isCertain() -> Bool {
        guard database.isInDoubt else { return true }
        let nothing = "PRAGMA user_version = \(Store.format)"
        database.isInDoubt =
            ![nothing, "PRAGMA wal_checkpoint(RESTART); \(nothing)"].contains { (try? database.execute($0)) != nil }
            || (try? Files.syncFolder(holding: path)) == nil
        return !database.isInDoubt
    }

    /// Empties the log, so that no file still holds what was just destroyed. Best effort.
    func scrub() {
        guard !hasMoved else { return }
        // On a full disk the log's space could not be had again, so there it is only started afresh.
        guard (try? Files.reserve((Files.size(of: log) ?? 0) + logRoom, for: log)) != nil else {
            try? database.execute("PRAGMA wal_checkpoint(RESTART)")
            return
        }
        try? emptyLog()
        reserveLog()
    }

    func emptyLog() throws {
        guard try database.integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0 else { throw MortiseError.changedMeanwhile }
    }

    /// Whether SQLite finds its own structures sound.
    func isSound() throws -> Bool { try database.passes("PRAGMA integrity_check(1)") }

    /// Keeps room in the log for the header, so that a try can be charged, and the vault unlocked, on a full disk.
    private func reserveLog() { try? Files.reserve(logRoom, for: log) }

    private var logRoom: Int {
        32 << 10 + 3 * Int((try? database.integer("SELECT length(header) + length(rescue) FROM vault")) ?? 0)
    }

    private var log: String { path + "-wal" }

    private static func write(_ row: HeaderRow, to database: Database) throws {
        try database.run(
            "INSERT OR REPLACE INTO vault VALUES (1, ?, ?, ?, ?, ?, ?)", .blob(row.generation.vaultID),
            .blob(row.generation.keyID), .blob(row.binding), .blob(Array((row.protection?.rawValue ?? "").utf8)),
            .blob(row.header), .blob(row.rescue))
    }
}
