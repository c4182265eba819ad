import Glibc

/// Wakes a thread that is in `poll`. It goes on ringing until it is hushed.
final class WakeupSignal: Sendable {
    /// Readable while the bell rings.
    let descriptor: Int32
    private let rope: Int32

    init() throws(Fault) {
        var ends: [Int32] = [-1, -1]
        let type = SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue
        guard socketpair(AF_UNIX, Int32(type), 0, &ends) == 0 else { throw .outOfResources }
        descriptor = ends[0]
        rope = ends[1]
    }

    deinit {
        close(descriptor)
        close(rope)
    }

    /// The write fails only if the socket is full, and then the bell is ringing already.
    func ring() { _ = write(rope, [0 as UInt8], 1) }

    /// Pauses until it rings, but for no more than a glance, and hushes it.
    func glance() {
        var watched = pollfd(fd: descriptor, events: Int16(POLLIN), revents: 0)
        poll(&watched, 1, Timeouts.glanceMilliseconds)
        var rings = [UInt8](repeating: 0, count: 64)
        _ = read(descriptor, &rings, rings.count)
    }
}
