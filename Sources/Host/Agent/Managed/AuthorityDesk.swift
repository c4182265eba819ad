import Glibc
import MortiseCore
import MortiseWire

/// One request of a person's that involves the authority.
struct AuthorityDesk {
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

    func provision(at address: AuthorityAddress, replacing: Bool = false, patience: Duration? = nil) throws {
        guard !request.has(.policy) else {
            throw MortiseError(
                .refused, "A managed vault has its authority's policy.", remedy: .advice("Leave out --policy."))
        }
        let status = vault.status()
        if replacing, status.state != .unenrolled, status.protection != .software, !settings.tpm.isConfigured,
            !request.has(.softwareKey)
        {
            throw MortiseError.leavingHardware
        }
        let unlocked = try vault.provision(
            at: address, on: settings.protection(for: request), replacing: replacing, patience: patience,
            signingIn: signer, asking: new)
        do { try sync(unlocked) } catch {
            let error = MortiseError(error)
            guard error.code != .unenrolled else { throw error }
            throw MortiseError(
                error.code, "The vault is made, but its data has not all arrived. \(error.message)",
                remedy: .advice("Run `mortise sync`, which goes on where this stopped."))
        }
    }

    /// A revoked device has no vault to sign in to, and so gets a new one.
    func signIn() throws {
        let former = try vault.authorityAddress()
        let isNew = vault.status().state == .unenrolled
        guard isNew || request.has(.reset) else {
            guard ![.authority, .authorityKey, .account, .softwareKey].contains(where: request.has) else {
                throw MortiseError(
                    .badInput, "Only a new vault can have another authority, account or device key.",
                    remedy: .advice("Add `--reset`."))
            }
            try vault.signIn(asking: signer)
            return
        }
        guard let address = try address(former: former) else {
            guard !isNew else { throw MortiseError.noVault }
            throw MortiseError.notManaged
        }
        try provision(at: address, replacing: true)
    }

    @discardableResult
    func sync(_ unlocked: UnlockedVault) throws -> SyncSummary {
        var fetched = 0
        return try unlocked.sync(isCancelled: { [signer] in signer.isCancelled }) { size in
            let step = 64 << 20
            fetched += size
            if fetched / step > (fetched - size) / step { signer.say("Fetched \(fetched >> 20) MiB so far.") }
        }
    }
}
