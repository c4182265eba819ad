import Glibc
import Synchronization

/// Lets this process's threads use one key in order of arrival. A concurrent request would invalidate a PIN token.
///
/// A thread keeps waiting while the queue moves, so many logins at once all get through. It gives up if the request at
/// the front is waiting for a person, so that nobody else has to wait for that touch.
final class KeyQueue {
    private struct Waiters {
        /// The first member is using the key.
        var members: [ObjectIdentifier] = []
        var turnBegan = ContinuousClock.now
        var blinkingSince: ContinuousClock.Instant?

        var isStuck: Bool {
            turnBegan + Timeouts.otherRequest <= .now
                || blinkingSince.map { $0 + Timeouts.otherTouch <= .now } == true
        }

        mutating func beginTurn() {
            turnBegan = .now
            blinkingSince = nil
        }
    }

    /// The queue for each address. It is global because all vaults share the keys.
    private static let queues = Mutex<[String: Waiters]>([:])

    private let address: String

    init(for address: String) { self.address = address }

    /// How long the key has been waiting for a touch. Safe to read from any thread.
    var timeBlinking: Duration? { Self.queues.withLock { $0[address]?.blinkingSince }.map { .now - $0 } }

    /// Waits for exclusive use of the key, which lasts until ``leave()``.
    func waitForTurn(unless cancellation: Cancellation) throws(KeyError) {
        let member = ObjectIdentifier(self)
        let arrival = ContinuousClock.now
        Self.queues.withLock { $0[address, default: Waiters()].members.append(member) }
        while true {
            let (ahead, isStuck) = Self.queues.withLock {
                ($0[address]?.members.firstIndex(of: member) ?? 0, $0[address]?.isStuck == true)
            }
            if ahead == 0 { return }
            let isCancelled = cancellation.isCancelled()
            guard !isCancelled, .now < arrival + (isStuck ? Timeouts.busy : Timeouts.queue) else {
                leave()
                throw isCancelled ? .cancelled : .busy
            }
            // Threads further back poll less often, so that they do not starve the one that has the key.
            usleep(UInt32(min(ahead * 500, Int(Timeouts.pollMilliseconds) * 1000)))
        }
    }

    func noteBlinking() {
        Self.queues.withLock { if $0[address]?.blinkingSince == nil { $0[address]?.blinkingSince = .now } }
    }

    /// Tells the waiting threads that the present request is about to end, so that they keep waiting.
    func noteWindingDown() { Self.queues.withLock { $0[address]?.beginTurn() } }

    func leave() {
        let member = ObjectIdentifier(self)
        Self.queues.withLock { queues in
            guard var waiters = queues[address] else { return }
            if waiters.members.first == member { waiters.beginTurn() }
            waiters.members.removeAll { $0 == member }
            queues[address] = waiters.members.isEmpty ? nil : waiters
        }
    }
}
