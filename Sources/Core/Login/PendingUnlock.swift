/// The vault's key, unwrapped for a login that its host has yet to let in. A lock drops it, as does letting go of this.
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
