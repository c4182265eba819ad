import MortiseCore
import MortiseFolders
import MortiseWire
import Synchronization

/// Keeps the kernel's keys for one user's folders in step with their vault.
///
/// Nothing opens or locks a folder directly. Each event changes what ought to be, and ``settle()`` makes it so. A
/// restarted agent therefore needs only the list of folders.
final class FolderKeeper: Sendable {
    /// What the keeper asks of the rest of the agent.
    struct AgentCallbacks: Sendable {
        let vault: @Sendable () -> Vault?
        let isLoggedIn: @Sendable () -> Bool
        let isRevoked: @Sendable () -> Bool
        /// Is called before a folder is opened that must lock when the agent ends.
        let willOpen: @Sendable () -> Void
    }

    /// Why a folder stays open although the session's keys are not held.
    enum HoldReason: Sendable {
        /// A command is moving its files.
        case by(HostProcess)
        /// The recovery key has opened it.
        case untilLock
        /// Root has opened it so, and root's own lock ends that too.
        case ofRoot
    }

    /// A folder as one round found it.
    struct Outcome {
        let record: FolderRecord
        /// What the kernel says of its key.
        let state: FolderState
        /// Whether its directory is still where it was.
        let isThere: Bool
        let isSealed: Bool
        /// Whether it ought to be locked.
        let isDueToLock: Bool

        var status: FolderStatus {
            FolderStatus(path: record.location.path, state: isThere || state == .busy ? state : .absent)
        }

        var hasFailedToLock: Bool { isDueToLock && (state == .unlocked || state == .busy) }
    }

    let account: Account?
    let list: FolderList
    private let surroundings: AgentCallbacks
    private let records: Turn<[FolderRecord]>
    /// A copy that can be read without waiting for a round, which may be syncing a disk.
    private let published: Mutex<[FolderRecord]>
    private let holds = Mutex<[[UInt8]: HoldReason]>([:])
    private let homeBackup = HomeBackup()
    private let retries = RetryLoop()

    init(list: FolderList, account: Account?, surroundings: AgentCallbacks) {
        self.list = list
        self.account = account
        self.surroundings = surroundings
        let stored = list.read()
        records = Turn(stored)
        published = Mutex(stored)
    }

    var known: [FolderRecord] { published.withLock { $0 } }

    var home: FolderRecord? { known.first { $0.isHome && $0.stage == .inUse } }

    /// Opens and locks folders as they ought to be, and goes on trying in the background where that fails.
    @discardableResult
    func settle() -> [Outcome] {
        let outcomes = settleOnce()
        if isUnsettled(outcomes) { settleSoon() }
        return outcomes
    }

    /// Settles on another thread. It waits for nothing, so it may be called under any lock.
    func settleSoon() {
        guard !known.isEmpty else { return }
        retries.start { [self] in
            if homeBackup.wait == .zero { backUpHome() }
            return (isUnsettled(settleOnce()), homeBackup.wait)
        }
    }

    /// The session has ended, so nothing but a logged-in user's home stays open.
    func dropHolds() {
        holds.withLock { $0 = [:] }
        settleSoon()
    }

    /// Returns whether there were any.
    func dropHoldsOfRoot() -> Bool {
        holds.withLock { holds in
            let former = exchange(&holds, with: holds.filter { if case .ofRoot = $0.value { false } else { true } })
            return former.count != holds.count
        }
    }

    func setHold(_ hold: HoldReason?, on folder: FolderLocation) { holds.withLock { $0[folder.identifier] = hold } }

    func isHeld(_ folder: FolderLocation, by process: HostProcess) -> Bool {
        guard case .by(let holder)? = holds.withLock({ $0[folder.identifier] }) else { return false }
        return holder.identity != nil && holder.identity == process.identity
    }

    /// Notes that the vault may have changed, so that the backup in the home is brought up to date.
    func noteChange() {
        guard let home, !home.seal.isEmpty else { return }
        homeBackup.schedule()
        settleSoon()
    }

    /// Writes the home's backup now, if one is pending.
    func backUpHome() {
        homeBackup.runIfPending {
            guard let home, !isBeingMoved(home.location), let vault = surroundings.vault(),
                let access = try? FolderAccess(for: account),
                access.state(of: home.location) == .unlocked, let directory = access.directory(of: home.location)
            else { return }
            try HomeBackup.write(vault, into: directory, as: access.user)
        }
    }

    /// Changes the list, and stores it. No round runs meanwhile. If storing fails, the change holds until the agent ends.
    func edit<Result>(_ change: (inout [FolderRecord], FolderAccess) throws -> Result) throws -> Result {
        try records.take { records in
            let before = records
            let result = try change(&records, FolderAccess(for: account))
            guard records != before else { return result }
            published.withLock { [records] in $0 = records }
            try list.write(records)
            return result
        }
    }

    /// Gives the kernel a folder's key for as long as `hold` lasts, and returns the key's identifier.
    func open(_ folder: FolderLocation, with key: Secret, hold: HoldReason) throws -> [UInt8] {
        surroundings.willOpen()
        return try edit { _, access in
            var opened = folder
            opened.identifier = try access.add(key, for: folder)
            guard folder.identifier.isEmpty || opened == folder else {
                access.removeKey(of: opened)
                throw MortiseError(.wrongSecret, "That is not the key of \(folder.path.quoted).", remedy: .retry)
            }
            setHold(hold, on: opened)
            return opened.identifier
        }
    }

    private func settleOnce() -> [Outcome] {
        guard !known.isEmpty else { return [] }
        let outcomes = round()
        // A home that is due to lock waits for its last backup. The other folders do not.
        guard outcomes.contains(where: { $0.record.isHome && $0.isDueToLock && $0.state == .unlocked }) else {
            return outcomes
        }
        backUpHome()
        return round()
    }

    /// One pass over the list. It writes no backup, so the vault's own events may call it.
    @discardableResult
    func round() -> [Outcome] {
        var outcomes: [Outcome] = []
        try? edit { records, access in
            outcomes = records.indices.map { settle(&records[$0], through: access) }
            records = outcomes.filter { $0.record.stage != .abandoned || [.unlocked, .busy].contains($0.state) }.map(
                \.record)
        }
        return outcomes
    }

    private func settle(_ record: inout FolderRecord, through access: FolderAccess) -> Outcome {
        let isHeld = isHeld(record.location)
        var directory = access.directory(of: record.location)
        let isThere = directory != nil
        if let directory { record.location.path = directory.name }
        // The command was killed after it had encrypted the directory.
        if record.stage == .unfinished, isThere, !isHeld { record.stage = .inUse }
        let seal = record.stage == .inUse && !isBeingMoved(record.location) ? record.seal : []
        let isSealed = (try? access.user.perform { try directory?.store(seal: seal) }) != nil
        directory = nil

        let key =
            [.inUse, .decrypted].contains(record.stage)
            ? record.keyName.flatMap { surroundings.vault()?.contents.sessionKey(named: $0) } : nil
        var state = access.state(of: record.location)
        let staysOpen = state == .unlocked && (isHeld || isHomeInUse(record))
        let isDueToLock = key == nil && !staysOpen
        if let key, state != .absent {
            surroundings.willOpen()
            _ = try? access.add(key.secret, for: record.location)
        } else if isDueToLock, state == .busy || state == .unlocked && !awaitsBackup(record) {
            access.removeKey(of: record.location)
        }
        state = access.state(of: record.location)
        return Outcome(record: record, state: state, isThere: isThere, isSealed: isSealed, isDueToLock: isDueToLock)
    }

    private func isHeld(_ folder: FolderLocation) -> Bool {
        holds.withLock { holds in
            if case .by(let process)? = holds[folder.identifier], process.identity == nil {
                holds[folder.identifier] = nil
            }
            return holds[folder.identifier] != nil
        }
    }

    /// Nothing is written to such a folder, since the command would take that for another program's change.
    private func isBeingMoved(_ folder: FolderLocation) -> Bool {
        holds.withLock { if case .by? = $0[folder.identifier] { true } else { false } }
    }

    private func isHomeInUse(_ record: FolderRecord) -> Bool {
        record.isHome && !surroundings.isRevoked() && surroundings.isLoggedIn()
    }

    private func awaitsBackup(_ record: FolderRecord) -> Bool {
        record.isHome && record.stage == .inUse && homeBackup.isPending
    }

    /// Whether a later round may have more to do: when files are closed, or a command that holds a folder is killed.
    private func isUnsettled(_ outcomes: [Outcome]) -> Bool {
        outcomes.contains { $0.hasFailedToLock || isBeingMoved($0.record.location) }
    }
}
