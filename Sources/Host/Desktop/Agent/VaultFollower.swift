import Glibc
import MortiseSystem
import MortiseWire

/// Follows the vault's lock state without polling, through restarts of the agent. It starts no agent.
final class VaultFollower {
    private(set) var snapshot = VaultSnapshot()
    /// Rises with each agent, whose count of changes starts afresh.
    private(set) var connections = 0
    private var channel: Channel?
    /// Reports new files beside the agent's socket, while no agent runs.
    private var arrivals: Descriptor?
    private var failures = 0

    var isConnected: Bool { channel != nil }

    /// Call ``update()`` once this is readable, or after ``retryDelay``.
    var source: Descriptor? { channel?.socket ?? arrivals }

    /// A socket exists a moment before it listens. And a folder that is missing cannot be watched.
    var retryDelay: Duration? {
        isConnected ? nil : failures < 4 ? .milliseconds(50 << failures) : arrivals == nil ? .seconds(5) : nil
    }

    func update() {
        if isConnected || arrivals?.isReadable(within: .zero) == true { failures = 0 } else { failures += 1 }
        let wasConnected = channel.take() != nil
        arrivals = nil
        if connect() { return connections += wasConnected ? 0 : 1 }
        snapshot = VaultSnapshot()
        arrivals = (try? AgentLink().layout.socket).flatMap {
            .watching([Files.parent(of: $0)], for: IN_CREATE | IN_MOVED_TO | IN_DELETE_SELF)
        }
    }

    private func connect() -> Bool {
        guard let (result, channel) = try? AgentClient(mayStart: false).leave(Request(.followVault)),
            let snapshot = try? VaultSnapshot(encoded: result)
        else { return false }
        self.channel = channel
        self.snapshot = snapshot
        return true
    }
}
