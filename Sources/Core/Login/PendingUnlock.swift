/// The vault's key, unwrapped for a login that its PAM host has not accepted yet. Locking or releasing this drops it.
package final class PendingUnlock: Sendable {
    private let engine: UnlockEngine
    private let lease: Lease

    /// Takes over the keys of an operation that is about to end.
    init(of engine: UnlockEngine, keysOf operation: Lease) throws {
        self.engine = engine
        lease = try engine.lockState.extend(operation)
    }

    deinit { engine.lockState.end(lease) }

    /// Unlocks, unless a lock or a rotation has come first.
    package func confirm() throws { try engine.unlocker.admit(lease) }
}
