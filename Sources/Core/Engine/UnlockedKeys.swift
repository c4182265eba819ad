/// The keys of an ``UnlockEngine``, for as long as it stays unlocked.
///
/// It holds no key itself. Once the vault is locked, every use throws `inputNeeded`, even after another unlock.
public struct UnlockedKeys: Sendable {
    package let engine: UnlockEngine
    package let lease: Lease

    /// The 32 secret bytes called `name`. Each name has its own, which tell nothing of any other's.
    ///
    /// They are the same after every rotation and recovery. So removing a factor does not protect what lies under them
    /// from someone who has that factor and an old copy of the header.
    public func key(named name: String) throws -> Secret {
        let name = try Name(name, as: "key's name")
        return try engine.headers.withKeys(of: lease) {
            try KeyRoot(for: .unlocked, in: $0.header, with: $1).key(named: name)
        }
    }

    /// The key that the engine's ``Payload`` is under now. Throws `badInput` if it has none, since the key will change.
    public func payloadKey() throws -> PayloadKey {
        guard engine.payload != nil else { throw MortiseError(.badInput, "The engine was given no payload.") }
        return try engine.headers.withKeys(of: lease) { PayloadKey($1) }
    }

    /// Calls `action` the moment that the vault locks, whatever the cause, for as long as the result is kept.
    ///
    /// It must wait for nothing, and must not call the vault.
    public func onLock(_ action: @escaping @Sendable () -> Void) -> LockWatch { lease.watch(action) }
}
