import CMortiseSQLite

// Writing many rows quickly, for an import, a sync or a rotation.
extension Database {
    /// Runs `body`, inside a transaction, with its writes done on another thread. A read waits for the writes before it.
    package func writingBehind<Result>(_ body: () throws -> Result) throws -> Result {
        let backgroundWriter = BackgroundWriter(writingTo: self)
        self.backgroundWriter = backgroundWriter
        defer {
            backgroundWriter.abandon()
            self.backgroundWriter = nil
        }
        let result = try body()
        try backgroundWriter.drain()
        return result
    }

    /// Runs `body` with a page cache that is large enough for the index of `tags` records.
    ///
    /// Tags are random, so with the usual small cache each new record would write out a page of that index. A cache that
    /// is larger than needed would only leave more for the commit to write.
    package func withLargeCache<Result>(forTags tags: Int, _ body: () throws -> Result) throws -> Result {
        let usual = try integer("PRAGMA cache_size")
        try execute("PRAGMA cache_size = -\(min(2 << 10 + tags / 10, 128 << 10))")
        defer { try? execute("PRAGMA cache_size = \(usual)") }
        return try body()
    }

    /// Writes one batch of many, and starts the log's writeback, so that the commit has little left to wait for.
    func write(_ batch: WriteBatch) throws {
        // A local cache, since the thread that fills the next batch is constantly using this object's memory.
        var known: [(sql: UnsafePointer<UInt8>, statement: OpaquePointer)] = []
        try batch.bytes.withUnsafeBytes { bytes in
            for (sql, values) in batch.statements {
                let found = known.first { $0.sql == sql.utf8Start }?.statement
                let statement = try found ?? cached(sql)
                if found == nil { known.append((sql.utf8Start, statement)) }
                defer {
                    sqlite3_reset(statement)
                    // SQLite only borrows the bytes, which saves it a copy of each value.
                    sqlite3_clear_bindings(statement)
                }
                for (position, value) in zip(Int32(1)..., batch.values[values]) {
                    try check(Self.bind(value, in: bytes, to: statement, at: position))
                }
                try check(sqlite3_step(statement))
            }
        }
        // If this fails, the commit reports it.
        try? fileSystem?.file.startSavingLog() ?? plainFile?.startSavingWholeMiB()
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
}
