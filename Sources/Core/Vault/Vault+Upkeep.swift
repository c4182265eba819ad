// What the store needs done whenever the vault has its keys.
extension Vault {
    /// Runs at each unlock. It is best effort, since a full or read-only disk must not stop one.
    ///
    /// Returns what the person should be told.
    func keepUp(_ storage: Storage, with keys: VaultKeys) -> String? {
        try? addMissingKeys(to: storage, with: keys)
        let repaired = (try? repairIfCopied(storage, with: keys)) ?? []
        expireHistory(in: storage)
        guard !repaired.isEmpty else { return nil }
        report(.copyRepaired(documents: repaired.count))
        let names = repaired.prefix(10).map(\.text.quoted) + (repaired.count > 10 ? ["…"] : [])
        return "This copy of the vault lacks the last file of \(repaired.count.counting("document")): "
            + "\(names.joined(separator: ", ")). Each now has the version that was copied. One that has none counts as "
            + "removed, and can be brought back if its file is."
    }

    /// A vault that comes from format 1 has none until now.
    private func addMissingKeys(to storage: Storage, with keys: VaultKeys) throws {
        let records = Records(storage.store.records, keys: keys)
        let root = try BackupRoot(in: records.table.notes, under: storage.headerKey, generation: keys.generation)
        guard try root == nil || records.logKeys.isEmpty else { return }
        try storage.store.commit(expecting: keys.generation.keyID, writing: nil, for: .bookkeeping) {
            try Records($0, keys: keys).renewSideKeys(for: keys, headerKey: storage.headerKey)
        }
    }

    /// A managed vault is a cache, which must hold just what its authority has.
    private func repairIfCopied(_ storage: Storage, with keys: VaultKeys) throws -> [Name] {
        guard storage.header.membership == nil, try !storage.store.records.notes.areInOriginal(at: storage.store.path)
        else { return [] }
        var repaired: [Name] = []
        try storage.store.commit(expecting: keys.generation.keyID, writing: nil, for: .bookkeeping) { table in
            // Nothing is trimmed, since the files of these versions may yet be put back.
            let retention = Retention(now: Retention(storage.header.policy, clock: clock).now)
            repaired = try CopyRepair(records: Records(table, keys: keys, retention: retention), folder: documents)
                .repairAll()
            if !repaired.isEmpty { try table.lineage.forget() }
            if try table.lineage.current() == nil { try table.lineage.advance() }
            try table.notes.markAsOriginal(at: storage.store.path)
        }
        return repaired
    }
}

extension Records {
    /// Stores the keys that serve the log and locked backups, for a new vault or a rotation to `next`.
    func renewSideKeys(for next: VaultKeys, headerKey: HeaderKey) throws {
        try logKeys.renew(in: table.notes, under: next)
        try BackupRoot(next.account).store(in: table.notes, under: headerKey, generation: next.generation)
    }
}
