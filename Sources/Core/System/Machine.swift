import Glibc

/// The kernel's clocks, and the machine's names.
package enum Machine {
    /// A random text that is new at every boot.
    package static let bootID: String = {
        let contents = try? Files.read("/proc/sys/kernel/random/boot_id", upTo: 36)
        return contents?.withExposedBytes { String(decoding: $0, as: UTF8.self) } ?? ""
    }()

    package static var hostName: String {
        var name = [CChar](repeating: 0, count: 65)
        gethostname(&name, name.count - 1)
        return String(decoding: name.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
    }

    /// The time since boot, sleep included.
    package static var uptime: Duration { read(CLOCK_BOOTTIME) }

    /// How much of the uptime was spent asleep.
    package static var timeAsleep: Duration {
        var asleep = Duration.zero
        // A delay between the readings makes the result too small, and the next call would then seem to show a sleep.
        for _ in 0..<8 {
            let before = read(CLOCK_MONOTONIC)
            let whole = uptime
            let after = read(CLOCK_MONOTONIC)
            asleep = whole - after
            if after - before < .milliseconds(10) { break }
        }
        return asleep
    }

    /// The time since 1970, as the machine believes it.
    package static var wallTime: Duration { read(CLOCK_REALTIME) }

    /// The processor time that this thread has used, which other programs' load does not inflate.
    package static var threadTime: Duration { read(CLOCK_THREAD_CPUTIME_ID) }

    package static func pause(milliseconds: UInt32) { usleep(milliseconds * 1000) }

    private static func read(_ clock: clockid_t) -> Duration {
        var time = timespec()
        clock_gettime(clock, &time)
        return .seconds(time.tv_sec) + .nanoseconds(time.tv_nsec)
    }
}

extension Duration {
    /// This time since 1970 in UTC, as RFC 3339 writes it.
    package var timestamp: String {
        var seconds = time_t(components.seconds)
        var parts = tm()
        var text = [CChar](repeating: 0, count: 40)
        gmtime_r(&seconds, &parts)
        let length = strftime(&text, text.count, "%Y-%m-%dT%H:%M:%SZ", &parts)
        return String(decoding: text[..<length].map(UInt8.init(bitPattern:)), as: UTF8.self)
    }
}
