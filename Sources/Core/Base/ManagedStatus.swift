/// Where a managed vault stands with its authority. Times are the authority's, since 1970.
package struct ManagedStatus: Equatable, Sendable {
    package let authority: String
    package let account: String
    /// The ID that the authority lists it by.
    package let device: String
    package let lastChecked: Duration
    package let lastSynchronized: Duration?
    package let expiresAt: Duration
    /// By this machine's count, which is the one that decides.
    package let secondsLeft: Int
    /// Whether root has tied the account to the login, so that a sign-in can vouch for one.
    package let vouchesForLogin: Bool

    package init(
        authority: String, account: String, device: String, lastChecked: Duration, lastSynchronized: Duration?,
        expiresAt: Duration, secondsLeft: Int, vouchesForLogin: Bool
    ) {
        (self.authority, self.account, self.device) = (authority, account, device)
        (self.lastChecked, self.lastSynchronized, self.expiresAt) = (lastChecked, lastSynchronized, expiresAt)
        (self.secondsLeft, self.vouchesForLogin) = (secondsLeft, vouchesForLogin)
    }
}
