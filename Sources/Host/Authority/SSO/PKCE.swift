import CMortiseSodium
import MortiseCore

/// The proof key of RFC 7636, which some providers demand in the device flow too.
enum PKCE {
    static func newVerifier() -> Secret { base64URL(.random(count: keyBytes)) }

    /// The challenge for the method S256.
    static func challenge(for verifier: Secret) -> Secret {
        let digest = Secret(capacity: Int(crypto_hash_sha256_BYTES)) { digest in
            verifier.withExposedBytes { _ = crypto_hash_sha256(digest.start, $0.start, UInt64($0.count)) }
            return Int(crypto_hash_sha256_BYTES)
        }
        return base64URL(digest)
    }

    private static func base64URL(_ secret: Secret) -> Secret {
        let variant = sodium_base64_VARIANT_URLSAFE_NO_PADDING
        let size = sodium_base64_encoded_len(secret.count, variant)
        return Secret(capacity: size) { text in
            let start = UnsafeMutableRawPointer(text.start).assumingMemoryBound(to: CChar.self)
            secret.withExposedBytes { _ = sodium_bin2base64(start, size, $0.start, $0.count, variant) }
            return size - 1
        }
    }
}
