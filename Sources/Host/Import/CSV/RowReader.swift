import MortiseBase

/// Splits delimited text into rows and cells as RFC 4180 describes, and rejects ambiguous input.
struct RowReader {
    struct Cell {
        /// Without the quotes around it, but with those inside it still doubled.
        let raw: Bytes
        let isQuoted: Bool
        /// Whether a backslash starts an escape. If so, `raw` never ends in an unescaped backslash.
        var usesBackslashes = false

        var isBlank: Bool { isQuoted ? raw.isEmpty : raw.allSatisfy(\.isWhitespace) }

        /// The cell's value, unescaped. With `unifyingLineBreaks`, each CRLF or CR in it becomes LF.
        func value(unifyingLineBreaks: Bool = false) -> Secret {
            guard isQuoted || usesBackslashes else { return Secret(copying: raw) }
            return Secret(capacity: raw.count) { value in
                var offset = 0
                var count = 0
                while offset < raw.count {
                    let byte = raw[offset]
                    if usesBackslashes, byte == .backslash {
                        value[count] = raw[offset + 1]
                        count += 1
                        offset += 2
                        continue
                    }
                    let isUnified = unifyingLineBreaks && byte == .carriageReturn
                    value[count] = isUnified ? .lineFeed : byte
                    count += 1
                    offset += byte == .quote && isQuoted || isUnified && !raw.endsLine(at: offset) ? 2 : 1
                }
                return count
            }
        }
    }

    private static let quotingAdvice =
        "Put the whole value in quotes, and write each quote inside it twice: \"a \"\"b\"\" c\"."

    private let text: Bytes
    private let delimiter: UInt8
    private(set) var offset: Int
    private var nextLine: Int
    /// Whether the first row ended with a CR alone. Only then may the others.
    private var endsRowsWithCR: Bool?

    /// Whether a quote or a backslash in a value has a backslash before it, as KeePass writes them.
    var usesBackslashes = false

    /// The row that was read last, and the lines that it starts and ends on.
    private(set) var cells: [Cell] = []
    private(set) var line = 0
    private(set) var lastLine = 0

    init(_ text: Bytes, delimiter: UInt8, from offset: Int, line: Int) {
        self.text = text
        self.delimiter = delimiter
        self.offset = offset
        nextLine = line
    }

    /// Reads the next row. False at the end.
    mutating func advance() throws -> Bool {
        guard offset < text.count else { return false }
        line = nextLine
        cells.removeAll(keepingCapacity: true)
        while cells.count < Limits.importColumns {
            cells.append(peek == .quote ? try quotedCell() : try plainCell())
            guard peek == delimiter else {
                lastLine = nextLine
                try endRow()
                return true
            }
            offset += 1
        }
        throw MortiseError(
            line: line, "has more than \(Limits.importColumns) cells", "Check that it is the right file.")
    }

    private var peek: UInt8? { offset < text.count ? text[offset] : nil }

    private mutating func plainCell() throws -> Cell {
        let start = offset
        while let byte = peek, byte != delimiter, !byte.isLineBreak {
            offset += 1
            if usesBackslashes, byte == .backslash { try skipEscaped() }
        }
        return Cell(raw: text.part(start..<offset), isQuoted: false, usesBackslashes: usesBackslashes)
    }

    private mutating func skipEscaped() throws {
        guard peek == .backslash || peek == .quote else {
            throw MortiseError(line: nextLine, "has a backslash that escapes nothing", "Write it twice.")
        }
        offset += 1
    }

    private mutating func quotedCell() throws -> Cell {
        let start = offset + 1
        let firstLine = nextLine
        offset = start
        while let byte = peek {
            if byte.isLineBreak, text.endsLine(at: offset) { nextLine += 1 }
            offset += 1
            if usesBackslashes, byte == .backslash { try skipEscaped() }
            guard byte == .quote else { continue }
            if peek == .quote, !usesBackslashes {
                offset += 1
                continue
            }
            let cell = Cell(raw: text.part(start..<offset - 1), isQuoted: true, usesBackslashes: usesBackslashes)
            while peek == .space { offset += 1 }
            guard let next = peek, next != delimiter, !next.isLineBreak else { return cell }
            let cause =
                nextLine == firstLine
                ? "has text after the closing quote of cell \(cells.count + 1)"
                : "opens a quote in cell \(cells.count + 1) that is still open in the middle of line \(nextLine)"
            throw MortiseError(line: firstLine, cause, Self.quotingAdvice)
        }
        throw MortiseError(
            line: firstLine, "opens a quote in cell \(cells.count + 1) that is never closed",
            "If the file was cut short, export it again. Otherwise: " + Self.quotingAdvice)
    }

    private mutating func endRow() throws {
        guard offset < text.count else { return }
        nextLine += 1
        // Converting CRLF a second time leaves two CRs.
        let ending = text[offset...].prefix(3)
        if let feed = ending.firstIndex(where: { $0 != .carriageReturn }), text[feed] == .lineFeed {
            offset = feed + 1
            endsRowsWithCR = endsRowsWithCR ?? false
            return
        }
        offset += 1
        endsRowsWithCR = endsRowsWithCR ?? true
        guard endsRowsWithCR == true || offset == text.count else {
            throw MortiseError(
                line: nextLine - 1, "has a carriage return that may end the row or belong to a value",
                "Put that value in quotes, or save the file with one kind of line ending.")
        }
    }
}
