import MortiseCore
import MortiseWire

// What a login has to do with the authority.
extension LoginDesk {
    /// The `account` line. Throws `reconnect` to deny; any other error means that Mortise has no say.
    func admit() throws {
        func denial(_ cause: String) -> MortiseError { MortiseError(.reconnect, "Mortise denies this login. \(cause)") }
        let revoked = denial("This device was revoked for \(account.name). Sign in anew, or ask the administrator.")
        guard !Vault.isRevoked(at: tenant.folder) else { throw revoked }
        guard Vault.isManaged(at: tenant.folder) else { throw MortiseError.noVault }
        let vault = try tenant.vault()
        var status = vault.status()
        if status.state == .stale {
            // From here on the module denies, even if it gives up waiting.
            try connection.send(.notice("stale"))
            _ = try? vault.checkIn(patience: Limits.Wait.authorityAtLogin)
            status = vault.status()
        }
        switch status.state {
        case .locked, .unlocked: return
        case .stale: throw denial(status.reason ?? "")
        case .unenrolled, .unavailable: throw Vault.isRevoked(at: tenant.folder) ? revoked : .noVault
        }
    }

    /// The login line with `sign_in`. `logIn` offers the tied factors.
    ///
    /// A sign-in vouches for the login only if root has tied the account. Otherwise it just renews the vault.
    func logInOrSignIn(asking host: RemoteConversation, unlocking: Bool, logIn: () throws -> Void) throws {
        let vault = try tenant.vault()
        let isTied = (try? vault.signInVouches(for: account)) == true
        // A login's prompts are trusted, so their answers go only to a server that root has chosen.
        guard let address = try vault.authorityAddress(), try isTied || agent.settings.isNamed(address.key) else {
            return try logIn()
        }
        if vault.status().state == .stale {
            do { try vault.checkIn(patience: Limits.Wait.authorityAtLogin) } catch let error as MortiseError
                where error.code != .unavailable
            {}
        }
        let status = vault.status()
        if status.state == .locked || status.state == .unlocked {
            let isAtThreshold = status.factors.contains { $0.state == .waiting && $0.retryAfter == nil }
            // Someone with no password has nothing to fall back on but this.
            let isLastResort = try isTied && vault.isForSingleSignOn()
            let passes: [MortiseError.Code] = [.refused, .reconnect, .unavailable, .wait, .badInput]
            do { return try logIn() } catch let error as MortiseError
                where (isAtThreshold || isLastResort) && passes.contains(error.code)
            {}
        }

        let person = Reminder(host)
        if status.state == .unenrolled {
            guard try agent.settings.isNamed(address.key) else { throw MortiseError.revoked }
            defer { vault.lock() }
            try AuthorityDesk(
                settings: agent.settings, vault: vault, connection: connection, request: request, signer: person,
                new: person
            ).provision(at: address, patience: Limits.Wait.authorityAtLogin)
            throw Self.untied
        }
        let password = try vault.signIn(to: address.key, patience: Limits.Wait.authorityAtLogin, asking: person)
        guard isTied, try vault.signInVouches(for: account) else { throw Self.untied }
        guard unlocking else { return }
        do { try vault.unlock(afterSigningInWith: password, asking: host) } catch {
            host.say("You are signed in, but the vault stays locked. \(MortiseError(error).message)")
        }
    }

    private static let untied = MortiseError(
        .refused, "You are signed in. Root has not let a sign-in stand for a login here, so log in as usual.")
}

/// Repeats the last notice during a long wait, which the module would otherwise take for a hung agent.
private final class Reminder: Conversation {
    private static let interval = Duration.seconds(25)

    private let host: RemoteConversation
    private var last: (text: String, time: Duration)?

    init(_ host: RemoteConversation) { self.host = host }

    var isInteractive: Bool { host.isInteractive }

    /// Whoever waits asks this several times a second.
    var isCancelled: Bool {
        if let last, Machine.uptime > last.time + Self.interval { say(last.text) }
        return host.isCancelled
    }

    func say(_ text: String) {
        last = (text, Machine.uptime)
        host.say(text)
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        last = nil
        return try host.ask(prompt)
    }

    func handOver(_ secret: Secret, named name: String) throws {
        throw MortiseError(
            .refused, "The policy calls for a \(name), which cannot be shown at a login. Ask the administrator.")
    }
}
