/// Random access to one version of a document. Later writes or removals do not affect it.
///
/// It returns only bytes whose chunk has been authenticated. Locking the vault closes it for good.
public final class DocumentReader {
    private static let batchChunks = 16
    /// An efficient size for one read.
    package static let batchBytes = batchChunks * Cobblestone.chunkBytes

    /// The document's length in bytes.
    public let size: Int
    package let id: DocumentID
    private let name: Name
    private let vault: UnlockedVault
    private let file: Descriptor
    private let cipher: Revocable<Cobblestone>
    /// Ciphertext only. It grows to the largest batch that was read.
    private var sealed: [UInt8] = []

    package init(_ opened: OpenedDocument, in vault: UnlockedVault) throws {
        let head = opened.head
        id = head.id
        size = head.size
        name = head.name
        self.vault = vault
        file = opened.file
        guard try file.stamp().size == Cobblestone.sealedSize(of: size) else {
            throw MortiseError(damagedDocument: name, "its file is cut short, has grown, or is another's")
        }
        let header = try file.read(upTo: Cobblestone.headerBytes).withExposedBytes { Array($0) }
        guard header.starts(with: id.salt),
            let cipher = try Cobblestone(decryptingUnder: head.key, context: opened.context, header: header)
        else {
            throw MortiseError(damagedDocument: name, "its file is not the one that was written")
        }
        self.cipher = Revocable(cipher, under: vault.lease)
    }

    /// A second reader of the same version, which another thread can use at the same time.
    package init(alongside other: DocumentReader) throws {
        id = other.id
        size = other.size
        name = other.name
        vault = other.vault
        file = other.file
        cipher = Revocable(try other.cipher.use(Cobblestone.init(copying:)), under: vault.lease)
    }

    /// Reads `count` bytes at `offset`, or fewer at the end of the document.
    ///
    /// Throws `damaged` if a chunk that holds any of them was changed, and `inputNeeded` once the vault is locked.
    public func read(at offset: Int, upTo count: Int) throws -> Secret {
        guard offset >= 0, count >= 0 else { throw MortiseError(.badInput, "An offset or a length is negative.") }
        return try Secret(capacity: min(count, max(0, size - offset))) { try read(at: offset, into: $0) }
    }

    /// Fills as much of `output` as the document has from `offset` on, and returns how much that is.
    package func read(at offset: Int, into output: UnsafeMutableRawBufferPointer) throws -> Int {
        let start = min(offset, size)
        let wanted = start..<start + min(output.count, size - start)
        guard !wanted.isEmpty || start == size else { return 0 }
        // A read that reaches the end also authenticates the last chunk, even if that is empty.
        let last = wanted.upperBound == size ? size : wanted.upperBound - 1
        let chunks = start / Cobblestone.chunkBytes..<last / Cobblestone.chunkBytes + 1
        for first in stride(from: chunks.lowerBound, to: chunks.upperBound, by: Self.batchChunks) {
            try vault.contents.noteUse(of: vault.lease)
            try read(first..<min(first + Self.batchChunks, chunks.upperBound), keeping: wanted, in: output)
        }
        return wanted.count
    }

    /// Visits the whole document, in order.
    package func forEachPart(_ visit: (Secret) throws -> Void) throws {
        for offset in stride(from: 0, to: max(1, size), by: Self.batchBytes) {
            try visit(read(at: offset, upTo: Self.batchBytes))
        }
    }

    private func read(_ chunks: Range<Int>, keeping wanted: Range<Int>, in output: UnsafeMutableRawBufferPointer) throws
    {
        let place = Cobblestone.headerBytes + chunks.lowerBound * Cobblestone.sealedChunkBytes
        let length = min(chunks.count * Cobblestone.sealedChunkBytes, Cobblestone.sealedSize(of: size) - place)
        if sealed.count < length { sealed = [UInt8](repeating: 0, count: length) }
        try sealed[..<length].withUnsafeMutableBytes { sealed in
            let count: Int
            do throws(SystemError) { count = try file.read(into: sealed, at: place) } catch {
                throw MortiseError(damagedDocument: name, "its file cannot be read (\(error.cause))")
            }
            guard count == length else { throw MortiseError(damagedDocument: name, "its file is cut short") }
            try cipher.use { try decrypt(chunks, in: sealed, with: $0, keeping: wanted, in: output) }
        }
    }

    private func decrypt(
        _ chunks: Range<Int>, in sealed: UnsafeMutableRawBufferPointer, with cipher: Cobblestone,
        keeping wanted: Range<Int>, in output: UnsafeMutableRawBufferPointer
    ) throws {
        // Another process may be able to see `output`, so nothing goes there before it is authenticated.
        try withUnsafeTemporaryAllocation(byteCount: Cobblestone.chunkBytes, alignment: 64) { plaintext in
            defer { wipe(plaintext) }
            for (index, number) in chunks.enumerated() {
                let chunk = sealed.dropFirst(index * Cobblestone.sealedChunkBytes).prefix(Cobblestone.sealedChunkBytes)
                let start = number * Cobblestone.chunkBytes
                guard try cipher.decrypt(chunk: number, UnsafeMutableRawBufferPointer(rebasing: chunk), into: plaintext)
                else { throw MortiseError(damagedDocument: name, "the part from byte \(start) on does not decrypt") }
                let kept = (start..<start + Cobblestone.chunkBytes).clamped(to: wanted)
                guard !kept.isEmpty else { continue }
                (output.start + (kept.lowerBound - wanted.lowerBound))
                    .update(from: plaintext.start + (kept.lowerBound - start), count: kept.count)
            }
        }
    }
}

/// An entry and its open file, fetched in one database access so that no write can come between them.
package struct OpenedDocument: Sendable {
    package let head: DocumentHead
    package let context: Secret
    let file: Descriptor

    package init(_ head: DocumentHead, in records: Records, from folder: DocumentFolder) throws {
        self.head = head
        context = head.context(inVault: records.cipher.keys.generation.vaultID)
        guard let file = try folder.open(head.id) else {
            let isMissing = try folder.occupant(ofSlot: head.id.slot) == nil
            throw MortiseError(
                damagedDocument: head.name,
                isMissing ? "its file is missing" : "its file is not the one that was written")
        }
        self.file = file
    }
}
