import Glibc
import MortiseCore
@_spi(Agent) import MortiseFIDO2
import MortiseWire
import Synchronization

/// The vaults that this agent serves, and the connections to it.
final class Agent: Sendable {
    /// Which of the agent's sockets a connection came by.
    enum SocketKind {
        case main
        case fill
    }

    private struct Caller: Hashable {
        /// Nil for all UIDs that have no account.
        let uid: uid_t?
        let socketKind: SocketKind
    }

    private static let personalSlot = "personal"

    let settings: Settings
    let idleTimer: IdleTimer
    let sessions: Sessions
    let tieRecords: TieRecords
    private let watchdog: FolderWatchdog
    private let userStates = Mutex<[String: UserState]>([:])
    private let connections = Mutex<[Caller: Int]>([:])
    /// Held while the timer is set, so that a deadline computed earlier cannot overwrite a newer one.
    private let timing = Mutex(())

    init(_ settings: Settings) throws {
        self.settings = settings
        idleTimer = try IdleTimer()
        sessions = try Sessions(layout: settings.layout)
        tieRecords = TieRecords(layout: settings.layout)
        watchdog = FolderWatchdog(layout: settings.layout)
    }

    /// Serves each connection on a thread of its own, so that no prompt or derivation holds up another.
    ///
    /// All new connections are counted before any is served. So most of a flood is rejected, which is cheap, and a
    /// caller with few connections is served first.
    func accept(_ newConnections: some Sequence<Connection>, at socketKind: SocketKind) {
        var admitted: [(connection: Connection, caller: Caller, place: Int)] = []
        for connection in newConnections {
            let caller = Caller(uid: connection.uid, socketKind: socketKind)
            let place = count(connectionsOf: caller, by: 1)
            if place <= limit(of: caller) {
                admitted.append((connection, caller, place))
            } else {
                reject(connection, of: caller)
            }
        }
        for (connection, caller, _) in admitted.sorted(by: { $0.place < $1.place }) {
            do {
                try detachThreadWipingIfNeeded({ [self] in
                    serve(connection, at: socketKind)
                    count(connectionsOf: caller, by: -1)
                    runTimers()
                    return connection.mayHaveCarriedSecret
                })
            } catch { reject(connection, of: caller) }
        }
    }

    private func limit(of caller: Caller) -> Int {
        guard caller.socketKind == .main else { return Limits.fillConnectionsPerUser }
        return settings.isSystem && caller.uid == 0 ? Limits.connectionsOfRoot : Limits.connectionsPerUser
    }

    private func reject(_ connection: Connection, of caller: Caller) {
        count(connectionsOf: caller, by: -1)
        connection.refuse(.tooBusy)
    }

    /// One person may have thousands of UIDs with no account, for containers, so those UIDs also share one limit.
    ///
    /// Looking an account up may wait for a directory server. So it is done on this thread, and only under load.
    private func serve(_ connection: Connection, at socketKind: SocketKind) {
        let isUnderLoad =
            settings.isSystem && connections.withLock { $0.values.reduce(0, +) } > Limits.connectionsPerUser
        let hasNoAccount = isUnderLoad && (try? Account(uid: connection.uid))?.name.isEmpty == true
        let accountless = Caller(uid: nil, socketKind: socketKind)
        defer { if hasNoAccount { count(connectionsOf: accountless, by: -1) } }
        if hasNoAccount, count(connectionsOf: accountless, by: 1) > limit(of: accountless) {
            connection.noteSecretless()
            return connection.refuse(.tooBusy)
        }
        connection.serve { request in
            switch socketKind {
            case .main:
                try RequestHandler(context: RequestContext(agent: self, connection: connection, request: request))
                    .perform()
            case .fill: try FillHandler(agent: self, connection: connection, request: request).perform()
            }
        }
    }

    /// The vault of `account`, or with nil the personal agent's only one.
    func userState(of account: Account?) -> UserState {
        let slot = account?.slot ?? Self.personalSlot
        return userStates.withLock { userStates in
            let userState =
                userStates[slot]
                ?? UserState(
                    slot: slot, account: account, settings: settings, keyAccess: keyAccess(of: account),
                    folders: folderKeeper(of: account, slot: slot))
            userStates[slot] = userState
            return userState
        }
    }

    private func folderKeeper(of account: Account?, slot: String) -> FolderKeeper {
        let surroundings = FolderKeeper.AgentCallbacks(
            vault: { [unowned self] in userState(of: account).openedVault },
            isLoggedIn: { [unowned self] in
                guard let account else { return false }
                // The sessions of an earlier agent may not have been loaded yet.
                sessions.update(for: userState(of: account), of: account)
                return sessions.hasAny(of: account)
            }, isRevoked: { [unowned self] in userState(of: account).isRevoked }, willOpen: watchdog.start)
        let list = FolderList(path: "\(settings.layout.folderLists)/\(slot)")
        return FolderKeeper(list: list, account: account, surroundings: surroundings)
    }

    /// Keeps the agent from giving a user more access to a security key than they have without the agent.
    private func keyAccess(of account: Account?) -> KeyAccess? {
        guard let account, account.uid != 0 else { return nil }
        return KeyAccess(
            mayOpen: { account.mayOpen($0) },
            othersStates: { [unowned self] in
                VaultDirectory(layout: settings.layout).owners.filter {
                    $0.uid != account.uid && (try? $0.exists) != false
                }
                .flatMap { (try? userState(of: $0).vault().statusReader.states(of: SecurityKey().kind)) ?? [] }
            })
    }

    /// Locks idle vaults, wipes expired tickets, starts check-ins that are due, and sets the timer for the next of
    /// these.
    func runTimers() {
        timing.withLock { _ in
            let waits = everyUserState.flatMap { userState in
                [
                    userState.openedVault?.lockIfIdle(), userState.tickets.expire(),
                    userState.openedVault.flatMap {
                        userState.checkIns.attend(to: $0, log: userState.log) { self.runTimers() }
                    },
                ]
            }
            idleTimer.set(to: waits.compactMap { $0 }.min())
        }
    }

    /// Finishes each erasure, and each change of device key, that a crash interrupted.
    ///
    /// It also locks the folders that an earlier agent left open, and opens every managed vault, which must check in
    /// even if its user makes no request.
    func finishInterruptedWork() {
        defer { settings.tpm.tidy() }
        for slot in (try? Files.names(in: settings.layout.folderLists)) ?? [] {
            let account = Account(slot: slot)
            if settings.isSystem ? account != nil : slot == Self.personalSlot {
                userState(of: account).folders.settleSoon()
            }
        }
        for slot in VaultDirectory(layout: settings.layout).slots {
            let account = Account(slot: slot)
            guard settings.isSystem ? account != nil : slot == Self.personalSlot else { continue }
            let journal = Vault.journal(at: "\(settings.layout.vaults)/\(slot)")
            if journal.isManaged, (try? userState(of: account).vault()) != nil {
                userState(of: account).checkIns.expectVault()
                runTimers()
            }
            // A screen lock reaches only the users who have a state.
            if journal.allowsUnattended { _ = userState(of: account) }
            if journal.hasUnfinishedWork || Views.hasLeftovers(of: slot, in: settings.layout) {
                _ = try? userState(of: account).vault()
            }
        }
    }

    func shutDown() {
        for userState in everyUserState { userState.lock() }
        for userState in everyUserState { userState.openedVault?.headers.flush() }
        for userState in everyUserState { userState.views.awaitEmptying() }
        for userState in everyUserState { userState.kinds.awaitStoppedPlugins() }
        if !everyUserState.flatMap({ $0.folders.settle() }).contains(where: \.hasFailedToLock) { watchdog.dismiss() }
        for userState in everyUserState { userState.folders.backUpHome() }
    }

    var everyUserState: [UserState] { userStates.withLock { Array($0.values) } }

    @discardableResult
    private func count(connectionsOf caller: Caller, by change: Int) -> Int {
        connections.withLock { counts in
            let count = counts[caller, default: 0] + change
            counts[caller] = count == 0 ? nil : count
            return count
        }
    }
}

extension MortiseError {
    static let tooBusy = MortiseError(.unavailable, "The agent has too many requests under way.", remedy: .retry)
}
