import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire

/// Becomes readable when a vault may have been idle for too long. It counts time asleep, and never fires while unset.
struct IdleTimer: Sendable {
    let descriptor: Descriptor

    init() throws {
        let number = try systemCall("make a timer") { timerfd_create(CLOCK_BOOTTIME, Int32(TFD_CLOEXEC)) }
        descriptor = Descriptor(number, name: "the idle timer")
    }

    /// Replaces the setting, and forgets any firing that has not been noticed.
    func set(to delay: Duration?) {
        var setting = itimerspec()
        // Rounded up, since zero would unset it.
        if let milliseconds = delay.map({ Int($0.milliseconds) + 1 }) {
            setting.it_value = timespec(tv_sec: milliseconds / 1000, tv_nsec: milliseconds % 1000 * 1_000_000)
        }
        timerfd_settime(descriptor.number, 0, &setting, nil)
    }
}
