/// What only a holder of the account key may read or write: the keys under it, and the policy that shares follow.
///
/// The header has a policy too, for use while locked. Whoever has the device key could alter that one, so shares
/// are only ever split by this one.
package struct Keyring: Sendable {
    private static let layout: Structure.Layout = (title: "vault's keyring", version: 2)

    package var policy: Policy
    /// Nil in a personal vault.
    package var managedSecrets: ManagedSecrets?
    /// What the named keys of an app that uses the engine alone are derived from. It is made with the vault, so that no
    /// older copy of the header can lack a key.
    var keyRoot: Secret?
    /// The recovery key's enrolment, where there are spare ways. With it, a vault that they restore keeps that key.
    var recovery: NewEnrollment?
    /// Set if it was read from format 1, which lists the recipients in the keyring itself.
    private(set) var format1Recipients: Recipients?
    private var unknown = Structure()

    package static let damaged = MortiseError(
        .damaged, "The vault's keyring is damaged.", remedy: .recover, cause: .headerDamaged)

    package init(policy: Policy) { self.policy = policy }

    package func sealed(under keys: VaultKeys) -> [UInt8] {
        var fields = unknown
        fields.add("index key") { $0.secret(keys.index.secret) }
        fields.add("provider key") { $0.secret(keys.provider.key.secret) }
        fields.add("policy") { $0.text(policy.json) }
        fields.add("allegiance", ifPresent: managedSecrets) { $1.write(to: &$0) }
        fields.add("key root", ifPresent: keyRoot) { $0.secret($1) }
        fields.add("recovery", ifPresent: recovery) { writer, recovery in
            recovery.enrollment.writeIdentity(to: &writer)
            writer.bytes(recovery.publicKey)
        }
        return keys.account.seal(fields.encoded(as: Self.layout), in: keys.generation.context(.keyring))
    }

    package static func open(_ sealed: [UInt8], with account: AccountKey, in generation: Generation) throws -> (
        keyring: Keyring, keys: VaultKeys
    ) {
        guard let plaintext = account.open(sealed, in: generation.context(.keyring)) else { throw damaged }
        let (keyring, index, provider) =
            try Structure.isFormat1(plaintext) ? decodeFormat1(plaintext) : decode(plaintext)
        return (keyring, try VaultKeys(generation, account: account, index: index, provider: provider))
    }

    private static func decode(_ plaintext: Secret) throws -> (Keyring, IndexKey, ProviderKey) {
        var fields = try Structure(layout, decoding: plaintext)
        let index = try fields.take("index key") { try IndexKey($0.secret()) }
        let provider = try fields.take("provider key") { try ProviderKey($0.secret()) }
        var keyring = Keyring(policy: try fields.take("policy") { try Policy(stored: $0.bytes()) })
        keyring.managedSecrets = try fields.takeIfPresent("allegiance", ManagedSecrets.init(from:))
        keyring.keyRoot = try fields.takeIfPresent("key root") { try $0.secret() }
        keyring.recovery = try fields.takeIfPresent("recovery") {
            NewEnrollment(enrollment: try Enrollment(identityFrom: &$0), publicKey: try $0.bytes())
        }
        keyring.unknown = try fields.unknownFields()
        return (keyring, index, provider)
    }

    private static func decodeFormat1(_ plaintext: Secret) throws -> (Keyring, IndexKey, ProviderKey) {
        try ByteReader.decode(plaintext) { reader in
            let index = try IndexKey(reader.secret())
            var keyring = Keyring(policy: try Policy(stored: reader.bytes()))
            keyring.format1Recipients = try Recipients(format1From: &reader)
            let provider = try ProviderKey(reader.secret())
            keyring.managedSecrets = try reader.optional(ManagedSecrets.init(from:))
            return (keyring, index, provider)
        }
    }
}

extension Header {
    /// Opens the keyring and the recipients. Throws unless they vouch for the policy, and for every live enrolment.
    package func openKeyring(with account: AccountKey) throws -> (
        keyring: Keyring, recipients: Recipients, keys: VaultKeys
    ) {
        let (opened, keys) = try Keyring.open(keyring, with: account, in: generation)
        let listed = try opened.format1Recipients ?? Recipients(sealed: recipients, beside: keyring, under: keys)
        guard opened.policy == asApplied.policy, opened.managedSecrets?.vouches(for: self) ?? (membership == nil),
            enrollments.allSatisfy({ !$0.isLive || listed.publicKey(of: $0) != nil })
        else { throw Keyring.damaged }
        return (opened, listed, keys)
    }

    /// Seals the keyring, and the recipients in `known` that are live enrolments. The header then has format 2.
    package mutating func seal(_ opened: Keyring, recipients known: Recipients, under keys: VaultKeys) throws {
        keyring = opened.sealed(under: keys)
        try seal(known, under: keys)
        // The keyring's copy has just been written with every key, and the two should read alike.
        $policy = AsStored(wrappedValue: policy)
        format = .two
    }

    /// Seals just the recipients, which the anchor does not cover.
    mutating func seal(_ known: Recipients, under keys: VaultKeys) throws {
        recipients = try known.describing(enrollments.filter(\.isLive)).sealed(beside: keyring, under: keys)
    }

    /// The same header in format 2, with the recipients' labels up to date. No wrapper changes, so no factor is needed.
    func resealed(under keys: VaultKeys) throws -> Header {
        let (keyring, recipients, _) = try openKeyring(with: keys.account)
        var header = self
        try header.seal(keyring, recipients: recipients, under: keys)
        return header
    }
}
