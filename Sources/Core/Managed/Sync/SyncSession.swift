/// One sync or write of an unlocked managed vault. A vault runs one at a time, so that they apply in order.
struct SyncSession {
    let account: ManagedAccount
    let lease: Lease
    let membership: Membership
    private let client: AuthorityClient
    private let dataKey: SharedKey

    init(for account: ManagedAccount, under lease: Lease, isCancelled: @escaping () -> Bool) throws {
        let (membership, managedSecrets) = try account.headers.withKeys(of: lease) { storage, keys in
            let keyring = try Keyring.open(storage.header.keyring, with: keys.account, in: keys.generation).keyring
            return (storage.header.membership, keyring.managedSecrets)
        }
        guard let membership, let managedSecrets else { throw Keyring.damaged }
        self.account = account
        self.lease = lease
        self.membership = membership
        dataKey = managedSecrets.dataKey
        client = try AuthorityClient(of: account, to: membership.address, key: membership.key) {
            lease.isRevoked || isCancelled()
        }
    }

    /// Throws if the authority has lost one of the device's own writes. A sync names only the head that it starts from,
    /// and would forget those writes while their records stayed in the cache.
    func checkOwnWrites() throws {
        let seen = membership.seen
        guard seen != SeenRevisions(head: seen.head), try client.checkIn(having: seen).grant.lacksChanges(in: seen)
        else {
            return
        }
        throw MortiseError.forgotten
    }

    /// A sync counts as a check-in, and so puts off the next one, which would have moved the vault to a newer key.
    func followNewerKey() throws {
        guard try account.headers.membership().grant.details?.hasNewerKey == true else { return }
        _ = try? account.checkIn { [lease] in lease.isRevoked }
    }

    /// Makes a request under the data key. Its grant is taken if it brings a new policy, or with `renewing`.
    func ask(_ endpoint: Endpoint, renewing: Bool = false, _ body: (inout ByteWriter) -> Void) throws -> (
        body: Secret, time: Duration
    ) {
        let plaintext = ByteWriter.secret(body)
        let reply: AuthorityClient.Reply
        do { reply = try client.ask(endpoint) { dataKey.seal(plaintext, for: .dataRequest, at: $0.place) } } catch {
            let error = MortiseError(error)
            if error.code != .unenrolled { try lease.check() }
            // The refusal itself changes nothing, but a check-in's grant makes the vault stale if it has to be.
            if error.code == .reconnect, let reply = try? client.checkIn(having: membership.seen) {
                try? account.renew(by: reply)
                account.lockState.checkOfflineWindow()
            }
            guard error.code == .unavailable, endpoint != .sync else { throw error }
            throw error.explained(before: "A managed vault is read-only while offline.")
        }
        let grant = try reply.grant
        if try renewing || grant.policyVersion != account.headers.membership().grant.policyVersion {
            try account.renew(by: reply)
        }
        guard endpoint != .upload else { return (Secret(copying: []), grant.time) }
        guard let body = dataKey.open(reply.body, for: .dataAnswer, at: reply.signedRequest.place) else {
            throw AuthorityClient.unexpected
        }
        return (body, grant.time)
    }
}
