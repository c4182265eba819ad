/// The source of time for delays and the idle lock.
public protocol VaultClock: Sendable {
    /// Reads the clocks.
    func now() -> ClockReading
}

/// What the machine's clocks said at one moment.
public struct ClockReading: Equatable, Sendable {
    /// The time since 1970. Anyone may have set it, so it never shortens or lengthens a delay.
    public var wallTime: Duration

    /// The time since boot, sleep included. Nobody can set it.
    public var uptime: Duration

    /// A text that is new at every boot.
    public var bootID: String

    /// How much of the uptime was spent asleep. A vault locks when this grows.
    public var asleep: Duration

    /// Makes a reading.
    public init(wallTime: Duration, uptime: Duration, bootID: String, asleep: Duration = .zero) {
        self.asleep = asleep
        self.wallTime = wallTime
        self.uptime = uptime
        self.bootID = bootID
    }
}
