/// One of the enrolments that an unlock may use.
struct EnrolledKey {
    /// Its index in the engine's list of enrolments.
    let index: Int
    let label: String
    let credential: Credential
}

/// A key that is plugged in, and that holds or may hold an enrolment.
struct Match {
    enum Certainty: Comparable {
        /// The key signed for the credential, or matches the enrolled key as far as it can show without its PIN.
        case proven
        /// The key refuses silent assertions, but has the enrolled key's serial number.
        case likely
        /// The key refuses silent assertions, and could be someone else's key of the same model.
        case possible
    }

    let key: Device
    let certainty: Certainty
    /// The most likely enrolment. A proven key has no others.
    let enrolled: EnrolledKey
    let others: [EnrolledKey]

    /// Whether one touch both chooses this key and yields its secret.
    var needsOnlyATouch: Bool {
        certainty == .proven && (enrolled.credential.verification == .off || key.features.hasFingerprint)
    }
}

extension Match {
    /// Probes silently for which of `enrolments` the key holds, and throws the reason if none is usable.
    ///
    /// A key that is only `possible` is accepted only if `isNeeded`, never when the factor is merely offered.
    init(_ key: Device, among enrolments: [EnrolledKey], isNeeded: Bool) throws(KeyError) {
        guard key.features.hasHMACSecret else { throw .tooOldToBeEnrolled }
        func modelMatch(_ enrolled: EnrolledKey) -> ModelMatch {
            ModelMatch(of: key.modelInfo, to: enrolled.credential.madeBy)
        }

        var unproven: [EnrolledKey] = []
        var failures: [KeyError] = []
        // Credentials of other models are tried too, last, because new firmware can change a key's AAGUID.
        for enrolled in enrolments.sorted(by: { modelMatch($0) < modelMatch($1) }) {
            let credential = enrolled.credential
            let modelMatch = modelMatch(enrolled)
            let isBlocked = credential.verification == .off && key.features.alwaysVerifies
            guard let refusal = try key.refusal(toProve: credential), !key.isKnown(by: refusal, toHold: credential)
            else {
                if isBlocked { throw .blockedByAlwaysUV }
                self.init(key: key, certainty: .proven, enrolled: enrolled, others: [])
                return
            }
            if modelMatch == .anotherModel {
                failures.append(.anotherModel)
            } else if refusal == .needsReplug || refusal == .pinBlocked {
                failures.append(refusal)
            } else if !credential.traits.contains(.hidden), refusal != .refusesProbe, !key.cannotSignYet(refusal) {
                failures.append(refusal)
            } else if isBlocked {
                failures.append(modelMatch == .sameSerial ? .blockedByAlwaysUV : .refusesProbe)
            } else if credential.verification == .required, !key.features.canVerify {
                // Only a reset takes a key's PIN away.
                failures.append(.noCredential)
            } else if isNeeded || modelMatch == .sameSerial {
                unproven.append(enrolled)
            } else {
                failures.append(.mustBeNamed)
            }
        }
        guard let likeliest = unproven.first else {
            throw failures.max { $0.relevance < $1.relevance } ?? .noCredential
        }
        self.init(
            key: key, certainty: modelMatch(likeliest) == .sameSerial ? .likely : .possible, enrolled: likeliest,
            others: Array(unproven.dropFirst()))
    }
}

extension Device {
    /// After a replug, pico-fido's keys are sealed until it has had its PIN. It then reports alwaysUv, and answers for
    /// a credential of its own with a placeholder signature.
    fileprivate func cannotSignYet(_ refusal: KeyError) -> Bool {
        refusal == .wrongSignature && features.alwaysVerifies && features.hasPIN
    }

    /// Whether to accept that placeholder as a yes, as CTAP's pre-flight does. The real assertion is still verified.
    fileprivate func isKnown(by refusal: KeyError, toHold credential: Credential) -> Bool {
        cannotSignYet(refusal) && modelInfo.model == credential.madeBy.model
            && modelInfo.serial == credential.madeBy.serial
    }
}
