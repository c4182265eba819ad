import MortiseCore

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

    /// The otpauth:// URI for an authenticator app.
    func uri(for account: Name) -> Secret {
        ByteWriter.secret { writer in
            writer.append("otpauth://totp/Mortise:")
            writer.append(Secret(copying: account.bytes).percentEncoded)
            writer.append("?secret=")
            writer.append(text)
            writer.append("&issuer=Mortise&algorithm=SHA1&digits=6&period=\(Self.stepSeconds)")
        }
    }

    /// The latest time step, within one step of `time`, that has this code.
    func step(of code: Secret, at time: Duration) throws -> Int64? {
        let codes = try OneTimeCode(text)
        let now = time.components.seconds / Self.stepSeconds
        return try (now - 1...now + 1).filter { try codes.code(at: .seconds($0 * Self.stepSeconds)).matches(code) }.last
    }
}
