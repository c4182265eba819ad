import Synchronization

/// The records and documents of one vault, and the engine whose keys they are under.
package final class VaultContents: EngineTask, Sendable {
    package let engine: UnlockEngine
    package let database: VaultDatabase
    package let folder: VaultFolder
    package let allowance: (any Allowance)?
    let upstream: any Upstream
    /// What the last whole backup holds, until its maker says that it is stored.
    let backedUpState = Mutex<ContentState?>(nil)

    package init(
        at path: String, factors: Registry, devices: DeviceKeys, clock: any VaultClock, allowance: (any Allowance)?,
        upstream: any Upstream, observer: @escaping @Sendable (VaultEvent) -> Void
    ) throws {
        folder = VaultFolder(path: path)
        database = VaultDatabase(at: path, clock: clock)
        self.allowance = allowance
        self.upstream = upstream
        engine = try UnlockEngine(
            store: database, payload: database, factors: factors, devices: devices, clock: clock, allowance: allowance,
            observer: observer)
    }

    package var documents: DocumentFolder { database.documents }

    package func unlocked() throws -> UnlockedVault {
        UnlockedVault(contents: self, lease: try unlocker.unlockedLease())
    }

    /// Visits the database. Nothing that may wait for a person or a factor belongs in `body`.
    package func withStorage<Value>(_ body: (Storage) throws -> Value) throws -> Value {
        try headers.withHeader { try body(database.storage(of: $0)) }
    }

    /// The same with a lease's keys, provided that they are still the vault's.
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
            try records.renewSideKeys(for: keys, headerKey: headerKey)
            try fill(records)
        }
    }

    /// The engine's status, with what only the database knows.
    package func status() -> VaultStatus {
        var status = engine.status()
        guard !status.factors.isEmpty else { return status }
        _ = try? headers.withState(within: HeaderKeeper.briefWait) { _ in database.noteBackupFacts() }
        database.backupFacts.withLock { $0 }.describe(in: &status, at: clock.now())
        return status
    }

    /// Visits every record in the clear. If some are damaged it visits the rest, and then throws.
    package func export(proof: Proof, _ visit: (PlainRecord) throws -> Void) throws {
        try lockState.operation { lease in
            try unlocker.take(proof, for: lease)
            if let count = try? documentCount(), count > 0 {
                proof.conversation.say(
                    "An export leaves documents out, and the vault has \(count). "
                        + (lockState.window == nil ? "A backup holds them." : "Save each with `mortise doc get`."))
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

    /// Throws unless there is a vault, this device vouches for it, and its database is sound throughout.
    package func checkDatabase() throws {
        _ = try headers.verified()
        guard try withStorage({ try $0.store.isSound() }) else { throw Database.malformed }
    }

    package func recordCount() throws -> Int? { try withStorage { try $0.store.records.count() } }

    /// Moves changes to the contents out of the log, as a host does after a lock. Damage to them then always shows.
    package func settleContents() {
        try? headers.withState { if $0.loaded != nil { try database.store().scrubIfContentsChanged() } }
    }
}
