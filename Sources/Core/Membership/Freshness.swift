/// The time since the last check-in, by whichever clock shows the most. It never goes down.
package struct Freshness: Equatable, Sendable {
    /// Why the elapsed time can no longer be trusted. Only a check-in clears it.
    package enum ClockFault: String, Sendable {
        case clockTurnedBack, clockJumpedAhead, olderCopy, inconsistent
    }

    /// Time servers and people correct a clock by about this much.
    static let tolerance = Duration.seconds(300)

    private let wallAtCheckIn: Duration
    /// The device's own clock, if it has one.
    private let poweredAtCheckIn: Duration?
    private var highestWall: Duration
    /// The uptime and the boot at which `elapsed` was last updated.
    private(set) var uptime: Duration
    package private(set) var bootID: String
    package private(set) var elapsed = Duration.zero
    package var lapse: ClockFault?

    /// `asked` is read before the request is sent, so that delaying the answer does not lengthen the window.
    package init(checkedInAt asked: ClockReading, powered: Duration?) {
        wallAtCheckIn = asked.wallTime.stored
        highestWall = asked.wallTime.stored
        poweredAtCheckIn = powered?.stored
        bootID = asked.bootID
        uptime = asked.uptime.stored
    }

    /// Updates the elapsed time. `powered` matters after a reboot. `limit` is only used to report a clock that jumped
    /// ahead.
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
    package init(clocksFrom reader: inout ByteReader) throws {
        wallAtCheckIn = try reader.span()
        highestWall = try reader.span()
        uptime = try reader.span()
        elapsed = try reader.span()
        poweredAtCheckIn = try reader.optional { try $0.span() }
        bootID = try reader.text()
    }

    package func writeClocks(to writer: inout ByteWriter) {
        for span in [wallAtCheckIn, highestWall, uptime, elapsed] { writer.span(span) }
        writer.optional(poweredAtCheckIn) { $0.span($1) }
        writer.text(bootID)
    }
}

extension Duration {
    /// In whole milliseconds, so that saving and reading back gains or loses nothing.
    fileprivate var stored: Duration { .milliseconds(milliseconds) }
}
