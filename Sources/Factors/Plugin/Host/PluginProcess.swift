import CMortiseLinux
import CMortiseSpawn
import Glibc
import MortiseEngine
@_spi(System) import MortiseSystem
import Synchronization

/// A running plugin, including any process that it starts in its session.
final class PluginProcess: Peer {
    let input: PipeEnds
    let output: PipeEnds
    let errors: PipeEnds?
    let exitNotice: Int32
    /// Nil once the process is reaped, after which the ID may be reused.
    private let pid: Mutex<pid_t?>

    init(_ path: String, _ operation: Operation, as owner: PluginOwner) throws(FactorError) {
        input = try PipeEnds()
        output = try PipeEnds()
        let errors = try PipeEnds()
        let streams = [input.reading, output.writing, errors.writing]
        let arguments = [strdup(path), strdup(operation.rawValue), nil]
        let environment = owner.environment.map { strdup("\($0)=\($1)") } + [nil]
        defer { for text in arguments + environment { free(text) } }

        let pid: pid_t
        if let user = owner.user {
            // A script that opens /dev/stdin by name must own the pipe.
            for stream in streams { fchown(stream, user.uid, user.gid) }
            pid = user.groups.withUnsafeBufferPointer { groups in
                var identity = mortise_identity(
                    uid: user.uid, gid: user.gid, group_count: groups.count, groups: groups.baseAddress)
                return mortise_spawn(arguments, environment, streams, &identity)
            }
        } else {
            pid = mortise_spawn(arguments, environment, streams, nil)
        }
        guard pid > 0 else { throw FactorError(failedCall: "start \(path)") }
        output.closeWriting()
        errors.closeWriting()
        self.errors = errors
        self.pid = Mutex(pid)
        exitNotice = mortise_pidfd_open(pid)
    }

    deinit {
        _ = finish()
        close(exitNotice)
    }

    func kill() { pid.withLock { if let pid = $0 { Self.killGroup(of: pid) } } }

    func finish() -> String? {
        guard let pid = pid.withLock({ $0.take() }) else { return nil }
        // Kill before reaping the leader, so that the group's ID cannot have been reused.
        Self.killGroup(of: pid)
        var status: Int32 = 0
        while waitpid(pid, &status, 0) < 0, errno == EINTR {}
        let signal = status & 0x7f
        guard signal != 0 else {
            return status >> 8 == 126
                ? "could not be run: check its #! line, and that it has no CRLF line endings"
                : "exited with status \(status >> 8) before `done`"
        }
        return signal == SIGKILL ? nil : "was ended by signal \(signal)"
    }

    private static func killGroup(of pid: pid_t) {
        // The leader is killed directly too, because just after the fork it has no group of its own yet.
        Glibc.kill(pid, SIGKILL)
        Glibc.kill(-pid, SIGKILL)
        // Programs such as `timeout` make groups of their own, but stay in the plugin's session.
        let processes = SystemFiles.names(in: "/proc").compactMap { pid_t($0) }
        for other in processes where other != pid && getsid(other) == pid {
            Glibc.kill(other, SIGKILL)
        }
    }
}
