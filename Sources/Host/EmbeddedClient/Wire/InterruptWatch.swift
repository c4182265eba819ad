import CLibc

/// Detects Ctrl-C during a wait for a touch, which `sudo` would otherwise ignore until the wait ends.
///
/// It installs no handler. It only blocks SIGINT, which reaches the host as usual once this is dropped.
struct InterruptWatch: ~Copyable {
    /// Readable while SIGINT is pending, or -1 if the host has no descriptor to spare.
    let descriptor: Int32
    private let hostsMask: sigset_t

    init() {
        var interrupt = sigset_t()
        var mask = sigset_t()
        sigemptyset(&interrupt)
        sigaddset(&interrupt, SIGINT)
        descriptor = signalfd(-1, &interrupt, Int32(SFD_CLOEXEC))
        if descriptor < 0 { sigemptyset(&interrupt) }
        pthread_sigmask(SIG_BLOCK, &interrupt, &mask)
        hostsMask = mask
    }

    deinit {
        if descriptor >= 0 { close(descriptor) }
        var mask = hostsMask
        pthread_sigmask(SIG_SETMASK, &mask, nil)
    }
}
