extension ManagedAccount {
    /// Asks the authority to renew the window, and takes its policy. It works while locked or stale.
    ///
    /// Returns whether the account has changes to fetch. Throws `unenrolled` if the answer was a revocation, and
    /// `reconnect` if a check-in is not enough.
    ///
    /// It follows the authority to a newer key. If the host has a key that is new to the vault, in `trusted` or from the
    /// machine's administrator, it follows only by way of that one, in case the old key was stolen. A retired key's
    /// word alone moves no vault.
    @discardableResult
    package func checkIn(
        trusting trusted: AuthorityKey? = nil, timeout: Duration? = nil, isCancelled: @escaping () -> Bool = { false }
    ) throws -> Bool {
        let membership = try headers.membership()
        func checkIn(at address: AuthorityAddress) throws -> AuthorityClient.Reply {
            try AuthorityClient(of: self, to: address, key: membership.key, timeout: timeout, isCancelled: isCancelled)
                .checkIn(having: membership.seen)
        }
        let named = trusted ?? (authority as? any HostedAuthority)?.namedKey
        var reply = try checkIn(at: membership.address)
        if let next = reply.successors.first(where: { $0.key == named }) {
            reply = try checkIn(at: next)
        } else if named.map(reply.address.hasHad) == false, !reply.successors.isEmpty, (try? reply.grant) == nil {
            throw MortiseError(
                .refused, "The authority has retired this vault's key, and the one that was given is not its new key.",
                remedy: .advice("Check that key with the authority's administrator."))
        }
        try renew(by: reply)
        if named.map(reply.address.hasHad) != false, let newest = reply.successors.last {
            // The window is renewed already, and the next check-in tries again.
            do { try renew(by: checkIn(at: newest)) } catch let error as MortiseError where error.code == .unavailable {
            }
        }
        try headers.checkFresh()
        return try membership.seen.head != reply.grant.revision || membership.lastSynchronized == nil
            || membership.isForgotten
    }

    func deviceReport() throws -> DeviceReport {
        let header = try headers.header()
        return DeviceReport(
            deviceKey: header.protection.rawValue,
            factors: Set(header.enrollments.filter(\.isLive).map { "\($0.kind)" }).sorted(),
            hasEncryptedHome: (authority as? any HostedAuthority)?.hasEncryptedHome == true,
            hasPolicyConflict: header.membership?.policyConflict != nil)
    }

    /// Throws unless the authority shows, now, that it has everything in the vault, so that making it anew loses nothing.
    ///
    /// The authority is asked at `next` if that has the same key, since it may have moved. A vault that cannot be read,
    /// or that turns out to be revoked, has nothing left to lose.
    package func checkNothingWouldBeLost(byResetTo next: AuthorityAddress, isCancelled: @escaping () -> Bool) throws {
        if try !isSameAccount(as: next), (try? AppSecrets(of: contents).count()) ?? 0 > 0 {
            throw MortiseError(mayBeOnlyCopy: "Apps' secrets do not carry over to another account.")
        }
        guard let membership = try? headers.membership(), !membership.seen.heads.isEmpty else { return }
        let isSameAuthority = next.hasSameAuthority(as: membership.address)
        var address = membership.address
        if isSameAuthority { address.url = next.url }
        let client = try AuthorityClient(of: self, to: address, key: membership.key, isCancelled: isCancelled)
        let grant: Grant
        do { grant = try client.checkIn(having: membership.seen).grant } catch let error as MortiseError {
            if error.cause == .revoked { return }
            if error.code == .reconnect { throw MortiseError.forgotten }
            guard error.code == .unavailable, !isSameAuthority else { throw error }
            throw MortiseError(mayBeOnlyCopy: "The vault's former authority cannot be reached.")
        }
        if grant.lacksChanges(in: membership.seen) { throw MortiseError.forgotten }
        guard grant.details == nil else { return }
        if contents.formerVersionCount() != 0 {
            throw MortiseError(
                mayBeOnlyCopy: "The authority is too old to keep the former versions that this vault has.")
        }
        guard membership.isForgotten || membership.seen.heads != [grant.revision] else { return }
        throw MortiseError(mayBeOnlyCopy: "The authority is too old to say whether it has all that this vault has.")
    }

    /// Notes that the cache may now be the only copy of something. Best effort.
    func noteForgotten(_ device: DeviceIdentity) {
        _ = try? headers.edit { if $0.membership?.device == device { $0.membership?.isForgotten = true } }
    }

    /// Starts the window afresh from a grant. `edit` changes the header in the same commit.
    func renew(by reply: AuthorityClient.Reply, _ edit: (inout Header) -> Void = { _ in }) throws {
        let grant = try reply.grant
        let renewal = try renewal(by: reply, for: headers.header())
        // A plugin may have to be run to learn its strength, which must not happen while the database is held.
        let policy = Result { try Policy(managedJSON: grant.policy) }
        let strengths = ((try? policy.get())?.namedKinds ?? []).reduce(into: [:]) { $0[$1] = registry[$1]?.strength }
        let (old, new) = try headers.withHeader { loaded in
            let old = loaded.header
            guard let membership = old.membership, membership.device == reply.signedRequest.device else {
                throw MortiseError.changedMeanwhile
            }
            // Another check-in has moved the vault to a newer key meanwhile, and has renewed it.
            guard reply.address.hasHad(membership.address.key) else {
                guard membership.address.hasHad(reply.address.key) else { throw MortiseError.changedMeanwhile }
                try loaded.edit { edit(&$0) }
                return (old, loaded.header)
            }
            guard grant.policyVersion >= membership.grant.policyVersion else {
                throw MortiseError(
                    .refused, "The authority sent an older policy than this vault has, so nothing was renewed.",
                    remedy: .advice("If it was restored from a backup, its administrator must set the policy again."))
            }
            guard case .success(let policy) = policy else { throw AuthorityClient.unexpected }
            try loaded.edit { header in
                header.membership?.renew(by: renewal)
                header.membership?.address.key = reply.address.key
                header.membership?.address.handovers = reply.address.handovers
                header.follow(policy, strengths: strengths)
                edit(&header)
            }
            if reply.address.key != membership.address.key {
                try? headers.journal.setAddress(loaded.header.membership?.address)
            }
            lockState.follow(loaded.header, window: loaded.header.window)
            return (old, loaded.header)
        }
        headers.settle(from: old, to: new)
        report(.checkedIn(hasNewPolicy: old.policy != new.policy))
    }

    func renewal(by reply: AuthorityClient.Reply, for header: Header) throws -> Renewal {
        // The device's clock is read after the answer, so the time that the answer took is taken off it.
        let powered = try devices.key(of: header).poweredTime(for: header.binding)
        let delay = clock.now().uptime - reply.asked.uptime
        return Renewal(
            statement: reply.statement.signed, grant: try reply.grant,
            freshness: Freshness(checkedInAt: reply.asked, powered: powered.map { $0 - delay }))
    }
}

extension Grant {
    /// Whether the answer to a check-in shows that the authority has lost some of what the device has seen.
    func lacksChanges(in seen: SeenRevisions) -> Bool {
        details?.hasLostChanges ?? seen.heads.contains { $0 > revision }
    }
}

extension Header {
    /// Puts an authority's policy in force. Its limits and bans hold at once; new ways wait for the account key.
    fileprivate mutating func follow(_ stated: Policy, strengths: [Kind: Strength]) {
        do {
            guard let next = try? policy.replaced(by: stated) else {
                throw MortiseError(.refused, "It has you sign in by another method than the vault was made with.")
            }
            try next.checkWays()
            try next.checkDevice(protection)
            let way = try next.mainWay(among: enrollments.filter(\.isLive).map(\.kind)) { kind in
                enrollments.first { $0.kind == kind }?.strength ?? strengths[kind] ?? .strong
            }
            let applied = membership?.applied ?? Membership.AppliedPolicy(policy: policy, mainWay: mainWay)
            membership?.applied = applied.policy == next ? nil : applied
            membership?.policyConflict = nil
            policy = next
            mainWay = applied.policy == next ? applied.mainWay : way
            invalidateExhausted()
        } catch {
            membership?.policyConflict =
                "The vault cannot follow its authority's new policy. \(MortiseError(error).message)"
        }
    }
}
