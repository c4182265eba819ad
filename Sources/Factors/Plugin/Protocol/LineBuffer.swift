import Glibc
import MortiseEngine

/// Gathers lines from a pipe, in wiped memory.
struct LineBuffer {
    private var pending = Secret(copying: [])
    private var offset = 0
    private(set) var isAtEnd = false
    private(set) var bytesRead = 0

    /// Whether more has come than a line may hold, with no end in sight.
    var isOverlong: Bool {
        pending.count - offset > PluginLimits.lineBytes
            && pending.withExposedBytes {
                !$0[offset...].prefix(PluginLimits.lineBytes + 1).contains(UInt8(ascii: "\n"))
            }
    }

    /// Reads once. False if nothing more is to be had just now.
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
        let (line, end): (Line?, Int) = pending.withExposedBytes { bytes in
            let rest = bytes[offset...]
            guard let end = rest.firstIndex(of: UInt8(ascii: "\n")) else {
                return isAtEnd && !rest.isEmpty ? (Line(parsing: rest), bytes.count) : (nil, offset)
            }
            return (Line(parsing: rest[..<end]), end + 1)
        }
        offset = end
        return line
    }
}

extension Secret {
    /// One read. Empty at the end of the stream or on an error, and nil if it should be tried again.
    init?(readingFrom descriptor: Int32) {
        var isPremature = false
        self.init(capacity: 16 << 10) { buffer in
            let count = read(descriptor, buffer.baseAddress, buffer.count)
            isPremature = count < 0 && (errno == EAGAIN || errno == EINTR)
            return max(count, 0)
        }
        if isPremature { return nil }
    }

    /// One write. Returns what is left, or nil if the stream takes no more.
    func writingSome(to descriptor: Int32) -> Secret? {
        withExposedBytes { bytes in
            let count = write(descriptor, bytes.baseAddress, bytes.count)
            guard count >= 0 else { return errno == EAGAIN || errno == EINTR ? self : nil }
            return Secret(copying: bytes[count...])
        }
    }
}
