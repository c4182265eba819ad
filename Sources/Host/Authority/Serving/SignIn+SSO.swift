import MortiseCore

/// The authority runs the device flow itself, so the provider's tokens never reach a device.
extension SignIn {
    func invite() throws -> Invitation {
        try require(.sso)
        let provider = try provider()
        try handler.withStoreBriefly { try $0.check(.invitations(peer)) }
        try handler.writing { try $0.charge(.invitations(peer)) }
        return try callingProvider { try provider.startFlow(ticket: ticket(for:life:)) }
    }

    /// The device carries the state, so that any server can go on with it.
    private func ticket(for flow: Provider.Flow, life: Duration) -> [UInt8] {
        let note = ByteWriter.secret { writer in
            writer.span(Machine.wallTime + life)
            writer.secret(flow.deviceCode)
            writer.optional(flow.verifier) { $0.secret($1) }
        }
        return handler.keys.seal(note, as: .ticket, of: request.account, at: signedRequest.device.bytes)
    }

    func finish(ticket: [UInt8]) throws -> RequestHandler.Answer {
        let provider = try provider()
        return try loggingFailure(charging: .address(peer)) {
            guard
                let note = try? handler.keys.open(
                    ticket, as: .ticket, of: request.account, at: signedRequest.device.bytes)
            else { throw Failure(sso: "the invitation is for another device or account") }
            let (expiry, flow) = try ByteReader.decode(note) { reader in
                (
                    try reader.span(),
                    Provider.Flow(deviceCode: try reader.secret(), verifier: try reader.optional { try $0.secret() })
                )
            }
            guard Machine.wallTime < expiry else { throw Failure(sso: "the invitation has expired") }
            switch try callingProvider({ try provider.poll(flow, for: account) }) {
            case .pending(let seconds): return (.pending(slowerBy: seconds), [])
            case .rejected(let reason): throw Failure(sso: reason)
            case .identified(let identity): return try admit(identity)
            }
        }
    }

    private func admit(_ identity: Identity) throws -> RequestHandler.Answer {
        guard identity.claims(account) else {
            let isUnverified = identity.unverifiedAddress?.foldedAddress == account.foldedAddress
            throw Failure(
                sso: isUnverified
                    ? "the provider has not verified the address \(account.text.quoted)"
                    : "the person who signed in is not \(account.text.quoted)")
        }
        var signIn = self
        // Two first sign-ins that differ in case must not make two accounts.
        if identity.subject != account.text, try handler.withStoreBriefly({ try $0.account(account) }) == nil {
            signIn.account = account.foldedAddress
        }
        return try signIn.admit(by: "single sign-on") { try signIn.pin(identity, in: $0) }
    }

    /// Pins the account to the provider's subject. Names and addresses can pass to someone else, but a subject never does.
    private func pin(_ identity: Identity, in store: Store) throws -> Account {
        if try store.addAccount(account) { try audit(.accountAdded, in: store, "by its first sign-in") }
        let account = try store.lockAccount(account)
        let subject = handler.keys.subjectTag(of: account.name, issuer: identity.issuer, subject: identity.subject)
        guard account.subject.isEmpty || account.subject == subject else {
            throw Failure(sso: "the account belongs to another identity of the same name")
        }
        // People can often choose their `preferred_username`, so it is only accepted for an account already pinned to them.
        guard account.subject == subject || identity.names(account.name) else {
            throw Failure(
                sso: "only the subject or a verified email address names an account, and not preferred_username",
                advice: "Give your email address with --account, or ask the administrator, who can run `user pin` "
                    + "or name another claim with --oidc-claim.")
        }
        try store.setSubject(subject, of: account)
        if let groups = identity.groups {
            let (joined, left) = try store.setClaimedGroups(of: account, to: groups)
            for group in joined { try audit(.joined, in: store, "\(group.ownName.text.quoted), by its claim") }
            for group in left { try audit(.left, in: store, "\(group.ownName.text.quoted), by its claim") }
        }
        try store.refund(.invitations(peer))
        return account
    }

    private func provider() throws -> Provider {
        guard let provider = handler.provider else {
            throw MortiseError(
                .unavailable, "The policy asks for single sign-on, but the authority has no identity provider.",
                advice: "Its administrator must serve it with --oidc-issuer and --oidc-client.")
        }
        return provider
    }

    /// Queues a call to the provider, and logs any failure for the administrator.
    private func callingProvider<Result>(_ call: () throws -> Result) throws -> Result {
        try handler.providerCalls.pass(for: peer.network) {
            do { return try call() } catch {
                handler.log(error)
                throw error
            }
        }
    }
}

extension SignIn.Failure {
    fileprivate init(
        sso reason: String,
        advice: String = "Check the account's name, and sign in again. If that fails too, tell the administrator."
    ) {
        self.init(
            reason: reason, shownError: MortiseError(.wrongSecret, "The sign-in failed: \(reason).", advice: advice))
    }
}
