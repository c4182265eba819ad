import CPAM

/// The `session` line. It tells the agent when a session begins and ends. The agent also notices if the host dies.
struct SessionLine {
    private static let nameBytes = 32

    let call: Call

    func open() -> Int32 {
        let transaction = call.transaction
        defer { transaction.forgetUnlock() }
        // pam_systemd gives a session its class only now, which may be after the unlock.
        guard transaction.isInteractive || transaction.hasUnlocked, let user = transaction.user else {
            call.debug("this session does not hold the vault open")
            return result
        }
        if transaction.isAdmittedWithoutPassword { transaction.forgetPassword() }
        if !transaction.isInteractive { transaction.forgetUnlock() }
        do { try begin(for: user) } catch { call.giveUp(error) }
        return result
    }

    func close() -> Int32 {
        let transaction = call.transaction
        transaction.forgetAllSecrets()
        guard let name = transaction.read(.session), let user = transaction.owner(of: .session) else { return result }
        defer { transaction.forget(.session) }
        transaction.forget(.unlocked)
        // A time-out at the login says nothing about the agent now, so it gets the full wait again.
        transaction.forget(.agentTimedOut)
        do {
            var request = try OutgoingFrame.request("close-session", for: user)
            try request.add("session", name.bytes)
            try call.send(request) { _ in }
        } catch {
            call.report(error)
        }
        return result
    }

    private var result: Int32 {
        call.transaction.has(.vault) || call.transaction.has(.vouched) ? PAM_SUCCESS : PAM_IGNORE
    }

    private func begin(for user: CText) throws(ClientError) {
        let transaction = call.transaction
        // Named first, so that the session is closed even if the agent does not answer now.
        let isFirstLine = !transaction.has(.session) || transaction.owner(of: .session) != user
        if isFirstLine { try nameSession() }
        var request = try OutgoingFrame.request("open-session", for: user)
        if let name = transaction.read(.session) { try request.add("session", name.bytes) }
        try call.addCredentials(to: &request)
        if let ticket = transaction.read(.proofTicket) { try request.add("ticket", ticket.bytes) }
        transaction.forget(.proofTicket)
        if call.options.opensKeyring { try request.add(flag: "keyring") }
        let mayPrompt = isFirstLine && mayPrompt(user)
        if isFirstLine { try request.add("home", (mayPrompt ? "ask" : "tell" as CText).bytes) }
        try call.send(request, mayPrompt: mayPrompt) { verdict throws(ClientError) in
            switch verdict {
            case .done(let result):
                call.debug("the session holds the vault open")
                // The line that opens the keyring may be a second one, further down.
                guard call.options.opensKeyring else {
                    return try transaction.keep(
                        ticket: result, as: .proofTicket, atEnd: FinalReport(.proofTicket, in: call))
                }
                guard !result.isEmpty else { return }
                try transaction.write(result, as: .keyringSecret)
                call.debug("handed the keyring's secret to the modules below")
            case .failure(let refusal, _): call.debug("no vault is held open: ", refusal.explanation)
            }
        }
    }

    /// Whether the user can be asked for what opens their home, should that still be locked.
    private func mayPrompt(_ user: CText) -> Bool {
        let transaction = call.transaction
        guard !transaction.answersBlindly, !transaction.mayBePiped else { return false }
        return call.options.allowsRemote || (try? Caller(of: transaction).origin(ofLoginTo: user)) == .owner
    }

    /// The name is random, since a process may hold several sessions and its child may close one.
    private func nameSession() throws(ClientError) {
        try WipedBuffer(count: Self.nameBytes).withBytes { name throws(ClientError) in
            guard let start = name.baseAddress, getrandom(start, name.count, 0) == name.count else {
                throw .noRandomness
            }
            for index in name.indices { name[index] = UInt8(ascii: "a") + name[index] & 0x0f }
            try call.transaction.write(UnsafeRawBufferPointer(name), as: .session)
        }
    }
}
