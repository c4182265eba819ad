/// One sign-in: asks the person for what the authority's method needs, and brings back a grant.
struct SignIn {
    let greeting: Greeting
    private let client: AuthorityClient
    private let asking: GuardedConversation

    /// Nobody is asked anything until the pinned key has answered.
    init(through client: AuthorityClient, asking: GuardedConversation) throws {
        let body = try client.ask(.hello).body
        guard let greeting = try? Greeting(body) else { throw AuthorityClient.unexpected }
        self.greeting = greeting
        self.client = client
        self.asking = asking
    }

    /// With `dataKey` it enrols the device. The password is nil for single sign-on.
    func run(enrolling dataKey: SharedKey?, update: SignInRequest.PasswordUpdate? = nil) throws -> (
        reply: AuthorityClient.Reply, password: Secret?
    ) {
        func send(_ credential: SignInRequest.Credential, to endpoint: Endpoint) throws -> AuthorityClient.Reply {
            var request = SignInRequest(
                account: client.address.account, credential: credential, dataKey: dataKey, host: Machine.hostName)
            if greeting.level > 1, greeting.method == .password { request.passwordUpdate = update }
            return try client.ask(endpoint) { try request.sealed(to: greeting.sealingKey, in: $0) }
        }
        switch greeting.method {
        case .password:
            let password = try asking.ask(
                Prompt("Password of the account \(client.address.account.text.inert.quoted)"))
            guard password.count > 0 else { throw MortiseError(.badInput, "No password was given.", remedy: .retry) }
            return (try send(.password(password, code: askForCode()), to: .signIn), password)
        case .sso:
            let body = try send(.none, to: .invite).body
            guard let invitation = try? Invitation(body) else { throw AuthorityClient.unexpected }
            return (try wait(for: invitation) { try send(.ticket(invitation.ticket), to: .signIn) }, nil)
        }
    }

    /// An answer that is not six digits is not sent, and so costs no try.
    private func askForCode() throws -> Secret {
        let typed = try asking.ask(Prompt("One-time code"))
        let code = typed.withExposedBytes { Secret(copying: $0.lazy.filter { $0 != .space }) }
        guard code.isAllDigits, code.count == 6 else {
            throw MortiseError(
                .badInput, "A one-time code is six digits.",
                remedy: .advice("Give the one that your authenticator app shows now."))
        }
        return code
    }

    private func wait(for invitation: Invitation, poll: () throws -> AuthorityClient.Reply) throws
        -> AuthorityClient.Reply
    {
        let shortcut = invitation.shortcut.map { " (or open \($0) )" } ?? ""
        asking.say("To sign in, open \(invitation.address) and enter the code \(invitation.code)\(shortcut)".inert)
        let end = Machine.uptime + min(.seconds(invitation.lifeSeconds), Limits.Wait.singleSignOn)
        var interval = max(1, invitation.intervalSeconds)
        while true {
            let next = min(end, Machine.uptime + .seconds(interval))
            while Machine.uptime < next {
                try asking.check()
                Machine.pause(milliseconds: 50)
            }
            let reply = try poll()
            guard case .pending(let slower) = reply.statement.response else { return reply }
            guard Machine.uptime < end else {
                throw MortiseError(.failed, "The code ran out before you had signed in.", remedy: .retry)
            }
            interval += slower
        }
    }
}
