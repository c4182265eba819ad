import CMortiseFido2
import MortiseEngine

/// Runs `body`, and turns a ``KeyError`` into the `FactorError` that the engine understands. Other errors pass through.
func explainingErrors<Result>(isModeFixed: Bool = false, _ body: () throws -> Result) throws -> Result {
    do { return try body() } catch let error as KeyError {
        throw FactorError(error.reason, error.message, advice: error.advice(isModeFixed: isModeFixed))
    }
}

/// Such as "7 PIN tries left".
func triesLeft(_ count: Int, of what: String) -> String { "\(count) \(what) \(count == 1 ? "try" : "tries") left" }

extension KeyError {
    /// None is `invalidated`, because a key that was reset looks just like another key of its model.
    fileprivate var reason: FactorError.Reason {
        switch self {
        case .damagedState, .unknownStateVersion, .outOfResources, .wrongSignature, .lacksHMACSecret, .wantsPIN,
            .invalidAnswer, .unexpected:
            .broken
        case .noKey, .noPermission, .notAKey, .busy, .noAnswer, .unplugged, .anotherModel, .tooOldToBeEnrolled,
            .noCredential, .refusesProbe, .mustBeNamed, .blockedByAlwaysUV, .alreadyEnrolled, .alreadyUsed, .untouched:
            .absent
        case .cancelled: .cancelled
        case .cannotVerify, .insistsOnVerifying, .hidesCredentials, .hasOneSecret, .otherUsersKey: .unsuitable
        case .noPIN, .impossiblePIN, .nonNumericPIN: .badInput
        case .lastTriesKept, .needsReplug, .pinBlocked, .fingerprintBlocked, .wantsNewPIN, .lostVerification: .blocked
        case .wrongPIN, .thirdWrongPIN, .wrongFingerprint: .rejected
        }
    }

    /// What went wrong. A login shows no advice, so if a single step fixes the problem, the message names it too.
    var message: String {
        switch self {
        case .damagedState: "The security key's enrolment is damaged."
        case .unknownStateVersion: "The security key's enrolment is in an unknown format."

        case .noKey: "No security key is plugged in."
        case .noPermission(let path): "There is no permission to open the security key at \(path)."
        case .notAKey(let path): "\"\(path)\" cannot be opened as a security key."
        case .busy: "The security key is busy with another request."
        case .noAnswer: "The security key does not answer."
        case .unplugged: "The security key was unplugged."
        case .cancelled: "The request to the security key was cancelled."
        case .outOfResources: "There is no memory, thread or descriptor left for a security key."

        case .anotherModel: "Another security key is plugged in, not the enrolled one."
        case .tooOldToBeEnrolled:
            "The security key that is plugged in lacks hmac-secret, so it is not the enrolled one."
        case .noCredential:
            "The security key does not know this vault: it was reset, or is another key of the same model."
        case .wrongSignature: "The security key's signature is not the enrolled one's, as can happen after a reset."
        case .refusesProbe:
            "The security key has always-verify (alwaysUv) on, so it will not say whether it is the enrolled one, "
                + "nor allow the bare tap that was enrolled."
        case .mustBeNamed: "The security key will not say whether it is the enrolled one, so it is not offered unasked."
        case .blockedByAlwaysUV:
            "The security key was enrolled for a bare tap, which it forbids until always-verify (alwaysUv) is "
                + "turned off again."
        case .alreadyEnrolled: "Only security keys that are already enrolled are plugged in."
        case .alreadyUsed: "This way takes another security key than the one that you have just used."
        case .lacksHMACSecret: "This security key lacks the hmac-secret extension, so it cannot unlock a vault."
        case .cannotVerify: "This security key has no PIN or fingerprint, which uv=required needs."
        case .insistsOnVerifying: "This security key has alwaysUv on, so it does not allow a bare tap."
        case .hidesCredentials:
            "This security key hides its credentials (credProtect), so it does not allow a bare tap."
        case .hasOneSecret: "This security key gives its secret without its PIN, so uv=required would protect nothing."
        case .otherUsersKey: "Another user has enrolled this security key, so it is sent no PIN for you."

        case .untouched: "The security key was not touched in time."
        case .noPIN: "No PIN was given for the security key."
        case .impossiblePIN: "A security key's PIN is text of 4 to 63 bytes."
        case .nonNumericPIN: "The security key's PIN was all digits when it was last used, so that was not tried."
        case .lastTriesKept:
            "The security key is down to its last PIN tries, which a login never uses. The right PIN at "
                + "`mortise unlock` restores them."
        case .wrongPIN(triesLeft: 0):
            "The security key's PIN is wrong. That was its last try, so it is blocked for good."
        case .wrongPIN(let tries): "The security key's PIN is wrong.\(Self.remaining(tries, of: "PIN"))"
        case .thirdWrongPIN(let tries):
            "The security key's PIN is wrong.\(Self.remaining(tries, of: "PIN")) It takes the next only after a replug."
        case .wrongFingerprint(let tries):
            "The security key did not know that fingerprint.\(Self.remaining(tries, of: "fingerprint"))"
        case .needsReplug: "After three wrong PINs, the security key takes no more until you replug it."
        case .pinBlocked: "The security key's PIN is blocked for good."
        case .fingerprintBlocked: "The security key's fingerprint reader is blocked."
        case .wantsNewPIN: "The security key demands a new PIN."
        case .lostVerification: "The security key no longer has a PIN or fingerprint."
        case .wantsPIN: "The security key demands a PIN where none should be needed."
        case .invalidAnswer(let answer): "The security key \(answer.rawValue)."
        case .unexpected(let status): "The security key failed with \(String(cString: fido_strerr(status)))."
        }
    }

    /// With `isModeFixed`, the advice does not suggest the other `uv` mode, which the policy would refuse.
    fileprivate func advice(isModeFixed: Bool) -> String {
        switch self {
        case .cannotVerify where isModeFixed: "Set a PIN with the key's own tool or `fido2-token -S`."
        case .insistsOnVerifying where isModeFixed: "Turn alwaysUv off with the key's own tool, or use another key."
        case .hidesCredentials where isModeFixed, .hasOneSecret where isModeFixed, .wantsPIN where isModeFixed:
            "Use another key, or newer firmware if its maker has any."
        case .damagedState: "Unlock another way, remove this enrolment, and enrol the key again."
        case .unknownStateVersion: "Upgrade Mortise, or unlock another way."
        case .noKey, .unplugged: "Plug it in and try again."
        case .noPermission:
            "Log in at this machine's own screen, or give your account access to it, as a udev rule can."
        case .notAKey: "Name a hidraw device, or a socket as unix:PATH."
        case .busy: "Finish or cancel that one, and try again."
        case .noAnswer, .thirdWrongPIN, .needsReplug, .unexpected: "Unplug it, plug it in, and try again."
        case .cancelled: "Try again when you are ready."
        case .outOfResources: "Try again later."
        case .anotherModel, .tooOldToBeEnrolled: "Plug in the enrolled key."
        case .noCredential, .wrongSignature:
            "Plug in the enrolled key. If this one was reset, unlock another way and enrol it again."
        case .refusesProbe, .blockedByAlwaysUV:
            "Turn alwaysUv off with the key's own tool, or remove the enrolment and enrol with uv=required."
        case .mustBeNamed: "Ask for it by name."
        case .alreadyEnrolled: "Plug in the new key."
        case .alreadyUsed: "Plug in another enrolled key."
        case .lacksHMACSecret: "Use a FIDO2 key that has it."
        case .cannotVerify: "Set a PIN with the key's own tool or `fido2-token -S`, or enrol it with `--option uv=off`."
        case .insistsOnVerifying:
            "Give it a PIN and enrol it with uv=required, or turn alwaysUv off with the key's own tool."
        case .hidesCredentials: "Give it a PIN and enrol it with uv=required."
        case .hasOneSecret: "Use another key, or enrol this one with `--option uv=off`."
        case .otherUsersKey: "Use a key of your own."
        case .untouched: "Try again, and touch it when it blinks."
        case .noPIN, .impossiblePIN: "Try again. The key has not counted this."
        case .nonNumericPIN: "If you have changed it, run `mortise unlock --with fido2` once."
        case .lastTriesKept: "Log in another way first."
        case .wrongPIN(triesLeft: 0), .pinBlocked:
            "Unlock another way. A reset makes the key usable again, but erases every credential on it."
        case .wrongPIN: "Take care: a key that runs out of tries is blocked for good."
        case .wrongFingerprint: "Try again. Once those run out, it takes its PIN."
        case .fingerprintBlocked: "Unlock another way, and see the key's manual."
        case .wantsNewPIN: "Change it with the key's own tool, and try again."
        case .lostVerification: "Set one with the key's own tool."
        case .wantsPIN: "Enrol it with uv=required."
        case .invalidAnswer: "Unplug it, plug it in, and try again. If that does not help, stop relying on this key."
        }
    }

    private static func remaining(_ tries: Int?, of what: String) -> String {
        tries.map { " It has \(triesLeft($0, of: what))." } ?? ""
    }
}
