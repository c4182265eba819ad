// How a guess is counted: charged, checked, and then cleared, kept or, if it was never checked, given back.
extension Challenge {
    /// Throws if the enrolment must wait. A guess that is charged but not yet checked is heard out first.
    func checkSettledDelay(of enrollment: Enrollment) throws {
        guard (try? checkDelay(of: enrollment, under: header)) == nil else { return }
        try engine.guesses.betweenGuesses {
            let settled = try headers.header()
            try checkDelay(of: settled[id: enrollment.id] ?? enrollment, under: settled)
        }
    }

    package func guess(_ secret: Secret, at asked: Enrollment, noun: String) throws -> Answer {
        var asked = asked
        while true {
            if let answer = try guessInTurn(secret, at: &asked, noun: noun) { return answer }
        }
    }

    /// Nil if the stretching was raised meanwhile, and needs another turn than the one that was waited for.
    private func guessInTurn(_ secret: Secret, at asked: inout Enrollment, noun: String) throws -> Answer? {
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
                throw MortiseError(
                    failure.code, "\(failure.message) This try may have been counted.", remedy: failure.remedy,
                    cause: failure.cause)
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
            return Answer(enrollment: enrollment, pair: pair, toRestretch: header.isOutdated(enrollment) ? secret : nil)
        }
    }

    /// Counts a guess that the factor has checked by itself, and returns the error that says where things stand.
    func countRejection(of enrollment: Enrollment, saying verdict: String) throws -> MortiseError {
        try engine.guesses.betweenGuesses { try miss(charge(enrollment).enrollment, saying: verdict) }
    }

    /// Destroys an enrolment's wrapper, and returns the error that says so.
    func invalidate(_ enrollment: Enrollment, because reason: String) throws -> MortiseError {
        try headers.edit { header in
            // Another enrolment may have taken this one's ID meanwhile.
            guard header[id: enrollment.id]?.identity == enrollment.identity else { return }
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

    /// Durably counts a try. Returns the header after the wait at the prompt, and the enrolment before the charge.
    private func charge(_ asked: Enrollment) throws -> (enrollment: Enrollment, header: Header) {
        lockState.judgeFreshness()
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

    /// Nobody has learnt anything from a guess that was never checked, and a busy chip must not use up a PIN.
    private func refund(_ uncharged: Enrollment) {
        _ = try? headers.edit { header in
            guard header[id: uncharged.id]?.identity == uncharged.identity else { return }
            header.update(uncharged.id) { $0.attempts = uncharged.attempts }
            if isFollowing { header.isFollowingPaused = false }
        }
    }

    /// Destroys a quick factor that has run out of tries, and returns the error that says where things stand.
    private func miss(_ enrollment: Enrollment, saying verdict: String, triesOnDevice: Int? = nil) throws
        -> MortiseError
    {
        report(.missed(enrollment.kind, id: enrollment.id))
        let header = try headers.edit { header in
            // The device remembers misses that an older copy of the files does not.
            if let triesOnDevice, let limit = enrollment.deviceTries,
                header[id: enrollment.id]?.identity == enrollment.identity
            {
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
