/// A named sequence of bytes of any length, encrypted in a file of its own. It need not exist yet.
public struct Document: Sendable {
    /// One item of ``UnlockedVault/documents(startingWith:)``.
    public struct Entry: Equatable, Sendable {
        /// The document's name.
        public let name: String
        /// Its length in bytes.
        public let size: Int
    }

    package let vault: UnlockedVault
    package let name: Name

    /// Durably replaces the document with all that `body` appends. The old contents are kept as a former version.
    ///
    /// If `body` throws or the write fails, the old version stays. Other threads can use the vault meanwhile.
    public func write(_ body: (DocumentWriter) throws -> Void) throws { _ = try replace(body) }

    /// Like ``write(_:)``, and returns whether there was an earlier version.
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
        try upload.commit(removing: nil) { hasReplaced = try enter(writer) }
        return hasReplaced
    }

    private func enter(_ writer: DocumentWriter) throws -> Bool {
        let folder = vault.contents.documents
        var hasReplaced = false
        let discarded = try vault.contents.withStorage(under: vault.lease) { storage, keys in
            do {
                let discarded = try storage.commit(.storing, with: keys) { records in
                    hasReplaced = try writer.enter(in: records)
                    // A commit that fails may still have taken effect. The next start checks whether it did.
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

    /// Opens the current version. Throws `notFound` if there is none, and `damaged` if its file is the wrong one.
    public func open() throws -> DocumentReader {
        let current = { (records: Records) in try records.catalog.head(named: name) }
        do { return try openVersion(current) } catch let error as MortiseError
            where error.code == .damaged && vault.upstream == nil
        {
            let folder = vault.contents.documents
            guard try vault.reading({ try CopyRepair(records: $0, folder: folder).canRepair(name) }) else {
                throw error
            }
            try vault.commit { try CopyRepair(records: $0, folder: folder).repair(name) }
            vault.contents.report(.copyRepaired(documents: 1))
            return try openVersion(current)
        }
    }

    /// Opens the version whose head `find` returns.
    func openVersion(_ find: (Records) throws -> DocumentHead) throws -> DocumentReader {
        let opened = try vault.reading { try OpenedDocument(find($0), in: $0, from: vault.contents.documents) }
        do { return try DocumentReader(opened, in: vault) } catch { throw MortiseError(error) }
    }

    /// Removes the document, even if it is damaged. ``undo(previous:)`` brings it back.
    public func remove() throws {
        try vault.upstream?.removeDocument(name, in: vault) ?? vault.commit(.essential) { try $0.catalog.remove(name) }
    }
}

extension UnlockedVault {
    /// The document called `name`. Names follow the rules for records, but are a separate namespace.
    public func document(_ name: String) throws -> Document {
        Document(vault: self, name: try Name(name, as: "document's name"))
    }

    /// Reads every document in full, and returns an error that names the damaged ones. `check` can throw to cancel.
    package func documentDamage(outcome: String = "cannot be read", check: () throws -> Void) throws -> MortiseError? {
        var (sound, damage) = try reading { try $0.catalog.entries() }
        for (name, _) in sound {
            do {
                try Document(vault: self, name: name).open().forEachPart { _ in try check() }
            } catch let error as MortiseError where error.cause == .documentDamaged {
                damage.documents.append(name)
            } catch let error as MortiseError where error.cause == .noSuchDocument {
                // It was removed in the meantime.
            }
        }
        return damage.error(outcome)
    }

    /// The paths of files among the documents that belong to none.
    package func strayFiles() throws -> [String] {
        try contents.withStorage(under: lease) { storage, _ in
            try contents.documents.strayFiles(from: storage.store.records)
        }
    }
}
