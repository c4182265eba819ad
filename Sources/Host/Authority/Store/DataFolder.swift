import Glibc
import MortiseCore

/// What `--data` names: the authority's secret, and either its SQLite file or the URL of its PostgreSQL database.
struct DataFolder: Sendable {
    let path: String
    private let url: String?

    var secretPath: String { path + "/secret" }
    private var urlPath: String { path + "/database-url" }
    private var sqlitePath: String { path + "/authority.db" }

    /// Nil for PostgreSQL, whose disk may be on another machine.
    var reserve: DiskReserve? { url == nil ? DiskReserve(path: path + "/reserve") : nil }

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

    /// Makes a new authority.
    func create() throws -> Keys {
        try Files.makeFolder(path)
        let folder = try Descriptor(path: path, flags: O_RDONLY | O_DIRECTORY)
        defer { extendLifetime(folder) }
        guard try folder.tryLock(), try !Files.exists(secretPath) else {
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
                try Schema.create(in: sql, for: keys.pinned)
                if let url { try Files.replace(urlPath, with: Secret(copying: (url + "\n").utf8)) }
                try Files.replace(secretPath, with: secret)
            }
        } catch {
            try? Files.remove(secretPath)
            throw error
        }
        return keys
    }

    func keys() throws -> Keys {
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
        return try Keys(secret: secret)
    }

    /// Loads the keys, connects to the database, and checks that the two belong together.
    func open() throws -> Store {
        let store = Store(keys: try keys(), sql: try connect())
        try Schema.open(store.sql, for: store.keys.pinned)
        return store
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
