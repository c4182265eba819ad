/// Reads what a ``ByteWriter`` wrote. No input makes it trap, or allocate much more than the input's size.
@usableFromInline
package struct ByteReader {
    /// What every read throws when the bytes are not what it expects.
    @usableFromInline
    package static let malformed = MortiseError(.damaged, "Some data is malformed.", remedy: nil, cause: .malformedData)

    private let source: Secret
    /// How many bytes have been read.
    package private(set) var offset = 0

    @usableFromInline
    package init(_ source: Secret) { self.source = source }

    /// Decodes the whole of `source`, and refuses bytes that are left over.
    @inlinable
    package static func decode<Value>(_ source: Secret, _ read: (inout ByteReader) throws -> Value) throws -> Value {
        var reader = ByteReader(source)
        let value = try read(&reader)
        guard reader.remaining == 0 else { throw malformed }
        return value
    }

    @usableFromInline
    package var remaining: Int { source.count - offset }

    private mutating func take<Value>(_ count: Int, _ read: (UnsafeRawBufferPointer) -> Value) throws -> Value {
        guard count <= remaining else { throw Self.malformed }
        let range = offset..<offset + count
        offset += count
        return source.withExposedBytes { read(UnsafeRawBufferPointer(rebasing: $0[range])) }
    }

    package mutating func u8() throws -> UInt8 { try take(1) { $0[0] } }

    @usableFromInline
    package mutating func u32() throws -> Int {
        try take(4) { Int(UInt32(bigEndian: $0.loadUnaligned(as: UInt32.self))) }
    }

    package mutating func i64() throws -> Int64 { try take(8) { Int64(bigEndian: $0.loadUnaligned(as: Int64.self)) } }

    /// Reads a time, small enough that sums of a few cannot overflow.
    package mutating func span() throws -> Duration {
        let milliseconds = try i64()
        guard milliseconds.magnitude < 1 << 56 else { throw Self.malformed }
        return .milliseconds(milliseconds)
    }

    @usableFromInline
    package mutating func flag() throws -> Bool {
        let value = try u8()
        guard value <= 1 else { throw Self.malformed }
        return value == 1
    }

    package mutating func bytes() throws -> [UInt8] { try take(u32()) { Array($0) } }

    package mutating func secret() throws -> Secret { try take(u32()) { Secret(copying: $0) } }

    package mutating func text() throws -> String {
        guard let text = try take(u32(), { String(validating: $0, as: UTF8.self) }) else { throw Self.malformed }
        return text
    }

    /// Reads text that names a case of an enumeration.
    package mutating func choice<Choice: RawRepresentable<String>>() throws -> Choice {
        guard let choice = Choice(rawValue: try text()) else { throw Self.malformed }
        return choice
    }

    @inlinable
    package mutating func list<Item>(_ read: (inout ByteReader) throws -> Item) throws -> [Item] {
        var items: [Item] = []
        let count = try u32()
        // The count comes from the input, so it must not decide how much is allocated.
        items.reserveCapacity(min(count, 16))
        for _ in 0..<count { items.append(try read(&self)) }
        return items
    }

    @inlinable
    package mutating func optional<Item>(_ read: (inout ByteReader) throws -> Item) throws -> Item? {
        try flag() ? read(&self) : nil
    }

    /// Reads a value, and also returns the bytes that it was read from, which must be no secret.
    package mutating func withBytes<Value>(_ read: (inout ByteReader) throws -> Value) throws -> (Value, [UInt8]) {
        let start = offset
        let value = try read(&self)
        return (value, source.withExposedBytes { Array($0[start..<offset]) })
    }

    package mutating func pairs() throws -> [String: String] {
        Dictionary(try list { (try $0.text(), try $0.text()) }) { _, last in last }
    }
}
