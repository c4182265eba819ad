import CMortiseSQLite
import Glibc
import MortiseCore

/// The default store: one file, which servers and commands on this machine share.
final class SQLite: SQL {
    let dialect = Dialect(
        integer: "INTEGER", bytes: "BLOB", serial: "INTEGER PRIMARY KEY", beginReading: "BEGIN",
        beginWriting: "BEGIN IMMEDIATE", locking: "",
        countTables: "SELECT count(*) FROM sqlite_schema WHERE name = $1", skipSyncs: "PRAGMA synchronous = NORMAL")

    private struct Result: Row {
        let statement: OpaquePointer

        func integer(_ column: Int32) -> Int64 { sqlite3_column_int64(statement, column) }

        func bytes(_ column: Int32) -> [UInt8] {
            let start = sqlite3_column_blob(statement, column)
            return Array(UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
        }
    }

    private let path: String
    private var handle: OpaquePointer?
    private var statements: [String: OpaquePointer] = [:]

    /// The file must exist, so that a missing store never passes for an empty one.
    init(path: String) throws {
        self.path = path
        // A relative path that began with "file:" would be taken for a URI.
        let file = path.hasPrefix("/") ? path : "./" + path
        try check(sqlite3_open_v2(file, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nil))
        // SQLite's own handler sleeps for longer and longer, and so would lose every turn to a busy server.
        sqlite3_busy_handler(
            handle, { _, tries in tries < Limits.Server.databaseSeconds * 1000 ? usleep(1000) | 1 : 0 }, nil)
        for setting in [
            "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "trusted_schema = OFF",
            "cache_size = -16384", "journal_size_limit = 67108864",
        ] { try run("PRAGMA \(setting)") }
    }

    deinit {
        for statement in statements.values { sqlite3_finalize(statement) }
        sqlite3_close(handle)
    }

    func perform(_ text: String, _ values: [any Bindable], visit: (any Row) throws -> Void) throws -> Int {
        let statement = try prepared(text)
        defer {
            sqlite3_reset(statement)
            sqlite3_clear_bindings(statement)
        }
        let copy = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
        for (index, value) in zip(Int32(1)..., values) {
            switch value.sqlValue {
            case .integer(let number): try check(sqlite3_bind_int64(statement, index, number))
            case .text(let text): try check(sqlite3_bind_text(statement, index, text, Int32(text.utf8.count), copy))
            case .bytes(let bytes):
                try check(
                    bytes.withUnsafeBytes { sqlite3_bind_blob64(statement, index, $0.start, UInt64($0.count), copy) })
            }
        }
        while true {
            switch sqlite3_step(statement) {
            case SQLITE_ROW: try visit(Result(statement: statement))
            case SQLITE_DONE: return Int(sqlite3_changes(handle))
            default: throw failure
            }
        }
    }

    private func prepared(_ text: String) throws -> OpaquePointer {
        if let statement = statements[text] { return statement }
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v2(handle, String(text.map { $0 == "$" ? "?" : $0 }), -1, &statement, nil))
        guard let statement else { throw failure }
        statements[text] = statement
        return statement
    }

    private func check(_ status: Int32) throws { guard status == SQLITE_OK else { throw failure } }

    private var failure: DatabaseFailure {
        let advice =
            switch sqlite3_errcode(handle) {
            case SQLITE_FULL, SQLITE_IOERR: "Check the disk, and that it has room."
            case SQLITE_BUSY: "Another program has been writing to it for a minute. Try again when that is done."
            case SQLITE_CORRUPT, SQLITE_NOTADB: "Put a backup in its place."
            default: "Check that the file is there, and that this user may write to it and to its folder."
            }
        let kinds: [Int32: DatabaseFailure.Kind] = [SQLITE_FULL: .diskFull, SQLITE_IOERR: .inputOutput]
        return DatabaseFailure(
            cause: "\(path): \(String(cString: sqlite3_errmsg(handle))).", advice: advice,
            kind: kinds[sqlite3_errcode(handle)] ?? .other)
    }
}
