/// An enrolment's shares of the account key, one for each split that it is part of.
struct Wrapper {
    /// By the name of the split.
    var shares: [String: Secret] = [:]

    /// Seals the shares to a public key. That needs no secret, so the factor need not be present.
    func sealed(to publicKey: [UInt8], for enrollment: Enrollment, in generation: Generation) throws -> [UInt8] {
        let plaintext = ByteWriter.secret { writer in
            writer.secret(Self.context(of: enrollment, in: generation))
            writer.list(shares.sorted { $0.key < $1.key }) { writer, entry in
                writer.text(entry.key)
                writer.secret(entry.value)
            }
        }
        return try KeyPair.seal(plaintext, to: publicKey)
    }

    /// Opens an enrolment's wrapper. Nil if the pair is not the enrolled one, which is how a secret is checked.
    static func open(
        _ enrollment: Enrollment, _ box: KeyPath<Enrollment, [UInt8]> = \.wrapper, with pair: KeyPair,
        in generation: Generation
    ) throws -> Wrapper? {
        guard let plaintext = pair.open(enrollment[keyPath: box]) else { return nil }
        return try ByteReader.decode(plaintext) { reader in
            // A sealed box has no associated data, so the context travels inside it.
            guard try reader.secret().matches(context(of: enrollment, in: generation)) else {
                throw MortiseError(
                    .damaged, "A wrapper belongs to another vault or key.", remedy: .recover, cause: .headerDamaged)
            }
            let shares = try reader.list { (try $0.text(), try $0.secret()) }
            return Wrapper(shares: Dictionary(shares) { first, _ in first })
        }
    }

    private static func context(of enrollment: Enrollment, in generation: Generation) -> Secret {
        generation.context(.wrapper, object: enrollment.identity).encoded(algorithm: KeyPair.algorithm)
    }
}
