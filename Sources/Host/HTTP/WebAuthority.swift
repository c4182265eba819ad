import MortiseProtocol

/// Carries a vault's requests to its authority over HTTPS.
public struct WebAuthority: Authority {
    /// The authority that the administrator configured. Its URL overrides a vault's own, so that a server can move.
    private let named: (key: AuthorityKey, url: String)?

    /// Uses the URL that the vault was made with. It loads libcurl when it is first used.
    public init() { named = nil }

    package init(named: (key: AuthorityKey, url: String)?) { self.named = named }

    /// Makes a client that keeps its connection open.
    public func line(to address: AuthorityAddress, timeout: Duration, isCancelled: @escaping () -> Bool) throws -> Line
    {
        let url = named.flatMap { address.hasHad($0.key) ? $0.url : nil } ?? address.url
        let base = try WebAddress(ofAuthority: url)
        let client = try WebClient()
        return { endpoint, request in
            // A large write takes the authority a while, during which nothing moves.
            let timeout = timeout + .seconds(2 * (request.count >> 20))
            let isSmall = max(endpoint.largestRequest, endpoint.largestAnswer) < Limits.syncPageBytes
            do throws(WebClient.Failure) {
                let response = try client.send(
                    ("application/octet-stream", Secret(copying: request)), to: base.appending(endpoint.path),
                    limit: endpoint.largestAnswer, timeout: timeout,
                    deadline: isSmall ? timeout : Limits.Wait.transfer,
                    isCancelled: isCancelled)
                return (response.status, response.body.withExposedBytes { Array($0) })
            } catch {
                guard !isCancelled() else { throw MortiseError(.cancelled, "Cancelled.") }
                throw MortiseError(
                    .unavailable, "The authority at \(url) cannot be reached: \(error.cause).",
                    remedy: .advice("Check the network, then try again."))
            }
        }
    }
}

extension WebAddress {
    /// Rejects a query or fragment too. A user chooses the URL that root's agent sends to, and must not hide its path.
    package init(ofAuthority url: String) throws {
        try self.init(url, as: "authority's address")
        guard url.contains(where: "?#".contains) else { return }
        throw MortiseError(
            .badInput, "The authority's address has a query or a fragment.", remedy: .advice("Leave that part out."))
    }
}
