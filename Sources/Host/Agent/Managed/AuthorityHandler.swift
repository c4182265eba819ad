import Glibc
import MortiseCore
import MortiseWire

/// One request of a person's that involves the authority.
struct AuthorityHandler {
    let settings: Settings
    let vault: Vault
    let connection: Connection
    let request: Request
    /// Answers for the account, and for what is newly enrolled.
    let (signer, new): (any Conversation, any Conversation)

    /// Nil unless the request or the administrator names an authority.
    func address(former: AuthorityAddress? = nil) throws -> AuthorityAddress? {
        try settings.authorityAddress(for: request, former: former) { try Account(uid: connection.uid).name }
    }

    func provision(
        at address: AuthorityAddress, on protection: DeviceProtection? = nil, replacing: Bool = false,
        timeout: Duration? = nil
    ) throws {
        guard !request.has(.policy) else {
            throw MortiseError(
                .refused, "A managed vault has its authority's policy.", remedy: .advice("Leave out --policy."))
        }
        let status = vault.status()
        let isNamed = try settings.isNamed(address.key)
        if status.state == .unenrolled, !isNamed, try vault.headers.authorityAddress()?.key != address.key {
            try checkNotRevoked()
        }
        if replacing, status.state != .unenrolled, status.protection != .software, !settings.tpm.isConfigured,
            !request.has(.softwareKey)
        {
            throw MortiseError.leavingHardware
        }
        let unlocked = try vault.managed.provision(
            at: address, on: protection ?? settings.protection(for: request), replacing: replacing,
            timeout: timeout, signingIn: signer, asking: new)
        if isNamed { try vault.eraser.clearRevocation() }
        do { try sync(unlocked) } catch {
            let error = MortiseError(error)
            guard error.code != .unenrolled else { throw error }
            throw MortiseError(
                error.code, "The vault is made, but its data has not all arrived. \(error.message)",
                remedy: .advice("Run `mortise sync`, which goes on where this stopped."))
        }
    }

    /// Comes before a vault that has nothing to do with the authority which may have revoked the last one.
    ///
    /// Under a personal agent a tombstone denies nothing, so it simply goes.
    func checkNotRevoked() throws {
        guard vault.status().state == .unenrolled, vault.headers.journal.isRevoked else { return }
        guard settings.isSystem else { return try vault.eraser.clearRevocation() }
        throw MortiseError(
            .refused, "Your managed vault here was revoked or destroyed, so this device gets no other kind for you.",
            remedy: .advice("Run `mortise sign-in`, or ask root to run `mortise destroy --yes --user NAME`."))
    }

    /// A revoked device has no vault to sign in to, and so gets a new one.
    func signIn() throws {
        let former = try vault.headers.authorityAddress()
        let isNew = vault.status().state == .unenrolled
        guard isNew || request.has(.reset) else {
            guard ![.authority, .authorityKey, .account, .softwareKey].contains(where: request.has) else {
                throw MortiseError(
                    .badInput, "Only a new vault can have another authority, account or device key.",
                    remedy: .advice("Add `--reset`."))
            }
            if let former, vault.managed.needsResetForNewPassword(isCancelled: { [signer] in signer.isCancelled }) {
                try provision(at: former, on: vault.status().protection, replacing: true)
                // A sign-in without --reset unlocks nothing.
                vault.lock()
            } else {
                try vault.signIn(asking: signer)
            }
            return
        }
        guard let address = try address(former: former) else {
            guard !isNew else { throw MortiseError.noVault }
            throw MortiseError.notManaged
        }
        // Anyone can run an authority, whose word must not get them round a window that has ended.
        guard try !settings.isSystem || address.key == former?.key || settings.isNamed(address.key) else {
            throw MortiseError(
                .refused, "A vault cannot be reset to another authority.",
                remedy: .advice("Erase it with `mortise destroy`, or have root do so, and run `mortise init`."))
        }
        if !request.has(.confirmed) {
            try vault.managed.checkNothingWouldBeLost(byResetTo: address) { [signer] in signer.isCancelled }
        }
        try provision(at: address, replacing: true)
    }

    func sync() throws -> SyncSummary {
        if vault.status().state == .stale { _ = try? vault.managed.checkIn { [signer] in signer.isCancelled } }
        return try sync(vault.unlocked())
    }

    @discardableResult
    private func sync(_ unlocked: UnlockedVault) throws -> SyncSummary {
        var fetched = 0
        return try unlocked.sync(isCancelled: { [signer] in signer.isCancelled }) { size in
            let step = 64 << 20
            fetched += size
            if fetched / step > (fetched - size) / step { signer.say("Fetched \(fetched >> 20) MiB so far.") }
        }
    }
}
