import Synchronization

/// The right to finish an operation, and the keys that it has earned so far. A lock revokes every lease at once.
final class Lease: Sendable {
    private struct Holding {
        var keys: VaultKeys?
        var isRevoked = false
        var watchers: [ObjectIdentifier: @Sendable () -> Void] = [:]
    }

    private let holding = Mutex(Holding())
    let revocation: MortiseError

    /// `revocation` is what its holder is told once it is revoked.
    init(revocation: MortiseError) { self.revocation = revocation }

    var isRevoked: Bool { holding.withLock { $0.isRevoked } }

    func check() throws { if isRevoked { throw revocation } }

    /// The keys. They are for one step: a caller that waits for a person must not keep them.
    func keys() throws -> VaultKeys {
        guard let keys = holding.withLock({ $0.keys }) else { throw revocation }
        return keys
    }

    /// Takes the keys, unless it is revoked.
    func hold(_ keys: VaultKeys) { holding.withLock { if !$0.isRevoked { $0.keys = keys } } }

    func revoke() {
        let watchers = holding.withLock { exchange(&$0, with: Holding(isRevoked: true)).watchers }
        for action in watchers.values { action() }
    }

    /// Calls `action` on revocation, or now if that is past, while the result is kept. It must wait for nothing.
    func watch(_ action: @escaping @Sendable () -> Void) -> LockWatch {
        let watch = LockWatch(of: self)
        let isPast = holding.withLock { holding in
            if !holding.isRevoked { holding.watchers[ObjectIdentifier(watch)] = action }
            return holding.isRevoked
        }
        if isPast { action() }
        return watch
    }

    fileprivate func forget(_ watch: ObjectIdentifier) {
        _ = holding.withLock { $0.watchers.removeValue(forKey: watch) }
    }
}

/// Keeps an action waiting for a lock, until its last reference goes.
package final class LockWatch: Sendable {
    private let lease: Lease

    fileprivate init(of lease: Lease) { self.lease = lease }

    deinit { lease.forget(ObjectIdentifier(self)) }
}
