import CMortiseLinux
import Glibc

/// Lets one thread wake another, which may be polling other descriptors too.
@_spi(System) public struct WakeupSignal: Sendable {
    /// Readable from a ring until the next wait.
    package let descriptor: Descriptor

    /// Makes a signal that has not rung.
    public init() throws {
        descriptor = Descriptor(try systemCall("make an event") { eventfd(0, Int32(EFD_CLOEXEC)) }, name: "an event")
    }

    /// The descriptor's number, for `poll`.
    public var descriptorNumber: Int32 { descriptor.number }

    /// Wakes the waiting thread, or makes its next wait return at once.
    public func ring() { eventfd_write(descriptor.number, 1) }

    /// Returns once it has rung since the last wait, or a signal has interrupted the thread.
    package func wait() {
        var rings: eventfd_t = 0
        eventfd_read(descriptor.number, &rings)
    }

    /// Like ``wait()``, but for at most `time`. Only one thread may wait on a signal.
    public func wait(upTo time: Duration) { if descriptor.isReadable(within: time) { wait() } }
}
