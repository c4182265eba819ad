/// The rate limit of one guessable enrolment: how many guesses in a row were wrong, and the delay that follows.
package struct Attempts: Equatable, Sendable {
    /// The delays after the third miss, the fourth and so on. The last one repeats.
    private static let delays: [Duration] = [5, 30, 60, 300, 900, 3600].map { .seconds($0) }
    private static let firstDelayedMiss = 3

    private(set) var misses = 0
    /// A digest of the boot ID. Its size is fixed, so that counting a try needs no more disk space.
    private var boot = [UInt8](repeating: 0, count: keyBytes)
    private var uptimeMilliseconds: Int64 = 0

    package init() {}

    package var allowsMissWithoutDelay: Bool { misses + 1 < Self.firstDelayedMiss }

    package mutating func charge(at now: ClockReading) {
        misses += 1
        boot = Self.boot(of: now)
        uptimeMilliseconds = now.uptime.milliseconds
    }

    mutating func raise(to count: Int) { misses = max(misses, count) }

    /// How much longer the next try must wait, if at all. The wall clock is not used, since it can be set.
    package func wait(at now: ClockReading) -> Duration? {
        guard misses >= Self.firstDelayedMiss else { return nil }
        let delay = Self.delays[min(misses - Self.firstDelayedMiss, Self.delays.count - 1)]
        let missedAt = Duration.milliseconds(uptimeMilliseconds)
        // After a reboot, only the new uptime is certain to have passed.
        let elapsed = Self.boot(of: now) == boot && now.uptime >= missedAt ? now.uptime - missedAt : now.uptime
        return elapsed < delay ? delay - elapsed : nil
    }

    private static func boot(of reading: ClockReading) -> [UInt8] {
        Purpose.boot.digest(Secret(copying: reading.bootID.utf8))
    }

    package init(from reader: inout ByteReader) throws {
        misses = try reader.u32()
        boot = try reader.bytes()
        uptimeMilliseconds = try reader.i64()
    }

    package func write(to writer: inout ByteWriter) {
        writer.u32(misses)
        writer.bytes(boot)
        writer.i64(uptimeMilliseconds)
    }
}
