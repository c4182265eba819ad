import MortiseBase

/// Several addresses in one cell, as managers and people join them.
enum AddressList {
    enum Convention {
        /// The cell may be a list, or may be a command with an address in it.
        case unknown
        /// Bitwarden joins whatever its addresses are with commas.
        case commas
        /// A browser exports one address, whose query may hold others.
        case browser
    }

    /// The addresses in `cell`. A single address is returned unchanged.
    static func split(_ cell: Secret, by convention: Convention = .unknown) -> [Secret] {
        cell.withExposedBytes { text in
            guard text.contains(where: { $0 == .comma || $0 == UInt8(ascii: ";") || $0.isWhitespace }) else {
                return [cell]
            }
            let lines = text.split(maxSplits: Limits.fieldsPerRecord, whereSeparator: \.isLineBreak)
            let addresses = lines.flatMap { split(line: Bytes(rebasing: $0).trimmed, by: convention) }
            let isAlone = addresses.isEmpty || addresses.count == 1 && addresses[0].count == text.trimmed.count
            return isAlone ? [cell] : addresses.prefix(Limits.fieldsPerRecord + 1).map { Secret(copying: $0) }
        }
    }

    private static func split(line: Bytes, by convention: Convention) -> [Bytes] {
        var pieces: [Bytes] = []
        var start = 0
        var offset = line.afterScheme ?? 0
        var isInPath = false
        var isInQuery = false
        while offset < line.count, pieces.count < Limits.fieldsPerRecord {
            let gap = line[offset...].prefix { $0.isAny(of: ",; \t") }
            guard !gap.isEmpty else {
                isInPath = isInPath || line[offset].isAny(of: "/?#")
                isInQuery = isInQuery || line[offset].isAny(of: "?#")
                offset += 1
                continue
            }
            let scheme = line.part(gap.endIndex...).afterScheme
            let hasSpace = gap.contains(where: \.isWhitespace)
            let hasMark = !gap.allSatisfy(\.isWhitespace)
            // A path may hold a comma, so there only a scheme or a space shows that another address starts.
            let isBreak =
                convention == .commas
                ? gap.contains(.comma) && (scheme != nil || !isInPath)
                : scheme != nil
                    ? hasSpace || !(isInQuery && convention == .browser) : hasMark && (hasSpace || !isInPath)
            offset = gap.endIndex
            guard isBreak else { continue }
            pieces.append(line.part(start..<gap.startIndex))
            start = offset
            offset += scheme ?? 0
            isInPath = false
            isInQuery = false
        }
        pieces = (pieces + [line.part(start...)]).filter { !$0.isEmpty }
        // Cutting up `curl -u me https://example.org` would make a web login of a command.
        return convention == .commas || pieces.allSatisfy(isAddress) ? pieces : [line].filter { !$0.isEmpty }
    }

    private static func isAddress(_ text: Bytes) -> Bool {
        guard !text.contains(where: \.isWhitespace) else { return false }
        let host = text.prefix { !$0.isAny(of: "/?#") }
        return text.afterScheme != nil
            || (host.contains(UInt8(ascii: ".")) || host.starts(with: "localhost".utf8))
                && !host.contains(UInt8(ascii: "@"))
    }
}
