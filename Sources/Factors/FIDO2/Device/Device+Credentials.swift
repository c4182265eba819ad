import CMortiseFido2
import MortiseEngine

extension Device {
    /// Has the key make a credential, which it does not store. The first assertion is what proves it sound.
    func makeCredential(
        _ verification: Verification, excluding enrolled: [Credential], showing evidence: Evidence
    ) throws(Fault) -> Credential {
        var made = fido_cred_new()
        defer { fido_cred_free(&made) }
        try Fault.check(made)
        try Fault.check(fido_cred_set_type(made, COSE_ES256))
        try Fault.check(fido_cred_set_clientdata_hash(made, randomBytes(32), 32))
        try Fault.check(fido_cred_set_rp(made, Credential.relyingParty, "Mortise"))
        try Fault.check(fido_cred_set_user(made, randomBytes(16), 16, "vault", nil, nil))
        try Fault.check(fido_cred_set_extensions(made, FIDO_EXT_HMAC_SECRET))
        try Fault.check(fido_cred_set_rk(made, FIDO_OPT_FALSE))
        try Fault.check(fido_cred_set_uv(made, evidence.uvOption))
        for id in features.fitting(enrolled.map(\.id)) { try Fault.check(fido_cred_exclude(made, id, id.count)) }

        try request(needingTouch: true) { key in evidence.withPIN { fido_dev_make_cred(key, made, $0) } }

        let id = Array(UnsafeBufferPointer(start: fido_cred_id_ptr(made), count: fido_cred_id_len(made)))
        let point = Array(UnsafeBufferPointer(start: fido_cred_pubkey_ptr(made), count: fido_cred_pubkey_len(made)))
        guard Credential.idLengths ~= id.count, let publicKey = PublicKey(coordinates: point) else {
            throw .lied(.badCredential)
        }
        let salt = randomBytes(Credential.saltLength)
        return Credential(verification: verification, salt: salt, publicKey: publicKey, id: id, maker: modelInfo)
    }

    /// Nil if the key signs for `credential` when asked for no touch, no PIN and no secret, and otherwise why not.
    func refusal(toProve credential: Credential) throws(Fault) -> Fault? {
        let assertion = try Assertion(for: credential)
        try Fault.check(fido_assert_set_up(assertion.handle, FIDO_OPT_FALSE))
        do {
            try request { fido_dev_get_assert($0, assertion.handle, nil) }
        } catch {
            switch error {
            case .busy, .silent, .unplugged, .cancelled: throw error
            // Solo's firmware answers every request so, once its PIN is locked.
            case .needsReplug, .pinBlocked: return error
            case .wantsPIN, .lostVerification, .untouched, .fingerprintBlocked: return .refusesProbe
            case .unexpected(let status) where features.alwaysVerifies && status != FIDO_ERR_INVALID_CREDENTIAL:
                return .refusesProbe
            // Keys have many ways to turn down the ID of another maker's credential.
            default: return .noCredential
            }
        }
        return credential.publicKey.hasSigned(assertion.handle) ? nil : .falseClaim
    }

    /// Notes in the credential, once, whether the key gives its secret unasked, as some keys of CTAP 2.0 do.
    ///
    /// A key that is pulled out right after its touch is measured at its next use instead.
    func measure(_ credential: Credential, whoseSecretIs secret: Secret) -> Credential {
        guard !credential.traits.contains(.measured), let leaks = try? givesUnasked(secret, of: credential) else {
            return credential
        }
        var measured = credential
        measured.traits.formUnion(leaks ? [.measured, .givesSecretUnasked] : .measured)
        return measured
    }

    /// Whether the key gives `secret` when it is asked for no touch and no PIN.
    private func givesUnasked(_ secret: Secret, of credential: Credential) throws(Fault) -> Bool {
        let assertion = try Assertion(forSecretOf: credential)
        try Fault.check(fido_assert_set_up(assertion.handle, FIDO_OPT_FALSE))
        do { try request { fido_dev_get_assert($0, assertion.handle, nil) } } catch {
            guard ![.busy, .silent, .unplugged, .cancelled].contains(error) else { throw error }
            return false
        }
        return assertion.secret?.matches(secret) == true
    }

    /// The credential's secret. Success from the key proves nothing, so every part of its answer is checked.
    func secret(of credential: Credential, showing evidence: Evidence) throws(Fault) -> Secret {
        let assertion = try Assertion(forSecretOf: credential)
        try Fault.check(fido_assert_set_up(assertion.handle, FIDO_OPT_TRUE))
        try Fault.check(fido_assert_set_uv(assertion.handle, evidence.uvOption))

        try request(needingTouch: true) { key in evidence.withPIN { fido_dev_get_assert(key, assertion.handle, $0) } }

        guard assertion.isUserPresent else { throw .lied(.noTouch) }
        // Unasked verification is as bad as none: either way it is the credential's other secret.
        guard assertion.isUserVerified == (credential.verification == .required) else {
            throw .lied(.wrongVerification)
        }
        guard let secret = assertion.secret else { throw .lied(.noSecret) }
        guard credential.publicKey.hasSigned(assertion.handle) else { throw .lied(.badSignature) }
        return secret
    }
}

/// A fresh challenge to one credential, and then the key's answer. libfido2 wipes the secret when it is freed.
private final class Assertion {
    private static let secretLength = 32

    private(set) var handle = fido_assert_new()

    init(for credential: Credential) throws(Fault) {
        try Fault.check(handle)
        try Fault.check(fido_assert_set_rp(handle, Credential.relyingParty))
        try Fault.check(fido_assert_set_clientdata_hash(handle, randomBytes(32), 32))
        try Fault.check(fido_assert_allow_cred(handle, credential.id, credential.id.count))
    }

    convenience init(forSecretOf credential: Credential) throws(Fault) {
        try self.init(for: credential)
        try Fault.check(fido_assert_set_extensions(handle, FIDO_EXT_HMAC_SECRET))
        try Fault.check(fido_assert_set_hmac_salt(handle, credential.salt, credential.salt.count))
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

extension Evidence {
    /// Left out rather than false, because a key without a fingerprint reader may refuse any mention of it.
    fileprivate var uvOption: fido_opt_t {
        if case .fingerprint = self { FIDO_OPT_TRUE } else { FIDO_OPT_OMIT }
    }
}

private func randomBytes(_ count: Int) -> [UInt8] {
    Secret.random(count: count).withExposedBytes { Array($0) }
}
