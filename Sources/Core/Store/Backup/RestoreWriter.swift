/// Fills a new vault from a backup. Its documents are drafts until the vault's database is in place.
final class RestoreWriter {
    private let records: Records
    private let contents: VaultContents
    private let lease: Lease
    private var names = Set<Name>()
    private var writer: DocumentWriter?

    /// Returns what was restored.
    static func fill(
        _ records: Records, of contents: VaultContents, under lease: Lease, from backup: inout BackupContents
    ) throws -> BackupSummary {
        let restoreWriter = RestoreWriter(records, of: contents, under: lease)
        let (summary, lineage) = try backup.read(into: restoreWriter, check: lease.check)
        try records.table.lineage.inherit(lineage)
        return summary
    }

    private init(_ records: Records, of contents: VaultContents, under lease: Lease) {
        self.records = records
        self.contents = contents
        self.lease = lease
    }

    func add(_ record: PlainRecord, _ versionEnd: VersionEnd?) throws {
        try contents.growing(records.table) {
            if let versionEnd { return try addFormer(record, versionEnd) }
            // A name appears twice only if damage hid a record and a newer one was stored under its name.
            try names.insert(record.storedName).inserted ? records.insert(record) : records.replace(record)
        }
    }

    func add(_ row: AppItemTable.Row, under cipher: AppItemCipher) throws {
        let moved = cipher.row(row, under: try AppItemCipher(under: records.cipher.keys.account.secret))
        try contents.growing(records.table) { try moved.map(records.table.appItems.write) }
    }

    func beginDocument(_ name: Name) throws {
        writer = try DocumentWriter(named: name, in: records, of: contents, under: lease)
    }

    func append(_ bytes: Secret) throws { try writer?.append(bytes) }

    func endDocument(_ versionEnd: VersionEnd?, isWhole: Bool) throws {
        guard let ended = writer.take(), isWhole else { return }
        try ended.finish()
        if let versionEnd {
            try keep(.document(ended.formerRow(in: records)), versionEnd)
        } else {
            try ended.enter(in: records)
        }
        ended.keepsDraft = true
    }

    private func addFormer(_ record: PlainRecord, _ versionEnd: VersionEnd) throws {
        var (row, values) = try records.cipher.seal(record, row: records.table.nextID())
        if values.isEmpty { values = RecordTable.noValues }
        row.checksum = Checksum.ofRecord(row.id, head: row.key, values: values)
        try records.table.writeValues(values, of: row.id)
        try keep(.record(row), versionEnd)
    }

    private func keep(_ version: HistoryTable.Version, _ versionEnd: VersionEnd) throws {
        try records.table.history.write(
            HistoryTable.Entry(version: version, time: versionEnd.time, ending: versionEnd.ending))
    }
}
