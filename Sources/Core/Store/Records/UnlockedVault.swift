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

    /// Calls `action` as soon as the vault stops being unlocked, for any reason, for as long as the result is kept.
    ///
    /// `action` must not block, and must not call the vault.
    public func onLock(_ action: @escaping @Sendable () -> Void) -> LockWatch { lease.watch(action) }

    /// Throws once the vault has been locked. It does no disk access, and does not reset the idle timer.
    package func checkStillUnlocked() throws {
        contents.lockState.lockIfIdle()
        try lease.check()
    }

    /// Visits every undamaged record in name order, and returns an error that names any damaged ones.
    ///
    /// The database is released between records, so a slow `visit` blocks nobody.
    package func forEachRecord(outcome: String, _ visit: (PlainRecord) throws -> Void) throws -> MortiseError? {
        let (names, unreadable) = try reading { try $0.names() }
        var damaged: [Name] = []
        for (index, name) in names.enumerated() {
            // A name appears twice only if damage hid a record and another was stored under its name.
            guard index == 0 || name != names[index - 1] else {
                damaged.append(name)
                continue
            }
            let record: PlainRecord
            do { record = try reading { try $0.read(name) } } catch let error as MortiseError {
                // A record that is not found was removed in the meantime.
                if error.code == .damaged { damaged.append(name) } else if error.code != .notFound { throw error }
                continue
            }
            try visit(record)
        }
        return DamageReport(records: damaged, unnamedRecords: unreadable).error(outcome)
    }

    /// An error that names the damaged records, if there are any.
    package func damage() throws -> MortiseError? { try forEachRecord(outcome: "cannot be read") { _ in } }

    package func reading<Result: Sendable>(_ body: (Records) throws -> Result) throws -> Result {
        try contents.read(under: lease) { try body(Records($0, keys: $1)) }
    }

    /// Changes records in one transaction. A managed vault first has its authority make the same changes.
    package func writing(_ intent: Store.Intent = .storing, isLong: Bool = false, _ body: (Records) throws -> Void)
        throws
    {
        try upstream?.submit(body, in: self, isLong: isLong, keeping: nil) ?? commit(intent, isLong: isLong, body)
    }

    /// Like ``writing(_:isLong:_:)``, and throws if the change takes the vault over its quota.
    func storing(_ intent: Store.Intent = .storing, _ body: (Records) throws -> Void) throws {
        try writing(intent) { records in try contents.growing(records.table) { try body(records) } }
    }

    /// Runs `body` in one transaction of the local database, then deletes the files that are no longer needed.
    ///
    /// With `isLong`, reads are served from a snapshot meanwhile.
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
    /// Runs `body` in one transaction, and returns the document versions whose files are to be deleted.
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
