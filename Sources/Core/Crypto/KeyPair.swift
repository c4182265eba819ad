import CMortiseSodium

/// The X25519 key pair that is derived from an enrolment's secret. Its shares are sealed to the public key.
package struct KeyPair: Sendable {
    package static let algorithm = "X25519-XSalsa20-Poly1305"
    private static let overhead = 48

    package let publicKey: [UInt8]
    private let privateKey: Secret

    package init(seed: Secret) {
        precondition(seed.count == keyBytes, "A seed comes from the derivation")
        var publicKey = [UInt8](repeating: 0, count: keyBytes)
        privateKey = Secret(capacity: keyBytes) { privateKey in
            seed.withExposedBytes { _ = crypto_box_seed_keypair(&publicKey, privateKey.start, $0.start) }
            return keyBytes
        }
        self.publicKey = publicKey
    }

    /// Makes a libsodium sealed box, which needs no secret of the recipient's.
    package static func seal(_ plaintext: Secret, to publicKey: [UInt8]) throws -> [UInt8] {
        var box = [UInt8](repeating: 0, count: plaintext.count + overhead)
        guard publicKey.count == keyBytes,
            plaintext.withExposedBytes({ crypto_box_seal(&box, $0.start, UInt64($0.count), publicKey) }) == 0
        else { throw ByteReader.malformed }
        return box
    }

    package func open(_ box: [UInt8]) -> Secret? {
        guard box.count >= Self.overhead else { return nil }
        var status: Int32 = -1
        let plaintext = Secret(capacity: box.count - Self.overhead) { plaintext in
            status = privateKey.withExposedBytes {
                crypto_box_seal_open(plaintext.start, box, UInt64(box.count), publicKey, $0.start)
            }
            return plaintext.count
        }
        return status == 0 ? plaintext : nil
    }
}
