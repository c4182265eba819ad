import MortiseEngine

/// A passcode: the baseline of a vault whose owner uses single sign-on, and so has no password to give.
public struct Passcode: Factor {
    /// `passcode`.
    public let kind: Kind = "passcode"
    /// Guessable.
    public let strength = Strength.guessable
    /// "Passcode".
    public let title = "Passcode"

    /// Makes the factor.
    public init() {}

    /// Asks for a new passcode that is as long as the policy requires, and more than a long PIN.
    public func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions()
        let passcode = try request.askForNewSecret(named: "passcode") { passcode throws(FactorError) in
            try passcode.require(characters: request.minimumLength, as: "passcode")
            if passcode.isAllDigits {
                throw FactorError(.unsuitable, "A passcode cannot be digits alone.", advice: "Add some letters.")
            }
        }
        return (passcode, [])
    }

    /// Asks for the passcode.
    public func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        try asking.ask(Prompt(title))
    }
}
