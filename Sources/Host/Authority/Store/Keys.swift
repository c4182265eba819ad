import MortiseCore

/// Every key of an authority. Each comes from its one secret, under a label.
struct Keys: Sendable {
    static let secretBytes = 32

    let signing: SigningKey
    /// Opens sign-ins.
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

    /// The result opens only for this purpose, account and place, wherever it is moved to in the database.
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

    /// What pins an account to one identity at one provider.
    func subjectTag(of account: Name, issuer: String, subject: String) -> [UInt8] {
        tag(.subjectTag, account.bytes, Array(issuer.utf8), Array(subject.utf8))
    }

    /// What Argon2id is given for a password, so that the database alone lets nobody guess at one.
    func peppered(_ password: Secret, of account: Name) -> Secret {
        Purpose.passwordPepper.derive(tags, Secret(copying: account.bytes), password)
    }
}

extension Int64 {
    /// The number as a part of a place.
    var bytes: [UInt8] { withUnsafeBytes(of: bigEndian) { Array($0) } }
}
