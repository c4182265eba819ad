import Glibc
import MortiseCore
import Synchronization

/// Which processes have just been given which keys, so that one that asks in a loop does not push the rest out of the log.
final class RecentReleases: Sendable {
    private static let memory = Duration.seconds(60)
    private static let mostKept = 32

    /// Names are secret, and this outlives a lock, so it has only their hashes under the process's random seed.
    private let recent = Mutex<[(pid: pid_t, name: Int, time: Duration)]>([])

    /// Notes a release, and returns whether it is the first of its kind in a while.
    func isNew(_ name: Name, to pid: pid_t) -> Bool {
        let now = Machine.uptime
        return recent.withLock { recent in
            recent.removeAll { now >= $0.time + Self.memory }
            guard !recent.contains(where: { $0.pid == pid && $0.name == name.hashValue }) else { return false }
            recent = recent.suffix(Self.mostKept - 1) + [(pid, name.hashValue, now)]
            return true
        }
    }
}
