import CMortiseSQLite

// What is particular to a vault's database: its settings, its errors, and reading past damaged pages.
extension Database {
    static let diskFull = MortiseError(
        .failed, "The disk is full. Nothing was changed.", remedy: .freeSpace, cause: .diskFull)
    /// Damage that a rebuild cannot repair.
    static let beyondRepair = MortiseError(.damaged, "The vault's database is damaged.", remedy: .restoreBackup)
    /// A damaged page, which a rebuild can get around.
    package static let malformed = MortiseError(
        .damaged, "The vault's database is damaged.", remedy: .rebuild, cause: .badPage)
    static let busy = MortiseError(
        .unavailable,
        "Another program, on this machine or on one that shares the folder, has the vault's database open.",
        remedy: .stopOtherProgram, cause: .inUse)
    static let replaced = MortiseError(
        .failed, "Another program replaced the vault's database meanwhile, so this change is not in it.", remedy: .retry
    )
    static let readOnly = MortiseError(
        .unavailable, "The vault's database is read-only: its disk or its permissions allow no write.",
        remedy: .readOnlyDisk, cause: .readOnlyDisk)

    /// For every connection that writes a vault's records.
    static let settings = """
        PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;
        PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY
        """

    /// Opens a vault's database. Without `fileSystem`, SQLite reads its pages as an ordinary file.
    convenience init(path: String, through fileSystem: VirtualFileSystem? = nil) throws {
        try self.init(path: path, through: fileSystem) { $0.vaultError(for: $1) }
        sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, Int32(Limits.storedValueBytes))
    }

    /// Opens a vault's file together with its write-ahead log.
    convenience init(file: DatabaseFile) throws {
        try self.init(path: "/vault", through: VirtualFileSystem(file))
        try check(mortise_keep_log_on_close(connection))
        // The cache is small, since the kernel caches the file anyway and can take that memory back.
        let settings = """
            \(Self.settings); PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -256
            """
        guard try Self.unlessMalformed({ try execute(settings) }) != nil else { throw Self.beyondRepair }
    }

    /// The result of `read`, or nil if it ran into a damaged page.
    static func unlessMalformed<Result>(_ read: () throws -> Result) throws -> Result? {
        do { return try read() } catch let error as MortiseError where error.cause == .badPage { return nil }
    }

    /// Like ``query(_:_:read:)``, but nil if it ran into a damaged page.
    func tryQuery<Result>(_ sql: StaticString, _ values: [Value] = [], read: (Row) throws -> Result) throws -> [Result]?
    {
        try Self.unlessMalformed { try query(sql, values, read: read) }
    }

    /// Visits a query's rows. Returns false if a damaged page ended it early.
    @discardableResult
    func scan(_ sql: StaticString, _ values: [Value] = [], visit: (Row) throws -> Void) throws -> Bool {
        try tryQuery(sql, values, read: visit) != nil
    }

    func hasTable(_ name: String) throws -> Bool {
        try !query("SELECT 1 FROM sqlite_master WHERE name = ?", [.text(name)]) { _ in }.isEmpty
    }

    /// Turns a failed system call into one of the database's errors. Any other error is returned unchanged.
    static func describing(_ error: any Error) -> any Error {
        guard let error = error as? SystemError else { return error }
        if error.isDiskFull { return diskFull }
        return error.isReadOnly ? readOnly : unusable(error.cause)
    }

    private func vaultError(for status: Int32) -> any Error {
        switch status & 0xff {
        case SQLITE_IOERR where fileSystem?.file.failure != nil:
            Self.describing(fileSystem?.file.failure.take() ?? Self.beyondRepair)
        case SQLITE_FULL,
            SQLITE_IOERR where isOutOfRoom:
            Self.diskFull
        // The statements are fixed, so if one does not fit the file, the file is at fault.
        case SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR, SQLITE_TOOBIG: Self.malformed
        case SQLITE_CONSTRAINT, SQLITE_MISMATCH: Self.beyondRepair
        case SQLITE_READONLY: Self.readOnly
        case SQLITE_BUSY, SQLITE_LOCKED: Self.busy
        default: Self.unusable(String(cString: sqlite3_errstr(status)))
        }
    }

    private static func unusable(_ cause: String) -> MortiseError {
        MortiseError(
            .failed, "The vault's database cannot be used (\(cause)).",
            remedy: .advice("Check that its disk is sound and writable, and that its files are yours."))
    }

    /// Whether a write through SQLite's own VFS hit a quota or a size limit. Only the open file still has the errno.
    private var isOutOfRoom: Bool {
        var code: Int32 = 0
        sqlite3_file_control(connection, "main", SQLITE_FCNTL_LAST_ERRNO, &code)
        return SystemError(code: code, action: "").isDiskFull
    }
}
