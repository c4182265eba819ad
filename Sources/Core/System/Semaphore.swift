import Glibc

/// A counting semaphore. `Sendable` is unchecked because `sem_t` is thread-safe itself.
package final class Semaphore: @unchecked Sendable {
    private let handle = UnsafeMutablePointer<sem_t>.allocate(capacity: 1)

    package init(_ count: Int) { sem_init(handle, 0, UInt32(count)) }

    deinit { handle.deallocate() }

    package func wait() { _ = try? systemCall("wait") { sem_wait(handle) } }

    package func post() { sem_post(handle) }
}
