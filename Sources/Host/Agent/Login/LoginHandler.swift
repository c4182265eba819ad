import MortiseCore
import MortiseWire

/// One request of the PAM module's, whose caller may act for `account`.
struct LoginHandler {
    /// What a request has to unlock with.
    private struct Credentials {
        var password: Secret?
        var key: PendingUnlock?
        /// Nil unless an earlier step of the login has unlocked.
        var wasLocked: Bool?
    }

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

    /// The result is the ticket with which the login unlocks once its host has let it in, unless it is to unlock nothing.
    func logIn() throws -> SecretReply? {
        let isTied = TieKeeper(agent: agent).isTied(account)
        let shadow = ShadowEntry(of: account)
        guard shadow?.isLocked != true else { throw MortiseError(.refused, "The account is locked.") }
        let host = KeepAliveConversation(
            RemoteConversation(connection: connection, stage: .existing, isInteractive: request.has(.interactive)))
        let person = PAMConversation(host, for: request, on: connection, of: userState, shadow: shadow)
        func offer() throws -> PendingUnlock {
            guard isTied else { throw MortiseError(.refused, "Root has not tied this account.") }
            return try userState.vault().logins.logIn(
                to: account, ways: request.texts(.way), allowingRecovery: request.has(.recovery), asking: person)
        }
        func ask() throws -> PendingUnlock? {
            let isManaged = Vault.journal(at: userState.folder).isManaged || !Vault.exists(at: userState.folder)
            guard request.has(.signIn), isManaged else { return try offer() }
            return try logInOrSignIn(asking: person, through: host, hasTie: isTied, logIn: offer)
        }
        guard let key = try isRoots ? CallerGroup.admitStranger(ask) : ask(), !request.has(.verifyOnly) else {
            return nil
        }
        return SecretReply(userState.tickets.issue(.key(key), to: connection.uid))
    }

    /// Holds a password for a login that is not yet confirmed, without looking at it. The result is its ticket.
    func deposit() throws -> SecretReply {
        guard let password = request.bytes(.password), password.count <= Limits.typedSecretBytes else {
            throw MortiseError(.badInput, "The request has no password that a vault could have.")
        }
        return SecretReply(userState.tickets.issue(.password(password), to: connection.uid))
    }

    /// Unlocks for a login that its host has let in. The result is a ticket, if the login may go on to open the keyring.
    func confirm() throws -> SecretReply? {
        let credentials = redeem()
        // A host that tells `pam_end` of a success whatever has happened must not cost the vault a miss.
        if request.has(.atEnd), let password = credentials.password,
            userState.hashing.withLock({ _ in ShadowEntry(of: account)?.accepts(password) }) == false
        {
            throw MortiseError(.refused, "That is not the account's password.")
        }
        return try proofTicket(wasLocked: unlock(with: credentials))
    }

    /// Takes back what a login has done or prepared, since its host has refused it after all.
    func withdraw() { if redeem().wasLocked == true { userState.lock(keepingTickets: true) } }

    /// Counts the session, and unlocks if no earlier step has.
    ///
    /// For a login that has unlocked, the result is the keyring's secret if that is asked for, and else a new ticket.
    func openSession() throws -> SecretReply? {
        let name = try request.required(.session)
        let isCounted = (try? countSession()) != nil
        let credentials = redeem()
        var wasLocked = credentials.wasLocked
        if credentials.password != nil || credentials.key != nil {
            var failure: MortiseError.Code?
            do { wasLocked = try unlock(with: credentials) } catch { failure = MortiseError(error).code }
            if failure != .unenrolled {
                userState.log.add(credentials.key == nil ? .follow : .confirm, from: connection.uid, failure: failure)
            }
            // Its end may have come before the unlock began, and so have locked nothing.
            if isCounted, !agent.sessions.isOpen(name, of: account) { agent.sessions.close(name, of: account) }
        } else if wasLocked != nil {
            tellOfDrift()
        }
        try requireVault()
        guard let wasLocked, isRoots else { return nil }
        guard request.has(.keyring) else { return proofTicket(wasLocked: wasLocked) }
        guard let record = try? userState.vault().unlocked().record(KeyringRecord.name),
            (try? record.field(KeyringRecord.enabledField)) != nil
        else { return nil }
        return try SecretReply(record.field(KeyringRecord.secretField))
    }

    func closeSession() throws {
        agent.sessions.close(try request.required(.session), of: account)
        try requireVault()
    }

    var userState: UserState { agent.userState(of: account) }

    var isRoots: Bool { connection.uid == 0 }

    private func requireVault() throws {
        guard Vault.exists(at: userState.folder) else { throw MortiseError.noVault }
    }

    private func countSession() throws {
        try agent.sessions.open(request.required(.session), for: account, in: connection.host(), isRoots: isRoots)
    }

    /// Returns whether the vault was locked until now.
    private func unlock(with credentials: Credentials) throws -> Bool {
        // A request that waited out a hung agent may be older than the logout.
        guard !connection.isHungUp else { throw MortiseError(.cancelled, "The client went away.") }
        defer { tellOfDrift() }
        let vault = try userState.vault()
        let wasLocked = !vault.lockState.isUnlocked
        // There are both if the password was changed during the login, and that has replaced the key.
        if let password = credentials.password {
            try vault.logins.follow(
                loginPassword: password, unless: { [connection] in connection.isHungUp },
                telling: { [connection] in try? connection.send(.notice($0)) })
        } else {
            guard let key = credentials.key else { throw MortiseError(.refused, "The ticket is used or too old.") }
            try key.confirm()
        }
        return wasLocked
    }

    private func redeem() -> Credentials {
        var credentials = Credentials(password: request.bytes(.password))
        for ticket in request.values(.ticket) {
            switch userState.tickets.redeem(ticket, for: connection.uid) {
            case .password(let deposited): credentials.password = deposited
            case .key(let key): credentials.key = key
            case .proof(let wasLocked): credentials.wasLocked = wasLocked
            case nil: break
            }
        }
        return credentials
    }

    private func proofTicket(wasLocked: Bool) -> SecretReply? {
        isRoots ? SecretReply(userState.tickets.issue(.proof(wasLocked: wasLocked), to: connection.uid)) : nil
    }

    /// It is said once, so not to a screen locker, which may drop it, nor to a host that wants silence.
    private func tellOfDrift() {
        guard isRoots, request.has(.interactive), !connection.isHungUp,
            let drift = try? userState.vault().passwords.takeUntoldDrift()
        else { return }
        let hint = hintAfterDrift(isManaged: Vault.journal(at: userState.folder).isManaged)
        try? connection.send(.notice("\(drift.cause) \(hint)"))
    }
}

/// A ticket, or the keyring's secret.
struct SecretReply: Report {
    private let secret: Secret

    init(_ secret: Secret) { self.secret = secret }

    init(from reader: inout ByteReader) throws { secret = try reader.secret() }

    func write(to writer: inout ByteWriter) { writer.secret(secret) }
}

extension Request.Operation {
    /// Whether it reports what has happened already, and so counts even if its client left before it was read.
    var outlivesItsClient: Bool { self == .carry || self == .openSession || self == .closeSession }
}
