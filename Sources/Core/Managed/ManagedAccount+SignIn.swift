extension ManagedAccount {
    /// Signs in, makes a managed vault under the authority's policy, and leaves it unlocked, but still empty.
    ///
    /// With `replacing`, a managed vault that is here, in whatever state, stays until the new one is whole.
    /// `conversation` enrols the main way, but for an account's password, which `signer` has given already.
    @discardableResult
    package func provision(
        at address: AuthorityAddress, on protection: DeviceProtection, replacing: Bool, options: [String: String] = [:],
        timeout: Duration? = nil,
        signingIn signer: any Conversation, asking conversation: any Conversation
    ) throws -> UnlockedVault {
        try provisioner.provisioning(outlivingWindow: true) { lease in
            let isReplacing = try replacing && headers.withState(headers.hasVault)
            if isReplacing { try checkManagedVault() } else { try provisioner.checkNoVault() }
            let former = isReplacing ? try? headers.membership() : nil
            let key = try SigningKey()
            let dataKey = try SharedKey(.random())
            let signing = GuardedConversation(host: signer, lease: lease)
            let client = try AuthorityClient(of: self, to: address, key: key, timeout: timeout) { signing.isCancelled }
            let signIn = try SignIn(through: client, asking: signing)
            let (reply, password) = try signIn.run(enrolling: dataKey)
            let unlocked: Lease
            do {
                var draft = try provisioner.draft(
                    under: Policy(reply.grant, for: signIn.greeting.method), on: protection, keeping: [])
                draft.managedSecrets = ManagedSecrets(
                    authority: address.key, dataKey: dataKey, policyVersion: try reply.grant.policyVersion)
                let header = draft.header
                let asking = GuardedConversation(host: conversation, lease: lease)
                unlocked = try provisioner.create(draft, replacing: isReplacing, options: options, asking: asking) {
                    enroller in
                    try enroller.enroll(allOf: enroller.header.mainWay.kinds, accountPassword: password)
                    try enroller.enroll(allOf: header.policy.fallbacks)
                } finish: { header in
                    header.membership = Membership(at: address, key: key, by: try renewal(by: reply, for: header))
                    // Root tied the account, so the tie carries over to the new vault.
                    if let former = try? headers.membership(), former.address.hasSameAccount(as: address) {
                        header.membership?.tie = former.tie
                    }
                } prepare: {
                    try contents.prepare($0, $1, $2) { records in
                        guard isReplacing else { return }
                        try contents.documents.discardAll(in: records.table.documents)
                        if try isSameAccount(as: address) { try contents.carryAppItems(to: records) }
                    }
                }
            } catch {
                // The new device is revoked only if it is certain that its vault was not stored.
                let stored = Result(catching: headers.membership).mapError { MortiseError($0) }
                if case .success(let stored) = stored, stored.key != key { dismiss(key, at: address) }
                if case .failure(let absence) = stored, absence.code == .unenrolled { dismiss(key, at: address) }
                throw error
            }
            if let former { dismiss(former.key, at: former.address) }
            try endRevocation(by: address)
            report(.checkedIn(hasNewPolicy: false))
            return UnlockedVault(contents: contents, lease: unlocked)
        }
    }

    /// It works even if the header cannot be read.
    func isSameAccount(as address: AuthorityAddress) throws -> Bool {
        try headers.authorityAddress()?.hasSameAccount(as: address) == true
    }

    /// Signs in again. That renews the window, and gives the baseline its tries back. If the account's password has
    /// changed, the vault takes the new one. It unlocks nothing.
    ///
    /// Returns the account's password, if that also opens the vault. With `expected`, no other authority is given it.
    @discardableResult
    package func signIn(
        to expected: AuthorityKey? = nil, timeout: Duration? = nil, asking conversation: any Conversation
    ) throws -> Secret? {
        try lockState.operation(outlivingWindow: true) { lease in
            let baseline = try headers.verified().policy.baseline
            let membership = try headers.membership()
            guard expected.map(membership.address.hasHad) != false else {
                throw MortiseError.changedMeanwhile
            }
            let asking = GuardedConversation(host: conversation, lease: lease)
            let client = try AuthorityClient(
                of: self, to: membership.address, key: membership.key, timeout: timeout
            ) { asking.isCancelled }
            let update = SignInRequest.PasswordUpdate(
                version: membership.escrow.passwordVersion, dataKey: try SharedKey(.random()))
            let (reply, password) = try SignIn(through: client, asking: asking).run(enrolling: nil, update: update)
            try renew(by: reply) { header in
                for enrollment in header.enrollments where enrollment.kind == baseline {
                    header.update(enrollment.id) { $0.attempts = Attempts() }
                }
            }
            try endRevocation(by: membership.address)
            report(.signedIn)
            if let password, !reply.body.isEmpty {
                try adopt(password, dataKey: update.dataKey, after: reply, asking: asking)
                asking.say("The vault opens with the account's new password, and no longer with the former one.")
                try headers.checkFresh()
                return password
            }
            let header = try headers.fresh()
            return try password.flatMap { try isBaseline($0, of: header, asking: asking) ? $0 : nil }
        }
    }

    /// Whether `password` opens the vault. An authority of level 1 does not report a changed password, so this checks.
    private func isBaseline(_ password: Secret, of header: Header, asking: GuardedConversation) throws -> Bool {
        guard let baseline = header.enrollments.first(where: { $0.kind == header.policy.baseline }) else {
            return false
        }
        do {
            _ = try Challenge(engine: engine, header: header, asking: asking, purpose: .signIn).guess(
                password, at: baseline, noun: "password")
            return true
        } catch let error as MortiseError where error.code == .wrongSecret {
            asking.say(notice("The vault still has the account's former password.", .resetForNewPassword))
            return false
        }
    }

    private func checkManagedVault() throws {
        guard try headers.authorityAddress() == nil else { return }
        throw MortiseError(.refused, "This is a personal vault, and it was left as it is.", remedy: .destroyFirst)
    }

    private func dismiss(_ key: SigningKey, at address: AuthorityAddress) {
        try? AuthorityClient(of: self, to: address, key: key, timeout: .seconds(2)) { false }.leave()
    }

    /// Only the authority that revoked the device can end the revocation, since anyone can run another authority.
    private func endRevocation(by address: AuthorityAddress) throws {
        try headers.withState { _ in
            guard let revoker = try headers.journal.revokedAddress(), address.hasHad(revoker.key) else { return }
            try headers.journal.clearRevocation()
        }
    }
}

extension Policy {
    fileprivate init(_ grant: Grant, for method: SignIn) throws {
        guard let policy = try? Policy(managedJSON: grant.policy) else { throw AuthorityClient.unexpected }
        guard policy.statedSignIn ?? method == method else {
            throw MortiseError(.failed, "The authority's policy changed during the sign-in.", remedy: .retry)
        }
        self = policy
        statedSignIn = method
    }
}
