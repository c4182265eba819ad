import MortiseEngine

/// A password: the baseline of a vault whose owner signs in with one.
public struct Password: Factor {
    /// `password`.
    public let kind: Kind = "password"
    /// Guessable.
    public let strength = Strength.guessable
    /// "Password".
    public let title = "Password"

    /// Makes the factor.
    public init() {}

    /// Asks for a new password that is as long as the policy requires.
    public func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions()
        let password = try request.askForNewSecret(named: "password") { password throws(FactorError) in
            try password.require(characters: request.minimumLength, as: "password")
        }
        return (password, [])
    }

    /// Asks for the password.
    public func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        try asking.ask(Prompt(title))
    }
}
