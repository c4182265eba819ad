import MortiseCore
import MortiseWire

/// Serves one request from the PAM module, whose caller may act for `account`.
struct LoginHandler: Handler {
    /// What a request has to unlock with.
    private struct Credentials {
        var password: Secret?
        var key: PendingUnlock?
        /// Nil unless an earlier step of the login has unlocked.
        var formerLock: Tickets.FormerLock?
    }

    let context: RequestContext
    let account: Account

    /// Most users may have no vault. Their logins then cost only this check, and leave no state in the agent.
    var mayHaveVault: Bool { (try? Files.exists("\(agent.settings.layout.vaults)/\(account.slot)")) != false }

    /// For a user without a vault, only sessions are tracked.
    func serveWithoutVault() throws {
        if ![.password, .newPassword, .ticket].contains(where: request.has) { connection.noteSecretless() }
        if request.operation == .openSession {
            try countSession()
            if isFromRoot, request.has(.home) { HomeOpener(context: context, account: account).adviseIfStranded() }
        }
        if request.operation == .closeSession { agent.sessions.close(try request.required(.session), of: account) }
    }

    /// Returns the ticket that unlocks the vault once the PAM host has admitted the login. Nil if nothing is to be
    /// unlocked.
    func logIn() throws -> SecretReply? {
        let isTied = TieManager(agent: agent).isTied(account)
        let shadow = ShadowEntry(of: account)
        guard shadow?.isLocked != true else { throw MortiseError(.refused, "The account is locked.") }
        let person = PAMConversation(existing, for: request, of: userState, shadow: shadow)
        func offer() throws -> PendingUnlock {
            guard isTied else { throw MortiseError(.refused, "Root has not tied this account.") }
            return try vault.logins.logIn(
                to: account, ways: request.texts(.way), allowingRecovery: request.has(.recovery), asking: person)
        }
        func ask() throws -> PendingUnlock? {
            let isManaged = userState.journal.isManaged || !Vault.exists(at: userState.folder)
            guard request.has(.signIn), isManaged else { return try offer() }
            return try logInOrSignIn(asking: person, hasTie: isTied, logIn: offer)
        }
        let key: PendingUnlock?
        do { key = try isFromRoot ? CallerGroup.countingPendingLogin(ask) : ask() } catch {
            guard isFromRoot, let warning = HomeOpener(context: context, account: account).greetersWarning else {
                throw error
            }
            connection.notify(MortiseError(error).message)
            throw warning
        }
        guard let key, !request.has(.verifyOnly) else { return nil }
        return SecretReply(userState.tickets.issue(.key(key), to: connection.uid))
    }

    /// Holds a password, unchecked, for a login that is not yet confirmed. Returns the ticket that redeems it.
    func deposit() throws -> SecretReply {
        guard let password = request.bytes(.password), password.count <= Limits.typedSecretBytes else {
            throw MortiseError(.badInput, "The request has no password that a vault could have.")
        }
        return SecretReply(userState.tickets.issue(.password(password), to: connection.uid))
    }

    /// Unlocks for a login that the PAM host has admitted. Returns a ticket if the login may go on to open the keyring.
    func confirm() throws -> SecretReply? {
        let credentials = redeem()
        // Some hosts report success to `pam_end` whatever happened. That must not count as a wrong guess at the vault.
        if request.has(.atEnd), let password = credentials.password,
            userState.hashing.withLock({ _ in ShadowEntry(of: account)?.accepts(password) }) == false
        {
            throw MortiseError(.refused, "That is not the account's password.")
        }
        return try proofTicket(after: unlock(with: credentials))
    }

    /// Undoes what a login has done or prepared, since the PAM host has refused it after all.
    func withdraw() {
        guard case .locked(let keepingSessionKeys, let allowingUnattended)? = redeem().formerLock else { return }
        if allowingUnattended {
            userState.lock(keepingSessionKeys: keepingSessionKeys, keepingTickets: true)
        } else {
            userState.lockOnPurpose(keepingSessionKeys: keepingSessionKeys, keepingTickets: true)
        }
        userState.folders.settle()
    }

    /// Counts the session, and unlocks if no earlier step has.
    ///
    /// For a login that has unlocked, the result is the keyring's secret if that is asked for, and else a new ticket.
    func openSession() throws -> SecretReply? {
        let name = try request.required(.session)
        let isCounted = (try? countSession()) != nil
        let credentials = redeem()
        var formerLock = credentials.formerLock
        if credentials.password != nil || credentials.key != nil {
            var failure: MortiseError.Code?
            do { formerLock = try unlock(with: credentials) } catch { failure = MortiseError(error).code }
            if failure != .unenrolled {
                userState.log.add(credentials.key == nil ? .follow : .confirm, from: connection.uid, failure: failure)
            }
            // The session may have ended before the unlock began, in which case its end locked nothing.
            if isCounted, !agent.sessions.isOpen(name, of: account) { agent.sessions.close(name, of: account) }
        } else if formerLock != nil {
            reportPasswordDrift()
        }
        if isCounted, isFromRoot, request.has(.home) { HomeOpener(context: context, account: account).run() }
        userState.folders.noteChange()
        try requireVault()
        guard let formerLock, isFromRoot else { return nil }
        guard request.has(.keyring) else { return proofTicket(after: formerLock) }
        guard let record = try? vault.unlocked().record(KeyringRecord.name),
            (try? record.field(KeyringRecord.enabledField)) != nil
        else { return nil }
        return try SecretReply(record.field(KeyringRecord.secretField))
    }

    func closeSession() throws {
        agent.sessions.close(try request.required(.session), of: account)
        userState.folders.settle()
        try requireVault()
    }

    var isFromRoot: Bool { connection.uid == 0 }

    private func requireVault() throws {
        guard Vault.exists(at: userState.folder) else { throw MortiseError.noVault }
    }

    private func countSession() throws {
        try agent.sessions.open(request.required(.session), for: account, in: connection.host(), isFromRoot: isFromRoot)
    }

    private func unlock(with credentials: Credentials) throws -> Tickets.FormerLock {
        // A request that was queued while the agent hung may belong to a user who has since logged out.
        guard !connection.isHungUp else { throw MortiseError(.cancelled, "The client went away.") }
        defer { reportPasswordDrift() }
        let vault = try userState.vault()
        let formerLock: Tickets.FormerLock =
            vault.lockState.isUnlocked
            ? .none
            : .locked(
                keepingSessionKeys: vault.lockState.sessionKeys != nil,
                allowingUnattended: userState.journal.allowsUnattended)
        // A login has both if the password was changed during it. That change made the key invalid.
        if let password = credentials.password {
            try vault.logins.follow(
                loginPassword: password, unless: { [connection] in connection.isHungUp },
                telling: { [connection] in connection.notify($0) })
        } else {
            guard let key = credentials.key else { throw MortiseError(.refused, "The ticket is used or too old.") }
            try key.confirm()
        }
        return formerLock
    }

    private func redeem() -> Credentials {
        var credentials = Credentials(password: request.bytes(.password))
        for ticket in request.values(.ticket) {
            switch userState.tickets.redeem(ticket, for: connection.uid) {
            case .password(let deposited): credentials.password = deposited
            case .key(let key): credentials.key = key
            case .proof(let formerLock): credentials.formerLock = formerLock
            case nil: break
            }
        }
        return credentials
    }

    private func proofTicket(after formerLock: Tickets.FormerLock) -> SecretReply? {
        isFromRoot ? SecretReply(userState.tickets.issue(.proof(formerLock), to: connection.uid)) : nil
    }

    /// The notice is given only once, so it is not spent on a screen locker, which may drop it, or on a silent host.
    private func reportPasswordDrift() {
        guard isFromRoot, request.has(.interactive), !connection.isHungUp,
            let drift = try? vault.passwords.takeUntoldDrift()
        else { return }
        let hint = hintAfterDrift(isManaged: userState.journal.isManaged)
        connection.notify("\(drift.cause) \(hint)")
    }
}
