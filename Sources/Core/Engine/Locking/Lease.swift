import Synchronization

/// One operation's permission to go on, and the keys that it has unwrapped so far. Locking revokes every lease at once.
package final class Lease: Sendable {
    private struct State {
        var keys: VaultKeys?
        var isRevoked = false
        var revocation: MortiseError
        var watchers: [ObjectIdentifier: @Sendable () -> Void] = [:]
    }

    private let holding: Mutex<State>
    /// Whether it is for a sign-in, which the end of the offline window must not cut short.
    let outlivesWindow: Bool
    /// Whether its work keeps the vault from falling idle.
    let countsAsUse: Bool

    package init(revocation: MortiseError, outlivesWindow: Bool = false, countsAsUse: Bool = true) {
        holding = Mutex(State(revocation: revocation))
        self.outlivesWindow = outlivesWindow
        self.countsAsUse = countsAsUse
    }

    /// The error that the operation gets once the lease is revoked.
    package var revocation: MortiseError { holding.withLock { $0.revocation } }

    package var isRevoked: Bool { holding.withLock { $0.isRevoked } }

    package func check() throws { if isRevoked { throw revocation } }

    /// The keys. They are for one step: a caller that waits for a person must not keep them.
    package func keys() throws -> VaultKeys {
        guard let keys = holding.withLock({ $0.keys }) else { throw revocation }
        return keys
    }

    /// Stores the keys, unless the lease is revoked.
    package func hold(_ keys: VaultKeys) { holding.withLock { if !$0.isRevoked { $0.keys = keys } } }

    package func revoke(because cause: MortiseError? = nil) {
        let watchers = holding.withLock { holding in
            let revocation = holding.isRevoked ? holding.revocation : cause ?? holding.revocation
            return exchange(&holding, with: State(isRevoked: true, revocation: revocation)).watchers
        }
        for action in watchers.values { action() }
    }

    /// Calls `action` on revocation, or at once if already revoked, as long as the result is kept. `action` must not
    /// block.
    package func watch(_ action: @escaping @Sendable () -> Void) -> LockWatch {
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
public final class LockWatch: Sendable {
    private let lease: Lease

    fileprivate init(of lease: Lease) { self.lease = lease }

    deinit { lease.forget(ObjectIdentifier(self)) }
}
