import Glibc
import MortiseCore

/// Replaces the secret that encrypts the database.
///
/// The new secret is on the disk before the one transaction that re-encrypts everything, and takes the old one's name
/// after it. ``DataFolder/secret(for:)`` finishes a rotation that was killed in between.
struct SecretRotation {
    /// A column of ciphertexts. Each is bound to its account's name, and to its row.
    private struct Column {
        enum Key {
            /// Rows are found by `number`. The ciphertext is bound to this column too, if any.
            case number(boundTo: String?)
            /// Rows are found by bytes and a number, and the ciphertext is bound to both.
            case pair(String, String)
        }

        let table: String
        let name: String
        let purpose: Purpose
        let key: Key
        /// Joins `t`, the table, to `a`, the account.
        var join = "JOIN accounts a ON a.number = t.account"
    }

    private static let columns = [
        Column(
            table: "accounts", name: "code_key", purpose: .storedCodeKey, key: .number(boundTo: nil),
            join: "JOIN accounts a ON a.number = t.number"),
        Column(table: "devices", name: "sealed_data_key", purpose: .storedDataKey, key: .number(boundTo: "public_key")),
        Column(table: "items", name: "sealed", purpose: .storedChange, key: .pair("tag", "revision")),
        Column(table: "versions", name: "sealed", purpose: .storedChange, key: .pair("tag", "revision")),
        Column(
            table: "parts", name: "sealed", purpose: .storedPart, key: .pair("upload", "start"),
            join: "JOIN uploads u ON u.tag = t.upload JOIN accounts a ON a.number = u.account"),
    ]

    let folder: DataFolder

    /// Returns where the old secret is kept, and how many values were too damaged to re-encrypt.
    func run() throws -> (formerPath: String, damaged: Int) {
        let lock = try folder.lock()
        defer { extendLifetime(lock) }
        let store = try folder.open()
        let secret = Secret.random(count: Keys.secretBytes)
        let formerPath = folder.secretPath + ".until-" + Machine.wallTime.timestamp + "-" + [UInt8].random(count: 2).hex
        try Files.replace(folder.nextSecretPath, with: secret)
        try Files.link(folder.secretPath, as: formerPath)
        var damaged = 0
        _ = try store.changingKeys { keys in
            // Every write locks an account first, so none is under way.
            if let statement = store.sql.dialect.lockAccounts { try store.sql.run(statement) }
            keys = try keys.under(secret: secret)
            for column in Self.columns { damaged += try reseal(column, in: store, under: keys) }
            try store.sql.run("UPDATE settings SET value = $1 WHERE name = 'schema'", keys.fingerprint)
            try store.auditCommand(.secretRotated, account: nil)
        }
        _ = try folder.secret(for: store.sql)
        try store.sql.scrub()
        return (formerPath, damaged)
    }

    private typealias Ciphertext = (key: [any Bindable], sealed: [UInt8], place: [[UInt8]])

    /// Returns how many values did not open. Those stay as they are.
    private func reseal(_ column: Column, in store: Store, under keys: Keys) throws -> Int {
        let match =
            switch column.key {
            case .number: "number = $2"
            case .pair(let bytes, let number): "\(bytes) = $2 AND \(number) = $3"
            }
        let update = "UPDATE \(column.table) SET \(column.name) = $1 WHERE \(match)"
        var last: [any Bindable]?
        var damaged = 0
        while case let batch = try batch(of: column, after: last, in: store.sql), let end = batch.last {
            last = end.key
            for row in batch where !row.sealed.isEmpty {
                if let sealed = store.keys.reseal(row.sealed, as: column.purpose, at: row.place, under: keys) {
                    _ = try store.sql.perform(update, [sealed] + row.key) { _ in }
                } else {
                    damaged += 1
                }
            }
        }
        return damaged
    }

    private func batch(of column: Column, after last: [any Bindable]?, in sql: any SQL) throws -> [Ciphertext] {
        let start = "SELECT a.name, t.\(column.name)"
        let source = "FROM \(column.table) t \(column.join)"
        var rows: [Ciphertext] = []
        switch column.key {
        case .number(let bound):
            let query = "\(start), t.number, t.\(bound ?? "number") \(source) WHERE t.number > $1 ORDER BY 3 LIMIT 1024"
            _ = try sql.perform(query, last ?? [0]) {
                rows.append(([$0.integer(2)], $0.blob(1), [$0.blob(0)] + (bound == nil ? [] : [$0.blob(3)])))
            }
        case .pair(let bytes, let number):
            // Few at a time, since each may have megabytes.
            let key = "t.\(bytes), t.\(number)"
            let query =
                "\(start), \(key) \(source) WHERE t.\(bytes) >= $1 AND (\(key)) > ($1, $2) ORDER BY 3, 4 LIMIT 16"
            _ = try sql.perform(query, last ?? [[UInt8](), 0]) {
                rows.append(([$0.blob(2), $0.integer(3)], $0.blob(1), [$0.blob(0), $0.blob(2), $0.integer(3).bytes]))
            }
        }
        return rows
    }
}
