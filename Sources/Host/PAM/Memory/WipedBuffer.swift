import CPAM

/// Zeroed memory that is wiped as it is freed. It never grows, so it leaves no copy behind.
struct WipedBuffer: ~Copyable {
    private let start: UnsafeMutableRawPointer
    let count: Int

    init(count: Int) throws(PAMError) {
        guard let start = calloc(max(count, 1), 1) else { throw .outOfMemory }
        self.start = start
        self.count = count
    }

    deinit {
        explicit_bzero(start, count)
        free(start)
    }

    func withBytes<Value: ~Copyable>(_ body: (UnsafeMutableRawBufferPointer) throws(PAMError) -> Value) throws(PAMError)
        -> Value
    {
        try body(UnsafeMutableRawBufferPointer(start: start, count: count))
    }
}
