/// The records of a vault, for as long as it stays unlocked.
///
/// It holds no key itself. Once the vault is locked, every use throws `inputNeeded`, even after another unlock.
public struct UnlockedVault: Sendable {
    package let contents: VaultContents
    package let lease: Lease

    package init(contents: VaultContents, lease: Lease) {
        self.contents = contents
        self.lease = lease
    }

    /// Nil in a personal vault.
    var upstream: (any Upstream)? { contents.lockState.window == nil ? nil : contents.upstream }

    /// The record called `name`, which need not exist yet.
    ///
    /// A name is 1 to 1,024 bytes of text without control characters, and is normalised to NFC.
    public func record(_ name: String) throws -> Record {
        Record(vault: self, name: try Name(name, as: "record's name"))
    }

    /// The names that start with `prefix`, in the order of their bytes. Throws `damaged` if any cannot be read.
    public func names(startingWith prefix: String = "") throws -> [String] {
        let (names, damage) = try listing(startingWith: prefix)
        if let damage { throw damage }
        return names
    }

    /// The same, with the names that can be read even when others cannot.
    package func listing(startingWith prefix: String) throws -> (names: [String], damage: MortiseError?) {
        let prefix = Name(normalizing: prefix).bytes
        let (names, unreadable) = try reading { try $0.names() }
        let damage = MortiseError(damagedRecords: [], andUnnamed: unreadable, "cannot be listed")
        return (names.filter { $0.bytes.starts(with: prefix) }.map(\.text), damage)
    }

    /// Visits every sound record in order, and returns an error that names the rest, if there are any.
    ///
    /// The database is free between records, so a slow `visit` holds nobody up.
    package func forEachRecord(outcome: String, _ visit: (PlainRecord) throws -> Void) throws -> MortiseError? {
        let (names, unreadable) = try reading { try $0.names() }
        var damaged: [Name] = []
        for (index, name) in names.enumerated() {
            // A name comes twice only if damage hid a record and another took its name.
            guard index == 0 || name != names[index - 1] else {
                damaged.append(name)
                continue
            }
            let record: PlainRecord
            do { record = try reading { try $0.read(name) } } catch let error as MortiseError {
                // One that is not found was removed in the meantime.
                if error.code == .damaged { damaged.append(name) } else if error.code != .notFound { throw error }
                continue
            }
            try visit(record)
        }
        return MortiseError(damagedRecords: damaged, andUnnamed: unreadable, outcome)
    }

    /// An error that names the damaged records, if there are any.
    package func damage() throws -> MortiseError? { try forEachRecord(outcome: "cannot be read") { _ in } }

    package func reading<Result: Sendable>(_ body: (Records) throws -> Result) throws -> Result {
        try contents.read(under: lease) { try body(Records($0, keys: $1)) }
    }

    /// Changes records in one transaction, in a managed vault once its authority has made the same changes.
    package func writing(_ intent: Store.Intent = .storing, isLong: Bool = false, _ body: (Records) throws -> Void)
        throws
    {
        try upstream?.submit(body, in: self, keeping: nil) ?? commit(intent, isLong: isLong, body)
    }

    /// Runs `body` in one transaction of this device's database, and deletes the files that it has made needless.
    ///
    /// Reads do not wait for one that `isLong`.
    package func commit(_ intent: Store.Intent = .storing, isLong: Bool = false, _ body: (Records) throws -> Void)
        throws
    {
        let discarded = try contents.withStorage(under: lease) { storage, keys in
            if isLong { contents.database.admitReaders() }
            return try storage.commit(intent, with: keys) { records in
                contents.database.readers.noteAttempt()
                try body(records)
            }
        }
        // Deleting a large file takes a while, so the database is not held for it.
        discarded.forEach(contents.documents.delete)
    }
}

extension Storage {
    /// Returns the documents' versions whose files are to be deleted.
    package func commit(_ intent: Store.Intent, with keys: VaultKeys, _ body: (Records) throws -> Void)
        throws -> [DocumentID]
    {
        var discarded: [DocumentID] = []
        var hasDestroyed = false
        try store.commit(expecting: keys.generation.keyID, writing: nil, for: intent) { table in
            let records = Records(table, keys: keys, retention: retention)
            try body(records)
            discarded = try records.history.discardFiles(in: documents)
            hasDestroyed = records.history.destroyed > 0
        }
        // Where the policy keeps nothing, a removal is final, and must leave nothing in the log.
        if hasDestroyed, intent == .essential, header.policy.keepVersions == 0 { store.scrub() }
        return discarded
    }
}
