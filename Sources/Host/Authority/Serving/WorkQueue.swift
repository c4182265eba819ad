import MortiseCore
import Synchronization

/// Limits how many threads do one kind of work at a time, and how many more may wait. Others are refused.
final class WorkQueue: Sendable {
    typealias Size = (width: Int, queue: Int)

    static let busy = MortiseError(.unavailable, "The authority is too busy.", advice: "Try again in a moment.")

    private let places: Semaphore
    private let capacity: Int
    private let present = Atomic(0)

    init(_ size: Size) {
        places = Semaphore(size.width)
        capacity = size.width + size.queue
    }

    func pass<Result>(_ work: () throws -> Result) throws -> Result {
        defer { present.subtract(1, ordering: .relaxed) }
        guard present.add(1, ordering: .relaxed).newValue <= capacity else { throw Self.busy }
        places.wait()
        defer { places.post() }
        return try work()
    }
}
