import MortiseCore

/// The tables. Times are milliseconds since 1970, and an empty value stands for none.
enum Schema {
    private static let version: Int64 = 1

    private static func statements(in dialect: Dialect) -> [String] {
        let (integer, bytes, text) = ("\(dialect.integer) NOT NULL", "\(dialect.bytes) NOT NULL", "TEXT NOT NULL")
        return [
            "CREATE TABLE settings (name \(text) PRIMARY KEY, number \(integer), value \(bytes))",
            """
            CREATE TABLE accounts (number \(dialect.serial), name \(text) UNIQUE, disabled \(integer) DEFAULT 0,
                password \(text) DEFAULT '', code_key \(bytes), code_step \(integer) DEFAULT 0, subject \(bytes),
                head \(integer) DEFAULT 0, items \(integer) DEFAULT 0, bytes \(integer) DEFAULT 0)
            """,
            """
            CREATE TABLE devices (number \(dialect.serial), id \(text) UNIQUE, public_key \(bytes), account \(integer),
                data_key \(bytes), host \(text), enrolled \(integer), signed_in \(integer), revoked \(integer) DEFAULT 0)
            """,
            "CREATE INDEX devices_by_account ON devices (account)",
            // Apart from the devices, so that the commonest write touches few pages and waits for no revocation.
            "CREATE TABLE check_ins (device \(integer) PRIMARY KEY, time \(integer))",
            // The last change to each record and document. `size` is that of `sealed`, or of a document's contents.
            """
            CREATE TABLE items (account \(integer), revision \(integer), tag \(bytes) UNIQUE, is_document \(integer),
                is_removed \(integer), size \(integer), upload \(bytes), sealed \(bytes),
                PRIMARY KEY (account, revision))
            """,
            "CREATE TABLE heads (account \(integer), head \(integer), PRIMARY KEY (account, head))",
            """
            CREATE TABLE uploads (tag \(bytes) PRIMARY KEY, account \(integer), device \(integer), size \(integer),
                touched \(integer), is_finished \(integer) DEFAULT 0)
            """,
            "CREATE INDEX unfinished_uploads ON uploads (account) WHERE is_finished = 0",
            "CREATE TABLE parts (upload \(bytes), start \(integer), sealed \(bytes), PRIMARY KEY (upload, start))",
            "CREATE TABLE attempts (tag \(bytes) PRIMARY KEY, clear_at \(integer))",
            """
            CREATE TABLE audit (number \(dialect.serial), time \(integer), event \(text), account \(text),
                device \(text), address \(text), detail \(text))
            """,
        ]
    }

    static func create(in sql: any SQL, for key: AuthorityKey) throws {
        guard try !exists(in: sql) else {
            throw MortiseError(
                .failed, "The database is in use already, perhaps by an authority whose secret is elsewhere.",
                advice: "To serve that one, copy its data folder here. For a new one, use an empty database.")
        }
        for statement in statements(in: sql.dialect) { try sql.run(statement) }
        try sql.run(
            "INSERT INTO settings VALUES ('schema', $1, $2), ('policy', $3, $4), ('sso', 0, $5)", version, key.bytes,
            serialNumber(after: 0), Array("{}".utf8), [UInt8]())
    }

    /// Every later schema keeps the name and the number of this one setting, so that it is refused as such.
    static func check(_ sql: any SQL, isFor key: AuthorityKey) throws {
        func setting<Value>(_ column: String, read: (any Row) -> Value) throws -> Value? {
            try sql.one("SELECT \(column) FROM settings WHERE name = 'schema'", read: read)
        }
        let found = try exists(in: sql) ? setting("number") { $0.integer(0) } : nil
        if let found, found > version {
            throw MortiseError(
                .unavailable,
                "The database has schema \(found), from a newer Mortise; this one reads schema \(version). "
                    + "It was left as it is.", advice: "Install that version.")
        }
        guard found == version, try setting("value", read: { $0.bytes(0) }) == key.bytes else {
            throw MortiseError(
                .damaged, "The database is not that of this folder's authority.",
                advice: "Check --data and --database. A secret and its database are restored together.")
        }
    }

    private static func exists(in sql: any SQL) throws -> Bool {
        try sql.one(sql.dialect.countTables, "settings") { $0.flag(0) } == true
    }
}
