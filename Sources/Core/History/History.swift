/// How long former versions are kept, and what time it is. By default nothing expires.
struct Retention {
    var recordVersions = Int.max
    var documentVersions = Int.max
    /// What was removed at this time or before has expired.
    var removedBy = Int64.min
    /// In seconds since 1970.
    var now: Int64 = 0
}

extension Retention {
    init(_ policy: Policy, clock: any Clock) {
        let now = clock.now().wallTime.components.seconds
        self.init(
            recordVersions: policy.keepVersions, documentVersions: policy.keepDocumentVersions,
            removedBy: now - Int64(policy.keepDeletedSeconds), now: now)
    }
}

/// Keeps former versions, and destroys them when their time has come. It needs no key, and lives for one transaction.
final class History {
    let table: RecordTable
    private let retention: Retention
    /// The documents' versions that have lost an entry. Once no row names one, its file is to go.
    private var releasedDocuments: [DocumentID] = []
    /// How many versions this has destroyed.
    private(set) var destroyed = 0

    init(_ table: RecordTable, retention: Retention) {
        self.table = table
        self.retention = retention
    }

    /// Takes a version that has just been replaced or removed, and destroys the oldest if there are too many.
    func keep(_ version: HistoryTable.Version, isRemoval: Bool) throws {
        let entry = HistoryTable.Entry(version: version, time: retention.now, isRemoval: isRemoval)
        try table.history.write(entry)
        try destroy(table.history.entries(tagged: entry.tag, beyond: limit(for: entry)))
    }

    /// The versions of every name that was removed too long ago, and has not come back.
    func expiredRemovals() throws -> [HistoryTable.Entry] {
        try table.history.tags(removedBy: retention.removedBy).flatMap { tag -> [HistoryTable.Entry] in
            let entries = try table.history.entries(tagged: tag)
            guard let newest = entries.first, newest.time <= retention.removedBy, try !isCurrent(tag) else { return [] }
            return entries
        }
    }

    /// The versions beyond those that the policy keeps, which it may have lowered since they were stored.
    func surplus() throws -> [HistoryTable.Entry] {
        try table.history.tags(withMoreThan: retention.documentVersions).flatMap { tag in
            let entries = try table.history.entries(tagged: tag)
            return entries.dropFirst(entries.first.map(limit) ?? 0)
        }
    }

    /// Whether a record or a document has this tag now.
    func isCurrent(_ tag: [UInt8]) throws -> Bool {
        try table.row(tagged: tag) != nil || table.documents.row(tagged: tag) != nil
    }

    func destroy(_ entries: [HistoryTable.Entry]) throws {
        for entry in entries {
            try table.history.delete(entry)
            switch entry.version {
            // Only damage gives a former version the ID of a current one, whose values must not go with it.
            case .record(let row): if try !table.hasRow(row.id) { try table.deleteValues(of: row.id) }
            case .document(let row): releasedDocuments.append(row.id)
            }
            destroyed += 1
        }
    }

    /// Lists the files that nothing needs any more as discarded, and returns them, to be deleted after the commit.
    func discardFiles(in folder: DocumentFolder) throws -> [DocumentID] {
        // An undo gives two rows one file, and a damaged row may point at another's.
        guard !releasedDocuments.isEmpty, let current = try table.documents.ids(),
            let former = try table.history.documentIDs()
        else { return [] }
        let discarded = Array(Set(releasedDocuments).subtracting(current + former))
        try folder.discard(discarded, in: table.documents)
        return discarded
    }

    private func limit(for entry: HistoryTable.Entry) -> Int {
        entry.record == nil ? retention.documentVersions : retention.recordVersions
    }
}
