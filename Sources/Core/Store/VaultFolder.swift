/// The files of one vault, and the lock that keeps them to one process.
struct VaultFolder: Sendable {
    /// A binding that is being made, and is needed only if the database comes to name it.
    struct Unsettled {
        var binding: [UInt8]
        /// Whether it is for a new vault, rather than in place of another binding.
        var isFirst: Bool
    }

    private static let logEndings = ["-wal", "-shm", "-journal"]

    let path: String
    private var lock: Descriptor?

    init(path: String) { self.path = path }

    var database: String { "\(path)/vault.db" }
    /// Holds a file for each document.
    var documents: String { "\(path)/documents" }
    /// Where a new database is built, so that there is never half a vault.
    var unfinishedDatabase: String { "\(path)/unfinished.db" }
    /// Says that the vault is being erased.
    var tombstone: String { "\(path)/tombstone" }
    /// Names a managed vault's account, for when its header cannot be read.
    var addressFile: String { "\(path)/authority" }
    /// The same file once its device is revoked: first while the vault is being erased, and then for good.
    private var revoking: String { "\(path)/revoking" }
    private var revocation: String { "\(path)/revoked" }
    /// Says that the tombstone is of a vault that its own user destroyed.
    private var destroyedByUser: String { "\(path)/destroyed" }
    /// Holds the pages of a sync that is not finished.
    var spool: String { "\(path)/sync" }
    /// Names each binding before the device makes it, so that erasing finds it even if the database is lost.
    private var journal: String { "\(path)/bindings" }
    /// Holds an ``Unsettled``, while there is one.
    var unsettledFile: String { "\(path)/unsettled" }

    /// Where databases with bad pages are kept, once they have been rebuilt.
    var damagedDatabases: [String] { (1...9).map { "\(path)/damaged-\($0).db" } }

    /// Takes the lock, unless there is no folder yet. It is taken again if the folder was replaced.
    mutating func hold() throws {
        guard let folder = try Files.status(of: path) else { return lock = nil }
        if try lock?.isSameFile(as: folder) == true { return }
        let descriptor = try Descriptor(path: path)
        guard try descriptor.tryLock() else {
            throw MortiseError(
                .unavailable, "Another process has the vault in \(path) open.",
                remedy: .advice("Stop it, then try again."))
        }
        lock = descriptor
    }

    mutating func create() throws {
        try Files.makeFolder(path)
        Files.syncFolders(above: path)
        try hold()
    }

    func bindings() throws -> [[UInt8]] {
        let bytes = try Files.read(journal, upTo: 1024 * identifierBytes)?.withExposedBytes { Array($0) } ?? []
        return (0..<bytes.count / identifierBytes).map {
            Array(bytes[($0 * identifierBytes)...].prefix(identifierBytes))
        }
    }

    func setBindings(_ bindings: [[UInt8]]) throws {
        guard !bindings.isEmpty else { return try Files.remove(journal) }
        try Files.replace(journal, with: Secret(copying: bindings.flatMap { $0 }))
    }

    func unsettled() throws -> Unsettled? {
        try Files.read(unsettledFile, upTo: 2 * identifierBytes).flatMap { contents in
            try? ByteReader.decode(contents) { Unsettled(binding: try $0.bytes(), isFirst: try $0.flag()) }
        }
    }

    func setUnsettled(_ unsettled: Unsettled?) throws {
        guard let unsettled else { return try Files.remove(unsettledFile) }
        try Files.replace(
            unsettledFile,
            with: ByteWriter.secret { writer in
                writer.bytes(unsettled.binding)
                writer.flag(unsettled.isFirst)
            })
    }

    /// Makes the unfinished database the vault. This is provisioning's commit.
    func install() throws {
        // A log that outlived its database must not be played into the new one.
        for ending in Self.logEndings { try Files.remove(database + ending) }
        try Files.rename(unfinishedDatabase, to: database)
    }

    /// Puts the unfinished database in place of the damaged one, at no moment leaving the vault without either.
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

    /// A rebuild that was cut short may have left the database in use under a damaged one's name as well.
    func removeOtherNames() throws {
        guard let own = try Files.status(of: database), own.st_nlink > 1 else { return }
        for file in damagedDatabases where try Files.status(of: file)?.st_ino == own.st_ino { try Files.remove(file) }
    }

    /// Where the file is written that is to replace `database`.
    static func next(of database: String) -> String { database + ".new" }

    static func remove(database: String) throws {
        for ending in logEndings + [""] { try Files.remove(database + ending) }
    }

    /// Writes the tombstone. Unless it spares something it is empty, and so takes no room on a full disk.
    func markForErasure(sparing ids: [String]) throws {
        try ids.isEmpty
            ? Files.touch(tombstone) : Files.replace(tombstone, with: Secret(copying: ids.joined(separator: "\n").utf8))
    }

    /// Renaming takes no room on a full disk either.
    func markRevoked(byUser: Bool = false) throws {
        // This only chooses the words, so it need not succeed.
        if !isRevoked { try? byUser ? Files.touch(destroyedByUser) : Files.remove(destroyedByUser) }
        try Files.exists(addressFile) ? Files.rename(addressFile, to: revoking) : Files.touch(revoking)
    }

    func isMarkedForErasure() throws -> Bool { try Files.exists(tombstone) || Files.exists(revoking) }

    var isRevoked: Bool { [revoking, revocation].contains { (try? Files.exists($0)) == true } }

    /// Why there is no vault, if there is a tombstone that says so.
    var revocationCause: MortiseError? {
        isRevoked ? (try? Files.exists(destroyedByUser)) == true ? .destroyedByUser : .revoked : nil
    }

    func clearRevocation() throws { for file in [revocation, destroyedByUser] { try Files.remove(file) } }

    func address() throws -> AuthorityAddress? { try address(in: addressFile) }

    func revokedAddress() throws -> AuthorityAddress? { try address(in: revocation) }

    private func address(in file: String) throws -> AuthorityAddress? {
        try Files.read(file, upTo: 4 * Limits.nameBytes).flatMap {
            try? ByteReader.decode($0, AuthorityAddress.init(from:))
        }
    }

    func setAddress(_ new: AuthorityAddress?) throws {
        guard let new else { return try Files.remove(addressFile) }
        if try address() != new { try Files.replace(addressFile, with: ByteWriter.secret(new.write)) }
    }

    func spared() throws -> [String] {
        let text = try Files.read(tombstone, upTo: 4096)?.withExposedBytes { String(decoding: $0, as: UTF8.self) }
        return text?.split(separator: "\n").map(String.init) ?? []
    }

    /// Removes what lies beside the database and is under its keys.
    func removeContents() throws {
        for file in damagedDatabases { try Self.remove(database: file) }
        try Files.removeFolder(documents)
        try Files.remove(spool)
    }

    /// Removes every file, the tombstone last. Returns whether it was a revocation's, which stays.
    func erase() throws -> Bool {
        for file in [Self.next(of: database), database, unfinishedDatabase] { try Self.remove(database: file) }
        try removeContents()
        for file in [addressFile + ".new", addressFile] { try Files.remove(file) }
        for file in [unsettledFile + ".new", unsettledFile, journal + ".new", journal, tombstone + ".new", tombstone] {
            try Files.remove(file)
        }
        guard try Files.exists(revoking) else { return false }
        // A later revocation, by an authority of the user's own, must not take an earlier one's place.
        try Files.exists(revocation) ? Files.remove(revoking) : Files.rename(revoking, to: revocation)
        return true
    }
}
