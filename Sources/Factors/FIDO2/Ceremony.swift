import MortiseCore

/// What the person does with one key in an enrolment or unlock: touches, a fingerprint, and at most one PIN prompt.
struct Ceremony {
    static let touchRequest = "Touch your security key."

    private let key: Device
    /// The key's name in brackets, or nothing.
    private let aside: String
    private let conversation: any Conversation
    private var triesFingerprint: Bool
    private var pin: KeyPIN?
    private var triesBefore: Int?

    /// `name` is for the prompt, where the person could have another key in mind.
    init(with key: Device, named name: String? = nil, asking conversation: any Conversation) {
        (self.key, aside, self.conversation) = (key, name.map { " (\($0))" } ?? "", conversation)
        triesFingerprint = key.features.hasFingerprint
        key.cancellation = conversation.cancellation
    }

    /// Makes a credential, and reads its secret.
    mutating func enroll(_ verification: Verification, besides enrolled: [Credential]) throws -> (Secret, Credential) {
        let verifies = verification == .required || key.features.verifiesToEnroll
        var credential = try touch(verifying: verifies) { [key] in
            try key.makeCredential(verification, excluding: enrolled, showing: $0)
        }
        let refusal = try key.refusal(toProve: credential)
        guard refusal != .falseClaim else { throw Fault.lied(.badSignature) }
        credential.isHidden = refusal != nil
        do { return (try secret(of: credential), credential) } catch Fault.noCredential {
            throw verification == .off ? Fault.hidesCredentials : .lied(.badCredential)
        }
    }

    mutating func secret(of credential: Credential) throws -> Secret {
        try touch(verifying: credential.verification == .required) { [key] in
            try key.secret(of: credential, showing: $0)
        }
    }

    mutating func giveUpOnFingerprint() {
        conversation.say("The security key's fingerprint reader is blocked until you give its PIN.")
        triesFingerprint = false
    }

    /// Runs a request that needs a touch, with a fingerprint where that works, and otherwise with the PIN.
    private mutating func touch<Answer>(verifying: Bool, _ request: (Evidence) throws -> Answer) throws -> Answer {
        func run(_ evidence: Evidence) throws -> Answer {
            conversation.say(Self.touchRequest)
            return try request(evidence)
        }

        guard verifying else { return try run(.touch) }
        if triesFingerprint {
            do { return try run(.fingerprint) } catch let fault as Fault where key.features.takesPIN(after: fault) {
                giveUpOnFingerprint()
            }
        }
        let pin = try pin ?? askForPIN()
        self.pin = pin
        do { return try run(.pin(pin)) } catch let fault as Fault { throw counted(fault) }
    }

    private mutating func askForPIN() throws -> KeyPIN {
        guard key.features.hasPIN else { throw Fault.lostVerification }
        triesBefore = try key.pinTriesLeft()
        if let tries = triesBefore, tries < KeyPIN.tries {
            guard tries > 0 else { throw Fault.pinBlocked }
            conversation.say("The security key\(aside) has \(triesLeft(tries, of: "PIN")).")
        }
        return try KeyPIN(conversation.ask(Prompt("Security key PIN\(aside)")))
    }

    /// Adds the key's own count to a miss. A key answers the miss that blocks it just as it answers once it is
    /// blocked, so only the count shows whether this PIN was checked.
    private func counted(_ fault: Fault) -> Fault {
        switch fault {
        case .wrongPIN: return .wrongPIN(triesLeft: try? key.pinTriesLeft())
        case .pinBlocked where triesBefore != nil: return .wrongPIN(triesLeft: 0)
        case .needsReplug:
            guard let triesBefore, let tries = try? key.pinTriesLeft(), tries < triesBefore else { return fault }
            return .thirdWrongPIN(triesLeft: tries)
        default: return fault
        }
    }
}
