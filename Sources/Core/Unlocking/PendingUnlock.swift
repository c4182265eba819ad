/// The vault's key, unwrapped for a login that its host has yet to let in. A lock drops it, as does letting go of this.
package final class PendingUnlock: Sendable {
    private let vault: Vault
    private let lease: Lease

    /// Takes over the keys of an operation that is about to end.
    init(of vault: Vault, keysOf operation: Lease) throws {
        self.vault = vault
        lease = try vault.session.withLock { session in
            let keys = try operation.keys()
            let lease = session.begin()
            lease.hold(keys)
            return lease
        }
    }

    deinit { vault.session.withLock { $0.end(lease) } }

    /// Unlocks, unless a lock or a rotation has come first.
    package func confirm() throws { _ = try vault.admit(lease) }
}
