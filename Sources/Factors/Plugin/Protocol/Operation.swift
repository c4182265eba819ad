import MortiseEngine

/// What a plugin is run for. It is the plugin's one argument.
enum Operation: String {
    case describe, enroll, derive, probe, forget

    /// Whether the plugin may prompt the person.
    var isConversational: Bool { self == .enroll || self == .derive }

    var timeLimit: Duration { isConversational ? PluginLimits.conversationTime : PluginLimits.answerTime }
}

/// The second word of a `fail` line.
enum FailureWord: String {
    case absent, error, rejected, blocked, cancelled, invalidated

    init(_ reason: FactorError.Reason) {
        switch reason {
        case .absent: self = .absent
        // Not `rejected`, which would cost a try.
        case .broken, .badInput, .unsuitable: self = .error
        case .rejected: self = .rejected
        case .blocked: self = .blocked
        case .cancelled: self = .cancelled
        case .invalidated: self = .invalidated
        @unknown default: self = .error
        }
    }

    func reason(in operation: Operation) -> FactorError.Reason {
        switch self {
        case .absent: .absent
        case .error: .broken
        case .rejected: .rejected
        case .blocked: .blocked
        case .cancelled: .cancelled
        case .invalidated: operation == .derive ? .invalidated : .broken
        }
    }
}
