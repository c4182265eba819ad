import CMortiseLinux
import Glibc
import MortiseSystem
import MortiseWire

/// A process that empties a viewer's file once the agent or this command is gone.
///
/// The command cannot see to that while it is stopped, and a later agent has no way to a memfd.
final class ViewKeeper {
    private let process: pid_t
    /// The keeper sees this close, however the command ends.
    private let lifeline: Descriptor

    init(of file: Descriptor, watching agent: Descriptor) throws {
        // Were it ignored, the keeper's ID could be another's by the time that it is used.
        signal(SIGCHLD, SIG_DFL)
        // The keeper's end is closed here first, so that the read below ends if the keeper does.
        do {
            let (near, far) = try UnixSocket.pair(named: "the keeper's lifeline")
            defer { extendLifetime(far) }
            lifeline = near
            process = try systemCall("start a process") { mortise_start_keeper(file.number, agent.number, far.number) }
        }
        // Until then it is part of this job, and would be stopped with it.
        guard try lifeline.readSome(upTo: 1).count == 1 else {
            throw MortiseError(.failed, "The process that empties the viewer's file did not start.", remedy: .retry)
        }
    }

    /// The owner has emptied the file by now.
    deinit {
        kill(process, SIGKILL)
        _ = try? systemCall("wait for a process") { waitpid(process, nil, 0) }
    }
}
