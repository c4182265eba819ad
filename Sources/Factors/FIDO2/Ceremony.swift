import MortiseEngine

/// What the person does with one key in an enrolment or unlock: touches, a fingerprint, and at most one PIN prompt.
struct Ceremony {
    static let touchRequest = "Touch your security key."

    private let key: Device
    /// The key's name in brackets, or nothing.
    private let aside: String
    private let conversation: any Conversation
    private let rules: PINRules
    private var triesFingerprint: Bool
    private var pin: KeyPIN?
    private var triesBefore: Int?

    /// `name` is for the prompt, where the person could have another key in mind.
    init(with key: Device, named name: String? = nil, under rules: PINRules, asking conversation: any Conversation) {
        self.key = key
        self.conversation = conversation
        self.rules = rules
        aside = name.map { " (\($0))" } ?? ""
        triesFingerprint = key.features.hasFingerprint
        key.cancellation = conversation.cancellation
    }

    /// Makes a credential, and reads its secret as an unlock would: from the stored state, after the silent search.
    mutating func enroll(_ verification: Verification, besides enrolled: [Credential]) throws -> (Secret, Credential) {
        let verifies = verification == .required || key.features.verifiesToEnroll
        if verifies { try rules.checkNotAnothers(key) }
        var made = try touch(verifying: verifies) { [key] in
            try key.makeCredential(verification, excluding: enrolled, showing: $0)
        }
        let refusal = try key.refusal(toProve: made)
        guard refusal != .falseClaim else { throw Fault.lied(.badSignature) }
        if refusal != nil { made.traits.insert(.hidden) }

        let stored = Enrolled(index: 0, label: "", credential: try Credential(state: made.state))
        do { return try use(Match(key, among: [stored], isNeeded: true).enrolled.credential) } catch Fault.noCredential
        {
            throw verification == .off ? Fault.hidesCredentials : .lied(.badCredential)
        }
    }

    /// Returns the credential's secret, and the credential with what this use has shown of its key.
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
        verifying: Bool, for credential: Credential? = nil, _ request: (Evidence) throws -> Answer
    ) throws -> Answer {
        func run(_ evidence: Evidence) throws -> Answer {
            conversation.say(Self.touchRequest)
            return try request(evidence)
        }

        guard verifying else { return try run(.touch) }
        try rules.checkAccess(to: key)
        if triesFingerprint {
            do { return try run(.fingerprint) } catch let fault as Fault where key.features.takesPIN(after: fault) {
                giveUpOnFingerprint()
            }
        }
        let pin = try pin ?? askForPIN(of: credential)
        self.pin = pin
        do { return try run(.pin(pin)) } catch let fault as Fault { throw counted(fault) }
    }

    private mutating func askForPIN(of credential: Credential?) throws -> KeyPIN {
        guard key.features.hasPIN else { throw Fault.lostVerification }
        // Such a key may call the right PIN wrong.
        guard !key.features.demandsNewPIN else { throw Fault.wantsNewPIN }
        triesBefore = try key.pinTriesLeft()
        try rules.check(triesLeft: triesBefore)
        if let tries = triesBefore, tries < KeyPIN.tries {
            conversation.say("The security key\(aside) has \(triesLeft(tries, of: "PIN")).")
        }
        let pin = try KeyPIN(conversation.ask(Prompt("Security key PIN\(aside)")))
        try rules.check(pin, for: credential)
        // Another login may have missed while this prompt waited.
        if rules.isLogin { try rules.check(triesLeft: key.pinTriesLeft()) }
        return pin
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
