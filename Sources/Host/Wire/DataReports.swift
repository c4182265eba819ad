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
        records = try reader.u32()
        documents = try reader.u32()
        damage = try reader.optional(MortiseError.init(from:))
    }

    package func write(to writer: inout ByteWriter) {
        writer.u32(records)
        writer.u32(documents)
        writer.optional(damage) { $1.write(to: &$0) }
    }
}

extension BackupRelation: Report {
    package init(from reader: inout ByteReader) throws { self = try reader.choice() }

    package func write(to writer: inout ByteWriter) { writer.text(rawValue) }
}

/// How many records or versions a request has changed.
package struct Count: Report {
    package let value: Int

    package init(_ value: Int) { self.value = value }

    package init(from reader: inout ByteReader) throws { value = try reader.u32() }

    package func write(to writer: inout ByteWriter) { writer.u32(value) }
}

/// A former version of a record or a document.
package struct VersionReport: Report {
    /// When it was replaced or removed, since 1970.
    package let time: Duration
    package let change: String
    package let fields: [String]
    package let size: Int

    package init(time: Duration, change: String, fields: [String], size: Int) {
        self.time = time
        self.change = change
        self.fields = fields
        self.size = size
    }

    package init(from reader: inout ByteReader) throws {
        time = try reader.span()
        change = try reader.text()
        fields = try reader.list { try $0.text() }
        size = Int(try reader.i64())
    }

    package func write(to writer: inout ByteWriter) {
        writer.span(time)
        writer.text(change)
        writer.list(fields) { $0.text($1) }
        writer.i64(Int64(size))
    }
}

extension ImportSummary: Report {
    package init(from reader: inout ByteReader) throws {
        self.init()
        format = try reader.text()
        notes = try reader.list { try $0.text() }
        added = try reader.u32()
        renamed = try reader.u32()
        present = try reader.u32()
        repeated = try reader.u32()
        renamings = try reader.list { Renaming(line: try $0.u32(), name: try $0.text()) }
    }

    package func write(to writer: inout ByteWriter) {
        writer.text(format)
        writer.list(notes) { $0.text($1) }
        for count in [added, renamed, present, repeated] { writer.u32(count) }
        writer.list(renamings) { writer, renaming in
            writer.u32(renaming.line)
            writer.text(renaming.name)
        }
    }
}
