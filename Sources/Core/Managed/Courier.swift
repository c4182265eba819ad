/// Signs one device's requests, and believes only what the pinned key has signed in answer to them.
struct Courier {
    struct Reply {
        let statement: Statement
        let body: [UInt8]
        let petition: Petition
        /// The clocks just before the request was sent.
        let asked: ClockReading

        var grant: Grant {
            get throws {
                guard case .granted(let grant) = statement.ruling else { throw Courier.unexpected }
                return grant
            }
        }
    }

    static let unexpected = MortiseError(
        .unavailable, "The authority's answer is not one that this Mortise understands.", remedy: .upgrade)

    let address: AuthorityAddress
    private let vault: Vault
    private let key: SigningKey
    private let line: Authority.Line

    init(
        of vault: Vault, to address: AuthorityAddress, key: SigningKey, patience: Duration = Limits.Wait.authority,
        isCancelled: @escaping () -> Bool
    ) throws {
        guard let authority = vault.authority else {
            throw MortiseError(.unavailable, "This program cannot reach an authority.")
        }
        (self.vault, self.address, self.key) = (vault, address, key)
        line = try authority.line(to: address, patience: patience, isCancelled: isCancelled)
    }

    /// Throws a refusal. A revocation erases the vault, and is thrown too.
    func ask(_ endpoint: Endpoint, body: (Petition) throws -> [UInt8] = { _ in [] }) throws -> Reply {
        var petition = Petition(endpoint, to: address.key, from: key)
        petition.body = try body(petition)
        let asked = vault.clock.now()
        let (status, answer) = try line(endpoint, petition.signed(by: key))
        guard let (statement, body) = Statement.verify(answer, to: petition) else { throw unsigned(status: status) }
        switch statement.ruling {
        case .revoked:
            try vault.revoke(petition.device)
            throw MortiseError.revoked
        case .refused(let error):
            if [(.checkIn, .reconnect), (.sync, .failed)].contains(where: { $0 == (endpoint, error.code) }) {
                vault.noteForgotten(petition.device)
            }
            throw error
        case .granted, .informed, .pending:
            return Reply(statement: statement, body: body, petition: petition, asked: asked)
        }
    }

    /// Checks in, and notes in the vault if the authority lacks changes that it has `seen`.
    func checkIn(having seen: Seen) throws -> Reply {
        let reply = try ask(.checkIn) { _ in ByteWriter.bytes(seen.write) }
        if try reply.grant.lacksChanges(in: seen) { vault.noteForgotten(reply.petition.device) }
        return reply
    }

    /// Has the authority revoke a device that has no vault, or no longer has. Best effort.
    func leave() {
        _ = try? line(.leave, Petition(.leave, to: address.key, from: key).signed(by: key))
    }

    private func unsigned(status: Int) -> MortiseError {
        guard status == 200 else {
            return MortiseError(
                .unavailable, "The authority did not answer: \(address.url) gave HTTP status \(status).",
                remedy: .advice(
                    (status >= 500 ? "Try again later." : "Check the address.")
                        + " If this network has a page to log in on, visit that first."))
        }
        return MortiseError(
            .unavailable, "The answer from \(address.url) was not signed by the authority's key for this request.",
            remedy: .advice(
                "If this network has a page to log in on, visit that first. Otherwise check the address and the key "
                    + "with the authority's administrator."))
    }
}
