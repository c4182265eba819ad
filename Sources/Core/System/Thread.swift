import Glibc

/// What C's one pointer carries to a new thread.
private final class Entry {
    let body: @Sendable () -> Void

    init(_ body: @escaping @Sendable () -> Void) { self.body = body }
}

/// Runs `body` on a new thread, which the caller must join or detach.
package func startThread(stackBytes: Int? = nil, _ body: @escaping @Sendable () -> Void) throws(SystemError)
    -> pthread_t
{
    var attributes = pthread_attr_t()
    pthread_attr_init(&attributes)
    defer { pthread_attr_destroy(&attributes) }
    if let stackBytes { pthread_attr_setstacksize(&attributes, stackBytes) }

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
