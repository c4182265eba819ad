@_spi(System) import MortiseSystem
import Synchronization

/// Tells a wait for a key when to give up.
struct Cancellation {
    static var never: Cancellation { Cancellation { false } }

    /// Rings when ``isCancelled`` becomes true. Without it, cancellation is noticed at the next poll.
    var wakeup: WakeupSignal?
    let isCancelled: () -> Bool
}

/// Threads that each talk to one key, since a call into libfido2 blocks until the key answers.
///
/// Only the thread that owns this object talks to the user. No worker outlives the object.
final class WorkerThreads<Outcome> {
    /// Unchecked because outcomes hold devices. A worker is done with each before it hands it over under the lock.
    private final class ResultQueue: @unchecked Sendable {
        let lock = Mutex(())
        let isDismissed = Atomic(false)
        var outcomes: [Outcome] = []
    }

    private(set) var outstanding = 0
    private let results = ResultQueue()
    private let finished: WakeupSignal
    private let dismissal: WakeupSignal
    private var threads: [ScopedThread] = []

    init() throws(KeyError) {
        guard let finished = try? WakeupSignal(), let dismissal = try? WakeupSignal() else { throw .outOfResources }
        self.finished = finished
        self.dismissal = dismissal
    }

    deinit { dismiss() }

    /// Runs `job` on a new thread. Until its outcome is collected, nothing else may use what it captures.
    func start(_ job: @escaping (Cancellation) -> Outcome) throws(KeyError) {
        if outstanding == 0 { threads = [] }
        let thread = try? ScopedThread { [results, finished, dismissal] in
            let outcome = job(Cancellation(wakeup: dismissal) { results.isDismissed.load(ordering: .acquiring) })
            results.lock.withLock { _ in results.outcomes.append(outcome) }
            finished.ring()
        }
        guard let thread else { throw .outOfResources }
        threads.append(thread)
        outstanding += 1
    }

    /// The outcomes that have come in since the last call, oldest first.
    func collect() -> [Outcome] {
        var outcomes: [Outcome] = []
        results.lock.withLock { _ in swap(&outcomes, &results.outcomes) }
        outstanding -= outcomes.count
        return outcomes
    }

    /// Waits until an outcome may have come in, for at most one poll interval.
    func pollOnce() { finished.wait(upTo: .milliseconds(Timeouts.pollMilliseconds)) }

    /// Cancels every job, and returns once each has left its key idle.
    func dismiss() {
        results.isDismissed.store(true, ordering: .releasing)
        dismissal.ring()
        threads = []
        // A device's cancellation refers to `results`, so a device left there would be in a cycle and never close.
        _ = collect()
    }
}
