/// Whether the vault's password may differ from the login account's. Like the counters, it is outside the anchor.
package struct PasswordSync: OptionSet, Sendable {
    package let rawValue: UInt8

    package init(rawValue: UInt8) { self.rawValue = rawValue }

    /// A login's password missed, so no more are tried.
    package static let paused = PasswordSync(rawValue: 1)
    /// Root has set the account's password, perhaps to the one that it had.
    package static let reset = PasswordSync(rawValue: 2)
    /// The user has been told of either.
    package static let told = PasswordSync(rawValue: 4)
}

extension Header {
    package var isFollowingPaused: Bool {
        get { following.contains(.paused) }
        set { following = newValue ? following.union(.paused) : following.subtracting(.paused) }
    }
}
