import Glibc

/// Work that runs on a thread of its own while its owner goes on.
///
/// Unchecked because the owner reads the outcome only after it has joined the thread.
package final class SideJob: @unchecked Sendable {
    private let work: @Sendable () throws -> Void
    private var thread: pthread_t?
    private var outcome = Result<Void, any Error>.success(())

    /// Starts the work. Where no thread can be had, it is done at once.
    package init(_ work: @escaping @Sendable () throws -> Void) {
        self.work = work
        do { thread = try startThread { self.run() } } catch { run() }
    }

    /// Waits until it has ended, and throws what it threw. The owner must call this.
    package func finish() throws {
        if let thread = thread.take() { pthread_join(thread, nil) }
        try outcome.get()
    }

    private func run() { outcome = Result(catching: work) }
}
