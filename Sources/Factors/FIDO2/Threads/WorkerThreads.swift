import Synchronization

/// What ends a wait for a key early.
struct Cancellation {
    static var never: Cancellation { Cancellation { false } }

    /// Rings when ``isCancelled`` turns true. Without one, that is seen at the next glance.
    var wakeup: WakeupSignal?
    let isCancelled: () -> Bool
}

/// Threads that each talk to one key, since a call into libfido2 lasts as long as the key takes.
///
/// One thread directs a crew, and it alone talks to the person. No thread of a crew outlasts it.
final class WorkerThreads<Outcome> {
    /// Unchecked because outcomes hold devices. Each is handed over under the lock, and its job has then let go of it.
    private final class ResultQueue: @unchecked Sendable {
        let lock = Mutex(())
        let isDismissed = Atomic(false)
        var outcomes: [Outcome] = []
    }

    private(set) var outstanding = 0
    private let results = ResultQueue()
    private let finished: WakeupSignal
    private let dismissal: WakeupSignal
    private var threads: [Thread] = []

    init() throws(Fault) { (finished, dismissal) = (try WakeupSignal(), try WakeupSignal()) }

    deinit { dismiss() }

    /// Runs `job` on a new thread. Until its outcome is collected, nothing else may use what it captures.
    func start(_ job: @escaping (Cancellation) -> Outcome) throws(Fault) {
        if outstanding == 0 { threads = [] }
        threads.append(
            try Thread { [results, finished, dismissal] in
                let outcome = job(Cancellation(wakeup: dismissal) { results.isDismissed.load(ordering: .acquiring) })
                results.lock.withLock { _ in results.outcomes.append(outcome) }
                finished.ring()
            })
        outstanding += 1
    }

    /// The outcomes that have come in since the last call, oldest first.
    func collect() -> [Outcome] {
        var outcomes: [Outcome] = []
        results.lock.withLock { _ in swap(&outcomes, &results.outcomes) }
        outstanding -= outcomes.count
        return outcomes
    }

    /// Pauses until an outcome may have come in, but for no more than a glance.
    func glance() { finished.glance() }

    /// Cancels every job, and returns once each has left its key idle.
    func dismiss() {
        results.isDismissed.store(true, ordering: .releasing)
        dismissal.ring()
        threads = []
        // A device refers to the desk, so one that was left on it would never be closed.
        _ = collect()
    }
}
