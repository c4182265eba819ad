import MortiseEngine
@_spi(System) import MortiseSystem

/// A FIDO2 security key, which computes its secret with the `hmac-secret` extension.
///
/// The option `uv` is `required`, for a PIN or fingerprint besides the touch, or `off`, for a bare tap. It defaults
/// to `required` on a key that can verify its user. Nothing is stored on the key.
public struct SecurityKey: Factor, MeasuringFactor {
    /// `fido2`.
    public let kind: Kind = "fido2"

    /// Strong: the key's secret is random, and the key limits guesses at its own PIN.
    public let strength = Strength.strong

    /// "Security key".
    public let title = "Security key"

    private let devices: [String]?
    private let access: KeyAccess?

    /// Makes the factor.
    ///
    /// - Parameter devices: Where to look for keys. Each is a hidraw path, or `unix:PATH` for a stream socket that
    ///   carries 64-byte CTAPHID reports. With `nil`, every USB key that is plugged in at the time.
    public init(devices: [String]? = nil) {
        self.init(devices: devices, access: nil)
    }

    /// Makes the factor for one user of a shared agent.
    @_spi(Agent) public init(devices: [String]?, access: KeyAccess?) {
        self.devices = devices
        self.access = access
    }

    /// Makes a credential on a key that is not yet enrolled, and reads its secret. That takes two touches.
    ///
    /// The second goes through the steps of an unlock, and so is the enrolment's test.
    public func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions(except: [Verification.option])
        let wanted = try request.options[Verification.option].map(Verification.init(option:))
        // A damaged enrolment must not stand in the way of its replacement.
        let enrolled = request.existingStates.compactMap { try? Credential(state: $0) }

        return try explainingErrors(isModeFixed: request.fixedOptions.contains(Verification.option)) {
            let conversation = request.conversation
            let rules = PINRules(isLogin: request.isLogin, access: access)
            let key = try newKey(for: wanted, besides: enrolled, under: rules, asking: conversation)
            var interaction = KeyInteraction(with: key, under: rules, asking: conversation)
            let (secret, credential) = try interaction.enroll(
                wanted ?? key.features.defaultVerification, besides: enrolled)
            if wanted == .required, credential.actualVerification == .off { throw KeyError.hasOneSecret }
            if let warning = credential.warning { conversation.say(warning) }
            if credential.traits.contains(.hidden) {
                let limit = ", and it is used only where it is asked for by name, so never at a login"
                conversation.say(
                    "This key will not say silently whose it is. It takes one more touch each time"
                        + "\(key.modelInfo.serial.isEmpty ? limit : "").")
            }
            return (secret, credential.state)
        }
    }

    /// Finds the key that holds the credential, and only then troubles the person for a PIN or a touch.
    public func derive(state: [UInt8], asking conversation: any Conversation) throws -> Secret {
        try explainingErrors {
            try unlock(with: [(title, state)], need: .needed(conversation)).run(asking: conversation).secret
        }
    }

    /// Finds every enrolled key that is plugged in, so that the person can use whichever they like.
    public func prepare(_ request: UnlockRequest) throws -> PreparedUnlock? {
        let conversation = request.conversation
        return try explainingErrors {
            do throws(KeyError) {
                let need: Need = request.isNeeded ? .needed(conversation) : .offered(conversation.cancellation)
                let unlock = try unlock(
                    with: request.enrollments, besides: request.usedStates, need: need, isLogin: request.isLogin)
                return {
                    if !request.usedStates.isEmpty { conversation.say("Now another of your security keys.") }
                    let answer = try explainingErrors { try unlock.run(asking: conversation) }
                    request.noteState(answer.credential.state)
                    return (answer.index, answer.secret)
                }
            } catch {
                // The user's own key is plugged in but unusable, so say why instead of skipping it silently.
                guard [.blockedByAlwaysUV, .needsReplug, .pinBlocked].contains(error), !request.isNeeded else {
                    throw error
                }
                return {
                    conversation.say("Your security key cannot be used as it is set now.")
                    return try explainingErrors { throw error }
                }
            }
        }
    }

    /// Returns if the enrolled key is plugged in. No key blinks.
    public func probe(state: [UInt8]) throws {
        try explainingErrors { _ = try unlock(with: [(title, state)], need: .offered(.never)) }
    }

    /// The enrolment's `uv`, whether it was asked for or was the default. It is `off` if the key has proved to give its
    /// secret without verification.
    public func options(of state: [UInt8]) -> [String: String] {
        guard let credential = try? Credential(state: state) else { return [:] }
        return [Verification.option: credential.actualVerification.rawValue]
    }

    /// Says so if the key has proved to give its secret without a PIN or a touch.
    public func warning(about state: [UInt8]) -> String? { (try? Credential(state: state))?.warning }

    private func addresses() -> [String] { devices ?? USBKeys.paths() }

    private func unlock(
        with stored: [(label: String, state: [UInt8])], besides used: [[UInt8]] = [], need: Need, isLogin: Bool = false
    )
        throws(KeyError)
        -> Unlock
    {
        var enrolments: [EnrolledKey] = []
        var damage: KeyError?
        for (index, (label, state)) in stored.enumerated() {
            do {
                enrolments.append(EnrolledKey(index: index, label: label, credential: try Credential(state: state)))
            } catch {
                damage = damage ?? error
            }
        }
        // A damaged enrolment must not stand in the way of the others.
        if enrolments.isEmpty, let damage { throw damage }
        return try Unlock(
            with: enrolments, besides: used.compactMap { try? Credential(state: $0) }, at: addresses, need: need,
            under: PINRules(isLogin: isLogin, access: access))
    }

    /// Finds a key that supports `wanted` and holds none of `enrolled`. If there are several, a touch selects one.
    private func newKey(
        for wanted: Verification?, besides enrolled: [Credential], under rules: PINRules,
        asking conversation: any Conversation
    ) throws(KeyError) -> Device {
        let search = try KeySearch(among: addresses) { key throws(KeyError) in
            try rules.checkAccess(to: key)
            guard key.features.hasHMACSecret else { throw .lacksHMACSecret }
            // A key that hides its credentials gets past this, and is caught by the exclude list.
            for credential in enrolled where try key.refusal(toProve: credential) == nil { throw .alreadyEnrolled }
            try key.features.checkSuitable(for: wanted ?? key.features.defaultVerification)
            return key
        }
        let keys = try search.find("the new key", from: conversation)
        if keys.count == 1, let only = keys.first { return only }

        func candidate(_ key: Device) -> TouchRace<Device>.Candidate {
            .init(key: key) { () throws(KeyError) in
                try key.awaitTouch()
                return key
            }
        }
        conversation.say("Several security keys are plugged in. The one that you touch will be enrolled.")
        return try TouchRace(conversation: conversation).run(keys.map(candidate)) { () throws(KeyError) in
            try search.newcomers().map(candidate)
        }
    }
}
