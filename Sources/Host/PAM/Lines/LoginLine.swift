import CPAM

/// Lets in whoever opens the vault with a factor that root has tied to the account.
struct LoginLine {
    /// How far the person has been drawn in.
    private enum Progress {
        case unaware, notified, answered
    }

    private enum Step: ~Copyable {
        case listen
        case reply(OutgoingFrame)
        case finish(Int32)
    }

    let call: Call

    func authenticate() -> Int32 {
        let transaction = call.transaction
        // The follow line may not be reached this time, and what it kept at an earlier try is likely a wrong password.
        if transaction.read(.password) != transaction.password { transaction.forget(.password) }
        // A screen locker may keep one handle for days, and each try starts afresh.
        transaction.forget(.late)
        transaction.forget(.vaultless)
        guard call.options.allowsRemote || !transaction.isRemote else {
            call.debug("skipped a remote login")
            return PAM_IGNORE
        }
        guard let user = transaction.askForUser() else { return PAM_IGNORE }
        var progress = Progress.unaware
        do {
            let result = try logIn(user, progress: &progress)
            guard result == PAM_SUCCESS else { return result }
            try transaction.note(.vouched)
            return PAM_SUCCESS
        } catch {
            // Once the person is involved, it may be they who are slow.
            if progress == .unaware { call.giveUp(error) } else { call.report(error) }
            return error == .tooLong && progress == .answered ? PAM_AUTH_ERR : PAM_IGNORE
        }
    }

    /// libpam retraces the path that authentication took, so the line that ended it must succeed here too. Where there
    /// was no authentication, as with an SSH key, success would instead cut off the modules below a `sufficient` line.
    func setCredentials() -> Int32 { call.transaction.has(.vouched) ? PAM_SUCCESS : PAM_IGNORE }

    private func logIn(_ user: CText, progress: inout Progress) throws(Fault) -> Int32 {
        var agent = try AgentLink(patience: call.options.allowsSignIn ? call.patience.forSignIn : call.patience)
        try agent.open(call.options.socket, with: request(for: user))
        while true {
            let step = try agent.receive { frame throws(Fault) in try respond(to: frame, progress: &progress) }
            switch consume step {
            case .listen: break
            case .reply(let answer): try agent.send(answer)
            case .finish(let result): return result
            }
        }
    }

    private func request(for user: CText) throws(Fault) -> OutgoingFrame {
        var request = try OutgoingFrame.request("login")
        try request.add("user", user.bytes)
        try request.add(flag: "interactive")
        if !call.transaction.isInteractive { try request.add(flag: "verify-only") }
        if call.options.allowsSignIn { try request.add(flag: "sign-in") }
        guard let ways = call.options.ways?.bytes else { return request }
        // An empty way is sent too. It matches nothing, whereas a request with no way would allow them all.
        var start = 0
        for end in 0...ways.count where end == ways.count || ways[end] == UInt8(ascii: ",") {
            try request.add("way", UnsafeRawBufferPointer(rebasing: ways[start..<end]))
            start = end + 1
        }
        return request
    }

    private func respond(to frame: IncomingFrame, progress: inout Progress) throws(Fault) -> Step {
        switch frame {
        case .hello: throw .malformed
        case .notice(let text):
            if progress == .unaware { progress = .notified }
            call.conversation.say(text)
            return .listen
        case .prompt(let text, let isHidden):
            return try call.conversation.ask(text, isHidden: isHidden) { answer throws(Fault) in
                progress = .answered
                return .reply(try OutgoingFrame.answer(answer))
            }
        case .done(let ticket):
            call.debug("a tied factor vouched for the login")
            // This login may owe nothing to a password that was typed along the way.
            call.transaction.forgetEvidence()
            if call.transaction.isInteractive { try call.transaction.note(.unlocked) }
            try call.transaction.keep(ticket: ticket, as: .proofTicket)
            return .finish(PAM_SUCCESS)
        case .failure(let refusal, let message):
            call.debug("did not vouch: ", refusal.explanation)
            if refusal == .unenrolled { try call.transaction.note(.vaultless) }
            // Before any answer, the bad input is the name of a user who does not exist.
            let isMiss = refusal == .wrongSecret || refusal == .badInput && progress == .answered
            // Whoever was offered nothing sees the login that they would see without Mortise.
            if isMiss || refusal == .wait || refusal == .reconnect || progress != .unaware {
                call.conversation.complain(message)
            }
            return .finish(isMiss ? PAM_AUTH_ERR : PAM_IGNORE)
        }
    }
}
