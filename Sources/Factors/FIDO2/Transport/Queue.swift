import Glibc
import Synchronization

/// Gives this process's threads one key in the order in which they came. A second request would void a PIN token.
///
/// A queue that moves is waited out, so that many logins at once all get through. One that stands behind a person
/// is left, so that a request that waits for a touch never makes another wait with it.
final class Queue {
    private struct Line {
        /// The first has the key.
        var members: [ObjectIdentifier] = []
        var turnBegan = ContinuousClock.now
        var blinkingSince: ContinuousClock.Instant?

        var isStuck: Bool {
            turnBegan + Timeouts.anothersTurn <= .now
                || blinkingSince.map { $0 + Timeouts.anothersTouch <= .now } == true
        }

        mutating func beginTurn() {
            turnBegan = .now
            blinkingSince = nil
        }
    }

    /// By address. Global, as the keys themselves are.
    private static let lines = Mutex<[String: Line]>([:])

    private let address: String

    init(for address: String) { self.address = address }

    /// How long the key has been asking for a touch. Any thread may ask.
    var timeBlinking: Duration? { Self.lines.withLock { $0[address]?.blinkingSince }.map { .now - $0 } }

    /// Returns with the key, which is kept until ``leave()``.
    func waitForTurn(unless cancellation: Cancellation) throws(Fault) {
        let member = ObjectIdentifier(self)
        let arrival = ContinuousClock.now
        Self.lines.withLock { $0[address, default: Line()].members.append(member) }
        while true {
            let (ahead, isStuck) = Self.lines.withLock {
                ($0[address]?.members.firstIndex(of: member) ?? 0, $0[address]?.isStuck == true)
            }
            if ahead == 0 { return }
            let isCancelled = cancellation.isCancelled()
            guard !isCancelled, .now < arrival + (isStuck ? Timeouts.busy : Timeouts.queue) else {
                leave()
                throw isCancelled ? .cancelled : .busy
            }
            // Those far back look seldom, or a group would take the processor from the one that has the key.
            usleep(UInt32(min(ahead * 500, Int(Timeouts.glanceMilliseconds) * 1000)))
        }
    }

    func noteBlinking() {
        Self.lines.withLock { if $0[address]?.blinkingSince == nil { $0[address]?.blinkingSince = .now } }
    }

    /// The turn is about to end, so it is worth waiting for again.
    func noteWindingDown() { Self.lines.withLock { $0[address]?.beginTurn() } }

    func leave() {
        let member = ObjectIdentifier(self)
        Self.lines.withLock { lines in
            guard var line = lines[address] else { return }
            if line.members.first == member { line.beginTurn() }
            line.members.removeAll { $0 == member }
            lines[address] = line.members.isEmpty ? nil : line
        }
    }
}
