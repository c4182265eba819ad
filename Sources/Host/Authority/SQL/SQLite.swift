import CMortiseSQLite
import Glibc
import MortiseCore

/// A connection to the default database: one SQLite file, which this machine's servers and commands share.
final class SQLite: SQL {
    let dialect = Dialect(
        integer: "INTEGER", bytes: "BLOB", noBytes: "x''", serial: "INTEGER PRIMARY KEY", beginReading: "BEGIN",
        beginWriting: "BEGIN IMMEDIATE", locking: "",
        countTables: "SELECT count(*) FROM sqlite_schema WHERE name = $1", skipSyncs: "PRAGMA synchronous = NORMAL",
        scrub: "PRAGMA wal_checkpoint(TRUNCATE)",
        // SQLite drops its page cache whenever another connection has written, but a mapping stays.
        tuneForLookups: "PRAGMA mmap_size = 1073741824")

    private let database: Database
    private var statements: [String: OpaquePointer] = [:]

    /// The file must exist, so that a missing database is never mistaken for an empty one.
    init(path: String) throws {
        database = try Database(path: path) { Self.failure($1, of: $0, at: path) }
        // SQLite's own busy handler backs off more and more, so a command would never get the lock from a busy server.
        sqlite3_busy_handler(
            database.connection, { _, tries in tries < Limits.Server.databaseSeconds * 1000 ? usleep(1000) | 1 : 0 },
            nil)
        try database.execute(
            """
            PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
            PRAGMA trusted_schema = OFF; PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864
            """)
    }

    func perform(_ text: String, _ values: [any Bindable], visit: (any Row) throws -> Void) throws -> Int {
        // SQLite writes the numbered parameter $1 as ?1.
        let statement = try statements[text] ?? database.prepare(String(text.map { $0 == "$" ? "?" : $0 }))
        statements[text] = statement
        try database.run(statement, values.map { $0.sqlValue }, visit: visit)
        return database.changedRows
    }

    private static func failure(_ status: Int32, of database: Database, at path: String) -> DatabaseFailure {
        let advice =
            switch status {
            case SQLITE_FULL, SQLITE_IOERR: "Check the disk, and that it has room."
            case SQLITE_BUSY: "Another program has been writing to it for a minute. Try again when that is done."
            case SQLITE_CORRUPT, SQLITE_NOTADB: "Put a backup in its place."
            default: "Check that the file is there, and that this user may write to it and to its folder."
            }
        let kinds: [Int32: DatabaseFailure.Kind] = [SQLITE_FULL: .diskFull, SQLITE_IOERR: .inputOutput]
        return DatabaseFailure(
            cause: "\(path): \(String(cString: sqlite3_errmsg(database.connection))).", advice: advice,
            kind: kinds[status] ?? .other)
    }
}

extension Database.Row: Row {}
