import CMortiseSQLite

// The database as a whole: its size, its integrity, and copying it.
extension Database {
    func pageCount() throws -> Int { try Int(integer("PRAGMA page_count")) }

    func freePageCount() throws -> Int { try Int(integer("PRAGMA freelist_count")) }

    /// The bytes of the pages in use, including those of the open transaction.
    package func size() throws -> Int { try (pageCount() - freePageCount()) * DatabaseFile.pageBytes }

    /// Whether one of SQLite's integrity checks reports no fault.
    func passes(_ check: StaticString) throws -> Bool { try query(check) { $0.blob(0) } == [Array("ok".utf8)] }

    /// Whether the full integrity check passes. That looks up every record in the indexes, so they must fit in the cache.
    func isSound() throws -> Bool {
        let records = try RecordTable(database: self).count() ?? 0
        return try withLargeCache(forTags: records) { try passes("PRAGMA integrity_check(1)") }
    }

    /// Whether the schema's pages and the list of free pages are intact.
    ///
    /// SQLite checks the free list first, and only the wording tells its faults from others. It stops at the hundredth
    /// fault, without having checked the schema.
    func hasSoundSchema(ignoringFreeList: Bool) throws -> Bool {
        let faults = try query("PRAGMA quick_check(sqlite_master)") { $0.text(0) }
            .flatMap { $0.split(separator: "\n") }.filter { $0 != "ok" && $0 != "*** in database main ***" }
        guard ignoringFreeList, faults.count < 100 else { return faults.isEmpty }
        return faults.allSatisfy { $0.hasPrefix("Freelist: ") || $0.hasPrefix("Main freelist: ") }
    }

    /// Copies every page, damaged or not, to an empty file.
    func copyPages(to path: String) throws {
        let copy = try Database(path: path)
        try copy.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        guard let backup = sqlite3_backup_init(copy.connection, "main", connection, "main") else {
            throw Self.malformed
        }
        sqlite3_backup_step(backup, -1)
        try copy.check(sqlite3_backup_finish(backup))
    }

    /// Copies every row to an empty file, so the copy has no free pages.
    func vacuum(into path: String) throws {
        let escaped = path.utf8.map { "%\([$0].hex)" }.joined()
        try run("VACUUM INTO ?", .text("file:\(escaped)?vfs=unix"))
    }

    /// Runs `body` with pages that are freed left as they are, rather than overwritten with zeros.
    func withoutOverwritingFreePages<Result>(_ body: () throws -> Result) throws -> Result {
        try execute("PRAGMA secure_delete = FAST")
        defer { try? execute("PRAGMA secure_delete = ON") }
        return try body()
    }
}
