import Glibc
import MortiseEngine

/// Gathers lines from a pipe, in wiped memory.
struct LineBuffer {
    private var pending = Secret(copying: [])
    private var offset = 0
    private(set) var isAtEnd = false
    private(set) var bytesRead = 0

    /// Whether the next line is longer than the limit.
    var isOverlong: Bool {
        pending.count - offset > PluginLimits.lineBytes
            && pending.withExposedBytes {
                !$0[offset...].prefix(PluginLimits.lineBytes + 1).contains(UInt8(ascii: "\n"))
            }
    }

    /// Makes one read. Returns false if no data is available now, or the stream has ended.
    @discardableResult
    mutating func fill(from descriptor: Int32) -> Bool {
        guard let part = Secret(readingFrom: descriptor) else { return false }
        pending = Secret(joining: [pending.withExposedBytes { Secret(copying: $0[offset...]) }, part])
        offset = 0
        isAtEnd = part.count == 0
        bytesRead += part.count
        return !isAtEnd
    }

    /// The next whole line. The last one need not have its ending.
    mutating func next() -> Line? {
        guard !isOverlong else { return nil }
        return pending.withExposedBytes { bytes in
            let rest = bytes[offset...]
            guard let end = rest.firstIndex(of: UInt8(ascii: "\n")) ?? (isAtEnd && !rest.isEmpty ? bytes.count : nil)
            else { return nil }
            offset = min(end + 1, bytes.count)
            return Line(parsing: rest[..<end])
        }
    }
}

extension Secret {
    /// Makes one read. The result is empty at the end of the stream or on an error, and nil if it should be retried.
    init?(readingFrom descriptor: Int32) {
        var shouldRetry = false
        self.init(capacity: 16 << 10) { buffer in
            let count = read(descriptor, buffer.baseAddress, buffer.count)
            shouldRetry = count < 0 && (errno == EAGAIN || errno == EINTR)
            return max(count, 0)
        }
        if shouldRetry { return nil }
    }

    /// Makes one write. Returns the bytes that are still unwritten, or nil on an error.
    func writingSome(to descriptor: Int32) -> Secret? {
        withExposedBytes { bytes in
            let count = write(descriptor, bytes.baseAddress, bytes.count)
            guard count >= 0 else { return errno == EAGAIN || errno == EINTR ? self : nil }
            return Secret(copying: bytes[count...])
        }
    }
}
