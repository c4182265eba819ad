/// Applies an authority's changes to the local copy, within one transaction.
final class ChangeApplier {
    private let records: Records
    private let contents: VaultContents
    private let lease: Lease
    /// The names added so far, if the local copy began empty. A new record then costs no look-up.
    private var names: Set<Name>?
    private var nextID: Int64
    /// The document that is coming in parts.
    private var incoming: (name: Name, size: Int, written: Int, writer: DocumentWriter)?
    /// The cache's version of that document, for as long as the parts have matched it.
    private var matching: DocumentReader?
    private var drafts: [DocumentID] = []
    private var discarded: [DocumentID] = []
    private(set) var summary = SyncSummary()
    private var hasWithdrawals = false

    /// Makes the changes that `body` gives, and `edit`'s to the header, all or none.
    static func run(
        in contents: VaultContents, under lease: Lease, isLong: Bool, editing edit: (inout Membership) -> Void,
        _ body: (ChangeApplier) throws -> Void
    ) throws -> SyncSummary {
        let (summary, discarded) = try contents.headers.withKeys(of: lease) { loaded, keys in
            var header = loaded.header
            var made: ChangeApplier?
            guard var membership = header.membership else { throw MortiseError.changedMeanwhile }
            edit(&membership)
            header.membership = membership
            let retention = Retention(header.policy, clock: contents.clock)
            if isLong { contents.database.admitReaders() }
            do {
                try loaded.commit(header) {
                    let table = try contents.database.store().records
                    // A commit that found the disk full is tried once more.
                    made.take()?.deleteDrafts()
                    let records = Records(table, keys: keys, retention: retention)
                    let applier = try ChangeApplier(records, in: contents, under: lease)
                    made = applier
                    defer { applier.incoming = nil }
                    try contents.growing(table) { try body(applier) }
                    applier.discarded = try records.history.discardFiles(in: contents.documents)
                }
            } catch {
                // A commit that is in doubt may need them after a restart.
                if contents.database.isCertain() { made?.deleteDrafts() }
                throw error
            }
            guard let made else { throw MortiseError.changedMeanwhile }
            try contents.documents.install(made.drafts)
            if made.hasWithdrawals || made.summary.removed > 0 && retention.recordVersions == 0 {
                contents.database.scrub()
            }
            return (made.summary, made.discarded)
        }
        for id in discarded { contents.documents.delete(id) }
        return summary
    }

    private init(_ records: Records, in contents: VaultContents, under lease: Lease) throws {
        self.records = records
        self.contents = contents
        self.lease = lease
        nextID = try records.table.nextID()
        names = nextID == 1 ? [] : nil
    }

    private func deleteDrafts() { contents.documents.deleteDrafts(drafts) }

    /// Runs `body` with the database tuned for many records.
    func inBulk(_ body: () throws -> Void) throws {
        let database = records.table.database
        try database.withLargeCache(forTags: Limits.recordsPerVault) {
            // Each look-up would have to wait for the other thread.
            try names == nil ? body() : database.writingBehind(body)
        }
    }

    func apply(_ changes: Secret) throws {
        try Change.forEach(in: changes) { change in
            try lease.check()
            try apply(change)
        }
    }

    private func apply(_ change: Change) throws {
        switch change {
        case .record(let name, let fields):
            if !name.isOfKey { summary.records += 1 }
            let record = PlainRecord(storedName: name, values: fields)
            guard PartID.records ~= nextID else { throw Database.malformed }
            defer { nextID += 1 }
            if names?.insert(name).inserted != true, try records.replaceIfIndexed(record, row: nextID) { return }
            try records.insert(record, row: nextID)
        case .recordRemoved(let name):
            if names?.contains(name) != false, try records.removeIfIndexed(name) { summary.removed += 1 }
        case .documentRemoved(let name):
            do {
                try records.catalog.remove(name)
                summary.removed += 1
            } catch let error as MortiseError where error.code == .notFound {}
        case .withdrawn(let name, let isDocument):
            try apply(isDocument ? .documentRemoved(name) : .recordRemoved(name))
            if isDocument || names?.contains(name) != false { try records.purge(name, isDocument: isDocument) }
            hasWithdrawals = true
        case .documentPart(let name, let size, let offset, let bytes): try take(bytes, at: offset, of: name, size: size)
        case .document: throw AuthorityClient.unexpected
        }
    }

    private func take(_ bytes: Secret, at offset: Int, of name: Name, size: Int) throws {
        // A document that is left unfinished was replaced or removed at the authority meanwhile, and a later change
        // says so.
        if offset == 0 {
            incoming = (name, size, 0, try DocumentWriter(named: name, in: records, of: contents, under: lease))
            matching = try? reader(of: name, ifOfSize: size)
        }
        guard let (expected, whole, written, writer) = incoming, (expected, whole, written) == (name, size, offset),
            offset + bytes.count <= size
        else { throw AuthorityClient.unexpected }
        try writer.append(bytes)
        incoming?.written += bytes.count
        if (try? matching?.read(at: offset, upTo: bytes.count))?.matches(bytes) != true { matching = nil }
        guard offset + bytes.count == size else { return }
        incoming = nil
        summary.documents += 1
        // A sync can bring back the device's own write. Storing it as a new version would make `undo` restore the same
        // bytes.
        guard matching.take() == nil else { return }
        try writer.finish()
        try writer.enter(in: records)
        writer.keepsDraft = true
        drafts.append(writer.id)
    }

    private func reader(of name: Name, ifOfSize size: Int) throws -> DocumentReader? {
        guard let head = try records.catalog.indexedRow(named: name).flatMap(records.catalog.head), head.size == size
        else { return nil }
        let opened = try OpenedDocument(head, in: records, from: contents.documents)
        return try DocumentReader(opened, in: UnlockedVault(contents: contents, lease: lease))
    }
}
