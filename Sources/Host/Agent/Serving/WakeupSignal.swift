import CMortiseLinux
import Glibc
import MortiseCore

/// How one thread wakes another, which may be waiting for descriptors too.
struct WakeupSignal: Sendable {
    /// Readable from a ring until the next ``wait()``.
    let descriptor: Descriptor

    init() throws {
        descriptor = Descriptor(try systemCall("make an event") { eventfd(0, Int32(EFD_CLOEXEC)) }, name: "an event")
    }

    func ring() { eventfd_write(descriptor.number, 1) }

    /// Returns once it has rung since the last call, or a signal has come.
    func wait() {
        var rings: eventfd_t = 0
        eventfd_read(descriptor.number, &rings)
    }
}
