import MortiseCore

/// What the system agent hands out to each user. A personal agent has only its own user, and limits nothing.
struct Rations: Sendable {
    let quotas: Quotas
    private let folder: String
    private let stretching: StretchingLanes
    /// One person may have thousands of UIDs with no account, for containers, so those all count as one user.
    private let requestsOfNameless = RequestLanes()

    init(_ quotas: Quotas, folder: String) {
        (self.quotas, self.folder, stretching) = (quotas, folder, StretchingLanes(memoryMiB: quotas.kdfMemoryMiB))
    }

    func share(of account: Account) -> Share {
        let isNameless = account.name.isEmpty
        return Share(
            quotas: quotas, lanes: stretching, requests: isNameless ? requestsOfNameless : RequestLanes(),
            folder: folder, mayUseReserve: !isNameless)
    }
}
