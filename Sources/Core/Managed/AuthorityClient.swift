/// Signs one device's requests, and accepts only answers to them that the pinned key has signed.
package struct AuthorityClient {
    package struct Reply {
        let statement: SignedResponse
        let body: [UInt8]
        let signedRequest: SignedRequest
        let address: AuthorityAddress
        /// The clocks just before the request was sent.
        let asked: ClockReading

        var grant: Grant {
            get throws {
                switch statement.response {
                case .granted(let grant): return grant
                case .refused(let error): throw error
                case .revoked, .informed, .pending: throw AuthorityClient.unexpected
                }
            }
        }

        /// The address under each newer key that the answer to a check-in hands over to, oldest first.
        var successors: [AuthorityAddress] {
            let handovers = try? ByteReader.decode(Secret(copying: body)) { try $0.list(KeyHandover.init(from:)) }
            return handovers?.compactMap(address.following) ?? []
        }
    }

    static let unexpected = MortiseError(
        .unavailable, "The authority's answer is not one that this Mortise understands.", remedy: .upgrade)

    let address: AuthorityAddress
    private let account: ManagedAccount
    private let key: SigningKey
    private let line: Authority.Line

    init(
        of account: ManagedAccount, to address: AuthorityAddress, key: SigningKey, timeout: Duration? = nil,
        isCancelled: @escaping () -> Bool
    ) throws {
        guard let authority = account.authority else {
            throw MortiseError(.unavailable, "This program cannot reach an authority.")
        }
        self.account = account
        self.address = address
        self.key = key
        line = try authority.line(to: address, timeout: timeout ?? Limits.Wait.authority, isCancelled: isCancelled)
    }

    /// Throws a refusal. A revocation erases the vault, and is thrown too.
    func ask(_ endpoint: Endpoint, body: (SignedRequest) throws -> [UInt8] = { _ in [] }) throws -> Reply {
        let reply = try send(endpoint, body: body)
        if case .refused(let error) = reply.statement.response { throw error }
        return reply
    }

    /// Like ``ask(_:body:)``, but a refusal is left for ``Reply/grant`` to throw.
    private func send(_ endpoint: Endpoint, body: (SignedRequest) throws -> [UInt8]) throws -> Reply {
        var signedRequest = SignedRequest(endpoint, to: address.key, from: key)
        signedRequest.body = try body(signedRequest)
        let asked = account.clock.now()
        let (status, answer) = try line(endpoint, signedRequest.signed(by: key))
        guard let (statement, body) = SignedResponse.verify(answer, to: signedRequest) else {
            throw unsigned(status: status)
        }
        switch statement.response {
        case .revoked:
            try account.eraser.revoke(signedRequest.device)
            throw MortiseError.revoked
        case .refused(let error):
            if [(.checkIn, .reconnect), (.sync, .failed)].contains(where: { $0 == (endpoint, error.code) }) {
                account.noteForgotten(signedRequest.device)
            }
        case .granted, .informed, .pending: break
        }
        return Reply(statement: statement, body: body, signedRequest: signedRequest, address: address, asked: asked)
    }

    /// Checks in, and notes in the vault if the authority lacks changes that it has `seen`. The reply may be a refusal.
    package func checkIn(having seen: SeenRevisions) throws -> Reply {
        let report = try account.deviceReport()
        let reply = try send(.checkIn) { _ in
            ByteWriter.bytes { writer in
                seen.write(to: &writer)
                writer.bytes(report.encoded)
            }
        }
        if (try? reply.grant.lacksChanges(in: seen)) == true { account.noteForgotten(reply.signedRequest.device) }
        return reply
    }

    /// Asks the authority to revoke this device, whose vault was never made or has been replaced. Best effort.
    func leave() {
        _ = try? line(.leave, SignedRequest(.leave, to: address.key, from: key).signed(by: key))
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
