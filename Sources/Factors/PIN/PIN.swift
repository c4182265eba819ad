import MortiseEngine

/// A PIN of six digits or more. It is a quick factor: the vault destroys its wrapper after too many misses.
public struct PIN: Factor {
    private static let minimumDigits = 6

    /// `pin`.
    public let kind: Kind = "pin"
    /// Guessable.
    public let strength = Strength.guessable
    /// "PIN".
    public let title = "PIN"

    /// Makes the factor.
    public init() {}

    /// Asks for a new PIN.
    public func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions()
        let pin = try request.askForNewSecret(named: "PIN") { pin throws(FactorError) in
            try Self.check(pin, failingAs: .unsuitable)
        }
        return (pin, [])
    }

    /// Asks for the PIN. Input that cannot be a PIN, such as a password typed out of habit, costs no try.
    public func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        let pin = try asking.ask(Prompt(title))
        try Self.check(pin, failingAs: .badInput)
        return pin
    }

    private static func check(_ pin: Secret, failingAs reason: FactorError.Reason) throws(FactorError) {
        guard pin.isAllDigits, pin.count >= minimumDigits else {
            throw FactorError(
                reason, "A PIN is \(minimumDigits) digits or more, and nothing else.", advice: "Use only 0 to 9.")
        }
    }
}
