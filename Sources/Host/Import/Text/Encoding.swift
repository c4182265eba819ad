import Glibc
import MortiseBase

/// Turns a file into UTF-8. Nothing is guessed: a wrong guess would spoil passwords, and nobody would see it.
enum Encoding {
    private static let advice = "Save it as UTF-8, or name its encoding, as in `--encoding WINDOWS-1252`."
    private static let utf8Mark: [UInt8] = [0xef, 0xbb, 0xbf]
    /// UTF-32LE's mark starts with UTF-16LE's, so it comes first.
    private static let marks: [(bytes: [UInt8], encoding: String)] = [
        (utf8Mark, "UTF-8"), ([0xff, 0xfe, 0, 0], "UTF-32LE"), ([0, 0, 0xfe, 0xff], "UTF-32BE"),
        ([0xff, 0xfe], "UTF-16LE"), ([0xfe, 0xff], "UTF-16BE"),
    ]

    /// Decodes by the byte order mark if there is one, or else as `named`. With neither, the file must be UTF-8.
    static func decode(_ file: Secret, from named: String?) throws -> Secret {
        let text = try file.withExposedBytes { bytes in
            let encoding = marks.first { bytes.starts(with: $0.bytes) }?.encoding ?? named ?? "UTF-8"
            return encoding == "UTF-8" ? file : try convert(bytes, from: encoding)
        }
        return try text.withExposedBytes { bytes in
            if let offset = firstInvalidOffset(in: bytes) {
                throw MortiseError(
                    line: bytes.line(at: offset), "is not UTF-8, so the file is not text or needs another --encoding",
                    advice)
            }
            var rest = bytes[...]
            while rest.starts(with: utf8Mark) { rest = rest.dropFirst(utf8Mark.count) }
            // DOS's end-of-file mark, on a line of its own.
            if rest.last == 0x1a, rest.dropLast().last?.isLineBreak == true { rest = rest.dropLast() }
            return rest.count == bytes.count ? text : Secret(copying: rest)
        }
    }

    /// The offset of the first bytes that are not UTF-8 text, if any.
    private static func firstInvalidOffset(in bytes: Bytes) -> Int? {
        // ASCII in UTF-16 is valid UTF-8 too, but has a zero on one side of its first line break.
        let firstLine = bytes.prefix { !$0.isLineBreak }
        if bytes.prefix(firstLine.count + 2).contains(0) { return 0 }
        var offset = 0
        while let start = bytes[offset...].firstIndex(where: { $0 >= 0x80 }) {
            offset = bytes[start...].firstIndex { $0 < 0x80 } ?? bytes.count
            var isValid = true
            bytes.part(start..<offset).forEachScalar { scalar, _ in isValid = isValid && scalar != nil }
            if !isValid { return start }
        }
        return nil
    }

    private static func convert(_ bytes: Bytes, from encoding: String) throws -> Secret {
        // To iconv, an empty name means the locale's, and what follows a slash can mean "drop what is not valid".
        guard !encoding.isEmpty, encoding.utf8.allSatisfy({ $0.isLetterOrDigit || $0.isAny(of: "-_.:") }),
            let converter = iconv_open("UTF-8", encoding), Int(bitPattern: converter) != -1
        else {
            throw MortiseError(
                unimportable: "This machine knows no encoding \(encoding.quoted).",
                "`iconv --list` prints the names that --encoding takes.")
        }
        defer { iconv_close(converter) }
        var input = UnsafeMutableRawPointer(mutating: bytes.baseAddress)?.assumingMemoryBound(to: CChar.self)
        var inputLeft = bytes.count
        // One byte of a code page, or two bytes of UTF-16, can become three bytes of UTF-8.
        let capacity = encoding.hasPrefix("UTF-") ? 3 * bytes.count / 2 : 3 * bytes.count
        var isWhole = false
        let text = Secret(capacity: capacity) { buffer in
            var output = buffer.baseAddress?.assumingMemoryBound(to: CChar.self)
            var outputLeft = capacity
            // The second call flushes a last letter that iconv held back in case an accent followed.
            isWhole =
                iconv(converter, &input, &inputLeft, &output, &outputLeft) != -1
                && iconv(converter, nil, nil, &output, &outputLeft) != -1
            return capacity - outputLeft
        }
        guard isWhole else {
            throw MortiseError(
                line: text.withExposedBytes { $0.line(at: $0.count) }, "is not valid \(encoding)", advice)
        }
        return text
    }
}
