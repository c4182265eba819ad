import Synchronization

/// The vault's database: its transactions and its header. It sees only ciphertext.
package final class Store: Sendable {
    /// What a transaction is for.
    package enum Intent: Equatable {
        /// Stores something. It leaves some free pages for removals.
        case storing
        /// Stores about this many bytes, which may be more than the file has room for.
        case storingInBulk(bytes: Int)
        /// Removes something or changes the header, and may use up the free pages to do that on a full disk.
        case essential
        /// Changes nothing that a backup holds.
        case bookkeeping
    }

    let path: String
    private let storage: DatabaseStorage
    /// The lineage branch that this connection has started, or empty if it has changed nothing yet.
    private let branch = Mutex<[UInt8]>([])
    private let hasCommitted = Atomic(false)

    private var database: Database { storage.database }

    /// Valid until the next commit, which may move the database to a new file.
    package var records: RecordTable { RecordTable(database: database) }

    /// Whether another program has replaced the file, or written to it.
    var hasChanged: Bool { storage.file.hasChanged }

    /// False for a database of format 1 that could not be migrated.
    var hasAppItems: Bool { storage.file.format > 1 }

    var isWritable: Bool { storage.file.canBeWritten }

    /// Writes a complete database to a new file. A failure leaves a file that the caller must discard.
    static func build(at path: String, row: SealedHeader, fill: (RecordTable) throws -> Void) throws {
        try Files.remove(path)
        try Files.touch(path)
        try DatabaseStorage.finish(newFileAt: path) { database in
            let table = RecordTable(database: database)
            try Schema.create(in: database)
            try write(row, to: database)
            try table.notes.storeRescueChecksum(row.rescue)
            try fill(table)
            try table.lineage.advance()
            try table.notes.markAsOriginal(at: path)
        }
    }

    /// Reads only the header, which works even if the database is too damaged to use.
    package static func row(at path: String) throws -> SealedHeader {
        try row(in: Database(file: DatabaseFile(path: path)))
    }

    init(path: String) throws {
        self.path = path
        storage = try DatabaseStorage(path: path)
        try checkNoTableIsHidden()
        storage.prepareForWriting()
    }

    /// If a damaged first page listed too few tables, their contents would seem never to have been stored.
    private func checkNoTableIsHidden() throws {
        let tables = Set(try database.query("SELECT name FROM sqlite_master") { $0.text(0) })
        guard storage.file.format == 1 else {
            guard tables.isSuperset(of: Schema.tables) else { throw Database.beyondRepair }
            return
        }
        // Format 1 has no tables for documents until the first one.
        let files = try? Files.names(in: VaultFolder(path: Files.parent(of: path)).documents)
        let hasFields = tables.contains("fields")
        if hasFields, tables.contains("documents") || files == [] { return }
        // A wrong free list may be the only sign that the first page dates from before the first document. It is
        // ignored if there are only drafts, since no draft was ever reported as stored.
        let hasOnlyDrafts = files?.allSatisfy(DocumentFolder.isDraft) == true
        guard try database.hasSoundSchema(ignoringFreeList: hasFields && hasOnlyDrafts) else {
            throw Database.beyondRepair
        }
    }

    package func row() throws -> SealedHeader { try Self.row(in: database) }

    /// Runs `body` and writes `row`, if there is one, in one transaction, provided that the key is still `keyID`.
    package func commit(
        expecting keyID: [UInt8], writing row: SealedHeader?, for intent: Intent = .storing,
        _ body: (RecordTable) throws -> Void
    ) throws {
        hasCommitted.store(true, ordering: .relaxed)
        let bulk = if case .storingInBulk(let bytes) = intent { bytes } else { 0 }
        try storage.transaction(mayUseSparePages: intent == .essential || intent == .bookkeeping, adding: bulk) {
            database in
            let stored = try database.query("SELECT key_id FROM vault") { $0.blob(0) }
            guard stored == [keyID] else { throw MortiseError.changedMeanwhile }
            let before = database.totalChangedRows
            try body(records)
            var hasChangedContents = database.totalChangedRows != before && intent != .bookkeeping
            if let row {
                // A backup holds part of the rescue, which changes with the recovery key, the spare ways and the policy.
                if storage.file.format > 1, try records.notes.storeRescueChecksum(row.rescue) {
                    let old = try? RecoveryWrapper(Self.row(in: database).rescue).forBackup
                    let new = try? RecoveryWrapper(row.rescue).forBackup
                    if old == nil || old?.encoded != new?.encoded { hasChangedContents = true }
                    // People replace a recovery key because they have lost it, and their backups open only with that one.
                    if old?.recovery.salt != new?.recovery.salt { try records.notes.remove(.lastBackup) }
                }
                try Self.write(row, to: database)
            }
            if hasChangedContents { try branch.withLock { $0 = try records.lineage.advance(along: $0) } }
            return hasChangedContents
        }
    }

    /// Whether a commit was attempted since the last call.
    func takeHasCommitted() -> Bool { hasCommitted.exchange(false, ordering: .relaxed) }

    /// Whether a restart would find the state that is read now. If not, files outside the database must be left alone.
    package func isCertain() -> Bool { storage.isCertain() }

    /// Empties the log, so that no file still holds what was just destroyed. Best effort.
    package func scrub() { try? storage.emptyLog() }

    /// Scrubs if the log holds changes to the contents, since damage in a log looks like its end and would go unnoticed.
    func scrubIfContentsChanged() { if storage.hasContentsInLog { scrub() } }

    /// Like ``scrub()``, and returns the space of deleted data to the file system.
    func shrink() { try? storage.releaseFreePages() }

    /// Whether SQLite's integrity check passes.
    func isSound() throws -> Bool { try database.isSound() }

    /// A view of the database as it is now, which later writes do not change.
    func snapshot() throws -> Snapshot { try Snapshot(of: storage.file) }

    /// Moves the log into the pages, so that one rename can replace the database and plain SQLite can read it.
    func prepareForReplacement() throws { if (try? storage.checkpointInPlace()) == nil { try storage.emptyLog() } }

    package static func row(in database: Database) throws -> SealedHeader {
        let rows = try database.query("SELECT vault_id, key_id, binding, header, rescue, device FROM vault") {
            SealedHeader(
                generation: Generation(vaultID: $0.blob(0), keyID: $0.blob(1)),
                protection: DeviceProtection(rawValue: $0.text(5)), binding: $0.blob(2), header: $0.blob(3),
                rescue: $0.blob(4))
        }
        guard let row = rows.first else {
            throw MortiseError(.damaged, "The vault's header is missing.", remedy: .restoreBackup)
        }
        return row
    }

    private static func write(_ row: SealedHeader, to database: Database) throws {
        // Replacing the row would take new pages before it frees the old ones, which a full disk may not have.
        try database.run("DELETE FROM vault WHERE 1")
        try database.run(
            "INSERT INTO vault VALUES (1, ?, ?, ?, ?, ?, ?)", .blob(row.generation.vaultID),
            .blob(row.generation.keyID), .blob(row.binding), .blob(Array((row.protection?.rawValue ?? "").utf8)),
            .blob(row.header), .blob(row.rescue))
    }
}
