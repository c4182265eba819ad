import CMortiseWipingAllocator
import Glibc
import MortiseCore
@_spi(System) import MortiseSystem
import Synchronization

/// Runs `body` on a thread of its own, which then wipes its stack.
func detachThread(_ body: @escaping @Sendable () -> Void) throws {
    try detachThreadWipingIfNeeded({
        body()
        return true
    })
}

/// The same where `body` returns whether it may have handled a secret. Wiping costs more than a small request does.
func detachThreadWipingIfNeeded(_ body: @escaping @Sendable () -> Bool) throws { try Worker.start(body) }

/// A thread that waits a moment for another job before it ends, since a new one costs more than a small request does.
private final class Worker: Sendable {
    private static let linger = Duration.milliseconds(20)
    /// A client's next request may arrive before the thread of its last one is free.
    private static let mostIdle = 2
    private static let idle = Mutex<[(worker: Worker, wakeUp: WakeupSignal)]>([])

    private let job = Mutex<(@Sendable () -> Bool)?>(nil)

    static func start(_ body: @escaping @Sendable () -> Bool) throws {
        let waiting = idle.withLock { idle in
            idle.last?.worker.job.withLock { $0 = body }
            return idle.popLast()
        }
        if let waiting { return waiting.wakeUp.ring() }
        let worker = Worker()
        worker.job.withLock { $0 = body }
        pthread_detach(try startThread(stackBytes: 2 << 20, worker.work))
    }

    @Sendable private func work() {
        var wakeUp: WakeupSignal?
        var hasWiped = false
        repeat {
            guard runJob() else { continue }
            mortise_wipe_stack()
            hasWiped = true
        } while awaitJob(&wakeUp)
        if hasWiped { mortise_trim_heap() }
    }

    /// Never inlined, so that every frame of the job, and its release, lies in the part of the stack that is wiped.
    @inline(never)
    private func runJob() -> Bool { job.withLock { $0.take() }?() ?? false }

    private func awaitJob(_ wakeUp: inout WakeupSignal?) -> Bool {
        wakeUp = wakeUp ?? (try? WakeupSignal())
        guard let wakeUp else { return false }
        let isListed = Self.idle.withLock { idle in
            guard idle.count < Self.mostIdle else { return false }
            idle.append((self, wakeUp))
            return true
        }
        guard isListed else { return false }
        wakeUp.wait(upTo: Self.linger)
        Self.idle.withLock { $0.removeAll { $0.worker === self } }
        return job.withLock { $0 != nil }
    }
}
