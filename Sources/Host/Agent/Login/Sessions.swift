import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// Everyone's interactive sessions. When a user's last one ends, however it ends, their vault is locked.
///
/// A user with no vault is counted too, in memory alone, since they may make one before they log out.
final class Sessions: Sendable {
    private struct Session {
        let name: String
        let host: HostProcess
        var identity: HostProcess.Identity?
    }

    private struct UserSessions {
        var sessions: [Session] = []
        /// Nil until a request has needed the user's vault.
        var userState: UserState?
        var isSaved = true
    }

    private struct State {
        var users: [Account: UserSessions] = [:]
        /// By the number of the descriptor that watches a session's process.
        var owners: [Int32: Account] = [:]
        var isWatching = false
    }

    private let folder: String
    /// Readable while the process of any session has ended.
    private let endings: Descriptor
    /// Held while a logout locks the vault, so that a late lock cannot undo the next login.
    private let state = Mutex(State())

    init(layout: Layout) throws {
        folder = Files.parent(of: layout.socket) + "/sessions"
        let number = try systemCall("watch sessions") { epoll_create1(Int32(EPOLL_CLOEXEC)) }
        endings = Descriptor(number, name: "the sessions' processes")
    }

    /// Brings a user's sessions up to date, before and after a request: loads those of an earlier agent, drops those
    /// whose process has just died, and saves them once the user has a vault.
    func update(for userState: UserState, of account: Account) {
        state.withLock { state in
            let isFirst = state.users[account]?.userState == nil
            state.users[account, default: UserSessions()].userState = userState
            for (name, identity) in isFirst ? file(of: account).read() : [] {
                guard let host = HostProcess(identity) else { continue }
                try? add(Session(name: name, host: host, identity: identity), for: account, to: &state)
            }
            reap(&state)
            save(account, in: &state)
        }
    }

    func open(_ name: String, for account: Account, in host: HostProcess, isFromRoot: Bool) throws {
        guard name.utf8.count <= Limits.sessionNameBytes else {
            throw MortiseError(.badInput, "The session's name is too long.")
        }
        try state.withLock { state in
            let sessions = state.users[account]?.sessions ?? []
            guard !sessions.contains(where: { $0.name == name }) else { return }
            guard sessions.count < (isFromRoot ? Limits.sessionsPerUser : Limits.sessionsWithoutRoot) else {
                throw MortiseError.tooBusy
            }
            try add(Session(name: name, host: host), for: account, to: &state)
            save(account, in: &state)
        }
    }

    /// An unknown name locks too, if no session is left: that session may have begun while no agent ran.
    func close(_ name: String, of account: Account) {
        state.withLock { state in
            reap(&state)
            end(of: account, in: &state) { $0.name == name }
        }
    }

    func hasAny(of account: Account) -> Bool { state.withLock { $0.users[account]?.sessions.isEmpty == false } }

    func isOpen(_ name: String, of account: Account) -> Bool {
        state.withLock { $0.users[account]?.sessions.contains { $0.name == name } == true }
    }

    private func add(_ session: Session, for account: Account, to state: inout State) throws {
        // Started from a request's thread, whose blocked signals it must inherit.
        if !state.isWatching { try detachThread { [self] in watch() } }
        state.isWatching = true
        let number = session.host.descriptor.number
        var event = epoll_event(events: EPOLLIN.rawValue, data: epoll_data_t(fd: number))
        try systemCall("watch a session") { epoll_ctl(endings.number, EPOLL_CTL_ADD, number, &event) }
        state.owners[number] = account
        state.users[account, default: UserSessions()].sessions.append(session)
        state.users[account]?.isSaved = false
    }

    private func end(of account: Account, in state: inout State, where isOver: (Session) -> Bool) {
        guard var user = state.users[account] else { return }
        for number in user.sessions.filter(isOver).map(\.host.descriptor.number) {
            epoll_ctl(endings.number, EPOLL_CTL_DEL, number, nil)
            state.owners[number] = nil
        }
        user.sessions.removeAll(where: isOver)
        user.isSaved = false
        // Tickets are kept for the next login, which may have begun before this session ended.
        if user.sessions.isEmpty { user.userState?.lock(keepingTickets: true) }
        state.users[account] = user.sessions.isEmpty && user.userState == nil ? nil : user
        save(account, in: &state)
    }

    private func watch() {
        while (try? waitForAny([(endings, POLLIN)])) != nil { state.withLock { reap(&$0) } }
        // The kernel is out of memory. Each request still reaps, and the next session starts another watch.
        state.withLock { $0.isWatching = false }
    }

    private func reap(_ state: inout State) {
        var event = epoll_event()
        while epoll_wait(endings.number, &event, 1, 0) == 1, let account = state.owners[event.data.fd] {
            let number = event.data.fd
            end(of: account, in: &state) { $0.host.descriptor.number == number }
        }
    }

    /// Best effort: without the file, a restarted agent locks at the next logout rather than at the last.
    private func save(_ account: Account, in state: inout State) {
        guard var user = state.users[account], !user.isSaved, let userState = user.userState,
            (try? Files.exists(userState.folder)) == true
        else { return }
        for index in user.sessions.indices where user.sessions[index].identity == nil {
            user.sessions[index].identity = user.sessions[index].host.identity
        }
        let entries = user.sessions.compactMap { session in session.identity.map { (session.name, $0) } }
        user.isSaved = (try? file(of: account).write(entries)) != nil
        state.users[account] = user
    }

    private func file(of account: Account) -> SessionFile { SessionFile(path: "\(folder)/\(account.slot)") }
}
