import Glibc
import MortiseCore
@_spi(System) import MortiseSystem
import MortiseWire
import Synchronization

/// Runs jobs in order of arrival, within a memory budget and a limit on how many run at once.
final class WorkQueue: Sendable {
    private struct Ticket {
        let bytes: Int
        /// Rings once the work may start.
        let call: WakeupSignal
    }

    private struct State {
        var bytes: Int
        var concurrency: Int
        var queue: [Ticket] = []

        mutating func admit() {
            while let first = queue.first, concurrency > 0, first.bytes <= bytes {
                bytes -= first.bytes
                concurrency -= 1
                queue.removeFirst().call.ring()
            }
        }
    }

    private static let checkInterval = Duration.milliseconds(200)

    let capacity: Int
    private let state: Mutex<State>

    init(bytes: Int, concurrency: Int = .max) {
        capacity = bytes
        state = Mutex(State(bytes: bytes, concurrency: concurrency))
    }

    /// Runs `body` once there is room. A job that asks for more than the whole capacity reserves just the capacity.
    ///
    /// Until then, `waiting` is called periodically with the time waited, and can cancel the job by throwing.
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
                state.bytes += ticket.bytes
                state.concurrency += 1
            }
            state.admit()
        }
    }
}
