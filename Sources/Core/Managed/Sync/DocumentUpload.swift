/// Sends a document to the authority while the cache's own copy is being written.
final class DocumentUpload {
    private let vault: UnlockedVault
    private let name: Name
    private let id = [UInt8].random(count: identifierBytes)
    /// Parts change nothing, so they need not wait their turn with other errands.
    private let errand: Errand
    private var part = ByteWriter()
    private var sent = 0

    /// Throws at once if the authority is not there, before the person has typed or piped anything.
    init(of name: Name, in vault: UnlockedVault) throws {
        (self.vault, self.name) = (vault, name)
        errand = try Errand(for: vault.vault, under: vault.lease) { false }
        try flush()
    }

    func append(_ bytes: UnsafeRawBufferPointer) throws {
        var rest = bytes[...]
        while !rest.isEmpty {
            let taken = rest.prefix(Limits.syncPageBytes - part.count)
            part.append(UnsafeRawBufferPointer(rebasing: taken))
            rest = rest.dropFirst(taken.count)
            if part.count == Limits.syncPageBytes { try flush() }
        }
    }

    /// Has the authority store the document, and then calls `enter` to store the cache's copy.
    func commit(then enter: () throws -> Void) throws {
        if part.count > 0 { try flush() }
        let change = ByteWriter.secret(Change.document(name, size: sent, upload: id).write)
        try vault.onErrand { errand in
            try errand.write(change) { receipt in
                try enter()
                try vault.vault.editHeader { $0.membership?.seen.add(receipt) }
            }
        }
    }

    private func flush() throws {
        _ = try errand.ask(.upload, UploadPart(upload: id, offset: sent, bytes: part.written).write)
        sent += part.count
        part = ByteWriter()
    }
}
