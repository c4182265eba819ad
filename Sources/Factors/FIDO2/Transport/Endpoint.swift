import Glibc

/// A hidraw device or a stream socket, opened so that it never blocks and no child process inherits it.
final class Endpoint {
    /// Changes whenever a key is plugged in anew at an address, since its file is then made anew.
    struct Stamp: Equatable {
        fileprivate let inode: ino_t
        fileprivate let changed: [Int]
    }

    private static let socketPrefix = "unix:"

    /// What tells this key from others of its model, if anything does.
    let mark: [UInt8]
    private let isSocket: Bool
    private let descriptor: Int32

    init(_ address: String) throws(Fault) {
        let socketPath = Self.socketPath(in: address)
        isSocket = socketPath != nil
        descriptor = if let socketPath { try Self.connect(to: socketPath) } else { try Self.openDevice(at: address) }
        mark = isSocket ? Array(address.utf8) : usbSerialNumber(at: address)
    }

    deinit { close(descriptor) }

    static func isSocket(_ address: String) -> Bool { socketPath(in: address) != nil }

    /// Nil if there is nothing at `address`.
    static func stamp(of address: String) -> Stamp? {
        var status = stat()
        guard stat(socketPath(in: address) ?? address, &status) == 0 else { return nil }
        return Stamp(inode: status.st_ino, changed: [status.st_ctim.tv_sec, status.st_ctim.tv_nsec])
    }

    /// Takes the lock that other users of libfido2 take, unless one has it. On a socket it would shut out nobody.
    func lock() -> Bool { isSocket || flock(descriptor, LOCK_EX | LOCK_NB) == 0 }

    func unlock() { if !isSocket { flock(descriptor, LOCK_UN) } }

    /// Up to `count` bytes, or none if none are waiting.
    func receive(atMost count: Int) throws(Fault) -> ArraySlice<UInt8> {
        var bytes = [UInt8](repeating: 0, count: count)
        let received = try progress(read(descriptor, &bytes, count))
        return bytes.prefix(received)
    }

    /// What must be written for a report that is led by its number, which hidraw wants and a socket does not.
    func framing(_ numberedReport: [UInt8]) -> ArraySlice<UInt8> { numberedReport.dropFirst(isSocket ? 1 : 0) }

    /// Returns how many of `bytes` went out.
    func send(_ bytes: ArraySlice<UInt8>) throws(Fault) -> Int {
        let sent = bytes.withUnsafeBytes {
            isSocket
                ? Glibc.send(descriptor, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL))
                : write(descriptor, $0.baseAddress, $0.count)
        }
        return try progress(sent)
    }

    /// Pauses until `event` may have come or `wakeup` rings, but for no more than a glance.
    func glance(for event: Int32, or wakeup: WakeupSignal?) {
        var watched = [
            pollfd(fd: descriptor, events: Int16(event), revents: 0),
            pollfd(fd: wakeup?.descriptor ?? -1, events: Int16(POLLIN), revents: 0),
        ]
        poll(&watched, nfds_t(watched.count), Timeouts.glanceMilliseconds)
    }

    private static func socketPath(in address: String) -> String? {
        guard address.utf8.starts(with: socketPrefix.utf8) else { return nil }
        return String(decoding: address.utf8.dropFirst(socketPrefix.count), as: UTF8.self)
    }

    private func progress(_ result: Int) throws(Fault) -> Int {
        if result > 0 { return result }
        guard result < 0, errno == EAGAIN || errno == EINTR else { throw .unplugged }
        return 0
    }

    private static func openDevice(at path: String) throws(Fault) -> Int32 {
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

    private static func connect(to path: String) throws(Fault) -> Int32 {
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        guard 1..<MemoryLayout.size(ofValue: address.sun_path) ~= path.utf8.count, !path.utf8.contains(0) else {
            throw .notAKey(path: path)
        }
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }

        let descriptor = socket(
            AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue), 0)
        guard descriptor >= 0 else { throw failure(errno, opening: path) }
        let code = withUnsafeBytes(of: address) {
            let start = $0.baseAddress?.assumingMemoryBound(to: sockaddr.self)
            return Glibc.connect(descriptor, start, socklen_t($0.count)) == 0 ? 0 : errno
        }
        guard code == 0 else {
            close(descriptor)
            throw failure(code, opening: path)
        }
        return descriptor
    }

    private static func failure(_ code: Int32, opening path: String) -> Fault {
        switch code {
        case ENOENT, ENODEV, ECONNREFUSED: .noKey
        case EACCES, EPERM: .noPermission(path: path)
        case EAGAIN, EBUSY: .busy
        case EMFILE, ENFILE, ENOMEM: .outOfResources
        default: .notAKey(path: path)
        }
    }
}
