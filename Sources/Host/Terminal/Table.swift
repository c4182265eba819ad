import MortiseBase

/// Lays text out in columns.
package enum Table {
    package static func text(_ rows: [[String]], indent: Int = 0) -> String {
        let rows = rows.map { $0.map(\.inert) }
        let widths = (0..<(rows.map(\.count).max() ?? 0)).map { column in
            rows.map { $0.dropFirst(column).first?.count ?? 0 }.max() ?? 0
        }
        return rows.map { row in
            let cells = zip(row.dropLast(), widths).map { pad($0, to: $1) } + row.suffix(1)
            return String(repeating: " ", count: indent) + cells.joined(separator: "  ") + "\n"
        }.joined()
    }

    package static func pad(_ text: String, to width: Int) -> String {
        text + String(repeating: " ", count: max(0, width - text.count))
    }
}
