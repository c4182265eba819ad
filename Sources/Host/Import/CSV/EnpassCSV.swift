import MortiseBase

/// Enpass's CSV, which has no columns: a row is a title, then a label and a value for each field, then perhaps a note.
struct EnpassCSV {
    static let format = "Enpass CSV"

    private typealias Row = [RowReader.Cell]

    private enum RowKind { case pairs, header, ambiguous }

    private static let surveyedRows = 200
    /// How Enpass 5 starts its file.
    private static let legend = ["Title", "Field", "Value", "Field", "Value"]

    private let text: Bytes
    private let start: RowReader

    /// Nil unless the first rows hold labels and values. Read as a header, such a row would misplace passwords.
    init?(_ text: Bytes) throws {
        self.text = text
        let (declared, offset, line) = Header.declaration(in: text)
        let surveys = (declared.map { [$0] } ?? Header.delimiters).compactMap { delimiter in
            var reader = RowReader(
                Bytes(rebasing: text.prefix(Limits.importTitle.bytes)), delimiter: delimiter, from: offset, line: line)
            var rows: [(cells: Row, line: Int)] = []
            var quotedLines: [Int] = []
            while rows.count < Self.surveyedRows, (try? reader.advance()) == true {
                if !reader.cells.allSatisfy(\.isBlank) { rows.append((reader.cells, reader.line)) }
                quotedLines += (reader.line...reader.lastLine).dropFirst()
            }
            return Self.firstEvidence(in: rows).map {
                (delimiter: delimiter, rows: rows, quotedLines: quotedLines, evidence: $0)
            }
        }
        // The file's own delimiter splits the most rows outside quotes. What another finds is the text of some cell.
        let quotedLines = Set(surveys.flatMap(\.quotedLines))
        let splitCounts = surveys.map { $0.rows.count { $0.cells.count > 1 && !quotedLines.contains($0.line) } }
        guard let survey = zip(surveys, splitCounts).max(by: { $0.1 < $1.1 })?.0, survey.evidence.kind != .header
        else { return nil }
        guard survey.evidence.kind == .pairs else {
            throw MortiseError(
                line: survey.evidence.line,
                "may be a header, or a record of label and value pairs as Enpass writes them",
                "If it is a header, name one of its columns title. If it is a record, start the file with the line "
                    + Self.legend.joined(separator: ",") + ".")
        }
        start = RowReader(text, delimiter: survey.delimiter, from: offset, line: line)
    }

    func read(_ visit: (Entry) throws -> Void) throws {
        var reader = start
        let unifiesLineBreaks = text.hasConvertedLineEndings
        while try reader.advance() {
            guard let last = reader.cells.lastIndex(where: { !$0.isBlank }), !Self.isLegend(reader.cells) else {
                continue
            }
            if last == 0, !reader.cells[0].isQuoted, reader.cells[0].raw.starts(with: "```".utf8) { continue }
            let values = reader.cells[...last].map { $0.value(unifyingLineBreaks: unifiesLineBreaks) }
            var entry = Entry(line: reader.line)
            for position in stride(from: 1, to: last, by: 2) {
                try values[position].withExposedBytes {
                    try entry.add(labelled: Self.unstarred($0), values[position + 1])
                }
            }
            // A cell that is left over is the note, or the label of an empty field. The row's end cannot tell which,
            // since spreadsheets add and remove empty cells there.
            if !last.isMultiple(of: 2) {
                let endsRow = last == reader.cells.count - 1
                let looksLikeNote = !Self.isUsualLabel(reader.cells[last])
                if endsRow || looksLikeNote { try entry.add("notes", values[last]) }
                if endsRow != looksLikeNote { entry.warnings.insert(.noteOrLabel) }
            }
            try entry.fallBack(toEmail: entry["email"])
            entry.name(folder: "", title: values[0].withExposedBytes { $0.asName })
            if entry.fields.isEmpty { entry.warnings.insert(.titleOnly) }
            try visit(entry)
        }
    }

    private static func firstEvidence(in rows: [(cells: Row, line: Int)]) -> (kind: RowKind, line: Int)? {
        // A row that could be either a record, or a header whose other columns have unusual names.
        var ambiguous: (cells: Row, line: Int)?
        for (cells, line) in rows {
            if isLegend(cells) { return (.pairs, line) }
            let labels = stride(from: 1, to: cells.count - 1, by: 2).filter { field(cells[$0]) != nil }
            let hasAddress = labels.contains { cells[$0 + 1].raw.looksLikeAddress }
            if labels.count >= 2, hasAddress { return (.pairs, line) }
            let others = stride(from: 0, to: cells.count, by: 2).map { Role.key(of: cells[$0].raw) }
            let hasOtherHeaders = !Role.assign(to: others).isEmpty
            let isStarred = labels.contains { cells[$0].raw.first == UInt8(ascii: "*") }
            if labels.count >= 2, isStarred, !hasOtherHeaders { return (.pairs, line) }
            if let first = ambiguous?.cells {
                let isRepeat = cells.elementsEqual(first) { $0.raw.elementsEqual($1.raw) }
                if !isRepeat, labels.count >= 2 { return (.pairs, line) }
            } else if labels.count >= 2, !hasOtherHeaders {
                ambiguous = (cells, line)
            } else if Role.assign(to: cells.map { Role.key(of: $0.raw) }).count >= 2 {
                // This is a header, unless the next rows repeat its labels.
                let next = rows.first { $0.line > line }?.cells ?? []
                let repeatsLabels =
                    labels.count >= 2 && !next.elementsEqual(cells) { $0.raw.elementsEqual($1.raw) }
                    && labels.allSatisfy { $0 < next.count && next[$0].raw.elementsEqual(cells[$0].raw) }
                return (repeatsLabels ? .pairs : .header, line)
            }
        }
        guard let ambiguous else { return nil }
        let hasRecordsBelow = rows.contains { $0.line > ambiguous.line && $0.cells.count >= ambiguous.cells.count }
        return (hasRecordsBelow ? .header : .ambiguous, ambiguous.line)
    }

    private static func isLegend(_ cells: Row) -> Bool { cells.starts(with: legend) { $0.raw.equals($1) } }

    private static func field(_ label: RowReader.Cell) -> String? { Role.field(labelled: label.raw) }

    /// Enpass's form for a login ends in a security answer, which most people leave empty.
    private static func isUsualLabel(_ cell: RowReader.Cell) -> Bool {
        field(cell) != nil || Role.key(of: cell.raw).withExposedBytes { $0.equals("securityanswer") }
    }

    /// A star marks a hidden field.
    private static func unstarred(_ label: Bytes) -> Bytes {
        label.first == UInt8(ascii: "*") ? label.part(1...) : label
    }
}
