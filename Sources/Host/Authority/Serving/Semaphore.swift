import Glibc
import MortiseCore

/// A counting semaphore. Unchecked because the C library's is made for several threads.
final class Semaphore: @unchecked Sendable {
    private let handle = UnsafeMutablePointer<sem_t>.allocate(capacity: 1)

    init(_ count: Int) { sem_init(handle, 0, UInt32(count)) }

    deinit { handle.deallocate() }

    func wait() { _ = try? systemCall("wait") { sem_wait(handle) } }

    func post() { sem_post(handle) }
}
