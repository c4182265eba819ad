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

    private struct Seat {
        var sessions: [Session] = []
        /// Nil until a request has needed the user's vault.
        var userState: UserState?
        var isSaved = true
    }

    private struct State {
        var seats: [Account: Seat] = [:]
        /// By the number of the descriptor that watches a session's process.
        var owners: [Int32: Account] = [:]
        var isWatching = false
    }

    private let folder: String
    /// Readable while the process of any session has ended.
    private let endings: Descriptor
    /// Held until the vault is locked, so that a late lock cannot undo the login that comes next.
    private let state = Mutex(State())

    init(layout: Layout) throws {
        folder = Files.parent(of: layout.socket) + "/sessions"
        let number = try systemCall("watch sessions") { epoll_create1(Int32(EPOLL_CLOEXEC)) }
        endings = Descriptor(number, name: "the sessions' processes")
    }

    /// Brings a user's sessions up to date around a request: those of an earlier agent, those killed a moment ago,
    /// and those that have come to have a vault.
    func attend(to userState: UserState, of account: Account) {
        state.withLock { state in
            let isFirst = state.seats[account]?.userState == nil
            state.seats[account, default: Seat()].userState = userState
            for (name, identity) in isFirst ? file(of: account).read() : [] {
                guard let host = HostProcess(identity) else { continue }
                try? add(Session(name: name, host: host, identity: identity), for: account, to: &state)
            }
            reap(&state)
            save(account, in: &state)
        }
    }

    func open(_ name: String, for account: Account, in host: HostProcess, isRoots: Bool) throws {
        guard name.utf8.count <= Limits.sessionNameBytes else {
            throw MortiseError(.badInput, "The session's name is too long.")
        }
        try state.withLock { state in
            let sessions = state.seats[account]?.sessions ?? []
            guard !sessions.contains(where: { $0.name == name }) else { return }
            guard sessions.count < (isRoots ? Limits.sessionsPerUser : Limits.sessionsWithoutRoot) else {
                throw MortiseError.tooBusy
            }
            try add(Session(name: name, host: host), for: account, to: &state)
            save(account, in: &state)
        }
    }

    /// A session that began while no agent ran is unknown, and may have been the last all the same.
    func close(_ name: String, of account: Account) {
        state.withLock { state in
            reap(&state)
            end(of: account, in: &state) { $0.name == name }
        }
    }

    func isOpen(_ name: String, of account: Account) -> Bool {
        state.withLock { $0.seats[account]?.sessions.contains { $0.name == name } == true }
    }

    private func add(_ session: Session, for account: Account, to state: inout State) throws {
        // Started from a request's thread, whose blocked signals it must inherit.
        if !state.isWatching { try detachThread { [self] in watch() } }
        state.isWatching = true
        let number = session.host.descriptor.number
        var event = epoll_event(events: EPOLLIN.rawValue, data: epoll_data_t(fd: number))
        try systemCall("watch a session") { epoll_ctl(endings.number, EPOLL_CTL_ADD, number, &event) }
        state.owners[number] = account
        state.seats[account, default: Seat()].sessions.append(session)
        state.seats[account]?.isSaved = false
    }

    private func end(of account: Account, in state: inout State, where isOver: (Session) -> Bool) {
        guard var seat = state.seats[account] else { return }
        for number in seat.sessions.filter(isOver).map(\.host.descriptor.number) {
            epoll_ctl(endings.number, EPOLL_CTL_DEL, number, nil)
            state.owners[number] = nil
        }
        seat.sessions.removeAll(where: isOver)
        seat.isSaved = false
        // A ticket belongs to the next login, which may have begun before this session ended.
        if seat.sessions.isEmpty { seat.userState?.lock(keepingTickets: true) }
        state.seats[account] = seat.sessions.isEmpty && seat.userState == nil ? nil : seat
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
        guard var seat = state.seats[account], !seat.isSaved, let userState = seat.userState,
            (try? Files.exists(userState.folder)) == true
        else { return }
        for index in seat.sessions.indices where seat.sessions[index].identity == nil {
            seat.sessions[index].identity = seat.sessions[index].host.identity
        }
        let entries = seat.sessions.compactMap { session in session.identity.map { (session.name, $0) } }
        seat.isSaved = (try? file(of: account).write(entries)) != nil
        state.seats[account] = seat
    }

    private func file(of account: Account) -> SessionFile { SessionFile(path: "\(folder)/\(account.slot)") }
}
