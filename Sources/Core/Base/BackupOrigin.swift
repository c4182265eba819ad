/// What can be told about a file from its first bytes, before a backup is written over it.
package enum BackupOrigin {
    /// What every backup starts with.
    package static let signature = Array("mortise backup\n\0".utf8)
    /// More than enough of the start to tell whose backup it is.
    package static let length = 512
}

/// How a file is related to a vault.
package enum BackupRelation: String, Sendable {
    /// A backup of the vault as it is now.
    case current
    /// A backup of a state that the vault has been through, so a new one may replace it.
    case ancestor
    /// A backup of this vault or of a copy of it, which may hold something that the vault never had.
    case diverged
    case otherVault
    case notABackup
}
