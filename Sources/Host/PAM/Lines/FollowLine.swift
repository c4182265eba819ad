/// Unlocks the vault with the password of a login, once the host has let that login in. It decides nothing.
struct FollowLine {
    let call: Call

    /// The password may be wrong, and anyone may have typed it, so the agent hears nothing yet.
    func keepPassword() {
        let transaction = call.transaction
        transaction.forgetPassword()
        guard !transaction.isElevation else { return call.debug("this service never changes the lock state") }
        if call.options.takesPassword { transaction.askForPassword() }
        guard let user = transaction.user, let password = transaction.password else {
            return call.debug("no module above this line has taken a password")
        }
        do { try transaction.keep(password, of: user) } catch { call.report(error) }
    }

    func loginConfirmed() {
        let transaction = call.transaction
        // Hosts confirm a login up to three times, and the password gets one try.
        defer { transaction.forgetPassword() }
        guard let user = transaction.user, let password = transaction.keptPassword else { return }
        do { try unlock(user, with: password) } catch { call.report(error) }
    }

    private func unlock(_ user: CText, with password: CText) throws(Fault) {
        var request = try OutgoingFrame.request("follow")
        try request.add("user", user.bytes)
        try request.add("password", password.bytes)
        var agent = try AgentLink(call.options)
        try agent.open(call.options.socket, with: request)
        var isOver = false
        while !isOver {
            try agent.receive { frame throws(Fault) in
                switch frame {
                case .notice: return
                case .done:
                    call.debug("the login's password unlocked the vault")
                    try call.transaction.noteFollowing()
                case .failure(let refusal, _):
                    call.debug("did not unlock: ", refusal.explanation)
                    if refusal != .unenrolled, refusal != .badInput { try call.transaction.noteFollowing() }
                case .hello, .prompt: throw .malformed
                }
                isOver = true
            }
        }
    }
}
