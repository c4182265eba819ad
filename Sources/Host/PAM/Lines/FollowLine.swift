/// Unlocks the vault with the password of a login, once the host has let that login in. It decides nothing.
struct FollowLine {
    let call: Call

    func authenticate() {
        let transaction = call.transaction
        transaction.forgetPassword()
        guard transaction.isInteractive else { return call.debug("this service never changes the lock state") }
        guard !transaction.has(.vaultless) else { return call.debug("the user has no vault") }
        if call.options.takesPassword, transaction.askForUser() != nil { transaction.askForPassword() }
        keepPassword()
    }

    /// The password may be wrong, and anyone may have typed it, so nothing is tried yet.
    func keepPassword() {
        let transaction = call.transaction
        transaction.forgetPassword()
        guard let user = transaction.user, let password = transaction.password else {
            return call.debug("no module above this line has taken a password")
        }
        do {
            if isInChildProcess {
                try deposit(password, of: user)
            } else {
                try transaction.write(password.bytes, as: .password)
            }
        } catch {
            call.giveUp(error)
        }
    }

    func loginConfirmed() {
        let transaction = call.transaction
        // Above the module that checks it, the password may be a wrong one, after which an SSH key got in.
        if call.options.takesPassword, transaction.isAdmittedWithoutPassword { return }
        // Hosts confirm a login up to three times, and the password gets one try.
        defer { transaction.forgetPassword() }
        guard transaction.isInteractive, let user = transaction.user,
            transaction.keptPassword != nil || transaction.has(.passwordTicket)
        else { return }
        do { try unlock(user) } catch { call.giveUp(error) }
        // The shell may be next, with no call in between.
        transaction.collectTickets()
    }

    private func deposit(_ password: CText, of user: CText) throws(Fault) {
        var request = try OutgoingFrame.request("deposit")
        try request.add("user", user.bytes)
        try request.add("password", password.bytes)
        try call.send(request) { verdict throws(Fault) in
            switch verdict {
            case .done(let ticket): try call.transaction.keep(ticket: ticket, as: .passwordTicket)
            case .failure(let refusal, _): call.debug("did not keep the password: ", refusal.explanation)
            }
        }
    }

    private func unlock(_ user: CText) throws(Fault) {
        var request = try OutgoingFrame.request("follow")
        try request.add("user", user.bytes)
        try call.addPassword(to: &request)
        try call.send(request) { verdict throws(Fault) in
            switch verdict {
            case .done(let ticket):
                call.debug("the login's password unlocked the vault")
                try call.transaction.note(.unlocked)
                try call.transaction.keep(ticket: ticket, as: .proofTicket)
            case .failure(let refusal, _): call.debug("did not unlock: ", refusal.explanation)
            }
        }
    }
}
