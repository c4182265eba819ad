import Synchronization

/// The records and documents of one vault, and the engine whose keys encrypt them.
package final class VaultContents: VaultOperation, Sendable {
    package let engine: UnlockEngine
    package let database: VaultDatabase
    package let folder: VaultFolder
    package let resourceLimits: (any ResourceLimits)?
    let upstream: any Upstream
    /// The state in the last complete backup, kept until the caller confirms that the backup is stored.
    let backedUpState = Mutex<ContentState?>(nil)

    package init(
        at path: String, factors: Registry, devices: DeviceKeys, clock: any VaultClock, upstream: any Upstream,
        host: EngineHost
    ) throws {
        folder = VaultFolder(path: path)
        database = VaultDatabase(at: path, clock: clock)
        resourceLimits = host.resourceLimits
        self.upstream = upstream
        engine = try UnlockEngine(
            store: database, payload: database, factors: factors, devices: devices, clock: clock, host: host)
    }

    package var documents: DocumentFolder { database.documents }

    package func unlocked() throws -> UnlockedVault {
        UnlockedVault(contents: self, lease: try unlocker.unlockedLease())
    }

    /// Takes a proof, and runs `body` with its keys. The lock state stays as it was.
    package func withProof<Value>(_ proof: Proof, _ body: (UnlockedVault) throws -> Value) throws -> Value {
        try lockState.operation { lease in
            try unlocker.take(proof, for: lease)
            return try body(UnlockedVault(contents: self, lease: lease))
        }
    }

    /// Runs `body` with the database locked. It must not wait for a person or a factor.
    package func withStorage<Value>(_ body: (Storage) throws -> Value) throws -> Value {
        try headers.withHeader { try body(database.storage(of: $0)) }
    }

    /// Like ``withStorage(_:)``, with a lease's keys. Throws if they are no longer the vault's.
    package func withStorage<Value>(under lease: Lease, _ body: (Storage, VaultKeys) throws -> Value) throws -> Value {
        try headers.withKeys(of: lease) { try body(database.storage(of: $0), $1) }
    }

    /// Reads the records. During a long write, it reads them as they were before that began.
    package func read<Value: Sendable>(under lease: Lease, _ body: (RecordTable, VaultKeys) throws -> Value) throws
        -> Value
    {
        func readInTurn(_ state: inout HeaderKeeper.State) throws -> Value {
            let keys = try headers.keys(of: lease, for: headers.load(&state).header)
            return try body(database.store().records, keys)
        }
        // A long write may begin while this waits, so it waits a little at a time.
        while !headers.isInTurn {
            lockState.lockIfIdle()
            if database.readers.isServing {
                let keys = try lockState.use(lease)
                guard let result = database.readers.read(with: keys, { try body($0, keys) }) else { break }
                return try result.get()
            }
            if let value = try headers.withState(within: HeaderKeeper.briefWait, readInTurn) { return value }
        }
        return try headers.withState(readInTurn)
    }

    /// Writes the database of a new vault, which is not yet in use, with the records that `fill` adds.
    package func prepare(
        _ header: SealedHeader, _ keys: VaultKeys, _ headerKey: HeaderKey, fill: (Records) throws -> Void
    ) throws {
        try Store.build(at: folder.unfinishedDatabase, row: header) { table in
            let records = Records(table, keys: keys)
            try records.renewLogAndBackupKeys(for: keys, headerKey: headerKey)
            try fill(records)
        }
    }

    /// The engine's status, with what only the database knows.
    package func status() -> VaultStatus {
        var status = engine.status()
        guard !status.factors.isEmpty else { return status }
        _ = try? headers.withState(within: HeaderKeeper.briefWait) { _ in database.refreshBackupStatus() }
        if lockState.sessionKeys?.names == [AppItemCipher.heldName] {
            status.holdsSessionKeys = database.holdsAppItems.load(ordering: .relaxed)
        }
        database.backupStatus.withLock { $0 }.describe(in: &status, at: clock.now())
        return status
    }

    /// Visits every record, decrypted. If some are damaged it visits the rest, and then throws.
    package func export(proof: Proof, _ visit: (PlainRecord) throws -> Void) throws {
        try lockState.operation { lease in
            try unlocker.take(proof, for: lease)
            if let count = try? documentCount(), count > 0 {
                let omission = "An export leaves documents out, and the vault has \(count)."
                let isManaged = lockState.window != nil
                proof.conversation.say(
                    isManaged ? notice(omission, .saveDocuments) : omission + " A backup holds them.")
            }
            if let count = try? keyCount(), count > 0 {
                proof.conversation.say("An export leaves named keys out, and the vault has \(count).")
            }
            if let count = try? AppSecrets(of: self).count(), count > 0 {
                proof.conversation.say("An export leaves apps' secrets out, and the vault has \(count).")
            }
            let records = UnlockedVault(contents: self, lease: lease)
            if let damage = try records.forEachRecord(outcome: "left out of the export", visit) { throw damage }
        }
    }

    /// Changes the policy, and says how many former versions that costs. Returns a line for each key that changed.
    package func changePolicy(_ change: PolicyChange, proof: Proof) throws -> [String] {
        let before = formerVersionCount()
        let changes = try editor.changePolicy(change, proof: proof)
        if let before, let left = formerVersionCount(), left < before {
            proof.conversation.say("\((before - left).counting("former version")) expired under the new policy.")
        }
        return changes
    }

    /// Throws unless there is a vault, its device key is present, and its database passes an integrity check.
    package func checkDatabase() throws {
        _ = try headers.verified()
        guard try withStorage({ try $0.store.isSound() }) else { throw Database.malformed }
    }

    package func recordCount() throws -> Int? {
        try withStorage { storage in try storage.store.records.count().map { try $0 - storage.store.records.keyCount() }
        }
    }

    package func keyCount() throws -> Int { try withStorage { try $0.store.records.keyCount() } }

    package func documentCount() throws -> Int { try withStorage { try $0.store.records.documents.count() } }

    /// Resets the idle timer at each step of a document stream, so that only a stalled stream lets the vault lock.
    func noteUse(of lease: Lease) throws {
        lockState.lockIfIdle()
        try lease.check()
        try lockState.use(lease)
    }

    /// Moves changed contents out of the log, so that damage to them is always detected. A host calls this after a lock.
    package func settleContents() {
        try? headers.withState { if $0.loaded != nil { try database.store().scrubIfContentsChanged() } }
    }
}
