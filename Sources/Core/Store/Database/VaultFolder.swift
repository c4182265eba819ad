/// The files of one vault, and the lock that lets only one process use them.
package struct VaultFolder: Sendable {
    private static let logEndings = ["-wal", "-shm", "-journal"]

    let path: String
    private var lock: Descriptor?

    package init(path: String) { self.path = path }

    package var journalPrefix: String { "\(path)/" }
    package var database: String { "\(path)/vault.db" }
    /// Holds a file for each document.
    package var documents: String { "\(path)/documents" }
    /// Where a new database is built, so that there is never half a vault.
    var unfinishedDatabase: String { "\(path)/unfinished.db" }
    /// Holds the pages of a sync that is not finished.
    package var spool: String { "\(path)/sync" }

    /// The paths at which damaged databases are kept after a rebuild.
    var damagedDatabases: [String] { (1...9).map { "\(path)/damaged-\($0).db" } }

    /// Takes the lock, if the folder exists. If the folder was replaced, it takes the lock again.
    package mutating func hold() throws {
        guard let folder = try Files.status(of: path) else { return lock = nil }
        if try lock?.isSameFile(as: folder) == true { return }
        let descriptor = try Descriptor(path: path)
        guard try descriptor.tryLock() else { throw MortiseError(inUseAt: path) }
        lock = descriptor
    }

    /// Makes the unfinished database the vault. This is provisioning's commit.
    package func install() throws {
        // A log that outlived its database must not be replayed into the new one.
        for ending in Self.logEndings { try Files.remove(database + ending) }
        try Files.rename(unfinishedDatabase, to: database)
    }

    /// Replaces the damaged database with the unfinished one. The vault has one of the two at every moment.
    func installKeepingDamaged() throws {
        try removeOtherNames()
        guard let kept = try damagedDatabases.first(where: { try !Files.exists($0) }) else {
            throw MortiseError(
                .damaged, "The vault's database has been damaged \(damagedDatabases.count) times before.",
                remedy: .advice("Replace the disk, and remove the files named damaged-N.db from \(path)."))
        }
        try Files.link(database, as: kept)
        try Files.rename(unfinishedDatabase, to: database)
    }

    /// An interrupted rebuild may have left a damaged-N.db that is a hard link to the database in use.
    func removeOtherNames() throws {
        guard let own = try Files.stamp(of: database), try Files.hasOtherNames(database) else { return }
        for file in damagedDatabases where try Files.stamp(of: file) == own { try Files.remove(file) }
    }

    /// The path of the new file that will replace `database`.
    package static func next(of database: String) -> String { database + ".new" }

    package static func remove(database: String) throws {
        for ending in logEndings + [""] { try Files.remove(database + ending) }
    }

    /// Removes the files beside the database that are encrypted under its keys.
    func removeContents() throws {
        for file in damagedDatabases { try Self.remove(database: file) }
        try Files.removeFolder(documents)
        try Files.remove(spool)
    }

    func erase() throws {
        for file in [Self.next(of: database), database, unfinishedDatabase] { try Self.remove(database: file) }
        try removeContents()
    }
}
