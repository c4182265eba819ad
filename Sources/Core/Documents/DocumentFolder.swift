import Synchronization

/// The files of a vault's documents, and how much of the disk they take.
///
/// A version is written as a draft, entered in the database, and only then given its own name. So a crash leaves two
/// sorts of file to delete, and each says so itself: a draft that no entry names, and a version that a commit listed
/// as discarded. Any other file stays, since the database may be an older copy that does not know of it.
final class DocumentFolder: Sendable {
    private static let draftEnding = ".draft"
    /// What a file is taken to cost beyond its length, so that empty ones are not free.
    static let overhead = 4096

    let path: String
    /// Nil until it is first asked for.
    private let used = Mutex<Int?>(nil)
    /// Whether this process has seen the folder's own name onto the disk.
    private let isSaved = Mutex(false)

    init(in folder: VaultFolder) { path = folder.documents }

    func file(_ id: DocumentID) -> String { "\(path)/\(id.bytes.hex)" }

    func draft(_ id: DocumentID) -> String { file(id) + Self.draftEnding }

    static func isDraft(_ name: String) -> Bool { name.hasSuffix(draftEnding) }

    /// Makes the folder. One that is there may be from a try that ended before it was synced.
    func make() throws {
        try isSaved.withLock { isSaved in
            if isSaved, try Files.exists(path) { return }
            isSaved = false
            try Files.exists(path) ? Files.syncFolder(holding: path) : Files.makeFolder(path)
            isSaved = true
        }
    }

    /// The bytes that all files take, drafts included, once `growth` more are written.
    func usage(adding growth: Int = 0) throws -> Int {
        try used.withLock { used in
            let before = try used ?? Files.names(in: path).reduce(0) { try $0 + cost(of: "\(path)/\($1)") }
            used = before + growth
            return before + growth
        }
    }

    /// Takes back what was counted for a file that is gone, or for growth that did not happen.
    func release(_ bytes: Int) { used.withLock { $0 = $0.map { max(0, $0 - bytes) } } }

    /// Best effort: the commit has listed it, so the next start tries again.
    func delete(_ id: DocumentID) {
        guard let cost = try? cost(of: file(id)), (try? Files.remove(file(id))) != nil else { return }
        release(cost)
    }

    /// Best effort too, for the drafts of a change that was not committed.
    func deleteDrafts(_ ids: [DocumentID]) {
        for id in ids { try? Files.remove(draft(id)) }
        recount()
    }

    /// Deletes every draft, for a vault that never came to be.
    func deleteDrafts() throws {
        defer { recount() }
        for name in try Files.names(in: path) where Self.isDraft(name) {
            try Files.remove("\(path)/\(name)")
        }
    }

    /// Has the usage measured afresh when it is next asked for.
    func recount() { used.withLock { $0 = nil } }

    /// Lists a version as discarded, in the transaction that stops naming it, and forgets those that are gone.
    func discard(_ id: DocumentID?, in table: DocumentTable) throws {
        guard let id else { return }
        try table.setDiscarded((table.discarded() ?? []).filter { try Files.exists(file($0)) } + [id])
    }

    /// Lists every file as discarded, in a database that is to replace the one that names them.
    func discardAll(in table: DocumentTable) throws {
        let ids = try Files.names(in: path).compactMap(DocumentID.init(fileName:))
        if !ids.isEmpty { try table.setDiscarded(ids) }
    }

    /// Finishes what a crash cut short. It runs as the database is opened, when nothing is being written.
    func settle(with storage: Storage) throws {
        defer { recount() }
        let (table, names) = (storage.store.records.documents, Set(try Files.names(in: path)))
        let drafts = names.filter(Self.isDraft)
        let discarded = try (table.discarded() ?? []).map(\.bytes.hex).filter(names.contains)
        guard !drafts.isEmpty || !discarded.isEmpty, storage.store.isCertain() else { return }

        var (leftovers, entered): (Set<String>, [(String, String)]) = (drafts.union(discarded), [])
        let isWhole = try table.forEachRow { row in
            let name = row.id.bytes.hex
            leftovers.remove(name)
            if let draft = leftovers.remove(name + Self.draftEnding) { entered.append((draft, name)) }
        }
        try Files.rename(entered, in: path)
        // A database that is damaged, or is not the newest, cannot say what is not needed.
        guard isWhole, !storage.header.isOlderCopy else { return }
        for name in leftovers { try Files.remove("\(path)/\(name)") }
    }

    /// The files that no entry names and no sweep will take.
    func strays(from table: DocumentTable) throws -> [String] {
        var names = Set(try Files.names(in: path).filter { !Self.isDraft($0) })
        try table.forEachRow { names.remove($0.id.bytes.hex) }
        return try names.subtracting((table.discarded() ?? []).map(\.bytes.hex)).sorted().map { "\(path)/\($0)" }
    }

    private func cost(of file: String) throws -> Int { try Files.size(of: file).map { $0 + Self.overhead } ?? 0 }
}
