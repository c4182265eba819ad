/// Whose former versions a purge destroys. Later releases may add cases.
@nonexhaustive
public enum PurgeTarget: Sendable {
    /// Those of the record with this name.
    case record(String)
    /// Those of the document with this name.
    case document(String)
    /// Those of everything in the vault.
    case all
}

extension VaultContents {
    package func purge(_ target: PurgeTarget, proof: Proof) throws -> Int {
        try lockState.operation { lease in
            try unlocker.take(proof, for: lease)
            let (count, discarded) = try withStorage(under: lease) { storage, keys in
                let entries = try Records(storage.store.records, keys: keys).formerVersions(of: target)
                let ofApps = if case .all = target { try storage.destroyFormerAppItems() } else { 0 }
                return (entries.count { $0.ending != .lingering } + ofApps, try storage.destroy(entries))
            }
            discarded.forEach(documents.delete)
            // The files are deleted first, since that may be what makes room to write a smaller database.
            try withStorage { $0.store.shrink() }
            return count
        }
    }

    /// Nil if they cannot be counted.
    package func formerVersionCount() -> Int? { try? withStorage { try $0.store.records.history.count() } }
}

extension Storage {
    /// Destroys the versions that the policy no longer keeps. It needs no key. After a failure the next call tries again.
    ///
    /// Each write enforces the limit on versions for its own name, so only a new policy needs `recounting`.
    func expireHistory(recounting: Bool = false) {
        // An older copy has an older policy, and may have been put back only temporarily.
        guard !header.isOlderCopy else { return }
        let history = History(store.records, retention: retention)
        guard let expired = try? history.expired() + (recounting ? history.surplus() : []), !expired.isEmpty,
            let discarded = try? destroy(expired)
        else { return }
        discarded.forEach(documents.delete)
        store.scrub()
    }

    /// Destroys entries, and returns the files to delete. On a full disk it splits the work into smaller transactions.
    package func destroy(_ entries: [HistoryTable.Entry]) throws -> [DocumentID] {
        guard !entries.isEmpty else { return [] }
        var discarded: [DocumentID] = []
        do {
            try store.commit(expecting: header.generation.keyID, writing: nil, for: .essential) {
                let history = History($0, retention: Retention())
                try history.destroy(entries)
                discarded = try history.discardFiles(in: documents)
            }
        } catch let error as MortiseError where error.cause == .diskFull && entries.count > 1 {
            let middle = entries.count / 2
            return try destroy(Array(entries[..<middle])) + destroy(Array(entries[middle...]))
        }
        return discarded
    }
}

extension UnlockedVault {
    func expireHistory() throws { try contents.withStorage(under: lease) { storage, _ in storage.expireHistory() } }

    /// Like ``reading(_:)``, after destroying expired versions.
    func readingHistory<Result: Sendable>(_ body: (Records) throws -> Result) throws -> Result {
        try expireHistory()
        return try reading(body)
    }
}

extension Records {
    /// Destroys the former versions that the index has for one name, in the caller's transaction.
    package func purge(_ name: Name, isDocument: Bool) throws {
        try history.destroy(
            isDocument
                ? catalog.formerVersions(of: name) + catalog.lingeringVersions(of: name)
                : table.history.entries(tagged: cipher.tag(of: name)))
    }

    fileprivate func formerVersions(of target: PurgeTarget) throws -> [HistoryTable.Entry] {
        var entries: [HistoryTable.Entry] = []
        switch target {
        case .record(let text):
            entries = try knownVersions(of: Name(text, as: "record's name"))
        case .document(let text):
            let name = try Name(text, as: "document's name")
            entries = try catalog.formerVersions(of: name)
            if entries.isEmpty { try catalog.require(name) }
            entries += try catalog.lingeringVersions(of: name)
        case .all:
            guard try table.history.forEachEntry({ entries.append($0) }) else { throw Database.malformed }
        }
        return entries
    }
}
