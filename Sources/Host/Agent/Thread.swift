import CWipingAllocator
import Glibc
import MortiseCore

private final class Job {
    /// Returns whether it may have handled a secret.
    var body: (@Sendable () -> Bool)?

    init(_ body: @escaping @Sendable () -> Bool) { self.body = body }
}

/// Runs `body` on a thread of its own, which wipes its stack before it ends.
func detachThread(_ body: @escaping @Sendable () -> Void) throws {
    try detachThread(wipingIf: {
        body()
        return true
    })
}

/// The same where `body` returns whether it may have handled a secret. Wiping costs more than a small request does.
func detachThread(wipingIf body: @escaping @Sendable () -> Bool) throws {
    var attributes = pthread_attr_t()
    pthread_attr_init(&attributes)
    defer { pthread_attr_destroy(&attributes) }
    pthread_attr_setdetachstate(&attributes, Int32(PTHREAD_CREATE_DETACHED))
    pthread_attr_setstacksize(&attributes, 2 << 20)

    let job = Unmanaged.passRetained(Job(body))
    var thread = pthread_t()
    let status = pthread_create(
        &thread, &attributes,
        { pointer in
            if let pointer, run(Unmanaged<Job>.fromOpaque(pointer).takeRetainedValue()) { mortise_wipe_leftovers() }
            return nil
        }, job.toOpaque())
    guard status == 0 else {
        job.release()
        throw SystemError(code: status, action: "start a thread")
    }
}

/// Never inlined, so that every frame of the job lies in the part of the stack that is wiped.
@inline(never)
private func run(_ job: Job) -> Bool {
    defer { job.body = nil }
    return job.body?() ?? true
}
