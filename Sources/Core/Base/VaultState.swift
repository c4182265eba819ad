/// Where a vault stands. Losing one factor never changes it.
@nonexhaustive(warn) public enum VaultState: String, Sendable, CaseIterable {
    /// There is no vault.
    case unenrolled
    /// A valid way would open it.
    case locked
    /// Its keys are in memory.
    case unlocked
    /// A managed vault that must reach its authority before it opens.
    case stale
    /// Its device key is absent or another's, or its header is damaged.
    case unavailable

    package enum Event: CaseIterable, Sendable {
        /// Provisioning, restoring or recovering has committed.
        case provisioned
        /// A header was read, and this device's key vouches for it.
        case headerVerified
        case headerUnusable
        case wayGiven
        /// `lock`, the idle time-out, or the host's reason for one.
        case lock
        case checkedIn
        case windowEnded
        /// `destroy` or revocation.
        case erased
    }

    /// The state table: what follows `event`, or nil where it cannot happen.
    package func after(_ event: Event) -> VaultState? {
        switch (self, event) {
        case (_, .erased): .unenrolled
        case (_, .headerUnusable): .unavailable
        case (.stale, .provisioned): nil
        case (_, .provisioned): .locked
        case (.unenrolled, .headerVerified), (.unavailable, .headerVerified): .locked
        case (_, .headerVerified): self
        case (.locked, .wayGiven), (.unlocked, .wayGiven): .unlocked
        case (_, .wayGiven): nil
        case (.unlocked, .lock): .locked
        case (_, .lock): self
        case (.unenrolled, .checkedIn), (.unavailable, .checkedIn): nil
        case (.stale, .checkedIn): .locked
        case (_, .checkedIn): self
        case (.unenrolled, .windowEnded), (.unavailable, .windowEnded): nil
        case (_, .windowEnded): .stale
        }
    }
}
