/// A database on a disk that may fill up or fail: its transactions, and the upkeep of its file.
///
/// The log is emptied by writing a new file and renaming it into place, so that a copy in progress stays consistent.
/// The database grows the same way. The log is checkpointed into the current file only if the disk has no room for a
/// second one.
///
/// Unchecked because it is only used by the thread that has the header's turn.
final class DatabaseStorage: @unchecked Sendable {
    private(set) var file: DatabaseFile
    private(set) var database: Database
    /// Whether the log has a change to data that backups hold. After a start, this is assumed.
    private(set) var hasContentsInLog = true
    /// Whether a restart might find a different state from the one that this connection reads.
    private var isInDoubt = false
    /// Whether the last rename may not be on disk, so that a restart might find the replaced file.
    private var isRenameInDoubt = false

    init(path: String) throws {
        file = try DatabaseFile(path: path)
        database = try Database(file: file)
    }

    /// Cleans up after a crash, and migrates format 1. Whatever a full or read-only disk prevents is retried later.
    func prepareForWriting() {
        // A killed process may have left a commit, or the file's name, only in the kernel's cache.
        isInDoubt = (try? file.sync(.log)) == nil
        isRenameInDoubt = (try? Files.syncFolder(holding: file.path)) == nil
        if file.format == 1 || hasOutgrownFile { try? replaceFile() }
        try? removeNextFile()
        // Format 1's log is removed only once the migration is certain to be on disk.
        if file.format > 1, !isRenameInDoubt { try? Files.remove(file.oldLog) }
        // With room in the log for the header, an attempt can be counted, and the vault unlocked, on a full disk.
        try? file.reserve(database.logRoom, for: .log)
    }

    /// Runs `body` in a transaction, and retries if the disk is full. `body` returns whether it changed the contents.
    ///
    /// `bytes` is an estimate of what it adds, which only decides how the change is written.
    func transaction(mayUseSparePages: Bool, adding bytes: Int = 0, _ body: (Database) throws -> Bool) throws {
        guard file.canBeWritten else { throw Database.readOnly }
        let migration = Result { if file.format == 1 { try replaceFile() } }
        try syncRename()
        if bytes > 0, file.format > 1, try bytes > database.freePageCount() * DatabaseFile.pageBytes {
            do { return try commitInNewFile(body) } catch let error as MortiseError where error.cause == .diskFull {}
        }
        defer { if isLogLong { try? emptyLog() } }
        func isCommitted() throws -> Bool {
            do { try attempt(mayUseSparePages: mayUseSparePages, body) } catch let error as MortiseError {
                // Format 1 has room for a header, but lacks the tables that any other change needs.
                if error.cause == .badPage { try migration.get() }
                guard error.cause == .diskFull else { throw error }
                return false
            }
            return true
        }
        if try isCommitted() { return }
        // An empty log keeps its disk space, which is always enough for the header.
        try emptyLog()
        if try isCommitted() { return }
        // Zeroing deleted pages takes as much room in the log as the deletion frees, so it is left until afterwards.
        let isDone = try mayUseSparePages && file.format > 1 && database.withoutOverwritingFreePages(isCommitted)
        try? isDone ? releaseFreePages() : emptyLog()
        guard isDone else { throw Database.diskFull }
    }

    /// Whether a restart would find the state that is read now.
    ///
    /// If that is in doubt, it tries an empty commit, which overwrites the failed commit in the log.
    func isCertain() -> Bool {
        if isInDoubt, (try? database.execute("PRAGMA user_version = \(file.format)")) != nil { isInDoubt = false }
        if isInDoubt, (try? emptyLog()) != nil { isInDoubt = false }
        return (try? syncRename()) != nil && !isInDoubt
    }

    /// Empties the log, so that no file still holds data that the database has deleted.
    func emptyLog() throws {
        guard try file.hasLog() else { return }
        do { try replaceFile() } catch let error as MortiseError where error.cause == .diskFull {
            try checkpointInPlace()
        }
    }

    /// Empties the log and returns free pages to the file system, even if that has no room for a smaller file yet.
    func releaseFreePages() throws {
        do { return try replaceFile() } catch let error as MortiseError where error.cause == .diskFull {}
        try checkpointInPlace()
        // A damaged list could name a page that is in use.
        guard file.format > 1, try database.passes("PRAGMA quick_check(1)") else { return }
        try file.release(pages: file.freePages())
        if (try? replaceFile()) == nil { try file.reclaimPages() }
    }

    /// Moves the log into the pages of the current file. That can tear a copy in progress.
    func checkpointInPlace() throws {
        guard !hasOutgrownFile else { throw Database.diskFull }
        guard try database.integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0 else { throw MortiseError.changedMeanwhile }
        try file.eraseLog(keeping: database.logRoom)
        hasContentsInLog = false
    }

    private func attempt(mayUseSparePages: Bool, _ body: (Database) throws -> Bool) throws {
        var isCommitting = false
        var needsNewFile = false
        do {
            try database.transaction {
                let freeBefore = try database.freePageCount()
                if try body(database) { hasContentsInLog = true }
                let pages = try database.pageCount()
                let free = try database.freePageCount()
                let isShortOfPages = free < min(freeBefore, SparePages.least(of: pages))
                needsNewFile = file.format > 1 && (hasOutgrownFile || isShortOfPages)
                if file.format == 1 {
                    try file.reserve(pages * DatabaseFile.pageBytes, for: .pages)
                } else if hasOutgrownFile || isShortOfPages && !mayUseSparePages {
                    try claimNextFile(forPages: pages + SparePages.usual(of: pages))
                }
                isCommitting = true
            }
        } catch {
            try? removeNextFile()
            guard isCommitting else { throw Database.describing(error) }
            guard !file.hasChanged else { throw Database.replaced }
            // SQLite has rolled back, but the log may hold the whole commit, which a restart would replay.
            isInDoubt = true
            throw isCertain() ? error : MortiseError(inDoubtAfter: MortiseError(error))
        }
        if needsNewFile { try? replaceFile() }
    }

    /// Makes a change in the next file, and commits it by the rename. Through the log, all of it would be written twice.
    private func commitInNewFile(_ body: (Database) throws -> Bool) throws {
        try replaceFile { copy in
            let current = database
            database = copy
            defer { database = current }
            _ = try body(copy)
        }
        do { try syncRename() } catch { throw MortiseError(inDoubtAfter: MortiseError(Database.describing(error))) }
    }

    /// Whether the log has pages beyond the end of the file's page area.
    private var hasOutgrownFile: Bool { file.format > 1 && (try? database.pageCount()) ?? 0 > file.pageCount }

    /// Balances two costs: a start reads the whole log, and emptying the log rewrites all the pages.
    private var isLogLong: Bool {
        (try? file.size(of: .log)) ?? 0 > max(1 << 20, file.pageCount * DatabaseFile.pageBytes / 2) + (256 << 10)
    }

    private var nextFile: String { VaultFolder.next(of: file.path) }

    /// Reserves space, before a commit, for the larger file that must follow it.
    private func claimNextFile(forPages pages: Int) throws {
        try Descriptor(writing: nextFile, afresh: true).reserve(
            pages * DatabaseFile.pageBytes + database.logRoom, at: 0)
    }

    private func removeNextFile() throws { try VaultFolder.remove(database: nextFile) }

    /// Writes the database to a new file, in the current format and with an empty log, and switches to that file.
    private func replaceFile(changing change: (Database) throws -> Void = { _ in }) throws {
        guard !file.hasChanged else { throw Database.replaced }
        let path = file.path
        let isMigrating = file.format == 1
        do {
            defer { try? removeNextFile() }
            _ = try Descriptor(writing: nextFile, afresh: true)
            try SparePages.areTooMany(in: database) ? database.vacuum(into: nextFile) : database.copyPages(to: nextFile)
            let isOriginal = try isMigrating || NotesTable(database: database).isOriginalFile(at: path)
            try Self.finish(newFileAt: nextFile) { database in
                if isMigrating { try Schema.migrate(database, in: VaultFolder(path: Files.parent(of: path))) }
                if isOriginal { try NotesTable(database: database).markAsOriginal(at: nextFile) }
                try change(database)
            }

            // The new file is locked before it is renamed, so that no other machine can open it first.
            let next = try DatabaseFile(path: nextFile)
            let connection = try Database(file: next)
            guard !file.hasChanged else { throw Database.replaced }
            let renaming = Result { try Files.rename(nextFile, to: path) }
            next.path = path
            if next.hasChanged { try renaming.get() }
            file = next
            database = connection
            isRenameInDoubt = (try? renaming.get()) == nil
        } catch {
            throw Database.describing(error)
        }
        isInDoubt = false
        hasContentsInLog = false
        if isMigrating, !isRenameInDoubt { try? Files.remove(file.oldLog) }
    }

    private func syncRename() throws {
        if isRenameInDoubt { try Files.syncFolder(holding: file.path) }
        isRenameInDoubt = false
    }
}

extension DatabaseStorage {
    /// Runs `edit` on a database that is not in use yet, then syncs it with spare pages and room for a log.
    static func finish(newFileAt path: String, _ edit: (Database) throws -> Void) throws {
        let file = try Descriptor(writing: path, afresh: false)
        // Two bytes of SQLite's header say whether it uses a log. If they did, SQLite would create a second file here.
        func setUsesLog(_ usesLog: Bool) throws {
            try [UInt8](repeating: usesLog ? 2 : 1, count: 2).withUnsafeBytes { try file.write($0, at: 18) }
        }
        if try file.stamp().size > 0 { try setUsesLog(false) }
        let size = try {
            let database = try Database(path: path)
            database.plainFile = file
            try database.execute("\(Database.settings); PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            try database.transaction {
                try edit(database)
                try SparePages.add(to: database)
            }
            return try database.pageCount() * DatabaseFile.pageBytes + database.logRoom
        }()
        try setUsesLog(true)
        // The random length lets rsync tell this file from the last one. See ``DatabaseFile/growByOneByte()``.
        try file.reserve(size + .random(in: 0..<DatabaseFile.pageBytes), at: 0)
        try file.sync()
    }
}

extension Database {
    /// How much of the log always has its disk space: enough for the header, or for removing a record.
    fileprivate var logRoom: Int {
        80 << 10 + 3 * Int((try? integer("SELECT length(header) + length(rescue) FROM vault")) ?? 0)
    }
}
