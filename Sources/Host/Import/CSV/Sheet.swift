import MortiseBase

/// Makes entries of the rows below a header.
struct Sheet {
    private let header: Header
    private let dialect: Dialect
    private let titleColumn: Int?
    private let folderColumn: Int?
    private let urlColumn: Int?
    private let customColumn: Int?
    private let loginColumns: [Int]
    /// Whether the titles are under "Site", which people fill with names or with addresses.
    private let titleMayBeAddress: Bool
    /// The other columns. Their order here is not the file's, which therefore makes no difference to a record.
    private let fields: [(name: String, column: Int)]
    private let unifiesLineBreaks: Bool

    /// Returns the name of the format.
    static func read(_ text: Bytes, notes: inout [String], _ visit: (Entry) throws -> Void) throws -> String {
        let header = try Header.find(in: text, notes: &notes)
        let sheet = Sheet(header, in: text)
        var reader = RowReader(text, delimiter: header.delimiter, from: header.offset, line: header.line)
        _ = try reader.advance()
        var (isFirst, repeatedHeaders) = (true, 0)
        var firstUnified: Int?
        var strays = (count: 0, first: 0)
        while try reader.advance() {
            let (cells, line) = (reader.cells, reader.line)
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
            if isFirst { try sheet.checkPadding(of: cells, line: line) }
            isFirst = false
            if sheet.unifiesLineBreaks, firstUnified == nil,
                cells.contains(where: { $0.isQuoted && $0.raw.contains(.carriageReturn) })
            {
                firstUnified = line
            }
            if !sheet.hasLogin(cells) { strays = (strays.count + 1, strays.count == 0 ? line : strays.first) }
            try visit(sheet.entry(of: cells, line: line))
        }
        if strays.count > 0 {
            notes.append(
                "Kept \(strays.count.counting("row")) with no username, password, notes or one-time code, first in "
                    + "line \(strays.first). Check that this is no heading or total.")
        }
        if repeatedHeaders > 0 { notes.append("Skipped \(repeatedHeaders.counting("repeat")) of the header.") }
        if let firstUnified {
            notes.append("Line breaks inside values, first in line \(firstUnified), are stored as LF.")
        }
        return sheet.dialect.rawValue
    }

    private init(_ header: Header, in text: Bytes) {
        (self.header, dialect) = (header, Dialect(header))
        var roles = header.roles
        if dialect == .lastPass, roles[.notes] == nil { roles[.notes] = header.keys.column("extra") }
        (titleColumn, folderColumn, urlColumn) = (roles[.title], roles[.folder], roles[.url])
        loginColumns = [Role.username, .password, .notes, .totp].compactMap { roles[$0] }
        customColumn = dialect == .bitwarden ? header.keys.column("fields") : nil
        titleMayBeAddress = urlColumn == nil && titleColumn != nil && titleColumn == header.keys.column("site")

        let usual = [Role.username, .password, .url, .notes, .totp].compactMap { role in
            roles[role].map { (name: role.rawValue, column: $0) }
        }
        let others = header.cells.indices.filter { !roles.values.contains($0) }.map { column in
            let name = header.cells[column].value().withExposedBytes { $0.asName }.lowercased()
            return (name: name.isEmpty ? "column \(column + 1)" : name, column: column)
        }
        fields = usual + others.sorted { $0 < $1 }
        unifiesLineBreaks = Self.hasConvertedLineEndings(text)
    }

    /// Whether every line break is CRLF, or every one CR.
    ///
    /// An editor or a transfer that changes line endings changes those inside quotes too, so there they are changed
    /// back. A file with two kinds has been through no such thing, and its values keep what they have.
    private static func hasConvertedLineEndings(_ text: Bytes) -> Bool {
        var (returns, feeds, pairs, previous) = (0, 0, 0, UInt8.space)
        for byte in text {
            if byte == .carriageReturn { returns += 1 }
            if byte == .lineFeed { (feeds, pairs) = (feeds + 1, pairs + (previous == .carriageReturn ? 1 : 0)) }
            previous = byte
        }
        return returns > 0 && (feeds == 0 || pairs == feeds && pairs == returns)
    }

    /// In `a, b, c` a space may be for looks or be part of a password, and a wrong guess would go unseen.
    private func checkPadding(of cells: [RowReader.Cell], line: Int) throws {
        func isPadded(_ cells: [RowReader.Cell]) -> Bool {
            let filled = cells.dropFirst().filter { !$0.isBlank && !$0.isQuoted }
            return !filled.isEmpty && filled.allSatisfy { $0.raw.first == .space }
        }
        guard isPadded(header.cells), isPadded(cells) else { return }
        throw MortiseError(
            line: line,
            "has a space after each delimiter, as the header does, which may or may not belong to the values",
            "Remove the spaces that do not belong. If they all do, remove only those in the header.")
    }

    private func hasLogin(_ cells: [RowReader.Cell]) -> Bool {
        loginColumns.contains { $0 < cells.count && !cells[$0].isBlank }
    }

    private func entry(of cells: [RowReader.Cell], line: Int) throws -> Entry {
        // Keeping the surplus would hide that a password was cut in two, and that the rest is in the wrong fields.
        guard cells.dropFirst(header.cells.count).allSatisfy(\.isBlank) else {
            throw MortiseError(
                line: line, "has \(cells.count) cells, but the header has only \(header.cells.count)",
                "Put quotes around a value that holds the delimiter, or add the missing column to the header.")
        }
        func value(_ column: Int?) -> Secret? {
            guard let column, column < cells.count, !cells[column].raw.isEmpty else { return nil }
            return cells[column].value(unifyingLineBreaks: unifiesLineBreaks)
        }
        var entry = Entry(line: line)
        entry.fields.reserveCapacity(min(fields.count, cells.count))
        var title = value(titleColumn)
        if titleMayBeAddress, let address = title, address.withExposedBytes({ $0.trimmed.afterScheme != nil }) {
            try entry.add("url", address)
            title = nil
        }
        for (name, column) in fields {
            guard let value = value(column) else { continue }
            if column == urlColumn {
                for address in dialect.addresses(in: value) { try entry.add(name, address) }
            } else {
                try entry.add(name, value)
            }
        }
        let path = value(folderColumn)?.withExposedBytes { $0.asName } ?? ""
        entry.name(folder: dialect.folder(path), title: title?.withExposedBytes { $0.asName } ?? "")
        if dialect.isBin(path) { entry.withholdAddresses(at: entry.fields.indices) }
        for (name, value) in value(customColumn)?.withExposedBytes(Dialect.customFields) ?? [] {
            try entry.add(name, value)
        }
        return entry
    }
}
