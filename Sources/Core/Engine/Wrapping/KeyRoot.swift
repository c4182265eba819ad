/// What the named keys of one lifetime are derived from, in an app that uses the engine alone.
///
/// Each lifetime has its own, so the root that is held through a screen lock gives no key of another lifetime.
struct KeyRoot {
    /// The name of the session's root among the ``SessionKeys``.
    static let heldName = Name(stored: [])

    let secret: Secret

    func key(named name: Name) -> Secret { Purpose.namedKey.derive(secret, Secret(copying: name.bytes)) }
}

extension KeyRoot {
    init(for lifetime: KeyLifetime, in header: Header, with keys: VaultKeys) throws {
        guard let root = try header.openKeyring(with: keys.account).keyring.keyRoot else {
            throw MortiseError(.damaged, "The vault's named keys were lost to damage.", remedy: .restoreBackup)
        }
        secret = Purpose.lifetimeRoot.derive(root, Secret(copying: lifetime.rawValue.utf8))
    }
}
