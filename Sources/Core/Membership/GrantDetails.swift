/// What a grant adds at level 2 of the protocol.
package struct GrantDetails: Equatable, Sendable {
    /// Which of the account's passwords a device should have. Each `user passwd` gives the account a new version.
    package struct Password: Equatable, Sendable {
        package let version: Int64
        /// The version with which the device enrolled.
        package let enrolledVersion: Int64
        /// The public key to which a vault that has this version seals its escrow. It is sealed under the data key, so
        /// that a grant for another device cannot stand in for this one's.
        let sealedEscrowKey: [UInt8]
    }

    /// Whether the authority lacks changes that the device has seen. Only the answer to a check-in can say so.
    package let hasLostChanges: Bool
    /// Nil for a device that signs in by single sign-on.
    package let password: Password?
    /// Whether the authority has a newer signing key, which the answer to a check-in hands over to.
    package let hasNewerKey: Bool

    package init(hasLostChanges: Bool, password: Password?, hasNewerKey: Bool = false) {
        self.hasLostChanges = hasLostChanges
        self.password = password
        self.hasNewerKey = hasNewerKey
    }

    init(from reader: inout ByteReader) throws {
        hasLostChanges = try reader.flag()
        password = try reader.optional {
            Password(version: try $0.i64(), enrolledVersion: try $0.i64(), sealedEscrowKey: try $0.bytes())
        }
        hasNewerKey = try reader.flag()
    }

    package func write(to writer: inout ByteWriter) {
        writer.flag(hasLostChanges)
        writer.optional(password) { writer, password in
            writer.i64(password.version)
            writer.i64(password.enrolledVersion)
            writer.bytes(password.sealedEscrowKey)
        }
        writer.flag(hasNewerKey)
    }
}

extension GrantDetails.Password {
    package init(version: Int64, enrolledVersion: Int64, escrowSeed: Secret, dataKey: SharedKey) {
        let publicKey = Secret(copying: KeyPair(seed: escrowSeed).publicKey)
        self.init(
            version: version, enrolledVersion: enrolledVersion,
            sealedEscrowKey: dataKey.seal(publicKey, for: .escrowKey, at: Self.place(of: version)))
    }

    /// Nil unless the authority sent it to the holder of this data key.
    package func escrowKey(openedWith dataKey: SharedKey) -> [UInt8]? {
        dataKey.open(sealedEscrowKey, for: .escrowKey, at: Self.place(of: version))?.withExposedBytes { Array($0) }
    }

    private static func place(of version: Int64) -> [[UInt8]] { [ByteWriter.bytes { $0.i64(version) }] }
}
