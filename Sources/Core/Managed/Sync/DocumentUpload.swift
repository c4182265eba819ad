/// Sends a document to the authority while the cache's own copy is being written.
final class DocumentUpload: DocumentSink {
    private let synchronizer: Synchronizer
    private let vault: UnlockedVault
    private let name: Name
    private let id = [UInt8].random(count: identifierBytes)
    /// Parts change nothing, so they need not wait their turn with other syncs and writes.
    private let session: SyncSession
    private var part = ByteWriter()
    private var sent = 0

    init(of name: Name, in vault: UnlockedVault, through synchronizer: Synchronizer) throws {
        self.synchronizer = synchronizer
        self.vault = vault
        self.name = name
        session = try synchronizer.session(for: vault)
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

    func commit(removing former: Name?, then enter: () throws -> Void) throws {
        if part.count > 0 { try flush() }
        let changes = ByteWriter.secret { writer in
            Change.document(name, size: sent, upload: id).write(to: &writer)
            if let former { Change.documentRemoved(former).write(to: &writer) }
        }
        try synchronizer.inTurn(for: vault) { try $0.write(changes, then: enter) }
    }

    private func flush() throws {
        _ = try session.ask(.upload, UploadPart(upload: id, offset: sent, bytes: part.written).write)
        sent += part.count
        part = ByteWriter()
    }
}
