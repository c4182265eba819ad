import MortiseBase

/// The three HTML entities that remain in a LastPass export that was saved from its web page.
enum HTMLEntities {
    private static let entities: [(text: String, byte: UInt8)] = [
        ("&amp;", UInt8(ascii: "&")), ("&lt;", UInt8(ascii: "<")), ("&gt;", UInt8(ascii: ">")),
    ]

    /// Whether every & in `text` starts an entity. A single one that does not shows that the text was never escaped.
    static func isEscaped(_ text: Bytes) -> Bool {
        text.indices.allSatisfy { text[$0] != UInt8(ascii: "&") || entity(in: text, at: $0) != nil }
    }

    /// `value` with each entity decoded once. Nil if it has none.
    static func decode(_ value: Secret) -> Secret? {
        value.withExposedBytes { text in
            guard text.indices.contains(where: { entity(in: text, at: $0) != nil }) else { return nil }
            return ByteWriter.secret { writer in
                var offset = 0
                while offset < text.count {
                    let entity = entity(in: text, at: offset)
                    writer.u8(entity?.byte ?? text[offset])
                    offset += entity?.text.utf8.count ?? 1
                }
            }
        }
    }

    private static func entity(in text: Bytes, at offset: Int) -> (text: String, byte: UInt8)? {
        text[offset] == UInt8(ascii: "&") ? entities.first { text[offset...].starts(with: $0.text.utf8) } : nil
    }
}
