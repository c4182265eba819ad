/// A copy of a named key that the recovery key opens with nothing else: no vault, and no device key.
package struct RecoverySeal: Equatable, Sendable {
    private static let layout: Structure.Layout = (title: "folder's sealed key", version: 1)

    /// The recovery enrolment's salt, which is new with each recovery key.
    package let salt: [UInt8]
    private let box: [UInt8]

    package var encoded: [UInt8] {
        var fields = Structure()
        fields.add("salt") { $0.bytes(salt) }
        fields.add("box") { $0.bytes(box) }
        return ByteWriter.bytes { fields.write(as: Self.layout, to: &$0) }
    }

    /// Asks for the recovery key, and returns the key that was sealed.
    package func open(with registry: Registry, asking: GuardedConversation) throws -> Secret {
        let factor = try registry.require(Policy().recovery)
        let secret: Secret
        do { secret = try factor.derive(state: [], asking: asking.speaking(for: factor.kind, to: .unlock)) } catch {
            throw MortiseError(error, from: factor.kind)
        }
        guard let plaintext = KeyPair(fromStrong: secret, salt: salt).open(box) else {
            throw MortiseError(
                .wrongSecret, "That recovery key does not open this folder.",
                remedy: .advice("Use the one that was current when the folder was last open."))
        }
        return try ByteReader.decode(plaintext) { reader in
            guard try reader.bytes() == Self.label else { throw ByteReader.malformed }
            return try reader.secret()
        }
    }

    /// A sealed box has no associated data, so its purpose travels inside it.
    private static var label: [UInt8] {
        ByteWriter.bytes { Purpose.recoverySeal.write(algorithm: KeyPair.algorithm, to: &$0) }
    }
}

extension RecoverySeal {
    package init(_ bytes: [UInt8]) throws {
        var fields = try Structure(Self.layout, decoding: Secret(copying: bytes))
        salt = try fields.take("salt") { try $0.bytes() }
        box = try fields.take("box") { try $0.bytes() }
        _ = try fields.unknownFields()
    }

    init(of key: Secret, for recovery: Enrollment, publicKey: [UInt8]) throws {
        let plaintext = ByteWriter.secret { writer in
            writer.bytes(Self.label)
            writer.secret(key)
        }
        salt = recovery.salt
        box = try KeyPair.seal(plaintext, to: publicKey)
    }
}

extension Header {
    /// Nil in a managed vault, whose recovery key never stands in for the device.
    package var personalRecovery: Enrollment? {
        membership == nil ? enrollments.first { $0.kind == policy.recovery } : nil
    }
}

extension UnlockedVault {
    /// Seals `key` to the recovery key, which need not be at hand. Nil in a managed vault.
    package func sealToRecoveryKey(_ key: Secret) throws -> RecoverySeal? {
        try contents.headers.withKeys(of: lease) { loaded, keys in
            guard let recovery = loaded.header.personalRecovery else { return nil }
            let recipients = try loaded.header.openKeyring(with: keys.account).recipients
            guard let publicKey = recipients.publicKey(of: recovery) else { throw Keyring.damaged }
            return try RecoverySeal(of: key, for: recovery, publicKey: publicKey)
        }
    }
}
