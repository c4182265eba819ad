import CMortiseFido2
import MortiseEngine

/// Runs `body`, and turns its faults into the errors that a vault understands. Any other error passes untouched.
///
/// With `isModeFixed`, the advice does not name the other `uv` mode, which the policy would refuse.
func explainingFaults<Result>(isModeFixed: Bool = false, _ body: () throws -> Result) throws -> Result {
    do {
        return try body()
    } catch let fault as Fault {
        let (reason, message, advice) = fault.explanation
        throw FactorError(reason, message, advice: (isModeFixed ? fault.adviceInFixedMode : nil) ?? advice)
    }
}

/// Such as "7 PIN tries left".
func triesLeft(_ count: Int, of what: String) -> String { "\(count) \(what) \(count == 1 ? "try" : "tries") left" }

extension Fault {
    /// The cause. A login shows no advice, so where one step mends the fault, this names it too.
    var message: String { explanation.message }

    fileprivate var adviceInFixedMode: String? {
        switch self {
        case .cannotVerify: "Set a PIN with the key's own tool or `fido2-token -S`."
        case .insistsOnVerifying: "Turn alwaysUv off with the key's own tool, or use another key."
        case .hidesCredentials, .hasOneSecret, .wantsPIN: "Use another key, or newer firmware if its maker has any."
        default: nil
        }
    }

    /// Nothing here is `invalidated`: a key that was reset looks just like another key of its model.
    fileprivate var explanation: (FactorError.Reason, message: String, advice: String) {
        let replug = "Unplug it, plug it in, and try again."
        let enrollAnew = "Unlock another way, remove this enrolment, and enrol the key again."
        let ifReset = "Plug in the enrolled key. If this one was reset, unlock another way and enrol it again."
        let afterBlock = "Unlock another way. A reset makes the key usable again, but erases every credential on it."
        let alwaysUV = "Turn alwaysUv off with the key's own tool, or remove the enrolment and enrol with uv=required."
        func count(_ tries: Int?, of what: String) -> String {
            tries.map { " It has \(triesLeft($0, of: what))." } ?? ""
        }
        return switch self {
        case .damagedState:
            (.broken, "The security key's enrolment is damaged.", enrollAnew)
        case .unknownStateVersion:
            (
                .broken, "The security key's enrolment is in an unknown format.",
                "Upgrade Mortise, or unlock another way."
            )

        case .noKey:
            (.absent, "No security key is plugged in.", "Plug it in and try again.")
        case .noPermission(let path):
            (
                .absent, "There is no permission to open the security key at \(path).",
                "Log in at this machine's own screen, or give your account access to it, as a udev rule can."
            )
        case .notAKey(let path):
            (
                .absent, "\"\(path)\" cannot be opened as a security key.",
                "Name a hidraw device, or a socket as unix:PATH."
            )
        case .busy:
            (.absent, "The security key is busy with another request.", "Finish or cancel that one, and try again.")
        case .silent:
            (.absent, "The security key does not answer.", replug)
        case .unplugged:
            (.absent, "The security key was unplugged.", "Plug it in and try again.")
        case .cancelled:
            (.cancelled, "The request to the security key was cancelled.", "Try again when you are ready.")
        case .outOfResources:
            (.broken, "There is no memory, thread or descriptor left for a security key.", "Try again later.")

        case .anotherModel:
            (.absent, "Another security key is plugged in, not the enrolled one.", "Plug in the enrolled key.")
        case .tooOldToBeEnrolled:
            (
                .absent, "The security key that is plugged in lacks hmac-secret, so it is not the enrolled one.",
                "Plug in the enrolled key."
            )
        case .noCredential:
            (
                .absent,
                "The security key does not know this vault: it was reset, or is another key of the same model.",
                ifReset
            )
        case .falseClaim:
            (.broken, "The security key's signature is not the enrolled one's, as can happen after a reset.", ifReset)
        case .refusesProbe:
            (
                .absent,
                "The security key has always-verify (alwaysUv) on, so it will not say whether it is the enrolled one, "
                    + "nor allow the bare tap that was enrolled.", alwaysUV
            )
        case .mustBeNamed:
            (
                .absent, "The security key will not say whether it is the enrolled one, so it is not offered unasked.",
                "Ask for it by name."
            )
        case .strandedByAlwaysUV:
            (
                .absent,
                "The security key was enrolled for a bare tap, which it forbids until always-verify (alwaysUv) is "
                    + "turned off again.", alwaysUV
            )
        case .alreadyEnrolled:
            (.absent, "Only security keys that are already enrolled are plugged in.", "Plug in the new key.")
        case .lacksHMACSecret:
            (
                .broken, "This security key lacks the hmac-secret extension, so it cannot unlock a vault.",
                "Use a FIDO2 key that has it."
            )
        case .cannotVerify:
            (
                .unsuitable, "This security key has no PIN or fingerprint, which uv=required needs.",
                "Set a PIN with the key's own tool or `fido2-token -S`, or enrol it with `--option uv=off`."
            )
        case .insistsOnVerifying:
            (
                .unsuitable, "This security key has alwaysUv on, so it does not allow a bare tap.",
                "Give it a PIN and enrol it with uv=required, or turn alwaysUv off with the key's own tool."
            )
        case .hidesCredentials:
            (
                .unsuitable, "This security key hides its credentials (credProtect), so it does not allow a bare tap.",
                "Give it a PIN and enrol it with uv=required."
            )
        case .hasOneSecret:
            (
                .unsuitable,
                "This security key gives its secret without its PIN, so uv=required would protect nothing.",
                "Use another key, or enrol this one with `--option uv=off`."
            )
        case .anothersKey:
            (
                .unsuitable, "Another user has enrolled this security key, so it is sent no PIN for you.",
                "Use a key of your own."
            )

        case .untouched:
            (.absent, "The security key was not touched in time.", "Try again, and touch it when it blinks.")
        case .noPIN:
            (.badInput, "No PIN was given for the security key.", "Try again. The key has not counted this.")
        case .impossiblePIN:
            (.badInput, "A security key's PIN is text of 4 to 63 bytes.", "Try again. The key has not counted this.")
        case .unlikePIN:
            (
                .badInput, "The security key's PIN was all digits when it was last used, so that was not tried.",
                "If you have changed it, run `mortise unlock --with fido2` once."
            )
        case .lastTriesKept:
            (
                .blocked,
                "The security key is down to its last PIN tries, which a login never uses. The right PIN at "
                    + "`mortise unlock` restores them.", "Log in another way first."
            )
        case .wrongPIN(triesLeft: 0):
            (
                .rejected, "The security key's PIN is wrong. That was its last try, so it is blocked for good.",
                afterBlock
            )
        case .wrongPIN(let tries):
            (
                .rejected, "The security key's PIN is wrong.\(count(tries, of: "PIN"))",
                "Take care: a key that runs out of tries is blocked for good."
            )
        case .thirdWrongPIN(let tries):
            (
                .rejected,
                "The security key's PIN is wrong.\(count(tries, of: "PIN")) It takes the next only after a replug.",
                replug
            )
        case .wrongFingerprint(let tries):
            (
                .rejected, "The security key did not know that fingerprint.\(count(tries, of: "fingerprint"))",
                "Try again. Once those run out, it takes its PIN."
            )
        case .needsReplug:
            (.blocked, "After three wrong PINs, the security key takes no more until you replug it.", replug)
        case .pinBlocked:
            (.blocked, "The security key's PIN is blocked for good.", afterBlock)
        case .fingerprintBlocked:
            (
                .blocked, "The security key's fingerprint reader is blocked.",
                "Unlock another way, and see the key's manual."
            )
        case .wantsNewPIN:
            (.blocked, "The security key demands a new PIN.", "Change it with the key's own tool, and try again.")
        case .lostVerification:
            (.blocked, "The security key no longer has a PIN or fingerprint.", "Set one with the key's own tool.")
        case .wantsPIN:
            (.broken, "The security key demands a PIN where none should be needed.", "Enrol it with uv=required.")
        case .lied(let lie):
            (.broken, "The security key \(lie.deed).", "\(replug) If that does not help, stop relying on this key.")
        case .unexpected(let status):
            (.broken, "The security key failed with \(String(cString: fido_strerr(status))).", replug)
        }
    }
}

extension Fault.InvalidAnswer {
    fileprivate var deed: String {
        switch self {
        case .badSignature: "gave an answer whose signature does not verify"
        case .badCredential: "made a malformed credential"
        case .noTouch: "answered without being touched"
        case .wrongVerification: "answered in the wrong mode of user verification"
        case .noSecret: "answered without a whole secret"
        }
    }
}
