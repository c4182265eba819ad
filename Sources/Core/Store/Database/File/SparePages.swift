/// The free pages that a database's file is given, since it can grow only by being written anew.
enum SparePages {
    /// How many a new file gets.
    static func usual(of pages: Int) -> Int { min(max(16, pages / 8), 1024) }

    /// How many are kept for removals, which move a record's head to the history and must work on a full disk.
    static func least(of pages: Int) -> Int { usual(of: pages) / 3 }

    /// Whether a new file should leave the free pages out. That reads every row, and so would drop any that damage hides.
    static func areTooMany(in database: Database) throws -> Bool {
        try database.freePageCount() > 2 * usual(of: database.pageCount())
            && Database.unlessMalformed { try database.passes("PRAGMA integrity_check(1)") } == true
    }

    /// Adds what is lacking, within a transaction. SQLite has no way to do that but to store something and delete it.
    static func add(to database: Database) throws {
        let wanted = usual(of: try database.pageCount())
        guard try database.freePageCount() < wanted else { return }
        try database.execute(
            "CREATE TABLE padding AS SELECT zeroblob(\(wanted * DatabaseFile.pageBytes)); DROP TABLE padding")
    }
}
