/// What a backup's records and documents are read into.
protocol BackupSink {
    func add(_ record: PlainRecord, _ retirement: Retirement?) throws
    func beginDocument(_ name: Name) throws
    func append(_ bytes: Secret) throws
    /// A document that is not whole is to be left out.
    func endDocument(_ retirement: Retirement?, isWhole: Bool) throws
}

/// A backup of either format, opened with its account key.
struct BackupContents {
    /// A document whose parts are being read.
    private struct Incoming {
        var retirement: Retirement?
        /// Nil in format 1, whose parts are in the clear.
        var cipher: Cobblestone?
        var sealedSize = 0
        var position = Cobblestone.headerBytes
        var isAuthentic = true
    }

    let policy: Policy
    /// What kept the vault's device key, so that a vault does not leave a TPM unasked.
    let protection: DeviceProtection
    private var reader: BackupFormat.Reader
    private let key: BackupKey
    private let keys: VaultKeys
    private var incoming: Incoming?
    private var summary = BackupSummary()
    private var omissions = BackupDump.Omissions()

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

    /// The factors with which a vault comes from another agent.
    mutating func readFactors() throws -> [NewEnrollment] {
        guard case .factors(let factors) = try reader.next(with: key) else { throw BackupFormat.damaged }
        return factors
    }

    /// Reads all the rest. The summary's damage is what does not decrypt, though the vault took it for sound.
    mutating func read(into sink: some BackupSink, check: () throws -> Void) throws -> (
        summary: BackupSummary, lineage: [ContentState]
    ) {
        while true {
            try check()
            switch (try reader.next(with: key), incoming) {
            case (.record(let record), nil):
                summary.records += 1
                try sink.add(record, nil)
            case (.sealedRecords(let records), nil): for record in records { try read(record, into: sink) }
            case (.document(let name), nil):
                incoming = Incoming()
                try sink.beginDocument(name)
            case (.sealedDocument(let id, let retirement, let head, let start), nil):
                try beginDocument(id, retirement, head: head, start: start, in: sink)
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

    private mutating func read(_ record: SealedRecord, into sink: some BackupSink) throws {
        let cipher = RecordCipher(keys: keys)
        guard let head = cipher.head(in: RecordTable.Row(id: record.id, tag: [], name: [], key: record.head)),
            let fields = cipher.open(record.values, of: head, row: record.id)
        else { return record.retirement == nil ? (omissions.records += 1) : (omissions.formerVersions += 1) }
        if record.retirement == nil { summary.records += 1 }
        try sink.add(PlainRecord(restoring: head.name, fields: fields), record.retirement)
    }

    private mutating func beginDocument(
        _ id: DocumentID, _ retirement: Retirement?, head: [UInt8], start: [UInt8], in sink: some BackupSink
    ) throws {
        guard let head = DocumentHead(opening: head, of: id, with: keys), start.starts(with: id.salt),
            let cipher = try Cobblestone(
                decryptingUnder: head.key, context: head.context(inVault: keys.generation.vaultID), header: start)
        else { return incoming = Incoming(retirement: retirement, isAuthentic: false) }
        incoming = Incoming(retirement: retirement, cipher: cipher, sealedSize: Cobblestone.sealedSize(of: head.size))
        try sink.beginDocument(head.name.checkedForRestoring())
    }

    private mutating func read(_ part: Secret, of document: Incoming, into sink: some BackupSink) throws {
        guard document.isAuthentic else { return }
        guard let cipher = document.cipher else { return try sink.append(part) }
        var sealed = part.withExposedBytes { Array($0) }
        let (chunk, offset) = (document.position - Cobblestone.headerBytes)
            .quotientAndRemainder(dividingBy: Cobblestone.sealedChunkBytes)
        guard offset == 0, let plaintext = try cipher.open(&sealed, from: chunk) else {
            incoming?.isAuthentic = false
            return
        }
        incoming?.position += sealed.count
        try sink.append(plaintext)
    }

    /// `isWhole` is what the backup's writer found. If that is false, it has reported the damage already.
    private mutating func end(_ document: Incoming, isWhole: Bool, in sink: some BackupSink) throws {
        incoming = nil
        let isAuthentic = document.isAuthentic && (document.cipher == nil || document.position == document.sealedSize)
        try sink.endDocument(document.retirement, isWhole: isWhole && isAuthentic)
        switch (isAuthentic, document.retirement) {
        case _ where !isWhole, (true, .some): break
        case (true, nil): summary.documents += 1
        case (false, nil): omissions.documents += 1
        case (false, .some): omissions.formerVersions += 1
        }
    }
}
