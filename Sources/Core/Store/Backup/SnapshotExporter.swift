/// Writes a snapshot's records and documents into a backup, still encrypted. It needs none of the vault's keys.
///
/// Anything that does not match its checksum is left out, and counted.
struct SnapshotExporter: ~Copyable {
    private let snapshot: Snapshot
    private let folder: DocumentFolder
    /// Takes each frame, encoded.
    private let output: (Secret) throws -> Void
    /// The frame of records that is being filled.
    private var batch = Self.newBatch()
    private(set) var summary = BackupSummary()
    private(set) var omissions = DamageReport()

    init(of snapshot: Snapshot, documents folder: DocumentFolder, to output: @escaping (Secret) throws -> Void) {
        self.snapshot = snapshot
        self.folder = folder
        self.output = output
    }

    /// Writes everything but the end frame. Former versions come first, the oldest first, as a restore needs them.
    mutating func writeContents() throws {
        var formerDocuments: [HistoryTable.Entry] = []
        try writeHistory { formerDocuments.append($0) }
        try writeRecords()
        summary.records = max(0, try summary.records - snapshot.records.keyCount())
        try flush()
        if snapshot.format > 1 { try writeAppItems() }
        for entry in formerDocuments {
            if let row = entry.document, try !write(row, VersionEnd(of: entry)) { omissions.formerVersions += 1 }
        }
        var rows: [DocumentTable.Row] = []
        let isWhole = try snapshot.records.documents.forEachRow { rows.append($0) }
        for row in rows.reversed() {
            if try write(row, nil) { summary.documents += 1 } else { omissions.unnamedDocuments += 1 }
        }
        // Both the table and its index list every row, so rows can go unseen only if both are damaged.
        if !isWhole, try snapshot.records.documents.ids() == nil {
            omissions.unnamedDocuments = max(1, omissions.unnamedDocuments)
        }
    }

    private mutating func writeAppItems() throws {
        var damaged = 0
        let isWhole = try snapshot.records.appItems.forEachRow { [output] row in
            // A former version that is damaged does not make every later backup partial.
            if row.isIntact { try output(BackupFrame.appItem(row).encoded) } else if row.id > 0 { damaged += 1 }
        }
        omissions.appItems = isWhole ? damaged : damaged + 1
    }

    private mutating func writeHistory(passingOn document: (HistoryTable.Entry) -> Void) throws {
        let history = snapshot.records.history
        var visited = 0
        let isWhole = try history.forEachEntry { entry in
            visited += 1
            guard entry.ending != .lingering else { return }
            guard let row = entry.record else { return document(entry) }
            if try !write(row, VersionEnd(of: entry)) { omissions.formerVersions += 1 }
        }
        omissions.formerVersions += max(isWhole ? 0 : 1, try (history.count() ?? 0) - visited)
    }

    private mutating func writeRecords() throws {
        let table = snapshot.records
        var written: [Int64] = []
        let isWhole = try snapshot.format > 1 && Database.unlessMalformed { try scanRecords(noting: &written) } == true
        let indexed = try table.count()
        guard !isWhole || written.count != indexed else { return }
        // Something is damaged, or a page counts too few rows. Looking each record up is far slower, but finds more.
        let done = Set(written)
        try table.forEachRow { row in
            guard !done.contains(row.id) else { return }
            if try write(row, nil) { summary.records += 1 } else { omissions.unnamedRecords += 1 }
        }
        omissions.unnamedRecords = max(omissions.unnamedRecords, (indexed ?? 0) - summary.records)
    }

    /// Merges the two tables in ID order, and writes each record that matches its checksum. Returns false if any did not.
    private mutating func scanRecords(noting written: inout [Int64]) throws -> Bool {
        let heads = try snapshot.records.headCursor()
        let values = try snapshot.records.valueCursor()
        var value = try values.next()
        var isWhole = true
        while let row = try heads.next() {
            let id = row.integer(0)
            let head = row.borrowedBlob(1)
            let start = startRecord()
            var checksum = Checksum.chain(head, after: id)
            var isSound = false
            defer { if !isSound { batch.truncate(to: start) } }
            SealedRecord.writeStart(id: id, versionEnd: nil, head: head, to: &batch)
            // The values of former versions are interleaved with these, and are skipped.
            while let part = value, case let owner = PartID.record(of: part.integer(0)), owner <= id {
                if owner == id {
                    let bytes = part.borrowedBlob(1)
                    checksum = Checksum.chain(bytes, after: checksum)
                    SealedRecord.write(value: bytes, to: &batch)
                }
                value = try values.next()
            }
            isSound = checksum == row.integer(2)
            isWhole = isWhole && isSound
            guard isSound else { continue }
            SealedRecord.writeEnd(to: &batch)
            written.append(id)
            summary.records += 1
            if batch.count >= BackupFormat.batchBytes { try flush() }
        }
        return isWhole
    }

    /// Writes one record. Returns false if it is damaged.
    private mutating func write(_ row: RecordTable.Row, _ versionEnd: VersionEnd?) throws -> Bool {
        // A former version with no checksum was already damaged when it was replaced, so it is skipped silently.
        guard versionEnd == nil || row.checksum != nil else { return true }
        guard !row.key.isEmpty, row.retired.isEmpty,
            let values = try Database.unlessMalformed({ [snapshot] in try snapshot.records.values(of: row.id) }),
            row.checksum == nil || row.checksum == Checksum.ofRecord(row.id, head: row.key, values: values)
        else { return false }
        _ = startRecord()
        SealedRecord(id: row.id, versionEnd: versionEnd, head: row.key, values: values).write(to: &batch)
        if batch.count >= BackupFormat.batchBytes { try flush() }
        return true
    }

    /// Writes one document. Returns false if it is damaged, which may be found only after part of it is written.
    private mutating func write(_ row: DocumentTable.Row, _ versionEnd: VersionEnd?) throws -> Bool {
        guard versionEnd == nil || row.checksum != nil else { return true }
        guard !row.key.isEmpty, row.retired.isEmpty, let file = try folder.open(row.id),
            let start = try? file.read(upTo: Cobblestone.headerBytes).withExposedBytes({ Array($0) })
        else { return false }
        try write(.sealedDocument(row.id, versionEnd, head: row.key, start: start))
        let checksum = Checksum()
        start.withUnsafeBytes(checksum.add)
        let isRead = try file.forEachBlock(of: BackupFormat.batchBytes, from: start.count) { block in
            checksum.add(block)
            try write(.part(Secret(copying: block)))
        }
        let isWhole = isRead && (row.checksum == nil || row.fileChecksum == checksum.value)
        try write(.documentEnd(isWhole: isWhole))
        return isWhole
    }

    /// Returns where the record starts in the frame.
    private mutating func startRecord() -> Int {
        if batch.count == 0 { batch.u8(BackupFrame.sealedRecordsCode) }
        return batch.count
    }

    private mutating func flush() throws {
        guard batch.count > 0 else { return }
        try output(batch.written)
        batch = Self.newBatch()
    }

    /// Has spare room for a typical record, which is what takes a batch over its limit.
    private static func newBatch() -> ByteWriter { ByteWriter(capacity: BackupFormat.batchBytes + 4096) }

    private func write(_ frame: BackupFrame) throws { try output(frame.encoded) }
}
