/// What only a holder of the account key may read or write: whom shares are sealed to, and under which policy.
///
/// The header has a policy too, for use while locked. Whoever has the device key could alter that one, so shares
/// are only ever dealt by this one.
struct Keyring: Sendable {
    struct Recipient: Sendable {
        let kind: Kind
        let identity: [UInt8]
        let publicKey: [UInt8]

        init(_ enrollment: Enrollment, publicKey: [UInt8]) {
            (kind, identity, self.publicKey) = (enrollment.kind, enrollment.identity, publicKey)
        }

        init(from reader: inout ByteReader) throws {
            (kind, identity, publicKey) = (Kind(try reader.text()), try reader.bytes(), try reader.bytes())
        }
    }

    var policy: Policy
    var recipients: [Recipient]
    /// Nil in a personal vault.
    var allegiance: Allegiance?

    static let damaged = MortiseError(.damaged, "The vault's keyring is damaged.", remedy: .recover)

    /// Throws unless it vouches for the header's policy, and for every enrolment that is live there.
    func check(_ header: Header) throws {
        let identities = Set(recipients.map(\.identity))
        guard policy == header.asDealt.policy, allegiance?.vouches(for: header) ?? (header.membership == nil),
            header.enrollments.allSatisfy({ !$0.isLive || identities.contains($0.identity) })
        else { throw Self.damaged }
    }

    func sealed(under keys: VaultKeys) -> [UInt8] {
        let plaintext = ByteWriter.secret { writer in
            writer.secret(keys.index.secret)
            writer.text(policy.json)
            writer.list(recipients) { writer, recipient in
                writer.text(recipient.kind.description)
                writer.bytes(recipient.identity)
                writer.bytes(recipient.publicKey)
            }
            writer.secret(keys.provider.key.secret)
            writer.optional(allegiance) { $1.write(to: &$0) }
        }
        return keys.account.seal(plaintext, in: keys.generation.context(.keyring))
    }

    static func open(_ sealed: [UInt8], with account: AccountKey, in generation: Generation) throws -> (
        keyring: Keyring, keys: VaultKeys
    ) {
        guard let plaintext = account.open(sealed, in: generation.context(.keyring)) else { throw damaged }
        return try ByteReader.decode(plaintext) { reader in
            let index = try IndexKey(reader.secret())
            var keyring = Keyring(
                policy: try Policy(stored: reader.bytes()), recipients: try reader.list(Recipient.init))
            let provider = try ProviderKey(reader.secret())
            keyring.allegiance = try reader.optional(Allegiance.init(from:))
            return (keyring, try VaultKeys(generation, account: account, index: index, provider: provider))
        }
    }
}
