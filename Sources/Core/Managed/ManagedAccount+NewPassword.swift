extension ManagedAccount {
    /// Whether a sign-in should make the vault anew: the account's password has changed, the vault has no escrow with
    /// which to take the new one, and it holds nothing that the authority lacks.
    ///
    /// Only a vault of format 1 qualifies, since it has no former versions. It must have no other factor.
    package func needsResetForNewPassword(isCancelled: @escaping () -> Bool) -> Bool {
        guard let header = try? headers.verified(), header.format == .one, let address = header.membership?.address,
            header.enrollments.allSatisfy({ $0.kind == header.policy.accountPassword && $0.tie == nil })
        else { return false }
        _ = try? checkIn(isCancelled: isCancelled)
        guard (try? headers.verified())?.hasFormerPassword == true else { return false }
        return (try? checkNothingWouldBeLost(byResetTo: address, isCancelled: isCancelled)) != nil
    }

    /// Makes the account's new password the vault's own, and rotates. Other factors stay, unless this is an older copy.
    ///
    /// `reply` is that of the sign-in, at which the authority has already taken `dataKey` in place of the old one.
    package func adopt(
        _ password: Secret, dataKey: SharedKey, after reply: AuthorityClient.Reply, asking: GuardedConversation
    ) throws {
        guard let version = try reply.grant.details?.password?.version,
            let seed = dataKey.open(reply.body, for: .dataAnswer, at: reply.signedRequest.place)
        else { throw AuthorityClient.unexpected }
        if let keys = try headers.withHeader({ try $0.header.openEscrow(with: seed) }) {
            asking.lease.hold(keys)
        } else {
            try openWithoutEscrow(asking: asking)
        }

        let enroller = Enroller(engine: engine, header: try headers.header(), asking: asking)
        let header = enroller.header
        if header.isOlderCopy { asking.say("This is an older copy of the vault, so its other factors are dropped.") }
        // A new main way that is still waiting must be completed in the same commit.
        let enrolled = header.enrollments.filter { $0.isLive && header.ban(on: $0) == nil && !header.isOlderCopy }.map(
            \.kind)
        let kinds = header.mainWay.missing(from: enrolled.filter { $0 != header.policy.accountPassword })
        try enroller.committing {
            try enroller.enroll(allOf: kinds, accountPassword: password)
            if header.isOlderCopy { try enroller.enroll(allOf: header.policy.fallbacks) }
            try enroller.deliverHandOvers()
            try committer.change(asking: asking) { draft in
                // The copy may list a factor that was since removed, as after a leak.
                for other in header.enrollments where header.isOlderCopy && other.kind != header.policy.accountPassword
                {
                    draft.remove(other.id)
                }
                try draft.add(madeBy: enroller)
                draft.managedSecrets?.dataKey = dataKey
                draft.header.membership?.escrow.passwordVersion = version
            }
        }
        try headers.withHeader { loaded in lockState.follow(loaded.header, window: loaded.header.window) }
    }

    /// Asks for a way that the vault already has. It is needed only if the vault has not been unlocked since it, or its
    /// authority, was upgraded to level 2.
    private func openWithoutEscrow(asking: GuardedConversation) throws {
        let header = try headers.withHeader { $0.header.asApplied }
        let planner = RoutePlanner(header: header, goal: .unlock)
        let challenge = Challenge(engine: engine, header: header, asking: asking, purpose: .unlock)
        asking.say("This once, the vault needs another factor or its former password before it can take the new one.")
        do {
            let isPresent = { (route: Route) in try challenge.presentSteps(of: route) != nil }
            let offered = asking.isInteractive ? try planner.offers().first(where: isPresent) : nil
            _ = try unlocker.answer(
                offered ?? planner.mainRoute(), by: challenge, for: .unlock, underAppliedPolicy: true)
        } catch let error as MortiseError where error.code != .cancelled {
            throw error.with(remedy: .signInWithFormerPassword)
        }
    }
}
