import MortiseEngine

/// 256 random bits that the person writes down: the way back when all else is lost.
public struct RecoveryKey: Factor {
    /// `recovery`.
    public let kind: Kind = "recovery"
    /// Strong.
    public let strength = Strength.strong
    /// "Recovery key".
    public let title = "Recovery key"

    /// Makes the factor.
    public init() {}

    /// Makes a key, and hands it over as text.
    public func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions()
        let key = Secret.random(count: RecoveryText.keyBytes)
        try request.conversation.handOver(RecoveryText.encode(key), named: title)
        return (key, [])
    }

    /// Asks for the key. A checksum tells a typing mistake from a wrong key.
    public func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        try RecoveryText.decode(asking.ask(Prompt(title)))
    }
}
