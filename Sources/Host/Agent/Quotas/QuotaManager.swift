import MortiseCore

/// Gives each user of the system agent a quota. A personal agent has only its own user, and limits nothing.
struct QuotaManager: Sendable {
    let quotas: Quotas
    private let folder: String
    private let kdfQueues: KDFQueues
    /// One person may have thousands of UIDs with no account, for containers, so those all count as one user.
    private let requestsWithoutAccount = RequestQueues()

    init(_ quotas: Quotas, folder: String) {
        self.quotas = quotas
        self.folder = folder
        kdfQueues = KDFQueues(memoryMiB: quotas.kdfMemoryMiB)
    }

    func share(of account: Account) -> UserQuota {
        let hasNoAccount = account.name.isEmpty
        return UserQuota(
            quotas: quotas, kdfQueues: kdfQueues, requests: hasNoAccount ? requestsWithoutAccount : RequestQueues(),
            folder: folder, mayUseReserve: !hasNoAccount)
    }
}
