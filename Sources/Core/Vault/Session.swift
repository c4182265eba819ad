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

    /// Follows the state table, and drops the keys on any way out of `unlocked`.
    mutating func apply(_ event: VaultState.Event) {
        state = state.after(event) ?? state
        guard state != .unlocked else { return }
        unlocked?.revoke()
        unlocked = nil
    }

    mutating func begin() -> Lease {
        let lease = Lease(revocation: isClosed ? .beingMoved : .overtakenByLock)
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
        guard state.after(.wayGiven) == .unlocked else { throw MortiseError.changedMeanwhile }
        apply(.wayGiven)
        let lease = unlocked ?? Lease(revocation: .locked)
        lease.hold(keys)
        unlocked = lease
        noteUse(at: now)
        return lease
    }

    mutating func noteUse(at now: ClockReading) { lastUse = now.uptime }

    /// How long it may yet lie unused. Nil if it is not unlocked, or may do so for ever.
    func idleTimeLeft(at now: ClockReading) -> Duration? {
        guard state == .unlocked, let idleLock else { return nil }
        return max(.zero, lastUse + idleLock - now.uptime)
    }
}
