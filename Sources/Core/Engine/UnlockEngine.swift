/// One random key, wrapped once per factor, under a policy that says which factors open it.
///
/// It stores no data and gives out keys by name, so it suits an app that has storage of its own. It may be used from many
/// threads at once, and by one process at a time. Its methods throw ``MortiseError``. No prompt or key derivation holds
/// up another caller, and ``lock()`` waits for nothing.
public final class UnlockEngine: Sendable {
    let registry: Registry
    package let payload: (any Payload)?
    package let lockState: LockState
    package let headers: HeaderKeeper
    package let guesses: GuessQueue
    let stateClaims = StateClaims()
    let unattended: UnattendedGate
    let hint: (@Sendable (Remedy) -> String)?
    /// Held while the vault is being set up, recovered or moved.
    package let provisioning = Turn(())

    /// Takes charge of the vault in `header`, which need not exist yet. It starts locked.
    ///
    /// Throws `unavailable` if another process has it. A vault that is damaged, or another device's, is opened all
    /// the same: ``status()`` says so, and ``recover(with:policy:options:droppingFactors:keyFrom:asking:)`` can mend it.
    /// `formerKey`, which is of another kind than `deviceKey`, opens a vault that was made under it until
    /// ``rebind(proof:asking:)`` has moved that vault.
    public convenience init(
        header: any HeaderStore, factors: Registry, deviceKey: any DeviceKey, formerKey: (any DeviceKey)? = nil,
        payload: (any Payload)? = nil, clock: any VaultClock = SystemClock()
    ) throws {
        try self.init(
            store: PlainStore(header), payload: payload, factors: factors,
            devices: DeviceKeys(usual: deviceKey, former: formerKey), clock: clock, host: EngineHost())
    }

    package init(
        store: any MaintainedStore, payload: (any Payload)?, factors: Registry, devices: DeviceKeys,
        clock: any VaultClock, host: EngineHost
    ) throws {
        let callbacks = Callbacks(
            headerTurn: Turn(HeaderKeeper.State()), guessTurn: Turn(()), registry: factors, observer: host.observer)
        self.payload = payload
        registry = factors
        guesses = GuessQueue(turn: callbacks.guessTurn, resourceLimits: host.resourceLimits)
        hint = host.hint
        lockState = LockState(clock: clock) { callbacks.report($0) }
        headers = HeaderKeeper(store: store, devices: devices, lockState: lockState, callbacks: callbacks, clock: clock)
        unattended = UnattendedGate(journal: headers.journal)
        try headers.withState { _ in try store.acquire() }
        // These two finish what a crash interrupted. `status` reports any failure.
        try? eraser.resume()
        try? headers.withState { _ in try bindings.settle() }
    }

    deinit {
        lockState.lock()
        headers.flush()
    }

    /// Creates a vault, and leaves it unlocked.
    ///
    /// It enrols every kind of the policy's main way and then the recovery key, which it hands over before it
    /// commits. If any of that fails, it creates nothing. Throws `failed` if there is a vault already.
    ///
    /// `options` are for the main way's factors besides the baseline. A key such as `tang.url` is for that kind alone.
    @discardableResult
    public func provision(
        policy: Policy = Policy(), options: [String: String] = [:], asking conversation: any Conversation
    )
        throws -> UnlockedKeys
    {
        try keys(
            of: provisioner.provision(
                policy: policy, options: options, on: devices.usualProtection, asking: conversation))
    }

    /// Checks a way and unlocks. It checks even when the vault is unlocked already, and a miss then locks nothing.
    ///
    /// `way` is kinds, IDs or labels joined by "+". Without it a script gets the main way, and a person is offered
    /// in turn a strong factor that is present, a quick factor and the main way.
    @discardableResult
    public func unlock(with way: String? = nil, asking conversation: any Conversation) throws -> UnlockedKeys {
        try keys(of: unlocker.unlock(with: way, asking: conversation))
    }

    /// Unlocks with a way that the policy marks as `unattended`, and asks nobody.
    ///
    /// Throws `inputNeeded` if there is no such way, or if there has been no unlock since ``lock()`` or ``lockScreen()``.
    @discardableResult
    public func unlockUnattended() throws -> UnlockedKeys { try keys(of: unlocker.unlockUnattended()) }

    /// The keys, if the vault is unlocked. Throws `inputNeeded` if it is locked.
    public func unlocked() throws -> UnlockedKeys { try keys(of: unlocker.unlockedLease()) }

    /// Drops every key, and makes every unlock or change that is under way fail.
    public func lock() { unattended.close { lockState.lock() } }

    /// Locks as ``lock()`` does, but keeps what ``sessionKey(named:)`` gives. So do sleep and the idle lock.
    public func lockScreen() { unattended.close { lockState.lock(keepingSessionKeys: true) } }

    /// A key like those of ``UnlockedKeys/key(named:)``, but available from an unlock until ``lock()``.
    ///
    /// It differs from the keys of that name that have other lifetimes. Throws `inputNeeded` if it is not held.
    public func sessionKey(named name: String) throws -> Secret {
        let name = try Name(name, as: "key's name")
        guard let root = lockState.sessionKeys?[KeyRoot.heldName] else { throw MortiseError.locked }
        return KeyRoot(secret: root).key(named: name)
    }

    /// A key like those of ``UnlockedKeys/key(named:)``, but given only for a way that is checked now.
    ///
    /// It differs from the keys of that name that have other lifetimes. The lock state stays as it was.
    public func freshKey(named name: String, with way: String? = nil, asking conversation: any Conversation) throws
        -> Secret
    {
        let name = try Name(name, as: "key's name")
        return try unlocker.withFreshKeys(by: way, asking: conversation) { lease in
            try headers.withKeys(of: lease) { try KeyRoot(for: .fresh, in: $0.header, with: $1).key(named: name) }
        }
    }

    /// Locks if the policy's `idleLock` has run out. Returns when to call again, or nil if there is no need.
    ///
    /// An idle vault gives nothing out whether or not this is called. Calling it gets the keys out of memory on time.
    @discardableResult
    public func lockIfIdle() -> Duration? { lockState.lockIfIdle() }

    /// Says where the vault stands. It asks no factor, waits for no other operation, and does not count as use.
    public func status() -> VaultStatus { statusReader.status() }

    /// The policy in force. It can be read while the vault is locked.
    public func policy() throws -> Policy { try headers.verified().policy }

    /// Replaces the policy. If that takes a way or an enrolment out of use, it rotates.
    ///
    /// To change only the keys that a file gives, pass `policy().updated(by: file)`.
    public func setPolicy(_ policy: Policy, proof: Proof) throws {
        _ = try editor.changePolicy(PolicyChange(replacingWith: policy), proof: proof)
    }

    /// Enrols a factor, once it has passed a test-unlock.
    ///
    /// A guessable kind and the recovery key have one enrolment each: adding another replaces it, and rotates.
    @discardableResult
    public func addFactor(
        _ kind: Kind, label: String? = nil, options: [String: String] = [:], proof: Proof,
        asking conversation: any Conversation
    ) throws -> FactorStatus {
        try editor.addFactor(kind, label: label, options: options, proof: proof, asking: conversation)
    }

    /// Changes the baseline's secret, the password or the passcode, and rotates.
    public func changeBaseline(proof: Proof, asking conversation: any Conversation) throws {
        try addFactor(policy().baseline, proof: proof, asking: conversation)
    }

    /// Removes the one enrolment that `name` gives by ID, label or kind, and rotates.
    @discardableResult
    public func removeFactor(_ name: String, proof: Proof) throws -> FactorStatus {
        try editor.removeFactor(name, proof: proof)
    }

    /// Gives a new label to the one enrolment that `name` gives by ID, label or kind. The vault must be unlocked.
    @discardableResult
    public func renameFactor(_ name: String, to label: String) throws -> FactorStatus {
        try editor.renameFactor(name, to: label)
    }

    /// Replaces the vault's keys, and has the payload encrypted anew. No factor need be present but the proof's.
    public func rotate(proof: Proof) throws { try editor.rotate(proof: proof) }

    /// Opens the vault with the recovery key, gives it a new baseline secret on this device, and leaves it unlocked.
    ///
    /// If the device key and the header work, every other enrolment is kept. If not, strong factors are kept without
    /// being at hand, quick factors are dropped, and `conversation` is told which. With `droppingFactors` only the
    /// recovery key is kept. `policy` replaces the vault's, for when its main way can no longer be enrolled.
    ///
    /// `way` names one of the policy's `recoverWith` in the recovery key's place, which always counts as a new device.
    /// `options` are as for ``provision(policy:options:asking:)``, and replace any that the policy fixes.
    @discardableResult
    public func recover(
        with way: String? = nil, policy: Policy? = nil, options: [String: String] = [:], droppingFactors: Bool = false,
        keyFrom keyHolder: any Conversation,
        asking conversation: any Conversation
    ) throws -> UnlockedKeys {
        try keys(
            of: recovery.recover(
                with: way, policy: policy.map(PolicyChange.init(replacingWith:)), options: options,
                droppingFactors: droppingFactors,
                on: devices.usualProtection, insisting: false, keyFrom: keyHolder, asking: conversation))
    }

    /// Moves a vault from its former device key to the present one, with its baseline and strong factors.
    ///
    /// It rotates. Quick factors are dropped, and `conversation` is told which. If the proof is the recovery key,
    /// `conversation` is also asked for a new baseline secret.
    public func rebind(proof: Proof, asking conversation: any Conversation) throws {
        try rebinder.rebind(to: devices.usualProtection, proof: proof, asking: conversation)
    }

    /// Erases the vault for good: its keys first, then its files. It need not be unlocked, or even readable.
    public func destroy() throws { try eraser.destroy() }

    private func keys(of lease: Lease) -> UnlockedKeys { UnlockedKeys(engine: self, lease: lease) }
}

extension UnlockEngine: VaultOperation {
    package var engine: UnlockEngine { self }
}
