import CPAM

/// The `auth` line with `login`. It lets in whoever opens the vault with a factor that root has tied to the account.
///
/// For a tied user it fails closed, so that it can be a second factor. It ignores all other users.
struct LoginLine {
    /// How far the person has been involved in this attempt.
    private enum Progress {
        case uninvolved, notified, answered
    }

    private enum Step: ~Copyable {
        case listen
        case reply(OutgoingFrame)
        case finish(Int32)
    }

    private let call: Call
    /// Below the password's module the line is a second factor, whose silent failure would look like a wrong password.
    private let followsPassword: Bool

    init(call: Call) {
        self.call = call
        followsPassword = call.transaction.password != nil
    }

    func authenticate() -> Int32 {
        let transaction = call.transaction
        // A password from an earlier try is likely wrong, and the follow line may not run this time to replace it.
        if transaction.read(.password) != transaction.password { transaction.forget(.password) }
        // A screen locker may keep one handle for days, and each try starts afresh.
        transaction.collect(.unlockTicket)
        transaction.forget(.unlockTicket)
        transaction.forget(.vouched)
        transaction.forget(.agentTimedOut)
        defer { transaction.forget(.answer) }

        // Fail closed without a name: the user may be tied, and a module below could still get the name.
        guard let user = transaction.askForUser() else { return PAM_AUTHINFO_UNAVAIL }
        let state = StateFolder(socket: call.options.socket)
        // A sign-in may renew the vault of a user who has no tie, though it does not let them in.
        guard state.hasTie(for: user) || call.options.allowsSignIn else {
            call.debug("the user has no tie")
            return PAM_IGNORE
        }
        let result = verdict(on: user)
        // Read again, since the agent ends the tie of an account that it finds to have been deleted.
        return state.hasTie(for: user) ? result : PAM_IGNORE
    }

    func loginConfirmed(isFinal: Bool) { if call.transaction.has(.unlockTicket) { call.unlock(isFinal: isFinal) } }

    private func verdict(on user: CText) -> Int32 {
        var progress = Progress.uninvolved
        do {
            let origin = try Caller(of: call.transaction).origin(ofLoginTo: user)
            if origin == .remote, call.options.skipsRemote {
                call.debug("skipped a remote login")
                return PAM_IGNORE
            }
            guard origin == .owner || call.options.allowsRemote else {
                call.debug("offered nothing to a remote login, or to another user's process")
                return PAM_AUTHINFO_UNAVAIL
            }
            return try logIn(user, progress: &progress)
        } catch {
            // Once the person is involved, a time-out may be theirs, so it is not remembered as the agent's.
            if progress == .uninvolved { call.giveUp(error) } else { call.report(error) }
            if followsPassword, progress == .uninvolved {
                call.conversation.showError("Mortise's agent does not answer, so no factor can be checked.")
            }
            return error == .tooLong && progress == .answered ? PAM_AUTH_ERR : PAM_AUTHINFO_UNAVAIL
        }
    }

    private func logIn(_ user: CText, progress: inout Progress) throws(ClientError) -> Int32 {
        let timeouts = call.options.allowsSignIn ? call.timeouts.forSignIn : call.timeouts
        var agent = try call.open(request(for: user), timeouts: timeouts)
        while true {
            let step = try agent.receive { frame throws(ClientError) in try respond(to: frame, progress: &progress) }
            switch consume step {
            case .listen: break
            case .reply(let answer): try agent.send(answer)
            case .finish(let result): return result
            }
        }
    }

    private func request(for user: CText) throws(ClientError) -> OutgoingFrame {
        var request = try OutgoingFrame.request("login", for: user)
        try request.add(flag: "interactive")
        if let password = call.transaction.password { try request.add("password", password.bytes) }
        if call.transaction.answersBlindly { try request.add(flag: "blind") }
        if call.transaction.mayBePiped { try request.add(flag: "piped") }
        if !call.transaction.isInteractive { try request.add(flag: "verify-only") }
        if call.options.allowsSignIn { try request.add(flag: "sign-in") }
        if call.options.allowsRecovery { try request.add(flag: "recovery") }
        guard let ways = call.options.ways?.bytes else { return request }
        // An empty way is sent too. It matches nothing, whereas a request with no way would allow them all.
        var start = 0
        for end in 0...ways.count where end == ways.count || ways[end] == UInt8(ascii: ",") {
            try request.add("way", UnsafeRawBufferPointer(rebasing: ways[start..<end]))
            start = end + 1
        }
        return request
    }

    private func respond(to frame: IncomingFrame, progress: inout Progress) throws(ClientError) -> Step {
        let transaction = call.transaction
        switch frame {
        case .hello, .data: throw .malformed
        case .notice(let text, let isDrawing):
            if progress == .uninvolved { progress = .notified }
            call.conversation.say(text, isDrawing: isDrawing)
            return .listen
        case .prompt(let text, let isHidden):
            return try call.conversation.ask(text, isHidden: isHidden) { answer throws(ClientError) in
                progress = .answered
                let reply = try OutgoingFrame.answer(answer)
                try transaction.write((isHidden ? answer : "").bytes, as: .answer)
                return .reply(reply)
            }
        case .passwordPrompt:
            transaction.askForPassword()
            progress = .answered
            return .reply(try OutgoingFrame.answer(transaction.password ?? ""))
        case .done(let ticket):
            call.debug("a tied factor vouched for the login")
            // A password that was typed along the way may have played no part in this login, so it is dropped.
            transaction.forgetAllSecrets()
            try transaction.keep(ticket: ticket, as: .unlockTicket, atEnd: FinalReport(.unlockTicket, in: call))
            try transaction.note(.vouched)
            return .finish(PAM_SUCCESS)
        case .failure(let refusal, let message):
            call.debug("did not vouch: ", refusal.explanation)
            // No factor has tried such an answer. It may be the password, which many hosts give only once.
            let isUntried = refusal == .badInput && progress == .answered
            if isUntried, let answer = transaction.read(.answer), !answer.isEmpty { transaction.pass(on: answer) }
            // A user who was offered nothing sees no message, just as without Mortise.
            let isWorthSaying = refusal == .wrongSecret || refusal == .wait || refusal == .reconnect
            if !message.isEmpty, isWorthSaying || progress != .uninvolved || followsPassword {
                call.conversation.showError(message)
            }
            return .finish(isUntried || refusal == .wrongSecret ? PAM_AUTH_ERR : PAM_AUTHINFO_UNAVAIL)
        }
    }
}
