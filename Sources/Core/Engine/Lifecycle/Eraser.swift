/// Erases a vault for good: its keys first, then its files. It need not be unlocked, or even readable.
///
/// A mark in the journal is the commit. After a crash, whoever next opens the vault finds that and finishes.
package struct Eraser {
    package let headers: HeaderKeeper

    private var journal: Journal { headers.journal }

    /// The factors are not told to forget the enrolments with these IDs, which live on elsewhere.
    package func destroy(sparing spared: [String] = []) throws {
        try destroy { try journal.markForErasure(sparing: spared) }
    }

    /// Erases a managed vault at its user's request. It leaves a revocation's tombstone, so that the account stays
    /// managed.
    package func destroyLeavingTombstone() throws { try destroy { try journal.markRevoked(byUser: true) } }

    /// Erases the vault of a device that its authority has revoked, and leaves a tombstone that says so.
    package func revoke(_ device: DeviceIdentity) throws {
        // The keys are dropped first, in memory, so that they go even if nothing can be written.
        // If another thread is erasing the vault already, this still waits, so that nobody hears of it before it is done.
        let isThisDevice = headers.lockState.revoke(device)
        try erase { _ in
            if isThisDevice, headers.lockState.device == device { try make { try journal.markRevoked() } }
        }
    }

    package func clearRevocation() throws {
        try headers.withState { state in
            _ = try headers.hasVault(&state)
            try journal.clearRevocation()
        }
    }

    /// Goes on with an erasure that a crash cut short, if there is one.
    func resume() throws { try erase { _ in try headers.store.acquire() } }

    /// Completes an erasure that the journal has marked.
    func finish(_ state: inout HeaderKeeper.State) throws {
        let binding = try withdraw(&state)
        try headers.devices.destroy(bindings: journal.bindings() + [binding].compactMap { $0 })
        try headers.store.erase()
        let wasRevoked = try journal.erase()
        state.hasToldFactors = false
        headers.callbacks.report(.erased)
        if wasRevoked, journal.revocationCause == .revoked { headers.callbacks.report(.revoked) }
    }

    private func destroy(marking mark: () throws -> Void) throws {
        try erase { state in
            guard try headers.hasVault(&state) else { throw MortiseError.noVault }
            headers.lockState.lock()
            try make(mark)
        }
    }

    /// Writes a mark. If the mark exists despite an error, the erasure goes on: the next start would erase the vault
    /// anyway.
    private func make(_ mark: () throws -> Void) throws {
        do { try mark() } catch  where (try? journal.isMarkedForErasure()) == true {}
    }

    /// Erases in two turns. The factors are told between them, while the header with their states still exists.
    private func erase(marking mark: (inout HeaderKeeper.State) throws -> Void) throws {
        try headers.withState { state in
            try mark(&state)
            if try journal.isMarkedForErasure() { _ = try withdraw(&state) }
        }
        try headers.withState { if try journal.isMarkedForErasure() { try finish(&$0) } }
    }

    /// Takes the vault out of use, and tells its factors to forget it. Returns the header's binding, if the header is
    /// authentic.
    private func withdraw(_ state: inout HeaderKeeper.State) throws -> [UInt8]? {
        headers.unload(&state)
        headers.lockState.apply(.erased)
        // If a power cut lost the mark, the vault would come back without its keys.
        try Files.syncFolder(holding: journal.tombstone)
        let bindings = try journal.bindings()
        // The header may be another vault's, so it is used only if the journal lists its binding, or is lost.
        guard let sealed = try? headers.store.salvageHeader(), bindings.isEmpty || bindings.contains(sealed.binding),
            let key = try? HeaderKey(headers.devices.key(with: sealed.protection).open(sealed.binding).headerKey),
            let header = try? Header.open(sealed, with: key).header
        else { return nil }
        let spared = try journal.spared()
        if !exchange(&state.hasToldFactors, with: true) {
            // Backups still open with a spare way, and a vault that was restored by one shares its enrolments.
            header.enrollments.filter { $0.isLive && !spared.contains($0.id) && $0.spareWrapper.isEmpty }
                .forEach(headers.callbacks.forget)
        }
        return sealed.binding
    }
}
