import Glibc
@_spi(System) import MortiseSystem
import Synchronization

/// Shares a walk over a tree among a few threads. The time goes to the kernel's work for each file, which scales.
final class ParallelWalk {
    /// Fewer entries are done before a thread has paid for itself.
    private static let fewestToShare = 4

    /// How many more threads may work.
    private let spare = Mutex(0)

    /// A small tree is left to the calling thread.
    func allowThreads(forTreeOf entries: Int) {
        spare.withLock { $0 = entries < 1000 ? 0 : min(4, sysconf(Int32(_SC_NPROCESSORS_ONLN))) - 1 }
    }

    /// Returns once every call has ended. After a failure no more begin. `body` may call this again.
    func forEach(_ entries: [Entry], _ body: @escaping (Entry) throws -> Void) throws {
        let state = Mutex<(next: Int, failure: (any Error)?)>((0, nil))
        func visitNext() -> Bool {
            let index = state.withLock { $0.failure == nil ? exchange(&$0.next, with: $0.next + 1) : entries.count }
            guard index < entries.count else { return false }
            do { try body(entries[index]) } catch { state.withLock { $0.failure = $0.failure ?? error } }
            return true
        }
        var threads: [ScopedThread] = []
        repeat {
            guard entries.count - state.withLock({ $0.next }) >= Self.fewestToShare, takeSpare() else { continue }
            threads.append(
                try ScopedThread { [self] in
                    while visitNext() {}
                    spare.withLock { $0 += 1 }
                })
        } while visitNext()
        if !threads.isEmpty {
            // Another thread may work while this one waits.
            spare.withLock { $0 += 1 }
            threads = []
            spare.withLock { $0 -= 1 }
        }
        if let failure = state.withLock({ $0.failure }) { throw failure }
    }

    private func takeSpare() -> Bool {
        spare.withLock { spare in
            guard spare > 0 else { return false }
            spare -= 1
            return true
        }
    }
}
