import Glibc
import MortiseBase

/// Turns a file into UTF-8, however it was saved.
enum Encoding {
    private static let advice = "Export it again, or save it as UTF-8."
    private static let utf8Mark: [UInt8] = [0xef, 0xbb, 0xbf]
    /// UTF-32LE's mark starts with UTF-16LE's, so it comes first.
    private static let marks: [(bytes: [UInt8], encoding: String)] = [
        ([0xff, 0xfe, 0, 0], "UTF-32LE"), ([0, 0, 0xfe, 0xff], "UTF-32BE"), ([0xff, 0xfe], "UTF-16LE"),
        ([0xfe, 0xff], "UTF-16BE"),
    ]

    static func decode(_ file: Secret, notes: inout [String]) throws -> Secret {
        let text = try file.withExposedBytes { bytes in
            if let encoding = wideEncoding(of: bytes) { return try convert(bytes, from: encoding) }
            let (firstInvalid, hasValid) = survey(bytes)
            guard let firstInvalid else { return file }
            // Either reading of such a file would spoil some password in it.
            guard !hasValid else {
                throw MortiseError(
                    line: bytes.line(at: firstInvalid), "is not UTF-8, though other parts of the file are", advice)
            }
            notes.append(
                "Line \(bytes.line(at: firstInvalid)) is not UTF-8, so the file was read as Windows-1252. "
                    + "Check a record that has letters beyond ASCII.")
            return try convert(bytes, from: "WINDOWS-1252")
        }
        return text.withExposedBytes { bytes in
            var rest = bytes[...]
            while rest.starts(with: utf8Mark) { rest = rest.dropFirst(utf8Mark.count) }
            // DOS's end-of-file mark, on a line of its own.
            if rest.last == 0x1a, rest.dropLast().last?.isLineBreak == true { rest = rest.dropLast() }
            return rest.count == bytes.count ? text : Secret(copying: rest)
        }
    }

    /// Whether it starts with far more control characters than any text has.
    static func isBinary(_ bytes: Bytes) -> Bool {
        let start = bytes.prefix(1024)
        return wideEncoding(of: bytes) == nil && 16 * start.count { $0 < .space && !$0.isWhitespace } > start.count
    }

    private static func wideEncoding(of bytes: Bytes) -> String? {
        if let mark = marks.first(where: { bytes.starts(with: $0.bytes) }) { return mark.encoding }
        // Without a mark, UTF-16 shows in the headers' ASCII, where every other byte is zero.
        let zeros = bytes.indices.prefix(256).filter { bytes[$0] == 0 }
        let even = zeros.count { $0.isMultiple(of: 2) }
        guard zeros.count > min(bytes.count, 256) / 8 else { return nil }
        return 8 * even < zeros.count ? "UTF-16LE" : 8 * even > 7 * zeros.count ? "UTF-16BE" : nil
    }

    /// Where the bytes first fail to be UTF-8, and whether any beyond ASCII are.
    private static func survey(_ bytes: Bytes) -> (firstInvalid: Int?, hasValid: Bool) {
        var (firstInvalid, hasValid, offset): (Int?, Bool, Int) = (nil, false, 0)
        while let start = bytes[offset...].firstIndex(where: { $0 >= 0x80 }) {
            offset = bytes[start...].firstIndex { $0 < 0x80 } ?? bytes.count
            var isValid = true
            bytes.part(start..<offset).forEachScalar { scalar, _ in isValid = isValid && scalar != nil }
            if isValid { hasValid = true } else { firstInvalid = firstInvalid ?? start }
        }
        return (firstInvalid, hasValid || bytes.starts(with: utf8Mark))
    }

    private static func convert(_ bytes: Bytes, from encoding: String) throws -> Secret {
        guard let converter = iconv_open("UTF-8", encoding), Int(bitPattern: converter) != -1 else {
            throw MortiseError(unimportable: "The file is \(encoding), which this machine cannot convert.", advice)
        }
        defer { iconv_close(converter) }
        var input = UnsafeMutableRawPointer(mutating: bytes.baseAddress)?.assumingMemoryBound(to: CChar.self)
        var inputLeft = bytes.count
        var isWhole = false
        // What is beyond ASCII takes at most three bytes.
        let capacity = bytes.count + (encoding.hasPrefix("UTF") ? bytes.count / 2 : 2 * bytes.count { $0 >= 0x80 })
        let text = Secret(capacity: capacity) { buffer in
            var (output, outputLeft) = (buffer.baseAddress?.assumingMemoryBound(to: CChar.self), capacity)
            isWhole = iconv(converter, &input, &inputLeft, &output, &outputLeft) != -1
            return capacity - outputLeft
        }
        guard isWhole else {
            let cause = encoding.hasPrefix("UTF") ? "is not valid \(encoding)" : "is neither UTF-8 nor Windows-1252"
            throw MortiseError(line: text.withExposedBytes { $0.line(at: $0.count) }, cause, advice)
        }
        return text
    }
}
