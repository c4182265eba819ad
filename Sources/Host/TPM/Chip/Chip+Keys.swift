import CMortiseTSS
import MortiseEngine

/// Two byte strings that only the chip that made them can use: a key's private and public parts, or a sealed secret.
struct Blob: Equatable {
    var first: [UInt8]
    var second: [UInt8]
}

extension Blob {
    init(from reader: inout ByteReader) throws { self.init(first: try reader.bytes(), second: try reader.bytes()) }

    func write(to writer: inout ByteWriter) {
        writer.bytes(first)
        writer.bytes(second)
    }
}

extension Chip {
    /// Has the chip make a key under the storage key. Returns its private and public parts.
    func createKey(_ template: Template, policy: [UInt8] = [], secret: Secret? = nil) throws -> Blob {
        let sensitive = arena.hold(TPM2B_SENSITIVE_CREATE())
        secret?.withExposedBytes { sensitive.pointee.sensitive.userAuth.fill(with: $0) }
        let privatePart = arena.output(TPM2B_PRIVATE.self)
        let publicPart = arena.output(TPM2B_PUBLIC.self)
        try run([.secretIn, .secretOut]) {
            tss.Create(
                esys, try parentHandle, $0, .nothing, .nothing, sensitive, arena.hold(template.area(policy: policy)),
                nil,
                arena.hold(TPML_PCR_SELECTION()), privatePart.slot, publicPart.slot, nil, nil, nil)
        }
        var encoded = [UInt8](repeating: 0, count: MemoryLayout<TPM2B_PUBLIC>.size)
        var count = 0
        try check(tss.MU_TPM2B_PUBLIC_Marshal(publicPart.pointer, &encoded, encoded.count, &count))
        return Blob(first: try privatePart.value.bytes, second: Array(encoded.prefix(count)))
    }

    func loadKey(_ key: Blob, endsSession: Bool = false) throws -> Handle {
        let publicPart = arena.hold(TPM2B_PUBLIC())
        try check(tss.MU_TPM2B_PUBLIC_Unmarshal(key.second, key.second.count, nil, publicPart))
        return try load { handle in
            try run(.secretIn, ends: endsSession) {
                tss.Load(esys, try parentHandle, $0, .nothing, .nothing, arena.buffer(key.first), publicPart, handle)
            }
            return 0
        }
    }

    /// Computes HMAC-SHA-256 with a loaded key, and ends the session: `policy` if given, or else the HMAC session.
    func hmac(of message: Secret, under key: Handle, policy: Handle? = nil) throws -> Secret {
        let result = arena.output(TPM2B_DIGEST.self)
        try run(in: policy, [.secretIn, .secretOut], ends: true) {
            tss.HMAC(esys, key, $0, .nothing, .nothing, arena.buffer(message), Algorithm.sha256, result.slot)
        }
        return try result.secret
    }

    /// Encrypts up to 32 bytes to the storage key.
    ///
    /// It uses `MakeCredential` rather than a sealed object, since a credential opens in one command instead of three.
    func seal(_ secret: Secret) throws -> Blob {
        let credential = arena.output(TPM2B_ID_OBJECT.self)
        let seed = arena.output(TPM2B_ENCRYPTED_SECRET.self)
        let key = try parentHandle
        try run([.secretIn, .secretOut]) {
            tss.MakeCredential(
                esys, key, $0, .nothing, .nothing, arena.buffer(secret), arena.buffer(try name(of: key)),
                credential.slot,
                seed.slot)
        }
        return Blob(first: try credential.value.bytes, second: try seed.value.bytes)
    }

    func unseal(_ sealed: Blob) throws -> Secret {
        let key = try parentHandle
        let secret = arena.output(TPM2B_DIGEST.self)
        try run([.secretIn, .secretOut]) {
            tss.ActivateCredential(
                esys, key, key, $0, .password, .nothing, arena.buffer(sealed.first), arena.buffer(sealed.second),
                secret.slot)
        }
        return try secret.secret
    }

    /// Reads an object's public area and name. Returns nil if there is no such object, or its hierarchy is disabled.
    func readPublic(of handle: Handle) throws -> (area: TPMT_PUBLIC, name: [UInt8])? {
        let area = arena.output(TPM2B_PUBLIC.self)
        let name = arena.output(TPM2B_NAME.self)
        return try nilIfFails(.handle) {
            try check(tss.ReadPublic(esys, handle, .nothing, .nothing, .nothing, area.slot, name.slot, nil))
            return (try area.value.publicArea, try name.value.bytes)
        }
    }
}
