import MortiseEngine

/// The user's interaction with one key in an enrolment or unlock: touches, a fingerprint, and at most one PIN prompt.
struct KeyInteraction {
    static let touchRequest = "Touch your security key."

    private let key: Device
    /// The key's name in brackets, for prompts. Empty if it has no name.
    private let nameSuffix: String
    private let conversation: any Conversation
    private let rules: PINRules
    private var triesFingerprint: Bool
    private var pin: KeyPIN?
    private var triesBefore: Int?

    /// `name` appears in the PIN prompt, for cases where the user could be thinking of another key.
    init(with key: Device, named name: String? = nil, under rules: PINRules, asking conversation: any Conversation) {
        self.key = key
        self.conversation = conversation
        self.rules = rules
        nameSuffix = name.map { " (\($0))" } ?? ""
        triesFingerprint = key.features.hasFingerprint
        key.cancellation = conversation.cancellation
    }

    /// Makes a credential, then reads its secret as an unlock would: from the stored state, after a silent probe.
    mutating func enroll(_ verification: Verification, besides enrolled: [Credential]) throws -> (Secret, Credential) {
        let verifies = verification == .required || key.features.verifiesToEnroll
        if verifies { try rules.checkNotOtherUsers(key) }
        var made = try touch(verifying: verifies) { [key] in
            try key.makeCredential(verification, excluding: enrolled, showing: $0)
        }
        let refusal = try key.refusal(toProve: made)
        guard refusal != .wrongSignature else { throw KeyError.invalidAnswer(.badSignature) }
        if refusal != nil { made.traits.insert(.hidden) }

        let stored = EnrolledKey(index: 0, label: "", credential: try Credential(state: made.state))
        do {
            return try use(Match(key, among: [stored], isNeeded: true).enrolled.credential)
        } catch KeyError.noCredential {
            throw verification == .off ? KeyError.hidesCredentials : .invalidAnswer(.badCredential)
        }
    }

    /// Returns the credential's secret, and the credential updated with what this use has shown about the key.
    mutating func use(_ credential: Credential) throws -> (Secret, Credential) {
        let secret = try touch(verifying: credential.verification == .required, for: credential) { [key] in
            try key.secret(of: credential, showing: $0)
        }
        var credential = credential
        if let pin {
            credential.traits.remove(.numericPIN)
            if pin.isNumeric { credential.traits.insert(.numericPIN) }
        }
        return (secret, key.measure(credential, whoseSecretIs: secret))
    }

    mutating func giveUpOnFingerprint() {
        conversation.say("The security key's fingerprint reader is blocked until you give its PIN.")
        triesFingerprint = false
    }

    /// Runs a request that needs a touch, with a fingerprint where that works, and otherwise with the PIN.
    private mutating func touch<Answer>(
        verifying: Bool, for credential: Credential? = nil, _ request: (Gesture) throws -> Answer
    ) throws -> Answer {
        func run(_ gesture: Gesture) throws -> Answer {
            conversation.say(Self.touchRequest)
            return try request(gesture)
        }

        guard verifying else { return try run(.touch) }
        try rules.checkAccess(to: key)
        if triesFingerprint {
            do { return try run(.fingerprint) } catch let failure as KeyError
                where key.features.takesPIN(after: failure)
            {
                giveUpOnFingerprint()
            }
        }
        let pin = try pin ?? askForPIN(of: credential)
        self.pin = pin
        do { return try run(.pin(pin)) } catch let failure as KeyError { throw withRetryCount(failure) }
    }

    private mutating func askForPIN(of credential: Credential?) throws -> KeyPIN {
        guard key.features.hasPIN else { throw KeyError.lostVerification }
        // A key that demands a new PIN may reject the right one.
        guard !key.features.demandsNewPIN else { throw KeyError.wantsNewPIN }
        triesBefore = try key.pinTriesLeft()
        try rules.check(triesLeft: triesBefore)
        if let tries = triesBefore, tries < KeyPIN.tries {
            conversation.say("The security key\(nameSuffix) has \(triesLeft(tries, of: "PIN")).")
        }
        let pin = try KeyPIN(conversation.ask(Prompt("Security key PIN\(nameSuffix)")))
        try rules.check(pin, for: credential)
        // Another login may have used up a try while this prompt waited.
        if rules.isLogin { try rules.check(triesLeft: key.pinTriesLeft()) }
        return pin
    }

    /// Adds the key's retry count to a wrong-PIN error. A key gives the same status for the try that blocks it as for
    /// later ones, so only the count shows whether this PIN was checked.
    private func withRetryCount(_ failure: KeyError) -> KeyError {
        switch failure {
        case .wrongPIN: return .wrongPIN(triesLeft: try? key.pinTriesLeft())
        case .pinBlocked where triesBefore != nil: return .wrongPIN(triesLeft: 0)
        case .needsReplug:
            guard let triesBefore, let tries = try? key.pinTriesLeft(), tries < triesBefore else { return failure }
            return .thirdWrongPIN(triesLeft: tries)
        default: return failure
        }
    }
}
