import CMortiseTSS

/// The template of each kind of key that Mortise creates in a TPM.
enum Template: CaseIterable {
    /// The storage root key of the TCG's provisioning guidance, on P-256, which other software makes alike.
    case storageKey
    /// The HMAC key for a password or a passcode. Anyone with its blob and the chip may use it.
    case unlimitedHMAC
    /// The HMAC key for a quick factor. It works only when its policy is satisfied.
    case limitedHMAC
    /// A key that signs once, to authorize writing a retry limit.
    case signer

    /// No key can leave its chip, and none counts towards the dictionary-attack lockout that all its users share.
    var attributes: ObjectAttributes {
        let use: ObjectAttributes =
            switch self {
            case .storageKey: [.userWithAuth, .restricted, .decrypt]
            case .unlimitedHMAC, .signer: [.userWithAuth, .adminWithPolicy, .sign]
            case .limitedHMAC: [.adminWithPolicy, .sign]
            }
        return use.union([.fixedTPM, .fixedParent, .sensitiveDataOrigin, .noDA])
    }

    var type: UInt16 { self == .storageKey || self == .signer ? Algorithm.ecc : Algorithm.keyedHash }

    func area(policy: [UInt8] = []) -> TPM2B_PUBLIC {
        var area = TPMT_PUBLIC()
        area.type = type
        area.nameAlg = Algorithm.sha256
        area.objectAttributes = attributes.rawValue
        area.authPolicy = TPM2B_DIGEST(policy)
        if type == Algorithm.keyedHash {
            area.parameters.keyedHashDetail.scheme.scheme = Algorithm.hmac
            area.parameters.keyedHashDetail.scheme.details.hmac.hashAlg = Algorithm.sha256
            return TPM2B_PUBLIC(size: 0, publicArea: area)
        }
        var curve = TPMS_ECC_PARMS()
        curve.curveID = Algorithm.curveP256
        curve.kdf.scheme = Algorithm.null
        if self == .signer {
            curve.symmetric.algorithm = Algorithm.null
            curve.scheme.scheme = Algorithm.ecdsa
            curve.scheme.details.ecdsa.hashAlg = Algorithm.sha256
        } else {
            curve.symmetric.algorithm = Algorithm.aes
            curve.symmetric.keyBits.aes = 128
            curve.symmetric.mode.aes = Algorithm.cfb
            curve.scheme.scheme = Algorithm.null
        }
        area.parameters.eccDetail = curve
        return TPM2B_PUBLIC(size: 0, publicArea: area)
    }

    /// Whether a key's public area matches one of these templates.
    static func describes(_ area: TPMT_PUBLIC) -> Bool {
        allCases.contains { $0.type == area.type && $0.attributes.rawValue == area.objectAttributes }
    }
}
