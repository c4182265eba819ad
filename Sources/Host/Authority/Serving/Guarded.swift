import Glibc

/// A value behind the C library's mutex.
///
/// The standard library's `Mutex` spins, and then hands itself to the next thread in line even while that is waiting
/// for a processor. With more threads than processors, that took a third of a check-in's time.
///
/// Unchecked because the value is reached only under the lock.
final class Guarded<Value: Sendable>: @unchecked Sendable {
    private let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
    private var value: Value

    init(_ value: Value) {
        self.value = value
        pthread_mutex_init(mutex, nil)
    }

    deinit { mutex.deallocate() }

    func withLock<Result>(_ body: (inout Value) -> Result) -> Result {
        pthread_mutex_lock(mutex)
        defer { pthread_mutex_unlock(mutex) }
        return body(&value)
    }
}
