import Synchronization

/// Whether a vault is locked, who holds its keys, and how long it may stay open. Nothing here waits for a disk.
package final class LockState: Sendable {
    /// Sleep is measured as the difference of two clocks, which is inexact. No machine sleeps and wakes within this
    /// time.
    private static let shortestSleep = Duration.milliseconds(250)

    private let session = Mutex(LockStateData())
    private let clock: any VaultClock
    private let report: @Sendable (VaultEvent) -> Void

    package init(clock: any VaultClock, report: @escaping @Sendable (VaultEvent) -> Void) {
        self.clock = clock
        self.report = report
    }

    package var state: VaultState { session.withLock { $0.state } }

    package var isUnlocked: Bool { state == .unlocked }

    /// Holds the keys, exactly while the vault is unlocked.
    package var unlocked: Lease? { session.withLock { $0.unlocked } }

    /// Nil unless an open vault is managed.
    package var window: OfflineWindow? { session.withLock { $0.window } }

    package var device: DeviceIdentity? { session.withLock { $0.device } }

    package func apply(_ event: VaultState.Event) { session.withLock { $0.apply(event) } }

    /// Nil once the session has ended. It checks the offline window first.
    package var sessionKeys: SessionKeys? {
        checkOfflineWindow()
        return session.withLock { $0.sessionKeys }
    }

    /// Whether there are ``sessionKeys``, with no check of the offline window.
    package var hasSession: Bool { session.withLock { $0.sessionKeys != nil } }

    /// Drops the keys, and makes every operation that is under way fail.
    package func lock(keepingSessionKeys: Bool = false) {
        let wasUnlocked = session.withLock { session in
            if !keepingSessionKeys { session.sessionKeys = nil }
            defer { session.lock() }
            return session.state == .unlocked
        }
        if wasUnlocked { report(.locked) }
    }

    /// Returns when to call again, or nil if there is no need.
    @discardableResult
    package func lockIfIdle() -> Duration? {
        lockIfSlept()
        checkOfflineWindow()
        let (idle, fresh) = session.withLock { session in
            let left = session.idleTimeLeft(at: clock.now())
            if left == .zero { session.apply(.lock) }
            return (left, session.state == .stale ? nil : session.window?.left)
        }
        if idle == .zero { report(.lockedWhenIdle) }
        return [idle == .zero ? nil : idle, fresh].compactMap { $0 }.min()
    }

    /// Locks if the machine has slept since the last call. Every step of every operation begins with this.
    ///
    /// A host that is told of a sleep locks before it. This catches a sleep that was not announced.
    package func lockIfSlept() {
        let asleep = clock.now().asleep
        let wasInUse = session.withLock { session in
            let before = session.asleep ?? asleep
            guard asleep > before + Self.shortestSleep else {
                session.asleep = before
                return false
            }
            session.asleep = asleep
            defer { session.lock() }
            return !session.operations.isEmpty || session.state == .unlocked
        }
        if wasInUse { report(.lockedAfterSleep) }
    }

    /// Drops the keys if the offline window has ended. Every step of every operation calls it.
    package func checkOfflineWindow() {
        // The clock is read under the mutex. Otherwise a delayed thread could bring an uptime that runs backwards.
        if let cause = session.withLock({ $0.window == nil ? nil : $0.checkWindow(at: clock.now()) }) {
            report(.wentStale(cause))
        }
    }

    /// Runs an operation that locking the vault cancels. The keys that it unwraps are dropped when it ends.
    package func operation<Result>(outlivingWindow: Bool = false, _ body: (Lease) throws -> Result) throws -> Result {
        lockIfSlept()
        let lease = session.withLock { $0.begin(outlivingWindow: outlivingWindow) }
        defer { end(lease) }
        do { return try body(lease) } catch { throw MortiseError(error) }
    }

    /// Gives an operation's keys to a new lease that outlasts it, until a lock or ``end(_:)``.
    package func extend(_ operation: Lease) throws -> Lease {
        try session.withLock { session in
            let keys = try operation.keys()
            let lease = session.begin()
            lease.hold(keys)
            return lease
        }
    }

    package func end(_ lease: Lease) { session.withLock { $0.end(lease) } }

    /// Locks, and lets no operation but one run, until ``reopen()``.
    package func close(sparing spared: Lease) {
        session.withLock { session in
            session.apply(.lock)
            session.sessionKeys = nil
            for lease in session.operations where lease !== spared { session.end(lease) }
            session.isClosed = true
        }
    }

    package func reopen() { session.withLock { $0.isClosed = false } }

    /// Unlocks with the keys of an operation, unless a lock came first. Returns the unlocked vault's lease.
    package func admit(_ operation: Lease, holding sessionKeys: SessionKeys) throws -> Lease {
        try session.withLock { session in
            let keys = try operation.keys()
            if let staleness = session.window?.staleness { throw staleness }
            guard session.state.after(.wayGiven) == .unlocked else { throw MortiseError.changedMeanwhile }
            session.apply(.wayGiven)
            let lease = session.unlocked ?? Lease(revocation: .locked)
            lease.hold(keys)
            session.unlocked = lease
            session.sessionKeys = sessionKeys
            session.noteUse(at: clock.now())
            return lease
        }
    }

    /// Takes on a change of the session's keys, unless the session has ended. Returns whether they have other names now.
    package func replaceSessionKeys(with new: SessionKeys) -> Bool {
        session.withLock { session in
            guard let old = session.sessionKeys else { return false }
            session.sessionKeys = new
            return old.names != new.names
        }
    }

    /// Returns the keys of `lease` for one step, and restarts the idle time.
    @discardableResult
    package func use(_ lease: Lease) throws -> VaultKeys {
        let keys = try lease.keys()
        session.withLock { $0.noteUse(at: clock.now(), by: lease) }
        return keys
    }

    /// Takes on a change of factors or policy, which may have rotated the keys.
    package func follow(_ policy: Policy, keys: VaultKeys) {
        session.withLock { session in
            session.unlocked?.hold(keys)
            session.idleLock = policy.idleLock
            session.noteUse(at: clock.now())
        }
    }

    /// Takes on a header that was just read or renewed, and its offline window.
    package func follow(_ header: Header, window: OfflineWindow?, after event: VaultState.Event? = nil) {
        session.withLock { session in
            if let event { session.apply(event) }
            session.idleLock = header.policy.idleLock
            if session.device != header.membership?.device { session.window = nil }
            session.device = header.membership?.device
            session.reopenWindow(window, at: clock.now())
        }
    }

    /// Drops the keys of a device that its authority has revoked. False if the vault is no longer that device's.
    package func revoke(_ device: DeviceIdentity) -> Bool {
        let isOurs = session.withLock { session in
            guard session.device == device else { return false }
            session.window?.obstacle = .revoked
            session.checkWindow(at: clock.now())
            return true
        }
        if isOurs { report(.wentStale(.revoked)) }
        return isOurs
    }
}
