import Glibc
@_spi(System) import MortiseSystem

/// A hidraw device or a stream socket, opened so that it never blocks and no child process inherits it.
final class Endpoint {
    private static let socketPrefix = "unix:"

    /// The USB serial number or the socket's address, which tells this key from others of its model. May be empty.
    let serial: [UInt8]
    let isSocket: Bool
    private let descriptor: Int32

    init(_ address: String) throws(KeyError) {
        let socketPath = Self.socketPath(in: address)
        isSocket = socketPath != nil
        descriptor = if let socketPath { try Self.connect(to: socketPath) } else { try Self.openDevice(at: address) }
        serial = isSocket ? Array(address.utf8) : USBKeys.serialNumber(at: address)
    }

    deinit { close(descriptor) }

    /// The file behind an address. Plugging a key in again creates that file anew.
    static func path(of address: String) -> String { socketPath(in: address) ?? address }

    /// Tries to take the `flock` that other users of libfido2 take. Sockets skip it, since it would exclude nobody.
    func lock() -> Bool { isSocket || flock(descriptor, LOCK_EX | LOCK_NB) == 0 }

    func unlock() { if !isSocket { flock(descriptor, LOCK_UN) } }

    /// Up to `count` bytes, or none if none are waiting.
    func receive(atMost count: Int) throws(KeyError) -> ArraySlice<UInt8> {
        var bytes = [UInt8](repeating: 0, count: count)
        let received = try progress(read(descriptor, &bytes, count))
        return bytes.prefix(received)
    }

    /// The bytes to write for a report that starts with its report number. hidraw wants that number; a socket does not.
    func framing(_ numberedReport: [UInt8]) -> ArraySlice<UInt8> { numberedReport.dropFirst(isSocket ? 1 : 0) }

    /// Returns how many of `bytes` went out.
    func send(_ bytes: ArraySlice<UInt8>) throws(KeyError) -> Int {
        let sent = bytes.withUnsafeBytes {
            isSocket
                ? Glibc.send(descriptor, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL))
                : write(descriptor, $0.baseAddress, $0.count)
        }
        return try progress(sent)
    }

    /// Waits until `event` may have come or `wakeup` rings, for at most one poll interval.
    func pollOnce(for event: Int32, or wakeup: WakeupSignal?) {
        var watched = [
            pollfd(fd: descriptor, events: Int16(event), revents: 0),
            pollfd(fd: wakeup?.descriptorNumber ?? -1, events: Int16(POLLIN), revents: 0),
        ]
        poll(&watched, nfds_t(watched.count), Timeouts.pollMilliseconds)
    }

    private static func socketPath(in address: String) -> String? {
        guard address.utf8.starts(with: socketPrefix.utf8) else { return nil }
        return String(decoding: address.utf8.dropFirst(socketPrefix.count), as: UTF8.self)
    }

    private func progress(_ result: Int) throws(KeyError) -> Int {
        if result > 0 { return result }
        guard result < 0, errno == EAGAIN || errno == EINTR else { throw .unplugged }
        return 0
    }

    private static func openDevice(at path: String) throws(KeyError) -> Int32 {
        let descriptor = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
        guard descriptor >= 0 else { throw failure(errno, opening: path) }
        // A mistyped path must not get reports written into a file.
        var status = stat()
        guard fstat(descriptor, &status) == 0, status.st_mode & S_IFMT == S_IFCHR else {
            close(descriptor)
            throw .notAKey(path: path)
        }
        return descriptor
    }

    private static func connect(to path: String) throws(KeyError) -> Int32 {
        guard !path.isEmpty, !path.utf8.contains(0), let address = UnixAddress(path) else { throw .notAKey(path: path) }
        let descriptor = socket(
            AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue), 0)
        guard descriptor >= 0 else { throw failure(errno, opening: path) }
        let code = address.withPointer { Glibc.connect(descriptor, $0, $1) == 0 ? 0 : errno }
        guard code == 0 else {
            close(descriptor)
            throw failure(code, opening: path)
        }
        return descriptor
    }

    private static func failure(_ code: Int32, opening path: String) -> KeyError {
        switch code {
        case ENOENT, ENODEV, ECONNREFUSED: .noKey
        case EACCES, EPERM: .noPermission(path: path)
        case EAGAIN, EBUSY: .busy
        case EMFILE, ENFILE, ENOMEM: .outOfResources
        default: .notAKey(path: path)
        }
    }
}
