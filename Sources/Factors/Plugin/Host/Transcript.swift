import MortiseEngine

/// All that a plugin did in one operation.
struct Transcript {
    enum Outcome {
        case done
        case failed(FailureWord, message: String)
        /// The plugin exited, or closed its output, with neither `done` nor `fail`.
        case crashed(String)
        case hung(after: Duration)
        /// The kit stopped it on purpose.
        case stopped(hasExited: Bool)
        /// The plugin broke the protocol. The text completes the sentence "It …".
        case misbehaved(String)
    }

    var outcome = Outcome.done
    /// The last line received for each known verb.
    var results: [String: Line] = [:]
    var prompts: [Prompt] = []
    var hiddenAnswers: [Secret] = []
    var notices: [String] = []
    /// Every line in either direction, if the run is traced.
    var trace: [(line: Line, isFromHost: Bool)]?
    /// A formatting mistake that the host tolerates and the kit reports. It completes the sentence "It …".
    var formatMistake: String?
    /// The start of its standard error.
    var errors = Secret(copying: [])

    var isDone: Bool { if case .done = outcome { true } else { false } }

    var secret: Secret? { results["secret"]?.value() }

    var state: [UInt8]? { results["state"]?.value()?.bytes }

    /// The answer to `derive`. Nil unless it has a secret, and each value is in base64.
    var derivation: Derivation? {
        let changes = [results["new-state"], results["new-secret"]].compactMap(\.self)
        guard let secret, secret.count > 0, changes.allSatisfy({ $0.value() != nil }) else { return nil }
        return Derivation(
            secret: secret, newState: results["new-state"]?.value()?.bytes, newSecret: results["new-secret"]?.value())
    }

    /// What went wrong, to complete the sentence "It …". Nil if the plugin ended with `done` or `fail`.
    var problem: String? {
        switch outcome {
        case .done, .failed, .stopped: nil
        case .crashed(let text), .misbehaved(let text): text
        case .hung(let limit): "did not finish within \(limit.components.seconds) seconds"
        }
    }

    /// The secrets that the plugin returned, and the answers to its hidden prompts.
    var secrets: [Secret] { [secret, results["new-secret"]?.value()].compactMap(\.self) + hiddenAnswers }

    /// Whether the plugin's standard error contains one of those secrets, as with a shell script under `set -x`.
    var printsSecret: Bool { secrets.contains { $0.appears(in: errors) } }
}
