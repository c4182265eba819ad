/// The secret from which each backup's own key is derived.
///
/// It is derived from the account key and stored under the device key, so that a locked vault can encrypt a backup. It
/// opens no record, since the backup's contents are ciphertext already.
struct BackupRoot {
    /// For a vault whose device key is gone, or that has not been unlocked since format 1. The backup's frames then
    /// detect damage, but not tampering.
    static let unkeyed = BackupRoot(secret: Secret(copying: []))

    private let secret: Secret

    var isKeyed: Bool { secret.count > 0 }

    /// Derives a backup's key from its preamble. That has a random salt, and is thereby authenticated with every frame.
    func key(forPreamble preamble: [UInt8]) throws -> BackupKey {
        try BackupKey(Purpose.backupFrameKey.derive(secret, Secret(copying: preamble)))
    }

    func store(in notes: NotesTable, under key: HeaderKey, generation: Generation) throws {
        try notes.set(.backupRoot, to: key.seal(secret, in: generation.context(.storedBackupRoot)))
    }
}

extension BackupRoot {
    init(_ account: AccountKey) { secret = Purpose.backupRoot.derive(account.secret) }

    init?(in notes: NotesTable, under key: HeaderKey, generation: Generation) throws {
        guard let sealed = try notes.value(.backupRoot),
            let secret = key.open(sealed, in: generation.context(.storedBackupRoot))
        else { return nil }
        self.secret = secret
    }
}
