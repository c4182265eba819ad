import CMortiseLinux
import Glibc
@_spi(System) import MortiseSystem

/// Unix domain sockets.
package enum UnixSocket {
    package static func connect(to path: String) throws(SystemError) -> Descriptor {
        let socket = try make(for: path)
        // Connecting blocks while the listener's queue is full, which is for ever if the agent hangs.
        var timeout = timeval(tv_sec: Limits.Wait.agent.secondsRoundedUp, tv_usec: 0)
        setsockopt(socket.number, SOL_SOCKET, SO_SNDTIMEO, &timeout, socklen_t(MemoryLayout<timeval>.size))
        try withAddress(of: path, "connect to \(path)") { Glibc.connect(socket.number, $0, $1) }
        return socket
    }

    /// Listens at `path`, in place of whatever a dead agent left there.
    package static func listen(at path: String, mode: mode_t) throws(SystemError) -> Descriptor {
        let socket = try make(for: path)
        unlink(path)
        try withAddress(of: path, "listen at \(path)") { bind(socket.number, $0, $1) }
        try systemCall("set the permissions of \(path)") { chmod(path, mode) }
        try systemCall("listen at \(path)") { Glibc.listen(socket.number, SOMAXCONN) }
        return socket
    }

    /// Two connected sockets, which are closed on exec.
    package static func pair(named name: String) throws -> (near: Descriptor, far: Descriptor) {
        var ends: [Int32] = [-1, -1]
        try systemCall("make a socket") {
            socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends)
        }
        return (Descriptor(ends[0], name: name), Descriptor(ends[1], name: name))
    }

    /// Sends one datagram. A `path` that starts with a zero byte is a name in the abstract namespace.
    package static func send(_ text: String, to path: String) throws(SystemError) {
        let socket = try make(for: path, type: SOCK_DGRAM)
        defer { extendLifetime(socket) }
        try withAddress(of: path, "send to \(path)") { Int32(sendto(socket.number, text, text.utf8.count, 0, $0, $1)) }
    }

    private static func make(for path: String, type: __socket_type = SOCK_STREAM) throws(SystemError) -> Descriptor {
        let type = Int32(type.rawValue | SOCK_CLOEXEC.rawValue)
        return Descriptor(try systemCall("make a socket") { socket(AF_UNIX, type, 0) }, name: path)
    }

    private static func withAddress(
        of path: String, _ action: @autoclosure () -> String, _ call: (UnsafePointer<sockaddr>?, socklen_t) -> Int32
    ) throws(SystemError) {
        var name = path
        var folder: Descriptor?
        if UnixAddress(path) == nil {
            // An address holds only 107 bytes, so a socket deeper than that is reached through its open folder.
            let number = try systemCall(action()) { mortise_open_path(Files.parent(of: path)) }
            folder = Descriptor(number, name: path)
            name = "/proc/self/fd/\(number)/\(path.split(separator: "/").last ?? "")"
        }
        defer { extendLifetime(folder) }
        guard let address = UnixAddress(name) else { throw SystemError(code: ENAMETOOLONG, action: action()) }
        // The padding is left out, since it would count as part of an abstract name.
        let length = socklen_t(MemoryLayout<sa_family_t>.size + name.utf8.count)
        try systemCall(action()) { address.withPointer { pointer, _ in call(pointer, length) } }
    }
}
