import MortiseCore

/// What the system agent hands out to each user. A personal agent has only its own user, and limits nothing.
struct QuotaManager: Sendable {
    let quotas: Quotas
    private let folder: String
    private let kdfParameters: KDFQueues
    /// One person may have thousands of UIDs with no account, for containers, so those all count as one user.
    private let requestsOfNameless = RequestQueues()

    init(_ quotas: Quotas, folder: String) {
        self.quotas = quotas
        self.folder = folder
        kdfParameters = KDFQueues(memoryMiB: quotas.kdfMemoryMiB)
    }

    func share(of account: Account) -> UserQuota {
        let isNameless = account.name.isEmpty
        return UserQuota(
            quotas: quotas, workQueues: kdfParameters, requests: isNameless ? requestsOfNameless : RequestQueues(),
            folder: folder, mayUseReserve: !isNameless)
    }
}
