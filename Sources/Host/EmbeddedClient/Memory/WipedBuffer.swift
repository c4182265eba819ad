import CLibc

/// Zeroed memory that is wiped as it is freed. It never grows, so it leaves no copy behind.
struct WipedBuffer: ~Copyable {
    private let start: UnsafeMutableRawPointer
    let count: Int

    init(count: Int) throws(ClientError) {
        guard let start = calloc(max(count, 1), 1) else { throw .outOfMemory }
        self.start = start
        self.count = count
    }

    deinit {
        explicit_bzero(start, count)
        free(start)
    }

    func withBytes<Value: ~Copyable>(_ body: (UnsafeMutableRawBufferPointer) throws(ClientError) -> Value)
        throws(ClientError)
        -> Value
    {
        try body(UnsafeMutableRawBufferPointer(start: start, count: count))
    }
}
