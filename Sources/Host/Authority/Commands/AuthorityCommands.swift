import MortiseCore
import MortiseTerminal

extension Command {
    static let initialize = Command(
        synopsis: "init", summary: "Make an authority, and print the key that devices pin",
        details: """
            DIR/secret is all that signs for the authority and opens its data. Keep a copy of it somewhere safe.
            The data goes into DIR/authority.db, or with --database into PostgreSQL.
            """
    ) { line in
        let folder = try line.folder
        try show("\(folder.create().newest.key)\n")
        note("Devices pin this key. Keep a copy of \(folder.secretPath): without it, the authority's data is lost.")
    }

    static let backup = Command(
        synopsis: "backup FILE", summary: "Copy the SQLite database as it stands",
        details: """
            The copy is of no use without DIR/secret, which is not in it. To restore, stop the server, and put the two
            into an empty folder as `authority.db` and `secret`. For PostgreSQL, use pg_dump.
            """
    ) { line in
        let store = try line.folder.open()
        let path = line[0]
        guard store.sql is SQLite else {
            throw MortiseError(.badInput, "This authority's data is in PostgreSQL.", advice: "Back it up with pg_dump.")
        }
        guard try !Files.exists(path) else {
            throw MortiseError(.failed, "\(path) exists already.", advice: "Name a new file.")
        }
        // The copy has a temporary name until it is complete.
        let draft = (path.hasPrefix("/") ? "" : "./") + path + ".\([UInt8].random(count: 4).hex).part"
        try Files.touch(draft)
        defer { try? Files.remove(draft) }
        try store.sql.run("VACUUM INTO $1", draft)
        try Descriptor(path: draft).sync()
        try Files.rename(draft, to: path)
        try store.sql.writing { try store.auditCommand(.backup, account: nil) }
        note("Saved. Restoring it also takes a copy of \(try line.folder.secretPath).")
    }
}
