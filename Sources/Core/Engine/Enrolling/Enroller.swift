/// Makes and tests new enrolments for one commit, and releases them again if that commit does not happen.
package final class Enroller: VaultOperation {
    package let engine: UnlockEngine
    /// The header that the enrolments are made for.
    package let header: Header
    let asking: GuardedConversation
    /// The options that were given for each kind of the main way.
    let mainWayOptions: [Kind: [String: String]]
    private var recorders: [ReplayingConversation] = []
    private var calibrated: KDFParameters?
    /// For each enrolment begun so far, the step that has its factor release it. It is given the stored header.
    private var undo: [(_ stored: Header?) -> Void] = []
    private var deviceStates: [[UInt8]] = []
    private var hasReachedCommit = false
    private(set) var made: [NewEnrollment] = []

    package init(
        engine: UnlockEngine, header: Header, mainWayOptions: [Kind: [String: String]] = [:],
        asking: GuardedConversation
    ) {
        self.mainWayOptions = mainWayOptions
        self.engine = engine
        self.header = header
        self.asking = asking
    }

    /// Runs `body`, whose last step is the commit. If the commit did not take effect, the new enrolments are released.
    package func committing<Result>(_ body: () throws -> Result) throws -> Result {
        defer { bindings.abandon(states: deviceStates) }
        do {
            let result = try body()
            // The person has just given the baseline's secret, if only to choose it.
            if made.contains(where: { $0.enrollment.kind == header.policy.baseline }) { baselineTimer.restart() }
            return result
        } catch {
            // A commit can report a failure after it has taken effect. Then the vault needs what was made.
            let stored = try? headers.header()
            let isCertain = try? headers.withState { state in
                state.loaded != nil
                    ? headers.store.isCertain() : !hasReachedCommit || (try? headers.store.hasHeader()) == false
            }
            guard isCertain == true, !made.contains(where: { stored?.has($0.enrollment) == true }) else { throw error }
            for step in undo { step(stored) }
            throw error
        }
    }

    /// Checks, before anyone is asked anything, that this could be enrolled. Returns the options to enrol with.
    @discardableResult
    package func check(_ kind: Kind, options given: [String: String] = [:]) throws -> [String: String] {
        let factor = try registry.require(kind)
        let options = (header.policy.factorOptions[kind] ?? [:]).merging(stated(given, for: kind)) { $1 }
        try editor.checkSpare(factor, under: header.policy)
        if let ban = header.policy.ban(on: kind, factor.strength, options: options, on: header.protection) {
            throw ban
        }
        guard options.count <= Limits.factorOptions,
            options.allSatisfy({ $0.utf8.count + $1.utf8.count <= Limits.factorOptionBytes })
        else {
            throw MortiseError(
                .badInput, "A factor takes up to \(Limits.factorOptions) options of \(Limits.factorOptionBytes) bytes.")
        }
        // The baseline must be rate-limited, and the recovery key must work without the device key.
        let required: Strength? = [header.policy.baseline: .guessable, header.policy.recovery: .strong][kind]
        guard required ?? factor.strength == factor.strength else {
            throw MortiseError(.unavailable, "The factor \"\(kind)\" cannot serve: it is \(factor.strength.rawValue).")
        }
        guard !header.enrollments.contains(where: { $0.kind == kind && $0.isLive && $0.strength != factor.strength })
        else {
            throw MortiseError(
                .refused,
                "The factor \"\(kind)\" is now \(factor.strength.rawValue), and was not when it was enrolled.",
                remedy: .advice("Remove its enrolments first."))
        }
        return options
    }

    /// The options that the person has given for the next enrolment of a kind.
    private func stated(_ given: [String: String], for kind: Kind) -> [String: String] {
        let number = made.count { $0.enrollment.kind == kind } + 1
        return (mainWayOptions[kind] ?? [:]).forEnrollment(number: number).merging(given) { $1 }
    }

    /// Enrols a factor and test-unlocks it. It takes the ID and label of any enrolment that it replaces.
    ///
    /// `known` is a secret that an authority has already accepted. The person is not asked, and no minimum length
    /// applies.
    package func enroll(
        _ kind: Kind, label: String? = nil, options given: [String: String] = [:], known: Secret? = nil,
        replacing former: Enrollment? = nil
    ) throws {
        let options = try check(kind, options: given)
        let factor = try registry.require(kind)
        let siblings = made.map(\.enrollment).filter { $0.kind == kind }
        let replaced = former ?? (siblings.isEmpty ? header.replaced(byNew: factor, label: label) : nil)
        let gone = siblings.map(\.id) + [replaced?.id]
        let others = header.enrollments.filter { $0.kind == kind && $0.isLive && !gone.contains($0.id) } + siblings
        let recorder = ReplayingConversation(
            known.map { KnownPassword(password: $0) } ?? asking.speaking(for: kind, to: .enroll))
        var request = EnrollmentRequest(
            conversation: recorder, options: options, existingStates: others.map(\.state),
            minimumLength: known == nil ? header.policy.minimumLength(of: kind) : 1,
            vaultID: header.generation.vaultID.hex)
        request.fixedOptions = (header.policy.factorOptions[kind] ?? [:]).map(\.key)
        request.isLogin = asking.isLogin

        let secret: Secret
        var state: [UInt8]
        do { (secret, state) = try calling(factor) { try factor.enroll(request) } } catch let error as MortiseError
            where error.code == .badInput && !recorder.hasAsked
        {
            guard options == stated(given, for: kind) else {
                throw error.explained(after: "The policy's factorOptions apply too.")
            }
            guard mainWayOptions[kind] != nil else { throw error }
            throw error.explained(after: "The options went to \"\(kind)\", of the main way \"\(header.mainWay)\".")
        }
        undo.append { if $0?.uses(state, of: kind) != true { factor.forget(state: state) } }
        guard state.count <= Limits.factorStateBytes else { throw faulty(factor, "its state is too large") }
        guard secret.count >= (factor.strength == .strong ? keyBytes : 1) else {
            throw faulty(factor, "its secret is too short")
        }

        let enrollment = Enrollment(
            id: replaced?.id ?? unusedID(), kind: kind,
            options: options.merging(factor.options(of: state)) { _, real in real },
            kdfParameters: factor.strength == .guessable ? try kdfParameters() : nil,
            label: label ?? replaced?.label ?? unusedLabel(like: factor.title), state: state)
        if let ban = header.ban(on: enrollment) { throw ban }
        var new = try bind(enrollment, to: secret)
        if !(factor is any MeasuringFactor) { try test(&new, of: factor, replaying: recorder) }
        // `forget` gets the newest state.
        state = new.enrollment.state
        made.append(new)
        recorders.append(recorder)
    }

    /// The test is a use like any other, so the enrolment takes on any new state that it yields.
    private func test(_ new: inout NewEnrollment, of factor: any Factor, replaying recorder: ReplayingConversation)
        throws
    {
        if asking.isInteractive, factor.strength == .strong, factor.kind != header.policy.recovery {
            asking.say("Now a test that it unlocks.")
        }
        recorder.startReplay(to: factor.strength, asking: asking.speaking(for: factor.kind, to: .test))
        let replay: any Conversation =
            factor.strength == .guessable ? SingleGuessConversation(at: factor, asking: recorder) : recorder
        let request = DerivationRequest(state: new.enrollment.state, conversation: replay, purpose: .test)
        let again = try calling(factor) { try request.send(to: factor) }
        guard try opens(new, with: again.secret) else {
            throw faulty(factor, "it gave a different secret when it was tested")
        }
        if let fault = again.fault(ofFactorThatIs: factor.strength) { throw faulty(factor, fault) }
        guard let state = again.newState else { return }
        new.enrollment.state = state
        new.enrollment.hasChangingState = true
        if let secret = again.newSecret { new.publicKey = new.enrollment.keyPair(fromStrong: secret).publicKey }
    }

    /// Wraps the same secret again, under the header's binding and with the cost and limit that its policy asks for.
    func rewrap(_ old: Enrollment, secret: Secret) throws {
        guard header.has(old), var enrollment = header[id: old.id], enrollment.isLive else { return }
        enrollment.salt = .random(count: identifierBytes)
        enrollment.kdfParameters = enrollment.kdfParameters?.raised(to: header.policy.kdfParameters ?? .floor)
        let new = try bind(enrollment, to: secret)
        guard try opens(new, with: secret) else {
            throw MortiseError(.unavailable, "The device key failed its test, so nothing was changed.")
        }
        made.append(new)
    }

    /// Wraps the baseline under the header's binding. Without `secret`, the person chooses a new one.
    package func rewrapBaseline(secret: Secret?) throws {
        guard let secret, let old = header.enrollments.first(where: { $0.kind == header.policy.baseline }) else {
            return try enroll(header.policy.baseline)
        }
        try rewrap(old, secret: secret)
    }

    /// Shows what the person must keep, such as a recovery key. This is the last step before the commit.
    package func deliverHandOvers() throws {
        try asking.check()
        for recorder in recorders { try recorder.deliverHandOvers() }
        hasReachedCommit = true
    }

    private func bind(_ enrollment: Enrollment, to secret: Secret) throws -> NewEnrollment {
        guard let kdfParameters = enrollment.kdfParameters else {
            return NewEnrollment(enrollment: enrollment, publicKey: enrollment.keyPair(fromStrong: secret).publicKey)
        }
        let device = try devices.key(of: header)
        let binding = header.binding
        let stretched = try inTurn(at: kdfParameters) { try kdfParameters.stretch(secret, salt: enrollment.salt) }
        let tries = header.isQuick(enrollment) ? header.policy.pinTries : nil
        var enrollment = enrollment
        enrollment.deviceState = try bindings.makeState {
            try device.enroll(stretched, tries: tries, under: binding)
        }
        deviceStates.append(enrollment.deviceState)
        enrollment.deviceTries = header.protection == .software ? nil : tries
        let pair = try enrollment.keyPair(fromStretched: stretched, on: device, binding: binding)
        return NewEnrollment(enrollment: enrollment, publicKey: pair.publicKey)
    }

    private func opens(_ new: NewEnrollment, with secret: Secret) throws -> Bool {
        do {
            let pair = try inTurn(at: new.enrollment.kdfParameters) {
                try new.enrollment.keyPair(from: secret, on: devices.key(of: header), binding: header.binding)
            }
            return pair.publicKey == new.publicKey
        } catch DeviceKeyError.wrong {
            return false
        }
    }

    private func kdfParameters() throws -> KDFParameters {
        let cost = try header.policy.kdfParameters ?? calibrated ?? inTurn(at: .calibrating) { try .calibrated() }
        calibrated = cost
        return cost
    }

    /// A vault stretches one secret at a time, so that many requests at once cannot take all the memory.
    private func inTurn<Result: Sendable>(at cost: KDFParameters?, _ stretch: () throws -> Result) throws -> Result {
        try engine.guesses.inTurn(at: cost, asking: asking) {
            try asking.check()
            return try stretch()
        }
    }

    private func calling<Result>(_ factor: any Factor, _ call: () throws -> Result) throws -> Result {
        do { return try call() } catch {
            try asking.lease.check()
            throw MortiseError(error, from: factor.kind)
        }
    }

    private func faulty(_ factor: any Factor, _ cause: String) -> MortiseError {
        MortiseError(
            .unavailable, "The factor \"\(factor.kind)\" was not enrolled: \(cause).",
            remedy: .advice("This is a fault in the factor, which its maker can find with the conformance kit."))
    }

    private func unusedID() -> String {
        let taken = (header.enrollments + made.map(\.enrollment)).map(\.id)
        while true {
            let id = [UInt8].random(count: 3).hex
            if !taken.contains(id) { return id }
        }
    }

    private func unusedLabel(like title: String) -> String {
        let taken = (header.enrollments + made.map(\.enrollment)).map(\.label)
        return (1...).lazy.map { $0 == 1 ? title : "\(title) \($0)" }.first { !taken.contains($0) } ?? title
    }
}

extension Header {
    /// The enrolment that a new one takes the place of.
    ///
    /// A guessable kind has only one enrolment, since a second would double the tries. There is also only one recovery
    /// key. For other kinds, a new enrolment replaces an invalidated one with the same label.
    package func replaced(byNew factor: any Factor, label: String?) -> Enrollment? {
        let isSingle = factor.strength == .guessable || factor.kind == policy.recovery
        return enrollments.first {
            $0.kind == factor.kind && (isSingle || !$0.isLive && $0.label == label ?? factor.title)
        }
    }
}
