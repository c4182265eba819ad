import MortiseBase

/// A view into the file, which lies in wiped memory. Only names are ever made into a `String`.
typealias Bytes = UnsafeRawBufferPointer

extension UInt8 {
    static let tab: UInt8 = 9
    static let lineFeed: UInt8 = 10
    static let carriageReturn: UInt8 = 13
    static let space: UInt8 = 32
    static let quote: UInt8 = 34
    static let comma: UInt8 = 44
    static let backslash: UInt8 = 92

    var isLineBreak: Bool { self == .lineFeed || self == .carriageReturn }

    var isWhitespace: Bool { self == .space || self == .tab || isLineBreak }

    var isLetterOrDigit: Bool { 0x61...0x7a ~= lowercased || 0x30...0x39 ~= self }

    var lowercased: UInt8 { 0x41...0x5a ~= self ? self | 0x20 : self }

    func isAny(of characters: StaticString) -> Bool { characters.withUTF8Buffer { $0.contains(self) } }
}

extension Bytes {
    func part(_ range: some RangeExpression<Int>) -> Bytes { Bytes(rebasing: self[range]) }

    func equals(_ text: String) -> Bool { count == text.utf8.count && elementsEqual(text.utf8) }

    func offset(of text: String) -> Int? {
        indices.first { self[$0] == text.utf8.first && self[$0...].starts(with: text.utf8) }
    }

    var trimmed: Bytes {
        guard let first = firstIndex(where: { !$0.isWhitespace }), let last = lastIndex(where: { !$0.isWhitespace })
        else { return part(..<0) }
        return part(first...last)
    }

    /// The text of a title, a folder or a field's name, without the spaces around it.
    var asName: String { String(decoding: trimmed, as: UTF8.self) }

    /// Whether a line ends with the byte at `offset`, be it with LF, CRLF or CR.
    func endsLine(at offset: Int) -> Bool {
        self[offset] == .lineFeed
            || self[offset] == .carriageReturn && (offset + 1 == count || self[offset + 1] != .lineFeed)
    }

    /// The number of the line that `offset` is in.
    func line(at offset: Int) -> Int { 1 + (0..<offset).count(where: endsLine) }

    /// Where an address goes on after its `scheme://`. Nil if it has none.
    var afterScheme: Int? {
        let scheme = prefix(64).prefix { $0.isLetterOrDigit || $0.isAny(of: "+-.") }.count
        return scheme > 0 && self[scheme...].starts(with: "://".utf8) ? scheme + 3 : nil
    }

    /// Whether it reads like an email address or a URL, which no header does.
    var looksLikeAddress: Bool { dropFirst().contains(UInt8(ascii: "@")) || trimmed.afterScheme != nil }

    /// Whether every line break is CRLF, or every one CR.
    ///
    /// An editor or a transfer that changes line endings changes those inside quotes too, so there they are changed
    /// back. A file with two kinds has been through no such thing, and its values keep what they have.
    var hasConvertedLineEndings: Bool {
        var returns = 0
        var feeds = 0
        var pairs = 0
        var previous = UInt8.space
        for byte in self {
            if byte == .carriageReturn { returns += 1 }
            if byte == .lineFeed { feeds += 1 }
            if byte == .lineFeed, previous == .carriageReturn { pairs += 1 }
            previous = byte
        }
        return returns > 0 && (feeds == 0 || pairs == feeds && pairs == returns)
    }

    /// The host of an address, with no user, password or port.
    var host: String? {
        let address = trimmed
        let authority = address[(address.afterScheme ?? 0)...].prefix { !$0.isAny(of: "/?#\\") }
        let place = authority[(authority.lastIndex(of: UInt8(ascii: "@")).map { $0 + 1 } ?? authority.startIndex)...]
        let bracket = place.first == UInt8(ascii: "[") ? place.firstIndex(of: UInt8(ascii: "]")) : nil
        let host = bracket.map { place[...$0] } ?? place.prefix { $0 != UInt8(ascii: ":") }
        return host.isEmpty ? nil : String(decoding: host, as: UTF8.self).lowercased()
    }
}
