import Glibc

/// Work that runs on another thread while its owner continues.
///
/// `Sendable` is unchecked because the owner reads the outcome only after it has joined the thread.
package final class BackgroundJob: @unchecked Sendable {
    private var thread: pthread_t?
    private var outcome = Result<Void, any Error>.success(())

    /// Starts the work. If no thread can be started, the work is done before this returns.
    package init(_ work: @escaping @Sendable () throws -> Void) {
        let run: @Sendable () -> Void = { self.outcome = Result(catching: work) }
        do { thread = try startThread(run) } catch { run() }
    }

    /// Waits for the work to end, and rethrows its error. The owner must call this.
    package func finish() throws {
        if let thread = thread.take() { pthread_join(thread, nil) }
        try outcome.get()
    }
}
