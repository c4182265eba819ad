import MortiseBase

extension ImportSummary: Report {
    package init(from reader: inout ByteReader) throws {
        self.init()
        format = try reader.text()
        notes = try reader.list { try $0.text() }
        (added, renamed, present, repeated) = try (reader.u32(), reader.u32(), reader.u32(), reader.u32())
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
