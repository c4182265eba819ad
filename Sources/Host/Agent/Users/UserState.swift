import Glibc
import MortiseCore
@_spi(Agent) import MortiseFIDO2
import MortiseTPM
import MortiseWire
import Synchronization

/// The agent's state for one user: their vault, their log, and the running requests that a lock must interrupt.
final class UserState: Sendable {
    /// Nil in a personal agent.
    let account: Account?
    let uid: uid_t
    let folder: String
    let deviceFolder: String
    let log: EventLog
    let kinds: InstalledFactors
    let views: Views
    let folders: FolderKeeper
    let releases = RecentReleases()
    let lockWatchers = LockWatchers()
    let followers = Followers()
    let screen = ScreenPrompts()
    let unattended = UnattendedUnlocks()
    let tickets = Tickets()
    let checkIns = CheckInScheduler()
    /// Held while an answer is compared with the account's password.
    let hashing = Mutex(())
    private let tpm: TPM
    private let authority: AgentAuthority
    private let share: UserQuota?
    private let opening = Mutex(())
    private let opened = Mutex<Vault?>(nil)
    private let requests = Mutex<[(connection: Connection, operation: Request.Operation)]>([])

    init(slot: String, account: Account?, settings: Settings, keyAccess: KeyAccess?, folders: FolderKeeper) {
        self.account = account
        self.folders = folders
        uid = account?.uid ?? geteuid()
        share = account.flatMap { settings.quotaManager?.share(of: $0) }
        folder = "\(settings.layout.vaults)/\(slot)"
        // A folder each, so that a vault that is moved to another user finds no key there.
        deviceFolder = "\(settings.layout.device)/\(slot)"
        tpm = settings.tpm
        authority = AgentAuthority(named: try? settings.namedAuthority.get(), folders: folders)
        views = Views(slot: slot, owner: uid, settings: settings)
        log = EventLog(stem: "\(settings.layout.logs)/\(slot)")
        kinds = InstalledFactors(settings: settings, account: account, keyAccess: keyAccess) { [log] in
            log.add(printed: $1, by: $0)
        }
    }

    /// What can be known about the vault without opening it.
    var journal: Journal { Vault.journal(at: folder) }

    /// True too for a revocation that could not be written down.
    var isRevoked: Bool { (openedVault?.lockState.window?.staleness ?? journal.revocationCause)?.cause == .revoked }

    /// The vault, if any request has opened it. This never waits for the disk.
    var openedVault: Vault? { opened.withLock { $0 } }

    func vault() throws -> Vault {
        try opening.withLock { _ in
            if let vault = openedVault { return vault }
            views.sweep()
            // The first key is assumed for a vault whose database cannot say which one it has.
            var keys: [any DeviceKey] = [
                SoftwareDeviceKey(folder: deviceFolder), TPMDeviceKey(folder: deviceFolder, tpm: tpm),
            ]
            if tpm.isConfigured { keys.reverse() }
            let vault = try Vault(
                at: folder, factors: kinds.registry, deviceKey: keys[0], formerKey: keys[1],
                clock: SystemClock(), authority: authority,
                host: EngineHost(resourceLimits: share, hint: \.hint) { [weak self] in self?.notice($0) })
            opened.withLock { $0 = vault }
            return vault
        }
    }

    /// Closes the vault while `body` moves its files. The next request opens it again.
    func whileClosed(_ body: () throws -> Void) throws {
        lock()
        try opening.withLock { _ in
            opened.withLock { $0.take() }?.headers.close()
            try body()
        }
    }

    /// Drops the keys, and ends every prompt and stream, so that no thread is left holding a secret.
    /// Each request that it ends keeps `inhibitor` open until it has unwound. Folders lock soon after.
    func lock(
        keepingSessionKeys: Bool = false, sparing caller: Connection? = nil, keepingOpen inhibitor: Descriptor? = nil,
        keepingTickets: Bool = false
    ) {
        openedVault?.lockState.lock(keepingSessionKeys: keepingSessionKeys)
        followers.update(from: openedVault)
        if !keepingSessionKeys { folders.dropHolds() }
        if !keepingTickets { tickets.wipeSecrets() }
        kinds.stopPlugins()
        for (connection, operation) in requests.withLock({ $0 })
        where operation.need != .nothing && connection !== caller {
            if let inhibitor { connection.keepOpen(inhibitor) }
            connection.interrupt(with: operation.need == .unlockedVault ? .locked : .overtakenByLock)
        }
    }

    /// Locks because the person wants that, so that no unattended way opens the vault until someone has unlocked it.
    func lockOnPurpose(keepingSessionKeys: Bool, keepingTickets: Bool = false) {
        if keepingSessionKeys { openedVault?.lockScreen() } else { openedVault?.lock() }
        journal.forbidUnattended()
        lock(keepingSessionKeys: keepingSessionKeys, keepingTickets: keepingTickets)
    }

    func serving<Result>(_ connection: Connection, for operation: Request.Operation, _ body: () throws -> Result) throws
        -> Result
    {
        // Before the request is added to the list, or the lock would interrupt this request too.
        openedVault?.lockState.lockIfSlept()
        try requests.withLock { requests in
            // A request that needs nothing, such as `lock`, gets through however many others are waiting.
            let callerGroup = CallerGroup(operation, from: connection)
            let running = requests.count { CallerGroup($0.operation, from: $0.connection) == callerGroup }
            guard operation.need == .nothing || running < Limits.requestsPerVault else {
                throw MortiseError.tooBusy
            }
            requests.append((connection, operation))
        }
        defer { requests.withLock { $0.removeAll { $0.connection === connection } } }
        guard let share else { return try body() }
        return try share.requests.run(operation, in: folder, for: connection, body)
    }

    private func notice(_ event: VaultEvent) {
        if event == .lockedAfterSleep { lock(keepingSessionKeys: true) }
        notice(forFolders: event)
        let hasSynced =
            if case .synchronized(let summary) = event { summary.records + summary.removed > 0 } else { false }
        followers.update(from: openedVault, sshKeysChanged: hasSynced)
        if event == .lockedWhenIdle {
            for (connection, operation) in requests.withLock({ $0 })
            where operation.need == .unlockedVault || operation.has(.endsOnIdleLock) {
                connection.interrupt(with: .locked)
            }
        }
        if case .wentStale(let cause) = event {
            for (connection, operation) in requests.withLock({ $0 })
            where operation.need != .nothing && !operation.has(.survivesStale) {
                connection.interrupt(with: cause)
            }
        }
        checkIns.notice(event, in: openedVault)
        log.add(event)
    }

    private func notice(forFolders event: VaultEvent) {
        switch event {
        case .sessionKeysHeld:
            guard let vault = openedVault, let lease = vault.lockState.unlocked else { return folders.settleSoon() }
            folders.follow(UnlockedVault(contents: vault.contents, lease: lease))
        case .locked: folders.settleSoon()
        case .wentStale: folders.dropHolds()
        case .erased:
            folders.dropHolds()
            folders.abandon()
        default: break
        }
    }
}
