/// What a stateful factor has answered, with the state that it was given.
struct StateChange {
    let derived: Derivation
    let formerState: [UInt8]
    let claim: StateClaim
}

extension Unlocker {
    /// Stores the new states of a way that has succeeded, in one commit that touches no anchor and rotates nothing.
    ///
    /// A full disk must not keep anyone out, and each factor must still accept its old state. So a failure is only told.
    func keepNewStates(from answers: [FactorResponse], asking: GuardedConversation) {
        let changed = answers.filter { answer in
            guard let derived = answer.stateChange?.derived else { return false }
            guard let fault = derived.fault(ofFactorThatIs: answer.enrollment.strength) else {
                return derived.newState != nil
            }
            asking.say("\(answer.enrollment.label.quoted) keeps its old state, because \(fault).")
            return false
        }
        guard !changed.isEmpty else { return }
        do {
            try headers.withKeys(of: asking.lease) { loaded, keys in
                let (keyring, listed, _) = try loaded.header.openKeyring(with: keys.account)
                var recipients = listed
                var header = loaded.header
                for answer in changed { try header.takeNewState(from: answer, updating: &recipients) }
                try header.format == .one
                    ? header.seal(keyring, recipients: recipients, under: keys) : header.seal(recipients, under: keys)
                try loaded.commit(header)
            }
        } catch {
            guard !asking.isCancelled else { return }
            let labels = changed.map(\.enrollment.label.quoted).joined(separator: ", ")
            asking.say(
                "The new state of \(labels) was not stored, so the old one stays. \(MortiseError(error).message)")
        }
    }
}

extension Header {
    /// With a new secret, the enrolment's shares are sealed to a new key pair, which the old secret does not open.
    fileprivate mutating func takeNewState(from answer: FactorResponse, updating recipients: inout Recipients) throws {
        guard let change = answer.stateChange, let state = change.derived.newState,
            var enrollment = self[id: answer.enrollment.id], enrollment.isLive, enrollment.state == change.formerState
        else { return }
        enrollment.hasChangingState = true
        defer { update(enrollment.id) { $0 = enrollment } }
        guard !change.claim.hasOverlapped else { return }
        enrollment.state = state
        guard let publicKey = change.derived.newSecret.map(enrollment.keyPair(fromStrong:))?.publicKey else { return }
        for box in [\Enrollment.wrapper, \.spareWrapper] where !enrollment[keyPath: box].isEmpty {
            guard let wrapper = try Wrapper.open(enrollment, box, with: answer.pair, in: generation) else {
                throw MortiseError.changedMeanwhile
            }
            enrollment[keyPath: box] = try wrapper.sealed(to: publicKey, for: enrollment, in: generation)
        }
        recipients.replacePublicKey(of: enrollment, with: publicKey)
    }
}
