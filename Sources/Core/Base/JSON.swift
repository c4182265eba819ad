/// A JSON document. Unlike Foundation's encoder it keeps keys in order, and secrets in wiped memory.
package enum JSON: Sendable {
    case null
    case bool(Bool)
    case number(Int)
    /// A number that is no `Int`, as it is written.
    case otherNumber(String)
    case string(String)
    /// A string whose bytes the caller knows to be UTF-8.
    case secret(Secret)
    case array([JSON])
    case object([(String, JSON)])

    package init(_ text: String?) { self = text.map(JSON.string) ?? .null }

    package init(_ number: Int?) { self = number.map(JSON.number) ?? .null }

    package init(_ members: KeyValuePairs<String, JSON>) { self = .object(members.map { ($0, $1) }) }

    /// The document on one line, with its line ending.
    package var line: Secret {
        ByteWriter.secret { writer in
            write(to: &writer)
            writer.append("\n")
        }
    }

    /// A document that holds no secret, with each member of its outermost object on a line of its own.
    package var page: String {
        guard case .object(let members) = self else { return text }
        return "{\n" + members.map { "  \(JSON.string($0).text): \($1.text)" }.joined(separator: ",\n") + "\n}\n"
    }

    /// A document that holds no secret.
    package var text: String { String(decoding: ByteWriter.bytes(write), as: UTF8.self) }

    package func write(to writer: inout ByteWriter) {
        switch self {
        case .null: writer.append("null")
        case .bool(let value): writer.append(value ? "true" : "false")
        case .number(let value): writer.append(String(value))
        case .otherNumber(let word): writer.append(word)
        case .string(var text): text.withUTF8 { Self.quote(UnsafeRawBufferPointer($0), to: &writer) }
        case .secret(let secret): secret.withExposedBytes { Self.quote($0, to: &writer) }
        case .array(let items):
            writer.append("[")
            for (index, item) in items.enumerated() {
                if index > 0 { writer.append(", ") }
                item.write(to: &writer)
            }
            writer.append("]")
        case .object(let members):
            writer.append("{")
            for (index, (key, value)) in members.enumerated() {
                if index > 0 { writer.append(", ") }
                JSON.string(key).write(to: &writer)
                writer.append(": ")
                value.write(to: &writer)
            }
            writer.append("}")
        }
    }

    /// Escapes more than JSON asks for, so that the output is also safe on a terminal.
    private static func quote(_ text: UnsafeRawBufferPointer, to writer: inout ByteWriter) {
        writer.append("\"")
        text.forEachScalar { scalar, bytes in
            switch scalar {
            case "\"": writer.append("\\\"")
            case "\\": writer.append("\\\\")
            case "\n": writer.append("\\n")
            case "\t": writer.append("\\t")
            case let scalar? where scalar.steersTerminal:
                writer.append("\\u" + [UInt8(scalar.value >> 8), UInt8(scalar.value & 0xff)].hex)
            case nil: writer.append("\\ufffd")
            default: writer.append(bytes)
            }
        }
        writer.append("\"")
    }
}
