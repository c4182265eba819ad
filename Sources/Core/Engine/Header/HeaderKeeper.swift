import Synchronization

/// Loads a vault's header, and lets one thread at a time use it and the store that it is in.
///
/// It publishes the header at the end of each turn, so that `status` and readers need not wait for a long one.
package final class HeaderKeeper: Sendable {
    /// What the turn guards.
    package struct State: Sendable {
        package var loaded: LoadedHeader?
        /// The kind of device key that the stored header names.
        package var protection: DeviceProtection?
        /// Why the last load failed.
        package var trouble: MortiseError?
        /// The device states of enrolments that are under way, which no header names yet.
        var pendingStates: [[UInt8]] = []
        /// How many more such states the device key is creating now.
        var statesBeingCreated = 0
        /// Whether the factors have been told to forget the vault that is being erased.
        var hasToldFactors = false
    }

    /// Long enough for an ordinary write to end, and too short for a person to notice.
    package static let briefWait = Duration.milliseconds(20)

    package let store: any MaintainedStore
    package let journal: Journal
    package let devices: DeviceKeys
    package let lockState: LockState
    let callbacks: Callbacks
    package let clock: any VaultClock
    private let published = Mutex(State())

    package init(
        store: any MaintainedStore, devices: DeviceKeys, lockState: LockState, callbacks: Callbacks,
        clock: any VaultClock
    ) {
        self.store = store
        self.devices = devices
        self.lockState = lockState
        self.callbacks = callbacks
        self.clock = clock
        journal = Journal(prefix: store.journalPrefix)
    }

    /// The state at the end of the last turn.
    var latest: State { published.withLock { $0 } }

    package var isInTurn: Bool { callbacks.headerTurn.isHeldByThisThread }

    /// Takes the turn. Nothing that may wait for a person or a factor belongs in `body`.
    package func withState<Result>(_ body: (inout State) throws -> Result) throws -> Result {
        lockState.lockIfSlept()
        lockState.checkOfflineWindow()
        return try callbacks.headerTurn.take { try inTurn(&$0, body) }
    }

    /// Takes the turn, or returns nil if it does not come free within `limit`.
    package func withState<Result>(within limit: Duration, _ body: (inout State) throws -> Result) throws -> Result? {
        try callbacks.headerTurn.take(within: limit) { try inTurn(&$0, body) }
    }

    package func withHeader<Result>(_ body: (inout LoadedHeader) throws -> Result) throws -> Result {
        try withState { state in
            var loaded = try load(&state)
            defer { state.loaded = loaded }
            return try body(&loaded)
        }
    }

    /// The same with a lease's keys, provided that they are still the vault's.
    package func withKeys<Result>(of lease: Lease, _ body: (inout LoadedHeader, VaultKeys) throws -> Result) throws
        -> Result
    {
        lockState.lockIfIdle()
        return try withHeader { try body(&$0, keys(of: lease, for: $0.header)) }
    }

    package func keys(of lease: Lease, for header: Header) throws -> VaultKeys {
        let keys = try lockState.use(lease)
        guard keys.generation == header.generation else { throw MortiseError.changedMeanwhile }
        return keys
    }

    package func header() throws -> Header { try withHeader { $0.header } }

    /// The header, after checking that the device still has its key. Call this before any prompt.
    package func verified() throws -> Header {
        let problem = askDevice()
        return try withState { state in
            try handle(problem, &state)
            return try load(&state).header
        }
    }

    /// Like ``verified()``, but during a long turn it gives the state from before that turn.
    package func currentState() -> State {
        let problem = askDevice()
        func look(_ state: inout State) throws {
            try handle(problem, &state)
            _ = try load(&state)
        }
        let before = latest
        do {
            _ =
                try before.loaded == nil && before.trouble == nil
                ? withState(look) : withState(within: Self.briefWait, look)
            return latest
        } catch {
            var state = latest
            state.trouble = MortiseError(error)
            return state
        }
    }

    /// Throws unless there is a usable vault. A vault that is loaded and busy counts as usable.
    package func checkUsable() throws {
        _ = try latest.loaded == nil ? withState(load) : withState(within: .zero, load)
    }

    /// Commits a change that needs no account key: counters, ties or invalidations. Returns the new header.
    @discardableResult
    package func edit(_ change: (inout Header) throws -> Void) throws -> Header {
        let (old, new) = try withHeader { loaded in
            let old = loaded.header
            try loaded.edit(change)
            return (old, loaded.header)
        }
        settle(from: old, to: new)
        return new
    }

    /// After a commit, reports how the enrolments changed, and releases what the removed ones held outside the vault.
    package func settle(from old: Header, to new: Header) {
        guard old.isOlderCopy || old.enrollments.map(\.identity) != new.enrollments.map(\.identity) else { return }
        for before in old.enrollments where before.isLive && !new.has(before) {
            let after = new[id: before.id]
            if after == nil { callbacks.report(.removed(before.kind, id: before.id)) }
            if after?.isLive == false { callbacks.report(.invalidated(before.kind, id: before.id)) }
            if !new.uses(before.state, of: before.kind) { callbacks.forget(before) }
        }
        try? withState { DeviceBindings(headers: self).releaseUnused($0) }
        for after in new.enrollments where after.isLive && !old.has(after) {
            callbacks.report(.enrolled(after.kind, id: after.id))
        }
    }

    /// Saves the time offline, and overwrites destroyed data that is still in a file. A host calls this before it
    /// exits.
    package func flush() {
        saveElapsed()
        BaselineTimer(headers: self).save()
        try? withState { if $0.loaded != nil { store.scrub() } }
    }

    /// Lets go of the store, so that another process can have it. Any later use takes it again.
    package func close() {
        lockState.lock()
        flush()
        try? withState { state in
            unload(&state)
            store.release()
        }
    }

    /// The header, loading it if need be. A failure is not remembered, since its cause may pass.
    package func load(_ state: inout State) throws -> LoadedHeader {
        if state.loaded != nil, store.hasChanged { unload(&state) }
        if let loaded = state.loaded { return loaded }
        do {
            state.protection = nil
            let sealed = try sealedHeader(&state)
            state.protection = sealed.protection
            let loaded = try LoadedHeader(store, row: sealed, device: devices.key(with: sealed.protection))
            try adopt(loaded, into: &state, after: .headerVerified)
            DeviceBindings(headers: self).releaseUnused(state)
            if loaded.header.isOlderCopy { callbacks.report(.olderCopyFound) }
            return loaded
        } catch {
            let error = MortiseError(error)
            store.close()
            state.trouble = adaptedIfManaged(error, state)
            lockState.apply(error.code == .unenrolled ? .erased : .headerUnusable)
            throw error
        }
    }

    /// The header as it is stored, whether or not this device can open it.
    package func sealedHeader(_ state: inout State) throws -> SealedHeader {
        guard try hasVault(&state), let sealed = try store.load() else { throw journal.revocationCause ?? .noVault }
        return sealed
    }

    package func hasVault(_ state: inout State) throws -> Bool {
        try store.acquire()
        if try journal.isMarkedForErasure() { try Eraser(headers: self).finish(&state) }
        return try store.hasHeader()
    }

    package func adopt(_ loaded: LoadedHeader, into state: inout State, after event: VaultState.Event) throws {
        let window = try currentWindow(of: loaded)
        state.loaded = loaded
        state.trouble = nil
        state.hasToldFactors = false
        try? journal.setAddress(loaded.header.membership?.address)
        store.didLoad(loaded)
        lockState.follow(loaded.header, window: window, after: event)
        lockState.checkOfflineWindow()
    }

    func unload(_ state: inout State) {
        lockState.apply(.lock)
        state.protection = state.loaded?.header.protection ?? state.protection
        state.loaded = nil
        store.close()
    }

    private func inTurn<Result>(_ state: inout State, _ body: (inout State) throws -> Result) throws -> Result {
        defer {
            store.endTurn(isLoaded: state.loaded != nil)
            published.withLock { [state] in $0 = state }
        }
        do { return try body(&state) } catch { throw adaptedIfManaged(MortiseError(error), state) }
    }

    /// A binding whose key the device no longer has or, with `cause`, that the device failed to check.
    private typealias DeviceProblem = (binding: [UInt8], cause: (any Error)?)

    /// Checks that the device still has the key. This runs outside the turn, so that a slow TPM holds up no read.
    private func askDevice() -> DeviceProblem? {
        guard let loaded = latest.loaded else { return nil }
        let binding = loaded.header.binding
        do { return try loaded.device.holds(loaded.headerKey.secret, for: binding) ? nil : (binding, nil) } catch {
            return (binding, error)
        }
    }

    private func handle(_ problem: DeviceProblem?, _ state: inout State) throws {
        guard let problem, state.loaded?.header.binding == problem.binding else { return }
        guard let cause = problem.cause else { return unload(&state) }
        // Records need no device, so an unlocked vault stays so. It may be the last chance to read them.
        if lockState.state != .unlocked {
            unload(&state)
            lockState.apply(.headerUnusable)
        }
        throw MortiseError(cause)
    }
}
