import CPAM

/// The `account` line. It denies a managed user who is revoked, or still stale after a check-in, and ignores others.
struct AccountLine {
    let call: Call

    func check() -> Int32 {
        guard let user = call.transaction.user else { return PAM_IGNORE }
        var isStale = false
        do { return try ask(about: user, isStale: &isStale) } catch {
            // A stale user must not get in just because the authority hangs instead of refusing.
            guard isStale else {
                call.giveUp(error)
                return PAM_IGNORE
            }
            call.report(error)
            return PAM_PERM_DENIED
        }
    }

    private func ask(about user: CText, isStale: inout Bool) throws(ClientError) -> Int32 {
        var agent = try call.open(.request("admit", for: user), timeouts: call.timeouts)
        while true {
            let result = try agent.receive { frame throws(ClientError) -> Int32? in
                switch frame {
                case .hello, .prompt, .passwordPrompt, .data: throw .malformed
                case .notice:
                    isStale = true
                    return nil
                case .done: return PAM_SUCCESS
                case .failure(let refusal, let message) where refusal == .reconnect || isStale:
                    call.debug("denied the account: ", Refusal.reconnect.explanation)
                    call.conversation.showError(message)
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
