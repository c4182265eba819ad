import MortiseCore
import MortiseWire

/// Serves one request that involves the authority.
struct AuthorityHandler: Handler {
    let context: RequestContext
    /// Answers the authority's sign-in prompts.
    let signer: any Conversation
    /// Answers the prompts for newly enrolled factors.
    let enroller: any Conversation

    func provision(
        at address: AuthorityAddress, on protection: DeviceProtection? = nil, replacing: Bool = false,
        keeping keys: [StoredKey] = [], timeout: Duration? = nil
    ) throws {
        guard !request.has(.policy) else {
            throw MortiseError(.refused, "A managed vault has its authority's policy.", advice: "Leave out --policy.")
        }
        let vault = try vault
        let status = vault.status()
        let isNamed = try settings.isNamed(address)
        if status.state == .unenrolled, !isNamed, try vault.headers.authorityAddress()?.key != address.key {
            try checkNotRevoked()
        }
        if replacing, status.state != .unenrolled, status.protection != .software, !settings.tpm.isConfigured,
            !request.has(.softwareKey)
        {
            throw MortiseError.leavingHardware
        }
        let unlocked = try vault.managed.provision(
            at: address, on: protection ?? self.protection, replacing: replacing, options: request.options(),
            timeout: timeout, signingIn: signer, asking: enroller)
        if isNamed { try vault.eraser.clearRevocation() }
        for key in keys { try keep(key, in: unlocked) }
        do { try sync(unlocked) } catch {
            let error = MortiseError(error)
            guard error.code != .unenrolled else { throw error }
            throw MortiseError(
                error.code, "The vault is made, but its data has not all arrived. \(error.message)",
                advice: "Run `mortise sync`, which goes on where this stopped.")
        }
    }

    /// Call this before making a vault that is not from the authority which may have revoked the previous one.
    ///
    /// Under a personal agent a tombstone denies no login, so it is simply cleared.
    func checkNotRevoked() throws {
        let vault = try vault
        guard vault.status().state == .unenrolled, vault.headers.journal.isRevoked else { return }
        guard settings.isSystem else { return try vault.eraser.clearRevocation() }
        throw MortiseError(
            .refused, "Your managed vault here was revoked or destroyed, so this device gets no other kind for you.",
            advice: "Run `mortise sign-in`, or ask root to run `mortise destroy --yes --user NAME`.")
    }

    /// A revoked device has no vault to sign in to, and so gets a new one.
    func signIn() throws {
        let vault = try vault
        // The vault may have missed a change of its authority's key, and would take the new key for another authority's.
        if let key = try givenKey() ?? (try? settings.namedAuthority.get())?.key,
            (try? vault.headers.membership())?.address.hasHad(key) == false
        {
            try? checkIn()
        }
        let former = try vault.headers.authorityAddress()
        let isNew = vault.status().state == .unenrolled
        guard isNew || request.has(.reset) else {
            guard ![.authority, .authorityKey, .account, .softwareKey].contains(where: request.has) else {
                throw MortiseError(
                    .badInput, "Only a new vault can have another authority, account or device key.",
                    advice: "Add `--reset`.")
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
        // Anyone can run an authority, so a reset to another one must not bypass an expired offline window.
        guard try !settings.isSystem || address.key == former?.key || settings.isNamed(address) else {
            throw MortiseError(
                .refused, "A vault cannot be reset to another authority.",
                advice: "Erase it with `mortise destroy`, or have root do so, and run `mortise init`.")
        }
        try provision(at: address, replacing: true, keeping: keysToKeep(throughResetTo: address))
    }

    /// The named keys that the authority may lack. Throws if the reset would lose anything that the request does not give up.
    private func keysToKeep(throughResetTo address: AuthorityAddress) throws -> [StoredKey] {
        let vault = try vault
        let count = (try? vault.contents.keyCount()) ?? 0
        guard !request.has(.confirmed) || count > 0 else { return [] }
        do {
            try vault.managed.checkNothingWouldBeLost(byResetTo: address) { [signer] in signer.isCancelled }
            return []
        } catch let error as MortiseError where error.remedy == .saveThenReset && request.has(.confirmed) {
            if let unlocked = try? vault.unlocked() { return try unlocked.storedKeys().sound }
            guard !request.has(.abandonFolders) else { return [] }
            throw MortiseError(
                .refused,
                "This vault may have the only copy of \(count.counting("named key")), for folders, disks or apps. Nothing was changed.",
                advice:
                    "Run `mortise unlock` first, and the reset keeps them. To give them up, add `--abandon-folders`.")
        }
    }

    func checkIn() throws {
        // Where the administrator has named a key, a user cannot vouch for another.
        let trusted = try (try? settings.namedAuthority.get())?.key ?? givenKey()
        try vault.managed.checkIn(trusting: trusted) { [signer] in signer.isCancelled }
    }

    func sync() throws -> SyncSummary {
        let vault = try vault
        if vault.status().state == .stale { try? checkIn() }
        return try sync(vault.unlocked())
    }

    /// If the authority has since been given another key of its name, it is kept under a new one.
    private func keep(_ key: StoredKey, in vault: UnlockedVault) throws {
        guard try !vault.addIfAbsent(key).secret.matches(key.secret) else { return }
        let name = "\(key.name.keyName.prefix(32))-\([UInt8].random(count: 4).hex)"
        _ = try vault.addIfAbsent(StoredKey(named: Name(ofKey: name), secret: key.secret, lifetime: key.lifetime))
        signer.say("The authority has another key named \(key.name.keyName.quoted). Yours is now \(name.quoted).")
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
