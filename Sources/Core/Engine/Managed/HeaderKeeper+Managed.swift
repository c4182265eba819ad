// A managed vault's account, and the time that it has spent offline.
extension HeaderKeeper {
    /// How often the time offline is anchored in a TPM. Its flash wears, and its own clock covers the time in between.
    private static let hardwareCheckpoints = Duration.seconds(3600)

    /// Throws `refused` for a personal vault.
    package func membership() throws -> Membership {
        guard let membership = try header().membership else { throw MortiseError.notManaged }
        return membership
    }

    /// The account of a managed vault, even one that is damaged, has lost its device key, or was revoked.
    package func authorityAddress() throws -> AuthorityAddress? {
        try withState { state in
            _ = try? load(&state)
            return try address(in: state) ?? (hasVault(&state) ? nil : journal.revokedAddress())
        }
    }

    /// The same error, except that a managed vault is never sent to a recovery or a backup, since it has neither.
    func adaptedIfManaged(_ error: MortiseError, _ state: State) -> MortiseError {
        guard [.recover, .restoreBackup].contains(error.remedy), (try? address(in: state)) != nil else { return error }
        return error.with(remedy: .resetCache)
    }

    /// Throws `reconnect` if the vault is stale. The header must have been loaded.
    package func checkFresh() throws {
        lockState.checkOfflineWindow()
        guard let staleness = lockState.window?.staleness else { return }
        saveElapsed()
        throw staleness
    }

    /// The header, after checking the device key and the offline window. Call this before any prompt for a factor.
    package func fresh() throws -> Header {
        let header = try verified()
        try checkFresh()
        return header
    }

    /// Writes down the time offline, so that a reboot does not forget it. Best effort: a full disk stops no unlock.
    ///
    /// An unlock calls it. A host does so after each lock, and on a timer.
    package func saveElapsed() { if lockState.window != nil { try? withState(saveElapsed) } }

    package func saveElapsed(_ state: inout State) throws {
        guard var loaded = state.loaded, !store.hasChanged, var membership = loaded.header.membership,
            loaded.header.window?.staleness == nil, let window = lockState.window
        else { return }
        membership.freshness = window.freshness
        let step = loaded.header.protection == .software ? .zero : Self.hardwareCheckpoints
        if window.staleness != nil || window.freshness.elapsed >= membership.checkpoint + step {
            membership.checkpoint = window.freshness.elapsed
        }
        defer { state.loaded = loaded }
        try loaded.edit { $0.membership = membership }
    }

    /// The window of a header that has just been read. After a reboot, the device key's clock is used too.
    func currentWindow(of loaded: LoadedHeader) throws -> OfflineWindow? {
        guard var window = loaded.header.window else { return nil }
        if window.freshness.bootID != clock.now().bootID {
            let powered = try loaded.device.poweredTime(for: loaded.header.binding)
            window.advance(to: clock.now(), powered: powered)
        }
        return window
    }

    private func address(in state: State) throws -> AuthorityAddress? {
        if let loaded = state.loaded { return loaded.header.membership?.address }
        guard let address = try journal.address() else { return nil }
        // A personal vault is the only copy of its data, so a vault with a recovery wrapper is never treated as
        // managed.
        return (try? store.salvageHeader()?.rescue.isEmpty) == false ? nil : address
    }
}
