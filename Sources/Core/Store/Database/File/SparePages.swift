/// The free pages that a database file is given in advance, since it can grow only by being rewritten.
enum SparePages {
    /// How many a new file gets.
    static func usual(of pages: Int) -> Int { min(max(16, pages / 8), 1024) }

    /// How many are reserved for removals, which move a record's head to the history and must work on a full disk.
    static func least(of pages: Int) -> Int { usual(of: pages) / 3 }

    /// Whether to vacuum. That copies row by row and would drop rows that damage hides, so the database must be intact.
    static func areTooMany(in database: Database) throws -> Bool {
        try database.freePageCount() > 2 * usual(of: database.pageCount())
            && Database.unlessMalformed(database.isSound) == true
    }

    /// Adds the missing spare pages, inside a transaction. SQLite can only do that by storing something and deleting it.
    static func add(to database: Database) throws {
        let wanted = usual(of: try database.pageCount())
        guard try database.freePageCount() < wanted else { return }
        try database.execute(
            "CREATE TABLE padding AS SELECT zeroblob(\(wanted * DatabaseFile.pageBytes)); DROP TABLE padding")
    }
}
