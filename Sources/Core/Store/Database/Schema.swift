/// The tables of a vault's database, and the migration from format 1.
enum Schema {
    /// The database's `user_version`.
    static let version = 2
    static let tables = [
        "vault", "records", "fields", "logins", "documents", "discarded", "history", "lineage", "notes", "app_items",
        "app_index",
    ]

    /// Creates the tables in an empty database. The records' tables have no constraints, since those make SQLite copy
    /// each page that a write touches.
    static func create(in database: Database) throws {
        try database.execute(
            """
            PRAGMA application_id = \(DatabaseFile.applicationID);
            PRAGMA user_version = \(version);
            CREATE TABLE vault (
                id INTEGER PRIMARY KEY CHECK (id = 1), vault_id BLOB NOT NULL, key_id BLOB NOT NULL,
                binding BLOB NOT NULL, device BLOB NOT NULL, header BLOB NOT NULL, rescue BLOB NOT NULL);
            CREATE TABLE records (
                id INTEGER PRIMARY KEY, tag BLOB, name BLOB, key BLOB, retired BLOB, checksum INTEGER);
            CREATE TABLE fields (id INTEGER PRIMARY KEY, value BLOB);
            \(RecordTable.createIndex);
            \(LoginTable.createTable);
            \(LoginTable.createIndex);
            \(DocumentTable.schema);
            \(HistoryTable.schema);
            \(Lineage.schema);
            \(NotesTable.schema);
            \(AppItemTable.schema);
            """)
    }

    /// Brings a copy of a format 1 database up to date. It needs no key, and changes no ciphertext.
    static func migrate(_ database: Database, in folder: VaultFolder) throws {
        let table = RecordTable(database: database)
        let documents =
            try table.documents.exists ? "ALTER TABLE documents ADD COLUMN checksum INTEGER" : DocumentTable.schema
        try database.execute(
            """
            PRAGMA user_version = \(version);
            ALTER TABLE records ADD COLUMN checksum INTEGER;
            \(documents);
            \(HistoryTable.schema);
            \(Lineage.schema);
            \(NotesTable.schema);
            \(AppItemTable.schema);
            """)
        // Rows past a damaged page get no checksum. That damage is detected without one.
        var limit = Int64.max
        while let rows = try table.rows(below: limit), let last = rows.last, last.id < limit {
            for row in rows {
                guard let values = try Database.unlessMalformed({ try table.values(of: row.id) }) else { continue }
                let checksum = Checksum.ofRecord(row.id, head: row.key, values: values)
                try database.run("UPDATE records SET checksum = ? WHERE id = ?", .integer(checksum), .integer(row.id))
            }
            limit = last.id
        }
        let files = DocumentFolder(in: folder)
        try table.documents.forEachRow { row in
            guard !row.key.isEmpty, let file = try files.locate(row.id) else { return }
            var row = row
            row.fileChecksum = Checksum.ofFile(file)
            try database.run(
                "UPDATE documents SET checksum = ? WHERE number = ?", .optional(row.checksum), .integer(row.number))
        }
        if let row = try? Store.row(in: database) { try table.notes.storeRescueChecksum(row.rescue) }
        try table.lineage.advance()
    }
}
