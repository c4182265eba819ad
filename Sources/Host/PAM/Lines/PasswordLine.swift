import CPAM

/// Gives the vault the account's new password, once the account has it, or says that it could not.
struct PasswordLine {
    let call: Call

    /// A module is not told whether those above it succeeded, so this notes what they are about to change.
    func prepare() {
        call.transaction.forget(.hash)
        guard let user = call.transaction.user else { return }
        try? withHash(of: user) { hash throws(Fault) in try call.transaction.write(hash.bytes, as: .hash) }
    }

    func carry() -> Int32 {
        let transaction = call.transaction
        defer { transaction.forget(.hash) }
        guard let user = transaction.user, let password = transaction.password else {
            call.debug("no module above this line has taken a new password")
            return PAM_IGNORE
        }
        var isUnchanged = false
        try? withHash(of: user) { isUnchanged = $0 == transaction.read(.hash) }
        guard !isUnchanged else {
            call.debug("the account's password has not changed")
            return PAM_IGNORE
        }
        do {
            guard try change(to: password, for: user) else { return PAM_IGNORE }
        } catch {
            call.report(error)
            call.conversation.complain(error == .noAgent ? Self.unreached : Self.unconfirmed)
            // The vault may have either password now, and a miss would pause following.
            transaction.forgetPassword()
            return PAM_IGNORE
        }
        // An expired password is changed in mid-login, and what was kept no longer opens the vault.
        if transaction.canUnlock { FollowLine(call: call).keepPassword() }
        return PAM_SUCCESS
    }

    private static var unreached: CText {
        "Mortise could not reach its agent, so a vault keeps its old password. If there is one, run `mortise passwd`."
    }

    private static var kept: CText { "The Mortise vault keeps its old password. Run `mortise passwd` to change it." }

    private static var unconfirmed: CText {
        "Mortise could not confirm that the vault has the new password. If it kept the old one, run `mortise passwd`."
    }

    private func change(to password: CText, for user: CText) throws(Fault) -> Bool {
        var request = try OutgoingFrame.request("carry")
        try request.add("user", user.bytes)
        if let old = call.transaction.oldPassword { try request.add("password", old.bytes) }
        try request.add("new-password", password.bytes)
        var isChanged = false
        try call.send(request) { verdict in
            switch verdict {
            case .done:
                call.debug("the vault has the new password")
                isChanged = true
            case .failure(let refusal, let message):
                call.debug("did not change the vault's password: ", refusal.explanation)
                guard refusal != .unenrolled, refusal != .badInput else { return }
                call.conversation.complain(message)
                // A refusal says so itself. Other failures, such as a busy agent's, know nothing of passwords.
                if refusal != .refused { call.conversation.complain(Self.kept) }
            }
        }
        return isChanged
    }

    /// Lends the account's hashed password, if it is a local one and this host may read it.
    private func withHash(of user: CText, _ use: (CText) throws(Fault) -> Void) throws(Fault) {
        try WipedBuffer(count: Limits.shadowEntryBytes).withBytes { strings throws(Fault) in
            var (entry, found): (spwd, UnsafeMutablePointer<spwd>?) = (spwd(), nil)
            let room = strings.baseAddress?.assumingMemoryBound(to: CChar.self)
            guard getspnam_r(user.start, &entry, room, strings.count, &found) == 0, found != nil,
                let hash = entry.sp_pwdp.map({ CText($0) }), hash.after("$") != nil
            else { return }
            try use(hash)
        }
    }
}
