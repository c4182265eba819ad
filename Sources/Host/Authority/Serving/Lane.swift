import Glibc
import MortiseCore
import Synchronization

/// A counting semaphore. Unchecked because the C library's is made for several threads.
final class Semaphore: @unchecked Sendable {
    private let handle = UnsafeMutablePointer<sem_t>.allocate(capacity: 1)

    init(_ count: Int) { sem_init(handle, 0, UInt32(count)) }

    deinit { handle.deallocate() }

    func wait() { _ = try? systemCall("wait") { sem_wait(handle) } }

    func post() { sem_post(handle) }
}

/// Lets a few threads do one kind of work at a time, and some more wait for it. Any others are turned away.
final class Lane: Sendable {
    static let busy = MortiseError(.unavailable, "The authority is too busy.", advice: "Try again in a moment.")

    private let places: Semaphore
    private let capacity: Int
    private let present = Atomic(0)

    init(_ size: (width: Int, queue: Int), narrowedTo widest: Int = .max) {
        let width = min(size.width, widest)
        (places, capacity) = (Semaphore(width), width + size.queue)
    }

    func pass<Result>(_ work: () throws -> Result) throws -> Result {
        defer { present.subtract(1, ordering: .relaxed) }
        guard present.add(1, ordering: .relaxed).newValue <= capacity else { throw Self.busy }
        places.wait()
        defer { places.post() }
        return try work()
    }
}
