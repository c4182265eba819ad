/// How long former versions are kept, and what time it is. By default nothing expires.
package struct Retention {
    package var recordVersions = Int.max
    var documentVersions = Int.max
    /// What was removed at this time or before has expired.
    var removedBy = Int64.min
    /// In seconds since 1970.
    package var now: Int64 = 0
}

extension Retention {
    package init(_ policy: Policy, clock: any VaultClock) {
        let now = clock.now().wallTime.components.seconds
        self.init(
            recordVersions: policy.keepVersions, documentVersions: policy.keepDocumentVersions,
            removedBy: now - Int64(policy.keepDeletedSeconds), now: now)
    }
}

/// Stores former versions, and destroys them when they expire. It needs no key, and lives for one transaction.
package final class History {
    /// Longer than a backup tool takes to copy one folder.
    private static let lingeringSeconds: Int64 = 86400

    package let table: RecordTable
    private let retention: Retention
    /// Document versions whose history entry was destroyed. A file is deleted once no row names it.
    private var releasedDocuments: [DocumentID] = []
    /// How many versions this has destroyed.
    private(set) var destroyed = 0

    init(_ table: RecordTable, retention: Retention) {
        self.table = table
        self.retention = retention
    }

    /// Stores a version that was just replaced or removed, and destroys the oldest if there are too many.
    package func keep(_ version: HistoryTable.Version, as ending: HistoryTable.Ending) throws {
        let entry = HistoryTable.Entry(version: version, time: retention.now, ending: ending)
        try table.history.write(entry)
        if try !table.history.entries(tagged: entry.tag, beyond: limit(for: entry)).isEmpty {
            try trim(tagged: entry.tag)
        }
    }

    /// Destroys surplus versions. The last version in a slot lingers, since a copy of the folder whose database
    /// predates the next slot can open no other.
    private func trim(tagged tag: [UInt8]) throws {
        let surplus = try surplus(tagged: tag)
        guard surplus.first?.document != nil, retention.documentVersions > 0 else { return try destroy(surplus) }
        let kept = try table.history.entries(tagged: tag).filter { entry in
            !surplus.contains { $0.number == entry.number }
        }
        var slots = Set(try (kept.map(\.document) + [table.documents.row(tagged: tag)]).map { $0?.id.slot })
        for var entry in surplus {
            if entry.time > retention.now - Self.lingeringSeconds, slots.insert(entry.document?.id.slot).inserted {
                entry.ending = .lingering
                try table.history.write(entry)
            } else {
                try destroy([entry])
            }
        }
    }

    /// The versions of items that were removed too long ago and not restored, and lingering versions whose time is up.
    func expired() throws -> [HistoryTable.Entry] {
        let oldest = retention.documentVersions > 0 ? retention.now - Self.lingeringSeconds : .max
        return try table.history.lingering().filter { $0.time <= oldest }
            + table.history.tags(removedBy: retention.removedBy).flatMap { tag -> [HistoryTable.Entry] in
                let isCurrent = try isCurrent(tag)
                return try versionsByOwner(of: tag).filter { versions in
                    versions[0].time <= retention.removedBy && (!isCurrent || versions[0].ending == .displaced)
                }.flatMap(\.self)
            }
    }

    /// The versions beyond the policy's limit, which may have been lowered since they were stored.
    func surplus() throws -> [HistoryTable.Entry] {
        try table.history.tags(withMoreThan: retention.documentVersions).flatMap(surplus)
    }

    /// Removes and returns the versions of the item with this tag, for a rename. Those of an earlier, removed item stay.
    func takeVersions(tagged tag: [UInt8]) throws -> [HistoryTable.Entry] {
        let entries = try table.history.entries(tagged: tag)
        let own = entries.prefix { $0.ending != .displaced }
        let lingering = try table.history.lingering(tagged: tag)
        try (own + lingering).forEach(table.history.delete)
        if var removed = entries.dropFirst(own.count).first {
            removed.ending = .removed
            try table.history.write(removed)
        }
        return own + lingering
    }

    /// Stores them under a new tag, ahead of the versions of any removed item that had that tag.
    func addVersions(
        _ entries: [HistoryTable.Entry], tagged tag: [UInt8],
        moving: (HistoryTable.Version) throws -> HistoryTable.Version
    ) throws {
        if var removed = try table.history.entries(tagged: tag).first {
            removed.ending = .displaced
            try table.history.write(removed)
        }
        for var entry in entries.reversed() {
            entry.number = nil
            try write(entry, as: moving(entry.version))
        }
    }

    /// Rewrites an entry with a re-encrypted version. Returns whether the version was newly found to be damaged.
    @discardableResult
    package func write(_ entry: HistoryTable.Entry, as version: HistoryTable.Version) throws -> Bool {
        var moved = entry
        moved.version = version
        try table.history.write(moved)
        let isNewlyDamaged = entry.checksum != nil && moved.checksum == nil
        if isNewlyDamaged { try table.lineage.forget() }
        return isNewlyDamaged
    }

    /// Whether a record or a document has this tag now.
    func isCurrent(_ tag: [UInt8]) throws -> Bool {
        try table.row(tagged: tag) != nil || table.documents.row(tagged: tag) != nil
    }

    package func destroy(_ entries: [HistoryTable.Entry]) throws {
        for entry in entries {
            try table.history.delete(entry)
            switch entry.version {
            // A former version shares a current record's ID only after damage. That record's values must stay.
            case .record(let row): if try table.row(row.id) == nil { try table.deleteValues(of: row.id) }
            case .document(let row): releasedDocuments.append(row.id)
            }
            destroyed += 1
        }
    }

    /// Lists the files that are no longer needed as discarded, and returns them for deletion after the commit.
    package func discardFiles(in folder: DocumentFolder) throws -> [DocumentID] {
        // After an undo two rows share one file, and a damaged row may point at another row's file.
        guard !releasedDocuments.isEmpty, let current = try table.documents.ids(),
            let former = try table.history.documentIDs()
        else { return [] }
        let discarded = Array(Set(releasedDocuments).subtracting(current + former))
        try folder.discard(discarded, in: table.documents)
        return discarded
    }

    /// A tag's versions, the newest first, in one group for each record or document that has had the tag.
    private func versionsByOwner(of tag: [UInt8]) throws -> [[HistoryTable.Entry]] {
        try table.history.entries(tagged: tag).reduce(into: []) { versionsByOwner, entry in
            if versionsByOwner.isEmpty || entry.ending == .displaced { versionsByOwner.append([]) }
            versionsByOwner[versionsByOwner.count - 1].append(entry)
        }
    }

    private func surplus(tagged tag: [UInt8]) throws -> [HistoryTable.Entry] {
        try versionsByOwner(of: tag).flatMap { $0.dropFirst(limit(for: $0[0])) }
    }

    private func limit(for entry: HistoryTable.Entry) -> Int {
        entry.record == nil ? retention.documentVersions : retention.recordVersions
    }
}
