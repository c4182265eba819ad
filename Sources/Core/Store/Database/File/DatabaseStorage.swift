/// A database on a disk that may fill up or fail: its transactions, and the upkeep of its file.
///
/// The log is emptied by writing a new file and renaming that into place, so that a copy which is under way stays
/// whole. A database grows the same way. Only where the disk has no room for a second file is the log written into the
/// pages of the present one.
///
/// Unchecked because it is only ever reached in the header's turn.
final class DatabaseStorage: @unchecked Sendable {
    private(set) var file: DatabaseFile
    private(set) var database: Database
    /// Whether the log holds a change that a backup would hold too. After a start, any log may.
    private(set) var hasContentsInLog = true
    /// Whether a restart might find another state than this connection reads.
    private var isInDoubt = false
    /// Whether a restart might find the file that this one replaced.
    private var isNameInDoubt = false

    init(path: String) throws {
        file = try DatabaseFile(path: path)
        database = try Database(file: file)
    }

    /// Finishes what a crash cut short, and migrates format 1. What a full or read-only disk prevents is tried again.
    func prepareForWriting() {
        // A process that was killed may have left a commit, or this very file, in the kernel's cache alone.
        isInDoubt = (try? file.sync(.log)) == nil
        isNameInDoubt = (try? Files.syncFolder(holding: file.path)) == nil
        if file.format == 1 || hasOutgrownFile { try? replaceFile() }
        try? removeNextFile()
        // Only now that the migration is on the disk for certain can format 1's log go.
        if file.format > 1, !isNameInDoubt { try? Files.remove(file.oldLog) }
        reserveLog()
    }

    /// Runs `body` in a transaction, and again if that found the disk full. It returns whether it changed the contents.
    func transaction(mayUseSparePages: Bool, _ body: (Database) throws -> Bool) throws {
        guard file.canBeWritten else { throw Database.readOnly }
        let migration = Result { if file.format == 1 { try replaceFile() } }
        try saveName()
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
        // Overwriting what is deleted takes as much room in the log as it frees, so that is left until afterwards.
        let isDone = try mayUseSparePages && file.format > 1 && database.withoutOverwritingFreePages(isCommitted)
        try? isDone ? releaseFreePages() : emptyLog()
        guard isDone else { throw Database.diskFull }
    }

    /// Whether a restart would find what is read now.
    ///
    /// It ends a doubt if the disk allows, with a commit of nothing, which takes the place of a failed one in the log.
    func isCertain() -> Bool {
        if isInDoubt, (try? database.execute("PRAGMA user_version = \(file.format)")) != nil { isInDoubt = false }
        if isInDoubt, (try? emptyLog()) != nil { isInDoubt = false }
        return (try? saveName()) != nil && !isInDoubt
    }

    /// Leaves nothing in the log, and so nothing in any file that the database has deleted.
    func emptyLog() throws {
        guard try file.hasLog() else { return }
        do { try replaceFile() } catch let error as MortiseError where error.cause == .diskFull {
            try checkpointInPlace()
        }
    }

    /// The same, and gives free pages back to the file system even where that has no room for a smaller file yet.
    func releaseFreePages() throws {
        do { return try replaceFile() } catch let error as MortiseError where error.cause == .diskFull {}
        try checkpointInPlace()
        // A damaged list could name a page that is in use.
        guard file.format > 1, try database.passes("PRAGMA quick_check(1)") else { return }
        try file.release(pages: file.freePages())
        if (try? replaceFile()) == nil { try file.reclaimPages() }
    }

    /// Moves the log into the pages of the present file. A copy that is under way may be torn by that.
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
            // SQLite has rolled back, but the log may hold the whole commit, which a restart would play.
            isInDoubt = true
            throw isCertain() ? error : MortiseError(inDoubtAfter: MortiseError(error))
        }
        if needsNewFile { try? replaceFile() }
    }

    /// Whether the log has pages that the file has no place for.
    private var hasOutgrownFile: Bool { file.format > 1 && (try? database.pageCount()) ?? 0 > file.pageCount }

    /// Each byte of the log is read at a start, and each byte of the pages is written to empty it.
    private var isLogLong: Bool {
        (try? file.size(of: .log)) ?? 0 > max(1 << 20, file.pageCount * DatabaseFile.pageBytes / 2) + (256 << 10)
    }

    private var nextFile: String { VaultFolder.next(of: file.path) }

    /// Makes sure before a commit that the larger file which must follow it has room.
    private func claimNextFile(forPages pages: Int) throws {
        try Descriptor(writing: nextFile, afresh: true).reserve(
            pages * DatabaseFile.pageBytes + database.logRoom, at: 0)
    }

    private func removeNextFile() throws { try VaultFolder.remove(database: nextFile) }

    /// Writes the database to a new file with an empty log, in the present format, and goes on with that.
    private func replaceFile() throws {
        guard !file.hasChanged else { throw Database.replaced }
        let path = file.path
        let isMigrating = file.format == 1
        do {
            defer { try? removeNextFile() }
            _ = try Descriptor(writing: nextFile, afresh: true)
            try SparePages.areTooMany(in: database) ? database.vacuum(into: nextFile) : database.copyPages(to: nextFile)
            let isOriginal = try isMigrating || Notes(database: database).areInOriginal(at: path)
            try Self.finish(newFileAt: nextFile) { database in
                if isMigrating { try Schema.migrate(database, in: VaultFolder(path: Files.parent(of: path))) }
                if isOriginal { try Notes(database: database).markAsOriginal(at: nextFile) }
            }

            // It is locked before it takes the name, so that no other machine gets in between.
            let next = try DatabaseFile(path: nextFile)
            let connection = try Database(file: next)
            guard !file.hasChanged else { throw Database.replaced }
            let renaming = Result { try Files.rename(nextFile, to: path) }
            next.path = path
            if next.hasChanged { try renaming.get() }
            file = next
            database = connection
            isNameInDoubt = (try? renaming.get()) == nil
        } catch {
            throw Database.describing(error)
        }
        isInDoubt = false
        hasContentsInLog = false
        if isMigrating, !isNameInDoubt { try? Files.remove(file.oldLog) }
    }

    private func saveName() throws {
        if isNameInDoubt { try Files.syncFolder(holding: file.path) }
        isNameInDoubt = false
    }

    /// Keeps room in the log for the header, so that a try can be charged, and the vault unlocked, on a full disk.
    private func reserveLog() { try? file.reserve(database.logRoom, for: .log) }
}

extension DatabaseStorage {
    /// Runs `edit` on a database that nobody uses yet, and leaves that on the disk, with spare pages and room for a log.
    static func finish(newFileAt path: String, _ edit: (Database) throws -> Void) throws {
        let file = try Descriptor(writing: path, afresh: false)
        // Two bytes of SQLite's header say whether there is a log. With one, SQLite would put it in a second file.
        func setUsesLog(_ usesLog: Bool) throws {
            try [UInt8](repeating: usesLog ? 2 : 1, count: 2).withUnsafeBytes { try file.write($0, at: 18) }
        }
        if try file.stamp().size > 0 { try setUsesLog(false) }
        let size = try {
            let database = try Database(path: path)
            try database.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            try database.transaction {
                try edit(database)
                try SparePages.add(to: database)
            }
            return try database.pageCount() * DatabaseFile.pageBytes + database.logRoom
        }()
        try setUsesLog(true)
        // The odd length tells it from the last file, as ``DatabaseFile/lengthen()`` does.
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
