/// Writes a snapshot's records and documents into a backup, as they are stored. It holds no key of the vault.
///
/// What does not match its checksum is left out, and counted.
struct BackupDump: ~Copyable {
    /// How many versions were left out, by their sort.
    struct Omissions {
        var records = 0
        var documents = 0
        var formerVersions = 0
    }

    private let snapshot: Snapshot
    private let folder: DocumentFolder
    /// Takes each frame, encoded.
    private let output: (Secret) throws -> Void
    /// The frame of records that is being filled.
    private var batch = Self.newBatch()
    private(set) var summary = BackupSummary()
    private(set) var omissions = Omissions()

    init(of snapshot: Snapshot, documents folder: DocumentFolder, to output: @escaping (Secret) throws -> Void) {
        self.snapshot = snapshot
        self.folder = folder
        self.output = output
    }

    /// Writes all but the end. Former versions come first, the oldest first, which is the order to restore them in.
    mutating func writeContents() throws {
        var formerDocuments: [HistoryTable.Entry] = []
        try writeHistory { formerDocuments.append($0) }
        try writeRecords()
        try flush()
        for entry in formerDocuments {
            if let row = entry.document, try !write(row, Retirement(of: entry)) { omissions.formerVersions += 1 }
        }
        var rows: [DocumentTable.Row] = []
        let isWhole = try snapshot.records.documents.forEachRow { rows.append($0) }
        for row in rows.reversed() {
            if try write(row, nil) { summary.documents += 1 } else { omissions.documents += 1 }
        }
        // Which rows there are shows in either tree, so only with both damaged can some go unseen.
        if !isWhole, try Database.unlessMalformed(snapshot.records.documents.countRows) == nil {
            omissions.documents = max(1, omissions.documents)
        }
    }

    private mutating func writeHistory(passingOn document: (HistoryTable.Entry) -> Void) throws {
        let history = snapshot.records.history
        var visited = 0
        let isWhole = try history.forEachEntry { entry in
            visited += 1
            guard entry.ending != .lingering else { return }
            guard let row = entry.record else { return document(entry) }
            if try !write(row, Retirement(of: entry)) { omissions.formerVersions += 1 }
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
            if try write(row, nil) { summary.records += 1 } else { omissions.records += 1 }
        }
        omissions.records = max(omissions.records, (indexed ?? 0) - summary.records)
    }

    /// Reads the records and their values side by side, and writes each that matches its checksum. False if one did not.
    private mutating func scanRecords(noting written: inout [Int64]) throws -> Bool {
        let heads = try snapshot.records.headCursor()
        let values = try snapshot.records.valueCursor()
        var value = try values.next()
        var isWhole = true
        while let row = try heads.next() {
            let id = row.integer(0)
            let head = row.bytes(1)
            let start = startRecord()
            var checksum = Checksum.chain(head, after: id)
            var isSound = false
            defer { if !isSound { batch.truncate(to: start) } }
            SealedRecord.writeStart(id: id, retirement: nil, head: head, to: &batch)
            // The values of former versions lie in between.
            while let part = value, case let owner = PartID.record(of: part.integer(0)), owner <= id {
                if owner == id {
                    let bytes = part.bytes(1)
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

    /// False if the record is damaged.
    private mutating func write(_ row: RecordTable.Row, _ retirement: Retirement?) throws -> Bool {
        // A former version with no checksum was damaged when it was replaced, and the person has dealt with that.
        guard retirement == nil || row.checksum != nil else { return true }
        guard !row.key.isEmpty, row.retired.isEmpty,
            let values = try Database.unlessMalformed({ [snapshot] in try snapshot.records.values(of: row.id) }),
            row.checksum == nil || row.checksum == Checksum.ofRecord(row.id, head: row.key, values: values)
        else { return false }
        _ = startRecord()
        SealedRecord(id: row.id, retirement: retirement, head: row.key, values: values).write(to: &batch)
        if batch.count >= BackupFormat.batchBytes { try flush() }
        return true
    }

    /// False if the document is damaged. That may show only once its start has been written.
    private mutating func write(_ row: DocumentTable.Row, _ retirement: Retirement?) throws -> Bool {
        guard retirement == nil || row.checksum != nil else { return true }
        guard !row.key.isEmpty, row.retired.isEmpty, let file = try folder.open(row.id),
            let start = try? file.read(upTo: Cobblestone.headerBytes).withExposedBytes({ Array($0) })
        else { return false }
        try write(.sealedDocument(row.id, retirement, head: row.key, start: start))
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

    /// With room for the usual record that ends it.
    private static func newBatch() -> ByteWriter { ByteWriter(capacity: BackupFormat.batchBytes + 4096) }

    private func write(_ frame: BackupFrame) throws { try output(frame.encoded) }
}

extension BackupDump.Omissions {
    /// Nil if nothing was left out. `outcome` completes "… damaged and …".
    func error(_ outcome: String) -> MortiseError? {
        let current = MortiseError(
            joining: MortiseError(damagedRecords: [], andUnnamed: records, outcome),
            MortiseError(damaged: "document", [], andUnnamed: documents, outcome, remedy: .mendDocuments))
        return MortiseError(joining: current, formerError(outcome))
    }

    func formerError(_ outcome: String) -> MortiseError? {
        MortiseError(damagedFormerVersions: formerVersions, outcome)
    }
}
