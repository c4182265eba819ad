import Synchronization

/// The files of a vault's documents, and how much of the disk they take.
///
/// A version is written as a draft, committed to the database, and only then renamed to its slot. So a backup tool that
/// has listed the folder finds a complete version under that name, however much later it reads it. The version that had
/// the slot is kept under its own ID.
///
/// After a crash, two kinds of file are deleted: drafts that no entry names, and versions that a commit listed as
/// discarded. Any other file stays, since the database may be an older copy that does not know of it.
package final class DocumentFolder: Sendable {
    private static let draftEnding = ".draft"
    /// The bytes that each file is charged beyond its length, so that empty files count towards the quota.
    static let overhead = 4096

    let path: String
    /// The bytes in use. Nil until they are first measured.
    private let used = Mutex<Int?>(nil)
    /// Whether this process has synced the folder's own directory entry.
    private let isSaved = Mutex(false)
    /// Held between checking which version is in a slot and acting on the answer.
    private let slots = Mutex(())
    /// How many backups are reading the files, and the deletions that wait for them.
    private let keeping = Mutex<(readers: Int, postponed: [DocumentID])>((0, []))

    init(in folder: VaultFolder) { path = folder.documents }

    package func draft(_ id: DocumentID) -> String { ownFile(id) + Self.draftEnding }

    static func isDraft(_ name: String) -> Bool { name.hasSuffix(draftEnding) }

    /// The path of a version's file, if it has one. It is still a draft if the disk failed just after the commit.
    func locate(_ id: DocumentID) throws -> String? {
        if try Files.exists(ownFile(id)) { return ownFile(id) }
        if try occupant(ofSlot: id.slot) == id { return slotFile(id) }
        return try Files.exists(draft(id)) ? draft(id) : nil
    }

    /// Opens a version's file. Nil if there is none.
    package func open(_ id: DocumentID) throws -> Descriptor? {
        try slots.withLock { _ in try locate(id).map { try Descriptor(path: $0) } }
    }

    /// The version that is in a slot, as identified by the salt at the start of the file.
    func occupant(ofSlot slot: [UInt8]) throws -> DocumentID? {
        try Files.read("\(path)/\(slot.hex)", upTo: Cobblestone.saltBytes)?
            .withExposedBytes { DocumentID(slot: slot, salt: Array($0)) }
    }

    /// Whether a copy of the folder lacks this slot's file. When GNU tar is given several paths, it can store a link to an
    /// unrelated file instead, if that was deleted meanwhile and the slot's file has taken its inode.
    func isUncopied(slot: [UInt8]) throws -> Bool {
        try occupant(ofSlot: slot) == nil || Descriptor(path: "\(path)/\(slot.hex)").hasOtherNames()
    }

    /// Renames committed drafts to their slots, in this order.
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

    /// Creates the folder. One that exists is synced, since an earlier attempt may have stopped before doing that.
    func make() throws {
        try isSaved.withLock { isSaved in
            if isSaved, try Files.exists(path) { return }
            isSaved = false
            try Files.exists(path) ? Files.syncFolder(holding: path) : Files.makeFolder(path)
            isSaved = true
        }
    }

    /// Adds `growth` to the bytes that all files take, drafts included, and returns the total.
    package func usage(adding growth: Int = 0) throws -> Int {
        try used.withLock { used in
            let before = try used ?? Files.names(in: path).reduce(0) { try $0 + cost(of: "\(path)/\($1)") }
            used = before + growth
            return before + growth
        }
    }

    /// Subtracts what was counted for a deleted file, or for growth that did not happen.
    func release(_ bytes: Int) { used.withLock { $0 = $0.map { max(0, $0 - bytes) } } }

    /// Deletes a version's file. Best effort: the commit listed it as discarded, so the next start tries again.
    package func delete(_ id: DocumentID) {
        let isPostponed = keeping.withLock { keeping in
            if keeping.readers > 0 { keeping.postponed.append(id) }
            return keeping.readers > 0
        }
        guard !isPostponed else { return }
        // Freeing a large file is slow. It happens when the descriptor closes, after the mutex is released.
        while let file = try? slots.withLock({ _ -> Descriptor? in
            guard let file = try locate(id).map({ try Descriptor(path: $0) }) else { return nil }
            try Files.remove(file.name)
            return file
        }) {
            release((try? file.stamp().size + Self.overhead) ?? 0)
        }
    }

    /// Postpones deletions while `body` runs, so that a snapshot of the database finds all its files.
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

    /// Deletes the drafts of a change that was not committed. Best effort.
    package func deleteDrafts(_ ids: [DocumentID]) {
        for id in ids { try? Files.remove(draft(id)) }
        recount()
    }

    /// Deletes every draft, after creating a vault has failed.
    package func deleteDrafts() throws {
        defer { recount() }
        for name in try Files.names(in: path) where Self.isDraft(name) {
            try Files.remove("\(path)/\(name)")
        }
    }

    /// Makes the next ``usage(adding:)`` measure the folder again.
    func recount() { used.withLock { $0 = nil } }

    /// Lists versions as discarded, in the transaction that drops them. Files that are already gone leave the list.
    func discard(_ ids: [DocumentID], in table: DocumentTable) throws {
        guard !ids.isEmpty else { return }
        try table.setDiscarded((table.discarded() ?? []).filter { try locate($0) != nil } + ids)
    }

    /// Lists every file as discarded, in a new database that will replace the one that names them.
    package func discardAll(in table: DocumentTable) throws {
        try table.setDiscarded(Files.names(in: path).compactMap(DocumentID.init(fileName:)))
    }

    /// Cleans up after a crash. It runs when the database is opened, while nothing is being written.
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

        // A damaged database, or an older copy, cannot say which files are unneeded.
        guard isWhole, !storage.header.isOlderCopy else { return }
        for name in unnamed { try Files.remove("\(path)/\(name)") }
        let needed = Set(rows.map(\.id))
        // In a copied folder, a discarded version may be the only version of its document that has a file.
        let lacking = Set(try needed.filter { try locate($0) == nil }.map(\.slot))
        for id in discarded where !needed.contains(id) && !lacking.contains(id.slot) { delete(id) }
    }

    /// The files that no entry names and that no cleanup will delete.
    func strayFiles(from table: RecordTable) throws -> [String] {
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
