/// The result of one factor giving its right secret.
package struct FactorResponse {
    package let enrollment: Enrollment
    let pair: KeyPair
    /// The secret itself. It is kept only if the enrolment must be wrapped anew, for a higher cost or another limit on
    /// tries.
    var secretToRewrap: Secret?
    /// The enrolment's state, with what its factor has found out during this use.
    var newState: [UInt8]?
}

/// Gets one factor's secret and checks it, counting the try where it could be a guess.
package struct Challenge: VaultOperation {
    package let engine: UnlockEngine
    package let header: Header
    package let asking: GuardedConversation
    /// Whether the secret is a login's password, which nobody typed for this vault.
    package var isFollowing = false
    /// Whether the password, if it is asked for, is first taken from the login.
    package var triesLoginPassword = false
    /// Is given the baseline's secret, if that is asked for and is right.
    var keepBaseline: (Secret) -> Void = { _ in }

    package init(engine: UnlockEngine, header: Header, asking: GuardedConversation) {
        self.engine = engine
        self.header = header
        self.asking = asking
    }

    /// Has the person use one of the step's enrolments. If the factor picks the enrolment, the secret must match that
    /// one.
    package func answer(_ step: Step) throws -> FactorResponse {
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
        answer.newState = newState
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
        for (index, enrollment) in enrollments.enumerated() {
            let factor = try registry.require(enrollment.kind)
            let secret: Secret
            do { secret = try derive(enrollment, with: factor) } catch let error as MortiseError {
                guard error.code == .unavailable else { throw error }
                if index == 0 { failure = error }
                continue
            }
            if enrollment.strength == .guessable { return try guess(secret, at: enrollment, noun: factor.noun) }
            if let answer = try check(secret, against: enrollment) { return answer }
            failure = mismatch(of: factor)
        }
        throw failure
    }

    /// Nil if a strong factor's secret is not the enrolment's.
    private func check(_ secret: Secret, against enrollment: Enrollment) throws -> FactorResponse? {
        let pair = enrollment.keyPair(fromStrong: secret)
        guard try Wrapper.open(enrollment, with: pair, in: header.generation) != nil else {
            report(.missed(enrollment.kind, id: enrollment.id))
            return nil
        }
        return FactorResponse(enrollment: enrollment, pair: pair)
    }

    private func mismatch(of factor: any Factor) -> MortiseError {
        MortiseError(.wrongSecret, "That is not this vault's \(factor.noun).")
    }

    private func derive(_ enrollment: Enrollment, with factor: any Factor) throws -> Secret {
        let asking = asking.speaking(for: factor.kind)
        let person: any Conversation = enrollment.strength == .guessable ? OneGuess(at: factor, asking: asking) : asking
        do { return try factor.derive(state: enrollment.state, asking: person) } catch {
            try asking.lease.check()
            switch error as? FactorError {
            case let error? where error.reason == .invalidated && header.policy.canBeInvalidated(enrollment.kind):
                throw try invalidate(enrollment, because: error.message)
            case let error? where error.reason == .rejected && enrollment.strength == .guessable:
                // The factor did the checking itself, and it was a guess all the same.
                throw try countRejection(of: enrollment, saying: error.message)
            default: throw try failure(error, of: factor, among: [enrollment])
            }
        }
    }
}
