/// The result of one factor giving its right secret.
package struct FactorResponse {
    package let enrollment: Enrollment
    let pair: KeyPair
    /// The secret itself. It is kept only if the enrolment must be wrapped anew, for a higher cost or another limit on
    /// tries.
    var secretToRewrap: Secret?
    /// The enrolment's state, with what its factor has found out during this use.
    var measuredState: [UInt8]?
    /// What a stateful factor wants stored if the way succeeds.
    var stateChange: StateChange?
}

/// Gets one factor's secret and checks it, counting the try where it could be a guess.
package struct Challenge: VaultOperation {
    package let engine: UnlockEngine
    package private(set) var header: Header
    package let asking: GuardedConversation
    let purpose: Prompt.Purpose
    let progress = UnlockProgress()
    /// The answers that other enrolments of the same kind have given in this way.
    var used: [FactorResponse] = []
    /// False if the header only stands for a backup's spare ways, so that nothing is read from the vault or stored in it.
    var isOfThisVault = true
    /// Whether the secret is a login's password, which nobody typed for this vault.
    package var isFollowing = false
    /// Whether the password, if it is asked for, is first taken from the login.
    package var triesLoginPassword = false
    /// Is given the baseline's secret, if that is asked for and is right.
    var keepBaseline: (Secret) -> Void = { _ in }

    package init(engine: UnlockEngine, header: Header, asking: GuardedConversation, purpose: Prompt.Purpose) {
        self.engine = engine
        self.header = header
        self.asking = asking
        self.purpose = purpose
    }

    /// Has the person use one of the step's enrolments. If the factor picks the enrolment, the secret must match that
    /// one.
    func answer(_ step: Step) throws -> FactorResponse {
        lockState.checkOfflineWindow()
        try asking.lease.check()
        if triesLoginPassword, step.enrollments.first?.kind == header.policy.accountPassword {
            return try answerWithLoginPassword(step)
        }
        guard let prepared = step.prepared, let kind = step.enrollments.first?.kind else {
            return try answer(fromAnyOf: step.enrollments)
        }
        let factor = try registry.require(kind)
        let index: Int
        let secret: Secret
        let newState: [UInt8]?
        do {
            (index, secret, newState) = try prepared()
            guard step.enrollments.indices ~= index else {
                throw FactorError(.broken, "The \(factor.noun) answered for an enrolment that it was not asked about.")
            }
        } catch {
            throw try failure(error, of: factor, among: step.enrollments)
        }
        guard var answer = try check(secret, against: step.enrollments[index]) else { throw mismatch(of: factor) }
        answer.measuredState = newState
        return answer
    }

    /// Tries the login's password first. The vault's may differ, so after a miss the person is asked for that one.
    private func answerWithLoginPassword(_ step: Step) throws -> FactorResponse {
        var following = self
        following.isFollowing = true
        do { return try following.answer(fromAnyOf: step.enrollments) } catch let error as MortiseError
            where error.code == .wrongSecret || error.cause == .followingPaused
        {
            return try answer(fromAnyOf: step.enrollments)
        }
    }

    /// Converts a factor's error that changes nothing in the vault.
    package func failure(_ error: any Error, of factor: any Factor, among enrollments: [Enrollment]) throws
        -> MortiseError
    {
        try asking.lease.check()
        if let error = error as? FactorError, error.reason == .absent {
            return MortiseError(
                .unavailable, error.message, remedy: .absent(error.advice), cause: .factorAbsent(factor.kind))
        }
        if (error as? FactorError)?.reason == .rejected {
            report(.missed(factor.kind, id: enrollments.map(\.id).joined(separator: " or ")))
        }
        return MortiseError(error, from: factor.kind)
    }

    /// Tries each of one kind's enrolments until one answers. One that is absent or broken blocks no other.
    private func answer(fromAnyOf enrollments: [Enrollment]) throws -> FactorResponse {
        var failure = MortiseError.changedMeanwhile
        guard let factor = try enrollments.first.map({ try registry.require($0.kind) }) else { throw failure }
        for (index, enrollment) in candidates(among: enrollments, of: factor).enumerated() {
            let (challenge, current, claim) = try claiming(enrollment, of: factor)
            let derived: Derivation
            do { derived = try challenge.derive(current, with: factor) } catch let error as MortiseError {
                guard error.code == .unavailable else { throw error }
                if index == 0 { failure = error }
                continue
            }
            let checked =
                try current.strength == .guessable
                ? challenge.guess(derived.secret, at: current, noun: factor.noun)
                : challenge.check(derived.secret, against: current)
            guard var answer = checked else {
                failure = mismatch(of: factor)
                continue
            }
            answer.stateChange = claim.map { StateChange(derived: derived, formerState: current.state, claim: $0) }
            return answer
        }
        throw failure
    }

    /// Claims a stateful factor's enrolment, and then reads it again, since another unlock may have just replaced its state.
    private func claiming(_ enrollment: Enrollment, of factor: any Factor)
        throws -> (Challenge, Enrollment, StateClaim?)
    {
        guard isOfThisVault, factor is any StatefulFactor else { return (self, enrollment, nil) }
        let claim = try engine.stateClaims.claim(enrollment, checking: asking.check)
        var challenge = self
        challenge.header = try headers.header()
        guard let current = challenge.header[id: enrollment.id], current.kind == enrollment.kind else {
            throw MortiseError.changedMeanwhile
        }
        guard current.isLive else { throw MortiseError(lost: current) }
        return (challenge, current, claim)
    }

    /// Nil if a strong factor's secret is not the enrolment's.
    private func check(_ secret: Secret, against enrollment: Enrollment) throws -> FactorResponse? {
        let pair = enrollment.keyPair(fromStrong: secret)
        guard try Wrapper.open(enrollment, with: pair, in: header.generation) != nil else {
            report(.missed(enrollment.kind, id: enrollment.id))
            return nil
        }
        if let twin = used.first(where: { $0.enrollment.keyPair(fromStrong: secret).publicKey == $0.pair.publicKey }) {
            throw MortiseError(
                .unavailable,
                "\(enrollment.label.quoted) gave the same secret as \(twin.enrollment.label.quoted), so the two count as one.",
                remedy: .advice("Use another device, and remove one of the two."))
        }
        return FactorResponse(enrollment: enrollment, pair: pair)
    }

    private func mismatch(of factor: any Factor) -> MortiseError {
        MortiseError(.wrongSecret, "That is not this vault's \(factor.noun).")
    }

    private func derive(_ enrollment: Enrollment, with factor: any Factor) throws -> Derivation {
        let asking = asking.speaking(for: factor.kind, to: purpose)
        let person: any Conversation =
            enrollment.strength == .guessable ? SingleGuessConversation(at: factor, asking: asking) : asking
        let request = DerivationRequest(state: enrollment.state, conversation: person, purpose: purpose)
        do { return try request.send(to: factor) } catch {
            try asking.lease.check()
            switch error as? FactorError {
            case let error?
            where error.reason == .invalidated && isOfThisVault && header.policy.canBeInvalidated(enrollment.kind):
                throw try invalidate(enrollment, because: error.message)
            case let error? where error.reason == .rejected && enrollment.strength == .guessable:
                // The factor did the checking itself, and it was a guess all the same.
                throw try countRejection(of: enrollment, saying: error.message)
            default: throw try failure(error, of: factor, among: [enrollment])
            }
        }
    }
}
