import CMortiseFido2

/// Everything that can go wrong with a security key. `Fault+Explanation.swift` puts each into words.
enum Fault: Error, Equatable {
    case damagedState
    case unknownStateVersion

    // Reaching a key.
    case noKey
    case noPermission(path: String)
    case notAKey(path: String)
    case busy
    case silent
    case unplugged
    case cancelled
    case outOfResources

    // Finding the right one.
    case anotherModel
    case tooOldToBeEnrolled
    case noCredential
    case falseClaim
    case refusesProbe
    case mustBeNamed
    case strandedByAlwaysUV
    case alreadyEnrolled
    case lacksHMACSecret
    case cannotVerify
    case insistsOnVerifying
    case hidesCredentials
    case hasOneSecret
    case anothersKey

    // Using it.
    case untouched
    case noPIN
    case impossiblePIN
    case unlikePIN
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
    case lied(InvalidAnswer)
    case unexpected(status: Int32)

    /// What was wrong with an answer that the key called a success.
    enum InvalidAnswer {
        case badSignature
        case badCredential
        case noTouch
        case wrongVerification
        case noSecret
    }

    /// Reads a failure of libfido2's, which is mostly the key's own CTAP status.
    init(status: Int32) {
        self =
            switch status {
            case FIDO_ERR_NO_CREDENTIALS: .noCredential
            case FIDO_ERR_CREDENTIAL_EXCLUDED: .alreadyEnrolled
            case FIDO_ERR_CHANNEL_BUSY: .busy
            // Makers differ on how to say that nobody came.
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
    static func check(_ status: Int32) throws(Fault) {
        guard status == FIDO_OK else { throw Fault(status: status) }
    }

    /// Throws if one of libfido2's constructors had no memory.
    static func check(_ object: OpaquePointer?) throws(Fault) {
        guard object != nil else { throw .outOfResources }
    }
}
