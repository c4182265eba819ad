extension Store {
    /// Replaces a database that has bad pages with one made of every row that can be read, and opens that.
    ///
    /// It moves only ciphertext. A record or document whose row is lost gets an empty one, which rotation then sets aside and
    /// reports. The old file is kept beside the new, so that nothing vanishes. The new one descends from no backup.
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
        }
        try prepareForReplacement()
        try folder.installKeepingDamaged()
        return try Store(path: path)
    }

    /// Takes the header out of a database that was replaced, so that its wrappers open nothing. False if it had none.
    ///
    /// What was lost can still be repaired, since each record that was set aside keeps the key that it needs.
    static func disarm(at path: String) throws -> Bool {
        let database = try Database(path: path)
        try database.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON; DELETE FROM vault WHERE 1")
        return try database.integer("SELECT changes()") > 0
    }
}
