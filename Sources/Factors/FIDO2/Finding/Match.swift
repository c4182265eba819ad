/// One of the enrolments that an unlock may use.
struct Enrolled {
    /// Its place in the vault's request.
    let index: Int
    let label: String
    let credential: Credential
}

/// A key that is plugged in, and that holds or may hold an enrolment.
struct Match {
    enum Certainty: Comparable {
        /// It has signed for the one enrolment, or is as like the enrolled key as it can show before it has its PIN.
        case proven
        /// It will sign for nothing silently, but it bears the enrolled key's mark.
        case likely
        /// It will sign for nothing silently, and may as well be a stranger's key of the same model.
        case possible
    }

    let key: Device
    let certainty: Certainty
    /// The likeliest. It is the only one of a key that is proven.
    let enrolled: Enrolled
    let others: [Enrolled]

    /// Whether one touch both chooses this key and yields its secret.
    var needsOnlyATouch: Bool {
        certainty == .proven && (enrolled.credential.verification == .off || key.features.hasFingerprint)
    }
}

extension Match {
    /// Finds out silently which of `enrolments` the key holds. Throws the reason if it holds none that could be used.
    ///
    /// A key that is only `possible` counts where one `isNeeded`, and never where one is merely offered.
    init(_ key: Device, among enrolments: [Enrolled], isNeeded: Bool) throws(Fault) {
        guard key.features.hasHMACSecret else { throw .tooOldToBeEnrolled }
        func modelMatch(_ enrolled: Enrolled) -> ModelMatch {
            ModelMatch(of: key.modelInfo, to: enrolled.credential.maker)
        }

        var (unproven, faults): ([Enrolled], [Fault]) = ([], [])
        // Another model's credentials are tried too, last: new firmware can change what a key calls itself.
        for enrolled in enrolments.sorted(by: { modelMatch($0) < modelMatch($1) }) {
            let credential = enrolled.credential
            let modelMatch = modelMatch(enrolled)
            let isStranded = credential.verification == .off && key.features.alwaysVerifies
            guard let refusal = try key.refusal(toProve: credential), !key.isKnown(by: refusal, toHold: credential)
            else {
                if isStranded { throw .strandedByAlwaysUV }
                self.init(key: key, certainty: .proven, enrolled: enrolled, others: [])
                return
            }
            if modelMatch == .anotherModel {
                faults.append(.anotherModel)
            } else if refusal == .needsReplug || refusal == .pinBlocked {
                faults.append(refusal)
            } else if !credential.traits.contains(.hidden), refusal != .refusesProbe, !key.cannotSignYet(refusal) {
                faults.append(refusal)
            } else if isStranded {
                faults.append(modelMatch == .sameMark ? .strandedByAlwaysUV : .refusesProbe)
            } else if credential.verification == .required, !key.features.canVerify {
                // Only a reset takes a key's PIN away.
                faults.append(.noCredential)
            } else if isNeeded || modelMatch == .sameMark {
                unproven.append(enrolled)
            } else {
                faults.append(.mustBeNamed)
            }
        }
        guard let likeliest = unproven.first else { throw faults.max { $0.weight < $1.weight } ?? .noCredential }
        self.init(
            key: key, certainty: modelMatch(likeliest) == .sameMark ? .likely : .possible, enrolled: likeliest,
            others: Array(unproven.dropFirst()))
    }
}

extension Device {
    /// After a replug, pico-fido's keys are sealed until it has had its PIN. It then reports alwaysUv, and answers for
    /// a credential of its own with a placeholder signature.
    fileprivate func cannotSignYet(_ refusal: Fault) -> Bool {
        refusal == .falseClaim && features.alwaysVerifies && features.hasPIN
    }

    /// Whether such an answer is taken for a yes, as CTAP's pre-flight takes it. The signature with the secret is checked.
    fileprivate func isKnown(by refusal: Fault, toHold credential: Credential) -> Bool {
        cannotSignYet(refusal) && modelInfo.model == credential.maker.model && modelInfo.mark == credential.maker.mark
    }
}
