@_spi(System) import MortiseEngine

/// One pass of the kit over one factor.
final class ConformanceRun {
    /// Thrown when a failure makes the remaining checks pointless.
    private struct FatalFailure: Error {}

    private static let unknownLines = [
        Line("x-later"), Line("x-later-value", text: "text"), Line("x-later-words", "one", "two", "three", "!"),
    ]

    private let kit: Conformance
    private let answers: RememberedAnswers
    private let start: (Operation) throws -> any Peer
    private let vaultID = Secret.random(count: 16).hex.text
    private var outcomes: [Check: (Conformance.Finding.Verdict, String)] = [:]
    /// The enrolment that the factor has not yet been told to forget.
    private var enrolled: [UInt8]?
    private var secrets: [Secret] = []

    init(_ kit: Conformance, _ person: any Conversation, start: @escaping (Operation) throws -> any Peer) {
        self.kit = kit
        answers = RememberedAnswers(person)
        self.start = start
    }

    func findings() throws -> [Conformance.Finding] {
        defer { if let enrolled { _ = try? run(.forget, state: enrolled) } }
        do {
            try examine()
            pass(.lines)
            pass(.hang)
        } catch is FatalFailure {}
        return Check.allCases.compactMap { check in
            guard let (verdict, message) = outcomes[check] else { return nil }
            return Conformance.Finding(
                check: check.rawValue, verdict: verdict, message: message, mend: verdict == .failed ? check.mend : nil)
        }
    }

    private func examine() throws {
        let description = try describe()
        let strength = description.strength
        answers.strength = strength
        let first = try enroll(blaming: .enroll)
        guard var secret = first.secret, var state = enrolled else { throw FatalFailure() }
        pass(.enroll)
        let isShort = secret.count < (strength == .strong ? 32 : 1)
        record(.length, isShort ? "Its \(strength) secret has \(secret.count) bytes." : nil)

        let derived = try run(.derive, state: state)
        record(.stability, mismatch(derived, secret))
        if mismatch(derived, secret) == nil { try checkNewState(after: derived, of: strength, &state, &secret) }
        let isStable = outcomes[.stability]?.0 != .failed && outcomes[.newState]?.0 != .failed
        if !description.needsPerson {
            record(.presence, derived.prompts.isEmpty ? nil : "It says `presence none`, but prompts in `derive`.")
        }
        try checkUnknownLines(state, secret, isStable: isStable)
        try checkProbe(state)
        if !derived.prompts.isEmpty { try checkCancel(.derive, state: state) }
        if isStable, !derived.notices.isEmpty { try checkTermination(state, secret) }
        try checkWrongSecret(state, secret, prompts: derived.prompts)
        try checkDamage(to: state)
        enrolled = nil
        record(.forget, failure(about: try run(.forget, state: state), in: .forget))

        // Last, since a second enrolment may well replace what the first one left on a device.
        if !first.prompts.isEmpty { try checkCancel(.enroll, state: nil) }
        if first.prompts.isEmpty, derived.prompts.isEmpty { skip(.cancel, "It has no prompts.") }
        let second = try enroll(blaming: .unknownLines)
        guard strength == .strong else { return skip(.uniqueness, "The vault salts a guessable secret itself.") }
        guard let another = second.secret, second.isDone else {
            return skip(.uniqueness, "It would not enrol a second time.")
        }
        record(.uniqueness, another.matches(secret) ? "Two enrolments gave the same secret." : nil)
        try checkExisting()
    }

    private func describe() throws -> PluginDescription {
        let transcript = try run(.describe)
        record(.describe, failure(about: transcript, in: .describe))
        guard transcript.isDone else { throw FatalFailure() }
        do { return try PluginDescription(transcript) } catch {
            record(.describe, "It \(error.message).")
            throw FatalFailure()
        }
    }

    /// The second enrolment, for `unknownLines`, also sends unknown lines. A clean refusal of it is no failure.
    private func enroll(blaming check: Check) throws -> Transcript {
        let transcript = try run(.enroll, withUnknownLines: check == .unknownLines)
        if transcript.isDone, transcript.secret != nil, let state = transcript.state {
            enrolled = state
        } else if check == .enroll || transcript.problem != nil {
            record(check, failure(about: transcript, in: .enroll) ?? "It gave no `secret` and `state` in base64.")
        }
        return transcript
    }

    /// Goes on as a vault would after a crash that lost the new state, and then as after storing the next.
    private func checkNewState(
        after derived: Transcript, of strength: Strength, _ state: inout [UInt8], _ secret: inout Secret
    )
        throws
    {
        guard let offered = derived.derivation, offered.newState != nil || offered.newSecret != nil else { return }
        if let fault = offered.fault(ofFactorThatIs: strength) { return record(.newState, "In `derive`, \(fault).") }
        let again = try run(.derive, state: state, blaming: .newState)
        if let mismatch = mismatch(again, secret) {
            record(.newState, "Its new state was not stored, and it no longer accepts the old one: \(mismatch)")
            throw FatalFailure()
        }
        let stored = again.derivation?.newState == nil ? offered : again.derivation ?? offered
        state = stored.newState ?? state
        secret = stored.newSecret ?? secret
        enrolled = state
        let next = try run(.derive, state: state, blaming: .newState)
        record(.newState, mismatch(next, secret).map { "Handed its new state: \($0)" })
    }

    private func checkTermination(_ state: [UInt8], _ secret: Secret) throws {
        let transcript = try run(.derive, state: state, answering: .withheld, isStopped: true, blaming: .termination)
        if let mismatch = mismatch(try run(.derive, state: state, blaming: .termination), secret) {
            return record(.termination, "After a `derive` that was stopped: \(mismatch)")
        }
        guard case .stopped(hasExited: false) = transcript.outcome else { return pass(.termination) }
        skip(
            .termination, "It was still running a second after it was stopped, so it gets killed. It works afterwards.")
    }

    /// The host cannot tell whether a plugin has other devices to offer, so enrolling again is no failure.
    private func checkExisting() throws {
        let existing = enrolled.map { [Line("existing", value: Secret(copying: $0))] } ?? []
        let transcript = try run(.enroll, adding: existing, blaming: .existing)
        if case .failed = transcript.outcome { return pass(.existing) }
        guard transcript.isDone else { return record(.existing, failure(about: transcript, in: .enroll)) }
        if let state = transcript.state, state != enrolled { _ = try run(.forget, state: state) }
        skip(.existing, "It enrols the same device again. A way that repeats its kind could count one device twice.")
    }

    private func checkUnknownLines(_ state: [UInt8], _ secret: Secret, isStable: Bool) throws {
        let described = try run(.describe, withUnknownLines: true)
        record(
            .unknownLines, failure(about: described, in: .describe).map { "Given lines that it does not know: \($0)" }
        )
        guard isStable else { return }
        let derived = try run(.derive, state: state, withUnknownLines: true)
        guard let mismatch = mismatch(derived, secret) else { return }
        // Run it again without the unknown lines, to learn whether they caused the mismatch.
        let isCausedByThem = try self.mismatch(run(.derive, state: state), secret) == nil && !derived.isDone
        record(
            isCausedByThem ? .unknownLines : .stability,
            isCausedByThem ? "Given lines that it does not know: \(mismatch)" : mismatch)
    }

    private func checkProbe(_ state: [UInt8]) throws {
        let transcript = try run(.probe, state: state)
        if !transcript.notices.isEmpty { record(.probe, "It spoke to the person in `probe`.") }
        // A plugin may be unable to detect its device. That is allowed, and it is then used only when asked for.
        guard case .failed(.absent, let message) = transcript.outcome else {
            return record(.probe, failure(about: transcript, in: .probe))
        }
        skip(.probe, "It says that it is absent, so only `--with` will pick it: \(message)")
    }

    private func checkCancel(_ operation: Operation, state: [UInt8]?) throws {
        let transcript = try run(operation, state: state, answering: .withheld, blaming: .cancel)
        if case .failed(.cancelled, _) = transcript.outcome, transcript.prompts.count == 1 { return pass(.cancel) }
        if transcript.prompts.isEmpty { return skip(.cancel, "It did not prompt when `\(operation)` was run again.") }
        if let state = transcript.state, transcript.isDone { _ = try run(.forget, state: state) }
        let reaction =
            transcript.prompts.count > 1
            ? "It asked again." : failure(about: transcript, in: operation) ?? "It went on."
        record(.cancel, "A prompt in `\(operation)` was cancelled, and that was ignored. \(reaction)")
    }

    private func checkWrongSecret(_ state: [UInt8], _ secret: Secret, prompts: [Prompt]) throws {
        guard prompts.contains(where: \.isSecret) else { return skip(.wrongSecret, "It asks for no secret.") }
        guard kit.triesWrongSecret else {
            return skip(.wrongSecret, "Not checked, since it costs a device a try. Ask for it with --try-wrong-secret.")
        }
        let transcript = try run(.derive, state: state, answering: .wrong)
        if transcript.isDone {
            record(
                .wrongSecret, transcript.secret?.matches(secret) == true ? "A wrong answer gave the right secret." : nil
            )
        } else if case .failed(let word, _) = transcript.outcome, word != .invalidated, word != .error {
            pass(.wrongSecret)
        } else {
            record(.wrongSecret, failure(about: transcript, in: .derive))
        }
        // A right answer resets the device's retry count.
        record(.stability, mismatch(try run(.derive, state: state), secret))
    }

    private func checkDamage(to state: [UInt8]) throws {
        let noise: [UInt8] = [0xff, 0, 0xfe, 10, 0x80, 34, 123, 0, 200, 92]
        for damaged in [[], Array(state.prefix(state.count / 2)), noise] where damaged != state {
            // Prompts are cancelled: with such a state, a PIN could go to the wrong device.
            for operation in [Operation.probe, .derive] {
                let transcript = try run(operation, state: damaged, answering: .withheld, blaming: .damagedState)
                // A prompt in `probe` is another check's finding.
                guard operation == .derive || transcript.prompts.isEmpty else { continue }
                record(.damagedState, transcript.problem.map { "Given a damaged state in `\(operation)`, it \($0)." })
            }
        }
    }

    /// Runs one operation, and makes the checks that hold for all of them.
    private func run(
        _ operation: Operation, state: [UInt8]? = nil, adding extra: [Line] = [], withUnknownLines: Bool = false,
        answering style: RememberedAnswers.AnswerStyle = .right, isStopped: Bool = false, blaming check: Check? = nil
    ) throws -> Transcript {
        let greeting = Line.greeting(
            vault: operation == .describe ? "" : vaultID, user: PluginOwner().name,
            isInteractive: operation.isConversational && answers.isInteractive)
        let unknown = withUnknownLines ? Self.unknownLines : []
        let body =
            try operation == .enroll
            ? Line.options(kit.options) : state.map { [Line("state", value: Secret(copying: $0))] } ?? []
        let purpose = operation == .derive ? [Line("purpose", Prompt.Purpose.test.rawValue)] : []
        answers.begin(operation, answering: style)
        // A trial enrolment is released even after the person has cancelled.
        let person = operation == .forget ? nil : answers
        var run = PluginRun(
            try start(operation), operation, sending: greeting + unknown + body + purpose + extra + unknown,
            asking: person,
            isTraced: kit.trace != nil)
        run.silenceLimit = kit.silenceLimit
        run.isBrief = style == .withheld
        run.stopsAtFirstMessage = isStopped
        kit.trace?(operation.rawValue)
        let transcript = try run.complete()
        for line in transcript.traced(hiding: secrets + transcript.secrets) { kit.trace?(line) }

        if let formatMistake = transcript.formatMistake { record(.lines, "In `\(operation)`, it \(formatMistake).") }
        if case .hung = transcript.outcome {
            for check in [Check.hang, check].compactMap({ $0 }) {
                record(check, failure(about: transcript, in: operation))
            }
            throw FatalFailure()
        }
        if style == .right, check != .existing, case .failed(let word, _) = transcript.outcome,
            word == .rejected || word == .blocked
        {
            // The answer was mistyped, it seems, and giving it again could lock the device.
            record(operation == .enroll ? .enroll : check ?? .stability, failure(about: transcript, in: operation))
            throw FatalFailure()
        }
        if let secret = transcript.secret, operation == .enroll { secrets.append(secret) }
        if let secret = transcript.derivation?.newSecret { secrets.append(secret) }
        let places = [
            ("state", Secret(copying: (transcript.state ?? []) + (transcript.derivation?.newState ?? []))),
            ("standard error", transcript.errors),
            ("messages", Secret(copying: transcript.notices.joined(separator: "\n").utf8)),
        ]
        let leak = places.first { _, text in (secrets + transcript.secrets).contains { $0.appears(in: text) } }
        if !secrets.isEmpty {
            record(.privacy, leak.map { "In `\(operation)`, a secret shows in its \($0.0)." })
        }
        return transcript
    }

    private func mismatch(_ transcript: Transcript, _ secret: Secret) -> String? {
        failure(about: transcript, in: .derive)
            ?? (transcript.derivation?.secret.matches(secret) == true
                ? nil : "`derive` gave another secret than `enroll` did.")
    }

    /// Describes what went wrong, or returns nil if the plugin ended with `done`.
    private func failure(about transcript: Transcript, in operation: Operation) -> String? {
        if case .failed(let word, let message) = transcript.outcome {
            return "`\(operation)` failed as \"\(word)\": \(message)"
        }
        let errorTail =
            transcript.printsSecret
            ? nil : transcript.errors.masked.text.split(whereSeparator: \.isNewline).suffix(3).joined(separator: " | ")
        return transcript.problem.map {
            "In `\(operation)`, it \($0)."
                + (errorTail.map { $0.isEmpty ? "" : " Its standard error ends: \($0.sanitized)" } ?? "")
        }
    }

    private func pass(_ check: Check) { record(check, nil) }

    private func skip(_ check: Check, _ reason: String) {
        if outcomes[check] == nil { outcomes[check] = (.skipped, reason) }
    }

    /// Records a check's outcome. A later outcome never replaces a failure.
    private func record(_ check: Check, _ failure: String?) {
        guard outcomes[check]?.0 != .failed else { return }
        outcomes[check] = failure.map { (.failed, $0) } ?? (.passed, check.success)
    }
}
