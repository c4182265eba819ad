import Glibc

/// A thread that is joined when this object goes.
///
/// Its stack is its own, and is unmapped then. The C library would keep one for reuse, with whatever libfido2 had left
/// on it of a secret.
final class Thread {
    private final class Body {
        let run: () -> Void

        init(_ run: @escaping () -> Void) { self.run = run }
    }

    private static let stackBytes = 1 << 20

    private let stack: UnsafeMutableRawPointer
    private let handle: pthread_t

    init(running run: @escaping () -> Void) throws(Fault) {
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK
        guard let stack = mmap(nil, Self.stackBytes, PROT_READ | PROT_WRITE, flags, -1, 0), stack != MAP_FAILED else {
            throw .outOfResources
        }
        var attributes = pthread_attr_t()
        var handle = pthread_t()
        pthread_attr_init(&attributes)
        defer { pthread_attr_destroy(&attributes) }
        let body = Unmanaged.passRetained(Body(run))
        // The lowest page is the guard against an overflow.
        guard mprotect(stack, Int(getpagesize()), PROT_NONE) == 0,
            pthread_attr_setstack(&attributes, stack, Self.stackBytes) == 0,
            pthread_create(
                &handle, &attributes,
                { address in
                    if let address { Unmanaged<Body>.fromOpaque(address).takeRetainedValue().run() }
                    return nil
                }, body.toOpaque()) == 0
        else {
            body.release()
            munmap(stack, Self.stackBytes)
            throw .outOfResources
        }
        self.stack = stack
        self.handle = handle
    }

    deinit {
        pthread_join(handle, nil)
        munmap(stack, Self.stackBytes)
    }
}
