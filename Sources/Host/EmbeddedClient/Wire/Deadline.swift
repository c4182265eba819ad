import CLibc

/// When a wait must end, in milliseconds of the monotonic clock.
struct Deadline {
    let time: Int64

    static var now: Int64 {
        var reading = timespec()
        clock_gettime(CLOCK_MONOTONIC, &reading)
        return Int64(reading.tv_sec) * 1000 + Int64(reading.tv_nsec) / 1_000_000
    }

    /// Throws if the deadline has passed.
    func millisecondsLeft() throws(ClientError) -> Int32 {
        let left = time - Self.now
        guard left > 0 else { throw .timedOut }
        return Int32(clamping: left)
    }
}
