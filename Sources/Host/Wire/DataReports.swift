import MortiseBase

/// The result of storing a document.
package struct StoredDocument: Report {
    package let hasReplaced: Bool

    package init(hasReplaced: Bool) { self.hasReplaced = hasReplaced }

    package init(from reader: inout ByteReader) throws { hasReplaced = try reader.flag() }

    package func write(to writer: inout ByteWriter) { writer.flag(hasReplaced) }
}

extension BackupSummary: Report {
    package init(from reader: inout ByteReader) throws {
        self.init()
        (records, documents) = try (reader.u32(), reader.u32())
        damage = try reader.optional(MortiseError.init(from:))
    }

    package func write(to writer: inout ByteWriter) {
        writer.u32(records)
        writer.u32(documents)
        writer.optional(damage) { $1.write(to: &$0) }
    }
}
