// Each guess is counted ("charged") before it is checked. A right one clears the count, and one that could not be
// checked is refunded.
extension Challenge {
    /// Throws if the enrolment must wait. It first waits for the result of any guess that is being checked.
    func checkSettledDelay(of enrollment: Enrollment) throws {
        guard (try? checkDelay(of: enrollment, under: header)) == nil else { return }
        try engine.guesses.betweenGuesses {
            let settled = try headers.header()
            try checkDelay(of: settled[id: enrollment.id] ?? enrollment, under: settled)
        }
    }

    package func guess(_ secret: Secret, at asked: Enrollment, noun: String) throws -> FactorResponse {
        var asked = asked
        while true {
            if let answer = try guessInTurn(secret, at: &asked, noun: noun) { return answer }
        }
    }

    /// Returns nil if the Argon2id cost was raised during the wait, so that the guess must queue again at the new cost.
    private func guessInTurn(_ secret: Secret, at asked: inout Enrollment, noun: String) throws -> FactorResponse? {
        try engine.guesses.inTurn(at: asked.kdfParameters, asking: asking) {
            // Charged first, so that killing the process does not refund a guess.
            let (enrollment, header) = try charge(asked)
            guard enrollment.kdfParameters == asked.kdfParameters else {
                refund(enrollment)
                asked = enrollment
                return nil
            }
            let pair: KeyPair
            do {
                pair = try enrollment.keyPair(from: secret, on: devices.key(of: header), binding: header.binding)
            } catch DeviceKeyError.wrong(let triesLeft) {
                throw try miss(enrollment, saying: "Wrong \(noun).", triesOnDevice: triesLeft)
            } catch DeviceKeyError.exhausted where header.isQuick(enrollment) {
                throw try invalidate(enrollment, because: "The device key has no more tries for it.")
            } catch DeviceKeyError.unanswered(let failure) {
                throw failure.explained(after: "This try may have been counted.")
            } catch {
                refund(enrollment)
                throw error
            }
            guard try Wrapper.open(enrollment, with: pair, in: header.generation) != nil else {
                throw try miss(enrollment, saying: "Wrong \(noun).")
            }
            try headers.edit { header in
                header.update(enrollment.id) { $0.attempts = Attempts() }
                if enrollment.kind == header.policy.accountPassword { header.isFollowingPaused = false }
            }
            if enrollment.kind == header.policy.baseline { keepBaseline(secret) }
            return FactorResponse(
                enrollment: enrollment, pair: pair, secretToRewrap: header.isOutdated(enrollment) ? secret : nil)
        }
    }

    /// Counts a wrong guess that the factor has checked by itself. Returns the error, with the tries and delay that are
    /// left.
    func countRejection(of enrollment: Enrollment, saying verdict: String) throws -> MortiseError {
        try engine.guesses.betweenGuesses { try miss(charge(enrollment).enrollment, saying: verdict) }
    }

    /// Destroys an enrolment's wrapper, and returns the error that says so.
    func invalidate(_ enrollment: Enrollment, because reason: String) throws -> MortiseError {
        try headers.edit { header in
            // Another enrolment may have taken this one's ID meanwhile.
            guard header.has(enrollment) else { return }
            header.invalidate(enrollment.id, because: reason)
        }
        var lost = enrollment
        lost.invalidate(because: reason)
        return MortiseError(lost: lost)
    }

    private func checkDelay(of enrollment: Enrollment, under inForce: Header) throws {
        if let threshold = inForce.threshold(of: enrollment) { throw threshold }
        guard let wait = enrollment.attempts.wait(at: clock.now())?.secondsRoundedUp else { return }
        throw MortiseError(
            .wait,
            "After \(enrollment.attempts.misses) wrong tries in a row, \(enrollment.label.quoted) must wait "
                + "\(wait.asTimeSpan) more.", remedy: .advice("Try again then, or use another factor."),
            cause: .mustWait(enrollment.kind, seconds: wait))
    }

    /// Counts a try, durably. Returns the current header, and the enrolment as it was before the try was counted.
    private func charge(_ asked: Enrollment) throws -> (enrollment: Enrollment, header: Header) {
        lockState.checkOfflineWindow()
        try asking.lease.check()
        try headers.edit { $0.invalidateExhausted() }
        var uncharged = asked
        let header = try headers.edit { header in
            guard let current = header[id: asked.id] else { throw MortiseError.changedMeanwhile }
            guard current.isLive else { throw MortiseError(lost: current) }
            guard current.state == asked.state, !current.wrapper.isEmpty else { throw MortiseError.changedMeanwhile }
            try checkDelay(of: current, under: header)
            if isFollowing {
                guard !header.isFollowingPaused else { throw MortiseError.followingPaused }
                header.isFollowingPaused = true
            }
            uncharged = current
            header.update(asked.id) { $0.attempts.charge(at: clock.now()) }
        }
        return (uncharged, header)
    }

    /// Takes back a try that was never checked. It revealed nothing, and a busy TPM must not use up a PIN's tries.
    private func refund(_ uncharged: Enrollment) {
        _ = try? headers.edit { header in
            guard header.has(uncharged) else { return }
            header.update(uncharged.id) { $0.attempts = uncharged.attempts }
            if isFollowing { header.isFollowingPaused = false }
        }
    }

    /// Records a wrong guess, and invalidates a quick factor that has no tries left. Returns the error for the caller.
    private func miss(_ enrollment: Enrollment, saying verdict: String, triesOnDevice: Int? = nil) throws
        -> MortiseError
    {
        report(.missed(enrollment.kind, id: enrollment.id))
        let header = try headers.edit { header in
            // The device remembers misses that an older copy of the files does not.
            if let triesOnDevice, let limit = enrollment.deviceTries, header.has(enrollment) {
                header.update(enrollment.id) { $0.attempts.raise(to: limit - triesOnDevice) }
            }
            header.invalidateExhausted()
        }
        let status = statusReader.status(of: header[id: enrollment.id] ?? enrollment, in: header)
        let cause = MortiseError.Cause.wrongGuess(enrollment.kind, triesLeft: status.triesLeft)
        guard status.state != .invalidated else {
            return MortiseError(
                .wrongSecret,
                "\(verdict) That was its last try, so it no longer opens this vault. The other factors do.",
                remedy: .enroll(enrollment.kind), cause: cause)
        }
        let tries = status.triesLeft.map { " \($0.counting("try", plural: "tries")) left." } ?? ""
        let delay = status.retryAfter.map { " The next try must wait \($0.asTimeSpan)." } ?? ""
        if let threshold = header.threshold(of: header[id: enrollment.id] ?? enrollment) {
            return MortiseError(.wrongSecret, "\(verdict) \(threshold.message)", remedy: threshold.remedy, cause: cause)
        }
        let forgotten: Remedy = header.membership == nil ? .forgotten : .forgottenWhenManaged
        return MortiseError(
            .wrongSecret, verdict + tries + delay, remedy: header.isQuick(enrollment) ? nil : forgotten, cause: cause)
    }
}
