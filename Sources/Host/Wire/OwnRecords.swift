import MortiseBase

/// Mortise's own records have names that start with this. A request changes one only with the flag `force`.
package let ownRecordPrefix = "mortise/"

extension Request {
    package func mayChange(_ name: String) -> Bool { has(.force) || !name.utf8.starts(with: ownRecordPrefix.utf8) }

    package func checkMayChange(_ name: String) throws {
        guard !mayChange(name) else { return }
        let owner = name == KeyringRecord.name ? "`mortise keyring disable` removes it safely. " : ""
        throw MortiseError(
            .refused,
            "\(name.quoted) is under \(ownRecordPrefix), where Mortise keeps its own records. Nothing was changed.",
            advice: "\(owner)If you mean it, add `--force`.")
    }
}

/// Where a vault keeps the password of the desktop's login keyring. It is an ordinary record, so backups carry it.
package enum KeyringRecord {
    package static let name = ownRecordPrefix + "login-keyring"
    package static let secretField = "password"
    /// Set once the keyring is encrypted with the secret. Without this field, a login does not pass the secret on.
    package static let enabledField = "enabled"
}

/// Where a vault keeps an SSH key: in an ordinary record, whose name is the prefix and then the key's.
package enum SSHKeyRecord {
    package static let prefix = ownRecordPrefix + "ssh/"
    /// The key's file, with no passphrase. It is written last, so a record without it is ignored.
    package static let privateField = "key"
    package static let publicField = "public"
    /// "yes" if the SSH agent must ask before each use.
    package static let confirmField = "confirm"
}
