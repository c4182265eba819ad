import CMortiseTSS
import MortiseEngine

// Every session is salted with the pinned storage key, so an attacker on the bus can neither read nor alter it.
extension Chip {
    var parentHandle: Handle {
        get throws {
            guard let parent else { throw TPMError.noStorageKey }
            return parent.handle
        }
    }

    func startSession(_ type: SessionType) throws -> Handle {
        var cipher = TPMT_SYM_DEF()
        cipher.algorithm = Algorithm.aes
        cipher.keyBits.aes = 128
        cipher.mode.aes = Algorithm.cfb
        return try load {
            tss.StartAuthSession(
                esys, try parentHandle, .nothing, .nothing, .nothing, .nothing, nil, type.rawValue, &cipher,
                Algorithm.sha256, $0)
        }
    }

    /// Runs one command in `session`, or else in the HMAC session. `ends` closes the session too, which saves a flush.
    func run(
        in session: Handle? = nil, _ protection: SessionAttributes, ends: Bool = false,
        _ command: (Handle) throws -> TSS2_RC
    ) throws {
        let session = try session ?? hmacSession()
        try check(tss.TRSess_SetAttributes(esys, session, protection.union(ends ? [] : .continues).rawValue, 0xff))
        try check(command(session))
        if ends { noteGone(session) }
    }

    @discardableResult
    func hmacSession() throws -> Handle {
        let session = try runningSession ?? startSession(.hmac)
        runningSession = session
        return session
    }

    /// Satisfies `PolicySecret` with an index's secret. The chip counts a wrong secret as a failed try.
    func prove(secretOf index: Handle, in policy: Handle) throws {
        try run([]) { tss.PolicySecret(esys, index, policy, $0, .nothing, .nothing, nil, nil, nil, 0, nil, nil) }
    }

    /// Satisfies `PolicySigned` with a key of the chip's own, for this session alone.
    func prove(signatureBy key: Handle, in policy: Handle) throws {
        let nonce = arena.output(TPM2B_NONCE.self)
        let signature = arena.output(TPMT_SIGNATURE.self)
        try check(tss.TRSess_GetNonceTPM(esys, policy, nonce.slot))
        // The signed data is the nonce followed by the expiration, which is zero for none.
        let digest = sha256(try nonce.value.bytes + [0, 0, 0, 0])
        var scheme = TPMT_SIG_SCHEME()
        scheme.scheme = Algorithm.null
        var noTicket = TPMT_TK_HASHCHECK(tag: hashCheckTag, hierarchy: nullHierarchy, digest: TPM2B_DIGEST())
        try run([]) {
            tss.Sign(esys, key, $0, .nothing, .nothing, arena.buffer(digest), &scheme, &noTicket, signature.slot)
        }
        try check(
            tss.PolicySigned(
                esys, key, policy, .nothing, .nothing, .nothing, nonce.pointer, nil, nil, 0, signature.pointer, nil, nil
            ))
    }

    func restrict(_ policy: Handle, toCommand code: UInt32) throws {
        try check(tss.PolicyCommandCode(esys, policy, .nothing, .nothing, .nothing, code))
    }

    /// The policy that a session has satisfied so far. It is read in the HMAC session, so nobody can swap it.
    func digest(of policy: Handle) throws -> [UInt8] {
        let digest = arena.output(TPM2B_DIGEST.self)
        try run(.secretOut) { tss.PolicyGetDigest(esys, policy, $0, .nothing, .nothing, digest.slot) }
        return try digest.value.bytes
    }
}
