import CMortiseWipingAllocator
import Glibc
import MortiseCore

/// Lets go of a body, and what it holds, before the stack is wiped. Unchecked because only its thread touches it.
private final class Job: @unchecked Sendable {
    /// Returns whether it may have handled a secret.
    var body: (@Sendable () -> Bool)?

    init(_ body: @escaping @Sendable () -> Bool) { self.body = body }
}

/// Runs `body` on a thread of its own, which wipes its stack before it ends.
func detachThread(_ body: @escaping @Sendable () -> Void) throws {
    try detachThreadWipingIfNeeded({
        body()
        return true
    })
}

/// The same where `body` returns whether it may have handled a secret. Wiping costs more than a small request does.
func detachThreadWipingIfNeeded(_ body: @escaping @Sendable () -> Bool) throws {
    let job = Job(body)
    pthread_detach(try startThread(stackBytes: 2 << 20) { if run(job) { mortise_wipe_leftovers() } })
}

/// Never inlined, so that every frame of the job lies in the part of the stack that is wiped.
@inline(never)
private func run(_ job: Job) -> Bool {
    defer { job.body = nil }
    return job.body?() ?? true
}
