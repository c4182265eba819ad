import MortiseEngine

/// All that a plugin did in one operation.
struct Transcript {
    enum Ending {
        case done
        case failed(FailureWord, message: String)
        /// It ended, or closed its output, with neither `done` nor `fail`.
        case crashed(String)
        case hung(after: Duration)
        /// It broke the protocol. The text completes "It …".
        case misbehaved(String)
    }

    var ending = Ending.done
    /// The last line of each known sort, by its first word.
    var results: [String: Line] = [:]
    var prompts: [Prompt] = []
    var answers: [Secret] = []
    var notices: [String] = []
    /// A mistake in its lines that the host lets pass, to complete "It …".
    var slip: String?
    /// The start of its standard error.
    var errors = Secret(copying: [])

    var isDone: Bool { if case .done = ending { true } else { false } }

    var secret: Secret? { results["secret"]?.value() }

    var state: [UInt8]? { results["state"]?.value()?.bytes }

    /// What went wrong, to complete "It …". Nil if it ended with `done` or `fail`.
    var fault: String? {
        switch ending {
        case .done, .failed: nil
        case .crashed(let text), .misbehaved(let text): text
        case .hung(let limit): "did not finish within \(limit.components.seconds) seconds"
        }
    }

    /// The secret that it gave, and the answers that were hidden as they were typed.
    var secrets: [Secret] { [secret].compactMap { $0 } + zip(prompts, answers).filter(\.0.isSecret).map(\.1) }

    /// Whether its standard error shows one of those, as that of a shell under `set -x` does.
    var printsSecret: Bool { secrets.contains { $0.shows(in: errors) } }
}
