import MortiseBase

/// Maps the columns under a header to a record's fields, and turns each row into an entry.
struct Columns {
    /// Headers of columns that mark an entry as archived or deleted, with "true" or with a date.
    private static let archiveHeaders = ["archived", "archiveddate", "trashed", "deleted", "deleteddate"]

    let dialect: Dialect
    let unifiesLineBreaks: Bool
    private let width: Int
    private let roles: [Role: Int]
    private let loginColumns: [Int]
    private let emailColumn: Int?
    private let archiveColumns: [Int]
    /// Whether the titles are under "Site", which people fill with names or with addresses.
    private let titleMayBeAddress: Bool
    /// The field that each column becomes. They are sorted, so that the file's column order does not affect a record.
    private let fields: [(name: String, column: Int)]
    /// The field for cells past the last column, where the format has those.
    private let surplusField: String?
    private let surplusStart: Int
    private let isHTML: Bool

    init(_ header: Header, in text: Bytes) {
        let dialect = Dialect(header)
        var roles = header.roles
        if dialect == .lastPass, roles[.notes] == nil { roles[.notes] = header.keys.column("extra") }
        self.dialect = dialect
        self.roles = roles
        width = header.cells.count
        loginColumns =
            [Role.username, .password, .notes, .totp].compactMap { roles[$0] }
            + [header.keys.column("secretdata")].compactMap { $0 }
        emailColumn = Role.emailHeaders.lazy.compactMap(header.keys.column).first
        archiveColumns = Self.archiveHeaders.compactMap(header.keys.column)
        titleMayBeAddress = roles[.url] == nil && roles[.title] != nil && roles[.title] == header.keys.column("site")

        let usual = [Role.username, .password, .url, .notes, .totp].compactMap { role in
            roles[role].map { (name: role.rawValue, column: $0) }
        }
        let others = header.cells.indices.filter { !roles.values.contains($0) }.map { column in
            let name = header.cells[column].value().withExposedBytes { $0.asName }.lowercased()
            return (name: name.isEmpty ? "column \(column + 1)" : name, column: column)
        }
        // A spreadsheet pads the header with empty cells.
        let last = header.keys.lastIndex { $0.count > 0 }
        let hasSurplus = Dialect.formFieldHeaders.contains { header.keys.column($0) == last }
        surplusField = hasSurplus ? others.first { $0.column == last }?.name : nil
        fields = usual + others.sorted { $0 < $1 }.filter { !hasSurplus || $0.column <= last ?? 0 }
        surplusStart = hasSurplus ? (last ?? 0) + 1 : width
        unifiesLineBreaks = text.hasConvertedLineEndings
        isHTML = dialect == .lastPass && HTMLEntities.isEscaped(text)
    }

    func hasLogin(_ cells: [RowReader.Cell]) -> Bool {
        loginColumns.contains { $0 < cells.count && !cells[$0].isBlank }
    }

    func entry(of cells: [RowReader.Cell], line: Int) throws -> Entry {
        // Extra cells usually mean that a value was split at a delimiter, which puts the rest in the wrong fields.
        guard surplusField != nil || cells.dropFirst(width).allSatisfy(\.isBlank) else {
            throw MortiseError(
                line: line, "has \(cells.count) cells, but the header has only \(width)",
                "Put quotes around a value that holds the delimiter, or add the missing column to the header.")
        }
        var entry = Entry(line: line)
        entry.fields.reserveCapacity(min(fields.count, cells.count))
        var warnings: Set<ImportWarning> = []
        func exported(_ column: Int?) -> Secret? {
            guard let column, column < cells.count, !cells[column].raw.isEmpty else { return nil }
            return cells[column].value(unifyingLineBreaks: unifiesLineBreaks)
        }
        func value(_ column: Int?) -> Secret? {
            let value = exported(column)
            guard dialect == .lastPass, let decoded = value.flatMap(HTMLEntities.decode) else { return value }
            warnings.insert(isHTML ? .decodedEntities : .keptEntities)
            return isHTML ? decoded : value
        }

        var title = value(roles[.title])
        if titleMayBeAddress, let address = title, address.withExposedBytes({ $0.trimmed.afterScheme != nil }) {
            for address in dialect.addresses(in: address) { try entry.add("url", address) }
            title = nil
        }
        let urlColumn = roles[.url]
        for (name, column) in fields {
            guard let value = value(column) else { continue }
            if column == urlColumn {
                for address in dialect.addresses(in: value) { try entry.add(name, address) }
            } else {
                try entry.add(name, value)
            }
        }
        if let surplusField {
            for value in cells.indices.dropFirst(surplusStart).compactMap(value) { try entry.add(surplusField, value) }
        }
        // The password may really have contained text like "&amp;", so the undecoded form is kept too.
        if isHTML, let original = exported(roles[.password]), original.count != entry["password"]?.count {
            try entry.add("password as exported", original)
        }
        try entry.fallBack(toEmail: value(emailColumn))

        let path = value(roles[.folder])?.withExposedBytes { $0.asName } ?? ""
        entry.name(folder: dialect.folder(path), title: title?.withExposedBytes { $0.asName } ?? "")
        try dialect.finish(&entry)
        if isArchived(cells) || dialect == .keePassXC && KeePass.isBin(path) {
            entry.withholdAddresses(at: entry.fields.indices)
        }
        entry.warnings.formUnion(warnings)
        return entry
    }

    private func isArchived(_ cells: [RowReader.Cell]) -> Bool {
        archiveColumns.contains { column in
            guard column < cells.count else { return false }
            let mark = cells[column].raw.asName.lowercased()
            return ["true", "yes", "y", "x", "wahr", "vrai", "verdadero"].contains(mark)
                || mark.contains { "1"..."9" ~= $0 }
        }
    }
}
