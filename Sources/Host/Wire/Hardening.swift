import CMortiseLinux
import Glibc
import MortiseSystem

/// Prepares a process to hold secrets. Each program calls this first.
package func hardenProcess() throws {
    // With a standard descriptor closed, the next file opened would take its number, and be sent the output.
    // Each is opened the wrong way, so that using it fails: closed input must not pass for an empty value.
    for number: Int32 in 0...2 where fcntl(number, F_GETFD) == -1 {
        _ = open("/dev/null", number == 0 ? O_WRONLY : O_RDONLY)
    }
    try systemCall("forbid core dumps") { mortise_forbid_inspection() }
    // The Swift runtime's crash handlers would print registers and memory.
    for fatal in [SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV] { handleUnlessIgnored(fatal, SIG_DFL) }
    // A file past its size limit is an error to report, as a full disk is.
    signal(SIGXFSZ, SIG_IGN)
    umask(0o077)
}

/// Installs a handler, unless the signal was inherited as ignored, as under `nohup` or a shell's `&`.
package func handleUnlessIgnored(_ number: Int32, _ handler: sig_t?) {
    if unsafeBitCast(signal(number, handler), to: Int.self) == 1 { signal(number, SIG_IGN) }
}

package func signalSet(of signals: [Int32]) -> sigset_t {
    var set = sigset_t()
    sigemptyset(&set)
    for number in signals { sigaddset(&set, number) }
    return set
}
