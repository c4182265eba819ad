import MortiseCore
@_spi(System) import MortiseSystem
import Synchronization

/// Repeats a job on a thread of its own, with growing pauses, for as long as it has more to do.
final class RetryLoop: Sendable {
    /// Returns whether to try again, and how soon it has work that is due anyway.
    typealias Job = @Sendable () -> (isUnfinished: Bool, due: Duration?)

    private static let pauses = Duration.milliseconds(250)...Duration.seconds(30)

    private struct State {
        /// Nil while no thread runs.
        var wakeUp: WakeupSignal?
        var isWanted = false
    }

    private let state = Mutex(State())

    /// Has the job run at least once more, and soon.
    func start(_ job: @escaping Job) {
        state.withLock { state in
            state.isWanted = true
            if let wakeUp = state.wakeUp { return wakeUp.ring() }
            guard let wakeUp = try? WakeupSignal(), (try? detachThread { [self] in run(job, wakeUp) }) != nil else {
                return
            }
            state.wakeUp = wakeUp
        }
    }

    private func run(_ job: Job, _ wakeUp: WakeupSignal) {
        var pause = Self.pauses.lowerBound
        while true {
            if state.withLock({ exchange(&$0.isWanted, with: false) }) { pause = Self.pauses.lowerBound }
            let (isUnfinished, due) = job()
            if let wait = [isUnfinished ? pause : nil, due].compactMap(\.self).min() {
                wakeUp.wait(upTo: wait + .milliseconds(1))
                pause = min(pause * 3 / 2, Self.pauses.upperBound)
                continue
            }
            let isOver = state.withLock { state in
                if !state.isWanted { state.wakeUp = nil }
                return !state.isWanted
            }
            if isOver { return }
        }
    }
}
