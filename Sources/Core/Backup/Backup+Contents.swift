// The records and documents of a backup, which are also those of a vault on its way to another agent.
extension BackupFormat.Writer {
    /// Writes every sound record and document, and returns an error that names the rest, if there are any.
    mutating func writeContents(of vault: UnlockedVault, outcome: String, to write: ([UInt8]) throws -> Void) throws
        -> MortiseError?
    {
        let records = try vault.forEachRecord(outcome: outcome) { try write(seal(.record($0))) }
        let documents = try vault.forEachDocument(outcome: outcome) { name, reader in
            try write(seal(.document(name)))
            do { try reader.forEachPart { try write(seal(.part($0))) } } catch let error as MortiseError
                where error.remedy == .mendDocuments
            {
                // Damage shows only on the way, when the start has been written already.
                try write(seal(.documentEnd(isWhole: false)))
                throw error
            }
            try write(seal(.documentEnd(isWhole: true)))
        }
        return MortiseError(joining: records, documents)
    }
}

/// Fills a new vault from a backup. Its documents are drafts until the vault's database is in place.
struct Restoration {
    private let vault: Vault
    private let lease: Lease

    init(into vault: Vault, for lease: Lease) { (self.vault, self.lease) = (vault, lease) }

    /// Reads all the rest of the backup, which must be records and documents, and then the end.
    func fill(_ records: Records, from reader: inout BackupFormat.Reader, with key: BackupKey) throws {
        var (writer, names): (DocumentWriter?, Set<Name>) = (nil, [])
        while true {
            try lease.check()
            switch (try reader.next(with: key), writer) {
            case (.record(let record), nil):
                guard names.insert(record.storedName).inserted else { throw BackupFormat.damaged }
                try vault.growing(records.table) { try records.insert(record) }
            case (.document(let name), nil):
                writer = try DocumentWriter(named: name, in: records, of: vault, under: lease)
            case (.part(let bytes), let writer?): try writer.append(bytes)
            case (.documentEnd(let isWhole), let ended?):
                writer = nil
                guard isWhole else { continue }
                try ended.finish()
                guard try ended.enter(in: records) == nil else { throw BackupFormat.damaged }
                ended.keepsDraft = true
            case (.end, nil): return
            default: throw BackupFormat.damaged
            }
        }
    }
}
