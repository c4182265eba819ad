/// How the agent ended a request. The bytes last only as long as the closure that is given them.
enum Verdict {
    case done(UnsafeRawBufferPointer)
    case failure(Refusal, message: UnsafeRawBufferPointer)
}

extension Call {
    /// A hung agent costs a login one time-out, and not one for each line.
    var timeouts: Timeouts { transaction.has(.late) ? .spent : Timeouts(timeoutSeconds: options.timeoutSeconds) }

    /// Logs the fault, and remembers a time-out.
    func giveUp(_ fault: Fault) {
        report(fault)
        guard fault == .timedOut else { return }
        let mark: CText = "1"
        try? transaction.keep(ticket: mark.bytes, as: .late)
    }

    func open(_ request: borrowing OutgoingFrame, timeouts: Timeouts) throws(Fault) -> AgentLink {
        var agent = try AgentLink(timeouts: timeouts)
        try agent.open(AgentSocket.address(of: options.socket), with: request)
        return agent
    }

    /// Makes a request during which the person may be told something, but is asked nothing.
    func send(_ request: borrowing OutgoingFrame, then use: (Verdict) throws(Fault) -> Void) throws(Fault) {
        var agent = try open(request, timeouts: timeouts)
        var isOver = false
        while !isOver {
            try agent.receive { frame throws(Fault) in
                switch frame {
                case .hello, .prompt, .passwordPrompt: throw .malformed
                // As an error, since `su` prints other messages among its command's output.
                case .notice(let text): return conversation.complain(text)
                case .done(let result):
                    try transaction.note(.vault)
                    try use(.done(result))
                case .failure(let refusal, let message):
                    if refusal != .unenrolled, refusal != .badInput { try transaction.note(.vault) }
                    try use(.failure(refusal, message: message))
                }
                isOver = true
            }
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
            var request = try OutgoingFrame.request(transaction.has(.unlockTicket) ? "confirm" : "follow")
            try request.add("user", user.bytes)
            try addMeansToUnlock(to: &request)
            try send(request) { verdict throws(Fault) in
                switch verdict {
                case .done(let ticket):
                    debug("the login unlocked the vault")
                    try transaction.note(.unlocked)
                    try transaction.keep(
                        ticket: ticket, as: .proofTicket, ending: isFinal ? nil : Ending(.proofTicket, in: self))
                case .failure(let refusal, _): debug("did not unlock: ", refusal.explanation)
                }
            }
        } catch {
            giveUp(error)
        }
        // The shell may be next, with no call in between.
        transaction.collectTickets()
    }

    /// Adds what this login has to unlock with, and whether a message would be shown.
    func addMeansToUnlock(to request: inout OutgoingFrame) throws(Fault) {
        if let password = transaction.keptPassword { try request.add("password", password.bytes) }
        if let ticket = transaction.read(.passwordTicket) { try request.add("ticket", ticket.bytes) }
        if let ticket = transaction.read(.unlockTicket) { try request.add("ticket", ticket.bytes) }
        if !conversation.isSilent { try request.add(flag: "interactive") }
    }
}
