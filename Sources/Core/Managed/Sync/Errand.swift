/// One sync or write of an unlocked managed vault. A vault runs one at a time, so that they apply in order.
struct Errand {
    let vault: Vault
    let lease: Lease
    let membership: Membership
    private let courier: Courier
    private let dataKey: SharedKey

    init(for vault: Vault, under lease: Lease, isCancelled: @escaping () -> Bool) throws {
        let (membership, allegiance) = try vault.withKeys(of: lease) { storage, keys in
            let keyring = try Keyring.open(storage.header.keyring, with: keys.account, in: keys.generation).keyring
            return (storage.header.membership, keyring.allegiance)
        }
        guard let membership, let allegiance else { throw Keyring.damaged }
        (self.vault, self.lease, self.membership, dataKey) = (vault, lease, membership, allegiance.dataKey)
        courier = try Courier(of: vault, to: membership.address, key: membership.key) {
            lease.isRevoked || isCancelled()
        }
    }

    /// Throws if the authority has lost one of the device's own writes. A sync names only the head that it starts from,
    /// and would forget those writes while their records stayed in the cache.
    func checkOwnWrites() throws {
        let seen = membership.seen
        guard seen != Seen(head: seen.head), try courier.checkIn(having: seen).grant.lacksChanges(in: seen) else {
            return
        }
        throw MortiseError.forgotten
    }

    /// Makes a request under the data key. Its grant is taken if it brings a new policy, or with `renewing`.
    func ask(_ endpoint: Endpoint, renewing: Bool = false, _ body: (inout ByteWriter) -> Void) throws -> (
        body: Secret, time: Duration
    ) {
        let plaintext = ByteWriter.secret(body)
        let reply: Courier.Reply
        do { reply = try courier.ask(endpoint) { dataKey.seal(plaintext, for: .dataRequest, at: $0.place) } } catch {
            let error = MortiseError(error)
            if error.code != .unenrolled { try lease.check() }
            // The refusal itself changes nothing, but a check-in's grant makes the vault stale if it has to be.
            if error.code == .reconnect, let reply = try? courier.checkIn(having: membership.seen) {
                try? vault.renew(by: reply)
                vault.judgeFreshness()
            }
            guard error.code == .unavailable, endpoint != .sync else { throw error }
            throw MortiseError(
                .unavailable, "A managed vault is read-only while offline. \(error.message)", remedy: error.remedy)
        }
        let grant = try reply.grant
        if try renewing || grant.policyVersion != vault.membership().grant.policyVersion { try vault.renew(by: reply) }
        guard endpoint != .upload else { return (Secret(copying: []), grant.time) }
        guard let body = dataKey.open(reply.body, for: .dataAnswer, at: reply.petition.place) else {
            throw Courier.unexpected
        }
        return (body, grant.time)
    }
}

extension UnlockedVault {
    var isManaged: Bool { vault.offlineWindow != nil }

    /// Runs `body` once no other errand is under way.
    func onErrand<Result: Sendable>(isCancelled: @escaping () -> Bool = { false }, _ body: (Errand) throws -> Result)
        throws -> Result
    {
        try vault.errands.withLock { _ in try body(Errand(for: vault, under: lease, isCancelled: isCancelled)) }
    }
}
