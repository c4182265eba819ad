import Synchronization

/// The files of a vault's documents, and how much of the disk they take.
///
/// A version is written as a draft, entered in the database, and only then renamed to its slot. So a backup tool that
/// has listed the folder finds a whole version under that name, however much later it reads it. The version that had
/// the slot goes on under its own ID.
///
/// A crash leaves two sorts of file to delete, and each says so itself: a draft that no entry names, and a version that
/// a commit listed as discarded. Any other file stays, since the database may be an older copy that does not know of it.
package final class DocumentFolder: Sendable {
    private static let draftEnding = ".draft"
    /// What a file is taken to cost beyond its length, so that empty ones are not free.
    static let overhead = 4096

    let path: String
    /// Nil until it is first asked for.
    private let used = Mutex<Int?>(nil)
    /// Whether this process has seen the folder's own name onto the disk.
    private let isSaved = Mutex(false)
    /// Held from looking at which version has a slot until acting on that.
    private let slots = Mutex(())
    /// How many backups are reading the files, and what is to be deleted once none is.
    private let keeping = Mutex<(readers: Int, postponed: [DocumentID])>((0, []))

    init(in folder: VaultFolder) { path = folder.documents }

    package func draft(_ id: DocumentID) -> String { ownFile(id) + Self.draftEnding }

    static func isDraft(_ name: String) -> Bool { name.hasSuffix(draftEnding) }

    /// Where a version's file is, if anywhere. It is still a draft if the disk failed just after the commit.
    func locate(_ id: DocumentID) throws -> String? {
        if try Files.exists(ownFile(id)) { return ownFile(id) }
        if try occupant(ofSlot: id.slot) == id { return slotFile(id) }
        return try Files.exists(draft(id)) ? draft(id) : nil
    }

    /// Opens a version's file. Nil if there is none.
    package func open(_ id: DocumentID) throws -> Descriptor? {
        try slots.withLock { _ in try locate(id).map { try Descriptor(path: $0) } }
    }

    /// The version whose file has the slot's name, as the start of that file says.
    func occupant(ofSlot slot: [UInt8]) throws -> DocumentID? {
        try Files.read("\(path)/\(slot.hex)", upTo: Cobblestone.saltBytes)?
            .withExposedBytes { DocumentID(slot: slot, salt: Array($0)) }
    }

    /// Renames drafts that the database has entered to their slots, in this order.
    package func install(_ ids: [DocumentID]) throws {
        try slots.withLock { _ in
            for id in ids {
                if let former = try occupant(ofSlot: id.slot), try !Files.exists(ownFile(former)) {
                    try Files.keep(slotFile(id), as: ownFile(former))
                }
                try Files.rename(draft(id), to: slotFile(id), syncing: id == ids.last)
            }
        }
    }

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
    package func usage(adding growth: Int = 0) throws -> Int {
        try used.withLock { used in
            let before = try used ?? Files.names(in: path).reduce(0) { try $0 + cost(of: "\(path)/\($1)") }
            used = before + growth
            return before + growth
        }
    }

    /// Takes back what was counted for a file that is gone, or for growth that did not happen.
    func release(_ bytes: Int) { used.withLock { $0 = $0.map { max(0, $0 - bytes) } } }

    /// Best effort: the commit has listed it, so the next start tries again.
    package func delete(_ id: DocumentID) {
        let isPostponed = keeping.withLock { keeping in
            if keeping.readers > 0 { keeping.postponed.append(id) }
            return keeping.readers > 0
        }
        guard !isPostponed else { return }
        // A large file takes a while to free, which happens as its descriptor closes, with the mutex released.
        while let file = try? slots.withLock({ _ -> Descriptor? in
            guard let file = try locate(id).map({ try Descriptor(path: $0) }) else { return nil }
            try Files.remove(file.name)
            return file
        }) {
            release((try? file.stamp().size + Self.overhead) ?? 0)
        }
    }

    /// Runs `body` with no version's file deleted, so that a snapshot of the database finds all of its own.
    func keepingFiles<Result>(_ body: () throws -> Result) rethrows -> Result {
        keeping.withLock { $0.readers += 1 }
        defer {
            let postponed = keeping.withLock { keeping in
                keeping.readers -= 1
                return exchange(&keeping.postponed, with: [])
            }
            postponed.forEach(delete)
        }
        return try body()
    }

    /// Best effort too, for the drafts of a change that was not committed.
    package func deleteDrafts(_ ids: [DocumentID]) {
        for id in ids { try? Files.remove(draft(id)) }
        recount()
    }

    /// Deletes every draft, for a vault that never came to be.
    package func deleteDrafts() throws {
        defer { recount() }
        for name in try Files.names(in: path) where Self.isDraft(name) {
            try Files.remove("\(path)/\(name)")
        }
    }

    /// Has the usage measured afresh when it is next asked for.
    func recount() { used.withLock { $0 = nil } }

    /// Lists versions as discarded, in the transaction that stops naming them, and forgets those that are gone.
    func discard(_ ids: [DocumentID], in table: DocumentTable) throws {
        guard !ids.isEmpty else { return }
        try table.setDiscarded((table.discarded() ?? []).filter { try locate($0) != nil } + ids)
    }

    /// Lists every file as discarded, in a database that is to replace the one that names them.
    package func discardAll(in table: DocumentTable) throws {
        try table.setDiscarded(Files.names(in: path).compactMap(DocumentID.init(fileName:)))
    }

    /// Finishes what a crash cut short. It runs as the database is opened, when nothing is being written.
    package func settle(with storage: Storage) throws {
        defer { recount() }
        let table = storage.store.records
        let drafts = Set(try Files.names(in: path).filter(Self.isDraft))
        let discarded = try (table.documents.discarded() ?? []).filter { try locate($0) != nil }
        guard !drafts.isEmpty || !discarded.isEmpty, storage.store.isCertain() else { return }

        // The current versions come last, and so end up in their slots.
        var rows: [DocumentTable.Row] = []
        let hasWholeHistory = try table.history.forEachEntry { if let row = $0.document { rows.append(row) } }
        let isWhole = try table.documents.forEachRow { rows.append($0) } && hasWholeHistory
        var unnamed = drafts
        let entered = rows.filter { unnamed.remove($0.id.bytes.hex + Self.draftEnding) != nil }
        // A copy of the folder may have caught a draft half written.
        try install(entered.filter { $0.checksum == nil || $0.fileChecksum == Checksum.ofFile(draft($0.id)) }.map(\.id))

        // A database that is damaged, or is not the newest, cannot say what is not needed.
        guard isWhole, !storage.header.isOlderCopy else { return }
        for name in unnamed { try Files.remove("\(path)/\(name)") }
        let needed = Set(rows.map(\.id))
        // In such a copy, a discarded version may be the only one of its document that has a file.
        let lacking = Set(try needed.filter { try locate($0) == nil }.map(\.slot))
        for id in discarded where !needed.contains(id) && !lacking.contains(id.slot) { delete(id) }
    }

    /// The files that no entry names and no sweep will take.
    func strays(from table: RecordTable) throws -> [String] {
        var files = Set(try Files.names(in: path).filter { !Self.isDraft($0) }.map { "\(path)/\($0)" })
        var known = try (table.history.documentIDs() ?? []) + (table.documents.discarded() ?? [])
        try table.documents.forEachRow { known.append($0.id) }
        for id in known { files.subtract([ownFile(id), slotFile(id)]) }
        return files.sorted()
    }

    private func ownFile(_ id: DocumentID) -> String { "\(path)/\(id.bytes.hex)" }

    private func slotFile(_ id: DocumentID) -> String { "\(path)/\(id.slot.hex)" }

    private func cost(of file: String) throws -> Int { try Files.size(of: file).map { $0 + Self.overhead } ?? 0 }
}
