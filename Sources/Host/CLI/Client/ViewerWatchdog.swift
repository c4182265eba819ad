import CMortiseLinux
import Glibc
import MortiseSystem
import MortiseWire

/// A process that empties a viewer's file once the agent or this command is gone.
///
/// The command cannot do that while it is suspended, and a restarted agent cannot reach the memfd.
final class ViewerWatchdog {
    private let process: pid_t
    /// The watchdog sees this socket close, however the command ends.
    private let lifeline: Descriptor

    init(of file: Descriptor, watching agent: Descriptor) throws {
        // If SIGCHLD were ignored, the watchdog's ID could be reused before `deinit` kills it.
        signal(SIGCHLD, SIG_DFL)
        // This scope closes our copy of the watchdog's end, so that the read below returns if the watchdog dies.
        do {
            let (near, far) = try UnixSocket.pair(named: "the watchdog's lifeline")
            defer { extendLifetime(far) }
            lifeline = near
            process = try systemCall("start a process") { mortise_start_keeper(file.number, agent.number, far.number) }
        }
        // Until the watchdog sends this byte it is part of this job, and would be suspended with it.
        guard try lifeline.readSome(upTo: 1).count == 1 else {
            throw MortiseError(.failed, "The process that empties the viewer's file did not start.", remedy: .retry)
        }
    }

    /// The caller has emptied the file by now.
    deinit {
        kill(process, SIGKILL)
        _ = try? systemCall("wait for a process") { waitpid(process, nil, 0) }
    }
}
