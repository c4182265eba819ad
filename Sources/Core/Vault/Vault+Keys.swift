// Named keys. ``UnlockedVault/createKey(named:lifetime:)`` makes one.
extension Vault {
    /// The 32 bytes of a key, if its lifetime allows that now. Unlike an unlocked vault, it serves after a screen lock.
    ///
    /// Throws `inputNeeded` if the vault is locked and the key is not held, or if its lifetime is `fresh`.
    public func key(named name: String) throws -> Secret {
        try contents.sessionKey(named: Name(ofKey: name))?.secret ?? unlocked().key(named: name)
    }

    /// Checks a way, and gives the 32 bytes of a key of any lifetime. The lock state stays as it was.
    public func freshKey(named name: String, with way: String? = nil, asking conversation: any Conversation) throws
        -> Secret
    {
        let name = try Name(ofKey: name)
        return try unlocker.withFreshKeys(by: way, asking: conversation) {
            try UnlockedVault(contents: contents, lease: $0).storedKey(named: name).secret
        }
    }

    /// Removes a key. It is kept as a removed record is, and ``undoKey(named:previous:proof:)`` brings it back.
    public func removeKey(named name: String, proof: Proof) throws {
        let name = try Name(ofKey: name)
        try contents.withProof(proof) { try $0.removeKey(name) }
    }

    /// Brings back a removed key. One that has taken its name meanwhile is kept as a former version in turn.
    ///
    /// `previous` counts back through the keys that have had the name.
    public func undoKey(named name: String, previous: Int = 1, proof: Proof) throws {
        let name = try Name(ofKey: name)
        try contents.withProof(proof) { try $0.undoKey(name, previous: previous) }
    }
}
