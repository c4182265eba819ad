import CMortiseLinux
import Glibc
import MortiseSystem

/// Stream sockets that are named by a path.
package enum UnixSocket {
    package static func connect(to path: String) throws(SystemError) -> Descriptor {
        let socket = try make(for: path)
        // Connecting blocks while the listener's queue is full, which is for ever if the agent hangs.
        var patience = timeval(tv_sec: Limits.Wait.agent.secondsRoundedUp, tv_usec: 0)
        setsockopt(socket.number, SOL_SOCKET, SO_SNDTIMEO, &patience, socklen_t(MemoryLayout<timeval>.size))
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

    private static func make(for path: String) throws(SystemError) -> Descriptor {
        let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
        return Descriptor(try systemCall("make a socket") { socket(AF_UNIX, type, 0) }, name: path)
    }

    private static func withAddress(
        of path: String, _ action: @autoclosure () -> String, _ call: (UnsafePointer<sockaddr>, socklen_t) -> Int32
    ) throws(SystemError) {
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        let room = MemoryLayout.size(ofValue: address.sun_path)
        var (name, folder): (String, Descriptor?) = (path, nil)
        if path.utf8.count >= room {
            // An address holds only 107 bytes, so a socket deeper than that is reached through its open folder.
            let number = try systemCall(action()) { mortise_open_path(Files.parent(of: path)) }
            folder = Descriptor(number, name: path)
            name = "/proc/self/fd/\(number)/\(path.split(separator: "/").last ?? "")"
        }
        defer { extendLifetime(folder) }
        guard name.utf8.count < room else { throw SystemError(code: ENAMETOOLONG, action: action()) }
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: name.utf8) }
        try systemCall(action()) {
            withUnsafePointer(to: address) {
                $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                    call($0, socklen_t(MemoryLayout<sockaddr_un>.size))
                }
            }
        }
    }
}
