import MortiseEngine

/// One unlock with any of a vault's keys: it finds those that are plugged in, and lets the person use one.
struct Unlock {
    /// The credential has what this use has shown of its key.
    typealias Answer = (index: Int, secret: Secret, credential: Credential)

    /// What the person's first touch brought.
    private enum TouchedKey {
        case secret(Secret, from: Match)
        case key(Match, isFingerprintBlocked: Bool)
    }

    private let search: KeySearch<Match>
    private let matches: [Match]
    private let rules: PINRules
    /// Whether every enrolled key is accounted for, so that no other can turn up.
    private let isComplete: Bool

    /// Finds the keys. Unless one is needed from a person, this is silent and does not wait for any to be plugged in.
    init(with enrolments: [Enrolled], at addresses: @escaping () -> [String], need: Need, under rules: PINRules)
        throws(Fault)
    {
        self.rules = rules
        func provesAll(_ matches: [Match]) -> Bool {
            Set(matches.filter { $0.certainty == .proven }.map(\.enrolled.index)).count == enrolments.count
        }
        // A key that is found late can join those that blink, but not a prompt for a PIN.
        func haste(_ matches: [Match]) -> Duration? {
            provesAll(matches) ? .zero : matches.contains(where: \.needsOnlyATouch) ? Timeouts.stragglers : nil
        }

        let isNeeded = if case .needed = need { true } else { false }
        search = try KeySearch(among: addresses) { key throws(Fault) in
            try Match(key, among: enrolments, isNeeded: isNeeded)
        }
        let found =
            switch need {
            case .needed(let conversation): try search.find("the enrolled key", from: conversation, haste: haste)
            case .offered(let cancellation): try search.find(unless: cancellation, haste: haste)
            }
        let proven = found.filter { $0.certainty == .proven }
        // Beside a key that is known to be the person's own, one that may be a stranger's does not blink.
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
            return try answer(from: only, in: Ceremony(with: only.key, under: rules, asking: conversation))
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
            var ceremony = Ceremony(with: match.key, named: name, under: rules, asking: conversation)
            if isFingerprintBlocked { ceremony.giveUpOnFingerprint() }
            return try answer(from: match, in: ceremony)
        }
    }

    /// A key takes its PIN before its touch, so choosing by touch would take two. The prompt names the key instead.
    private func chooseByPrompt(asking conversation: any Conversation) throws -> Answer {
        if matches.count > 1, conversation.isInteractive {
            conversation.say("Several of your security keys are plugged in. Enter alone skips to the next.")
        }
        for (place, match) in zip(1..., matches) {
            do {
                return try answer(
                    from: match,
                    in: Ceremony(with: match.key, named: match.enrolled.label, under: rules, asking: conversation))
            } catch let fault as Fault
                where place < matches.count && [.noPIN, .pinBlocked, .lastTriesKept, .wantsNewPIN].contains(fault)
            {
                if fault != .noPIN { conversation.say("\"\(match.enrolled.label)\" is skipped. \(fault.message)") }
            }
        }
        throw Fault.noKey
    }

    private func chooseByTouch(asking conversation: any Conversation) throws(Fault) -> TouchedKey {
        if matches.contains(where: { $0.certainty != .proven }) {
            conversation.say("A key that is plugged in will not say whose it is. Touch it only if it is yours.")
        }
        let candidates = matches.map { candidate($0, isAlone: matches.count == 1) }
        return try TouchRace(conversation: conversation).run(candidates) { () throws(Fault) in
            isComplete
                ? [] : try search.newcomers().filter { $0.certainty == .proven }.map { candidate($0, isAlone: false) }
        }
    }

    private func candidate(_ match: Match, isAlone: Bool) -> TouchRace<TouchedKey>.Candidate {
        let key = match.key
        let credential = match.enrolled.credential
        return .init(key: key) { () throws(Fault) in
            guard match.needsOnlyATouch else {
                try key.awaitTouch()
                return .key(match, isFingerprintBlocked: false)
            }
            do throws(Fault) {
                let evidence: Evidence = credential.verification == .required ? .fingerprint : .touch
                return .secret(try key.secret(of: credential, showing: evidence), from: match)
            } catch {
                guard credential.verification == .required, key.features.takesPIN(after: error) else { throw error }
                // A key says so without a touch, and must not win over one that the person is about to touch.
                if !isAlone { try key.awaitTouch() }
                return .key(match, isFingerprintBlocked: true)
            }
        }
    }

    private func answer(from match: Match, in ceremony: Ceremony) throws -> Answer {
        var ceremony = ceremony
        for enrolled in [match.enrolled] + match.others {
            do {
                let (secret, credential) = try ceremony.use(enrolled.credential)
                return (enrolled.index, secret, credential)
            } catch Fault.noCredential {}
        }
        throw Fault.noCredential
    }
}

/// How much depends on a key being found.
enum Need {
    /// Another way comes next, and must not be held up.
    case offered(Cancellation)
    /// It was asked for, so the person may be told to plug it in.
    case needed(any Conversation)
}
