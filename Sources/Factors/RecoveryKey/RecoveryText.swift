import CMortiseSodium
import MortiseEngine

/// A recovery key as people see it: the key and a checksum in Crockford's base 32, in groups of four.
enum RecoveryText {
    static let keyBytes = 32
    private static let checksumBytes = 3
    private static let symbols = (keyBytes + checksumBytes) * 8 / 5
    private static let alphabet = Array("0123456789ABCDEFGHJKMNPQRSTVWXYZ".utf8)
    /// Maps the letters that the alphabet leaves out to the symbols that they resemble.
    private static let lookAlikes = Dictionary(uniqueKeysWithValues: zip("OIL|U".utf8, "0111V".utf8))

    static func encode(_ key: Secret) -> Secret {
        regroup(withChecksum(key), from: 8, to: 5).withExposedBytes { values in
            Secret(capacity: symbols + symbols / 4 - 1) { text in
                text.initializeMemory(as: UInt8.self, repeating: UInt8(ascii: "-"))
                for (index, value) in values.enumerated() { text[index + index / 4] = alphabet[Int(value)] }
                return text.count
            }
        }
    }

    static func decode(_ text: Secret) throws(FactorError) -> Secret {
        let values = try values(in: text)
        guard values.count == symbols else {
            throw typo("A recovery key has \(symbols) letters and digits, and this has \(values.count).")
        }
        let bits = regroup(values, from: 5, to: 8)
        let key = bits.withExposedBytes { Secret(copying: $0.prefix(keyBytes)) }
        guard withChecksum(key).matches(bits) else {
            throw typo("The recovery key has a typing mistake: its checksum does not match.")
        }
        return key
    }

    /// Repacks values of `width` bits into values of `newWidth` bits, most significant bit first.
    private static func regroup(_ pieces: Secret, from width: Int, to newWidth: Int) -> Secret {
        Secret(capacity: pieces.count * width / newWidth) { result in
            pieces.withExposedBytes { pieces in
                for position in 0..<pieces.count * width {
                    let shift = width - 1 - position % width
                    let bit: UInt8 = (pieces[position / width] >> shift) & 1
                    result[position / newWidth] = result[position / newWidth] << 1 | bit
                }
            }
            return result.count
        }
    }

    /// The value of each symbol, passing over spaces and dashes of every sort.
    private static func values(in text: Secret) throws(FactorError) -> Secret {
        try Secret(capacity: text.count) { values throws(FactorError) in
            try text.withExposedBytes { text throws(FactorError) in
                var bytes = text.makeIterator()
                var decoder = UTF8()
                var count = 0
                while case .scalarValue(let scalar) = decoder.decode(&bytes) {
                    let properties = scalar.properties
                    if properties.isWhitespace || properties.isDash || properties.isDefaultIgnorableCodePoint {
                        continue
                    }
                    guard let value = value(of: scalar) else {
                        throw typo("A recovery key has only letters, digits and dashes.")
                    }
                    values[count] = value
                    count += 1
                }
                return count
            }
        }
    }

    private static func value(of scalar: Unicode.Scalar) -> UInt8? {
        guard scalar.isASCII else { return nil }
        let upper = UInt8(scalar.value) - ("a"..."z" ~= scalar ? 32 : 0)
        return alphabet.firstIndex(of: lookAlikes[upper] ?? upper).map { UInt8($0) }
    }

    /// The key, then the start of its BLAKE2b-256 digest.
    private static func withChecksum(_ key: Secret) -> Secret {
        Secret(capacity: keyBytes + 32) { buffer in
            key.withExposedBytes { buffer.copyMemory(from: $0) }
            if let start = buffer.baseAddress?.assumingMemoryBound(to: UInt8.self), sodium_init() >= 0 {
                crypto_generichash(start + keyBytes, 32, start, UInt64(keyBytes), nil, 0)
            }
            return keyBytes + checksumBytes
        }
    }

    private static func typo(_ message: String) -> FactorError {
        FactorError(.badInput, message, advice: "Compare it with your copy. Case, spaces and dashes do not matter.")
    }
}
