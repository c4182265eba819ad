@_spi(System) import MortiseCrypto

/// What `mortise export` writes: a record on each line. It may have been through `jq`, so layout does not matter.
enum MortiseExport {
    static let format = "Mortise export"

    private static let advice =
        "Each line is like {\"name\": \"mail\", \"fields\": {\"password\": \"…\", \"key\": {\"base64\": \"…\"}}}."

    static func read(_ text: Bytes, _ visit: (Entry) throws -> Void) throws {
        var reader = JSONReader(text)
        while !reader.isAtEnd() {
            if reader.shape() == .array {
                try reader.items { try visit(entry(&$0)) }
            } else {
                try visit(entry(&reader))
            }
        }
    }

    private static func entry(_ reader: inout JSONReader) throws -> Entry {
        let isObject = reader.shape() == .object
        var entry = Entry(line: reader.line)
        let foreign = MortiseError(
            line: entry.line, "is not a record as Mortise exports it, nor the start of Bitwarden's JSON", advice)
        guard isObject else { throw foreign }
        var hasName = false
        var hasFields = false
        try reader.members { reader, key in
            switch (key, reader.shape()) {
            case ("name", .string) where !hasName:
                entry.name = try reader.string().withExposedBytes { String(decoding: $0, as: UTF8.self) }
                hasName = true
            case ("fields", .object):
                try reader.members { reader, field in try entry.add(field, value(&reader)) }
                hasFields = true
            default: throw foreign
            }
        }
        guard hasName, hasFields else { throw foreign }
        return entry
    }

    private static func value(_ reader: inout JSONReader) throws -> Secret {
        if reader.shape() == .string { return try reader.string() }
        let bad = MortiseError(line: reader.line, "has a value that is neither a string nor valid base64", advice)
        guard reader.shape() == .object else { throw reader.isAtEnd() ? reader.expected("a value") : bad }
        var value: Secret?
        try reader.members { reader, key in
            guard key == "base64", value == nil, let decoded = Base64.decode(try reader.string()) else { throw bad }
            value = decoded
        }
        guard let value else { throw bad }
        return value
    }
}
