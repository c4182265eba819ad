import MortiseCore

/// One of the keys that devices may have pinned, with the key to which those devices seal their sign-ins.
struct SigningKeySet: Sendable {
    /// Counts from 1.
    let number: Int
    let signing: SigningKey
    let sealing: KeyPair
    /// A retired key renews nothing, but still signs revocations.
    var isRetired = false
    private let sealingSeed: Secret

    init(number: Int, signingSeed: Secret, sealingSeed: Secret) throws {
        self.number = number
        signing = try SigningKey(seed: signingSeed)
        sealing = KeyPair(seed: sealingSeed)
        self.sealingSeed = sealingSeed
    }

    init(from reader: inout ByteReader) throws {
        try self.init(number: reader.u32(), signingSeed: reader.secret(), sealingSeed: reader.secret())
        isRetired = try reader.flag()
    }

    var key: AuthorityKey { AuthorityKey(of: signing) }

    func write(to writer: inout ByteWriter) {
        writer.u32(number)
        for seed in [signing.seed, sealingSeed] { writer.secret(seed) }
        writer.flag(isRetired)
    }
}

extension Keys {
    /// The body with which a check-in under `signer` hands over to each newer key in use. Empty if there is none.
    func handovers(from signer: SigningKeySet) -> [UInt8] {
        guard signer.number < newest.number else { return [] }
        let newer = signers.filter { $0.number > signer.number && !$0.isRetired }
        return ByteWriter.bytes { $0.list(newer) { KeyHandover(from: signer.signing, to: $1.key).write(to: &$0) } }
    }
}
