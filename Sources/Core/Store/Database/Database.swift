import CMortiseSQLite

/// One SQLite connection: prepared statements, bound values, rows and transactions. The authority uses it too.
///
/// Unchecked because only one thread uses a connection at a time: its owner, or a background job that the owner awaits.
package final class Database: @unchecked Sendable {
    package enum Value {
        case integer(Int64)
        case blob([UInt8])
        case text(String)
        case null

        static func optional(_ number: Int64?) -> Value { number.map(integer) ?? null }

        static func unlessEmpty(_ bytes: [UInt8]) -> Value { bytes.isEmpty ? null : blob(bytes) }
    }

    /// A statement that returns no rows, with its parameters.
    struct Write {
        let sql: StaticString
        let values: [Value]
    }

    /// A result row. It is valid only within the closure that it is passed to.
    package struct Row {
        fileprivate let statement: OpaquePointer

        package func integer(_ column: Int32) -> Int64 { sqlite3_column_int64(statement, column) }

        /// Nil for NULL, and for a column that the table does not have in format 1.
        func optionalInteger(_ column: Int32) -> Int64? {
            let isNull =
                column >= sqlite3_column_count(statement) || sqlite3_column_type(statement, column) == SQLITE_NULL
            return isNull ? nil : integer(column)
        }

        /// A blob in SQLite's own memory, which saves a copy.
        func borrowedBlob(_ column: Int32) -> UnsafeRawBufferPointer {
            let start = sqlite3_column_blob(statement, column)
            return UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column)))
        }

        package func blob(_ column: Int32) -> [UInt8] { Array(borrowedBlob(column)) }

        package func text(_ column: Int32) -> String { String(decoding: blob(column), as: UTF8.self) }
    }

    /// A query that is read one row at a time. A row is valid until the next one is read.
    struct Cursor: ~Copyable {
        fileprivate let database: Database
        fileprivate let statement: OpaquePointer

        deinit { sqlite3_reset(statement) }

        /// The next row. Do not call this again after it has returned nil.
        func next() throws -> Row? {
            try database.check(sqlite3_step(statement)) == SQLITE_ROW ? Row(statement: statement) : nil
        }
    }

    /// Makes the error to throw for an SQLite result code.
    package typealias ErrorMapper = (Database, _ status: Int32) -> any Error

    package private(set) var connection: OpaquePointer?
    /// Nil for an ordinary SQLite file.
    let fileSystem: VirtualFileSystem?
    /// An ordinary file that is being filled, for starting its writeback early.
    var plainFile: Descriptor?
    /// Set during ``writingBehind(_:)``.
    var backgroundWriter: BackgroundWriter?
    private let mapError: ErrorMapper
    private var statements: [OpaquePointer] = []
    /// Keyed by the address of the SQL text, which is constant and much faster to hash than the text.
    private var cache: [UnsafePointer<UInt8>: OpaquePointer] = [:]

    /// Opens an ordinary SQLite file, which must exist.
    package convenience init(path: String, mappingErrors mapError: @escaping ErrorMapper) throws {
        try self.init(path: path, through: nil, mappingErrors: mapError)
    }

    init(path: String, through fileSystem: VirtualFileSystem?, mappingErrors mapError: @escaping ErrorMapper) throws {
        self.fileSystem = fileSystem
        self.mapError = mapError
        // SQLite gives special meanings to some relative paths, such as those that start with "file:".
        let name = path.hasPrefix("/") ? path : "./" + path
        // `vacuum(into:)` needs a URI to get out of a custom VFS.
        let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (fileSystem == nil ? 0 : SQLITE_OPEN_URI)
        try check(sqlite3_open_v2(name, &connection, flags, fileSystem?.name))
    }

    deinit {
        for statement in statements { sqlite3_finalize(statement) }
        sqlite3_close(connection)
    }

    /// How many rows the last statement changed.
    package var changedRows: Int { Int(sqlite3_changes(connection)) }

    var totalChangedRows: Int { Int(sqlite3_total_changes(connection)) }

    /// Runs one or more statements that have no parameters.
    package func execute(_ script: String) throws {
        try backgroundWriter?.drain()
        try check(sqlite3_exec(connection, script, nil, nil, nil))
    }

    /// Runs one statement, and returns what `read` makes of each row.
    func query<Result>(_ sql: StaticString, _ values: [Value] = [], read: (Row) throws -> Result) throws -> [Result] {
        try backgroundWriter?.drain()
        var results: [Result] = []
        try run(cached(sql), values) { results.append(try read($0)) }
        return results
    }

    func integer(_ sql: StaticString) throws -> Int64 { try query(sql) { $0.integer(0) }.first ?? 0 }

    func cursor(_ sql: StaticString) throws -> Cursor { Cursor(database: self, statement: try cached(sql)) }

    func run(_ sql: StaticString, _ values: Value...) throws { try run(Write(sql: sql, values: values)) }

    func run(_ write: Write) throws {
        guard let backgroundWriter else { return try run(cached(write.sql), write.values) { _ in } }
        try backgroundWriter.add(write)
    }

    /// Runs a statement from ``prepare(_:)``, and visits each row of its result.
    package func run(_ statement: OpaquePointer, _ values: [Value], visit: (Row) throws -> Void) throws {
        defer {
            sqlite3_reset(statement)
            sqlite3_clear_bindings(statement)
        }
        // SQLITE_TRANSIENT, a macro that Swift cannot import.
        let copied = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
        for (position, value) in zip(Int32(1)..., values) {
            let status =
                switch value {
                case .integer(let number): sqlite3_bind_int64(statement, position, number)
                case .blob(let bytes): sqlite3_bind_blob64(statement, position, bytes, UInt64(bytes.count), copied)
                case .text(let text): sqlite3_bind_text(statement, position, text, Int32(text.utf8.count), copied)
                case .null: sqlite3_bind_null(statement, position)
                }
            try check(status)
        }
        while try check(sqlite3_step(statement)) == SQLITE_ROW { try visit(Row(statement: statement)) }
    }

    func transaction(_ body: () throws -> Void) throws {
        try run("BEGIN IMMEDIATE")
        do {
            try body()
            try run("COMMIT")
        } catch {
            // After some errors SQLite has rolled back already, so this can fail.
            try? run("ROLLBACK")
            throw error
        }
    }

    /// Compiles a statement, which lives as long as the connection.
    package func prepare(_ sql: String) throws -> OpaquePointer {
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v2(connection, sql, -1, &statement, nil))
        guard let statement else { throw ByteReader.malformed }
        statements.append(statement)
        return statement
    }

    func cached(_ sql: StaticString) throws -> OpaquePointer {
        if let statement = cache[sql.utf8Start] { return statement }
        let statement = try prepare(sql.description)
        cache[sql.utf8Start] = statement
        return statement
    }

    @discardableResult
    func check(_ status: Int32) throws -> Int32 {
        switch status & 0xff {
        case SQLITE_OK, SQLITE_ROW, SQLITE_DONE: return status
        default: throw mapError(self, status)
        }
    }
}

/// Saves SQLite a mutex at each allocation. The setting is process-wide, so only a program calls this, as it starts.
package func stopCountingDatabaseMemory() { mortise_stop_counting_memory() }
