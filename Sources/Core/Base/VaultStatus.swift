/// What can be known about a vault without unlocking it.
public struct VaultStatus: Equatable, Sendable {
    /// Where the vault stands.
    public package(set) var state: VaultState

    /// Why it is unavailable or stale, or what the person should know before unlocking it.
    public package(set) var reason: String?

    /// Whether software or hardware keeps the device key.
    public package(set) var protection: DeviceProtection

    /// Every enrolment, those that were invalidated too.
    public package(set) var factors: [FactorStatus] = []

    /// The ways that open it now, the main way first.
    public package(set) var ways: [String] = []

    /// When the last backup was made, in seconds since 1970. Nil if none is known.
    public package(set) var lastBackup: Int64?

    /// Whether anything that a backup holds has changed since the last one.
    public package(set) var hasChangedSinceBackup = true

    /// Whether keys with the lifetime `session` are held. After a screen lock they still are.
    public package(set) var holdsSessionKeys = false

    /// How old the last backup is, if it is time for another.
    package var overdueBackupSeconds: Int?
    package var remedy: Remedy?
    /// Nil for a personal vault.
    public package(set) var managed: ManagedStatus?
    package var idleLockSeconds: Int?
    /// A line for each way that has a condition.
    package var conditions: [String] = []
    /// The ways of the policy's `recoverWith` that are enrolled, and those that are not.
    package var spareWays: [String] = []
    package var incompleteSpareWays: [String] = []
    /// Whether a login password missed, so that none is tried until the vault's own succeeds or changes.
    package var isFollowingPaused = false

    package init(state: VaultState, protection: DeviceProtection) {
        self.state = state
        self.protection = protection
    }
}

/// What keeps a device key.
@nonexhaustive(warn) public enum DeviceProtection: String, Sendable {
    /// A file. Whoever copies it along with the vault can guess without limit.
    case software
    /// A TPM, which it cannot leave.
    case tpm
    /// Other hardware that it cannot leave, such as a Secure Enclave.
    case hardware
}

/// One enrolment of a factor.
public struct FactorStatus: Equatable, Sendable {
    /// Whether an enrolment can be used.
    @nonexhaustive(warn) public enum State: String, Sendable {
        /// It can.
        case ready
        /// Not until ``FactorStatus/retryAfter`` has passed or, without that, until a sign-in or the baseline is given.
        case waiting
        /// Never again: its wrapper is destroyed.
        case invalidated
        /// Not under the present policy.
        case forbidden
        /// Not until its factor is installed again.
        case unavailable
    }

    /// Six hexadecimal digits, unique in the vault.
    public let id: String

    /// The sort of factor.
    public let kind: Kind

    /// The name that the person gave it, or the factor's title.
    public let label: String

    /// Whether it can be used.
    public package(set) var state = State.ready

    /// Why it is not ready, unless only a delay is running. If it is ready, a warning about it.
    public package(set) var reason: String?

    /// How many more misses in a row destroy it, or call for a sign-in. Nil if none do.
    public package(set) var triesLeft: Int?

    /// Seconds until the next try is allowed. Nil if one is allowed now.
    public package(set) var retryAfter: Int?

    /// Whether root has tied it to the account, so that it can vouch for a login.
    package var vouchesForLogin = false

    /// Whether the policy lets it open the vault with no other factor.
    package var isEnoughAlone = false
    package var options: [String: String] = [:]

    package init(id: String, kind: Kind, label: String) {
        self.id = id
        self.kind = kind
        self.label = label
    }
}
