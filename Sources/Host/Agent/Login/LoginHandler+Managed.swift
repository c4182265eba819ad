import MortiseCore
import MortiseWire

// The parts of a login that involve the authority.
extension LoginHandler {
    /// The `account` line. Throws `reconnect` to deny; any other error means that Mortise makes no decision.
    func admit() throws {
        func denial(_ cause: String) -> MortiseError { MortiseError(.reconnect, "Mortise denies this login. \(cause)") }
        func checkTombstone() throws {
            guard let tombstone = userState.journal.revocationCause else { return }
            let event =
                tombstone.cause == .revoked ? "This device was revoked for" : "The managed vault was destroyed by"
            throw denial("\(event) \(account.name). Sign in anew, or ask the administrator.")
        }
        try checkTombstone()
        guard userState.journal.isManaged else { throw MortiseError.noVault }
        let vault = try userState.vault()
        var status = vault.status()
        if status.state == .stale {
            // After this notice the module denies the login, even if it times out.
            try connection.send(.notice("stale"))
            _ = try? vault.managed.checkIn(timeout: Limits.Wait.authorityAtLogin)
            status = vault.status()
        }
        switch status.state {
        case .locked, .unlocked: return
        case .stale: throw denial(status.reason ?? "")
        case .unenrolled, .unavailable:
            try checkTombstone()
            throw MortiseError.noVault
        }
    }

    /// The login line with `sign_in`. `logIn` offers the tied factors.
    ///
    /// A sign-in vouches for the login only if root has tied the account. Otherwise it just renews the vault.
    func logInOrSignIn(
        asking person: PAMConversation, hasTie: Bool, logIn: () throws -> PendingUnlock
    ) throws -> PendingUnlock? {
        let vault = try userState.vault()
        let isTied = hasTie && (try? vault.ties.signInVouches(for: account)) == true
        // A login's prompts are trusted, so their answers go only to a server that root has chosen.
        guard let address = try vault.headers.authorityAddress(), try isTied || agent.settings.isNamed(address)
        else {
            return try logIn()
        }
        if vault.status().state == .stale {
            do { try vault.managed.checkIn(timeout: Limits.Wait.authorityAtLogin) } catch let error as MortiseError
                where error.code != .unavailable
            {}
        }
        let status = vault.status()
        if status.state == .locked || status.state == .unlocked {
            let isAtThreshold = status.factors.contains { $0.state == .waiting && $0.retryAfter == nil }
            // A single sign-on user has no password, so signing in is their only fallback.
            let isLastResort = try isTied && vault.passwords.isForSingleSignOn()
            let passes: [MortiseError.Code] = [.refused, .reconnect, .unavailable, .wait, .badInput]
            do { return try logIn() } catch let error as MortiseError
                where (isAtThreshold || isLastResort) && passes.contains(error.code) && person.shouldGoOn(after: error)
            {}
        }

        person.isRepeating = true
        if status.state == .unenrolled {
            // Enrolling at a login may reach any security key, which only root's hosts are trusted to do.
            guard isFromRoot, try agent.settings.isNamed(address) else { throw MortiseError.revoked }
            defer { vault.lock() }
            try AuthorityHandler(context: context, signer: person, enroller: person)
                .provision(at: address, timeout: Limits.Wait.authorityAtLogin)
            throw Self.untied
        }
        let password = try vault.managed.signIn(to: address.key, timeout: Limits.Wait.authorityAtLogin, asking: person)
        guard isTied, try vault.ties.signInVouches(for: account) else { throw Self.untied }
        person.isRepeating = false
        if person.hasTaken(password) { return try logIn() }
        guard !request.has(.verifyOnly) else { return nil }
        person.skipLoginPassword()
        do { return try vault.logins.prepareUnlock(afterSigningInWith: password, asking: person) } catch {
            person.say("You are signed in, but the vault stays locked. \(MortiseError(error).message)")
            return nil
        }
    }

    private static let untied = MortiseError(
        .refused, "You are signed in. Root has not let a sign-in stand for a login here, so log in as usual.")
}
