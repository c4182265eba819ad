import Glibc
import MortiseSystem

/// Wayland's wire format: 32-bit words in the machine's order, with descriptors beside them.
struct WaylandLink {
    struct Event {
        let object: UInt32
        let opcode: UInt32
        fileprivate let arguments: [UInt8]

        func word(at index: Int) -> UInt32? { arguments.word(at: index) }

        func text(at index: Int) -> String? {
            word(at: index).map { length in
                String(decoding: arguments.dropFirst(4 * index + 4).prefix(Int(length)).dropLast(), as: UTF8.self)
            }
        }
    }

    private static let headerBytes = 8

    let socket: Descriptor
    private var unread: [UInt8] = []
    private var descriptors: [Descriptor] = []

    init(socket: Descriptor) { self.socket = socket }

    /// A string as an argument: its length, its bytes and a zero, padded to whole words.
    static func words(of text: String) -> [UInt32] {
        let padded = text.utf8 + [0, 0, 0, 0]
        return [UInt32(text.utf8.count + 1)] + (0..<padded.count / 4).compactMap(padded.word)
    }

    func send(_ opcode: UInt32, to object: UInt32, _ arguments: [UInt32]) throws {
        let size = UInt32(Self.headerBytes + 4 * arguments.count)
        try socket.write(([object, size << 16 | opcode] + arguments).withUnsafeBytes { Secret(copying: $0) })
    }

    /// The whole events that have arrived, without waiting for any. Nil once the compositor has gone.
    mutating func receive() -> [Event]? {
        guard read() else { return nil }
        var events: [Event] = []
        while let object = unread.word(at: 0), let word = unread.word(at: 1), Int(word >> 16) <= unread.count {
            let size = Int(word >> 16)
            guard size >= Self.headerBytes else { return nil }
            events.append(
                Event(object: object, opcode: word & 0xffff, arguments: Array(unread[Self.headerBytes..<size])))
            unread.removeFirst(size)
        }
        return events
    }

    /// Descriptors come in the order of the events that carry them.
    mutating func takeDescriptor() -> Descriptor? { descriptors.isEmpty ? nil : descriptors.removeFirst() }

    private mutating func read() -> Bool {
        var bytes = [UInt8](repeating: 0, count: 4096)
        var control = [UInt8](repeating: 0, count: 256)
        let count = bytes.withUnsafeMutableBytes { bytes in
            var part = iovec(iov_base: bytes.baseAddress, iov_len: bytes.count)
            return withUnsafeMutablePointer(to: &part) { part in
                control.withUnsafeMutableBytes { control in
                    var message = msghdr()
                    message.msg_iov = part
                    message.msg_iovlen = 1
                    message.msg_control = control.baseAddress
                    message.msg_controllen = control.count
                    return recvmsg(socket.number, &message, Int32(MSG_DONTWAIT))
                }
            }
        }
        guard count > 0 else { return count < 0 && (errno == EAGAIN || errno == EINTR) }
        unread += bytes[..<count]
        let header = control.withUnsafeBytes { $0.loadUnaligned(as: cmsghdr.self) }
        if header.cmsg_level == SOL_SOCKET, header.cmsg_type == SCM_RIGHTS {
            let numbers = (MemoryLayout<cmsghdr>.size / 4..<Int(header.cmsg_len) / 4).compactMap(control.word)
            descriptors += numbers.map { Descriptor(Int32(bitPattern: $0), name: "a paste") }
        }
        return true
    }
}

extension [UInt8] {
    fileprivate func word(at index: Int) -> UInt32? {
        guard 4 * index + 4 <= count else { return nil }
        return withUnsafeBytes { $0.loadUnaligned(fromByteOffset: 4 * index, as: UInt32.self) }
    }
}
