/// Takes the contents of a new version of a document, piece by piece. See ``Document/write(_:)``.
public final class DocumentWriter {
    private static let batchBytes = 16 * Cobblestone.chunkBytes
    /// Writeback starts after each `writebackBytes`, and may lag by up to `backlogBytes`. So the disk works while the
    /// rest is encrypted, and the final sync, which other writers may wait for, is short.
    private static let writebackBytes = 4 << 20
    private static let backlogBytes = 64 << 20

    package let id: DocumentID
    private let contents: VaultContents
    private let lease: Lease
    private let secrets: Revocable<(head: DocumentHead, cipher: Cobblestone)>
    private let file: Descriptor
    private let checksum = Checksum()
    private let databaseSize: Int
    private var ciphertext = [UInt8](repeating: 0, count: batchBytes + batchBytes / 1024 + Cobblestone.tagBytes)
    private var size = 0
    private var stored = 0
    private var submitted = 0
    private var charged = 0
    /// False during a step, and for good after a step fails, since the cipher and the file then disagree.
    private var isOpen = true
    /// Whether to keep the draft when this writer goes away, because the database may name it.
    package var keepsDraft = false
    /// Receives everything that is appended, for a managed vault's upload.
    var copy: ((UnsafeRawBufferPointer) throws -> Void)?

    package init(named name: Name, in records: Records, of contents: VaultContents, under lease: Lease) throws {
        let generation = records.cipher.keys.generation
        let (slot, key) = try records.catalog.slot(forNextVersionOf: name)
        let context = DocumentHead.context(ofSlot: slot, inVault: generation.vaultID)
        let cipher = try Cobblestone(encryptingUnder: key, context: context)
        let head = DocumentHead(
            id: DocumentID(slot: slot, salt: cipher.salt), key: key, name: name, origin: generation.keyID)
        id = head.id
        self.contents = contents
        self.lease = lease
        secrets = Revocable((head, cipher), under: lease)
        databaseSize = try records.table.database.size()
        try contents.documents.make()
        file = try Descriptor(creating: contents.documents.draft(id))
        try charge(DocumentFolder.overhead)
        try cipher.header.withUnsafeBytes(store)
    }

    deinit {
        guard !keepsDraft else { return }
        try? Files.remove(file.name)
        contents.documents.release(charged)
    }

    /// Adds bytes to the end. Throws `inputNeeded` once the vault is locked.
    public func append(_ bytes: Secret) throws { try bytes.withExposedBytes(append) }

    package func append(_ bytes: UnsafeRawBufferPointer) throws {
        try step {
            try copy?(bytes)
            for start in stride(from: 0, to: bytes.count, by: Self.batchBytes) {
                try contents.noteUse(of: lease)
                let batch = UnsafeRawBufferPointer(rebasing: bytes[start...].prefix(Self.batchBytes))
                let count = try ciphertext.withUnsafeMutableBytes { output in
                    try secrets.use { try $0.cipher.encrypt(batch, into: output) }
                }
                try ciphertext[..<count].withUnsafeBytes(store)
                size += batch.count
            }
        }
    }

    /// Ends the draft, and returns once it is on the disk.
    package func finish() throws {
        try step {
            try secrets.use { try $0.cipher.finish() }.withUnsafeBytes(store)
            try file.sync()
            try Files.syncFolder(holding: file.name)
        }
        isOpen = false
    }

    /// Adds the finished draft to the catalog, inside a transaction. Returns whether it replaces a version.
    @discardableResult
    package func enter(in records: Records) throws -> Bool {
        let hasReplaced = try records.catalog.set(finishedHead(), checksum: checksum.value)
        if !hasReplaced { try contents.checkCount(of: records.table.documents) }
        return hasReplaced
    }

    /// The row of the finished draft, for the history.
    func formerRow(in records: Records) throws -> DocumentTable.Row {
        records.catalog.row(0, holding: try finishedHead(), checksum: checksum.value)
    }

    private func finishedHead() throws -> DocumentHead {
        var head = try secrets.use { $0.head }
        head.size = size
        // Committing an entry whose file is gone would displace the old version too.
        guard try Files.exists(file.name) else { throw MortiseError.changedMeanwhile }
        return head
    }

    private func step(_ body: () throws -> Void) throws {
        guard exchange(&isOpen, with: false) else {
            throw MortiseError(.failed, "This version of the document has ended, or could not be written.")
        }
        do { try body() } catch { throw MortiseError(error) }
        isOpen = true
    }

    private func store(_ bytes: UnsafeRawBufferPointer) throws {
        try charge(bytes.count)
        try file.write(bytes, at: stored)
        checksum.add(bytes)
        stored += bytes.count
        guard stored - submitted >= Self.writebackBytes else { return }
        // Whole pages only, since a page under writeback can block the next write to it.
        let end = stored - stored % Self.writebackBytes
        let settled = max(0, submitted - Self.backlogBytes)..<max(0, end - Self.backlogBytes)
        try file.startSaving(submitted..<end, awaiting: settled)
        // Reusing the same cache pages is faster than allocating new ones, and evicts nothing else.
        file.uncache(settled)
        submitted = end
    }

    private func charge(_ growth: Int) throws {
        guard let resourceLimits = contents.resourceLimits else { return }
        let usage = try contents.documents.usage(adding: growth)
        charged += growth
        try resourceLimits.checkGrowth(to: databaseSize + usage, by: growth)
    }
}
