import Synchronization

/// Whether a vault is locked, who holds its keys, and how long it may stay open. Nothing here waits for a disk.
package final class LockState: Sendable {
    /// Reading two clocks is not exact, and no machine sleeps and wakes within this.
    private static let shortestSleep = Duration.milliseconds(250)

    private let session = Mutex(Session())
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

    /// Drops every key, and makes every operation that is under way fail.
    package func lock() {
        let wasUnlocked = session.withLock { session in
            defer { session.apply(.lock) }
            session.revokeOperations()
            return session.state == .unlocked
        }
        if wasUnlocked { report(.locked) }
    }

    /// Returns when to call again, or nil if there is no need.
    @discardableResult
    package func lockIfIdle() -> Duration? {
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

    /// Locks if the machine has slept since the last call. Every step of every operation begins with this.
    ///
    /// A host that hears of a sleep beforehand locks then. This is for the sleep that nobody announced.
    package func lockIfSlept() {
        let asleep = clock.now().asleep
        let wasInUse = session.withLock { session in
            let before = session.asleep ?? asleep
            guard asleep > before + Self.shortestSleep else {
                session.asleep = before
                return false
            }
            session.asleep = asleep
            defer { session.apply(.lock) }
            return session.revokeOperations() > 0 || session.state == .unlocked
        }
        if wasInUse { report(.lockedAfterSleep) }
    }

    /// Drops the keys if the offline window has ended. Every step of every operation calls it.
    package func judgeFreshness() {
        // Read under the mutex, or a thread that was held up would bring an uptime that runs backwards.
        if let cause = session.withLock({ $0.window == nil ? nil : $0.judge(at: clock.now()) }) {
            report(.wentStale(cause))
        }
    }

    /// Runs an operation that a lock can overtake. Whatever keys it earns are dropped when it ends.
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
    package func close(sparing lease: Lease) { session.withLock { $0.close(sparing: lease) } }

    package func reopen() { session.withLock { $0.reopen() } }

    /// Unlocks with the keys of an operation, unless a lock came first. Returns the unlocked vault's lease.
    package func admit(_ operation: Lease) throws -> Lease {
        try session.withLock { try $0.admit(operation, at: clock.now()) }
    }

    /// The keys of `lease`, for one step that keeps the vault from falling idle.
    @discardableResult
    package func use(_ lease: Lease) throws -> VaultKeys {
        let keys = try lease.keys()
        session.withLock { $0.noteUse(at: clock.now(), by: lease) }
        return keys
    }

    /// Follows a change of factors or policy, which may have rotated the keys.
    package func follow(_ policy: Policy, keys: VaultKeys) {
        session.withLock { session in
            session.unlocked?.hold(keys)
            session.idleLock = policy.idleLock
            session.noteUse(at: clock.now())
        }
    }

    /// Follows a header that was just read or renewed, and its offline window.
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
            session.judge(at: clock.now())
            return true
        }
        if isOurs { report(.wentStale(.revoked)) }
        return isOurs
    }
}
