import Glibc

/// Runs `body` on a new thread, which the caller must join or detach.
package func startThread(stackBytes: Int? = nil, _ body: @escaping @Sendable () -> Void) throws(SystemError)
    -> pthread_t
{
    try createThread(body) { attributes in stackBytes.map { pthread_attr_setstacksize(&attributes, $0) } ?? 0 }
}

/// Runs `body` on a new thread that nobody waits for.
@_spi(System) public func startDetachedThread(_ body: @escaping @Sendable () -> Void) throws {
    pthread_detach(try startThread(body))
}

/// A thread that is joined when this object is released. Until then, nothing else may use what its body captures.
///
/// Its stack is then unmapped. The C library would keep a stack of its own for reuse, with any secret left on it.
@_spi(System) public final class ScopedThread {
    private static let stackBytes = 1 << 20

    private let stack: UnsafeMutableRawPointer
    private let handle: pthread_t

    /// Starts the thread.
    public init(_ body: @escaping () -> Void) throws {
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK
        guard let stack = mmap(nil, Self.stackBytes, PROT_READ | PROT_WRITE, flags, -1, 0), stack != MAP_FAILED else {
            throw SystemError(code: errno, action: "start a thread")
        }
        do {
            // The lowest page guards against a stack overflow.
            try systemCall("start a thread") { mprotect(stack, Int(getpagesize()), PROT_NONE) }
            handle = try createThread(body) { pthread_attr_setstack(&$0, stack, Self.stackBytes) }
        } catch {
            munmap(stack, Self.stackBytes)
            throw error
        }
        self.stack = stack
    }

    deinit {
        pthread_join(handle, nil)
        munmap(stack, Self.stackBytes)
    }
}

/// Boxes a closure, so that it can pass through the one pointer that `pthread_create` gives a thread.
private final class Entry {
    let body: () -> Void

    init(_ body: @escaping () -> Void) { self.body = body }
}

private func createThread(_ body: @escaping () -> Void, configure: (inout pthread_attr_t) -> Int32) throws(SystemError)
    -> pthread_t
{
    var attributes = pthread_attr_t()
    pthread_attr_init(&attributes)
    defer { pthread_attr_destroy(&attributes) }
    let refusal = configure(&attributes)
    guard refusal == 0 else { throw SystemError(code: refusal, action: "start a thread") }

    let entry = Unmanaged.passRetained(Entry(body))
    var thread = pthread_t()
    let status = pthread_create(
        &thread, &attributes,
        { pointer in
            if let pointer { Unmanaged<Entry>.fromOpaque(pointer).takeRetainedValue().body() }
            return nil
        }, entry.toOpaque())
    guard status == 0 else {
        entry.release()
        throw SystemError(code: status, action: "start a thread")
    }
    return thread
}
