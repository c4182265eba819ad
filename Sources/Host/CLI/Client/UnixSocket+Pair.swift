import Glibc
import MortiseSystem
import MortiseWire

extension UnixSocket {
    /// Two connected sockets, which are closed on exec.
    static func pair(named name: String) throws -> (near: Descriptor, far: Descriptor) {
        var ends: [Int32] = [-1, -1]
        try systemCall("make a socket") {
            socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends)
        }
        return (Descriptor(ends[0], name: name), Descriptor(ends[1], name: name))
    }
}
