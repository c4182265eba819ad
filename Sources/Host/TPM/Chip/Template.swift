import CMortiseTSS

/// Every sort of key that Mortise has a TPM make.
enum Template: CaseIterable {
    /// The storage root key of the TCG's provisioning guidance, on P-256, which other software makes alike.
    case storageKey
    /// Binds a password or a passcode. Whoever has it and the chip may use it.
    case openHMAC
    /// Binds a quick factor. It works only under its policy.
    case gatedHMAC
    /// Signs once, to let a retry limit be written.
    case signer

    /// None can leave its chip, and none counts towards the lockout that the chip shares among all its users.
    var attributes: ObjectAttributes {
        let use: ObjectAttributes =
            switch self {
            case .storageKey: [.userWithAuth, .restricted, .decrypt]
            case .openHMAC, .signer: [.userWithAuth, .adminWithPolicy, .sign]
            case .gatedHMAC: [.adminWithPolicy, .sign]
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

    /// Whether a key is of one of these sorts.
    static func describes(_ area: TPMT_PUBLIC) -> Bool {
        allCases.contains { $0.type == area.type && $0.attributes.rawValue == area.objectAttributes }
    }
}
