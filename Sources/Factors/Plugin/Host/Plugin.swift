import MortiseEngine

/// What a plugin answers to `describe`.
struct PluginDescription: Sendable {
    let title: String
    let strength: Strength

    init(_ transcript: Transcript) throws(FactorError) {
        func lacks(_ line: String) -> FactorError { FactorError(.broken, "did not describe itself with \(line)") }
        guard transcript.results["protocol"]?.word() == Line.protocolVersion else {
            throw lacks("`protocol \(Line.protocolVersion)`")
        }
        guard let title = transcript.results["title"]?.value()?.text.sanitized, !title.isEmpty else {
            throw lacks("`title` and some text in base64")
        }
        guard let strength = transcript.results["strength"]?.word().flatMap(Strength.init) else {
            throw lacks("`strength strong` or `strength guessable`")
        }
        self.title = String(title.unicodeScalars.prefix(PluginLimits.titleCharacters))
        self.strength = strength
    }
}

/// An executable plugin, as one ordinary factor.
struct Plugin: Factor {
    let kind: Kind
    let title: String
    let strength: Strength
    let path: String
    let host: PluginHost

    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        let lines = try Line.options(request.options)
        let transcript = try run(.enroll, vault: request.vaultID, sending: lines, asking: request.conversation)
        // Every operation sends the vault's ID, but only `enroll` is given it, so it is stored before the state.
        let state = transcript.state.map { Array(request.vaultID.utf8) + [0] + $0 }
        guard let secret = transcript.secret, let state else {
            if let state { forget(state: state) }
            throw FactorError(plugin: kind, "gave no `secret` and `state` in base64")
        }
        return (secret, state)
    }

    func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        guard let secret = try run(.derive, on: state, asking: asking).secret, secret.count > 0 else {
            throw FactorError(plugin: kind, "gave no `secret` in base64")
        }
        return secret
    }

    func probe(state: [UInt8]) throws { _ = try run(.probe, on: state) }

    func forget(state: [UInt8]) { _ = try? run(.forget, on: state) }

    private func run(_ operation: Operation, on stored: [UInt8], asking: (any Conversation)? = nil) throws -> Transcript
    {
        let vault = stored.prefix { $0 != 0 }
        let state = Line("state", value: Secret(copying: stored.dropFirst(vault.count + 1)))
        return try run(operation, vault: String(decoding: vault, as: UTF8.self), sending: [state], asking: asking)
    }

    private func run(_ operation: Operation, vault: String, sending lines: [Line], asking: (any Conversation)?) throws
        -> Transcript
    {
        try host.run(
            path, as: kind, operation, vault: vault, sending: lines,
            asking: asking.map { LabelledConversation(kind: kind, person: $0) })
    }
}

/// Prefixes each message and prompt with the plugin's name, so that it cannot pose as the vault's password prompt.
struct LabelledConversation: Conversation {
    let kind: Kind
    let person: any Conversation

    var isCancelled: Bool { person.isCancelled }

    func say(_ text: String) { person.say("[\(kind)] \(text)") }

    func ask(_ prompt: Prompt) throws -> Secret {
        try person.ask(
            Prompt(
                "[\(kind)] \(prompt.text.hasSuffix(":") ? String(prompt.text.dropLast()) : prompt.text)",
                isSecret: prompt.isSecret))
    }

    func handOver(_ secret: Secret, named name: String) throws { try person.handOver(secret, named: name) }
}

extension Line {
    /// What every request starts with.
    static func greeting(vault: String, user: String) -> [Line] {
        [Line("protocol", protocolVersion), Line("vault", text: vault), Line("user", text: user)]
    }

    static func options(_ options: [String: String]) throws(FactorError) -> [Line] {
        // An option's name is sent unencoded, so a space or a line break in it could forge other words or lines.
        for key in options.keys where key.isEmpty || !key.utf8.allSatisfy({ 0x21...0x7e ~= $0 }) {
            throw FactorError(
                .badInput, "\"\(key.sanitized)\" cannot be the name of an option.",
                advice: "A name is ASCII, without spaces.")
        }
        return options.sorted(by: <).map { Line("option", $0, text: $1) }
    }
}

extension FactorError {
    /// `problem` completes "The plugin …".
    init(plugin kind: Kind, _ problem: String) {
        self.init(
            .broken, "The plugin \"\(kind)\" \(problem).",
            advice:
                "Use another factor. `mortise log` has what it printed, and `mortise plugin check \(kind)` tests it.")
    }
}
