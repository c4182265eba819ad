/// A named sequence of bytes of any length, encrypted in a file of its own. It need not exist yet.
public struct Document: Sendable {
    /// A line of ``UnlockedVault/documents(startingWith:)``.
    public struct Entry: Equatable, Sendable {
        /// The document's name.
        public let name: String
        /// Its length in bytes.
        public let size: Int
    }

    package let vault: UnlockedVault
    package let name: Name

    /// Stores all that `body` appends, durably, in place of what the document held, which is kept as a former version.
    ///
    /// Unless `body` returns and the whole reaches the disk, the old version stays. The vault is free meanwhile.
    public func write(_ body: (DocumentWriter) throws -> Void) throws { _ = try replace(body) }

    /// The same, and returns whether there was an earlier version.
    package func replace(_ body: (DocumentWriter) throws -> Void) throws -> Bool {
        let writer = try vault.contents.withStorage(under: vault.lease) { storage, keys in
            try DocumentWriter(
                named: name, in: Records(storage.store.records, keys: keys), of: vault.contents, under: vault.lease)
        }
        let upload = try vault.upstream?.beginUpload(of: name, in: vault)
        writer.copy = upload?.append
        try body(writer)
        try writer.finish()
        guard let upload else { return try enter(writer) }
        var hasReplaced = false
        try upload.commit { hasReplaced = try enter(writer) }
        return hasReplaced
    }

    private func enter(_ writer: DocumentWriter) throws -> Bool {
        let folder = vault.contents.documents
        var hasReplaced = false
        let discarded = try vault.contents.withStorage(under: vault.lease) { storage, keys in
            do {
                let discarded = try storage.commit(.storing, with: keys) { records in
                    hasReplaced = try writer.enter(in: records)
                    // A commit that fails may yet have taken effect. The next start sees whether it did.
                    writer.keepsDraft = true
                }
                try folder.install([writer.id])
                return discarded
            } catch let error as MortiseError where error.cause == .diskFull {
                writer.keepsDraft = false
                throw error
            }
        }
        discarded.forEach(folder.delete)
        return hasReplaced
    }

    /// Opens the present version. Throws `notFound` if there is none, and `damaged` if its file is not its own.
    public func open() throws -> DocumentReader {
        do { return try openAsEntered() } catch let error as MortiseError
            where error.code == .damaged && vault.upstream == nil
        {
            let folder = vault.contents.documents
            guard try vault.reading({ try CopyRepair(records: $0, folder: folder).canRepair(name) }) else {
                throw error
            }
            try vault.commit { try CopyRepair(records: $0, folder: folder).repair(name) }
            vault.contents.report(.copyRepaired(documents: 1))
            return try openAsEntered()
        }
    }

    private func openAsEntered() throws -> DocumentReader {
        let opened = try vault.reading {
            try OpenedDocument($0.catalog.head(named: name), in: $0, from: vault.contents.documents)
        }
        do { return try DocumentReader(opened, in: vault) } catch { throw MortiseError(error) }
    }

    /// Removes the document, even if it is damaged. ``undo(previous:)`` brings it back.
    public func remove() throws {
        try vault.upstream?.removeDocument(name, in: vault) ?? vault.commit(.essential) { try $0.catalog.remove(name) }
    }
}

extension UnlockedVault {
    /// The document called `name`. Documents are named as records are, but apart from them.
    public func document(_ name: String) throws -> Document {
        Document(vault: self, name: try Name(name, as: "document's name"))
    }

    /// The documents whose names start with `prefix`, in the order of those. Throws `damaged` if any entry is.
    public func documents(startingWith prefix: String = "") throws -> [Document.Entry] {
        let (entries, damage) = try documentListing(startingWith: prefix)
        if let damage { throw damage }
        return entries
    }

    /// The same, with the entries that can be read even when others cannot.
    package func documentListing(startingWith prefix: String) throws -> ([Document.Entry], damage: MortiseError?) {
        let prefix = Name(normalizing: prefix).bytes
        let (sound, damage) = try reading { try $0.catalog.entries() }
        let entries = sound.filter { $0.name.bytes.starts(with: prefix) }
        return (entries.map { Document.Entry(name: $0.name.text, size: $0.size) }, damage.error("cannot be listed"))
    }

    /// Reads every document through, and returns an error that names the damaged ones. `check` can abandon the work.
    package func documentDamage(outcome: String = "cannot be read", check: () throws -> Void) throws -> MortiseError? {
        try forEachDocument(outcome: outcome) { _, reader in try reader.forEachPart { _ in try check() } }
    }

    /// The paths of files among the documents that belong to none.
    package func strayFiles() throws -> [String] {
        try contents.withStorage(under: lease) { storage, _ in
            try contents.documents.strays(from: storage.store.records)
        }
    }

    /// Calls `action` the moment that this stops being unlocked, whatever the cause, while the result is kept.
    ///
    /// It must wait for nothing, and must not call the vault.
    public func onLock(_ action: @escaping @Sendable () -> Void) -> LockWatch { lease.watch(action) }

    /// Visits every document in order, and returns an error that names those that turn out to be damaged.
    func forEachDocument(outcome: String, _ visit: (Name, DocumentReader) throws -> Void) throws -> MortiseError? {
        var (sound, damage) = try reading { try $0.catalog.entries() }
        for (name, _) in sound {
            do { try visit(name, Document(vault: self, name: name).open()) } catch let error as MortiseError {
                // One that is not found was removed in the meantime.
                guard error.remedy == .mendDocuments || error.remedy == .listDocuments else { throw error }
                if error.code == .damaged { damage.documents.append(name) }
            }
        }
        return damage.error(outcome)
    }
}

extension VaultContents {
    /// It needs no key.
    package func documentCount() throws -> Int { try withStorage { try $0.store.records.documents.count() } }

    /// Counts a step of a stream as use, so that only a stalled one lets the vault fall idle. It takes no database.
    func noteUse(of lease: Lease) throws {
        lockState.lockIfIdle()
        try lease.check()
        try lockState.use(lease)
    }
}

extension Records {
    /// The documents of the same visit to the database.
    package var catalog: Catalog { Catalog(table: table.documents, keys: cipher.keys, history: history) }
}
