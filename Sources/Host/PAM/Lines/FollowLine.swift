/// The plain `auth` line. It unlocks the vault with a login's password once the host has let that login in.
struct FollowLine {
    let call: Call

    func authenticate() {
        let transaction = call.transaction
        transaction.forgetPassword()
        guard transaction.isInteractive else { return call.debug("this service never changes the lock state") }
        if call.options.takesPassword, let user = transaction.askForUser() {
            // The modules below then ask in their own way, as they would without Mortise.
            guard StateFolder(socket: call.options.socket).mayHaveVault(for: user) else {
                return call.debug("the user has no vault")
            }
            transaction.askForPassword()
        }
        guard !transaction.has(.unlockTicket) else { return call.debug("the login line has the vault's key already") }
        keepPassword()
    }

    /// Stores the password for later. It may be wrong, and anyone may have typed it, so it is not tried yet.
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
                try transaction.write(password.bytes, as: .password, atEnd: FinalReport(.password, in: call))
            }
        } catch {
            call.giveUp(error)
        }
    }

    func loginConfirmed(isFinal: Bool) {
        // If an SSH key got in after the password was refused, that password must not be tried.
        if call.transaction.isAdmittedWithoutPassword { return }
        call.unlock(isFinal: isFinal)
    }

    private func deposit(_ password: CText, of user: CText) throws(ClientError) {
        var request = try OutgoingFrame.request("deposit", for: user)
        try request.add("password", password.bytes)
        try call.send(request) { verdict throws(ClientError) in
            switch verdict {
            case .done(let ticket): try call.transaction.keep(ticket: ticket, as: .passwordTicket)
            case .failure(let refusal, _): call.debug("did not keep the password: ", refusal.explanation)
            }
        }
    }
}
