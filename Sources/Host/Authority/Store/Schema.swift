import MortiseCore

/// The tables, which docs/authority-database.md describes. Times are milliseconds since 1970. No column is NULL: an empty value means none.
enum Schema {
    private static let version: Int64 = 2

    /// The version of each encoding inside the tables, so that one can change while the others stay as they are.
    private static let encodings: KeyValuePairs<String, Int64> = [
        "change": 1, "part": 1, "data key": 1, "code key": 1, "password hash": 1, "policy": 2, "keys": 1,
        "device report": 1,
    ]

    /// Schema 1. A new database starts here too, so that it cannot differ from one that was migrated.
    private static func firstTables(in dialect: Dialect) -> [String] {
        let integer = "\(dialect.integer) NOT NULL"
        let bytes = "\(dialect.bytes) NOT NULL"
        let text = "TEXT NOT NULL"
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
            // Separate from `devices`, so that the most common write touches few pages and never waits for a revocation.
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

    private static func stepsToSchema2(in dialect: Dialect) -> [String] {
        let integer = "\(dialect.integer) NOT NULL"
        let bytes = "\(dialect.bytes) NOT NULL"
        return [
            "CREATE TABLE encodings (name TEXT NOT NULL PRIMARY KEY, version \(integer))",
            // Each row is a former row of `items`, and `time` is when that was replaced or removed.
            """
            CREATE TABLE versions (tag \(bytes), revision \(integer), account \(integer), is_document \(integer),
                time \(integer), was_removed \(integer), size \(integer), upload \(bytes), sealed \(bytes),
                PRIMARY KEY (tag, revision))
            """,
            "CREATE INDEX versions_by_account ON versions (account, tag)",
            "ALTER TABLE accounts ADD COLUMN password_version \(integer) DEFAULT 0",
            // The versions of the password with which the device enrolled, and with which it got its data key.
            "ALTER TABLE devices ADD COLUMN enrolled_version \(integer) DEFAULT 0",
            "ALTER TABLE devices ADD COLUMN data_key_version \(integer) DEFAULT 0",
            "ALTER TABLE devices ADD COLUMN has_password \(integer) DEFAULT 1",
            // A running server of schema 1 would keep no history and ignore new passwords. The rename makes it fail instead.
            "ALTER TABLE devices RENAME COLUMN data_key TO sealed_data_key",
            // Only the audit log tells which devices enrolled before their account's password was last changed.
            """
            UPDATE accounts SET password_version = changes.time FROM (SELECT account, max(time) AS time FROM audit
                WHERE event = 'account changed' AND detail = 'new password' GROUP BY account) AS changes
            WHERE changes.account = accounts.name
            """,
            """
            UPDATE devices SET enrolled_version = a.password_version, data_key_version = a.password_version
            FROM accounts a WHERE a.number = devices.account AND devices.enrolled >= a.password_version
            """,
            """
            UPDATE devices SET has_password = 0 WHERE account IN (SELECT number FROM accounts WHERE password = '')
                OR id IN (SELECT device FROM audit WHERE event = 'sign-in' AND detail = 'single sign-on')
            """,
        ] + fleetSteps(in: dialect)
    }

    private static func fleetSteps(in dialect: Dialect) -> [String] {
        let integer = "\(dialect.integer) NOT NULL"
        func add(_ column: String, to table: String, default value: Int = 0) -> String {
            "ALTER TABLE \(table) ADD COLUMN \(column) \(integer) DEFAULT \(value)"
        }
        return [
            "INSERT INTO settings VALUES ('keys', 0, \(dialect.noBytes))",
            add("kind", to: "accounts"), add("group_changes", to: "accounts"), add("overhead", to: "accounts"),
            "ALTER TABLE accounts ADD COLUMN claim TEXT NOT NULL DEFAULT ''",
            "ALTER TABLE accounts ADD COLUMN policy TEXT NOT NULL DEFAULT ''",
            "CREATE INDEX accounts_by_lower_name ON accounts (lower(name))",
            "CREATE INDEX accounts_by_kind ON accounts (kind)",
            """
            CREATE TABLE members (account \(integer), group_number \(integer), by_claim \(integer),
                merged \(integer) DEFAULT 0, left_at \(integer) DEFAULT 0, left_head \(integer) DEFAULT 0,
                PRIMARY KEY (account, group_number))
            """,
            // Has all that a check-in reads, which saves it a page.
            "CREATE INDEX members_by_account ON members (account, left_at, merged, group_number)",
            "CREATE INDEX members_by_group ON members (group_number)",
            add("first_revision", to: "items"), add("source_group", to: "items"), add("source_revision", to: "items"),
            "CREATE INDEX shared_items ON items (account, source_group) WHERE source_revision > 0",
            add("level", to: "check_ins", default: 1), add("signing_key", to: "check_ins", default: 1),
            add("policy_version", to: "check_ins"),
            "ALTER TABLE check_ins ADD COLUMN report \(dialect.bytes) NOT NULL DEFAULT \(dialect.noBytes)",
            add("failure_of", to: "audit"),
            "UPDATE audit SET failure_of = coalesce((SELECT number FROM accounts WHERE name = audit.account), -1) "
                + "WHERE event = 'sign-in failed'",
            "CREATE INDEX failed_sign_ins ON audit (failure_of, number) WHERE failure_of != 0",
        ]
    }

    static func create(in sql: any SQL, for fingerprint: [UInt8]) throws {
        guard try !exists(in: sql) else {
            throw MortiseError(
                .failed, "The database is in use already, perhaps by an authority whose secret is elsewhere.",
                advice: "To serve that one, copy its data folder here. For a new one, use an empty database.")
        }
        for statement in firstTables(in: sql.dialect) { try sql.run(statement) }
        try sql.run(
            "INSERT INTO settings VALUES ('schema', 1, $1), ('policy', $2, $3), ('sso', 0, $4)", fingerprint,
            serialNumber(after: 0), Array("{}".utf8), [UInt8]())
        try migrate(sql)
    }

    /// Checks that the database is this authority's, and migrates it in one transaction if its schema is older.
    static func open(_ sql: any SQL, for fingerprint: [UInt8]) throws {
        if try storedVersion(in: sql, for: fingerprint) < version {
            try sql.writing {
                // Another program may have migrated it while this one waited for the lock.
                if try storedVersion(in: sql, for: fingerprint, locking: true) < version { try migrate(sql) }
            }
        }
        for (name, found) in try sql.all("SELECT name, version FROM encodings", read: { ($0.text(0), $0.integer(1)) }) {
            guard let known = encodings.first(where: { $0.key == name })?.value, found > known else { continue }
            throw tooNew("version \(found) of the encoding \(name.quoted)", known: "version \(known)")
        }
    }

    private static func migrate(_ sql: any SQL) throws {
        for statement in stepsToSchema2(in: sql.dialect) { try sql.run(statement) }
        for (name, version) in encodings { try sql.run("INSERT INTO encodings VALUES ($1, $2)", name, version) }
        try sql.run("UPDATE settings SET number = $1 WHERE name = 'schema'", version)
    }

    /// Every later schema must keep this setting's name and number, so that this version can refuse it as too new.
    private static func storedVersion(in sql: any SQL, for fingerprint: [UInt8], locking: Bool = false) throws -> Int64
    {
        func setting<Value>(_ column: String, read: (any Row) -> Value) throws -> Value? {
            let lock = locking ? sql.dialect.locking : ""
            return try sql.one("SELECT \(column) FROM settings WHERE name = 'schema'" + lock, read: read)
        }
        let found = try exists(in: sql) ? setting("number") { $0.integer(0) } : nil
        if let found, found > version { throw tooNew("schema \(found)", known: "schema \(version)") }
        guard let found, found >= 1, try setting("value", read: { $0.blob(0) }) == fingerprint else {
            throw MortiseError(
                .damaged, "The database is not that of this folder's authority.",
                advice:
                    "Check --data and --database. A backup needs the secret of its time, which may now be in secret.until-…."
            )
        }
        return found
    }

    private static func tooNew(_ found: String, known: String) -> MortiseError {
        MortiseError(
            .unavailable,
            "The database has \(found), from a newer Mortise; this one reads \(known). It was left as it is.",
            advice: "Install that version.")
    }

    private static func exists(in sql: any SQL) throws -> Bool {
        try sql.one(sql.dialect.countTables, "settings") { $0.flag(0) } == true
    }
}
