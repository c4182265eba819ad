import MortiseCore
@_spi(System) import MortiseEngine
import MortiseFolders
import MortiseWire

/// Opens an encrypted home that a login has left locked, by asking for what the vault can still take.
struct HomeOpener: Handler {
    let context: RequestContext
    let account: Account

    /// Does nothing unless the home is locked. Where nobody can be asked, or no answer works, it says what to run.
    func run() {
        guard userState.folders.home != nil else { return adviseIfStranded() }
        guard isLocked else { return }
        if (try? request.text(.home)) == "ask", let vault = try? vault {
            connection.notify(
                "Your home folder is encrypted, and this login has not opened it. Enter alone skips a question.")
            for offer in offers(of: vault) where isLocked {
                do { try offer() } catch {
                    let error = MortiseError(error)
                    if error.code == .inputNeeded || error.code == .cancelled { break }
                    if !error.message.isEmpty { connection.notify(error.message) }
                }
            }
        }
        if isLocked { connection.notify("Your home folder is locked. \(advice)") }
    }

    /// A greeter shows nothing that the session line says, and would only come back. So the login line says it, in
    /// one line, since a greeter may show only the last message and not wrap it. Nil if a login can open the home.
    var greetersWarning: MortiseError? {
        guard userState.folders.home != nil, (try? vault.status().state) == .unavailable, isLocked else { return nil }
        return MortiseError(
            .unavailable, "Your home is locked. To open it, log in at a text console (Ctrl-Alt-F3).")
    }

    /// Says what to run if the home is locked under a key that no vault here has, as after a reinstall or a revocation.
    func adviseIfStranded() {
        // Only a local disk is looked at, since a server that is down would hold up the login.
        guard let path = try? account.home(), let mount = try? Mount.holding(path, among: Mount.all()),
            Mount.supportedTypes.contains(mount.type), let home = try? Descriptor(directory: path),
            let identifier = try? home.encryptionPolicy().identifier, home.state(ofKey: identifier) != .unlocked
        else { return }
        if !home.seal.isEmpty {
            connection.notify("Your home folder is locked. Run `mortise folder recover ~`, with your recovery key.")
        } else if userState.isRevoked {
            connection.notify(
                "Your home folder is locked, since this device was revoked. If you may still use it, run `mortise sign-in`."
            )
        }
    }

    private var isLocked: Bool {
        userState.folders.settle().contains { $0.record.isHome && [.locked, .busy].contains($0.state) }
    }

    private var advice: String {
        guard let status = try? vault.status() else { return "Run `mortise doctor`." }
        switch status.state {
        case .locked where status.managed == nil: return "Run `mortise unlock`, or `mortise unlock --with recovery`."
        case .locked: return Remedy.unlock.hint
        case .stale: return (status.remedy ?? .signIn).hint + " Then run `mortise unlock`."
        case .unavailable where userState.journal.isManaged: return Remedy.resetCache.hint
        case .unavailable: return "Run `mortise recover`, with your recovery key."
        case .unlocked, .unenrolled: return "Run `mortise folder recover ~`."
        }
    }

    private func offers(of vault: Vault) -> [() throws -> Void] {
        if vault.status().state == .stale { _ = try? vault.managed.checkIn(timeout: Limits.Wait.authorityAtLogin) }
        let status = vault.status()
        let mainWay = { _ = try vault.unlock(with: status.ways.first, asking: person()) }
        let last = userState.journal.isManaged ? { try signIn(to: vault) } : { try takeRecoveryKey(for: vault) }
        return status.state == .locked ? [mainWay, last] : [last]
    }

    /// Without its device key the vault cannot be unlocked, but the home has a copy of its own key.
    private func takeRecoveryKey(for vault: Vault) throws {
        if vault.status().state == .locked { return _ = try vault.unlock(with: "recovery", asking: person()) }
        guard let home = userState.folders.home else { return }
        let asking = GuardedConversation(host: person(), lease: Lease(revocation: .locked))
        let key = try RecoverySeal(home.seal).open(with: vault.registry, asking: asking)
        _ = try userState.folders.open(home.location, with: key, hold: .untilLock)
        connection.notify("Your home folder is open, but the vault is not. \(advice)")
    }

    private func signIn(to vault: Vault) throws {
        // A login's prompts are trusted, so their answers go only to a server that root has chosen.
        guard let address = try vault.headers.authorityAddress(),
            try settings.isNamed(address) || (try? vault.ties.signInVouches(for: account)) == true
        else { return }
        let person = person()
        person.login.isRepeating = true
        let timeout = Limits.Wait.authorityAtLogin
        guard vault.status().state != .unavailable else {
            // A TPM that is only busy is no reason to make the vault anew.
            do { _ = try vault.headers.verified() } catch let error as MortiseError where error.cause == .deviceKeyLost
            {
                try AuthorityHandler(context: context, signer: person, enroller: person)
                    .provision(at: address, replacing: true, timeout: timeout)
            }
            return
        }
        let password = try vault.managed.signIn(to: address.key, timeout: timeout, asking: person)
        person.login.isRepeating = false
        try vault.logins.prepareUnlock(afterSigningInWith: password, asking: person).confirm()
    }

    private func person() -> SkippableConversation {
        let host = RemoteConversation(connection: connection, stage: .existing, isInteractive: true)
        let login = PAMConversation(host, for: Request(.openSession), of: userState, shadow: ShadowEntry(of: account))
        login.skipLoginPassword()
        return SkippableConversation(login: login)
    }
}

/// A login's prompts, at which an empty answer gives up without costing a try.
private struct SkippableConversation: LoginConversation, ForwardingConversation {
    let login: PAMConversation

    var host: any Conversation { login }

    func ask(_ prompt: Prompt) throws -> Secret {
        let answer = try login.ask(prompt)
        guard answer.count > 0 else { throw MortiseError(.badInput, "") }
        return answer
    }

    func shouldGoOn(after failure: MortiseError) -> Bool { login.shouldGoOn(after: failure) }
}
