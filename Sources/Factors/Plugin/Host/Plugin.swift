@_spi(System) import MortiseEngine

/// What a plugin answers to `describe`.
struct PluginDescription: Sendable {
    let title: String
    let strength: Strength
    let needsPerson: Bool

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
        needsPerson = transcript.results["presence"]?.word() != "none"
    }
}

/// An executable plugin, as one ordinary factor.
struct Plugin: StatefulFactor {
    let kind: Kind
    let description: PluginDescription
    let path: String
    let host: PluginHost

    var title: String { description.title }

    var strength: Strength { description.strength }

    var needsPerson: Bool { description.needsPerson }

    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        let existing = request.existingStates.map { Line("existing", value: Secret(copying: StoredState($0).own)) }
        let lines = try Line.options(request.options) + existing
        let transcript = try run(.enroll, vault: request.vaultID, sending: lines, asking: request.conversation)
        let state = transcript.state.map { StoredState(vault: request.vaultID, own: $0).bytes }
        guard let secret = transcript.secret, let state else {
            if let state { forget(state: state) }
            throw FactorError(plugin: kind, "gave no `secret` and `state` in base64")
        }
        return (secret, state)
    }

    func derive(_ request: DerivationRequest) throws -> Derivation {
        let stored = StoredState(request.state)
        let lines = [stored.line, Line("purpose", request.purpose.rawValue)]
        guard
            let derived = try run(.derive, vault: stored.vault, sending: lines, asking: request.conversation).derivation
        else {
            throw FactorError(plugin: kind, "gave no `secret` in base64, or a `new-state` or `new-secret` that is not")
        }
        return Derivation(
            secret: derived.secret, newState: derived.newState.map { StoredState(vault: stored.vault, own: $0).bytes },
            newSecret: derived.newSecret)
    }

    func probe(state: [UInt8]) throws { try run(.probe, on: StoredState(state)) }

    func forget(state: [UInt8]) { try? run(.forget, on: StoredState(state)) }

    private func run(_ operation: Operation, on stored: StoredState) throws {
        _ = try run(operation, vault: stored.vault, sending: [stored.line], asking: nil)
    }

    private func run(_ operation: Operation, vault: String, sending lines: [Line], asking: (any Conversation)?) throws
        -> Transcript
    {
        try host.run(
            path, as: kind, operation, vault: vault, sending: lines,
            asking: asking.map { LabelledConversation(kind: kind, person: $0) })
    }
}

/// A plugin's state as the vault stores it. Every operation sends the vault's ID, and only `enroll` is given that.
private struct StoredState {
    let vault: String
    let own: [UInt8]

    var bytes: [UInt8] { Array(vault.utf8) + [0] + own }

    var line: Line { Line("state", value: Secret(copying: own)) }
}

extension StoredState {
    init(_ bytes: [UInt8]) {
        let vault = bytes.prefix { $0 != 0 }
        self.init(vault: String(decoding: vault, as: UTF8.self), own: Array(bytes.dropFirst(vault.count + 1)))
    }
}

/// Prefixes each message and prompt with the plugin's name, so that it cannot pose as the vault's password prompt.
struct LabelledConversation: ForwardingConversation {
    let kind: Kind
    let person: any Conversation

    var host: any Conversation { person }

    func say(_ text: String) { person.say("[\(kind)] \(text)") }

    func show(link: String) {
        say("Open this link:")
        person.show(link: link)
    }

    func show(qrCode text: String) {
        say("Scan this code:")
        person.show(qrCode: text)
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        var labelled = prompt.reworded(
            "[\(kind)] \(prompt.text.hasSuffix(":") ? String(prompt.text.dropLast()) : prompt.text)")
        labelled.kind = kind
        return try person.ask(labelled)
    }
}

extension Line {
    /// What every request starts with.
    static func greeting(vault: String, user: String, isInteractive: Bool) -> [Line] {
        [
            Line("protocol", protocolVersion), Line("vault", text: vault), Line("user", text: user),
            Line("features", words: features), Line("interactive", isInteractive ? "yes" : "no"),
        ]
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
