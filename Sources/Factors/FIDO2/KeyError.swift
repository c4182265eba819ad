import CMortiseFido2

/// Everything that can go wrong with a security key. `KeyError+Explanation.swift` has the words for each case.
enum KeyError: Error, Equatable {
    case damagedState
    case unknownStateVersion

    // Reaching a key.
    case noKey
    case noPermission(path: String)
    case notAKey(path: String)
    case busy
    case noAnswer
    case unplugged
    case cancelled
    case outOfResources

    // Finding the right one.
    case anotherModel
    case tooOldToBeEnrolled
    case noCredential
    case wrongSignature
    case refusesProbe
    case mustBeNamed
    case blockedByAlwaysUV
    case alreadyEnrolled
    case alreadyUsed
    case lacksHMACSecret
    case cannotVerify
    case insistsOnVerifying
    case hidesCredentials
    case hasOneSecret
    case otherUsersKey

    // Using it.
    case untouched
    case noPIN
    case impossiblePIN
    case nonNumericPIN
    case lastTriesKept
    case wrongPIN(triesLeft: Int?)
    case thirdWrongPIN(triesLeft: Int)
    case wrongFingerprint(triesLeft: Int?)
    case needsReplug
    case pinBlocked
    case fingerprintBlocked
    case wantsPIN
    case wantsNewPIN
    case lostVerification
    case invalidAnswer(InvalidAnswer)
    case unexpected(status: Int32)

    /// What was wrong with an answer that had a success status. Each text completes "The security key …".
    enum InvalidAnswer: String {
        case badSignature = "gave an answer whose signature does not verify"
        case badCredential = "made a malformed credential"
        case noTouch = "answered without being touched"
        case wrongVerification = "answered in the wrong mode of user verification"
        case noSecret = "answered without a whole secret"
    }

    /// Converts a libfido2 error code, which is usually the key's own CTAP status.
    init(status: Int32) {
        self =
            switch status {
            case FIDO_ERR_NO_CREDENTIALS: .noCredential
            case FIDO_ERR_CREDENTIAL_EXCLUDED: .alreadyEnrolled
            case FIDO_ERR_CHANNEL_BUSY: .busy
            // Vendors use different statuses when nobody touches the key.
            case FIDO_ERR_OPERATION_DENIED, FIDO_ERR_USER_ACTION_TIMEOUT, FIDO_ERR_ACTION_TIMEOUT: .untouched
            case FIDO_ERR_KEEPALIVE_CANCEL: .cancelled
            case FIDO_ERR_PIN_INVALID: .wrongPIN(triesLeft: nil)
            case FIDO_ERR_PIN_AUTH_BLOCKED: .needsReplug
            case FIDO_ERR_PIN_BLOCKED: .pinBlocked
            case FIDO_ERR_PIN_REQUIRED: .wantsPIN
            case FIDO_ERR_PIN_POLICY_VIOLATION: .wantsNewPIN
            case FIDO_ERR_PIN_NOT_SET: .lostVerification
            case FIDO_ERR_UV_INVALID: .wrongFingerprint(triesLeft: nil)
            case FIDO_ERR_UV_BLOCKED: .fingerprintBlocked
            default: .unexpected(status: status)
            }
    }

    /// Throws unless `status` is libfido2's success.
    static func check(_ status: Int32) throws(KeyError) {
        guard status == FIDO_OK else { throw KeyError(status: status) }
    }

    /// Throws if one of libfido2's constructors had no memory.
    static func check(_ object: OpaquePointer?) throws(KeyError) {
        guard object != nil else { throw .outOfResources }
    }
}
