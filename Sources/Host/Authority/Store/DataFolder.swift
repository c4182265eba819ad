import Glibc
import MortiseCore

/// What `--data` names: the authority's secret, and either its SQLite file or the URL of its PostgreSQL database.
struct DataFolder: Sendable {
    let path: String
    private let url: String?

    var secretPath: String { path + "/secret" }
    /// Holds the new secret while the old one is being replaced.
    var nextSecretPath: String { path + "/secret.next" }
    private var urlPath: String { path + "/database-url" }
    private var sqlitePath: String { path + "/authority.db" }

    /// Nil for PostgreSQL, whose disk may be on another machine.
    var reserve: DiskReserve? { url == nil ? DiskReserve(path: path + "/reserve") : nil }

    /// The bytes that an ordinary user may still write to the database's disk. Nil for PostgreSQL.
    var freeBytes: Int64? {
        var disk = statvfs()
        return url == nil && statvfs(path, &disk) == 0 ? Int64(disk.f_bavail * disk.f_frsize) : nil
    }

    /// `database` is a URL to use in place of the one that the folder remembers.
    init(_ path: String, database: String?) throws {
        self.path = path
        let saved = try Files.read(path + "/database-url", upTo: Limits.secretFileBytes)?.savedText.withExposedBytes {
            String(decoding: $0.prefix { $0 >= 0x20 }, as: UTF8.self)
        }
        url = database ?? saved
        guard url.map(Postgres.isURL) != false else {
            throw MortiseError(
                .badInput, "\(database == nil ? urlPath : "--database") is not the URL of a PostgreSQL database.",
                advice: "Give one like postgresql://mortise@db.example.com/mortise. SQLite needs none.")
        }
    }

    func connect() throws -> any SQL { try url.map(Postgres.init) ?? SQLite(path: sqlitePath) }

    /// Keeps other commands from changing the secret, until the result is released.
    func lock() throws -> Descriptor {
        let folder = try Descriptor(path: path, flags: O_RDONLY | O_DIRECTORY)
        guard try folder.tryLock() else {
            throw MortiseError(.failed, "Another command is making a secret in \(path).", advice: "Wait for it to end.")
        }
        return folder
    }

    /// Makes a new authority.
    func create() throws -> Keys {
        try Files.makeFolder(path)
        let folder = try lock()
        defer { extendLifetime(folder) }
        guard try !Files.exists(secretPath) else {
            throw MortiseError(
                .failed, "There is an authority in \(path) already.",
                advice: "`key` prints its key again. For a second authority, name another folder.")
        }
        if url == nil { try Files.touch(sqlitePath) }
        let sql = try connect()
        let secret = Secret.random(count: Keys.secretBytes)
        let keys = try Keys(secret: secret)
        do {
            try sql.writing {
                try Schema.create(in: sql, for: keys.fingerprint)
                if let url { try Files.replace(urlPath, with: Secret(copying: (url + "\n").utf8)) }
                try Files.replace(secretPath, with: secret)
            }
        } catch {
            try? Files.remove(secretPath)
            throw error
        }
        return keys
    }

    private func secret() throws -> Secret {
        guard let secret = try Files.read(secretPath, upTo: Keys.secretBytes + 1) else {
            guard try !Files.exists(sqlitePath) else {
                throw MortiseError(.damaged, "\(secretPath) is missing.", advice: "Put back your copy of it.")
            }
            throw MortiseError(
                .unenrolled, "There is no authority in \(path).",
                advice: "Check --data, or make one with `mortise-authority --data DIR init`.")
        }
        guard secret.count == Keys.secretBytes else {
            throw MortiseError(.damaged, "\(secretPath) is damaged.", advice: "Put back your copy of it.")
        }
        return secret
    }

    /// The secret. If the database is already under the next one, that takes its place first.
    func secret(for sql: any SQL) throws -> Secret {
        guard let next = try Files.read(nextSecretPath, upTo: Keys.secretBytes), next.count == Keys.secretBytes,
            try Keys(secret: next).fingerprint == sql.setting("schema").value
        else { return try secret() }
        // Another program may have renamed it just now.
        do { try Files.rename(nextSecretPath, to: secretPath) } catch {
            guard try secret().matches(next) else { throw error }
        }
        return next
    }

    /// Connects to the database, checks that it belongs with the secret, and loads the keys.
    func open() throws -> Store {
        // Read first, so that a folder with no authority is reported as that.
        _ = try secret()
        let sql = try connect()
        let secret = try secret(for: sql)
        try Schema.open(sql, for: Keys(secret: secret).fingerprint)
        return Store(keys: try Store.keys(in: sql, secret: secret), sql: sql)
    }

    /// Runs `body`, which revokes someone's access, using the reserved space if the disk is full.
    func evenIfFull<Result>(_ body: (Store) throws -> Result) throws -> Result {
        guard let reserve else { return try body(open()) }
        return try reserve.spend {
            let store = try open()
            // Lets the next commit reuse the log's space, if the database itself need not grow for that.
            _ = try? store.sql.run("PRAGMA wal_checkpoint(PASSIVE)")
            return try body(store)
        }
    }
}
