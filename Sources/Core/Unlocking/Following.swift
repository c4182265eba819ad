/// What the vault knows of how its password stands to the account's. Like the counters, it is no part of the anchor.
struct Following: OptionSet, Sendable {
    let rawValue: UInt8

    /// A login's password missed, so no more are tried.
    static let paused = Following(rawValue: 1)
    /// Root has set the account's password, perhaps to the one that it had.
    static let reset = Following(rawValue: 2)
    /// The user has heard of either.
    static let told = Following(rawValue: 4)

    var untoldDrift: PasswordDrift? {
        contains(.told) ? nil : contains(.paused) ? .missed : contains(.reset) ? .reset : nil
    }
}

/// Why the account's password may no longer be the vault's.
package enum PasswordDrift: Sendable {
    case missed
    case reset
}
