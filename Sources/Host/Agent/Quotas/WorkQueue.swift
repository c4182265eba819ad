import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// Lets work run in the order that it came, as far as some memory and a number of places go.
final class WorkQueue: Sendable {
    private struct Ticket {
        let bytes: Int
        /// Rings once the work may start.
        let call: WakeupSignal
    }

    private struct State {
        var bytes: Int
        var places: Int
        var queue: [Ticket] = []

        mutating func admit() {
            while let first = queue.first, places > 0, first.bytes <= bytes {
                bytes = bytes - first.bytes
                places = places - 1
                queue.removeFirst().call.ring()
            }
        }
    }

    private static let checkInterval = Duration.milliseconds(200)

    let capacity: Int
    private let state: Mutex<State>

    init(bytes: Int, places: Int = .max) {
        capacity = bytes
        state = Mutex(State(bytes: bytes, places: places))
    }

    /// Runs `body` in its turn, counting at most the lane's whole capacity for it.
    ///
    /// Until then, `waiting` is told now and again how long it has been, and gives up the turn by throwing.
    func run<Result>(taking bytes: Int, waiting: (Duration) throws -> Void, _ body: () throws -> Result) throws
        -> Result
    {
        let ticket = Ticket(bytes: min(bytes, capacity), call: try WakeupSignal())
        state.withLock { state in
            state.queue.append(ticket)
            state.admit()
        }
        defer { leave(ticket) }
        let start = Machine.uptime
        while try waitForAny([(ticket.call.descriptor, POLLIN)], until: Machine.uptime + Self.checkInterval) == nil {
            try waiting(Machine.uptime - start)
        }
        return try body()
    }

    private func leave(_ ticket: Ticket) {
        state.withLock { state in
            if let place = state.queue.firstIndex(where: { $0.call.descriptor === ticket.call.descriptor }) {
                state.queue.remove(at: place)
            } else {
                state.bytes = state.bytes + ticket.bytes
                state.places = state.places + 1
            }
            state.admit()
        }
    }
}
