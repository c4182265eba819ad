import CMortiseCrypto

/// A generator of time-based one-time codes (TOTP), as in RFC 6238.
public struct OneTimeCode: Sendable {
    /// 80 bits, the shortest key that sites give out. Anything shorter is a code or a word that was stored by mistake.
    private static let leastKeyBytes = 10
    private static let settings = ["secret", "algorithm", "digits", "period", "encoder"]

    private var key = Secret(copying: [])
    // Safe to share, since it points to a constant in libcrypto.
    private nonisolated(unsafe) var digest = EVP_sha1()
    private var digits = 6
    /// How many seconds each code lasts. A new one starts at each multiple of this since 1970.
    public private(set) var period: Int64 = 30

    /// Reads an `otpauth://totp/` address or a bare base32 key. Throws `badInput`, without quoting the text, if it is neither.
    ///
    /// `field` is the name of the field that held the text. Many passwords are valid base32 and would give codes that
    /// never work, so a bare key is refused from a field such as `password` or `username`.
    public init(_ text: Secret, from field: String = "totp") throws {
        try text.savedText.withExposedBytes { bytes in
            let text = bytes.drop { $0 <= 0x20 }
            guard text.contains(UInt8(ascii: ":")) else {
                guard !Self.isForSomethingElse(field) else {
                    throw Self.refusal("\(field.quoted) is not a field for its key, and holds no otpauth:// address")
                }
                return key = try Self.unescaped(text).withExposedBytes { text in
                    guard !Self.hasWords(text) else { throw Self.refusal("it has words beside the key") }
                    return try Self.base32(text)
                }
            }
            guard text.starts(with: "otpauth://totp".utf8, by: { $0 | 0x20 == $1 }) else {
                throw Self.refusal("it is an address, but not of the kind otpauth://totp")
            }
            try takeSettings(of: text)
        }
        guard key.count > 0 else { throw Self.refusal("it has no key") }
        guard key.count >= Self.leastKeyBytes else {
            throw Self.refusal("it is too short for a key, which has 16 characters or more")
        }
    }

    /// The code, in ASCII digits, at `time` since 1970.
    public func code(at time: Duration) throws -> Secret {
        let counter = ByteWriter.bytes { $0.i64(max(0, time.components.seconds) / period) }
        let mac = Secret(capacity: Int(EVP_MAX_MD_SIZE)) { mac in
            var length: UInt32 = 0
            let result = key.withExposedBytes {
                HMAC(digest, $0.start, Int32(key.count), counter, counter.count, mac.start, &length)
            }
            return result == nil ? 0 : Int(length)
        }
        return try mac.withExposedBytes { mac in
            guard let last = mac.last else { throw MortiseError(.failed, "libcrypto could not compute the code.") }
            let word = mac.loadUnaligned(fromByteOffset: Int(last & 0x0f), as: UInt32.self)
            var number = UInt32(bigEndian: word) & 0x7fff_ffff
            return Secret(capacity: digits) { code in
                for index in code.indices.reversed() {
                    code[index] = UInt8(ascii: "0") + UInt8(number % 10)
                    number /= 10
                }
                return digits
            }
        }
    }

    /// Whether the text has words beside the key, like `key KEY`. Sites split a key into regular groups, all in one case.
    private static func hasWords(_ text: UnsafeRawBufferPointer) -> Bool {
        let groups = text.split { $0 <= 0x20 || $0 >= 0x80 || "-=".utf8.contains($0) }
        let lengths = groups.map(\.count)
        guard let longest = lengths.max(), lengths.count > 1 else { return false }
        let isRegular = lengths.dropLast().allSatisfy { $0 == longest } || lengths.allSatisfy { $0.isMultiple(of: 4) }
        let hasWholeKeyAndMore = longest >= leastKeyBytes * 8 / 5 && lengths.contains { $0 < longest }
        let hasBothCases = text.contains { 0x41...0x5a ~= $0 } && text.contains { 0x61...0x7a ~= $0 }
        return !isRegular || hasWholeKeyAndMore || hasBothCases
    }

    /// A missed setting would give wrong codes, so settings are looked for after every possible separator.
    private mutating func takeSettings(of address: Slice<UnsafeRawBufferPointer>) throws {
        // Sites leave ? and # unescaped in a name, and a page's source has &amp; or &#38; between settings.
        let parameters = address.drop { $0 != UInt8(ascii: "?") }.split(whereSeparator: "?&#;".utf8.contains)
        var seen: [String: Secret] = [:]
        for parameter in parameters {
            let name = parameter.prefix { $0 != UInt8(ascii: "=") }
            let setting = Self.word(name)
            guard Self.settings.contains(setting), name.count < parameter.count else {
                guard !Self.hidesSetting(parameter) else { throw Self.refusal("its settings are not separated by &") }
                continue
            }
            let value = Self.unescaped(parameter.dropFirst(name.count + 1))
            guard seen.updateValue(value, forKey: setting)?.matches(value) != false else {
                throw Self.refusal("it has more than one \(setting)")
            }
            try take(value, as: setting)
        }
    }

    /// Whether an unknown parameter contains a known one, as when an & was lost or escaped as \u0026.
    private static func hidesSetting(_ parameter: Slice<UnsafeRawBufferPointer>) -> Bool {
        parameter.indices.contains { start in
            settings.contains { parameter[start...].starts(with: "\($0)=".utf8) { $0 | 0x20 == $1 } }
        }
    }

    private mutating func take(_ value: Secret, as name: String) throws {
        var word: String { value.withExposedBytes(Self.word) }
        switch name {
        case "secret":
            key = try value.withExposedBytes(Self.base32)
        case "algorithm":
            let digests = ["sha1": EVP_sha1, "sha256": EVP_sha256, "sha512": EVP_sha512]
            guard let named = digests[word.filter { $0 != "-" }] else {
                throw Self.refusal("its algorithm is not SHA1, SHA256 or SHA512")
            }
            digest = named()
        case "digits":
            guard let count = Int(word), 6...10 ~= count else { throw Self.refusal("its digits are not 6 to 10") }
            digits = count
        case "period":
            guard let seconds = Int64(word), seconds > 0 else {
                throw Self.refusal("its period is no number of seconds")
            }
            period = seconds
        case "encoder":
            // Steam's codes are letters. Digits in their place would look right, and never work.
            guard word.isEmpty else { throw Self.refusal("it asks for codes of a kind that is not standard") }
        default: break
        }
    }

    private static func isForSomethingElse(_ field: String) -> Bool {
        ["username", "url", "notes"].contains(field)
            || ["password", "previous-password"].contains(where: field.hasPrefix)
    }

    /// Ignores case, padding, and the spaces and dashes with which sites group a key.
    private static func base32(_ text: some Collection<UInt8>) throws -> Secret {
        try ByteWriter.secret { key in
            var pending: UInt32 = 0
            var bits = 0
            var hasEnded = false
            for byte in text {
                let value: UInt8
                switch Unicode.Scalar(byte) {
                case "A"..."Z", "a"..."z": value = byte & 0x1f - 1
                case "2"..."7": value = byte - UInt8(ascii: "2") + 26
                // The last two are the bytes of a non-breaking space, as copied from a web page.
                case " ", "\t", "-", "\u{c2}", "\u{a0}": continue
                case "=", "\r", "\n":
                    hasEnded = true
                    continue
                default: throw refusal("its key is not base32, which has the letters and the digits 2 to 7")
                }
                // In `key=KEY`, or with a label on a line of its own, the word would become part of the key.
                guard !hasEnded else { throw refusal("it has more than the key, before an = or a line break") }
                pending = pending << 5 | UInt32(value)
                bits += 5
                guard bits >= 8 else { continue }
                bits -= 8
                key.u8(UInt8(truncatingIfNeeded: pending >> bits))
            }
        }
    }

    private static func unescaped(_ text: Slice<UnsafeRawBufferPointer>) -> Secret {
        ByteWriter.secret { writer in
            var rest = text
            while let byte = rest.popFirst() {
                let digits = rest.prefix(2).compactMap { Character(Unicode.Scalar($0)).hexDigitValue }
                guard byte == UInt8(ascii: "%"), digits.count == 2 else {
                    writer.u8(byte == UInt8(ascii: "+") ? UInt8(ascii: " ") : byte)
                    continue
                }
                writer.u8(UInt8(digits[0] << 4 | digits[1]))
                rest = rest.dropFirst(2)
            }
        }
    }

    /// A setting's name or value, in lower case. Not for the secret.
    private static func word(_ bytes: some Collection<UInt8>) -> String {
        String(decoding: bytes.filter { $0 > 0x20 }, as: UTF8.self).lowercased()
    }

    private static func refusal(_ cause: String) -> MortiseError {
        MortiseError(.badInput, "The field gives no one-time code: \(cause).", remedy: .storeCodeKey)
    }
}
