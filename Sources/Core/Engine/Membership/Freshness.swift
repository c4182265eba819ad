/// How much time has passed since a check-in, by the most that any clock will own to. It never goes down.
package struct Freshness: Equatable, Sendable {
    /// Why the count can no longer be believed. Only a check-in ends it.
    enum Lapse: String, Sendable {
        case clockTurnedBack, clockJumpedAhead, olderCopy, inconsistent
    }

    /// Time servers and people correct a clock by about this much.
    static let tolerance = Duration.seconds(300)

    private let wallAtCheckIn: Duration
    /// The device's own clock, if it has one.
    private let poweredAtCheckIn: Duration?
    private var highestWall: Duration
    /// The reading at which `elapsed` was true.
    private(set) var (bootID, uptime): (String, Duration)
    private(set) var elapsed = Duration.zero
    var lapse: Lapse?

    /// `asked` is from before the request was sent, so that holding the answer back gains nothing.
    package init(checkedInAt asked: ClockReading, powered: Duration?) {
        wallAtCheckIn = asked.wallTime.stored
        highestWall = asked.wallTime.stored
        poweredAtCheckIn = powered?.stored
        bootID = asked.bootID
        uptime = asked.uptime.stored
    }

    /// Takes a reading into account. `powered` matters after a reboot, and `limit` only to name a clock that leapt.
    package mutating func advance(to now: ClockReading, powered: Duration? = nil, limit: Duration) {
        let wall = now.wallTime.stored
        let nowUp = now.uptime.stored
        let isSameBoot = now.bootID == bootID
        if isSameBoot, nowUp < uptime { lapse = lapse ?? .inconsistent }
        if wall < highestWall - Self.tolerance { lapse = lapse ?? .clockTurnedBack }
        let running = elapsed + (isSameBoot ? max(.zero, nowUp - uptime) : nowUp)
        let byDevice = poweredAtCheckIn.flatMap { start in powered.map { $0.stored - start } } ?? .zero
        elapsed = max(running, wall - wallAtCheckIn, byDevice)
        if isSameBoot, elapsed >= limit, running + Self.tolerance < elapsed, running < limit {
            lapse = lapse ?? .clockJumpedAhead
        }
        highestWall = max(highestWall, wall)
        bootID = now.bootID
        uptime = nowUp
    }

    /// Reads all but the lapse, which is stored apart since the anchor covers it.
    init(clocksFrom reader: inout ByteReader) throws {
        wallAtCheckIn = try reader.span()
        highestWall = try reader.span()
        uptime = try reader.span()
        elapsed = try reader.span()
        poweredAtCheckIn = try reader.optional { try $0.span() }
        bootID = try reader.text()
    }

    func writeClocks(to writer: inout ByteWriter) {
        for span in [wallAtCheckIn, highestWall, uptime, elapsed] { writer.span(span) }
        writer.optional(poweredAtCheckIn) { $0.span($1) }
        writer.text(bootID)
    }
}

extension Duration {
    /// In whole milliseconds, so that saving and reading back gains or loses nothing.
    fileprivate var stored: Duration { .milliseconds(milliseconds) }
}
