import MortiseCore
import MortiseWire

/// Serves the requests that make, recover, lock or describe a whole vault.
struct LifecycleHandler: Handler {
    let context: RequestContext

    func status() throws -> VaultStatus {
        var status = try vault.status()
        status.factors = FactorHandler(context: context).withEffectiveTies(status.factors)
        guard status.state == .unenrolled else { return status }
        status.protection = protection
        if status.reason == nil, let advice = adviceOnFormerVault {
            status.reason = advice.message
            status.remedy = advice.remedy
        }
        return status
    }

    /// Returns the folders that ought to have locked and have not, if there are any.
    func lock() -> [FolderStatus]? {
        userState.lockOnPurpose(keepingSessionKeys: request.has(.screen))
        userState.views.awaitEmptying()
        userState.openedVault.map(userState.checkIns.save)
        userState.openedVault?.baselineTimer.save()
        userState.openedVault?.contents.settleContents()
        guard !request.has(.screen) else { return nil }
        let recovered = connection.uid == 0 ? agent.everyUserState.filter { $0.folders.dropHoldsOfRoot() } : []
        let open = ([userState] + recovered).flatMap { $0.folders.settle() }.filter(\.hasFailedToLock)
        return open.isEmpty ? nil : open.prefix(32).map { FolderStatus(path: $0.record.location.path, state: $0.state) }
    }

    /// The connection is closed once the vault is locked, which is at once if it is locked now.
    func watch() throws {
        do { try userState.lockWatchers.add(connection, until: vault.unlocked()) } catch let error as MortiseError
            where error.cause == .locked
        {}
    }

    func provision() throws {
        let vault = try vault
        if let address = try authority.address() { return try authority.provision(at: address) }
        let standard = try settings.checkNewDeviceKey()
        if request.has(.discardsOutput), vault.status().state == .unenrolled { throw MortiseError.recoveryKeyDiscarded }
        try authority.checkNotRevoked()
        let policy = try request.bytes(.policy)?.withExposedBytes(standard.updated)
        try vault.provision(policy: policy ?? standard, options: request.options(), on: protection, asking: new)
    }

    func recover() throws {
        let way = try request.text(.way)
        if request.has(.dropFactors) || RescueOpener.isSpare(way) {
            try FactorHandler(context: context).confirmLoss { _ in true }
        }
        try checkRecovery(of: vault)
        _ = try vault.recovery.recover(
            with: way, policy: request.policyChange(), options: request.options(),
            droppingFactors: request.has(.dropFactors), on: protection,
            insisting: request.has(.softwareKey), keyFrom: existing, asking: new)
    }

    func restore() throws {
        try settings.checkNewDeviceKey()
        try authority.checkNotRevoked()
        try vault.restorer.restore(
            with: request.text(.way), policy: request.policyChange(), options: request.options(), on: protection,
            leavingHardware: request.has(.softwareKey),
            keyFrom: existing, asking: new, reading: Upload(from: connection).read)
        guard userState.folders.known.contains(where: { $0.stage == .inUse }) else { return }
        connection.notify(
            "The vault's encrypted folders now open with this backup's recovery key. If you had replaced that key since, "
                + "replace it again with `mortise factor add recovery`.")
    }

    func rebind() throws {
        try vault.rebinder.rebind(to: request.has(.softwareKey) ? .software : .tpm, proof: proof, asking: new)
    }

    /// Throws if a personal vault cannot be opened, and may not be given the device key that `recover` would choose.
    private func checkRecovery(of vault: Vault) throws {
        let status = vault.status()
        let isHeaderUnreadable = status.reason != nil && status.factors.isEmpty
        guard status.state == .unavailable || isHeaderUnreadable else { return }
        // A managed vault is recovered by signing in, which `recover` itself will say.
        guard status.state == .unenrolled || (try? vault.headers.authorityAddress()) == nil else { return }
        try settings.checkNewDeviceKey()
        guard status.protection != .software, !settings.tpm.isConfigured, !request.has(.softwareKey) else { return }
        throw MortiseError.leavingHardware
    }
}
