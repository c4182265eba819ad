import CLibc

/// A field's value as it arrives, with a NUL after it. No copy of it is left in freed memory.
struct GrowingValue: ~Copyable {
    private var start: UnsafeMutableRawPointer?
    private(set) var count = 0

    deinit { wipeAndFree(start, count: count) }

    mutating func append(_ part: UnsafeRawBufferPointer) throws(ClientError) {
        guard start == nil || !part.isEmpty else { return }
        guard count + part.count <= Limits.fieldBytes else { throw .malformed }
        guard let grown = calloc(count + part.count + 1, 1) else { throw .outOfMemory }
        if let start { grown.copyMemory(from: start, byteCount: count) }
        UnsafeMutableRawBufferPointer(start: grown + count, count: part.count).copyMemory(from: part)
        wipeAndFree(start, count: count)
        start = grown
        count += part.count
    }

    /// Hands the memory over to the caller.
    mutating func release() -> UnsafeMutablePointer<CChar>? { start.take()?.assumingMemoryBound(to: CChar.self) }
}
