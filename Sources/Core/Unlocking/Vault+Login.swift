extension MortiseError {
    static let followingPaused = MortiseError(.refused, "A login password missed, so logins no longer try theirs.")
}

// What the system agent does for PAM. Deciding who may ask is the agent's job.
extension Vault {
    /// Lets the present enrolments vouch for logins to `account`, or with nil lets none. Returns those that now do.
    ///
    /// Any process of the user can enrol a factor once it has a proof, so only root may ask for this.
    package func tieEnrollments(to account: Account?) throws -> [FactorStatus] {
        guard try !verifiedHeader().isOlderCopy || account == nil else {
            throw MortiseError(.refused, Self.olderCopyWarning, remedy: .advice("Have its owner unlock it first."))
        }
        let header = try editHeader { header in
            header.membership?.tie = account
            for enrollment in header.enrollments where enrollment.isLive && header.policy.canVouch(enrollment.kind) {
                header.update(enrollment.id) { $0.tie = account }
            }
        }
        return header.enrollments.filter { $0.tie != nil }.map { status(of: $0, in: header) }
    }

    func tell(_ asking: Mediator, ofUntied enrollments: [Enrollment]) {
        guard !enrollments.isEmpty else { return }
        let labels = enrollments.map(\.label.quoted).joined(separator: ", ")
        asking.say(
            "The policy allows a way to log in that root has not seen, so these no longer log you in: \(labels). "
                + "Root can tie them again with `mortise login enable`.")
    }

    /// Returns only if enrolments that are tied to `account` have unwrapped the vault's key.
    ///
    /// `ways` limits and orders what is offered. Throws `refused`, having asked nothing, if there is nothing to offer.
    package func logIn(to account: Account, ways: [String], unlocking: Bool, asking conversation: any Conversation)
        throws
    {
        try operation { lease in
            let header = try freshHeader()
            let planner = RoutePlanner(header: header, goal: .login(account))
            let routes = ways.isEmpty ? planner.offers() : ways.compactMap { try? planner.route(named: $0) }
            let challenge = Challenge(vault: self, header: header, asking: Mediator(host: conversation, lease: lease))
            guard try offer(routes, by: challenge, for: planner.goal) else {
                throw MortiseError(.refused, "No factor that is tied to this account is present.")
            }
            try challenge.asking.check()
            if unlocking { _ = try admit(lease) }
        }
    }

    /// Whether root has tied a managed vault's account to this login.
    package func signInVouches(for account: Account) throws -> Bool { try membership().tie == account }

    /// Unlocks for someone who has just signed in, without asking again for a password that they gave for that.
    package func unlock(afterSigningInWith password: Secret?, asking conversation: any Conversation) throws {
        let header = try freshHeader()
        guard let password, header.mainWay.kinds.count == 1, !header.awaitsMainWay else {
            return _ = try unlock(asking: conversation)
        }
        try unlock(asking: KnownPassword(password: password))
    }

    /// Unlocks with the password of a login that has succeeded.
    ///
    /// One miss pauses this. Otherwise, once the two passwords differ, every login would lengthen the delay.
    /// `tell` hears of a wait for other vaults, which a login that is told nothing would give up on.
    /// A login that `isGone` will open no session, so its password unlocks nothing, though a right one is no miss.
    package func follow(
        loginPassword password: Secret, unless isGone: @escaping @Sendable () -> Bool = { false },
        telling tell: @escaping @Sendable (String) -> Void = { _ in }
    ) throws {
        try operation { lease in
            let header = try freshHeader()
            // Nobody would see the warning, and a proof would clear it.
            guard !header.isOlderCopy else { throw MortiseError(.refused, Self.olderCopyWarning, remedy: .unlock) }
            let planner = RoutePlanner(header: header, goal: .unlock)
            let asking = Mediator(host: KnownPassword(password: password, tell: tell, isGone: isGone), lease: lease)
            let challenge = Challenge(vault: self, header: header, asking: asking, isFollowing: true)
            try follow(planner.route(for: Way([header.policy.accountPassword])), by: challenge, for: .unlock)
            try asking.check()
            _ = try admit(lease)
            // The two passwords are the same, whatever was feared. Failing to note that must not fail the unlock.
            _ = try? editHeader { $0.following.formIntersection(.paused) }
        }
    }
}
