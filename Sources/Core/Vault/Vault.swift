import Synchronization

/// One random key, wrapped once per factor, and the records under it.
///
/// A vault may be used from many threads at once, and by one process at a time. Its methods throw ``MortiseError``.
/// No prompt or key derivation holds up another caller, and ``lock()`` waits for nothing.
public final class Vault: Sendable {
    /// What is open on the disk.
    struct Disk: Sendable {
        var folder: VaultFolder
        var storage: Storage?
        /// Whether provisioning, restoring or recovering is under way. Only one can be.
        var isProvisioning = false
        /// The device states of enrolments that are under way, which no header names yet.
        var pendingStates: [[UInt8]] = []
        /// How many more the device is making just now.
        var statesInTheMaking = 0
        /// What keeps the device key, as the database last said.
        var protection: DeviceProtection?
        /// What the last whole backup holds, until its maker says that it is stored.
        var backedUpState: ContentState?
    }

    let registry: Registry
    /// Each of another kind, and never none.
    let devices: [any DeviceKey]
    let clock: any Clock
    let allowance: (any Allowance)?
    let authority: (any Authority)?
    let documents: DocumentFolder
    let report: @Sendable (VaultEvent) -> Void

    // Where a thread needs several of these, it takes them in this order.
    /// Held through a sync, or a write to the authority.
    let errands = Mutex(())
    /// Held from a guess's charge until its verdict, so that right guesses at one moment earn no delay; and
    /// for all other stretching.
    let guessing = Mutex(())
    let disk: Mutex<Disk>
    let session = Mutex(Session())

    /// Takes charge of the vault in `folder`, which need not exist yet. It starts locked.
    ///
    /// Throws `unavailable` if another process has it. A vault that is damaged, or another device's, is opened all
    /// the same: ``status()`` says so, and ``recover(policy:keyFrom:asking:)`` can mend it.
    /// `formerKey`, which is of another kind than `deviceKey`, opens a vault that was made under it until
    /// ``rebind(proof:asking:)`` has moved that vault.
    public convenience init(
        at folder: String, factors: Registry, deviceKey: any DeviceKey, formerKey: (any DeviceKey)? = nil,
        clock: any Clock = SystemClock()
    ) throws {
        try self.init(at: folder, factors: factors, deviceKey: deviceKey, formerKey: formerKey, clock: clock) { _ in }
    }

    package init(
        at folder: String, factors: Registry, deviceKey: any DeviceKey, formerKey: (any DeviceKey)?, clock: any Clock,
        allowance: (any Allowance)? = nil, authority: (any Authority)? = nil,
        report: @escaping @Sendable (VaultEvent) -> Void
    ) throws {
        guard deviceKey.protection != formerKey?.protection else {
            throw MortiseError(.badInput, "A vault cannot tell two device keys of one kind apart.")
        }
        (registry, self.clock, self.allowance, self.report) = (factors, clock, allowance, report)
        self.authority = authority
        devices = [deviceKey, formerKey].compactMap { $0 }
        documents = DocumentFolder(in: VaultFolder(path: folder))
        disk = Mutex(Disk(folder: VaultFolder(path: folder)))
        try withDisk { disk in
            try disk.folder.hold()
            // These finish what a crash cut short. Any trouble is for `status` to tell.
            _ = try? hasDatabase(&disk)
            try? settleBindings(&disk)
        }
    }

    deinit {
        lock()
        flush()
    }

    /// Drops every key, and makes every unlock or change that is under way fail.
    public func lock() {
        let wasUnlocked = session.withLock { session in
            defer { session.apply(.lock) }
            session.revokeOperations()
            return session.state == .unlocked
        }
        if wasUnlocked { report(.locked) }
    }

    /// Locks if the policy's `idleLock` has run out. Returns when to call again, or nil if there is no need.
    ///
    /// An idle vault gives nothing out whether or not this is called. Calling it gets the keys out of memory on time.
    @discardableResult
    public func lockIfIdle() -> Duration? {
        lockIfSlept()
        judgeFreshness()
        let (idle, fresh) = session.withLock { session in
            let left = session.idleTimeLeft(at: clock.now())
            if left == .zero { session.apply(.lock) }
            return (left, session.state == .stale ? nil : session.window?.left)
        }
        if idle == .zero { report(.lockedWhenIdle) }
        return [idle == .zero ? nil : idle, fresh].compactMap { $0 }.min()
    }

    /// The records, if the vault is unlocked. Throws `inputNeeded` if it is locked.
    public func unlocked() throws -> UnlockedVault {
        lockIfIdle()
        // The vault's own state comes first: one that is missing or damaged is not merely locked.
        try withStorage { _ in }
        try checkFresh()
        guard let lease = session.withLock({ $0.unlocked }) else { throw MortiseError.locked }
        return UnlockedVault(vault: self, lease: lease)
    }

    /// Moves all that is committed out of the log, as a host does before it exits.
    package func flush() {
        saveElapsed()
        disk.withLock { $0.storage?.store.scrub() }
    }

    /// Lets go of the folder, so that another `Vault` can have it. Any later use takes it again.
    package func close() {
        lock()
        flush()
        disk.withLock { disk in
            unload(&disk)
            disk.folder = VaultFolder(path: disk.folder.path)
        }
    }

    /// Moves changes to the contents out of the log, as a host does after a lock. Damage to them then always shows.
    package func settleContents() { disk.withLock { $0.storage?.store.scrubIfContentsChanged() } }

    /// Runs an operation that a lock can overtake. Whatever keys it earns are dropped when it ends.
    func operation<Result>(outlivingWindow: Bool = false, _ body: (Lease) throws -> Result) throws -> Result {
        lockIfSlept()
        let lease = session.withLock { $0.begin(outlivingWindow: outlivingWindow) }
        defer { session.withLock { $0.end(lease) } }
        do { return try body(lease) } catch { throw MortiseError(error) }
    }

    func withDisk<Result: Sendable>(_ body: (inout Disk) throws -> Result) throws -> Result {
        lockIfSlept()
        judgeFreshness()
        return try disk.withLock { disk in
            do { return try body(&disk) } catch { throw suiting(MortiseError(error), to: &disk) }
        }
    }

    /// Visits the database. Nothing that may wait for a person or a factor belongs in `body`.
    func withStorage<Result: Sendable>(_ body: (inout Storage) throws -> Result) throws -> Result {
        try withDisk { disk in
            var storage = try load(&disk)
            defer { disk.storage = storage }
            return try body(&storage)
        }
    }

    /// Visits the database with a lease's keys, provided that they are still the vault's.
    func withKeys<Result: Sendable>(of lease: Lease, _ body: (inout Storage, VaultKeys) throws -> Result) throws
        -> Result
    {
        lockIfIdle()
        return try withStorage { storage in
            let keys = try lease.keys()
            guard keys.generation == storage.header.generation else { throw MortiseError.changedMeanwhile }
            session.withLock { $0.noteUse(at: clock.now(), by: lease) }
            return try body(&storage, keys)
        }
    }

    /// The open database, opening it if need be. A failure is not remembered, since its cause may pass.
    func load(_ disk: inout Disk) throws -> Storage {
        if disk.storage?.store.hasChanged == true { unload(&disk) }
        if let storage = disk.storage { return storage }
        do {
            disk.protection = nil
            let store = try openStore(&disk)
            let row = try store.row()
            disk.protection = row.protection
            let storage = try Storage(store, row: row, device: device(keeping: row.protection))
            try adopt(storage, into: &disk, after: .headerVerified)
            releaseUnused(disk)
            if storage.header.isOlderCopy { report(.olderCopyFound) }
            return storage
        } catch {
            let error = MortiseError(error)
            session.withLock { $0.apply(error.code == .unenrolled ? .erased : .headerUnusable) }
            throw error
        }
    }

    func openStore(_ disk: inout Disk) throws -> Store {
        guard try hasDatabase(&disk) else { throw disk.folder.revocationCause ?? .noVault }
        return try Store(path: disk.folder.database)
    }

    func hasDatabase(_ disk: inout Disk) throws -> Bool {
        try disk.folder.hold()
        if try disk.folder.isMarkedForErasure() { try finishErasing(&disk) }
        return try Files.exists(disk.folder.database)
    }

    func adopt(_ storage: Storage, into disk: inout Disk, after event: VaultState.Event) throws {
        let window = try currentWindow(of: storage)
        disk.storage = storage
        try? disk.folder.removeOtherNames()
        try? disk.folder.setAddress(storage.header.membership?.address)
        // Trouble with documents' files must not stop an unlock.
        try? documents.settle(with: storage)
        session.withLock { session in
            session.apply(event)
            session.idleLock = storage.header.policy.idleLock
            if session.device != storage.header.membership?.device { session.window = nil }
            session.device = storage.header.membership?.device
            session.reopenWindow(window, at: clock.now())
        }
        judgeFreshness()
    }

    func unload(_ disk: inout Disk) {
        session.withLock { $0.apply(.lock) }
        disk.protection = disk.storage?.header.protection ?? disk.protection
        disk.storage = nil
    }
}
