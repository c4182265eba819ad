/// How the agent ended a request. The bytes are valid only inside the closure that receives them.
enum Verdict {
    case done(UnsafeRawBufferPointer)
    case failure(Refusal, message: UnsafeRawBufferPointer)
}

extension Call {
    /// After one time-out the waits are short, so that a hung agent delays a login once and not once for each line.
    var timeouts: Timeouts {
        transaction.has(.agentTimedOut) ? .afterTimeout : Timeouts(timeoutSeconds: options.timeoutSeconds)
    }

    /// Logs the error, and remembers a time-out.
    func giveUp(_ error: ClientError) {
        report(error)
        guard error == .timedOut else { return }
        let mark: CText = "1"
        try? transaction.keep(ticket: mark.bytes, as: .agentTimedOut)
    }

    func open(_ request: borrowing OutgoingFrame, timeouts: Timeouts) throws(ClientError) -> AgentLink {
        var agent = try AgentLink(timeouts: timeouts)
        try agent.open(AgentSocket.address(of: options.socket), with: request)
        return agent
    }

    /// Makes a request during which the person may be told something. Only with `mayPrompt` may they be asked.
    func send(
        _ request: borrowing OutgoingFrame, mayPrompt: Bool = false, then use: (Verdict) throws(ClientError) -> Void
    ) throws(ClientError) {
        var agent = try open(request, timeouts: mayPrompt ? timeouts.forSignIn : timeouts)
        var isOver = false
        while !isOver {
            let reply = try agent.receive { frame throws(ClientError) -> OutgoingFrame? in
                switch frame {
                case .prompt(let text, let isHidden) where mayPrompt: return try answer(text, isHidden: isHidden)
                case .hello, .prompt, .passwordPrompt, .data: throw .malformed
                case .notice(let text, let isDrawing):
                    // As an error, since `su` prints other messages among its command's output.
                    conversation.showError(text, isDrawing: isDrawing)
                    return nil
                case .done(let result):
                    try transaction.note(.vault)
                    try use(.done(result))
                case .failure(let refusal, let message):
                    if refusal != .unenrolled, refusal != .badInput { try transaction.note(.vault) }
                    try use(.failure(refusal, message: message))
                }
                isOver = true
                return nil
            }
            if let reply = consume reply { try agent.send(reply) }
        }
    }

    /// Many hosts cannot prompt once a session is being opened. The agent is told so, and then says what to run.
    private func answer(_ prompt: UnsafeRawBufferPointer, isHidden: Bool) throws(ClientError) -> OutgoingFrame {
        do {
            return try conversation.ask(prompt, isHidden: isHidden) { answer throws(ClientError) in
                try OutgoingFrame.answer(answer)
            }
        } catch {
            return try OutgoingFrame.decline(.inputNeeded, "")
        }
    }

    /// Unlocks the vault with what the `auth` lines have kept, now that the host has let the login in.
    ///
    /// Unless `isFinal`, the host may yet refuse the login, as when its session cannot be opened.
    func unlock(isFinal: Bool) {
        // Hosts confirm a login up to three times, and the password gets one try.
        defer { transaction.forgetUnlock() }
        guard transaction.isInteractive, let user = transaction.user, transaction.canUnlock else { return }
        do {
            var request = try OutgoingFrame.request(transaction.has(.unlockTicket) ? "confirm" : "follow", for: user)
            try addCredentials(to: &request)
            try send(request) { verdict throws(ClientError) in
                switch verdict {
                case .done(let ticket):
                    debug("the login unlocked the vault")
                    try transaction.note(.unlocked)
                    try transaction.keep(
                        ticket: ticket, as: .proofTicket, atEnd: isFinal ? nil : FinalReport(.proofTicket, in: self))
                case .failure(let refusal, _): debug("did not unlock: ", refusal.explanation)
                }
            }
        } catch {
            giveUp(error)
        }
        // The host may start the shell next without calling again, and the shell must not inherit the tickets.
        transaction.collectTickets()
    }

    /// Adds the password or tickets that this login can unlock with, and whether a message would be shown.
    func addCredentials(to request: inout OutgoingFrame) throws(ClientError) {
        if let password = transaction.keptPassword { try request.add("password", password.bytes) }
        if let ticket = transaction.read(.passwordTicket) { try request.add("ticket", ticket.bytes) }
        if let ticket = transaction.read(.unlockTicket) { try request.add("ticket", ticket.bytes) }
        if !conversation.isSilent { try request.add(flag: "interactive") }
    }
}
