/// A change to one record or document of an account.
package enum Change: Sendable {
    /// The whole record, in place of any of its name.
    case record(Name, fields: [Name: Secret])
    case recordRemoved(Name)
    /// To a device: the bytes at `offset` of a document that has `size` in all. Parts come in order.
    case documentPart(Name, size: Int, offset: Int, bytes: Secret)
    /// From a device: the document is now the `size` bytes of this upload.
    case document(Name, size: Int, upload: [UInt8])
    case documentRemoved(Name)
    /// To a device of level 2: a shared item that the account may no longer read goes, and its former versions with it.
    case withdrawn(Name, isDocument: Bool)

    private enum Tag: UInt8 {
        case record = 1
        case recordRemoved, documentPart, document, documentRemoved, recordWithdrawn, documentWithdrawn
    }

    /// Visits changes that were written one after another.
    package static func forEach(in changes: Secret, _ visit: (Change) throws -> Void) throws {
        var reader = ByteReader(changes)
        while reader.remaining > 0 { try visit(Change(from: &reader)) }
    }

    /// Refuses a record that no vault could hold, so that one device cannot stop another's sync.
    package init(from reader: inout ByteReader) throws {
        guard let tag = Tag(rawValue: try reader.u8()) else { throw ByteReader.malformed }
        let name = try Name(ofRecord: reader.bytes(), check: Name.init(received:))
        guard !name.isOfKey || tag == .record || tag == .recordRemoved else { throw ByteReader.malformed }
        switch tag {
        case .recordRemoved: self = .recordRemoved(name)
        case .documentRemoved: self = .documentRemoved(name)
        case .recordWithdrawn, .documentWithdrawn: self = .withdrawn(name, isDocument: tag == .documentWithdrawn)
        case .document: self = .document(name, size: try reader.size(), upload: try reader.bytes())
        case .documentPart:
            self = .documentPart(name, size: try reader.size(), offset: try reader.size(), bytes: try reader.secret())
        case .record:
            let count = try reader.u32()
            guard count <= Limits.fieldsPerRecord else { throw ByteReader.malformed }
            var fields = [Name: Secret](minimumCapacity: count)
            var size = 0
            for _ in 0..<count {
                let field = try Name(received: reader.bytes())
                let value = try reader.secret()
                size += value.count
                guard value.count <= Limits.fieldBytes, size <= Limits.recordBytes,
                    fields.updateValue(value, forKey: field) == nil
                else { throw ByteReader.malformed }
            }
            self = .record(name, fields: fields)
        }
    }

    package func write(to writer: inout ByteWriter) {
        func start(_ tag: Tag, _ name: Name, _ numbers: Int...) {
            writer.u8(tag.rawValue)
            writer.bytes(name.bytes)
            for number in numbers { writer.i64(Int64(number)) }
        }
        switch self {
        case .recordRemoved(let name): start(.recordRemoved, name)
        case .documentRemoved(let name): start(.documentRemoved, name)
        case .withdrawn(let name, let isDocument): start(isDocument ? .documentWithdrawn : .recordWithdrawn, name)
        case .document(let name, let size, let upload):
            start(.document, name, size)
            writer.bytes(upload)
        case .documentPart(let name, let size, let offset, let bytes):
            start(.documentPart, name, size, offset)
            writer.secret(bytes)
        case .record(let name, let fields):
            start(.record, name)
            writer.u32(fields.count)
            for (field, value) in fields {
                writer.bytes(field.bytes)
                writer.secret(value)
            }
        }
    }
}

extension ByteReader {
    /// Reads a length or an offset in a document.
    package mutating func size() throws -> Int {
        let size = Int(try i64())
        guard 0...Limits.documentBytes ~= size else { throw Self.malformed }
        return size
    }
}
