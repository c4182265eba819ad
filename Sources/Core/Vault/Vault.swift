/// One random key, wrapped once per factor, and the records under it.
///
/// A vault may be used from many threads at once, and by one process at a time. Its methods throw ``MortiseError``.
/// No prompt or key derivation holds up another caller, and ``lock()`` waits for nothing.
public final class Vault: Sendable {
    package let contents: VaultContents
    private let authority: (any Authority)?

    /// Takes charge of the vault in `folder`, which need not exist yet. It starts locked.
    ///
    /// Throws `unavailable` if another process has it. A vault that is damaged, or another device's, is opened all
    /// the same: ``status()`` says so, and ``recover(policy:keyFrom:asking:)`` can mend it.
    /// `formerKey`, which is of another kind than `deviceKey`, opens a vault that was made under it until
    /// ``rebind(proof:asking:)`` has moved that vault. A managed vault reaches its server through `authority`.
    public convenience init(
        at folder: String, factors: Registry, deviceKey: any DeviceKey, formerKey: (any DeviceKey)? = nil,
        clock: any VaultClock = SystemClock(), authority: (any Authority)? = nil
    ) throws {
        try self.init(
            at: folder, factors: factors, deviceKey: deviceKey, formerKey: formerKey, clock: clock,
            authority: authority, host: EngineHost())
    }

    package init(
        at folder: String, factors: Registry, deviceKey: any DeviceKey, formerKey: (any DeviceKey)?,
        clock: any VaultClock, authority: (any Authority)? = nil, host: EngineHost
    ) throws {
        self.authority = authority
        contents = try VaultContents(
            at: folder, factors: factors, devices: DeviceKeys(usual: deviceKey, former: formerKey), clock: clock,
            upstream: Synchronizer(through: authority), host: host)
    }

    /// Creates a personal vault, and leaves it unlocked.
    ///
    /// It enrols every kind of the policy's main way and then the recovery key, which it hands over before it
    /// commits. If any of that fails, it creates nothing. Throws `failed` if there is a vault already.
    ///
    /// `options` are for the main way's factors besides the baseline. A key such as `tang.url` is for that kind alone.
    @discardableResult
    public func provision(policy: Policy = Policy(), options: [String: String], asking conversation: any Conversation)
        throws -> UnlockedVault
    {
        try provision(policy: policy, options: options, on: devices.usualProtection, asking: conversation)
    }

    /// The same, with no options.
    @discardableResult
    public func provision(policy: Policy = Policy(), asking conversation: any Conversation) throws -> UnlockedVault {
        try provision(policy: policy, on: devices.usualProtection, asking: conversation)
    }

    @discardableResult
    package func provision(
        policy: Policy, options: [String: String] = [:], on protection: DeviceProtection,
        asking conversation: any Conversation
    )
        throws -> UnlockedVault
    {
        let lease = try provisioner.provision(policy: policy, options: options, on: protection, asking: conversation) {
            try contents.prepare($0, $1, $2) { _ in }
        }
        return UnlockedVault(contents: contents, lease: lease)
    }

    /// Checks a way and unlocks, as ``UnlockEngine/unlock(with:asking:)`` does.
    @discardableResult
    public func unlock(with way: String? = nil, asking conversation: any Conversation) throws -> UnlockedVault {
        UnlockedVault(contents: contents, lease: try unlocker.unlock(with: way, asking: conversation))
    }

    /// Unlocks with nobody there, as ``UnlockEngine/unlockUnattended()`` does.
    @discardableResult
    public func unlockUnattended() throws -> UnlockedVault {
        UnlockedVault(contents: contents, lease: try unlocker.unlockUnattended())
    }

    /// The records, if the vault is unlocked. Throws `inputNeeded` if it is locked.
    public func unlocked() throws -> UnlockedVault { try contents.unlocked() }

    /// Drops every key, and makes every unlock or change that is under way fail.
    public func lock() { engine.lock() }

    /// Locks as ``lock()`` does, but keeps the named keys whose lifetime is `session`. So do sleep and the idle lock.
    public func lockScreen() { engine.lockScreen() }

    /// Locks if the policy's `idleLock` has run out, as ``UnlockEngine/lockIfIdle()`` does.
    @discardableResult
    public func lockIfIdle() -> Duration? { engine.lockIfIdle() }

    /// Says where the vault stands. It asks no factor, waits for no other operation, and does not count as use.
    public func status() -> VaultStatus { contents.status() }

    /// The policy in force. It can be read while the vault is locked.
    public func policy() throws -> Policy { try engine.policy() }

    /// Replaces the policy, as ``UnlockEngine/setPolicy(_:proof:)`` does. Former versions that it does not keep expire.
    public func setPolicy(_ policy: Policy, proof: Proof) throws {
        _ = try contents.changePolicy(PolicyChange(replacingWith: policy), proof: proof)
    }

    /// Enrols a factor, as ``UnlockEngine/addFactor(_:label:options:proof:asking:)`` does.
    @discardableResult
    public func addFactor(
        _ kind: Kind, label: String? = nil, options: [String: String] = [:], proof: Proof,
        asking conversation: any Conversation
    ) throws -> FactorStatus {
        try engine.addFactor(kind, label: label, options: options, proof: proof, asking: conversation)
    }

    /// Changes the baseline's secret, the password or the passcode, and rotates.
    public func changeBaseline(proof: Proof, asking conversation: any Conversation) throws {
        try engine.changeBaseline(proof: proof, asking: conversation)
    }

    /// Removes the one enrolment that `name` gives by ID, label or kind, and rotates.
    @discardableResult
    public func removeFactor(_ name: String, proof: Proof) throws -> FactorStatus {
        try engine.removeFactor(name, proof: proof)
    }

    /// Gives a new label to the one enrolment that `name` gives by ID, label or kind. The vault must be unlocked.
    @discardableResult
    public func renameFactor(_ name: String, to label: String) throws -> FactorStatus {
        try engine.renameFactor(name, to: label)
    }

    /// Replaces the vault's keys. No factor need be present but the proof's.
    public func rotate(proof: Proof) throws { try engine.rotate(proof: proof) }

    /// Opens the vault with the recovery key, as ``UnlockEngine/recover(with:policy:options:droppingFactors:keyFrom:asking:)`` does.
    @discardableResult
    public func recover(
        policy: Policy? = nil, keyFrom keyHolder: any Conversation, asking conversation: any Conversation
    ) throws -> UnlockedVault {
        try recover(policy: policy, droppingFactors: false, keyFrom: keyHolder, asking: conversation)
    }

    /// The same, with a spare `way` or with `options`. `droppingFactors` suits an old copy whose factors may be lost.
    @discardableResult
    public func recover(
        with way: String? = nil, policy: Policy? = nil, options: [String: String] = [:], droppingFactors: Bool = false,
        keyFrom keyHolder: any Conversation,
        asking conversation: any Conversation
    ) throws -> UnlockedVault {
        let keys = try engine.recover(
            with: way, policy: policy, options: options, droppingFactors: droppingFactors, keyFrom: keyHolder,
            asking: conversation)
        return UnlockedVault(contents: contents, lease: keys.lease)
    }

    /// Moves the vault, with its records, to the present device key, as ``UnlockEngine/rebind(proof:asking:)`` does.
    public func rebind(proof: Proof, asking conversation: any Conversation) throws {
        try engine.rebind(proof: proof, asking: conversation)
    }

    /// Erases the vault for good: its keys first, then its files. It need not be unlocked, or even readable.
    public func destroy() throws { try engine.destroy() }

    /// Destroys former versions for good, and returns how many there were. Current values stay.
    ///
    /// It works on a full disk. Throws `notFound` for a name that is neither current nor kept.
    @discardableResult
    public func purge(_ target: PurgeTarget, proof: Proof) throws -> Int { try contents.purge(target, proof: proof) }

    /// Writes a backup, piece by piece: the records and documents with their history, the policy and the recovery wrapper.
    ///
    /// It works while the vault is locked, and on a read-only disk, and holds up no write. The present recovery key
    /// opens the backup. If something is damaged, it writes a whole backup of the rest, and says so in the result.
    @discardableResult
    public func backUp(to write: ([UInt8]) throws -> Void) throws -> BackupSummary { try backups.backUp(to: write) }

    /// Notes that the last backup is safely stored, for ``VaultStatus/lastBackup``. On a read-only disk it does nothing.
    public func recordBackup() { backups.recordBackup() }

    /// Makes a new vault from a backup, with a new baseline secret and the same recovery key, and leaves it unlocked.
    ///
    /// `read` returns up to the given number of bytes, and none at the end. `policy` replaces the backup's, for when
    /// its main way cannot be enrolled here. If the file is damaged, nothing is created. If it holds something that was
    /// damaged before it was written, the rest is restored, and `conversation` is told.
    @discardableResult
    public func restore(
        policy: Policy? = nil, keyFrom keyHolder: any Conversation, asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try restore(with: nil, policy: policy, keyFrom: keyHolder, asking: conversation, reading: read)
    }

    /// The same, with one of the policy's `recoverWith` ways in the recovery key's place, or with `options` for the main way.
    ///
    /// The factors that open the backup stay enrolled. `options` replace any that the policy fixes.
    @discardableResult
    public func restore(
        with way: String? = nil, policy: Policy? = nil, options: [String: String] = [:],
        keyFrom keyHolder: any Conversation,
        asking conversation: any Conversation, reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try restorer.restore(
            with: way, policy: policy.map(PolicyChange.init(replacingWith:)), options: options,
            on: devices.usualProtection, leavingHardware: true,
            keyFrom: keyHolder, asking: conversation, reading: read)
    }

    /// Asks for the recovery key or a spare `way`, and reads a backup through as a restore would. It changes nothing, and needs no vault.
    ///
    /// Throws `damaged` if the file is. The summary's damage is what was damaged before the backup was written.
    public func verifyBackup(
        with way: String? = nil, keyFrom keyHolder: any Conversation, reading read: (Int) throws -> [UInt8]
    ) throws
        -> BackupSummary
    {
        try restorer.verifyBackup(with: way, keyFrom: keyHolder, reading: read)
    }

    /// Signs in at an authority, makes a managed vault under its policy, and leaves that unlocked, but still empty.
    ///
    /// ``UnlockedVault/sync(isUnattended:isCancelled:progress:)`` fills it. With `replacing`, a managed vault that is
    /// here stays until the new one is whole.
    @discardableResult
    public func provision(
        at address: AuthorityAddress, replacing: Bool = false, options: [String: String] = [:],
        asking conversation: any Conversation
    )
        throws -> UnlockedVault
    {
        if replacing { try managed.checkNothingWouldBeLost(byResetTo: address) { conversation.isCancelled } }
        return try managed.provision(
            at: address, on: devices.usualProtection, replacing: replacing, options: options, signingIn: conversation,
            asking: conversation)
    }

    /// Signs in again at a managed vault's authority. That renews the offline window, and gives the baseline its tries back.
    ///
    /// If the account's password has changed, the vault takes the new one. It unlocks nothing.
    public func signIn(asking conversation: any Conversation) throws { try managed.signIn(asking: conversation) }

    /// Asks a managed vault's authority to renew the offline window, and takes its policy. It works while locked or stale.
    ///
    /// Returns whether the account has changes to fetch. If the answer is a revocation, it erases the vault and throws
    /// `unenrolled`. Throws `reconnect` if it takes a sign-in, and `unavailable` if the authority cannot be reached.
    @discardableResult
    public func checkIn() throws -> Bool { try managed.checkIn() }
}

// The parts that the agent works with.
extension Vault: VaultOperation {
    package var engine: UnlockEngine { contents.engine }

    package var managed: ManagedAccount { ManagedAccount(of: contents, through: authority) }

    package var backups: BackupMaker { BackupMaker(of: contents) }

    package var restorer: Restorer { Restorer(contents: contents) }

    package var mover: VaultMover { VaultMover(contents: contents) }

    /// Whether the folder holds a vault, in whatever state. It opens nothing.
    package static func exists(at folder: String) -> Bool {
        (try? Files.exists(VaultFolder(path: folder).database)) == true
    }

    /// What the folder says of its vault without being opened.
    package static func journal(at folder: String) -> Journal {
        Journal(prefix: VaultFolder(path: folder).journalPrefix)
    }
}
