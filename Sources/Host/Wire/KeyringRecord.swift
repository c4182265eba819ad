/// Where a vault keeps the password of the desktop's login keyring. It is an ordinary record, so backups carry it.
package enum KeyringRecord {
    package static let name = ownRecordPrefix + "login-keyring"
    package static let secretField = "password"
    /// Written only once the keyring is under the secret. Without it, logins hand nothing over.
    package static let enabledField = "enabled"
}
