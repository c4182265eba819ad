/// A backup of either format, opened with its account key.
struct BackupContents {
    /// A document whose parts are being read.
    private struct IncomingDocument {
        var versionEnd: VersionEnd?
        /// Nil in format 1, whose parts have no encryption but the frame's.
        var cipher: Cobblestone?
        var sealedSize = 0
        var position = Cobblestone.headerBytes
        var isAuthentic = true
    }

    let policy: Policy
    /// Where the vault's device key was kept, so that a restore does not move it off a TPM without consent.
    let protection: DeviceProtection
    private var reader: BackupFormat.Reader
    private let key: BackupKey
    private let keys: VaultKeys
    private var incoming: IncomingDocument?
    private var summary = BackupSummary()
    private var omissions = DamageReport()

    init(_ reader: BackupFormat.Reader, account: AccountKey) throws {
        self.reader = reader
        key = try reader.key(under: account)
        if let former = reader.protection {
            guard let opened = try? Keyring.open(reader.rescue.payload, with: account, in: reader.rescue.generation),
                opened.keyring.policy.managed == nil
            else { throw BackupFormat.damaged }
            policy = opened.keyring.policy
            protection = former
            keys = opened.keys
        } else {
            guard case .policy(let saved, let former) = try self.reader.next(with: key) else {
                throw BackupFormat.damaged
            }
            policy = saved
            protection = former
            keys = try VaultKeys(reader.rescue.generation, account: account, index: IndexKey())
        }
    }

    /// Reads the factors of a vault that is moving here from another agent.
    mutating func readFactors() throws -> [NewEnrollment] {
        guard case .factors(let factors) = try reader.next(with: key) else { throw BackupFormat.damaged }
        return factors
    }

    /// Reads the rest of the backup into `sink`, or only checks it if that is nil.
    ///
    /// The summary's damage is whatever fails to decrypt although its checksum matched when the backup was written.
    mutating func read(into sink: RestoreWriter?, check: () throws -> Void) throws -> (
        summary: BackupSummary, lineage: [ContentState]
    ) {
        while true {
            try check()
            switch (try reader.next(with: key), incoming) {
            case (.record(let record), nil):
                summary.records += 1
                try sink?.add(record, nil)
            case (.sealedRecords(let records), nil): for record in records { try read(record, into: sink) }
            case (.appItem(let row), nil): try read(row, into: sink)
            case (.document(let name), nil):
                incoming = IncomingDocument()
                try sink?.beginDocument(name)
            case (.sealedDocument(let id, let versionEnd, let head, let start), nil):
                try beginDocument(id, versionEnd, head: head, start: start, in: sink)
            case (.part(let bytes), let document?): try read(bytes, of: document, into: sink)
            case (.documentEnd(let isWhole), let document?): try end(document, isWhole: isWhole, in: sink)
            case (.end(let lineage), nil):
                summary.damage = omissions.error("cannot be restored").map {
                    MortiseError(.damaged, "In this backup, \($0.message)", remedy: .advice("Try an earlier backup."))
                }
                return (summary, summary.damage == nil ? lineage : [])
            default: throw BackupFormat.damaged
            }
        }
    }

    private mutating func read(_ record: SealedRecord, into sink: RestoreWriter?) throws {
        let cipher = RecordCipher(keys: keys)
        guard let head = cipher.head(in: RecordTable.Row(id: record.id, tag: [], name: [], key: record.head)),
            let fields = cipher.open(record.values, of: head, row: record.id)
        else { return record.versionEnd == nil ? (omissions.unnamedRecords += 1) : (omissions.formerVersions += 1) }
        if record.versionEnd == nil, !head.name.isOfKey { summary.records += 1 }
        // Validated even with no sink, so that verifying a backup refuses what restoring it would.
        let restored = try PlainRecord(restoring: head.name, fields: fields)
        try sink?.add(restored, record.versionEnd)
    }

    private mutating func read(_ row: AppItemTable.Row, into sink: RestoreWriter?) throws {
        let cipher = try AppItemCipher(under: keys.account.secret)
        guard cipher.item(in: row) != nil else { return omissions.appItems += 1 }
        try sink?.add(row, under: cipher)
    }

    private mutating func beginDocument(
        _ id: DocumentID, _ versionEnd: VersionEnd?, head: [UInt8], start: [UInt8], in sink: RestoreWriter?
    ) throws {
        guard let head = DocumentHead(opening: head, of: id, with: keys), start.starts(with: id.salt),
            let cipher = try Cobblestone(
                decryptingUnder: head.key, context: head.context(inVault: keys.generation.vaultID), header: start)
        else { return incoming = IncomingDocument(versionEnd: versionEnd, isAuthentic: false) }
        incoming = IncomingDocument(
            versionEnd: versionEnd, cipher: cipher, sealedSize: Cobblestone.sealedSize(of: head.size))
        let name = try head.name.checkedForRestoring()
        try sink?.beginDocument(name)
    }

    private mutating func read(_ part: Secret, of document: IncomingDocument, into sink: RestoreWriter?) throws {
        guard document.isAuthentic else { return }
        guard let cipher = document.cipher else { return try sink?.append(part) ?? () }
        var sealed = part.withExposedBytes { Array($0) }
        let (chunk, offset) = (document.position - Cobblestone.headerBytes)
            .quotientAndRemainder(dividingBy: Cobblestone.sealedChunkBytes)
        guard offset == 0, let plaintext = try cipher.open(&sealed, from: chunk) else {
            incoming?.isAuthentic = false
            return
        }
        incoming?.position += sealed.count
        try sink?.append(plaintext)
    }

    /// `isWhole` is what the backup's writer found. If it is false, the writer has already reported the damage.
    private mutating func end(_ document: IncomingDocument, isWhole: Bool, in sink: RestoreWriter?) throws {
        incoming = nil
        let isAuthentic = document.isAuthentic && (document.cipher == nil || document.position == document.sealedSize)
        try sink?.endDocument(document.versionEnd, isWhole: isWhole && isAuthentic)
        switch (isAuthentic, document.versionEnd) {
        case _ where !isWhole, (true, .some): break
        case (true, nil): summary.documents += 1
        case (false, nil): omissions.unnamedDocuments += 1
        case (false, .some): omissions.formerVersions += 1
        }
    }
}
