/// What the vault knows of how its password stands to the account's. Like the counters, it is no part of the anchor.
package struct Following: OptionSet, Sendable {
    package let rawValue: UInt8

    package init(rawValue: UInt8) {
        self.rawValue = rawValue
    }

    /// A login's password missed, so no more are tried.
    package static let paused = Following(rawValue: 1)
    /// Root has set the account's password, perhaps to the one that it had.
    package static let reset = Following(rawValue: 2)
    /// The user has heard of either.
    package static let told = Following(rawValue: 4)

    package var untoldDrift: PasswordDrift? {
        contains(.told) ? nil : contains(.paused) ? .missed : contains(.reset) ? .reset : nil
    }
}

/// Why the account's password may no longer be the vault's.
package enum PasswordDrift: Sendable {
    case missed
    case reset
}

extension Header {
    package var isFollowingPaused: Bool {
        get { following.contains(.paused) }
        set { following = newValue ? following.union(.paused) : following.subtracting(.paused) }
    }
}
