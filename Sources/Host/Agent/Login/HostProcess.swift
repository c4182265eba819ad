import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire

/// A process that has opened a session. It is watched by pidfd, so closing its own descriptors does not end the watch.
struct HostProcess: Sendable {
    /// Identifies the process within this boot, across restarts of the agent too.
    struct Identity: Equatable {
        let pid: pid_t
        /// In clock ticks since boot.
        let start: Int64
    }

    /// Readable once the process has ended.
    let descriptor: Descriptor
    private let pid: pid_t

    /// The process at the other end of `channel`.
    init(behind channel: Channel) throws {
        let pid = try channel.peer().pid
        self.pid = pid
        if let process = try? Self.watch({ mortise_peer_pidfd(channel.socket.number) }) {
            descriptor = process
            return
        }
        descriptor = try Self.watch { mortise_pidfd_open(pid) }
        // While the process is connected it is alive, so its ID cannot have been reused.
        guard !channel.isHungUp else { throw MortiseError(.cancelled, "The client went away.") }
    }

    /// Nil if that process has ended.
    init?(_ identity: Identity) {
        guard let descriptor = try? Self.watch({ mortise_pidfd_open(identity.pid) }) else { return nil }
        self.descriptor = descriptor
        pid = identity.pid
        guard self.identity == identity else { return nil }
    }

    /// Nil if it has ended, or /proc does not show it.
    var identity: Identity? {
        let start = ProcessStatus(of: pid)?.start
        var entry = pollfd(fd: descriptor.number, events: Int16(POLLIN), revents: 0)
        guard let start, poll(&entry, 1, 0) == 0 else { return nil }
        return Identity(pid: pid, start: start)
    }

    private static func watch(_ call: () -> Int32) throws(SystemError) -> Descriptor {
        Descriptor(try systemCall("watch the session's process", call), name: "a session's process")
    }
}
