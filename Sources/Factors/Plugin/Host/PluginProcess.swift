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
    private let isStopped = Atomic(false)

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

    func stop() {
        guard !isStopped.exchange(true, ordering: .relaxed) else { return }
        send(SIGTERM)
        do { try detach { [self] in killUnlessEnded() } } catch { send(SIGKILL) }
    }

    /// Waits for as long as a plugin may take to stop, and then kills whatever is left of it.
    func killUnlessEnded() {
        var entry = pollfd(fd: exitNotice, events: Int16(POLLIN), revents: 0)
        poll(&entry, 1, PluginLimits.stoppingTime.pollTimeout)
        send(SIGKILL)
    }

    func finish() -> String? {
        guard let pid = pid.withLock({ $0.take() }) else { return nil }
        // Kill before reaping the leader, so that the group's ID cannot have been reused.
        Self.send(SIGKILL, toSessionOf: pid)
        var status: Int32 = 0
        while waitpid(pid, &status, 0) < 0, errno == EINTR {}
        let signal = status & 0x7f
        guard signal != 0 else {
            return status >> 8 == 126
                ? "could not be run: check its #! line, and that it has no CRLF line endings"
                : "exited with status \(status >> 8) before `done`"
        }
        return signal == SIGKILL || isStopped.load(ordering: .relaxed) ? nil : "was ended by signal \(signal)"
    }

    private func send(_ signal: Int32) { pid.withLock { if let pid = $0 { Self.send(signal, toSessionOf: pid) } } }

    /// Each process gets the signal once, so that a second cannot cut its handler short.
    private static func send(_ signal: Int32, toSessionOf pid: pid_t) {
        // Just after the fork, the leader has no group of its own yet.
        if kill(-pid, signal) != 0 { kill(pid, signal) }
        // Programs such as `timeout` make groups of their own, but stay in the plugin's session.
        let processes = SystemFiles.names(in: "/proc").compactMap { pid_t($0) }
        for other in processes where getsid(other) == pid && getpgid(other) != pid {
            kill(other, signal)
        }
    }
}
