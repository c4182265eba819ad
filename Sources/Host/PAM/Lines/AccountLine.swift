import CPAM

/// Denies a managed user who is revoked, or stale even after a check-in. Of anyone else it has no opinion.
struct AccountLine {
    let call: Call

    func check() -> Int32 {
        guard let user = call.transaction.user else { return PAM_IGNORE }
        var isStale = false
        do { return try ask(about: user, isStale: &isStale) } catch {
            // A hanging authority must not do for a stale user what a refusing one would not.
            guard isStale else {
                call.giveUp(error)
                return PAM_IGNORE
            }
            call.report(error)
            return PAM_PERM_DENIED
        }
    }

    private func ask(about user: CText, isStale: inout Bool) throws(Fault) -> Int32 {
        var request = try OutgoingFrame.request("admit")
        try request.add("user", user.bytes)
        var agent = try call.open(request, timeouts: call.timeouts)
        while true {
            let result = try agent.receive { frame throws(Fault) -> Int32? in
                switch frame {
                case .hello, .prompt, .passwordPrompt: throw .malformed
                case .notice:
                    isStale = true
                    return nil
                case .done: return PAM_SUCCESS
                case .failure(let refusal, let message) where refusal == .reconnect || isStale:
                    call.debug("denied the account: ", Refusal.reconnect.explanation)
                    call.conversation.complain(message)
                    return PAM_PERM_DENIED
                case .failure(let refusal, _):
                    call.debug("has no say in the account: ", refusal.explanation)
                    return PAM_IGNORE
                }
            }
            if let result { return result }
        }
    }
}
