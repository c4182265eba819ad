import CMortiseSodium

/// An Ed25519 key: an authority's, or the one with which a device signs its requests.
package struct SigningKey: Equatable, Sendable {
    package static let signatureBytes = 64

    package let publicKey: [UInt8]
    private let key: LockedKey<Role.Signing>

    /// `seed` is 32 random bytes, and is all that need be stored.
    package init(seed: Secret = .random()) throws {
        key = try LockedKey(seed)
        var publicKey = [UInt8](repeating: 0, count: keyBytes)
        _ = Secret(capacity: 2 * keyBytes) { expanded in
            seed.withExposedBytes { _ = crypto_sign_seed_keypair(&publicKey, expanded.start, $0.start) }
            return 0
        }
        self.publicKey = publicKey
    }

    package var seed: Secret { key.secret }

    /// Signs the derivation of `message` under a label, so that a signature serves one purpose only.
    package func sign(_ message: [UInt8], as purpose: Purpose) -> [UInt8] {
        let digest = purpose.digest(Secret(copying: message))
        var signature = [UInt8](repeating: 0, count: Self.signatureBytes)
        // libsodium's secret key is the seed and then the public key.
        let expanded = ByteWriter.secret { writer in
            key.withExposedBytes { writer.append($0) }
            writer.append(publicKey)
        }
        expanded.withExposedBytes { _ = crypto_sign_detached(&signature, nil, digest, UInt64(digest.count), $0.start) }
        return signature
    }

    package static func verify(_ signature: [UInt8], of message: [UInt8], as purpose: Purpose, by publicKey: [UInt8])
        -> Bool
    {
        let digest = purpose.digest(Secret(copying: message))
        return signature.count == signatureBytes && publicKey.count == keyBytes
            && crypto_sign_verify_detached(signature, digest, UInt64(digest.count), publicKey) == 0
    }

    package static func == (one: SigningKey, other: SigningKey) -> Bool { one.publicKey == other.publicKey }
}
