import MortiseCore
@_spi(System) import MortiseSystem
import MortiseWire
import Synchronization

/// A process that locks the folders if the agent is killed or leaves one busy, since their keys would otherwise stay in the kernel.
final class FolderWatchdog: Sendable {
    private let lists: String
    private let channel = Mutex<Channel?>(nil)

    init(layout: Layout) { lists = layout.folderLists }

    /// Starts the process, unless it runs. Best effort: the next agent locks the folders too.
    func start() {
        channel.withLock { channel in
            guard channel?.isHungUp != false else { return }
            channel = try? AgentProgram.startHelper("--watch-folders")
            try? channel?.send(.notice(lists))
        }
    }

    /// Tells the process that the agent has locked the folders itself.
    func dismiss() { channel.withLock { try? $0?.send(.done(Secret(copying: []))) } }

    /// The whole of the process. An open home waits for its user's logout, which only an agent can tell.
    static func watch(_ agent: Channel) throws {
        guard case .notice(let lists) = try agent.receive(), (try? agent.receive()) == nil else { return }
        var busy = try Files.names(in: lists).flatMap { slot in
            FolderList(path: "\(lists)/\(slot)").read().filter { !$0.isHome }.map { (Account(slot: slot), $0.location) }
        }
        for (account, folder) in busy { try FolderAccess(for: account).removeKey(of: folder) }
        // One that is unlocked again belongs to the next agent.
        while !busy.isEmpty {
            busy = try busy.filter { account, folder in
                let access = try FolderAccess(for: account)
                if access.state(of: folder) == .busy { access.removeKey(of: folder) }
                return access.state(of: folder) == .busy
            }
            if !busy.isEmpty { Machine.pause(milliseconds: 1000) }
        }
    }
}
