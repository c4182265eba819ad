import MortiseBase

/// A view into the file, which lies in wiped memory. Only names are ever made into a `String`.
typealias Bytes = UnsafeRawBufferPointer

extension Bytes {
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

    /// The number of the line that `offset` is in.
    func line(at offset: Int) -> Int { 1 + (0..<offset).count(where: endsLine) }

    /// The offset just after an address's `scheme://`, or nil if it has no scheme.
    var afterScheme: Int? {
        let scheme = prefix(64).prefix { $0.isLetterOrDigit || $0.isAny(of: "+-.") }.count
        return scheme > 0 && self[scheme...].starts(with: "://".utf8) ? scheme + 3 : nil
    }

    /// Whether it reads like an email address or a URL, which no header does.
    var looksLikeAddress: Bool { dropFirst().contains(UInt8(ascii: "@")) || trimmed.afterScheme != nil }

    /// Whether every line break is CRLF, or every one CR.
    ///
    /// An editor or a transfer that converts line endings also converts those inside quotes, so these are changed back.
    /// A file with mixed endings was not converted, and its values are left as they are.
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
