import Glibc
import Synchronization

/// A lock that may be held for a long time, such as a whole transaction, and the state that it guards.
///
/// Unlike a `Mutex`, it can be taken with a time-out, and taking it twice on one thread is an error, not a deadlock.
/// `Sendable` is unchecked because a pthread mutex guards the state.
package final class Turn<State>: @unchecked Sendable {
    private let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
    private let holder = Atomic<pthread_t>(0)
    private var state: State
    private var deferred: [() -> Void] = []

    package init(_ state: State) {
        self.state = state
        pthread_mutex_init(mutex, nil)
    }

    deinit { mutex.deallocate() }

    package func take<Result>(_ body: (inout State) throws -> Result) throws -> Result {
        guard !isHeldByThisThread else {
            throw MortiseError(.unavailable, "The vault is busy with the operation that this was called from.")
        }
        pthread_mutex_lock(mutex)
        return try hold(body)
    }

    /// Returns nil if the lock does not become free within `limit`.
    package func take<Result>(within limit: Duration, _ body: (inout State) throws -> Result) rethrows -> Result? {
        guard !isHeldByThisThread else { return nil }
        if pthread_mutex_trylock(mutex) != 0 {
            let (seconds, attoseconds) = (Machine.wallTime + limit).components
            var deadline = timespec(tv_sec: Int(seconds), tv_nsec: Int(attoseconds / 1_000_000_000))
            guard pthread_mutex_timedlock(mutex, &deadline) == 0 else { return nil }
        }
        return try hold(body)
    }

    /// Runs `action` now or, if this thread holds the lock, right after it releases it.
    package func whenNotHeld(_ action: @escaping () -> Void) {
        if isHeldByThisThread { deferred.append(action) } else { action() }
    }

    package var isHeldByThisThread: Bool { holder.load(ordering: .relaxed) == pthread_self() }

    private func hold<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
        holder.store(pthread_self(), ordering: .relaxed)
        defer {
            let actions = exchange(&deferred, with: [])
            holder.store(0, ordering: .relaxed)
            pthread_mutex_unlock(mutex)
            for action in actions { action() }
        }
        return try body(&state)
    }
}
