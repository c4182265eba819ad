/// The secret from which each backup's own key is derived.
///
/// It comes from the account key, and is kept under the device key, so that a locked vault can seal a backup. What it
/// seals is ciphertext already: it opens no record.
struct BackupRoot {
    /// For a vault whose device key is gone, or that has not been unlocked since format 1. The backup's frames then show
    /// damage, but not tampering.
    static let unkeyed = BackupRoot(secret: Secret(copying: []))

    private let secret: Secret

    var isKeyed: Bool { secret.count > 0 }

    /// The preamble has a random salt, and is so authenticated with every frame.
    func key(forPreamble preamble: [UInt8]) throws -> BackupKey {
        try BackupKey(Purpose.backupFrameKey.derive(secret, Secret(copying: preamble)))
    }

    func store(in notes: Notes, under key: HeaderKey, generation: Generation) throws {
        try notes.set(.backupRoot, to: key.seal(secret, in: generation.context(.storedBackupRoot)))
    }
}

extension BackupRoot {
    init(_ account: AccountKey) { secret = Purpose.backupRoot.derive(account.secret) }

    init?(in notes: Notes, under key: HeaderKey, generation: Generation) throws {
        guard let sealed = try notes.value(.backupRoot),
            let secret = key.open(sealed, in: generation.context(.storedBackupRoot))
        else { return nil }
        self.secret = secret
    }
}
