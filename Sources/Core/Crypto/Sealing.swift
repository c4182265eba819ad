import CMortiseSodium

private let algorithm = "XChaCha20-Poly1305"
private let nonceBytes = 24
private let tagBytes = 16
/// Padding goes up to a multiple of this many.
private let paddingBytes = 32

extension SymmetricKey {
    /// Encrypts and authenticates. The result is a random nonce, the ciphertext and its tag.
    package func seal(_ plaintext: Secret, in context: Context) -> [UInt8] {
        seal(count: plaintext.count, in: context, from: nil) { place in
            plaintext.withExposedBytes { place.copyMemory(from: $0) }
        }
    }

    /// The plaintext, or nil unless this key sealed just these bytes in just this context.
    package func open(_ sealed: [UInt8], in context: Context) -> Secret? { open(sealed, in: context) { $0.count } }

    /// Seals with padding, so that the length of a password or a name shows only to the nearest 32 bytes.
    package func sealPadded(_ plaintext: Secret, in context: Context, from pool: RandomPool? = nil) -> [UInt8] {
        plaintext.withExposedBytes { sealPadded($0, in: context, from: pool) }
    }

    /// Likewise, for what `write` encodes.
    package func sealPadded(in context: Context, from pool: RandomPool?, _ write: (inout ByteWriter) -> Void) -> [UInt8]
    {
        ByteWriter.lend(write) { sealPadded($0, in: context, from: pool) }
    }

    private func sealPadded(_ plaintext: UnsafeRawBufferPointer, in context: Context, from pool: RandomPool?) -> [UInt8]
    {
        let count = (4 + plaintext.count + paddingBytes - 1) / paddingBytes * paddingBytes
        return seal(count: count, in: context, from: pool) { place in
            place.storeBytes(of: UInt32(clamping: plaintext.count).bigEndian, as: UInt32.self)
            (place.start + 4).update(from: plaintext.start, count: plaintext.count)
        }
    }

    package func openPadded(_ sealed: [UInt8], in context: Context) -> Secret? {
        open(sealed, in: context) { padded in
            guard padded.count >= 4, case let count = Int(UInt32(bigEndian: padded.loadUnaligned(as: UInt32.self))),
                count <= padded.count - 4
            else { return nil }
            padded.start.update(from: padded.start + 4, count: count)
            return count
        }
    }

    /// `trim` is given the authenticated plaintext, and returns how much of it to keep, from its start.
    private func open(_ sealed: [UInt8], in context: Context, trim: (UnsafeMutableRawBufferPointer) -> Int?) -> Secret?
    {
        let count = sealed.count - nonceBytes - tagBytes
        guard count >= 0 else { return nil }
        var kept: Int?
        let plaintext = Secret(capacity: count) { plaintext in
            sealed.withUnsafeBytes { sealed in
                withKey(and: context) { key, context in
                    let status = crypto_aead_xchacha20poly1305_ietf_decrypt(
                        plaintext.start, nil, nil, sealed.start + nonceBytes, UInt64(count + tagBytes),
                        context.start, UInt64(context.count), sealed.start, key)
                    if status == 0 { kept = trim(plaintext) }
                }
            }
            return kept ?? 0
        }
        return kept == nil ? nil : plaintext
    }

    /// `write` puts the plaintext into zeroed memory, where the ciphertext then overwrites it.
    private func seal(
        count: Int, in context: Context, from pool: RandomPool?, _ write: (UnsafeMutableRawBufferPointer) -> Void
    ) -> [UInt8] {
        startSodium()
        var sealed = [UInt8](repeating: 0, count: nonceBytes + count + tagBytes)
        sealed.withUnsafeMutableBytes { sealed in
            let nonce = sealed.start
            let text = sealed.start + nonceBytes
            if let pool {
                pool.fill(.init(start: nonce, count: nonceBytes))
            } else {
                randombytes_buf(nonce, nonceBytes)
            }
            write(UnsafeMutableRawBufferPointer(start: text, count: count))
            withKey(and: context) { key, context in
                _ = crypto_aead_xchacha20poly1305_ietf_encrypt(
                    text, nil, text, UInt64(count), context.start, UInt64(context.count), nil, nonce, key)
            }
        }
        return sealed
    }

    private func withKey(and context: Context, _ body: (UnsafePointer<UInt8>, UnsafeRawBufferPointer) -> Void) {
        ByteWriter.lend {
            context.write(algorithm: algorithm, to: &$0)
        } to: { context in
            withExposedBytes { key in body(key.start, context) }
        }
    }
}
