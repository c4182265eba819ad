/// Whatever an app encrypts under a key that changes with each rotation.
///
/// An app whose keys may stay the same needs none: see ``UnlockedKeys/key(named:)``.
public protocol Payload: Sendable {
    /// Encrypts everything anew. It is called within ``HeaderStore/commit(_:alongWith:)``, and throwing cancels that.
    ///
    /// If header and payload share no transaction, keep the data under the former key until an unlock gives the new
    /// key's ID.
    func rotate(_ rotation: KeyRotation) throws
}

/// The key that a ``Payload`` is encrypted under, until the next rotation.
public struct PayloadKey: Sendable {
    /// A public name for it, which differs for each key.
    public let id: [UInt8]

    /// Its 32 bytes.
    public let secret: Secret

    init(_ keys: VaultKeys) {
        id = keys.generation.keyID
        secret = Purpose.payloadKey.derive(keys.account.secret)
    }
}

/// The replacement of a vault's keys, as when a factor is removed.
public struct KeyRotation {
    package let old: VaultKeys
    package let new: VaultKeys
    package let headerKey: HeaderKey
    /// Locking the vault revokes it, and the rotation should then stop.
    package let lease: Lease

    /// The key that the payload is under.
    public var formerKey: PayloadKey { PayloadKey(old) }

    /// The key that it is to be under.
    public var newKey: PayloadKey { PayloadKey(new) }
}
