/// What autofill found for a page.
package struct Matches: Sendable {
    /// The logins that suit it, the closest first.
    package var logins: [Login] = []
    /// The records that were kept from an HTTP page because their address has no scheme, which means HTTPS.
    package var takenForHTTPS: [String] = []
    /// Whether an entry that might have suited it is damaged. That keeps no sound login back.
    package var hasDamage = false

    package init() {}
}
