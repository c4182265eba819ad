extension Store {
    /// Replaces a database that has damaged pages with a copy of every readable row, and opens the copy.
    ///
    /// It moves only ciphertext. A lost row is replaced by an empty one, which the rotation then reports. The old file
    /// is kept beside the new one, so that nothing vanishes. The new database descends from no backup.
    func rebuilt() throws -> Store {
        let folder = VaultFolder(path: Files.parent(of: path))
        defer { try? VaultFolder.remove(database: folder.unfinishedDatabase) }
        try Self.build(at: folder.unfinishedDatabase, row: row()) { copy in
            try records.forEachRow { row in
                try copy.write(row)
                try records.logins.rows(of: row.id).forEach(copy.logins.write)
            }
            try records.copyReadableValues(to: copy)
            try records.documents.copy(to: copy.documents)
            try records.history.copy(to: copy.history)
            try records.notes.copy(to: copy.notes)
            try records.appItems.copy(to: copy.appItems)
            try copy.notes.set(.appIndex, to: [0])
        }
        try prepareForReplacement()
        try folder.installKeepingDamaged()
        return try Store(path: path)
    }

    /// Deletes the header from a replaced database, so that its wrappers open nothing. Returns false if it had none.
    ///
    /// Damaged records can still be repaired, since each one that was set aside keeps the key that it needs.
    static func removeHeader(at path: String) throws -> Bool {
        let database = try Database(path: path)
        try database.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON; DELETE FROM vault WHERE 1")
        return try database.integer("SELECT changes()") > 0
    }
}
