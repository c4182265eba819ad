/// Makes the documents' entries match their files, in a vault folder that was copied during writes.
///
/// A backup tool reads the database and the documents at different moments, so it may have copied an earlier or later
/// version than the database names. The version that it copied becomes the current one.
struct CopyRepair {
    private typealias Version = (head: DocumentHead, checksum: Int64?)

    let records: Records
    let folder: DocumentFolder

    private var catalog: DocumentCatalog { records.catalog }

    /// Repairs every document, within a transaction, and returns the names of those that needed it.
    func repairAll() throws -> [Name] {
        var repaired: [Name] = []
        var hasSeenFile = false
        // The newest document comes first.
        try records.table.documents.forEachRow { row in
            guard let head = catalog.head(in: row), try !hasWholeFile(head) else { return hasSeenFile = true }
            if let (version, checksum) = try versionInSlot(of: head) ?? newestFormerVersion(of: head) {
                try catalog.set(version, checksum: checksum)
                hasSeenFile = true
            } else if try !hasSeenFile && !head.id.salt.isEmpty && folder.occupant(ofSlot: head.id.slot) == nil {
                // The document was created after the tool listed the folder. Its key stays in the history.
                try catalog.remove(head.name)
            } else {
                return
            }
            repaired.append(head.name)
        }
        try records.table.history.forEachEntry { entry in
            guard var row = entry.document, row.checksum != nil else { return }
            guard let head = catalog.head(in: row), try !hasWholeFile(head) else { return }
            // The copy lacks this version's file, which does not count as damage.
            row.checksum = nil
            try records.history.write(entry, as: .document(row))
        }
        return repaired.sorted()
    }

    /// Whether ``repair(_:)`` would change this document.
    func canRepair(_ name: Name) throws -> Bool { try replacement(for: name) != nil }

    /// Repairs one document if its slot holds another version. A missing file alone does not show that this is a copy.
    func repair(_ name: Name) throws {
        if let (version, checksum) = try replacement(for: name) { try catalog.set(version, checksum: checksum) }
    }

    private func replacement(for name: Name) throws -> Version? {
        let head = try catalog.head(named: name)
        guard try !hasWholeFile(head), let version = try versionInSlot(of: head) else { return nil }
        // In a folder that is not known to be a copy, a version under both its names was put in the slot by hand.
        return try folder.locate(version.head.id)?.hasSuffix("/" + head.id.slot.hex) == true ? version : nil
    }

    private func hasWholeFile(_ head: DocumentHead) throws -> Bool {
        guard let file = try folder.locate(head.id) else { return false }
        // Only a draft can have been copied half written. Any other file of the wrong length is damaged.
        return try !DocumentFolder.isDraft(file) || Files.size(of: file) == Cobblestone.sealedSize(of: head.size)
    }

    /// Versions in one slot share a key, so a version that the database does not know can be read too.
    private func versionInSlot(of head: DocumentHead) throws -> Version? {
        guard let id = try folder.occupant(ofSlot: head.id.slot), let path = try folder.locate(id),
            let size = Cobblestone.size(ofSealed: try Files.size(of: path) ?? 0)
        else { return nil }
        var version = head
        version.id = id
        version.size = size
        let context = head.context(inVault: records.cipher.keys.generation.vaultID)
        guard try Cobblestone.isWhole(Descriptor(path: path), size: size, key: head.key, context: context) else {
            return nil
        }
        return (version, Checksum.ofFile(path))
    }

    /// For a slot that the tool never listed: the first write after a rotation takes a new slot, and a purge can empty one.
    private func newestFormerVersion(of head: DocumentHead) throws -> Version? {
        guard try folder.isUncopied(slot: head.id.slot) else { return nil }
        let versions = try catalog.formerVersions(of: head.name).prefix { $0.ending != .displaced }
        for row in try (versions + catalog.lingeringVersions(of: head.name)).compactMap(\.document) {
            guard let former = catalog.head(in: row) else { continue }
            if let version = try hasWholeFile(former) ? (former, row.fileChecksum) : versionInSlot(of: former) {
                return version
            }
        }
        return nil
    }
}
