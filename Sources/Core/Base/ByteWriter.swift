/// Builds the one encoding that stored, authenticated and transmitted data all use.
///
/// Integers are big-endian. Byte strings and text follow a 32-bit length, and lists a 32-bit count, so that no two
/// values share an encoding. The bytes lie in wiped memory throughout.
///
/// It is inlinable, as is the reader, since unspecialised calls from Core would cost more than the encryption does.
@usableFromInline
package struct ByteWriter: ~Copyable {
    /// Nil while the bytes are on the stack.
    @usableFromInline var memory: WipedMemory?
    /// The same memory, to be reached without counting references.
    @usableFromInline var room: UnsafeMutableRawBufferPointer
    @usableFromInline package internal(set) var count = 0

    @usableFromInline
    package init(capacity: Int = 256) {
        let memory = WipedMemory.zeroed(capacity: capacity)
        self.memory = memory
        room = memory.bytes
    }

    @inlinable
    init(onStack room: UnsafeMutableRawBufferPointer) { self.room = room }

    /// Lends `use` what `write` encodes, and wipes it afterwards. A short value needs no allocation, which would cost
    /// more than encrypting it does.
    @inlinable @inline(__always)
    package static func lend<Result>(_ write: (inout ByteWriter) -> Void, to use: (UnsafeRawBufferPointer) -> Result)
        -> Result
    {
        withUnsafeTemporaryAllocation(byteCount: 512, alignment: 16) { stack in
            var writer = ByteWriter(onStack: stack)
            write(&writer)
            let result = use(UnsafeRawBufferPointer(start: writer.room.baseAddress, count: writer.count))
            wipe(UnsafeMutableRawBufferPointer(start: stack.baseAddress, count: min(writer.count, stack.count)))
            extendLifetime(writer.memory)
            return result
        }
    }

    @inlinable
    package static func secret<Failure>(_ body: (inout ByteWriter) throws(Failure) -> Void) throws(Failure) -> Secret {
        var writer = ByteWriter()
        try body(&writer)
        return writer.written
    }

    /// Encodes data that is not secret.
    package static func bytes(_ body: (inout ByteWriter) -> Void) -> [UInt8] {
        secret(body).withExposedBytes { Array($0) }
    }

    @usableFromInline
    package var written: Secret { memory.map { Secret($0, count: count) } ?? Secret(copying: room[..<count]) }

    @inlinable @inline(__always)
    package mutating func append(_ bytes: UnsafeRawBufferPointer) {
        if count + bytes.count > room.count { grow(by: bytes.count) }
        (room.start + count).update(from: bytes.start, count: bytes.count)
        count += bytes.count
    }

    /// Keeps only the first `count` bytes. An earlier result of `written` must no longer be in use.
    package mutating func truncate(to count: Int) { self.count = min(self.count, count) }

    @usableFromInline @inline(never)
    mutating func grow(by extra: Int) {
        let larger = WipedMemory.zeroed(capacity: max(2 * room.count, count + extra))
        larger.bytes.start.update(from: room.start, count: count)
        memory = larger
        room = larger.bytes
    }

    @inlinable
    package mutating func append(_ bytes: [UInt8]) { bytes.withUnsafeBytes { append($0) } }

    @inlinable
    package mutating func append(_ secret: Secret) { secret.withExposedBytes { append($0) } }

    @inlinable @inline(__always)
    package mutating func append(_ text: String) {
        var text = text
        text.withUTF8 { append(UnsafeRawBufferPointer($0)) }
    }

    @inlinable
    package mutating func u8(_ value: UInt8) { withUnsafeBytes(of: value) { append($0) } }

    @inlinable @inline(__always)
    package mutating func u32(_ value: Int) { withUnsafeBytes(of: UInt32(clamping: value).bigEndian) { append($0) } }

    @inlinable
    package mutating func i64(_ value: Int64) { withUnsafeBytes(of: value.bigEndian) { append($0) } }

    /// Writes a time in milliseconds.
    package mutating func span(_ value: Duration) { i64(value.milliseconds) }

    @inlinable
    package mutating func flag(_ value: Bool) { u8(value ? 1 : 0) }

    @inlinable @inline(__always)
    package mutating func bytes(_ value: [UInt8]) {
        u32(value.count)
        append(value)
    }

    @inlinable
    package mutating func secret(_ value: Secret) {
        u32(value.count)
        append(value)
    }

    @inlinable @inline(__always)
    package mutating func text(_ value: String) {
        u32(value.utf8.count)
        append(value)
    }

    @inlinable
    package mutating func list<Item>(_ items: [Item], _ write: (inout ByteWriter, Item) -> Void) {
        u32(items.count)
        for item in items { write(&self, item) }
    }

    @inlinable
    package mutating func optional<Item>(_ item: Item?, _ write: (inout ByteWriter, Item) -> Void) {
        flag(item != nil)
        if let item { write(&self, item) }
    }

    package mutating func pairs(_ pairs: [String: String]) {
        list(pairs.sorted { $0.key < $1.key }) { writer, pair in
            writer.text(pair.key)
            writer.text(pair.value)
        }
    }
}
