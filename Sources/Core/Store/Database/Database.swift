import CMortiseSQLite

/// A thin, safe layer over one SQLite connection.
///
/// Unchecked because a connection is only ever reached under its vault's mutex, or by a job that its holder awaits.
package final class Database: @unchecked Sendable {
    package enum Value {
        case integer(Int64)
        case blob([UInt8])
        case text(String)
        case null

        static func optional(_ number: Int64?) -> Value { number.map(integer) ?? null }

        static func unlessEmpty(_ bytes: [UInt8]) -> Value { bytes.isEmpty ? null : blob(bytes) }
    }

    /// A statement that gives no rows, with its values.
    package struct Write {
        let sql: StaticString
        package let values: [Value]

        init(_ sql: StaticString, _ values: Value...) { self.init(sql, values: values) }

        init(_ sql: StaticString, values: [Value]) {
            self.sql = sql
            self.values = values
        }
    }

    /// A result row. It is valid only within the closure that it is passed to.
    package struct Row {
        fileprivate let statement: OpaquePointer

        func integer(_ column: Int32) -> Int64 { sqlite3_column_int64(statement, column) }

        /// Nil for NULL, and for a column that the table does not have in format 1.
        func optionalInteger(_ column: Int32) -> Int64? {
            let isNull =
                column >= sqlite3_column_count(statement) || sqlite3_column_type(statement, column) == SQLITE_NULL
            return isNull ? nil : integer(column)
        }

        /// A blob, with no copy made.
        package func bytes(_ column: Int32) -> UnsafeRawBufferPointer {
            let start = sqlite3_column_blob(statement, column)
            return UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column)))
        }

        package func text(_ column: Int32) -> String { String(decoding: blob(column), as: UTF8.self) }

        func blob(_ column: Int32) -> [UInt8] { Array(bytes(column)) }
    }

    /// A query whose rows are taken one at a time. Each is valid until the next is taken.
    struct Cursor: ~Copyable {
        fileprivate let database: Database
        fileprivate let statement: OpaquePointer

        deinit { sqlite3_reset(statement) }

        /// It must not be called again once it has given nil.
        func next() throws -> Row? {
            try database.check(sqlite3_step(statement)) == SQLITE_ROW ? Row(statement: statement) : nil
        }
    }

    static let diskFull = MortiseError(
        .failed, "The disk is full. Nothing was changed.", remedy: .freeSpace, cause: .diskFull)

    /// Damage that a rebuild cannot get round.
    static let ruined = MortiseError(.damaged, "The vault's database is damaged.", remedy: .restoreBackup)
    package static let malformed = MortiseError(
        .damaged, "The vault's database is damaged.", remedy: .rebuild, cause: .badPage)

    static let busy = MortiseError(
        .unavailable,
        "Another program, on this machine or on one that shares the folder, has the vault's database open.",
        remedy: .advice("Stop it, then try again. On another machine, `mortise agent stop` does that."), cause: .inUse)
    package static let replaced = MortiseError(
        .failed, "Another program replaced the vault's database meanwhile, so this change is not in it.", remedy: .retry
    )
    static let readOnly = MortiseError(
        .unavailable, "The vault's database is read-only: its disk or its permissions allow no write.",
        remedy: .readOnlyDisk, cause: .readOnlyDisk)

    private(set) var connection: OpaquePointer?
    /// Nil for a database that is still being made, or is in memory.
    private let system: VirtualFileSystem?
    /// By the address of their text, which is constant, and far quicker to hash than the text itself.
    private var statements: [UnsafePointer<UInt8>: OpaquePointer] = [:]
    private var backlog: Backlog?

    /// Opens an ordinary SQLite file that already exists.
    package convenience init(path: String) throws {
        // SQLite gives meanings to some names, such as those that start with "file:".
        try self.init(name: path.hasPrefix("/") ? path : "./" + path)
    }

    /// Opens a vault's file, and reads its log.
    package convenience init(file: DatabaseFile) throws {
        try self.init(name: "/vault", through: VirtualFileSystem(file))
        try check(mortise_keep_log_on_close(connection))
        // The cache is small, since the kernel caches the file anyway and can take that memory back.
        let settings = """
            PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;
            PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
            PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -256
            """
        guard try Self.unlessMalformed({ try execute(settings) }) != nil else { throw Self.ruined }
    }

    private init(name: String, through system: VirtualFileSystem? = nil) throws {
        self.system = system
        let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI
        try check(sqlite3_open_v2(name, &connection, flags, system?.name))
        sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, Int32(Limits.storedValueBytes))
    }

    deinit {
        for statement in statements.values { sqlite3_finalize(statement) }
        sqlite3_close(connection)
    }

    /// Runs statements that take no values.
    func execute(_ script: String) throws {
        try backlog?.drain()
        try check(sqlite3_exec(connection, script, nil, nil, nil))
    }

    /// Runs one statement, and returns what `read` makes of each row.
    func query<Result>(_ sql: StaticString, _ values: [Value] = [], read: (Row) throws -> Result) throws -> [Result] {
        try backlog?.drain()
        return try step(sql, values, read: read)
    }

    func cursor(_ sql: StaticString) throws -> Cursor { Cursor(database: self, statement: try prepared(sql)) }

    /// Runs `body`, within a transaction, with its writes on another thread. A read waits for the writes before it.
    package func writingBehind<Result>(_ body: () throws -> Result) throws -> Result {
        let backlog = Backlog(perform: bulkWriter())
        self.backlog = backlog
        defer {
            backlog.abandon()
            self.backlog = nil
        }
        let result = try body()
        try backlog.drain()
        return result
    }

    /// Tags are random, so with the usual small cache each new record would write out a page of their index.
    ///
    /// A larger one than `tags` of them need would only leave more for the commit to write.
    package func withLargeCache<Result>(forTags tags: Int = .max, _ body: () throws -> Result) throws -> Result {
        let usual = try integer("PRAGMA cache_size")
        try execute("PRAGMA cache_size = -\(min(2 << 10 + tags / 10, 32 << 10))")
        defer { try? execute("PRAGMA cache_size = \(usual)") }
        return try body()
    }

    /// What writes one batch of many. It sets the disk to work on the log, so that the commit has little left to wait for.
    func bulkWriter() -> @Sendable (WriteBatch) throws -> Void {
        { batch in
            try self.perform(batch)
            // A failure shows at the commit.
            try? self.system?.file.startSavingLog()
        }
    }

    private func perform(_ batch: WriteBatch) throws {
        // Kept here, since this object's memory is in constant use by the thread that fills the next batch.
        var known: [(sql: UnsafePointer<UInt8>, statement: OpaquePointer)] = []
        try batch.bytes.withUnsafeBytes { bytes in
            for (sql, values) in batch.statements {
                let found = known.first { $0.sql == sql.utf8Start }?.statement
                let statement = try found ?? prepared(sql)
                if found == nil { known.append((sql.utf8Start, statement)) }
                defer {
                    sqlite3_reset(statement)
                    // The bytes are only lent to SQLite, which saves it a copy of each.
                    sqlite3_clear_bindings(statement)
                }
                for (position, value) in zip(Int32(1)..., batch.values[values]) {
                    try check(Self.bind(value, in: bytes, to: statement, at: position))
                }
                try check(sqlite3_step(statement))
            }
        }
    }

    private static func bind(
        _ value: WriteBatch.Value, in bytes: UnsafeRawBufferPointer, to statement: OpaquePointer, at position: Int32
    ) -> Int32 {
        switch value {
        case .integer(let number): sqlite3_bind_int64(statement, position, number)
        case .null: sqlite3_bind_null(statement, position)
        case .blob(let range):
            sqlite3_bind_blob64(statement, position, bytes.start + range.lowerBound, UInt64(range.count), nil)
        case .text(let range):
            sqlite3_bind_text64(
                statement, position,
                UnsafeRawPointer(bytes.start + range.lowerBound).assumingMemoryBound(to: CChar.self),
                UInt64(range.count), nil, UInt8(SQLITE_UTF8))
        }
    }

    private func step<Result>(_ sql: StaticString, _ values: [Value], read: (Row) throws -> Result) throws -> [Result] {
        let statement = try prepared(sql)
        defer { sqlite3_reset(statement) }
        let copied = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
        for (position, value) in zip(Int32(1)..., values) {
            switch value {
            case .integer(let number): try check(sqlite3_bind_int64(statement, position, number))
            case .blob(let bytes):
                try check(sqlite3_bind_blob64(statement, position, bytes, UInt64(bytes.count), copied))
            case .text(let text): try check(sqlite3_bind_text(statement, position, text, -1, copied))
            case .null: try check(sqlite3_bind_null(statement, position))
            }
        }
        var results: [Result] = []
        while try check(sqlite3_step(statement)) == SQLITE_ROW { results.append(try read(Row(statement: statement))) }
        return results
    }

    /// What `read` gives, or nil if a bad page is in its way.
    static func unlessMalformed<Result>(_ read: () throws -> Result) throws -> Result? {
        do { return try read() } catch let error as MortiseError where error.cause == .badPage { return nil }
    }

    package func run(_ sql: StaticString, _ values: Value...) throws { try run(Write(sql, values: values)) }

    package func run(_ write: Write) throws {
        guard let backlog else { return _ = try step(write.sql, write.values) { _ in } }
        try backlog.add(write)
    }

    func integer(_ sql: StaticString) throws -> Int64 { try query(sql) { $0.integer(0) }.first ?? 0 }

    /// How many rows the last statement changed.
    var changedRows: Int { Int(sqlite3_changes(connection)) }

    var totalChangedRows: Int { Int(sqlite3_total_changes(connection)) }

    func transaction<Result>(_ body: () throws -> Result) throws -> Result {
        try run("BEGIN IMMEDIATE")
        do {
            let result = try body()
            try run("COMMIT")
            return result
        } catch {
            // After some errors SQLite has rolled back already, and says so.
            try? run("ROLLBACK")
            throw error
        }
    }

    private func prepared(_ sql: StaticString) throws -> OpaquePointer {
        if let statement = statements[sql.utf8Start] { return statement }
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v2(connection, sql.description, -1, &statement, nil))
        guard let statement else { throw ByteReader.malformed }
        statements[sql.utf8Start] = statement
        return statement
    }

    private static let checkTheDisk = Remedy.advice(
        "Check that its disk is sound and writable, and that its files are yours.")

    /// The database's own error for a failed system call. Any other error stays as it is.
    static func describing(_ error: any Error) -> any Error {
        guard let error = error as? SystemError else { return error }
        if error.isDiskFull { return diskFull }
        if error.isReadOnly { return readOnly }
        return MortiseError(.failed, "The vault's database cannot be used (\(error.cause)).", remedy: checkTheDisk)
    }

    /// Whether a write through SQLite's own VFS met a quota or a size limit. Only the file itself still knows.
    private var isOutOfRoom: Bool {
        var code: Int32 = 0
        sqlite3_file_control(connection, "main", SQLITE_FCNTL_LAST_ERRNO, &code)
        return SystemError(code: code, action: "").isDiskFull
    }

    @discardableResult
    package func check(_ status: Int32) throws -> Int32 {
        let cause = { String(cString: sqlite3_errstr(status)) }
        switch status & 0xff {
        case SQLITE_OK, SQLITE_ROW, SQLITE_DONE:
            return status
        case SQLITE_IOERR where system?.file.failure != nil:
            throw Self.describing(system?.file.failure.take() ?? Self.ruined)
        case SQLITE_FULL,
            SQLITE_IOERR where isOutOfRoom:
            throw Self.diskFull
        // The statements are fixed, so if one does not fit the file, it is the file that has changed.
        case SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR, SQLITE_TOOBIG:
            throw Self.malformed
        case SQLITE_CONSTRAINT, SQLITE_MISMATCH:
            throw Self.ruined
        case SQLITE_READONLY:
            throw Self.readOnly
        case SQLITE_BUSY, SQLITE_LOCKED:
            throw Self.busy
        default:
            throw MortiseError(
                .failed, "The vault's database cannot be used (\(cause())).", remedy: Self.checkTheDisk)
        }
    }
}

/// Spares SQLite a mutex at each allocation. It holds for the whole process, so only a host calls it, at its start.
package func stopCountingDatabaseMemory() { mortise_stop_counting_memory() }
