/// Where a managed vault stands with its authority. Times are the authority's, since 1970.
public struct ManagedStatus: Equatable, Sendable {
    /// The authority's URL.
    public let authority: String
    /// The account's name there.
    public let account: String
    /// The ID that the authority lists it by.
    public let device: String
    /// When the authority last renewed the offline window.
    public let lastChecked: Duration
    /// When the records were last fetched. Nil if they never were.
    public let lastSynchronized: Duration?
    /// When the offline window ends.
    public let expiresAt: Duration
    /// By this machine's count, which is the one that decides.
    public let secondsLeft: Int
    /// Whether root has tied the account to the login, so that a sign-in can vouch for one.
    package let vouchesForLogin: Bool

    package init(
        authority: String, account: String, device: String, lastChecked: Duration, lastSynchronized: Duration?,
        expiresAt: Duration, secondsLeft: Int, vouchesForLogin: Bool
    ) {
        self.authority = authority
        self.account = account
        self.device = device
        self.lastChecked = lastChecked
        self.lastSynchronized = lastSynchronized
        self.expiresAt = expiresAt
        self.secondsLeft = secondsLeft
        self.vouchesForLogin = vouchesForLogin
    }
}
