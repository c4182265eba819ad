import MortiseEngine

/// One unlock with any of a vault's keys: it finds those that are plugged in, and lets the person use one.
struct Unlock {
    /// The credential is updated with what this use has shown about the key.
    typealias Answer = (index: Int, secret: Secret, credential: Credential)

    /// The result of the user's first touch: the secret itself, or only the choice of a key.
    private enum TouchedKey {
        case secret(Secret, from: Match)
        case key(Match, isFingerprintBlocked: Bool)
    }

    private let search: KeySearch<Match>
    private let matches: [Match]
    private let rules: PINRules
    /// Whether every enrolled key has been found, so that no other needs to be watched for.
    private let isComplete: Bool

    /// Finds the keys. Unless `need` is `needed`, it says nothing and does not wait for a key to be plugged in.
    ///
    /// A key that holds one of the `used` credentials has answered already, and is passed over.
    init(
        with enrolments: [EnrolledKey], besides used: [Credential], at addresses: @escaping () -> [String], need: Need,
        under rules: PINRules
    )
        throws(KeyError)
    {
        self.rules = rules
        func provesAll(_ matches: [Match]) -> Bool {
            Set(matches.filter { $0.certainty == .proven }.map(\.enrolled.index)).count == enrolments.count
        }
        // A key that is found late can join a touch race but not a PIN prompt, so a prompt waits for all keys.
        func extraWait(_ matches: [Match]) -> Duration? {
            provesAll(matches) ? .zero : matches.contains(where: \.needsOnlyATouch) ? Timeouts.slowKeys : nil
        }

        let isNeeded = if case .needed = need { true } else { false }
        search = try KeySearch(among: addresses) { key throws(KeyError) in
            for credential in used where key.features.hasHMACSecret {
                if try key.refusal(toProve: credential) == nil { throw .alreadyUsed }
            }
            return try Match(key, among: enrolments, isNeeded: isNeeded)
        }
        let found =
            switch need {
            case .needed(let conversation):
                try search.find(
                    used.isEmpty ? "the enrolled key" : "another enrolled key", from: conversation, extraWait: extraWait
                )
            case .offered(let cancellation): try search.find(unless: cancellation, extraWait: extraWait)
            }
        let proven = found.filter { $0.certainty == .proven }
        // If any key is proven to be the user's, keys that could be someone else's are not made to blink.
        let likely = found.filter { match in
            match.certainty == .likely && !proven.contains { $0.enrolled.index == match.enrolled.index }
        }
        matches = (proven.isEmpty ? found : proven + likely).sorted {
            ($0.needsOnlyATouch ? 0 : 1, $0.certainty, $0.enrolled.index)
                < ($1.needsOnlyATouch ? 0 : 1, $1.certainty, $1.enrolled.index)
        }
        isComplete = provesAll(found)
    }

    func run(asking conversation: any Conversation) throws -> Answer {
        if let only = matches.first, matches.count == 1, only.certainty == .proven, isComplete {
            return try answer(from: only, named: nil, asking: conversation)
        }
        if matches.allSatisfy({ $0.certainty == .proven && !$0.needsOnlyATouch }) {
            return try chooseByPrompt(asking: conversation)
        }
        switch try chooseByTouch(asking: conversation) {
        case .secret(let secret, let match):
            match.key.cancellation = conversation.cancellation
            return (match.enrolled.index, secret, match.key.measure(match.enrolled.credential, whoseSecretIs: secret))
        case .key(let match, let isFingerprintBlocked):
            let name = match.certainty == .proven ? match.enrolled.label : nil
            return try answer(from: match, named: name, skipsFingerprint: isFingerprintBlocked, asking: conversation)
        }
    }

    /// A key takes its PIN before its touch, so choosing by touch would take two. The prompt names the key instead.
    private func chooseByPrompt(asking conversation: any Conversation) throws -> Answer {
        if matches.count > 1, conversation.isInteractive {
            conversation.say("Several of your security keys are plugged in. Enter alone skips to the next.")
        }
        for (place, match) in zip(1..., matches) {
            do {
                return try answer(from: match, named: match.enrolled.label, asking: conversation)
            } catch let failure as KeyError
                where place < matches.count && [.noPIN, .pinBlocked, .lastTriesKept, .wantsNewPIN].contains(failure)
            {
                if failure != .noPIN { conversation.say("\"\(match.enrolled.label)\" is skipped. \(failure.message)") }
            }
        }
        throw KeyError.noKey
    }

    private func chooseByTouch(asking conversation: any Conversation) throws(KeyError) -> TouchedKey {
        if matches.contains(where: { $0.certainty != .proven }) {
            conversation.say("A key that is plugged in will not say whose it is. Touch it only if it is yours.")
        }
        let candidates = matches.map { candidate($0, isAlone: matches.count == 1) }
        return try TouchRace(conversation: conversation).run(candidates) { () throws(KeyError) in
            isComplete
                ? [] : try search.newcomers().filter { $0.certainty == .proven }.map { candidate($0, isAlone: false) }
        }
    }

    private func candidate(_ match: Match, isAlone: Bool) -> TouchRace<TouchedKey>.Candidate {
        let key = match.key
        let credential = match.enrolled.credential
        return .init(key: key) { () throws(KeyError) in
            guard match.needsOnlyATouch else {
                try key.awaitTouch()
                return .key(match, isFingerprintBlocked: false)
            }
            do throws(KeyError) {
                let gesture: Gesture = credential.verification == .required ? .fingerprint : .touch
                return .secret(try key.secret(of: credential, showing: gesture), from: match)
            } catch {
                guard credential.verification == .required, key.features.takesPIN(after: error) else { throw error }
                // A key reports this without a touch, and must not win over a key that the user is about to touch.
                if !isAlone { try key.awaitTouch() }
                return .key(match, isFingerprintBlocked: true)
            }
        }
    }

    private func answer(
        from match: Match, named name: String?, skipsFingerprint: Bool = false, asking conversation: any Conversation
    ) throws -> Answer {
        var interaction = KeyInteraction(with: match.key, named: name, under: rules, asking: conversation)
        if skipsFingerprint { interaction.giveUpOnFingerprint() }
        for enrolled in [match.enrolled] + match.others {
            do {
                let (secret, credential) = try interaction.use(enrolled.credential)
                return (enrolled.index, secret, credential)
            } catch KeyError.noCredential {}
        }
        throw KeyError.noCredential
    }
}

/// Whether an unlock depends on a security key being found.
enum Need {
    /// The key is only offered. Another way to unlock comes next, and must not be delayed.
    case offered(Cancellation)
    /// The key was asked for, so the user may be told to plug it in.
    case needed(any Conversation)
}
