/// What one factor's right secret yields.
struct Answer {
    let enrollment: Enrollment
    let pair: KeyPair
    /// The secret itself, kept only if the policy wants it stretched harder, or limited otherwise, than it is.
    var toRestretch: Secret?
}

/// Gets one factor's secret and checks it, counting the try where it could be a guess.
struct Challenge {
    let vault: Vault
    let header: Header
    let asking: Mediator
    /// Whether the secret is a login's password, which nobody typed for this vault.
    var isFollowing = false
    /// Is given the baseline's secret, if that is asked for and is right.
    var keepBaseline: (Secret) -> Void = { _ in }

    /// Tries each of one kind's enrolments until one answers. One that is absent or broken blocks no other.
    func answer(fromAnyOf enrollments: [Enrollment]) throws -> Answer {
        var failure = MortiseError.changedMeanwhile
        for (index, enrollment) in enrollments.enumerated() {
            let factor = try vault.registry.require(enrollment.kind)
            let secret: Secret
            do { secret = try derive(enrollment, with: factor) } catch let error as MortiseError {
                guard error.code == .unavailable else { throw error }
                if index == 0 { failure = error }
                continue
            }
            if enrollment.strength == .guessable { return try guess(secret, at: enrollment, noun: factor.noun) }
            let pair = enrollment.keyPair(fromStrong: secret)
            if try Wrapper.open(enrollment, with: pair, in: header.generation) != nil {
                return Answer(enrollment: enrollment, pair: pair)
            }
            vault.report(.missed(enrollment.kind, id: enrollment.id))
            failure = MortiseError(.wrongSecret, "That is not this vault's \(factor.noun).")
        }
        throw failure
    }

    private func derive(_ enrollment: Enrollment, with factor: any Factor) throws -> Secret {
        let person: any Conversation = enrollment.strength == .guessable ? OneGuess(at: factor, asking: asking) : asking
        do { return try factor.derive(state: enrollment.state, asking: person) } catch {
            try asking.lease.check()
            switch error as? FactorError {
            case let error? where error.reason == .invalidated && header.policy.canBeLost(enrollment.kind):
                throw try invalidate(enrollment, because: error.message)
            case let error? where error.reason == .rejected && enrollment.strength == .guessable:
                // The factor did the checking itself, and it was a guess all the same.
                throw try countRejection(of: enrollment, saying: error.message)
            case let error? where error.reason == .absent:
                throw MortiseError(.unavailable, error.message, remedy: .absent(error.advice))
            case let other:
                if other?.reason == .rejected { vault.report(.missed(enrollment.kind, id: enrollment.id)) }
                throw MortiseError(error, from: enrollment.kind)
            }
        }
    }
}
