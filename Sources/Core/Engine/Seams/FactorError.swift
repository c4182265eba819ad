/// Why a factor has no secret to give.
public struct FactorError: Error, Equatable, Sendable {
    /// What happened, which decides what the vault does about it.
    @nonexhaustive(warn) public enum Reason: Sendable {
        /// The device or file is not here, or nobody touched it. Nothing is lost.
        case absent
        /// The factor malfunctioned. Nothing is lost.
        case broken
        /// The factor checked the person's input itself, and it is wrong.
        case rejected
        /// The device takes no more tries for now.
        case blocked
        /// The secret is gone for good. The vault destroys this enrolment's wrapper, so be certain.
        case invalidated
        /// The input or an option cannot be valid. It costs no try.
        case badInput
        /// A new secret or device is not good enough to enrol.
        case unsuitable
        /// The person backed out.
        case cancelled
    }

    /// What happened.
    public let reason: Reason

    /// The cause, in whole sentences, with no secret in it.
    public let message: String

    /// What the person can do next, in whole sentences.
    public let advice: String?

    /// Makes an error.
    public init(_ reason: Reason, _ message: String, advice: String? = nil) {
        self.reason = reason
        self.message = message
        self.advice = advice
    }
}

extension MortiseError {
    /// What the vault's caller is told when the factor of kind `kind` throws.
    package init(_ error: any Error, from kind: Kind) {
        if let error = error as? MortiseError {
            self = error
            return
        }
        let error = error as? FactorError ?? FactorError(.broken, "The factor \"\(kind)\" failed: \(error)")
        let code: Code =
            switch error.reason {
            case .absent, .broken, .invalidated: .unavailable
            case .rejected: .wrongSecret
            case .blocked: .wait
            case .badInput: .badInput
            case .unsuitable: .refused
            case .cancelled: .cancelled
            }
        self.init(
            code, error.message, remedy: error.advice.map(Remedy.advice),
            cause: error.reason == .absent ? .factorAbsent(kind) : .other)
    }
}
