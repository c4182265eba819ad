import MortiseCore

/// All the keys of an authority.
///
/// At first each is derived from its one secret. Once one is replaced, the database holds them, sealed under the secret.
struct Keys: Sendable {
    static let secretBytes = 32

    /// Grows with each change to the stored keys. It is 0 while none are stored.
    private(set) var version: Int64 = 0
    /// Oldest first, and never empty. Only the last is given to new devices.
    private(set) var signers: [SigningKeySet]
    /// Says which secret a database is under. It is the signing key that the secret alone gives.
    let fingerprint: [UInt8]
    private let root: Secret
    private let store: SharedKey
    private var tags: Secret

    init(secret: Secret) throws {
        let first = try SigningKeySet(
            number: 1, signingSeed: Purpose.authoritySigningKey.derive(secret),
            sealingSeed: Purpose.authoritySealingKey.derive(secret))
        signers = [first]
        fingerprint = first.key.bytes
        root = secret
        store = try SharedKey(Purpose.authorityStoreKey.derive(secret))
        tags = Purpose.authorityTagKey.derive(secret)
    }

    var newest: SigningKeySet { signers[signers.count - 1] }

    func signer(for key: AuthorityKey) -> SigningKeySet? { signers.last { $0.key == key } }

    // MARK: Replacing keys

    /// The key follows from the secret and the key before it, so an authority restored from an older backup makes it again.
    mutating func addSigner() throws {
        guard signers.count < Limits.Server.signingKeys else {
            throw MortiseError(
                .refused, "An authority has up to \(Limits.Server.signingKeys) signing keys.",
                advice: "Make a new authority.")
        }
        let previous = Secret(copying: newest.key.bytes)
        signers.append(
            try SigningKeySet(
                number: newest.number + 1, signingSeed: Purpose.authoritySigningKey.derive(root, previous),
                sealingSeed: Purpose.authoritySealingKey.derive(root, previous)))
    }

    mutating func retireOlderSigners() { for index in signers.indices.dropLast() { signers[index].isRetired = true } }

    /// The same signers and tag key, with a new key for all that is sealed.
    func under(secret: Secret) throws -> Keys {
        var keys = try Keys(secret: secret)
        keys.version = version
        keys.signers = signers
        keys.tags = tags
        return keys
    }

    var stored: [UInt8] {
        let plaintext = ByteWriter.secret { writer in
            writer.secret(tags)
            writer.list(signers) { $1.write(to: &$0) }
        }
        return store.seal(plaintext, for: .storedAuthorityKeys, at: [])
    }

    mutating func load(_ stored: [UInt8], version: Int64) throws {
        guard version != 0 else { return }
        guard let plaintext = store.open(stored, for: .storedAuthorityKeys, at: []) else {
            throw MortiseError(
                .damaged, "The authority's keys do not open with its secret.",
                advice: "After `secret rotate`, copy the new secret to every server. Otherwise restore a backup.")
        }
        var reader = ByteReader(plaintext)
        self.version = version
        tags = try reader.secret()
        signers = try reader.list(SigningKeySet.init(from:))
    }

    // MARK: Using them

    /// The same plaintext under the store key of `other`. Nil if it does not open.
    func reseal(_ sealed: [UInt8], as purpose: Purpose, at place: [[UInt8]], under other: Keys) -> [UInt8]? {
        store.open(sealed, for: purpose, at: place).map { other.store.seal($0, for: purpose, at: place) }
    }

    /// The ciphertext is bound to this purpose, account and place, so it cannot be moved within the database.
    func seal(_ plaintext: Secret, as purpose: Purpose, of account: Name, at place: [UInt8]...) -> [UInt8] {
        store.seal(plaintext, for: purpose, at: [account.bytes] + place)
    }

    func open(_ sealed: [UInt8], as purpose: Purpose, of account: Name, at place: [UInt8]...) throws -> Secret {
        guard let plaintext = store.open(sealed, for: purpose, at: [account.bytes] + place) else {
            throw MortiseError(
                .damaged,
                "The authority's data of \(account.ownName.text.quoted) is damaged: a \(purpose.rawValue) is unreadable.",
                advice: "Its administrator must store that again, or restore the authority from a backup.")
        }
        return plaintext
    }

    /// A keyed digest, by which something can be looked up without being stored.
    func tag(_ purpose: Purpose, _ parts: [UInt8]...) -> [UInt8] {
        secret(purpose, parts).withExposedBytes { Array($0) }
    }

    /// A secret that only this authority can derive.
    func secret(_ purpose: Purpose, _ parts: [[UInt8]]) -> Secret {
        purpose.derive(tags, ByteWriter.secret { $0.list(parts) { $0.bytes($1) } })
    }

    /// The tag that pins an account to one identity at one provider.
    func subjectTag(of account: Name, issuer: String, subject: String) -> [UInt8] {
        tag(.subjectTag, account.bytes, Array(issuer.utf8), Array(subject.utf8))
    }

    /// The input to Argon2id for a password. It is keyed, so that the database alone allows no offline guessing.
    func peppered(_ password: Secret, of account: Name) -> Secret {
        Purpose.passwordPepper.derive(tags, Secret(copying: account.bytes), password)
    }
}

extension Int64 {
    /// The number in big-endian bytes, for a ciphertext's context.
    var bytes: [UInt8] { withUnsafeBytes(of: bigEndian) { Array($0) } }
}
