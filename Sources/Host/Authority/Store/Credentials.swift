import CSodium
import MortiseCore

/// Passwords, hashed with Argon2id.
enum PasswordHash {
    private static let (memoryBytes, passes) = (64 << 20, UInt64(3))

    static func make(_ password: Secret) throws -> String {
        var hash = [CChar](repeating: 0, count: Int(crypto_pwhash_STRBYTES))
        let status = withCharacters(of: password) {
            crypto_pwhash_str_alg(&hash, $0, $1, passes, memoryBytes, crypto_pwhash_ALG_ARGON2ID13)
        }
        guard status == 0 else {
            throw MortiseError(.unavailable, "The authority has no memory to hash a password.", advice: "Try again.")
        }
        return String(decoding: hash.prefix { $0 != 0 }.map { UInt8(bitPattern: $0) }, as: UTF8.self)
    }

    /// Where there is no hash it takes just as long, so that the time tells nobody which accounts exist.
    static func verify(_ password: Secret, against hash: String) throws -> Bool {
        guard !hash.isEmpty else { return try make(password).isEmpty }
        return withCharacters(of: password) { crypto_pwhash_str_verify(hash, $0, $1) } == 0
    }

    private static func withCharacters(of secret: Secret, _ body: (UnsafePointer<CChar>, UInt64) -> Int32) -> Int32 {
        secret.withExposedBytes {
            body(UnsafeRawPointer($0.start).assumingMemoryBound(to: CChar.self), UInt64($0.count))
        }
    }
}

/// The key of an account's one-time codes, in base32.
struct CodeKey {
    private static let stepSeconds: Int64 = 30

    let text: Secret

    init(text: Secret) { self.text = text }

    /// 160 random bits.
    init() {
        let alphabet = Array("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".utf8)
        text = ByteWriter.secret { writer in
            Secret.random(count: 32).withExposedBytes { for byte in $0 { writer.u8(alphabet[Int(byte % 32)]) } }
        }
    }

    /// What an authenticator app reads.
    func uri(for account: Name) -> Secret {
        ByteWriter.secret { writer in
            writer.append("otpauth://totp/Mortise:")
            writer.append(Secret(copying: account.bytes).percentEncoded)
            writer.append("?secret=")
            writer.append(text)
            writer.append("&issuer=Mortise&algorithm=SHA1&digits=6&period=\(Self.stepSeconds)")
        }
    }

    /// The latest time step, at most one from now, whose code this is.
    func step(of code: Secret, at time: Duration) throws -> Int64? {
        let (codes, now) = (try OneTimeCode(text), time.components.seconds / Self.stepSeconds)
        return try (now - 1...now + 1).filter { try codes.code(at: .seconds($0 * Self.stepSeconds)).matches(code) }.last
    }
}

extension Secret {
    /// Fit for any part of a URL or a form.
    var percentEncoded: Secret {
        ByteWriter.secret { writer in
            withExposedBytes { bytes in
                for byte in bytes {
                    switch Unicode.Scalar(byte) {
                    case "A"..."Z", "a"..."z", "0"..."9", "-", ".", "_", "~": writer.u8(byte)
                    default: writer.append("%" + [byte].hex.uppercased())
                    }
                }
            }
        }
    }
}
