/// How the agent ended a request. The bytes last only as long as the closure that is given them.
enum Verdict {
    case done(UnsafeRawBufferPointer)
    case failure(Refusal, message: UnsafeRawBufferPointer)
}

extension Call {
    /// A hung agent costs a login one time-out, and not one for each line.
    var patience: Patience { transaction.has(.late) ? .spent : Patience(timeoutSeconds: options.timeoutSeconds) }

    /// Logs the fault, and remembers a time-out.
    func giveUp(_ fault: Fault) {
        report(fault)
        guard fault == .timedOut else { return }
        let mark: CText = "1"
        try? transaction.keep(ticket: mark.bytes, as: .late)
    }

    /// Makes a request during which the person may be told something, but is asked nothing.
    func send(_ request: borrowing OutgoingFrame, then use: (Verdict) throws(Fault) -> Void) throws(Fault) {
        var agent = try AgentLink(patience: patience)
        try agent.open(options.socket, with: request)
        var isOver = false
        while !isOver {
            try agent.receive { frame throws(Fault) in
                switch frame {
                case .hello, .prompt: throw .malformed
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

    /// Adds what this login has to unlock with, and whether a message would be shown.
    func addPassword(to request: inout OutgoingFrame) throws(Fault) {
        if let password = transaction.keptPassword { try request.add("password", password.bytes) }
        if let ticket = transaction.read(.passwordTicket) { try request.add("ticket", ticket.bytes) }
        if !conversation.isSilent { try request.add(flag: "interactive") }
    }
}
