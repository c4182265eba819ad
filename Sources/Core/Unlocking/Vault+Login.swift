extension MortiseError {
    static let followingPaused = MortiseError(.refused, "A login password missed, so logins no longer try theirs.")
}

// What the system agent does for PAM. Deciding who may ask is the agent's job.
extension Vault {
    /// Returns only if enrolments that are tied to `account` have unwrapped the vault's key. The lock state stays.
    ///
    /// `ways` limits and orders what is offered. Throws `refused`, having asked nothing, if there is nothing to offer.
    package func logIn(
        to account: Account, ways: [String], allowingRecovery: Bool = false, asking person: any LoginConversation
    ) throws -> PendingUnlock {
        try operation { lease in
            let header = try freshHeader()
            let planner = RoutePlanner(header: header, goal: .login(account, allowsRecovery: allowingRecovery))
            let offered = ways.isEmpty ? planner.offers() : ways.compactMap { try? planner.route(named: $0) }
            let recovery = Way([header.policy.recovery])
            let routes = offered.filter { $0.way != recovery } + [try? planner.route(for: recovery)].compactMap { $0 }
            let challenge = Challenge(
                vault: self, header: header, asking: Mediator(host: person, lease: lease), triesLoginPassword: true)

            var failure: MortiseError?
            for route in routes {
                guard failure.map({ Self.mayFollow($0, route, in: header) }) != false,
                    let steps = try challenge.presentSteps(of: route)
                else { continue }
                if let failure, !failure.message.isEmpty {
                    person.say("\(failure.message) Trying the vault's \(route.way) instead.")
                }
                do {
                    try follow(route, by: challenge, for: planner.goal, taking: steps)
                    return try PendingUnlock(of: self, keysOf: lease)
                } catch let error as MortiseError {
                    // Once the baseline has missed, another way would only ask for it again.
                    let hasBaselineMissed = error.code == .wrongSecret && route.way.holds(header.policy.baseline)
                    guard person.shouldGoOn(after: error), !hasBaselineMissed else { throw error }
                    failure = error
                }
            }
            throw failure ?? MortiseError(.refused, "No factor that is tied to this account is present.")
        }
    }

    /// Whether `route` is worth offering after `failure`. A typo calls for another try, and not for the recovery key.
    private static func mayFollow(_ failure: MortiseError, _ route: Route, in header: Header) -> Bool {
        switch failure.code {
        case .unavailable, .wait, .badInput: true
        case .wrongSecret: !route.way.holds(header.policy.recovery)
        default: false
        }
    }

    /// Gets the key for someone who has just signed in, without asking again for a password that they gave for that.
    package func prepareUnlock(afterSigningInWith password: Secret?, asking person: any Conversation) throws
        -> PendingUnlock
    {
        try operation { lease in
            let header = try freshHeader()
            let known = header.mainWay.kinds.count == 1 && !header.awaitsMainWay ? password : nil
            let asking = Mediator(host: known.map { KnownPassword(password: $0) } ?? person, lease: lease)
            try open(nil, for: .unlock, asking: asking)
            return try PendingUnlock(of: self, keysOf: lease)
        }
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
