import CMortiseFido2
import MortiseEngine

extension Device {
    /// Has the key make a non-resident credential. It is checked only by the first assertion.
    func makeCredential(
        _ verification: Verification, excluding enrolled: [Credential], showing gesture: Gesture
    ) throws(KeyError) -> Credential {
        var made = fido_cred_new()
        defer { fido_cred_free(&made) }
        try KeyError.check(made)
        try KeyError.check(fido_cred_set_type(made, COSE_ES256))
        try KeyError.check(fido_cred_set_clientdata_hash(made, randomBytes(32), 32))
        try KeyError.check(fido_cred_set_rp(made, Credential.relyingParty, "Mortise"))
        try KeyError.check(fido_cred_set_user(made, randomBytes(16), 16, "vault", nil, nil))
        try KeyError.check(fido_cred_set_extensions(made, FIDO_EXT_HMAC_SECRET))
        try KeyError.check(fido_cred_set_rk(made, FIDO_OPT_FALSE))
        try KeyError.check(fido_cred_set_uv(made, gesture.uvOption))
        for id in features.fitting(enrolled.map(\.id)) { try KeyError.check(fido_cred_exclude(made, id, id.count)) }

        try request(needingTouch: true) { key in gesture.withPIN { fido_dev_make_cred(key, made, $0) } }

        let id = Array(UnsafeBufferPointer(start: fido_cred_id_ptr(made), count: fido_cred_id_len(made)))
        let point = Array(UnsafeBufferPointer(start: fido_cred_pubkey_ptr(made), count: fido_cred_pubkey_len(made)))
        guard Credential.idLengths ~= id.count, let publicKey = PublicKey(coordinates: point) else {
            throw .invalidAnswer(.badCredential)
        }
        let salt = randomBytes(Credential.saltLength)
        return Credential(verification: verification, salt: salt, publicKey: publicKey, id: id, madeBy: modelInfo)
    }

    /// Probes silently, with no touch, PIN or secret. Returns why the key did not sign, or nil if it did.
    func refusal(toProve credential: Credential) throws(KeyError) -> KeyError? {
        let assertion = try Assertion(for: credential, needingTouch: false)
        do {
            try request { fido_dev_get_assert($0, assertion.handle, nil) }
        } catch {
            switch error {
            case .busy, .noAnswer, .unplugged, .cancelled: throw error
            // Solo's firmware answers every request so, once its PIN is locked.
            case .needsReplug, .pinBlocked: return error
            case .wantsPIN, .lostVerification, .untouched, .fingerprintBlocked: return .refusesProbe
            case .unexpected(let status) where features.alwaysVerifies && status != FIDO_ERR_INVALID_CREDENTIAL:
                return .refusesProbe
            // Keys use many different statuses to reject another vendor's credential ID.
            default: return .noCredential
            }
        }
        return credential.publicKey.hasSigned(assertion.handle) ? nil : .wrongSignature
    }

    /// Tests once whether the key gives its secret with no touch or PIN, as some CTAP 2.0 keys do, and records that.
    ///
    /// If the key is unplugged right after its touch, the test is left for its next use.
    func measure(_ credential: Credential, whoseSecretIs secret: Secret) -> Credential {
        guard !credential.traits.contains(.measured), let leaks = try? givesUnasked(secret, of: credential) else {
            return credential
        }
        var measured = credential
        measured.traits.formUnion(leaks ? [.measured, .givesSecretUnasked] : .measured)
        return measured
    }

    /// Whether the key gives `secret` when it is asked for no touch and no PIN.
    private func givesUnasked(_ secret: Secret, of credential: Credential) throws(KeyError) -> Bool {
        let assertion = try Assertion(forSecretOf: credential, needingTouch: false)
        do { try request { fido_dev_get_assert($0, assertion.handle, nil) } } catch {
            guard ![.busy, .noAnswer, .unplugged, .cancelled].contains(error) else { throw error }
            return false
        }
        return assertion.secret?.matches(secret) == true
    }

    /// Gets the credential's secret. A success status proves nothing, so every part of the key's answer is checked.
    func secret(of credential: Credential, showing gesture: Gesture) throws(KeyError) -> Secret {
        let assertion = try Assertion(forSecretOf: credential, needingTouch: true)
        try KeyError.check(fido_assert_set_uv(assertion.handle, gesture.uvOption))

        try request(needingTouch: true) { key in gesture.withPIN { fido_dev_get_assert(key, assertion.handle, $0) } }

        guard assertion.isUserPresent else { throw .invalidAnswer(.noTouch) }
        // A credential has one secret with user verification and one without, so unrequested verification is wrong too.
        guard assertion.isUserVerified == (credential.verification == .required) else {
            throw .invalidAnswer(.wrongVerification)
        }
        guard let secret = assertion.secret else { throw .invalidAnswer(.noSecret) }
        guard credential.publicKey.hasSigned(assertion.handle) else { throw .invalidAnswer(.badSignature) }
        return secret
    }
}

/// A fresh challenge to one credential, and then the key's answer. libfido2 wipes the secret when it is freed.
private final class Assertion {
    private static let secretLength = 32

    private(set) var handle = fido_assert_new()

    init(for credential: Credential, needingTouch: Bool) throws(KeyError) {
        try KeyError.check(handle)
        try KeyError.check(fido_assert_set_rp(handle, Credential.relyingParty))
        try KeyError.check(fido_assert_set_clientdata_hash(handle, randomBytes(32), 32))
        try KeyError.check(fido_assert_allow_cred(handle, credential.id, credential.id.count))
        try KeyError.check(fido_assert_set_up(handle, needingTouch ? FIDO_OPT_TRUE : FIDO_OPT_FALSE))
    }

    convenience init(forSecretOf credential: Credential, needingTouch: Bool) throws(KeyError) {
        try self.init(for: credential, needingTouch: needingTouch)
        try KeyError.check(fido_assert_set_extensions(handle, FIDO_EXT_HMAC_SECRET))
        try KeyError.check(fido_assert_set_hmac_salt(handle, credential.salt, credential.salt.count))
    }

    deinit { fido_assert_free(&handle) }

    var isUserPresent: Bool { Int32(fido_assert_flags(handle, 0)) & CTAP_AUTHDATA_USER_PRESENT != 0 }
    var isUserVerified: Bool { Int32(fido_assert_flags(handle, 0)) & CTAP_AUTHDATA_USER_VERIFIED != 0 }

    var secret: Secret? {
        guard fido_assert_hmac_secret_len(handle, 0) == Self.secretLength else { return nil }
        let bytes = UnsafeBufferPointer(start: fido_assert_hmac_secret_ptr(handle, 0), count: Self.secretLength)
        return withExtendedLifetime(self) { Secret(copying: bytes) }
    }
}

extension Gesture {
    /// Omitted rather than false, because a key without a fingerprint reader may reject any `uv` option.
    fileprivate var uvOption: fido_opt_t {
        if case .fingerprint = self { FIDO_OPT_TRUE } else { FIDO_OPT_OMIT }
    }
}

private func randomBytes(_ count: Int) -> [UInt8] {
    Secret.random(count: count).withExposedBytes { Array($0) }
}
