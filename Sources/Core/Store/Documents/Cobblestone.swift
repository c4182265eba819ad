import CMortiseCrypto

/// One message in Cobblestone-256, as c2sp.org/chunked-encryption defines it. Every primitive is libcrypto's.
///
/// Unchecked because it is only ever reached through a ``Revocable``, which lets in one thread at a time.
package final class Cobblestone: @unchecked Sendable {
    static let chunkBytes = 16 << 10
    static let tagBytes = 16
    static let sealedChunkBytes = chunkBytes + tagBytes
    static let headerBytes = saltBytes + commitmentBytes
    static let saltBytes = 24
    private static let nonceBytes = 12
    private static let commitmentBytes = 32
    private static let label = "c2sp.org/chunked-encryption@v1+AEAD_AES_256_GCM\0"

    /// The length of a message of `size` bytes once it is encrypted. There is always a last, short chunk.
    static func sealedSize(of size: Int) -> Int { headerBytes + size + (size / chunkBytes + 1) * tagBytes }

    /// The inverse of ``sealedSize(of:)``. Nil for a length that no encrypted message has.
    package static func size(ofSealed length: Int) -> Int? {
        let body = length - headerBytes - tagBytes
        let size = body - body / sealedChunkBytes * tagBytes
        return body >= 0 && sealedSize(of: size) == length ? size : nil
    }

    /// Whether a file's header and last chunk are those of a message of `size` bytes under this key and context.
    static func isWhole(_ file: Descriptor, size: Int, key: DocumentKey, context: Secret) throws -> Bool {
        let header = try file.read(upTo: headerBytes).withExposedBytes { Array($0) }
        guard let cipher = try Cobblestone(decryptingUnder: key, context: context, header: header) else { return false }
        let last = size / chunkBytes
        var sealed = [UInt8](repeating: 0, count: size % chunkBytes + tagBytes)
        _ = try sealed.withUnsafeMutableBytes { try file.read(into: $0, at: headerBytes + last * sealedChunkBytes) }
        return try cipher.open(&sealed, from: last) != nil
    }

    var salt: [UInt8] { Array(header.prefix(Self.saltBytes)) }

    /// The salt and the commitment, with which the ciphertext starts.
    package let header: [UInt8]
    private let baseNonce: Secret
    private let cipher: OpaquePointer
    /// How much has been encrypted.
    private var position = 0

    /// Begins a new message.
    convenience init(encryptingUnder key: DocumentKey, context: Secret) throws {
        try self.init(key, salt: .random(count: Self.saltBytes), context: context, encrypts: true)
        try begin(chunk: 0)
    }

    /// Begins decrypting. Nil unless `header` commits to exactly this key and context.
    convenience init?(decryptingUnder key: DocumentKey, context: Secret, header: [UInt8]) throws {
        try self.init(key, salt: Array(header.prefix(Self.saltBytes)), context: context, encrypts: false)
        guard Secret(copying: self.header).matches(Secret(copying: header)) else { return nil }
    }

    private init(_ key: DocumentKey, salt: [UInt8], context: Secret, encrypts: Bool) throws {
        let info = ByteWriter.secret { writer in
            writer.append(Self.label)
            writer.append(salt)
            writer.append(context)
        }
        let derived = try Self.expand(key, info: info, to: keyBytes + Self.nonceBytes + Self.commitmentBytes)
        baseNonce = derived.withExposedBytes { Secret(copying: $0.dropFirst(keyBytes).prefix(Self.nonceBytes)) }
        header = salt + derived.withExposedBytes { Array($0.suffix(Self.commitmentBytes)) }
        guard let cipher = EVP_CIPHER_CTX_new() else { throw Self.fault }
        self.cipher = cipher
        try derived.withExposedBytes {
            try Self.check(EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nil, $0.start, nil, encrypts ? 1 : 0))
        }
    }

    /// A copy, so that another thread can decrypt the same message.
    init(copying other: Cobblestone) throws {
        header = other.header
        baseNonce = other.baseNonce
        guard let cipher = EVP_CIPHER_CTX_new() else { throw Self.fault }
        self.cipher = cipher
        try Self.check(EVP_CIPHER_CTX_copy(cipher, other.cipher))
    }

    // This wipes the key.
    deinit { EVP_CIPHER_CTX_free(cipher) }

    /// Encrypts the next bytes of the message, and returns how much of `output` they and their tags take.
    func encrypt(_ plaintext: UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer) throws -> Int {
        precondition(output.count >= plaintext.count + (plaintext.count / Self.chunkBytes + 1) * Self.tagBytes)
        guard plaintext.count <= Limits.documentBytes - position else {
            throw MortiseError(.badInput, "A document holds less than 4 PiB.")
        }
        var taken = 0
        var written = 0
        while taken < plaintext.count {
            let count = min(plaintext.count - taken, Self.chunkBytes - position % Self.chunkBytes)
            try update(plaintext.start + taken, count: count, into: output.start + written)
            taken += count
            written += count
            position += count
            guard position.isMultiple(of: Self.chunkBytes) else { continue }
            try endChunk(tag: output.start + written)
            written += Self.tagBytes
            try begin(chunk: position / Self.chunkBytes)
        }
        return written
    }

    /// The tag of the last chunk, which ends the message.
    package func finish() throws -> [UInt8] {
        var tag = [UInt8](repeating: 0, count: Self.tagBytes)
        try endChunk(tag: &tag)
        return tag
    }

    /// Decrypts a chunk, which ends with its tag. If this returns false, `output` must not be used.
    func decrypt(chunk number: Int, _ sealed: UnsafeMutableRawBufferPointer, into output: UnsafeMutableRawBufferPointer)
        throws -> Bool
    {
        let count = sealed.count - Self.tagBytes
        guard 0...output.count ~= count else { return false }
        try begin(chunk: number)
        try update(sealed.start, count: count, into: output.start)
        try Self.check(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, Int32(Self.tagBytes), sealed.start + count))
        var none: Int32 = 0
        return EVP_CipherFinal_ex(cipher, output.start, &none) == 1
    }

    /// Decrypts successive chunks, of which only the last may be short. Nil unless all are authentic.
    package func open(_ sealed: inout [UInt8], from first: Int) throws -> Secret? {
        var isAuthentic = true
        let plaintext = try sealed.withUnsafeMutableBytes { sealed in
            try Secret(capacity: sealed.count) { output in
                var count = 0
                for (number, start) in zip(first..., stride(from: 0, to: sealed.count, by: Self.sealedChunkBytes)) {
                    let chunk = UnsafeMutableRawBufferPointer(rebasing: sealed[start...].prefix(Self.sealedChunkBytes))
                    isAuthentic = try decrypt(chunk: number, chunk, into: .init(rebasing: output[count...]))
                    guard isAuthentic else { return 0 }
                    count += chunk.count - Self.tagBytes
                }
                return count
            }
        }
        return isAuthentic ? plaintext : nil
    }

    private func begin(chunk number: Int) throws {
        try withUnsafeTemporaryAllocation(byteCount: Self.nonceBytes, alignment: 1) { nonce in
            baseNonce.withExposedBytes { nonce.copyMemory(from: $0) }
            for place in 0..<8 {
                nonce[Self.nonceBytes - 1 - place] ^= UInt8(truncatingIfNeeded: number >> (8 * place))
            }
            try Self.check(EVP_CipherInit_ex(cipher, nil, nil, nil, nonce.start, -1))
        }
    }

    private func update(_ input: UnsafePointer<UInt8>, count: Int, into output: UnsafeMutablePointer<UInt8>) throws {
        var written: Int32 = 0
        try Self.check(EVP_CipherUpdate(cipher, output, &written, input, Int32(count)))
        guard written == count else { throw Self.fault }
    }

    private func endChunk(tag: UnsafeMutablePointer<UInt8>) throws {
        var none: Int32 = 0
        try Self.check(EVP_CipherFinal_ex(cipher, tag, &none))
        try Self.check(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, Int32(Self.tagBytes), tag))
    }

    /// HKDF-Expand with SHA-512.
    private static func expand(_ key: DocumentKey, info: Secret, to count: Int) throws -> Secret {
        guard let kdf = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nil) else { throw fault }
        defer { EVP_PKEY_CTX_free(kdf) }
        try check(EVP_PKEY_derive_init(kdf))
        try check(EVP_PKEY_CTX_set_hkdf_mode(kdf, EVP_KDF_HKDF_MODE_EXPAND_ONLY))
        try check(EVP_PKEY_CTX_set_hkdf_md(kdf, EVP_sha512()))
        try check(key.withExposedBytes { EVP_PKEY_CTX_set1_hkdf_key(kdf, $0.start, Int32($0.count)) })
        try check(info.withExposedBytes { EVP_PKEY_CTX_add1_hkdf_info(kdf, $0.start, Int32($0.count)) })
        return try Secret(capacity: count) { output in
            var length = count
            try check(EVP_PKEY_derive(kdf, output.start, &length))
            return count
        }
    }

    private static let fault = MortiseError(
        .failed, "libcrypto could not run AES-256-GCM or HKDF.",
        remedy: .advice("Check that OpenSSL 3 is installed whole, and that its configuration allows both."))

    private static func check(_ status: Int32) throws {
        guard status != 1 else { return }
        ERR_clear_error()
        throw fault
    }
}
