import MortiseBase

/// The row that names the columns, and the delimiter that it uses.
struct Header {
    static let delimiters = Array(",;\t|".utf8)

    let delimiter: UInt8
    let offset: Int
    let line: Int
    let cells: [RowReader.Cell]
    let keys: [Secret]
    let roles: [Role: Int]

    /// Finds the header, below any lines of title. Each line is parsed alone, so a stray quote in a title does no harm.
    static func find(in text: Bytes, notes: inout [String]) throws -> Header {
        let text = Bytes(rebasing: text.prefix(Limits.importTitle.bytes))
        var lines = starts(ofLinesIn: text)
        var delimiters = delimiters
        if let declared = declaration(in: text).delimiter {
            delimiters = [declared]
            lines.removeFirst()
        }
        var best: Header?
        for (offset, line) in lines {
            for delimiter in delimiters {
                guard let header = Header(text, delimiter: delimiter, offset: offset, line: line), header.isPlausible
                else { continue }
                // A title or a record can look like a header. A later line must be wider, as no record is.
                guard let earlier = best else {
                    best = header
                    continue
                }
                guard header.roles.count > earlier.roles.count, header.width > earlier.width else { continue }
                // A candidate that has rows below it is the header and not a title, whatever follows.
                let hasRows = lines.contains {
                    earlier.line < $0.line && $0.line < line
                        && Header(text, delimiter: earlier.delimiter, offset: $0.offset, line: 0)?.width ?? 0
                            >= earlier.width
                }
                if !hasRows { best = header }
            }
        }
        guard let best else {
            throw MortiseError(
                line: lines.first?.line ?? 1, "is not a header that names the columns, and none follows",
                "Start the file with a line such as title,username,password,url,notes. "
                    + "`mortise help import` lists the formats.")
        }
        let above = lines.filter { $0.line < best.line }
            .map { (line: $0.line, width: Header(text, delimiter: best.delimiter, offset: $0.offset, line: 0)?.width) }
            .filter { $0.width != 0 }
        if let row = above.first(where: { $0.width ?? 0 >= max(3, best.width) }) {
            throw MortiseError(
                line: row.line, "looks like a record, but is above the header in line \(best.line)",
                "Move the header to the top, or remove that line.")
        }
        if !above.isEmpty {
            notes.append(
                "Skipped \(above.count.counting("line")) of text above the header, which is line \(best.line).")
        }
        return best
    }

    /// Throws for a row that would parse, but wrongly: one with another delimiter, or a second header in another order.
    func checkFit(of row: [RowReader.Cell], line: Int) throws {
        if row.count == 1, width > 2, !row[0].isQuoted,
            Self.delimiters.contains(where: { other in row[0].raw.count { $0 == other } == cells.count - 1 })
        {
            throw MortiseError(line: line, "has another delimiter than the header", "Use the same one throughout.")
        }
        guard row.contains(where: { $0.raw.suffix(8).lazy.map(\.lowercased).elementsEqual("password".utf8) }) else {
            return
        }
        let named = Role.assign(to: row.map { Role.key(of: $0.raw) })
        guard named.count >= 3, named[.password] != roles[.password] || named[.username] != roles[.username] else {
            return
        }
        throw MortiseError(
            line: line, "is another header, with its columns in another order", "Import each part by itself.")
    }

    /// Throws for `a, b, c`, where each space may be padding or part of a password, and a wrong guess would go unseen.
    func checkPadding(of row: [RowReader.Cell], line: Int) throws {
        func isPadded(_ cells: [RowReader.Cell]) -> Bool {
            let filled = cells.dropFirst().filter { !$0.isBlank && !$0.isQuoted }
            return !filled.isEmpty && filled.allSatisfy { $0.raw.first == .space }
        }
        guard isPadded(cells), isPadded(row) else { return }
        throw MortiseError(
            line: line,
            "has a space after each delimiter, as the header does, which may or may not belong to the values",
            "Remove the spaces that do not belong. If they all do, remove only those in the header.")
    }

    /// The delimiter that Excel's `sep=;` names in the first line, and where the rest starts.
    static func declaration(in text: Bytes) -> (delimiter: UInt8?, offset: Int, line: Int) {
        let text = Bytes(rebasing: text.prefix(Limits.importTitle.bytes))
        let lines = starts(ofLinesIn: text)
        guard let first = lines.first, let delimiter = declaredDelimiter(text.part(first.offset...)) else {
            return (nil, 0, 1)
        }
        let rest = lines.dropFirst().first ?? (text.count, first.line + 1)
        return (delimiter, rest.offset, rest.line)
    }

    private init?(_ text: Bytes, delimiter: UInt8, offset: Int, line: Int) {
        var reader = RowReader(text, delimiter: delimiter, from: offset, line: line)
        guard (try? reader.advance()) == true else { return nil }
        self.delimiter = delimiter
        self.offset = offset
        self.line = line
        cells = reader.cells
        keys = cells.map { Role.key(of: $0.raw) }
        // A line with an address is probably a record, so a value like "secret-password" must not make it the header.
        roles = Role.assign(to: keys, takingLongerHeaders: !cells.contains { $0.raw.looksLikeAddress })
    }

    private var width: Int { cells.count { !$0.isBlank } }

    private var isPlausible: Bool { roles.count >= 2 && roles.keys.contains { $0 != .title && $0 != .folder } }

    private static func starts(ofLinesIn text: Bytes) -> [(offset: Int, line: Int)] {
        var starts: [(offset: Int, line: Int)] = []
        var offset = 0
        var line = 1
        while offset < text.count, starts.count < Limits.importTitle.lines {
            let end = text.indices[offset...].first(where: text.endsLine).map { $0 + 1 } ?? text.count
            if !text[offset..<end].allSatisfy(\.isWhitespace) { starts.append((offset, line)) }
            offset = end
            line += 1
        }
        return starts
    }

    private static func declaredDelimiter(_ text: Bytes) -> UInt8? {
        let line = text.drop { $0 == .quote }.prefix { !$0.isLineBreak }
        guard line.prefix(4).lazy.map(\.lowercased).elementsEqual("sep=".utf8) else { return nil }
        return line.dropFirst(4).first.flatMap { $0 < 0x80 && $0 != .quote ? $0 : nil }
    }
}
