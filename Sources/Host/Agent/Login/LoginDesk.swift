import MortiseCore
import MortiseWire

/// One request of the PAM module's, whose caller may act for `account`.
struct LoginDesk {
    let agent: Agent
    let connection: Connection
    let request: Request
    let account: Account

    /// Most users may have no vault. Their logins touch no disk beyond this, and leave nothing behind in the agent.
    var mayHaveVault: Bool { (try? Files.exists("\(agent.settings.layout.vaults)/\(account.slot)")) != false }

    /// Only sessions are of any concern then.
    func serveWithoutVault() throws {
        if ![.password, .newPassword, .ticket].contains(where: request.has) { connection.noteSecretless() }
        if request.operation == .openSession { try countSession() }
        if request.operation == .closeSession { agent.sessions.close(try request.required(.session), of: account) }
    }

    /// The result is a ticket, if the login may go on to open the keyring.
    func logIn() throws -> Handout? {
        let (ways, isUnlocking) = (try request.texts(.way), !request.has(.verifyOnly))
        let host = RemoteConversation(
            connection: connection, stage: .existing, isInteractive: request.has(.interactive))
        let person: any Conversation =
            isRoots
            ? host
            : LockerConversation(
                host: host, account: account, tenant: tenant,
                takesAnyText: try !ways.isEmpty || tenant.vault().isForSingleSignOn())
        func offer() throws {
            try tenant.vault().logIn(to: account, ways: ways, unlocking: isUnlocking, asking: person)
        }
        func ask() throws {
            let isManaged = Vault.isManaged(at: tenant.folder) || !Vault.exists(at: tenant.folder)
            guard request.has(.signIn), isManaged else { return try offer() }
            try logInOrSignIn(asking: host, unlocking: isUnlocking, logIn: offer)
        }
        if isRoots { try Crowd.admitStranger(ask) } else { try ask() }
        return isUnlocking ? proofTicket() : nil
    }

    /// Holds a password for a login that is not yet confirmed, without looking at it. The result is its ticket.
    func deposit() throws -> Handout {
        guard let password = request.bytes(.password), password.count <= Limits.typedSecretBytes else {
            throw MortiseError(.badInput, "The request has no password that a vault could have.")
        }
        return Handout(tenant.tickets.issue(.password(password), to: connection.uid))
    }

    /// The result is as for `logIn`.
    func follow() throws -> Handout? {
        guard let password = redeem().password else { throw MortiseError(.refused, "The ticket is used or too old.") }
        try follow(password)
        return proofTicket()
    }

    /// Counts the session, and follows its password if no earlier step has.
    ///
    /// For a login that has unlocked, the result is the keyring's secret if that is asked for, and else a new ticket.
    func openSession() throws -> Handout? {
        let name = try request.required(.session)
        let isCounted = (try? countSession()) != nil
        let (password, hasProof) = redeem()
        var isProved = hasProof
        if let password {
            var failure: MortiseError.Code?
            do { try follow(password) } catch { failure = MortiseError(error).code }
            if failure != .unenrolled { tenant.log.add(.follow, from: connection.uid, failure: failure) }
            isProved = isProved || failure == nil
            // Its end may have come before the unlock began, and so have locked nothing.
            if isCounted, !agent.sessions.isOpen(name, of: account) { agent.sessions.close(name, of: account) }
        } else if isProved {
            tellOfDrift()
        }
        try requireVault()
        guard isProved, isRoots else { return nil }
        guard request.has(.keyring) else { return proofTicket() }
        guard let record = try? tenant.vault().unlocked().record(KeyringRecord.name),
            (try? record.field(KeyringRecord.enabledField)) != nil
        else { return nil }
        return try Handout(record.field(KeyringRecord.secretField))
    }

    func closeSession() throws {
        agent.sessions.close(try request.required(.session), of: account)
        try requireVault()
    }

    var tenant: Tenant { agent.tenant(of: account) }

    var isRoots: Bool { connection.uid == 0 }

    private func requireVault() throws {
        guard Vault.exists(at: tenant.folder) else { throw MortiseError.noVault }
    }

    private func countSession() throws {
        try agent.sessions.open(request.required(.session), for: account, in: connection.host(), isRoots: isRoots)
    }

    private func follow(_ password: Secret) throws {
        // A request that waited out a hung agent may be older than the logout.
        guard !connection.isHungUp else { throw MortiseError(.cancelled, "The client went away.") }
        defer { tellOfDrift() }
        try tenant.vault().follow(
            loginPassword: password, unless: { [connection] in connection.isHungUp },
            telling: { [connection] in try? connection.send(.notice($0)) })
    }

    /// What the request has to unlock with, and whether an earlier step of its login has unlocked.
    private func redeem() -> (password: Secret?, isProved: Bool) {
        var (password, isProved) = (request.bytes(.password), false)
        for ticket in request.values(.ticket) {
            switch tenant.tickets.redeem(ticket, for: connection.uid) {
            case .password(let deposited): password = deposited
            case .proof: isProved = true
            case nil: break
            }
        }
        return (password, isProved)
    }

    private func proofTicket() -> Handout? { isRoots ? Handout(tenant.tickets.issue(.proof, to: connection.uid)) : nil }

    /// It is said once, so not to a screen locker, which may drop it, nor to a host that wants silence.
    private func tellOfDrift() {
        guard isRoots, request.has(.interactive), !connection.isHungUp,
            let drift = try? tenant.vault().takeUntoldDrift()
        else { return }
        let hint = hintAfterDrift(isManaged: Vault.isManaged(at: tenant.folder))
        try? connection.send(.notice("\(drift.cause) \(hint)"))
    }
}

/// A ticket, or the keyring's secret.
struct Handout: Report {
    private let secret: Secret

    init(_ secret: Secret) { self.secret = secret }

    init(from reader: inout ByteReader) throws { secret = try reader.secret() }

    func write(to writer: inout ByteWriter) { writer.secret(secret) }
}

extension Request.Operation {
    /// Whether it reports what has happened already, and so counts even if its client left before it was read.
    var outlivesItsClient: Bool { self == .carry || self == .openSession || self == .closeSession }
}
