/// Unlocks for PAM logins. The agent decides who may ask.
package struct LoginUnlocker: VaultOperation {
    package let engine: UnlockEngine

    /// Returns only if enrolments that are tied to `account` have unwrapped the vault's key. The lock state stays.
    ///
    /// `ways` limits and orders what is offered. Throws `refused`, having asked nothing, if there is nothing to offer.
    package func logIn(
        to account: Account, ways: [String], allowingRecovery: Bool = false, asking person: any LoginConversation
    ) throws -> PendingUnlock {
        try lockState.operation { lease in
            let header = try headers.fresh()
            let planner = RoutePlanner(header: header, goal: .login(account, allowsRecovery: allowingRecovery))
            let offered = ways.isEmpty ? planner.offers() : ways.compactMap { try? planner.route(named: $0) }
            let recovery = Way([header.policy.recovery])
            let routes = offered.filter { $0.way != recovery } + [try? planner.route(for: recovery)].compactMap { $0 }
            var challenge = Challenge(
                engine: engine, header: header, asking: GuardedConversation(host: person, lease: lease), purpose: .login
            )
            challenge.triesLoginPassword = true

            var failure: MortiseError?
            for route in routes {
                guard failure.map({ Self.mayFollow($0, route, in: header) }) != false,
                    let steps = try challenge.presentSteps(of: route)
                else { continue }
                if let failure, !failure.message.isEmpty {
                    let name = route.way == recovery ? "recovery key" : "\(route.way)"
                    person.say("\(failure.message) Trying the vault's \(name) instead.")
                }
                if failure == nil, route.way == recovery { person.say(Self.nonePresent.message) }
                do {
                    try unlocker.follow(route, by: challenge, for: planner.goal, taking: steps)
                    return try PendingUnlock(of: engine, keysOf: lease)
                } catch let error as MortiseError {
                    // Once the baseline has missed, another way would only ask for it again.
                    let hasBaselineMissed = error.code == .wrongSecret && route.way.holds(header.policy.baseline)
                    guard person.shouldGoOn(after: error), !hasBaselineMissed else { throw error }
                    failure = error
                }
            }
            throw failure ?? Self.nonePresent
        }
    }

    private static let nonePresent = MortiseError(.refused, "No factor that is tied to this account is present.")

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
        try lockState.operation { lease in
            let header = try headers.fresh()
            let known = header.mainWay.kinds.count == 1 && !header.awaitsMainWay ? password : nil
            let asking = GuardedConversation(host: known.map { KnownPassword(password: $0) } ?? person, lease: lease)
            try unlocker.open(nil, for: .unlock, asking: asking)
            return try PendingUnlock(of: engine, keysOf: lease)
        }
    }

    /// Unlocks with the password of a login that has succeeded.
    ///
    /// After one wrong password, logins stop trying theirs. Otherwise, once the two passwords differ, every login would
    /// lengthen the delay. `tell` is told of a wait for other vaults, so that the PAM module does not time out. A login
    /// that `isGone` will open no session, so its password unlocks nothing, but a right one does not count as wrong.
    package func follow(
        loginPassword password: Secret, unless isGone: @escaping @Sendable () -> Bool = { false },
        telling tell: @escaping @Sendable (String) -> Void = { _ in }
    ) throws {
        try lockState.operation { lease in
            let header = try headers.fresh()
            // Nobody would see the rollback warning here, and the password would clear it.
            guard !header.isOlderCopy else { throw MortiseError(.refused, Header.olderCopyWarning, remedy: .unlock) }
            let planner = RoutePlanner(header: header, goal: .unlock)
            let asking = GuardedConversation(
                host: KnownPassword(password: password, tell: tell, isGone: isGone), lease: lease)
            var challenge = Challenge(engine: engine, header: header, asking: asking, purpose: .unlock)
            challenge.isFollowing = true
            try unlocker.follow(planner.route(for: Way([header.policy.accountPassword])), by: challenge, for: .unlock)
            try asking.check()
            _ = try unlocker.admit(lease)
            // The two passwords have proved to be the same. Failing to record that must not fail the unlock.
            _ = try? headers.edit { $0.following.formIntersection(.paused) }
        }
    }
}
