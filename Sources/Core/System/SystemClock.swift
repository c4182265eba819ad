/// This machine's clocks.
public struct SystemClock: VaultClock {
    /// Makes the clock.
    public init() {}

    /// Reads the clocks.
    public func now() -> ClockReading {
        ClockReading(
            wallTime: Machine.wallTime, uptime: Machine.uptime, bootID: Machine.bootID, asleep: Machine.timeAsleep)
    }
}
