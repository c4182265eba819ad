import MortiseCore

/// A record as `show` and `export` print it.
struct RecordView {
    private static let widestColumn = 24

    let name: String
    /// A value that is hidden is nil.
    let fields: [(name: String, value: Secret?)]

    /// A hidden value is null.
    var json: JSON {
        JSON(["name": .string(name), "fields": .object(fields.map { ($0, $1.map(JSON.init(field:)) ?? .null) })])
    }

    /// One field on each line. A value's further lines are indented, so that they cannot be mistaken for fields.
    var text: Secret {
        let width = min(fields.map(\.name.inert.count).max() ?? 0, Self.widestColumn) + 2
        return ByteWriter.secret { text in
            for (field, value) in fields {
                let label = field.inert
                text.append(label + String(repeating: " ", count: max(2, width - label.count)))
                (value ?? Secret(copying: "(hidden)".utf8)).inert(keeping: ["\n", "\t"]).withExposedBytes { bytes in
                    let lines = bytes.dropLast(bytes.last == 10 ? 1 : 0).split(
                        separator: 10, omittingEmptySubsequences: false)
                    for (number, line) in lines.enumerated() {
                        if number > 0 { text.append(String(repeating: " ", count: width)) }
                        text.append(UnsafeRawBufferPointer(rebasing: line))
                        text.append("\n")
                    }
                }
            }
        }
    }
}

extension JSON {
    /// A field's value: text, or base64 where it is not UTF-8.
    init(field value: Secret) { self = value.isUTF8 ? .secret(value) : JSON(["base64": .secret(value.base64)]) }
}
