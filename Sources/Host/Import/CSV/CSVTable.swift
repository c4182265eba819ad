import MortiseBase

/// Reads a CSV file that has a header, and skips the rows that are not records.
enum CSVTable {
    /// Returns the name of the format.
    static func read(_ text: Bytes, notes: inout [String], _ visit: (Entry) throws -> Void) throws -> String {
        let header = try Header.find(in: text, notes: &notes)
        let columns = Columns(header, in: text)
        var reader = RowReader(text, delimiter: header.delimiter, from: header.offset, line: header.line)
        reader.usesBackslashes = try columns.dialect == .keePass && KeePass.usesEscapes(text, below: header)
        _ = try reader.advance()
        var isFirst = true
        var repeatedHeaders = 0
        var firstUnified: Int?
        var linesWithoutLogin: [Int] = []
        while try reader.advance() {
            let cells = reader.cells
            let line = reader.line
            if cells.allSatisfy(\.isBlank) { continue }
            if cells.elementsEqual(header.cells, by: { $0.raw.elementsEqual($1.raw) }) {
                repeatedHeaders += 1
                continue
            }
            if cells.count == 1, !cells[0].isQuoted, cells[0].raw.trimmed.equals("```") {
                guard text.part(reader.offset...).allSatisfy(\.isWhitespace) else {
                    throw MortiseError(
                        line: line, "is a Markdown fence, and more follows", "Remove all that is not the export.")
                }
                notes.append("Skipped the Markdown fence in line \(line).")
                break
            }
            try header.checkFit(of: cells, line: line)
            if isFirst { try header.checkPadding(of: cells, line: line) }
            isFirst = false
            if columns.unifiesLineBreaks, firstUnified == nil,
                cells.contains(where: { $0.isQuoted && $0.raw.contains(.carriageReturn) })
            {
                firstUnified = line
            }
            if !columns.hasLogin(cells) { linesWithoutLogin.append(line) }
            try visit(columns.entry(of: cells, line: line))
        }
        if let first = linesWithoutLogin.first {
            notes.append(
                "Kept \(linesWithoutLogin.count.counting("row")) with no username, password, notes or one-time "
                    + "code, first in line \(first). Check that this is no heading or total.")
        }
        if repeatedHeaders > 0 { notes.append("Skipped \(repeatedHeaders.counting("repeat")) of the header.") }
        if let firstUnified {
            notes.append("Line breaks inside values, first in line \(firstUnified), are stored as LF.")
        }
        if header.roles[.password] == nil, columns.dialect != .zoho {
            notes.append("No column was taken for the password. If there is one, name it password.")
        }
        if columns.dialect == .bitwarden {
            notes.append("Bitwarden leaves its match rules out of CSV. If you have set any, import its JSON instead.")
        }
        return columns.dialect.rawValue
    }
}
