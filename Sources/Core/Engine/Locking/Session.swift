/// The vault's state, and all who hold its keys. It has a mutex of its own, so that a lock waits for no disk.
struct Session: Sendable {
    private(set) var state = VaultState.unenrolled
    /// Holds the keys exactly while the state is `unlocked`.
    private(set) var unlocked: Lease?
    private var operations: [Lease] = []
    private var lastUse = Duration.zero
    /// Whether the vault is on its way to another agent, so that no operation may begin.
    private var isClosed = false
    var idleLock: Duration?
    /// How long the machine had slept in all, when that was last acted on.
    var asleep: Duration?
    /// A managed vault's window, which here runs ahead of the header's, and the device that it is of.
    var window: OfflineWindow?
    var device: DeviceIdentity?

    /// Follows the state table, and drops the keys on any way out of `unlocked`.
    mutating func apply(_ event: VaultState.Event) {
        state = state.after(event) ?? state
        if state == .unenrolled || state == .unavailable {
            window = nil
            device = nil
        }
        guard state != .unlocked else { return }
        unlocked?.revoke()
        unlocked = nil
    }

    /// Counts the time offline up to `now`, and drops every key if that ends the window. Returns why, if it just did.
    @discardableResult
    mutating func judge(at now: ClockReading) -> MortiseError? {
        window?.advance(to: now)
        guard state != .stale, let staleness = window?.staleness else { return nil }
        for lease in operations.filter({ !$0.outlivesWindow }) + [unlocked].compactMap({ $0 }) {
            lease.revoke(because: staleness)
        }
        apply(.windowEnded)
        return staleness
    }

    /// Takes the window of a new grant, or of a header that was just read. The next step judges it.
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

    /// Returns how many there were.
    @discardableResult
    mutating func revokeOperations() -> Int {
        defer { for lease in operations { end(lease) } }
        return operations.count
    }

    /// Locks, and ends every operation but one, until ``reopen()``.
    mutating func close(sparing spared: Lease) {
        apply(.lock)
        for lease in operations where lease !== spared { end(lease) }
        isClosed = true
    }

    mutating func reopen() { isClosed = false }

    /// Unlocks with the keys of an operation, unless a lock came first. Returns the unlocked vault's lease.
    mutating func admit(_ operation: Lease, at now: ClockReading) throws -> Lease {
        let keys = try operation.keys()
        if let staleness = window?.staleness { throw staleness }
        guard state.after(.wayGiven) == .unlocked else { throw MortiseError.changedMeanwhile }
        apply(.wayGiven)
        let lease = unlocked ?? Lease(revocation: .locked)
        lease.hold(keys)
        unlocked = lease
        noteUse(at: now)
        return lease
    }

    mutating func noteUse(at now: ClockReading, by lease: Lease? = nil) {
        if lease?.countsAsUse != false { lastUse = now.uptime }
    }

    /// How long it may yet lie unused. Nil if it is not unlocked, or may do so for ever.
    func idleTimeLeft(at now: ClockReading) -> Duration? {
        guard state == .unlocked, let idleLock else { return nil }
        return max(.zero, lastUse + idleLock - now.uptime)
    }
}
