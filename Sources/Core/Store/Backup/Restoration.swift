/// Fills a new vault from a backup. Its documents are drafts until the vault's database is in place.
final class Restoration: BackupSink {
    private let records: Records
    private let contents: VaultContents
    private let lease: Lease
    private var names = Set<Name>()
    private var writer: DocumentWriter?

    /// Returns what was restored.
    static func fill(
        _ records: Records, of contents: VaultContents, under lease: Lease, from backup: inout BackupContents
    )
        throws
        -> BackupSummary
    {
        let restoration = Restoration(records, of: contents, under: lease)
        let (summary, lineage) = try backup.read(into: restoration, check: lease.check)
        try records.table.lineage.inherit(lineage)
        return summary
    }

    private init(_ records: Records, of contents: VaultContents, under lease: Lease) {
        self.records = records
        self.contents = contents
        self.lease = lease
    }

    func add(_ record: PlainRecord, _ retirement: Retirement?) throws {
        try contents.growing(records.table) {
            if let retirement { return try addFormer(record, retirement) }
            // A name comes twice only if damage hid a record and a newer one took its name.
            try names.insert(record.storedName).inserted ? records.insert(record) : records.replace(record)
        }
    }

    func beginDocument(_ name: Name) throws {
        writer = try DocumentWriter(named: name, in: records, of: contents, under: lease)
    }

    func append(_ bytes: Secret) throws { try writer?.append(bytes) }

    func endDocument(_ retirement: Retirement?, isWhole: Bool) throws {
        guard let ended = writer.take(), isWhole else { return }
        try ended.finish()
        if let retirement {
            try keep(.document(ended.formerRow(in: records)), retirement)
        } else {
            try ended.enter(in: records)
        }
        ended.keepsDraft = true
    }

    private func addFormer(_ record: PlainRecord, _ retirement: Retirement) throws {
        var (row, values) = try records.cipher.seal(record, row: records.table.nextID())
        if values.isEmpty { values = RecordTable.noValues }
        row.checksum = Checksum.ofRecord(row.id, head: row.key, values: values)
        try records.table.writeValues(values, of: row.id)
        try keep(.record(row), retirement)
    }

    private func keep(_ version: HistoryTable.Version, _ retirement: Retirement) throws {
        try records.table.history.write(
            HistoryTable.Entry(version: version, time: retirement.time, ending: retirement.ending))
    }
}
