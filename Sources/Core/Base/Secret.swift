/// Bytes that are wiped when their last reference goes.
///
/// A secret cannot be printed, compared or encoded. ``withExposedBytes(_:)`` is the one way to its contents.
public struct Secret: Sendable {
    // Unsafe only in that a managed buffer cannot be declared Sendable. See ``WipedMemory``.
    @usableFromInline nonisolated(unsafe) let memory: WipedMemory

    /// The number of bytes.
    public let count: Int

    /// Makes a secret of at most `capacity` bytes in place, so that no other copy ever exists.
    ///
    /// `fill` is given zeroed memory, and returns how many bytes of it the secret has.
    @inlinable
    public init<Failure>(
        capacity: Int, filling fill: (UnsafeMutableRawBufferPointer) throws(Failure) -> Int
    ) throws(Failure) {
        let memory = WipedMemory.zeroed(capacity: capacity)
        self.init(memory, count: try fill(memory.bytes))
    }

    /// Copies `bytes`. Wiping the original is the caller's job.
    public init(copying bytes: some Collection<UInt8>) {
        self.init(capacity: bytes.count) { buffer in
            buffer.copyBytes(from: bytes)
            return buffer.count
        }
    }

    // Called from another module, the general form is not specialised, and takes several times as long as these two.
    package init(copying bytes: UnsafeRawBufferPointer) {
        self.init(WipedMemory.zeroed(capacity: bytes.count), count: bytes.count)
        memory.bytes.copyMemory(from: bytes)
    }

    package init(copying bytes: [UInt8]) { self = bytes.withUnsafeBytes { Secret(copying: $0) } }

    @usableFromInline
    init(_ memory: WipedMemory, count: Int) {
        precondition(0...memory.bytes.count ~= count, "A secret cannot be longer than its memory")
        self.memory = memory
        self.count = count
    }

    /// Lends the bytes to `body`, which must not keep the pointer.
    @inlinable
    public func withExposedBytes<Result, Failure>(
        _ body: (UnsafeRawBufferPointer) throws(Failure) -> Result
    ) throws(Failure) -> Result {
        defer { extendLifetime(memory) }
        return try body(UnsafeRawBufferPointer(rebasing: memory.bytes[..<count]))
    }
}

extension Secret: CustomStringConvertible, CustomReflectable {
    /// A placeholder that tells nothing of the contents.
    public var description: String { "<secret>" }

    /// An empty mirror, so that `dump` shows nothing either.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

/// The bytes lie in the object itself, so a secret takes one allocation. The header is their number.
///
/// Threads may share it because only its maker writes to it, and never to a part that a `Secret` already covers.
@usableFromInline
final class WipedMemory: ManagedBuffer<Int, WipedMemory.Block> {
    /// It sets the alignment.
    @usableFromInline typealias Block = SIMD16<UInt8>

    @usableFromInline
    static func zeroed(capacity: Int) -> WipedMemory {
        precondition(capacity >= 0, "A secret cannot have a negative capacity")
        let blocks = capacity / MemoryLayout<Block>.size + 1
        let memory = unsafeDowncast(create(minimumCapacity: blocks) { _ in capacity }, to: WipedMemory.self)
        memory.bytes.initializeMemory(as: UInt8.self, repeating: 0)
        return memory
    }

    @inlinable
    var bytes: UnsafeMutableRawBufferPointer {
        withUnsafeMutablePointers { UnsafeMutableRawBufferPointer(start: $1, count: $0.pointee) }
    }

    deinit { wipe(bytes) }
}
