/// The data under ``LockState``'s mutex: the vault's state, and every lease on its keys.
struct LockStateData: Sendable {
    private(set) var state = VaultState.unenrolled
    /// Holds the keys exactly while the state is `unlocked`.
    var unlocked: Lease?
    /// Set from an unlock until the session ends, which a screen lock, sleep and the idle lock do not cause.
    var sessionKeys: SessionKeys?
    private(set) var operations: [Lease] = []
    private var lastUse = Duration.zero
    /// Whether the vault is on its way to another agent, so that no operation may begin.
    var isClosed = false
    var idleLock: Duration?
    /// The machine's total time asleep, as of the last check.
    var asleep: Duration?
    /// A managed vault's offline window, which is more recent than the header's copy, and the device that it belongs
    /// to.
    var window: OfflineWindow?
    var device: DeviceIdentity?

    /// Follows the state table, and drops the keys on any way out of `unlocked`.
    mutating func apply(_ event: VaultState.Event) {
        state = state.after(event) ?? state
        if state == .unenrolled || state == .unavailable {
            window = nil
            device = nil
        }
        if state == .unenrolled || state == .stale { sessionKeys = nil }
        guard state != .unlocked else { return }
        unlocked?.revoke()
        unlocked = nil
    }

    /// Counts the time offline up to `now`, and drops every key if that ends the window. Returns why, if it just did.
    @discardableResult
    mutating func checkWindow(at now: ClockReading) -> MortiseError? {
        window?.advance(to: now)
        guard state != .stale, let staleness = window?.staleness else { return nil }
        for lease in operations.filter({ !$0.outlivesWindow }) + [unlocked].compactMap({ $0 }) {
            lease.revoke(because: staleness)
        }
        apply(.windowEnded)
        return staleness
    }

    /// Takes the window of a new grant, or of a header that was just read. The next step checks whether it has ended.
    mutating func reopenWindow(_ new: OfflineWindow?, at now: ClockReading) {
        // A revocation that could not be written down holds for as long as the process lives.
        guard window?.obstacle?.cause != .revoked else { return }
        window = new
        window?.advance(to: now)
        if window?.staleness == nil { apply(.checkedIn) }
    }

    mutating func begin(outlivingWindow: Bool = false) -> Lease {
        let lease = Lease(revocation: isClosed ? .beingMoved : .overtakenByLock, outlivesWindow: outlivingWindow)
        if isClosed { lease.revoke() }
        operations.append(lease)
        return lease
    }

    mutating func end(_ lease: Lease) {
        lease.revoke()
        operations.removeAll { $0 === lease }
    }

    /// Ends every operation, and drops the keys but for the session's.
    mutating func lock() {
        for lease in operations { end(lease) }
        apply(.lock)
    }

    mutating func noteUse(at now: ClockReading, by lease: Lease? = nil) {
        if lease?.countsAsUse != false { lastUse = now.uptime }
    }

    /// The time until the idle lock. Nil if the vault is not unlocked, or has no idle lock.
    func idleTimeLeft(at now: ClockReading) -> Duration? {
        guard state == .unlocked, let idleLock else { return nil }
        return max(.zero, lastUse + idleLock - now.uptime)
    }
}
