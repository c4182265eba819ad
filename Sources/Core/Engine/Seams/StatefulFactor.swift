/// A factor whose state or secret may change with use, as with a counter, a rolling challenge or a refreshed token.
///
/// The vault stores a new state if and when the whole way succeeds, and a crash can come first. So the factor must go on
/// accepting its old state until it is handed the new one. Leave ``Factor/prepare(_:)`` out: it takes the place of `derive`.
public protocol StatefulFactor: Factor {
    /// Returns the secret that goes with the request's state, and perhaps what to store in that state's place.
    func derive(_ request: DerivationRequest) throws -> Derivation
}

extension StatefulFactor {
    /// By default, ``derive(_:)`` with any new state left out. The vault does not call this.
    public func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        try derive(DerivationRequest(state: state, conversation: asking)).secret
    }
}

/// What a ``StatefulFactor`` is told when its secret is wanted.
public struct DerivationRequest {
    /// The enrolment's state.
    public let state: [UInt8]

    /// The way to the person.
    public let conversation: any Conversation

    /// Why: `unlock`, `proof`, `login` or `test`.
    public let purpose: Prompt.Purpose

    /// Makes a request. The vault does this; so may a factor's tests.
    public init(state: [UInt8], conversation: any Conversation, purpose: Prompt.Purpose = .unlock) {
        self.state = state
        self.conversation = conversation
        self.purpose = purpose
    }

    /// Gets the answer of any factor, stateful or not.
    public func send(to factor: any Factor) throws -> Derivation {
        try (factor as? any StatefulFactor)?.derive(self)
            ?? Derivation(secret: factor.derive(state: state, asking: conversation))
    }
}

/// A ``StatefulFactor``'s answer.
public struct Derivation: Sendable {
    /// The secret that goes with the state that was given.
    public let secret: Secret

    /// The state to store in place of that one.
    public let newState: [UInt8]?

    /// The secret that goes with ``newState``, if that is another. Only a strong factor's may change.
    public let newSecret: Secret?

    /// Makes an answer.
    public init(secret: Secret, newState: [UInt8]? = nil, newSecret: Secret? = nil) {
        self.secret = secret
        self.newState = newState
        self.newSecret = newSecret
    }

    /// Why the new state cannot be stored, to complete a sentence about the factor. Nil if it can, or if there is none.
    @_spi(System) public func fault(ofFactorThatIs strength: Strength) -> String? {
        if newState?.count ?? 0 > Limits.factorStateBytes { return "its new state is too large" }
        guard let newSecret else { return nil }
        if newState == nil { return "it gave a new secret with no new state" }
        if strength != .strong { return "it gave a new secret, which only a strong factor may" }
        return newSecret.count < keyBytes ? "its new secret is too short" : nil
    }
}
