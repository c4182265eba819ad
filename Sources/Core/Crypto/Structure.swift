/// A stored structure that can grow: a version, and then named fields in the order of their names.
///
/// A decoder takes out the fields that it knows. It keeps the rest, and writes them back unchanged, unless one is
/// marked critical: then the structure is refused, since a later release has said that it cannot be ignored.
package struct Structure: Equatable, Sendable {
    private struct Field: Equatable, Sendable {
        let name: [UInt8]
        let isCritical: Bool
        let value: Secret

        static func == (one: Field, other: Field) -> Bool {
            one.name == other.name && one.isCritical == other.isCritical && one.value.matches(other.value)
        }
    }

    /// Which structure this is, and the version of it that this release reads and writes.
    package typealias Layout = (title: String, version: UInt8)

    private var fields: [Field] = []

    /// Whether `bytes` are laid out as in format 1, where each structure starts with the high byte of a small length.
    package static func isFormat1(_ bytes: Secret) -> Bool { bytes.withExposedBytes { $0.first == 0 } }

    package init() {}

    package init(_ layout: Layout, from reader: inout ByteReader) throws {
        let version = try reader.u8()
        guard version <= layout.version else {
            throw MortiseError(newerFormat: Int(version), of: layout.title, readingUpTo: Int(layout.version))
        }
        guard version == layout.version else { throw ByteReader.malformed }
        fields = try reader.list { Field(name: try $0.bytes(), isCritical: try $0.flag(), value: try $0.secret()) }
        guard zip(fields, fields.dropFirst()).allSatisfy({ $0.name.lexicographicallyPrecedes($1.name) }) else {
            throw ByteReader.malformed
        }
    }

    package init(_ layout: Layout, decoding bytes: Secret) throws {
        self = try ByteReader.decode(bytes) { try Structure(layout, from: &$0) }
    }

    /// Takes out a field that must be there, and decodes the whole of its value.
    package mutating func take<Value>(_ name: String, _ read: (inout ByteReader) throws -> Value) throws -> Value {
        try ByteReader.decode(takeBytes(name), read)
    }

    package mutating func takeIfPresent<Value>(_ name: String, _ read: (inout ByteReader) throws -> Value) throws
        -> Value?
    {
        try remove(name).map { try ByteReader.decode($0, read) }
    }

    /// Takes out a field that must be there, and gives its value as it is stored.
    package mutating func takeBytes(_ name: String) throws -> Secret {
        guard let value = remove(name) else { throw ByteReader.malformed }
        return value
    }

    /// The fields that were not taken. Throws if one of them is critical.
    package func unknownFields() throws -> Structure {
        guard let field = fields.first(where: \.isCritical) else { return self }
        let name = String(decoding: field.name, as: UTF8.self)
        throw MortiseError(
            .unavailable, "The vault uses \(name.quoted), which takes a newer Mortise. It was left as it is.",
            remedy: .upgrade, cause: .newerFormat)
    }

    package mutating func add(_ name: String, isCritical: Bool = true, _ write: (inout ByteWriter) -> Void) {
        let field = Field(name: Array(name.utf8), isCritical: isCritical, value: ByteWriter.secret(write))
        let place = fields.firstIndex { field.name.lexicographicallyPrecedes($0.name) }
        fields.insert(field, at: place ?? fields.endIndex)
    }

    package mutating func add<Value>(
        _ name: String, ifPresent value: Value?, _ write: (inout ByteWriter, Value) -> Void
    ) {
        if let value { add(name) { write(&$0, value) } }
    }

    package func write(as layout: Layout, to writer: inout ByteWriter) {
        writer.u8(layout.version)
        writer.list(fields) { writer, field in
            writer.bytes(field.name)
            writer.flag(field.isCritical)
            writer.secret(field.value)
        }
    }

    package func encoded(as layout: Layout) -> Secret { ByteWriter.secret { write(as: layout, to: &$0) } }

    private mutating func remove(_ name: String) -> Secret? {
        fields.firstIndex { $0.name.elementsEqual(name.utf8) }.map { fields.remove(at: $0).value }
    }
}

/// What a later release has added to a structure that is stored partly under the anchor, and partly outside it.
package struct UnknownFields: Equatable, Sendable {
    package var anchored: Structure
    package var unanchored: Structure

    package init(anchored: Structure = Structure(), unanchored: Structure = Structure()) {
        self.anchored = anchored
        self.unanchored = unanchored
    }
}
