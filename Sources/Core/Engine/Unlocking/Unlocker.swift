/// Gets the secrets of a way's factors, and unwraps the vault's keys with them.
package struct Unlocker: VaultOperation {
    package let engine: UnlockEngine

    /// Returns the unlocked vault's lease.
    package func unlock(with way: String?, asking conversation: any Conversation) throws -> Lease {
        try withKeys(by: way, asking: conversation) { lease, _ in try admit(lease, telling: conversation) }
    }

    /// Tries the policy's unattended ways in turn. Throws `locked` if there is none, or a person has locked the vault.
    package func unlockUnattended() throws -> Lease {
        try lockState.operation { lease in
            guard engine.unattended.isOpen else { throw MortiseError.locked }
            let header = try headers.fresh()
            let planner = RoutePlanner(header: header, goal: .unattended)
            let asking = GuardedConversation(host: UnattendedConversation(), lease: lease)
            let challenge = Challenge(engine: engine, header: header, asking: asking, purpose: .unlock)
            var failure = MortiseError.locked
            for way in header.policy.unattendedWays {
                do {
                    let route = try planner.route(for: way)
                    try editor.checkUnattended(way.kinds.map(registry.require))
                    try follow(route, by: challenge, for: .unattended)
                    return try admit(lease)
                } catch let error as MortiseError where error.code != .cancelled { failure = error }
            }
            throw failure
        }
    }

    /// Takes a proof, after which `lease` holds the keys.
    package func take(_ proof: Proof, for lease: Lease, keepBaseline: @escaping (Secret) -> Void = { _ in }) throws {
        try open(
            proof.way, for: .proof, asking: GuardedConversation(host: proof.conversation, lease: lease), keepBaseline)
    }

    /// Unlocks with the keys that an operation has unwrapped. Returns the unlocked vault's lease.
    @discardableResult
    package func admit(_ operation: Lease, telling conversation: (any Conversation)? = nil) throws -> Lease {
        let (unlocked, repair, hasSessionKeys) = try headers.withHeader { loaded in
            // Another caller may have rotated since these keys were unwrapped. If so, its keys are the right ones.
            if try operation.keys().generation != loaded.header.generation {
                guard let current = lockState.unlocked else { throw MortiseError.changedMeanwhile }
                operation.hold(try current.keys())
            }
            let repair = headers.store.didUnlock(loaded, with: try operation.keys())
            let held = try SessionKeys(headers.store.sessionSecrets(loaded, with: operation.keys()))
            return (try lockState.admit(operation, holding: held), repair, held.names.contains(where: \.isOfKey))
        }
        if let repair {
            report(repair.event)
            conversation?.say(repair.notice)
        }
        headers.saveElapsed()
        engine.unattended.didUnlock(unlocked, under: headers.latest.loaded?.header.policy)
        if hasSessionKeys { report(.sessionKeysHeld) }
        return unlocked
    }

    /// Checks a way, and runs `body` with a lease that holds the keys. The lock state stays as it was.
    package func withKeys<Result>(
        by way: String?, asking conversation: any Conversation, _ body: (Lease, _ hadPerson: Bool) throws -> Result
    ) throws -> Result {
        try lockState.operation { lease in
            try body(lease, open(way, for: .unlock, asking: GuardedConversation(host: conversation, lease: lease)))
        }
    }

    /// The same, for a way in which a person takes part.
    package func withFreshKeys<Result>(
        by way: String?, asking conversation: any Conversation, _ body: (Lease) throws -> Result
    ) throws -> Result {
        try withKeys(by: way, asking: conversation) { lease, hadPerson in
            guard hadPerson else { throw MortiseError.needsPerson }
            return try body(lease)
        }
    }

    /// Reads the session's keys again, after some were added or removed.
    package func reloadSessionKeys(under lease: Lease) throws {
        let hasChanged = try headers.withKeys(of: lease) { loaded, keys in
            lockState.replaceSessionKeys(with: try SessionKeys(headers.store.sessionSecrets(loaded, with: keys)))
        }
        if hasChanged { report(.sessionKeysHeld) }
    }

    /// The unlocked vault's lease. Throws `inputNeeded` if it is locked.
    package func unlockedLease() throws -> Lease {
        lockState.lockIfIdle()
        // The vault's own state comes first: one that is missing or damaged is not merely locked.
        try headers.checkUsable()
        try headers.checkFresh()
        guard let lease = lockState.unlocked else { throw MortiseError.locked }
        return lease
    }

    /// Returns whether a person took part.
    @discardableResult
    package func open(
        _ way: String?, for goal: UnlockPurpose, asking: GuardedConversation,
        _ keepBaseline: @escaping (Secret) -> Void = { _ in }
    ) throws -> Bool {
        let header = try headers.fresh()
        if header.isOlderCopy { asking.say(Header.olderCopyWarning) }
        guard !header.awaitsMainWay else {
            try switchToNewMainWay(of: header, named: way, for: goal, asking: asking)
            return true
        }
        let planner = RoutePlanner(header: header, goal: goal)
        var challenge = Challenge(engine: engine, header: header, asking: asking, purpose: goal.stated)
        challenge.keepBaseline = keepBaseline
        if let way {
            try follow(planner.route(named: way), by: challenge, for: goal)
        } else if try !asking.isInteractive || !offer(planner.offers(), by: challenge, for: goal) {
            try follow(planner.mainRoute(), by: challenge, for: goal)
        }
        return challenge.progress.hadPerson
    }

    /// Tries routes in turn, and throws the last one's failure. False if none could even be tried.
    private func offer(_ routes: [Route], by challenge: Challenge, for goal: UnlockPurpose) throws -> Bool {
        var failure: MortiseError?
        for (place, route) in zip(1..., routes) {
            // The main way is tried whatever its probes say, so that the person learns what is missing.
            let isMain = route.way == challenge.header.mainWay
            let steps = isMain ? nil : try challenge.presentSteps(of: route)
            guard isMain || steps != nil else { continue }
            if let failure { challenge.asking.say("\(failure.message) Trying the vault's \(route.way) instead.") }
            do {
                try follow(route, by: challenge, for: goal, taking: steps, isLast: place == routes.count)
                return true
            } catch let error as MortiseError {
                // Once the baseline has been asked for, another way would only ask for it again.
                let passes: [MortiseError.Code] =
                    route.way.holds(challenge.header.policy.baseline)
                    ? [.unavailable] : [.unavailable, .wait, .wrongSecret, .badInput]
                guard passes.contains(error.code) else { throw error }
                failure = error
            }
        }
        if let failure { throw failure }
        return false
    }

    /// Gets every answer of a route, and gives the unwrapped keys to the lease.
    ///
    /// `steps` are those that an offer has already found. Only the last resort waits for a device to be plugged in.
    package func follow(
        _ route: Route, by challenge: Challenge, for goal: UnlockPurpose, taking steps: [Step]? = nil,
        isLast: Bool = true
    ) throws {
        let answers = try answer(route, by: challenge, for: goal, taking: steps, isLast: isLast)
        let ways = challenge.header.ways
        let factors = answers.map { statusReader.status(of: $0.enrollment, in: challenge.header, among: ways) }
        report(.opened(way: route.way.description, purpose: goal.stated.rawValue, factors: factors))
        try applyPendingChanges(after: answers, asking: challenge.asking)
        if challenge.header.format == .one { migrate(with: challenge.asking.lease) }
        keepNewStates(from: answers, asking: challenge.asking)
        keepMeasurements(from: answers, asking: challenge.asking)
        if route.way.holds(challenge.header.policy.baseline) { baselineTimer.restart() }
        if challenge.header.lacksEscrow { makeEscrow(with: challenge.asking.lease) }
        if let warning = lockState.window?.warning { challenge.asking.say(warning) }
    }

    /// Gets a route's answers, and checks that the policy still allows them once the prompts are over.
    ///
    /// With `underAppliedPolicy`, that is the policy by which the key was last split, and not a newer one that waits.
    package func answer(
        _ route: Route, by challenge: Challenge, for goal: UnlockPurpose, taking steps: [Step]? = nil,
        isLast: Bool = true,
        underAppliedPolicy: Bool = false
    ) throws -> [FactorResponse] {
        // Nobody is asked to touch or type for a way that cannot succeed.
        try baselineTimer.check(route.way, isUnattended: goal == .unattended)
        let factors = try route.way.kinds.map(registry.require)
        for enrollment in steps?.flatMap(\.enrollments) ?? route.enrollments {
            try challenge.checkSettledDelay(of: enrollment)
        }
        let answers = try challenge.answers(to: steps ?? challenge.steps(of: route, isNeeded: isLast))
        // A way's time limit or the offline window may have ended during a prompt, and no key is unwrapped after that.
        try baselineTimer.check(route.way, isUnattended: goal == .unattended)
        try headers.withHeader { loaded in
            try challenge.asking.lease.check()
            let account = try KeySplit.combine(answers, along: route.way, in: loaded.header)
            let keys = try loaded.header.openKeyring(with: account).keys
            let header = underAppliedPolicy ? loaded.header.asApplied : loaded.header
            try RoutePlanner(header: header, goal: goal).confirm(answers.map(\.enrollment.id))
            challenge.asking.lease.hold(keys)
        }
        try challenge.asking.check()
        challenge.progress.hadPerson = factors.contains(where: \.needsPerson)
        return answers
    }

    func isPresent(_ enrollment: Enrollment) -> Bool {
        (try? registry.require(enrollment.kind).probe(state: enrollment.state)) != nil
    }

    /// Stores a header of format 1 in format 2, in one commit, unless another change has done so.
    ///
    /// A disk that is full or read-only must not keep anyone out, so a failure is left for the next unlock to retry.
    private func migrate(with lease: Lease) {
        try? headers.withKeys(of: lease) { loaded, keys in
            // First, so that a failure is retried.
            try headers.store.migrate(loaded, with: keys)
            if loaded.header.format == .one { try loaded.commit(loaded.header.resealed(under: keys)) }
        }
    }

    /// Makes the escrow of a vault that was provisioned at protocol level 1. The next unlock or sync retries after a
    /// failure.
    package func makeEscrow(with lease: Lease) {
        try? headers.withKeys(of: lease) { loaded, keys in
            guard loaded.header.format == .two, loaded.header.lacksEscrow,
                let managedSecrets = try loaded.header.openKeyring(with: keys.account).keyring.managedSecrets
            else { return }
            try loaded.edit { try $0.renewEscrow(of: keys.account, dataKey: managedSecrets.dataKey) }
        }
    }

    /// Makes the changes that needed the keys: a rotation that is due, and the ways, Argon2id cost and limit on tries
    /// that the policy now asks for.
    private func applyPendingChanges(after answers: [FactorResponse], asking: GuardedConversation) throws {
        let header = try headers.header()
        let isChangeDue = header.isRotationDue || header.isOlderCopy || header.membership?.applied != nil
        guard isChangeDue || answers.contains(where: { $0.secretToRewrap != nil }) else { return }
        do {
            let enroller = Enroller(engine: engine, header: header, asking: asking)
            try enroller.committing {
                for answer in answers {
                    guard let secret = answer.secretToRewrap else { continue }
                    do { try enroller.rewrap(answer.enrollment, secret: secret) } catch {
                        try asking.lease.check()
                        asking.say(
                            "\(answer.enrollment.label.quoted) keeps its old cost and limit for now. \(MortiseError(error).message)"
                        )
                    }
                }
                guard isChangeDue || !enroller.made.isEmpty else { return }
                try committer.change(asking: asking) { try $0.add(rewrappedBy: enroller) }
            }
        } catch {
            // A full disk must not keep anyone out. The next unlock tries again.
            try asking.lease.check()
            asking.say("The vault's key is due to be replaced, which failed: \(MortiseError(error).message)")
        }
    }
}
