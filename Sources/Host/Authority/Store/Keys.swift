import MortiseCore

/// All the keys of an authority. Each is derived from its one secret, under its own label.
struct Keys: Sendable {
    static let secretBytes = 32

    let signing: SigningKey
    /// Decrypts sign-in requests.
    let sealing: KeyPair
    private let store: SharedKey
    private let tags: Secret

    init(secret: Secret) throws {
        signing = try SigningKey(seed: Purpose.authoritySigningKey.derive(secret))
        sealing = KeyPair(seed: Purpose.authoritySealingKey.derive(secret))
        store = try SharedKey(Purpose.authorityStoreKey.derive(secret))
        tags = Purpose.authorityTagKey.derive(secret)
    }

    var pinned: AuthorityKey { AuthorityKey(of: signing) }

    /// The ciphertext is bound to this purpose, account and place, so it cannot be moved within the database.
    func seal(_ plaintext: Secret, as purpose: Purpose, of account: Name, at place: [UInt8]...) -> [UInt8] {
        store.seal(plaintext, for: purpose, at: [account.bytes] + place)
    }

    func open(_ sealed: [UInt8], as purpose: Purpose, of account: Name, at place: [UInt8]...) throws -> Secret {
        guard let plaintext = store.open(sealed, for: purpose, at: [account.bytes] + place) else {
            throw MortiseError(
                .damaged,
                "The authority's data of \(account.text.quoted) is damaged: a \(purpose.rawValue) is unreadable.",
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
