import Glibc
import Synchronization

/// Carries items from a producer on a new thread to a consumer on the caller's, with at most eight in between.
package final class Pipeline<Item: Sendable, Outcome: Sendable>: Sendable {
    private enum Entry {
        case item(Item)
        case end(Result<Outcome, any Error>)
    }

    private struct Abandoned: Error {}

    private let entries = Mutex<[Entry]>([])
    private let isAbandoned = Atomic(false)
    private let filled = Semaphore(0)
    private let room = Semaphore(8)

    /// Returns the result of `produce` after `consume` has had every item. If either throws, the other stops.
    package static func run(
        _ produce: @escaping @Sendable (_ send: @escaping (Item) throws -> Void) throws -> Outcome,
        consume: (Item) throws -> Void
    ) throws -> Outcome {
        let pipeline = Pipeline()
        let thread = try startThread { pipeline.add(.end(Result { try produce(pipeline.send) })) }
        defer {
            pipeline.isAbandoned.store(true, ordering: .relaxed)
            pipeline.room.post()
            pthread_join(thread, nil)
        }
        while true {
            pipeline.filled.wait()
            switch pipeline.entries.withLock({ $0.removeFirst() }) {
            case .item(let item): try consume(item)
            case .end(let outcome): return try outcome.get()
            }
            pipeline.room.post()
        }
    }

    private func send(_ item: Item) throws {
        if !isAbandoned.load(ordering: .relaxed) { room.wait() }
        guard !isAbandoned.load(ordering: .relaxed) else { throw Abandoned() }
        add(.item(item))
    }

    private func add(_ entry: Entry) {
        entries.withLock { $0.append(entry) }
        filled.post()
    }
}
