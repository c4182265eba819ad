// Maintenance that needs the vault's keys.
extension Storage {
    /// Runs at each unlock. It is best effort, since a full or read-only disk must not stop one.
    func maintainAfterUnlock(with keys: VaultKeys) -> (event: VaultEvent, notice: String)? {
        try? addMissingKeys(with: keys)
        let repaired = (try? repairIfCopied(with: keys)) ?? []
        expireHistory()
        expireAppItems()
        guard !repaired.isEmpty else { return nil }
        let names = repaired.prefix(10).map(\.text.quoted) + (repaired.count > 10 ? ["…"] : [])
        let notice =
            "This copy of the vault lacks the last file of \(repaired.count.counting("document")): "
            + "\(names.joined(separator: ", ")). Each now has the version that was copied. One that has none counts as "
            + "removed, and can be brought back if its file is."
        return (.copyRepaired(documents: repaired.count), notice)
    }

    /// A vault that was migrated from format 1 has no log keys or backup root before its first unlock.
    private func addMissingKeys(with keys: VaultKeys) throws {
        let records = Records(store.records, keys: keys)
        let root = try BackupRoot(in: records.table.notes, under: headerKey, generation: keys.generation)
        guard try root == nil || records.logKeys.isEmpty else { return }
        try store.commit(expecting: keys.generation.keyID, writing: nil, for: .bookkeeping) {
            try Records($0, keys: keys).renewLogAndBackupKeys(for: keys, headerKey: headerKey)
        }
    }

    /// Managed vaults are skipped, since a cache must hold exactly what its authority has.
    private func repairIfCopied(with keys: VaultKeys) throws -> [Name] {
        guard header.membership == nil, try !store.records.notes.isOriginalFile(at: store.path)
        else { return [] }
        var repaired: [Name] = []
        try store.commit(expecting: keys.generation.keyID, writing: nil, for: .bookkeeping) { table in
            // No former versions expire here, since their files may yet be put back.
            let retention = Retention(now: self.retention.now)
            repaired = try CopyRepair(records: Records(table, keys: keys, retention: retention), folder: documents)
                .repairAll()
            if !repaired.isEmpty { try table.lineage.forget() }
            if try table.lineage.current() == nil { try table.lineage.advance() }
            try table.notes.markAsOriginal(at: store.path)
        }
        return repaired
    }
}

extension Records {
    /// Stores the log's keys and the key for backups while locked, for a new vault or a rotation to `next`.
    func renewLogAndBackupKeys(for next: VaultKeys, headerKey: HeaderKey) throws {
        try logKeys.renew(in: table.notes, under: next)
        try BackupRoot(next.account).store(in: table.notes, under: headerKey, generation: next.generation)
    }
}
