/// Bytes that are wiped when their last reference goes.
///
/// A secret cannot be printed, compared or encoded. ``withExposedBytes(_:)`` is the one way to its contents.
public struct Secret: Sendable {
    private let memory: WipedMemory

    /// The number of bytes.
    public let count: Int

    /// Makes a secret of at most `capacity` bytes in place, so that no other copy ever exists.
    ///
    /// `fill` is given zeroed memory, and returns how many bytes of it the secret has.
    public init<Failure>(
        capacity: Int, filling fill: (UnsafeMutableRawBufferPointer) throws(Failure) -> Int
    ) throws(Failure) {
        let memory = WipedMemory(capacity: capacity)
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
        self.init(WipedMemory(capacity: bytes.count), count: bytes.count)
        memory.bytes.copyMemory(from: bytes)
    }

    package init(copying bytes: [UInt8]) { self = bytes.withUnsafeBytes { Secret(copying: $0) } }

    init(_ memory: WipedMemory, count: Int) {
        precondition(0...memory.bytes.count ~= count, "A secret cannot be longer than its memory")
        self.memory = memory
        self.count = count
    }

    /// Lends the bytes to `body`, which must not keep the pointer.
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

/// Unchecked because only its maker writes to it, and never to a part that a `Secret` already covers.
final class WipedMemory: @unchecked Sendable {
    let bytes: UnsafeMutableRawBufferPointer

    init(capacity: Int) {
        bytes = .allocate(byteCount: capacity, alignment: 16)
        bytes.initializeMemory(as: UInt8.self, repeating: 0)
    }

    deinit {
        wipe(bytes)
        bytes.deallocate()
    }
}
